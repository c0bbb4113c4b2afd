// Erases what makes a disk's contents findable. Partition tables and the signatures of file systems, LVM, LUKS,
// RAID and ZFS all lie in the first or last MiB of a disk or partition.
import type { OpenDisk, Region } from '../kit/host.ts';
import { isZero, mib, readTable } from './access.ts';

/** LUKS2 may keep a second header as far in as this. */
const luksSpareHeaders = [mib, 2 * mib, 4 * mib];
/** Ceph's BlueStore repeats its label at these places. */
const cephSpareLabels = [1, 10, 100, 1000].map((count) => count * 2 ** 30);
const extendedTypes = ['05', '0f', '85'];

function edgesOf({ start, size }: Region, open: OpenDisk): Region[] {
  const end = Math.min(open.size, start + size);
  if (end <= start) return [];
  const edge = Math.min(mib, end - start);
  const spares = [...luksSpareHeaders, ...cephSpareLabels].map((offset) => ({ start: start + offset, size: 4096 }));
  return [
    { start: end - edge, size: edge },
    ...spares.filter((spare) => spare.start + spare.size <= end),
    { start, size: edge },
  ];
}

async function logicalPartitions(open: OpenDisk, extended: Region): Promise<Region[]> {
  const found: Region[] = [];
  for (let at = extended.start; at + 512 <= open.size && found.length < 256; ) {
    const record = await open.read(at, 512);
    if (record.readUInt16BE(510) !== 0x55aa) break;
    const bytesAt = (field: number): number => record.readUInt32LE(field) * open.sectorSize;
    found.push({ start: at + bytesAt(454), size: bytesAt(458) });
    if (bytesAt(470) === 0) break;
    at = extended.start + bytesAt(470);
  }
  return found;
}

export async function wipeRegion(open: OpenDisk, region: Region): Promise<void> {
  for (const { start, size } of edgesOf(region, open)) await open.zero(start, size);
}

/** Wipes the partition table last, so that a retry after an interruption still finds the partitions. */
export async function wipeMetadata(open: OpenDisk): Promise<void> {
  const partitions = (await readTable(open))?.partitions ?? [];
  for (const partition of partitions) {
    const inner = extendedTypes.includes(partition.type) ? await logicalPartitions(open, partition) : [];
    for (const region of [...inner, partition]) await wipeRegion(open, region);
  }
  await wipeRegion(open, { start: 0, size: open.size });
  await open.flush();
}

export async function verifyMetadataGone(open: OpenDisk): Promise<void> {
  for (const { start, size } of edgesOf({ start: 0, size: open.size }, open))
    if (!isZero(await open.read(start, size))) throw new Error(`the bytes from ${start} on did not read back as zeros`);
}
