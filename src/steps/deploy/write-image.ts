// The two ways to get an image onto the root disk. In both, the agent chooses the disk, lays it out and finishes it:
// they differ only in who moves the image's bytes.

import { randomBytes } from 'node:crypto';
import { withDeadline } from '../../base/clock.ts';
import { showUrl } from '../../base/download.ts';
import { hostOf } from '../../base/http-request.ts';
import { isObject } from '../../base/json.ts';
import { messageOf } from '../../base/text.ts';
import { CommandFailed } from '../../interfaces/agent.ts';
import { type IscsiDestination, imageFiles } from '../../interfaces/images.ts';
import { done, type Effect, type Outcome, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import {
  diskInstanceOf,
  keepsEphemeral,
  layoutRecord,
  proxiesOf,
  withImageType,
} from '../../model/instance/instance.ts';
import { isGlanceImage } from '../../model/instance/references.ts';
import type { PreparedImage } from '../../model/prepared-image.ts';
import {
  type ImageInfo,
  type ImageLayout,
  type IscsiTarget,
  iscsiLun,
  type StartIscsiParams,
  type WriteImageArgs,
} from '../../wire/deploy.ts';
import { withActivity } from '../core/activity.ts';
import {
  type AgentAnswer,
  agentParams,
  executeOnAgent,
  hostLists,
  runningAgent,
  runOnAgent,
} from '../core/agent-command.ts';
import { agentFileUrl } from '../core/boot-files.ts';
import { setInternal } from '../core/changes.ts';
import { configDriveUrl } from '../core/config-drive.ts';
import { deployedNode } from '../core/start-instance.ts';
import { runsStockAgent, stockAgentLimit } from '../core/stock-agent.ts';
import { settleRoot } from '../disks/root.ts';
import { defineMemo } from '../kit/memo.ts';
import { checkedImage } from './check.ts';

const memo = defineMemo<{
  /** The fact `root_untouched`, from before beginWrite(). */
  untouched_before: boolean;
  written: boolean;
}>();

function placementOf(context: StepContext, image: PreparedImage): ImageLayout {
  const { settings, operation } = context;
  const node = withImageType(context.node, image.type);
  const { layout, bootMode } = diskInstanceOf(node, settings);
  const common = { node_uuid: node.uuid, deploy_boot_mode: bootMode, virtual_size: image.virtualSize };
  if (layout.image_type === 'whole-disk') return { ...layout, ...common };
  return { ...layout, ...common, preserve_ephemeral: keepsEphemeral(node, settings, operation.verb) };
}

const noteRootUntouched = (root_untouched: boolean): Effect => ({ kind: 'facts', facts: { root_untouched } });

/** Call just before the agent is told to write. From then on the old system counts as gone. */
async function beginWrite(context: StepContext): Promise<void> {
  await settleRoot(context);
  const { root_untouched = false } = context.operation.facts;
  await context.save(memo.set('untouched_before', root_untouched), noteRootUntouched(false));
}

/** Takes beginWrite() back if the agent reports that it failed before it changed the disk. */
async function notingUntouched<T>(context: StepContext, write: Promise<T>): Promise<T> {
  try {
    return await write;
  } catch (error) {
    const isUntouched = error instanceof CommandFailed && isObject(error.outcome) && error.outcome.disk_untouched;
    if (isUntouched && memo.read(context.operation).untouched_before) await context.save(noteRootUntouched(true));
    throw error;
  }
}

async function whereToFetch(
  context: StepContext,
  image: PreparedImage,
  source: string,
): Promise<Partial<ImageInfo> & { urls: string[] }> {
  if (image.key !== null) {
    // An image from plain HTTP has already crossed the network unencrypted, and its checksum comes over TLS.
    const urlOf = (name: string): Promise<string> => agentFileUrl(context, name, /^http:/i.test(source));
    const data_only = image.data && { ...image.data, url: await urlOf(imageFiles.diskData) };
    return { urls: [await urlOf(imageFiles.disk)], data_only, from_service: true };
  }
  const { node, settings, images, signal } = context;
  const { url, trusted } = await images.originOf(withImageType(node, image.type), signal);
  const { noProxy, ...proxies } = proxiesOf(node);
  return {
    urls: [url],
    ...((proxies.http || proxies.https) && { proxies, no_proxy: noProxy }),
    ...(!trusted && hostLists(settings)),
  };
}

async function writeImageArgs(context: StepContext): Promise<WriteImageArgs> {
  const image = await checkedImage(context);
  // The size is unknown only for a compressed image.
  if (image.key === null && image.virtualSize === null && (await runsStockAgent(context)))
    throw stockAgentLimit('cannot unpack an image', 'Set image_download_source to local, so that the service does');
  const { source } = diskInstanceOf(withImageType(context.node, image.type), context.settings).image;
  const place = await whereToFetch(context, image, source);
  await beginWrite(context);
  const image_info = {
    ...place,
    ...placementOf(context, image),
    id: (isGlanceImage(source) ? source.replace(/[^\w./-]/g, '_') : showUrl(source)).split('/').at(-1) || 'image',
    disk_format: image.format,
    stream_raw_images: true,
    os_hash_algo: image.checksum.algorithm,
    os_hash_value: image.checksum.value,
  };
  return { image_info, configdrive: await configDriveUrl(context) };
}

function conclude(context: StepContext, answer: AgentAnswer): Outcome {
  if (answer.kind === 'wait') {
    const note = `The machine waits its turn: the image goes to ${context.settings['images.max_streams']} at once (images.max_streams).`;
    return context.images.waitsForStream(context.node) ? { ...answer, note } : answer;
  }
  context.record(setInternal(layoutRecord(diskInstanceOf(deployedNode(context), context.settings))));
  context.images.release(context.node);
  return done;
}

async function openTarget(context: StepContext, image: PreparedImage): Promise<IscsiDestination> {
  const { node, settings, signal, records } = context;
  const image_info = placementOf(context, image);
  await beginWrite(context);
  // Some targets take no more than 16 characters.
  const [user, password] = [randomBytes(8).toString('hex'), randomBytes(12).toString('base64url')];
  const params: Omit<StartIscsiParams, 'node'> = {
    iqn: `iqn.2008-10.org.openstack:${node.uuid}`,
    portal_port: settings['iscsi.portal_port'],
    wipe_disk_metadata: !(image_info.image_type === 'partition' && image_info.preserve_ephemeral),
    chap_username: user,
    chap_password: password,
    image_info,
    configdrive: await configDriveUrl(context),
  };
  const agent = await runningAgent(context);
  const target = (await agent.call(
    'iscsi.start_iscsi_target',
    { ...params, ...(await agentParams(context)) },
    signal,
  )) as IscsiTarget;
  const host = hostOf(new URL((await records.boot())?.callback_url ?? ''));
  return { host, port: target.portal_port, iqn: params.iqn, lun: iscsiLun, user, password, region: target.region };
}

async function writeOverIscsi(context: StepContext): Promise<void> {
  const { node, images, signal, log } = context;
  if (await runsStockAgent(context)) throw stockAgentLimit('has no iSCSI target', 'Set deploy_interface to direct');
  const image = await checkedImage(context);
  let opened = false;
  const connect = async (): Promise<IscsiDestination> => {
    const target = await openTarget(context, image);
    opened = true;
    return target;
  };
  try {
    await withActivity(context, (tell) => images.writeOverIscsi(node, image, connect, signal, tell));
  } catch (error) {
    // After an abort the clean-up switches the machine off, and a conductor that takes over replaces the target.
    if (opened && !signal.aborted) {
      const stop = async (bounded: AbortSignal): Promise<unknown> =>
        (await runningAgent(context)).call('iscsi.stop_iscsi_target', {}, bounded);
      await withDeadline(15_000, signal, () => new Error('no answer'), stop).catch((failure: unknown) =>
        log.warn({ error: messageOf(failure) }, 'Could not close the iSCSI target'),
      );
    }
    throw error;
  }
}

const writeImage = {
  id: 'deploy.write_image',
  priority: { deploy: 80 },
  needsAgent: true,
  afterCrash: 'rerun',
} as const;

export const writeImageSteps: readonly StepDefinition[] = [
  {
    ...writeImage,
    summary: 'The agent downloads the image and writes it to the root disk.',
    offeredBy: ['direct'],
    async run(context) {
      const call = async () => ({ interface: 'deploy', step: 'write_image', args: await writeImageArgs(context) });
      return conclude(context, await notingUntouched(context, executeOnAgent(context, call)));
    },
  },
  {
    ...writeImage,
    summary: 'The agent exports the root disk, and the conductor writes the image to it.',
    offeredBy: ['iscsi'],
    async run(context) {
      if (!memo.read(context.operation).written) {
        await notingUntouched(context, writeOverIscsi(context));
        await context.save(memo.set('written', true));
      }
      return conclude(context, await runOnAgent(context, 'iscsi.finish_iscsi_target', {}));
    },
  },
];
