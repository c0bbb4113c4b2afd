// Checks a deploy before the machine boots, so that it fails while the disks are still untouched.

import { bothUnits, messageOf } from '../../base/text.ts';
import { done, type Effect, type StepContext, type StepDefinition, type StepRecords } from '../../interfaces/step.ts';
import { expectedRoot } from '../../model/disks/root.ts';
import { type DiskInstance, diskInstanceOf, withImageType, writesImage } from '../../model/instance/instance.ts';
import { tenantFilesOf, wantedBootKind } from '../../model/instance/tenant-boot.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import type { Operation } from '../../model/operation.ts';
import type { ImageContent, PreparedImage } from '../../model/prepared-image.ts';
import type { InventoryRecord } from '../../model/resources.ts';
import type { InventoryDisk } from '../../wire/inventory.ts';
import { arrangePartitions, planLayout } from '../../wire/layout.ts';
import { wrongSectorSize } from '../../wire/partition-table.ts';
import { withActivity } from '../core/activity.ts';
import { prepareBootFiles } from '../core/boot-files.ts';
import { warning } from '../core/changes.ts';
import { configDriveOf } from '../core/config-drive.ts';

/** The part of a step's context that the checks need. A plan can supply it too. */
type CheckContext = Pick<StepContext, 'node' | 'settings' | 'signal' | 'images' | 'record' | 'save'> & {
  operation: Pick<Operation, 'steps' | 'facts'>;
  records: Pick<StepRecords, 'inventory' | 'configDrive'>;
};

async function configDriveBytes(context: CheckContext, disk: InventoryDisk | undefined): Promise<number> {
  const drive = await configDriveOf(context);
  if (drive === undefined) return 0;
  const { size, labelled } = await context.images.examineConfigDrive(context.node, drive, context.signal);
  // Some config drives can't be converted to larger sectors; find that out now.
  if (disk && disk.logical_sectors > 512)
    await context.images.encodeConfigDrive(context.node, drive, disk.logical_sectors, context.signal);
  if (!labelled)
    context.record(
      warning('The config drive is not an ISO 9660 or FAT volume labelled config-2, so cloud-init will not find it.'),
    );
  return size;
}

/** The root disk as the agent's last inspection saw it. Only that may refuse a deploy: an operator can repeat it. */
function inspectedRoot(
  inventory: InventoryRecord | undefined,
  { node, operation }: CheckContext,
): InventoryDisk | undefined {
  const mayDiffer = operation.steps.some((step) => step.inBand && step.phase === 'deploy');
  return inventory?.source === 'agent' && !mayDiffer ? expectedRoot(node, inventory, operation.steps)?.disk : undefined;
}

async function byLastInspection<T>(check: () => T | Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (error) {
    throw new Error(
      `${messageOf(error)} The disks are as the last inspection saw them; if they have changed, inspect again.`,
    );
  }
}

const prepare = (context: CheckContext): Promise<PreparedImage> =>
  withActivity(context, (tell) => context.images.prepare(context.node, context.signal, tell));

const noteImage = (image: PreparedImage): Effect => ({ kind: 'facts', facts: { image } });

function checkContent({ partitioned, fileSystem }: ImageContent, wholeDisk: boolean, hasConfigDrive: boolean): void {
  if (!wholeDisk && !fileSystem) {
    const fix = partitioned ? 'It has a partition table: set image_type to whole-disk.' : 'Check image_source.';
    throw new Error(`The partition image holds no ext, XFS or Btrfs file system. ${fix}`);
  }
  if (wholeDisk && hasConfigDrive && !partitioned) {
    const fix = fileSystem ? 'It is one file system: set image_type to partition.' : 'Check image_source.';
    throw new Error(`The image has no partition table, so the config drive can't be added to it. ${fix}`);
  }
}

async function checkDiskImage(context: CheckContext, { layout, bootMode }: DiskInstance): Promise<PreparedImage> {
  // The quick checks come before the download.
  const inventory = await context.records.inventory();
  const disk = await byLastInspection(() => inspectedRoot(inventory, context));
  const request = { deploy_boot_mode: bootMode, configDriveBytes: await configDriveBytes(context, disk) };
  if (layout.image_type === 'partition') {
    arrangePartitions({ ...layout, ...request });
    if (disk)
      await byLastInspection(() =>
        planLayout({ ...layout, ...request }, { size: disk.size, sectorSize: disk.logical_sectors || 512 }),
      );
  }
  const image = await prepare(context);
  const size = image.virtualSize ?? 0;
  if (layout.image_type === 'partition' && size > layout.root_mb * 2 ** 20) {
    throw new Error(
      `The image's virtual size is ${bothUnits(size)}, more than root_gb, which is ${bothUnits(layout.root_mb * 2 ** 20)}. Raise root_gb.`,
    );
  }
  const wholeDisk = layout.image_type === 'whole-disk';
  if (image.content) checkContent(image.content, wholeDisk, request.configDriveBytes > 0);
  const sectorSizes = wholeDisk ? (image.content?.gptSectorSizes ?? []) : [];
  await byLastInspection(() => {
    if (disk?.logical_sectors && sectorSizes[0] && !sectorSizes.includes(disk.logical_sectors))
      throw wrongSectorSize(sectorSizes[0], disk.logical_sectors);
    if (disk && size > disk.size)
      throw new Error(
        `The image takes up ${bothUnits(size)}, but the disk ${disk.name} has only ${bothUnits(disk.size)}.`,
      );
  });
  return image;
}

const prepareTenantFiles = (context: CheckContext): Promise<void> =>
  prepareBootFiles(context, tenantFilesOf(context.node, wantedBootKind(context.node)));

/** The deploy interface `ramdisk` needs a CD or, when it boots from the network, only the boot files. */
export async function checkRamdisk(context: CheckContext): Promise<void> {
  const { facts } = context.operation;
  if (facts.image || facts.tenant_files) return;
  await prepareTenantFiles(context);
  if (bootsFromNetwork(context.node)) await context.save({ kind: 'facts', facts: { tenant_files: true } });
  else await context.save(noteImage(await prepare(context)));
}

/** Checks once per operation. Later steps call it too, since a template can turn deploy.check_image off. */
export async function checkedImage(context: CheckContext): Promise<PreparedImage> {
  const { node, operation, settings } = context;
  if (operation.facts.image) return operation.facts.image;
  const type = await context.images.imageTypeOf(node, context.signal);
  const typed = { ...context, node: withImageType(node, type) };
  await prepareTenantFiles(typed);
  const image = { ...(await checkDiskImage(typed, diskInstanceOf(typed.node, settings))), ...(type && { type }) };
  await context.save(noteImage(image));
  return image;
}

export async function checkInstance(context: CheckContext): Promise<void> {
  await (writesImage(context.node) ? checkedImage : checkRamdisk)(context);
}

export const checkImage: StepDefinition = {
  id: 'deploy.check_image',
  summary: 'Fetches and checks the image and the config drive, before the machine boots.',
  offeredBy: ['direct', 'iscsi', 'ramdisk'],
  priority: { deploy: 1000 },
  afterCrash: 'rerun',
  // Other deploys may fill the image cache for that long.
  patience: 3600,
  async run(context) {
    await checkInstance(context);
    return done;
  },
};

export const releaseImage: StepDefinition = {
  id: 'deploy.release_image',
  summary: 'After a failure: lets the cache drop the image.',
  afterCrash: 'rerun',
  async run({ images, node }) {
    images.release(node);
    return done;
  },
};
