import type { Checksum } from '../../model/checksum.ts';

export interface Opened {
  /** Null when it is not known beforehand. */
  size: number | null;
  chunks: AsyncIterable<Buffer>;
  close(): void;
}

/** A file somewhere. */
export interface Source {
  /** Safe to show. */
  name: string;
  /** What a checksum file would call it. */
  path: string;
  /** Its address with every credential that is used for it, so that nobody without them finds it in the cache. */
  identity: readonly string[];
  /** Whether a machine could fetch it with nothing but its URL. */
  isPublic: boolean;
  /** A checksum that the source itself vouches for. */
  digest?: Checksum;
  /** Differs once the content has changed; undefined when there is no telling. */
  version(signal: AbortSignal): Promise<string | undefined>;
  open(signal: AbortSignal): Promise<Opened>;
}
