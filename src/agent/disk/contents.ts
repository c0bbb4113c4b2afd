// Reads what a disk's partition table says about its use. It writes nothing.
import type { SeenDisk } from '../../wire/disk-identity.ts';
import { hasType } from '../../wire/partition-table.ts';
import type { CommandContext } from '../kit/context.ts';
import type { Disk } from '../kit/host.ts';
import { isZero, readTable, withDisk } from './access.ts';

const bootCodeBytes = 440;

/** Undefined for a disk with no partitions, and for one that can't be read. */
export async function contentsOf(context: CommandContext, disk: Disk): Promise<SeenDisk['holds']> {
  if (disk.attachment !== 'local') return undefined;
  const table = await withDisk(context, disk, readTable).catch(() => undefined);
  if (!table?.partitions.length) return undefined;
  const hasBootCode = table.bootSector !== undefined && !isZero(table.bootSector.subarray(0, bootCodeBytes));
  const boots = table.partitions.some(
    (each) => hasType(each, 'efi') || hasType(each, 'biosBoot') || (each.bootable && hasBootCode),
  );
  return boots ? 'system' : 'partitions';
}
