// A whole-disk image has its own partitions. After writing, we fit its table to the disk and add the config drive.
import { randomUUID } from 'node:crypto';
import { bothUnits } from '../../base/text.ts';
import type { PartitionUuids } from '../../wire/deploy.ts';
import { probeFileSystem } from '../../wire/file-system.ts';
import {
  freePartitionNumber,
  type Partition,
  type PartitionTable,
  partitionTypes,
  readPartitionTable,
  usableEnd,
  wrongSectorSize,
} from '../../wire/partition-table.ts';
import { mib, readTable, withDisk, writeTable } from '../disk/access.ts';
import { wipeMetadata, wipeRegion } from '../disk/metadata.ts';
import type { ImagePlacement } from '../kit/context.ts';
import type { Disk, OpenDisk } from '../kit/host.ts';
import { configDriveLabel } from './config-drive.ts';

async function checkSectorSize(open: OpenDisk): Promise<void> {
  const sectorSize = open.sectorSize === 512 ? 4096 : 512;
  if ((await readPartitionTable(open.read, { size: open.size, sectorSize }))?.label === 'gpt')
    throw wrongSectorSize(sectorSize, open.sectorSize);
}

/** The image's own partition for a config drive, or a new one at the end of the disk. */
async function configPartition(open: OpenDisk, table: PartitionTable, bytes: number): Promise<Partition> {
  for (const partition of table.partitions) {
    if ((await probeFileSystem(open, partition))?.label.toLowerCase() !== configDriveLabel) continue;
    if (partition.size >= bytes) return partition;
    throw new Error(
      `The config drive takes ${bothUnits(bytes)}, but the image's partition for it has ${bothUnits(partition.size)}.`,
    );
  }
  const number = freePartitionNumber(table);
  if (!number) throw new Error("The image's partition table is full, so the config drive can't be added.");
  const size = Math.ceil(bytes / mib) * mib;
  const start = Math.floor(usableEnd(table, open) / mib) * mib - size;
  if (start < Math.max(mib, ...table.partitions.map((each) => each.start + each.size)))
    throw new Error(`The image leaves no room on the disk for the config drive, which takes ${bothUnits(size)}.`);
  const added = {
    number,
    start,
    size,
    type: partitionTypes.linux[table.label],
    uuid: randomUUID(),
    name: configDriveLabel,
  };
  table.partitions.push(added);
  return added;
}

async function finish(open: OpenDisk, drive: Buffer | undefined): Promise<PartitionUuids> {
  const table = await readTable(open);
  if (!table) {
    await checkSectorSize(open);
    if (drive) throw new Error("The image has no partition table, so the config drive can't be added to it.");
    return { 'root uuid': null };
  }
  const target = drive && (await configPartition(open, table, drive.length));
  if (table.label === 'gpt' || target) await writeTable(open, table);
  if (target) {
    await wipeRegion(open, target);
    await open.write(target.start, drive);
  }
  return { 'root uuid': table.label === 'gpt' ? table.id : `0x${table.id}` };
}

export function planWholeDisk(disk: Disk, drive: Buffer | undefined): ImagePlacement {
  return {
    region: { start: 0, size: disk.size },
    place: `the disk ${disk.name}`,
    prepare: wipeMetadata,
    finish: (context) => withDisk(context, disk, (open) => finish(open, drive)),
    makeUnbootable: wipeMetadata,
  };
}
