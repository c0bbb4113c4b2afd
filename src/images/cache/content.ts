// Finds out from a raw image's first bytes whether it holds a partition table or a file system, and how long it must be.
import type { ImageContent, PreparedImage } from '../../model/prepared-image.ts';
import { type FileSystemFacts, probeFileSystem } from '../../wire/file-system.ts';
import { readPartitionTable } from '../../wire/partition-table.ts';

/** Reaches past the superblock of Btrfs. */
export const contentHeadBytes = 128 * 1024;

/** The size that a file system's superblock gives. */
const sizeIn: Record<FileSystemFacts['type'], (head: Buffer) => number> = {
  ext4(head) {
    const high = head.readUInt32LE(0x460) & 0x80 ? head.readUInt32LE(0x550) : 0;
    return (high * 2 ** 32 + head.readUInt32LE(0x404)) * 2 ** (10 + head.readUInt32LE(0x418));
  },
  xfs: (head) => Number(head.readBigUInt64BE(8)) * head.readUInt32BE(4),
  btrfs: (head) => Number(head.readBigUInt64LE(0x10070)),
  iso9660: (head) => head.readUInt32LE(0x8050) * head.readUInt16LE(0x8080),
  vfat: (head) => (head.readUInt16LE(0x13) || head.readUInt32LE(0x20)) * head.readUInt16LE(0x0b),
};

export async function contentOf(head: Buffer): Promise<ImageContent> {
  const padded = Buffer.concat([head], contentHeadBytes);
  const read = async (offset: number, length: number): Promise<Buffer> => padded.subarray(offset, offset + length);
  // A GPT counts by its header, since its entries may lie beyond the bytes that we have.
  const gptSectorSizes = [512, 4096].filter((at) => padded.toString('latin1', at, at + 8) === 'EFI PART');
  const [sectorSize = 512] = gptSectorSizes;
  const table = await readPartitionTable(read, { size: padded.length, sectorSize });
  const fileSystem = await probeFileSystem({ read }, { start: 0, size: padded.length });
  // The backup GPT is not needed: a deploy writes a new one.
  const ends = [
    gptSectorSizes.length > 0 ? Number(padded.readBigUInt64LE(sectorSize + 40)) * sectorSize : 0,
    ...(table?.partitions.map(({ start, size }) => start + size) ?? []),
  ];
  const end = Math.max(...ends);
  return {
    partitioned: gptSectorSizes.length > 0 || table !== undefined,
    gptSectorSizes,
    fileSystem: fileSystem !== undefined,
    leastSize: end || (fileSystem ? sizeIn[fileSystem.type](padded) : 0),
  };
}

export function refuseCutOff({ content, virtualSize }: Pick<PreparedImage, 'content' | 'virtualSize'>): void {
  if (virtualSize === null || !content?.leastSize || virtualSize >= content.leastSize) return;
  const what = content.partitioned ? 'its partitions end' : 'its file system ends';
  throw new Error(
    `The image is cut short: it has ${virtualSize} bytes, but ${what} at byte ${content.leastSize} or later. Upload it again.`,
  );
}
