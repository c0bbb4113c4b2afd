import type { DataMap } from '../wire/deploy.ts';
import type { ImageFormat } from '../wire/image-format.ts';
import type { Checksum } from './checksum.ts';

/** `gptSectorSizes` are the sector sizes for which the image has a GPT. `leastSize` is where its partitions or its file system end. */
export type ImageContent = { partitioned: boolean; gptSectorSizes: number[]; fileSystem: boolean; leastSize?: number };

export type ImageType = 'whole-disk' | 'partition';

/** An image that has passed every check that needs no machine. It is stored with the operation, and holds no secret. */
export type PreparedImage = {
  /** Its name in the cache; null when the machine fetches it from its origin. */
  key: string | null;
  /** This and the checksum describe the bytes that the machine gets. */
  format: ImageFormat;
  checksum: Checksum;
  /** The bytes that it takes up on a disk; null when only unpacking all of it would tell. */
  virtualSize: number | null;
  /** Missing for a qcow2 that is not converted. */
  content?: ImageContent;
  /** Only for a cached raw image that is partly empty. */
  data?: DataMap;
  /** Only if its source keeps such a record, as Glance does. */
  type?: ImageType;
};
