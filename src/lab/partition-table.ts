// What a simulated machine's firmware looks for on a disk.
import { withOpenFile } from '../base/files.ts';
import { type ReadBytes, readPartitionTable } from '../wire/partition-table.ts';

/** True for an MBR with a partition, or an intact GPT with one. */
export function holdsPartitionTable(path: string): Promise<boolean> {
  return withOpenFile(path, 'r', async (file) => {
    const read: ReadBytes = async (at, length) => (await file.read(Buffer.alloc(length), 0, length, at)).buffer;
    const table = await readPartitionTable(read, { size: (await file.stat()).size, sectorSize: 512 });
    return (table?.partitions.length ?? 0) > 0;
  });
}
