// Whatever can be known before the machine boots fails here, while its disks are untouched.
import { formatBytes, messageOf } from '../../base/text.ts';
import type { PreparedImage } from '../../interfaces/images.ts';
import { type DiskInstance, diskInstanceOf, writesImage } from '../../interfaces/instance.ts';
import { done, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { chooseRootDisk, rootHintsOf } from '../../wire/hints.ts';
import type { InventoryDisk } from '../../wire/inventory.ts';
import { arrangePartitions, planLayout } from '../../wire/layout.ts';
import { warning } from '../core/changes.ts';
import { configDriveOf } from '../core/config-drive.ts';
import { withActivity } from './activity.ts';

const bothSizes = (bytes: number): string => `${formatBytes(bytes)} (${bytes} bytes)`;

async function configDriveBytes(context: StepContext): Promise<number> {
  const drive = await configDriveOf(context);
  if (drive === undefined) return 0;
  const { size, labelled } = await context.images.examineConfigDrive(context.node, drive, context.signal);
  if (!labelled)
    context.record(
      warning('The config drive is not an ISO 9660 or FAT volume labelled config-2, so cloud-init will not find it.'),
    );
  return size;
}

/** The root disk as the last inspection saw it, unless RAID or a step of the user's may have changed the disks. */
async function inspectedRootDisk({ node, operation, records }: StepContext): Promise<InventoryDisk | undefined> {
  const mayDiffer =
    Object.keys({ ...node.raid_config, ...node.target_raid_config }).length > 0 ||
    operation.steps.some((step) => step.interface === 'raid' || step.inBand);
  const record = mayDiffer ? undefined : await records.inventory();
  const disks = record?.source === 'agent' ? (record.inventory.disks as InventoryDisk[] | undefined) : undefined;
  return Array.isArray(disks) && disks.length > 0 ? chooseRootDisk(disks, rootHintsOf(node)) : undefined;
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

const prepare = (context: StepContext): Promise<PreparedImage> =>
  withActivity(context, (tell) => context.images.prepare(context.node, context.signal, tell));

async function checkDiskImage(context: StepContext, { layout, bootMode }: DiskInstance): Promise<PreparedImage> {
  // The quick checks come before the download.
  const disk = await byLastInspection(() => inspectedRootDisk(context));
  const request = { deploy_boot_mode: bootMode, configDriveBytes: await configDriveBytes(context) };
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
      `The image's virtual size is ${bothSizes(size)}, more than root_gb, which is ${bothSizes(layout.root_mb * 2 ** 20)}. Raise root_gb.`,
    );
  }
  await byLastInspection(() => {
    if (disk && size > disk.size)
      throw new Error(
        `The image takes up ${bothSizes(size)}, but the disk ${disk.name} has only ${bothSizes(disk.size)}.`,
      );
  });
  return image;
}

async function checkCd(context: StepContext): Promise<PreparedImage> {
  if ((await configDriveOf(context)) !== undefined)
    context.record(
      warning('The deploy interface ramdisk delivers no config drive, so the one that was given is unused.'),
    );
  return prepare(context);
}

/** Checks once in an operation. Later steps ask too, since a template can turn the check's own step off. */
export async function checkedImage(context: StepContext): Promise<PreparedImage> {
  const { node, operation, settings } = context;
  if (operation.facts.image) return operation.facts.image as PreparedImage;
  const image = await (writesImage(node) ? checkDiskImage(context, diskInstanceOf(node, settings)) : checkCd(context));
  await context.save({ kind: 'facts', facts: { image } });
  return image;
}

export const checkImage: StepDefinition = {
  id: 'deploy.check_image',
  summary: 'Fetches and checks the image and the config drive, before the machine boots.',
  offeredBy: ['direct', 'iscsi', 'ramdisk'],
  priority: { deploy: 1000 },
  afterCrash: 'rerun',
  // Its one transient error is a cache that other deploys fill.
  patience: 3600,
  async run(context) {
    await checkedImage(context);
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
