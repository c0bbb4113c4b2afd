// What a raw image holds, as far as its start tells.
import type { ImageContent } from '../interfaces/images.ts';
import { probeFileSystem } from '../wire/file-system.ts';
import { readPartitionTable } from '../wire/partition-table.ts';

/** Reaches past the superblock of Btrfs. */
export const contentHeadBytes = 128 * 1024;

export async function contentOf(head: Buffer): Promise<ImageContent> {
  const padded = Buffer.concat([head], contentHeadBytes);
  const read = async (offset: number, length: number): Promise<Buffer> => padded.subarray(offset, offset + length);
  // A GPT's entries may lie further in, so its header must do.
  const gptSectorSizes = [512, 4096].filter((at) => padded.toString('latin1', at, at + 8) === 'EFI PART');
  return {
    partitioned:
      gptSectorSizes.length > 0 ||
      (await readPartitionTable(read, { size: padded.length, sectorSize: 512 })) !== undefined,
    gptSectorSizes,
    fileSystem: (await probeFileSystem({ read }, { start: 0, size: padded.length })) !== undefined,
  };
}
