// Lays out the partitions for a partition image. Each starts on a MiB boundary. The ephemeral partition comes before
// any that a rebuild may resize, so that it never moves. The root comes last, so that it can grow.
import { formatBytes } from '../base/text.ts';

export type BootMode = 'uefi' | 'bios';

export type DiskLabel = 'gpt' | 'msdos';
export type PartitionRole = 'efi' | 'bios-boot' | 'ephemeral' | 'swap' | 'config-drive' | 'root';

export interface LayoutRequest {
  disk_label: DiskLabel;
  deploy_boot_mode: BootMode;
  root_mb: number;
  swap_mb: number;
  ephemeral_mb: number;
  /** 0 for none. */
  configDriveBytes: number;
}

/** `number` counts from 1; `start` and `size` are in bytes. */
export type PlannedPartition = { role: PartitionRole; number: number; start: number; size: number };

const mib = 2 ** 20;
const efiMb = 550;

/** The partitions in their order on the disk. It needs no disk, so it can refuse a request before a machine boots. */
export function arrangePartitions(request: LayoutRequest): PlannedPartition[] {
  const uefi = request.deploy_boot_mode === 'uefi';
  const sizes: [PartitionRole, number][] = [
    ['efi', uefi ? efiMb : 0],
    ['bios-boot', !uefi && request.disk_label === 'gpt' ? 1 : 0],
    ['ephemeral', request.ephemeral_mb],
    ['swap', request.swap_mb],
    ['config-drive', Math.ceil(request.configDriveBytes / mib)],
    ['root', request.root_mb],
  ];
  const partitions: PlannedPartition[] = [];
  let start = mib;
  for (const [role, mb] of sizes.filter(([, size]) => size > 0)) {
    partitions.push({ role, number: partitions.length + 1, start, size: mb * mib });
    start += mb * mib;
  }
  if (request.disk_label === 'msdos' && partitions.length > 4) {
    const roles = partitions.map((each) => each.role).join(', ');
    throw new Error(
      `An msdos disk holds 4 partitions, and this deploy needs ${partitions.length} (${roles}). Set the capability disk_label to gpt.`,
    );
  }
  return partitions;
}

/** The partitions for one disk. Throws, with both sizes, when they don't fit. */
export function planLayout(request: LayoutRequest, disk: { size: number; sectorSize: number }): PlannedPartition[] {
  const partitions = arrangePartitions(request);
  const end = Math.max(...partitions.map((each) => each.start + each.size));
  // The last MiB is left to the backup GPT.
  const needed = end + (request.disk_label === 'gpt' ? mib : 0);
  if (needed > disk.size) {
    const parts = partitions.map((each) => `${each.role} ${formatBytes(each.size)}`).join(', ');
    throw new Error(
      `The partitions need ${needed / mib} MiB (${parts}), but the disk has ${Math.floor(disk.size / mib)} MiB. Lower root_gb, swap_mb or ephemeral_gb, or choose another disk.`,
    );
  }
  const msdosLimit = 2 ** 32 * disk.sectorSize;
  if (request.disk_label === 'msdos' && end > msdosLimit) {
    throw new Error(
      `The partitions end at ${formatBytes(end)}, and an msdos disk ends at ${formatBytes(msdosLimit)}. Set the capability disk_label to gpt.`,
    );
  }
  return partitions;
}
