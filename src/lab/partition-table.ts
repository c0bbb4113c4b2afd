// What a simulated machine's firmware looks for on a disk.
import { open } from 'node:fs/promises';
import { readPartitionTable } from '../wire/partition-table.ts';

/** True for an MBR with a partition, or an intact GPT with one. */
export async function holdsPartitionTable(path: string): Promise<boolean> {
  const file = await open(path);
  const read = async (position: number, length: number): Promise<Buffer> =>
    (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
  try {
    const table = await readPartitionTable(read, { size: (await file.stat()).size, sectorSize: 512 });
    return (table?.partitions.length ?? 0) > 0;
  } finally {
    await file.close();
  }
}
