// Finds out from a raw image's first bytes whether it holds a partition table or a file system.
import type { ImageContent } from '../../model/prepared-image.ts';
import { probeFileSystem } from '../../wire/file-system.ts';
import { readPartitionTable } from '../../wire/partition-table.ts';

/** Reaches past the superblock of Btrfs. */
export const contentHeadBytes = 128 * 1024;

export async function contentOf(head: Buffer): Promise<ImageContent> {
  const padded = Buffer.concat([head], contentHeadBytes);
  const read = async (offset: number, length: number): Promise<Buffer> => padded.subarray(offset, offset + length);
  // Check only the GPT's header, since its entries may lie beyond the bytes that we have.
  const gptSectorSizes = [512, 4096].filter((at) => padded.toString('latin1', at, at + 8) === 'EFI PART');
  return {
    partitioned:
      gptSectorSizes.length > 0 ||
      (await readPartitionTable(read, { size: padded.length, sectorSize: 512 })) !== undefined,
    gptSectorSizes,
    fileSystem: (await probeFileSystem({ read }, { start: 0, size: padded.length })) !== undefined,
  };
}
