// A deployment has three parts: prepare the disk, write the image to one region, finish. The image is written by the
// agent's download or by a conductor over iSCSI. This module has the other two parts, which both ways share.

import type { JsonObject } from '../../base/json.ts';
import { messageOf } from '../../base/text.ts';
import { findRootDisk } from '../../wire/disk-choice.ts';
import { describeDisk } from '../../wire/disk-identity.ts';
import { type AgentNode, choiceParam, countParam } from '../../wire/params.ts';
import { invalidParams } from '../../wire/refusal.ts';
import { withDisk } from '../disk/access.ts';
import type { BootState, CommandContext, Deployment } from '../kit/context.ts';
import { loadConfigDrive } from './config-drive.ts';
import { planPartitionImage } from './partition-image.ts';
import { tooLarge } from './sink.ts';
import { planWholeDisk } from './whole-disk.ts';

/** Changes nothing. Throws for every failure that can be foreseen. */
export async function planDeployment(
  context: CommandContext,
  node: AgentNode,
  info: JsonObject,
  configDrive: string,
): Promise<Deployment> {
  const { host, signal } = context;
  const wholeDisk = choiceParam(info, 'image_type', ['whole-disk', 'partition'], 'whole-disk') === 'whole-disk';
  const disk = findRootDisk(await host.disks(signal), node);
  const drive = configDrive ? await loadConfigDrive(configDrive, disk.logical_sectors, context) : undefined;
  const placement = wholeDisk ? planWholeDisk(disk, drive) : await planPartitionImage(context, disk, info, drive);
  const size = countParam(info, 'virtual_size', 0);
  if (size > placement.region.size) throw tooLarge(size, placement.place, placement.region.size);
  return { ...placement, disk, wholeDisk };
}

export async function finishDeployment(context: CommandContext, deployment: Deployment): Promise<void> {
  const { disk, wholeDisk } = deployment;
  const uuids = await deployment.finish(context);
  context.boot.written = { disk, uuids, needsBootLoader: !wholeDisk || disk.array !== undefined };
}

/** Wipes a half-written image. This also runs after a cancel, so it stops only when the power is cut. */
export async function abandonDeployment(boot: BootState, deployment: Deployment): Promise<void> {
  boot.written = undefined;
  try {
    await withDisk(boot, deployment.disk, (open) => deployment.makeUnbootable(open));
  } catch (error) {
    if (boot.signal.aborted) return;
    boot.log.error({ disk: describeDisk(deployment.disk), error: messageOf(error) }, 'A half image could not be wiped');
  }
}

export function writtenImage(boot: BootState): NonNullable<BootState['written']> {
  if (!boot.written) throw invalidParams('No image has been written since this agent booted. Deploy again.');
  return boot.written;
}
