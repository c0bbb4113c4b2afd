// What a simulated machine's firmware looks for on a disk.
import { open } from 'node:fs/promises';
import { crc32 } from 'node:zlib';

const sector = 512;
const protectiveType = 0xee;
const largestEntryArray = 1024 * 1024;

/** True for an MBR with a partition, or an intact GPT with one. */
export async function holdsPartitionTable(path: string): Promise<boolean> {
  const file = await open(path);
  const read = async (position: number, length: number): Promise<Buffer> =>
    (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
  try {
    const mbr = await read(0, sector);
    if (mbr.readUInt16LE(510) !== 0xaa55) return false;
    const types = [0, 1, 2, 3].map((slot) => mbr.readUInt8(450 + 16 * slot));
    if (!types.includes(protectiveType)) return types.some((type) => type !== 0);

    const header = await read(sector, sector);
    if (header.toString('latin1', 0, 8) !== 'EFI PART') return false;
    const checked = Buffer.from(header).fill(0, 16, 20).subarray(0, header.readUInt32LE(12));
    const entryBytes = header.readUInt32LE(80) * header.readUInt32LE(84);
    if (crc32(checked) !== header.readUInt32LE(16) || entryBytes > largestEntryArray) return false;
    const entries = await read(header.readUInt32LE(72) * sector, entryBytes);
    return crc32(entries) === header.readUInt32LE(88) && entries.some((byte) => byte !== 0);
  } finally {
    await file.close();
  }
}
