// A partition image is one file system. The agent makes the table and the other partitions around it.
import { randomBytes, randomUUID } from 'node:crypto';
import type { JsonObject } from '../../base/json.ts';
import type { PartitionUuids } from '../../wire/deploy.ts';
import { probeFileSystem } from '../../wire/file-system.ts';
import { type DiskLabel, type PartitionRole, planLayout } from '../../wire/layout.ts';
import { choiceParam, countParam, flagParam } from '../../wire/params.ts';
import { type Partition, partitionTypes } from '../../wire/partition-table.ts';
import { readTable, withDisk, writeTable } from '../disk/access.ts';
import { wipeMetadata, wipeRegion } from '../disk/metadata.ts';
import { makeSwap } from '../disk/swap.ts';
import type { CommandContext, ImagePlacement } from '../kit/context.ts';
import type { Disk, OpenDisk, Region } from '../kit/host.ts';
import { configDriveLabel } from './config-drive.ts';

const typeOfRole: Record<PartitionRole, Record<DiskLabel, string>> = {
  efi: partitionTypes.efi,
  'bios-boot': partitionTypes.biosBoot,
  ephemeral: partitionTypes.linux,
  swap: partitionTypes.swap,
  'config-drive': partitionTypes.linux,
  root: partitionTypes.linux,
};

const sameRegion = (a: Region, b: Region): boolean => a.start === b.start && a.size === b.size;

export async function planPartitionImage(
  context: CommandContext,
  disk: Disk,
  info: JsonObject,
  drive: Buffer | undefined,
): Promise<ImagePlacement> {
  const label = choiceParam(info, 'disk_label', ['gpt', 'msdos']);
  const mode = choiceParam(info, 'deploy_boot_mode', ['uefi', 'bios'], context.host.bootMode);
  const ephemeralFormat = choiceParam(info, 'ephemeral_format', ['ext2', 'ext3', 'ext4', 'xfs', 'vfat'], 'ext4');
  const request = {
    disk_label: label,
    deploy_boot_mode: mode,
    root_mb: countParam(info, 'root_mb'),
    swap_mb: countParam(info, 'swap_mb', 0),
    ephemeral_mb: countParam(info, 'ephemeral_mb', 0),
    configDriveBytes: drive?.length ?? 0,
  };
  const parts: Partial<Record<PartitionRole, Partition>> = {};
  for (const { role, ...where } of planLayout(request, { size: disk.size, sectorSize: disk.logical_sectors }))
    parts[role] = {
      ...where,
      type: typeOfRole[role][label],
      uuid: randomUUID(),
      name: role === 'config-drive' ? configDriveLabel : role,
      bootable: role === 'root' && mode === 'bios',
    };
  const { root, efi, ephemeral, swap } = parts;
  if (!root) throw new Error('A partition image needs a root size. Set instance_info.root_gb.');

  const kept = flagParam(info, 'preserve_ephemeral', false) ? ephemeral : undefined;
  const before = kept ? ((await withDisk(context, disk, readTable))?.partitions ?? []) : [];
  if (kept) {
    const found = before.find((partition) => sameRegion(partition, kept));
    if (!found)
      throw new Error(
        `The ephemeral data can't be kept: ${disk.name} has no partition of ${kept.size} bytes at byte ${kept.start}. ` +
          'Nothing was changed. Rebuild with the earlier sizes, or without preserve_ephemeral.',
      );
    kept.uuid = found.uuid ?? kept.uuid;
  }
  const partitions = Object.values(parts);
  const others = [...before, ...partitions].filter((partition) => !kept || !sameRegion(partition, kept));

  async function wipeOthers(open: OpenDisk): Promise<void> {
    for (const partition of others) await wipeRegion(open, partition);
  }

  return {
    region: root,
    place: 'the root partition (see root_gb)',
    async prepare(open) {
      // When data is kept, the disk always has a partition table, so a failed rebuild can be retried.
      if (!kept) await wipeMetadata(open);
      await wipeOthers(open);
      await writeTable(open, {
        label,
        id: label === 'gpt' ? randomUUID() : randomBytes(4).toString('hex'),
        partitions,
      });
      await open.flush();
    },
    async finish({ host, signal }): Promise<PartitionUuids> {
      if (efi) await host.format(disk, efi, 'vfat', 'EFI', signal);
      if (ephemeral && !kept) await host.format(disk, ephemeral, ephemeralFormat, 'ephemeral0', signal);
      return withDisk({ host, signal }, disk, async (open) => {
        if (swap) await makeSwap(open, swap, 'swap1');
        if (drive && parts['config-drive']) await open.write(parts['config-drive'].start, drive);
        const rootFacts = await probeFileSystem(open, root);
        if (!rootFacts)
          throw new Error('The partition image holds no ext, XFS or Btrfs file system. Is it a whole-disk image?');
        const efiFacts = efi && (await probeFileSystem(open, efi));
        return { 'root uuid': rootFacts.uuid, 'efi system partition uuid': efiFacts?.uuid ?? null };
      });
    },
    makeUnbootable: wipeOthers,
  };
}
