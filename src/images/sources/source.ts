import type { Checksum } from '../../model/checksum.ts';
import type { ImageType } from '../../model/prepared-image.ts';
import type { ImageFormat } from '../../wire/image-format.ts';

export interface Opened {
  /** Null when it is not known beforehand. */
  size: number | null;
  chunks: AsyncIterable<Buffer>;
  close(): void;
}

/** Where a machine can fetch a file by itself. */
export interface Origin {
  /** The operator's own service, to which the lists of allowed hosts don't apply. */
  trusted?: true;
  /** It may hold a secret, and may expire. */
  url(signal: AbortSignal): Promise<string>;
  /** Reads the file as the machine would. */
  open(signal: AbortSignal): Promise<Opened>;
}

/** A file that a source has found. */
export interface FileSource {
  /** Safe to show. */
  name: string;
  /** The file's name as a checksum file would list it. */
  path: string;
  /**
   * The address and every credential used for it. It is part of the cache key, so a cached copy needs the same
   * credentials.
   */
  identity: readonly string[];
  origin?: Origin;
  /** A checksum that the source itself vouches for. */
  digest?: Checksum;
  /** What the source says of an image, if it keeps such records. */
  format?: ImageFormat | null;
  imageType?: ImageType;
  /** Changes when the content changes. Undefined if the source can't tell. */
  version(signal: AbortSignal): Promise<string | undefined>;
  open(signal: AbortSignal): Promise<Opened>;
}
