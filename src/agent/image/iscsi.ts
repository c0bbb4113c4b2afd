// The iSCSI deploy: the agent prepares and finishes the disk, and a conductor writes the image in between.

import type { JsonObject } from '../../base/json.ts';
import { matching } from '../../base/schema.ts';
import type { IscsiTarget } from '../../wire/deploy.ts';
import { countParam, nodeParam, objectParam, paramOf, textParam } from '../../wire/params.ts';
import { invalidParams } from '../../wire/refusal.ts';
import { withDisk } from '../disk/access.ts';
import type { BootState, CommandContext, Deployment } from '../kit/context.ts';
import { bootFromArray } from './boot-loader.ts';
import { abandonDeployment, finishDeployment, planDeployment } from './deployment.ts';

const wordParam = paramOf(matching(/^[\w-][\w.:+=-]{0,222}$/, 'a word of letters, digits and the signs _ . : + = -'));

async function closeTarget(boot: BootState): Promise<Deployment | undefined> {
  const { iscsi } = boot;
  await iscsi?.target.close();
  boot.iscsi = undefined;
  return iscsi?.deployment;
}

export async function startIscsiTarget(params: JsonObject, context: CommandContext): Promise<IscsiTarget> {
  const { boot, host, signal, caller } = context;
  const request = {
    iqn: wordParam(params, 'iqn'),
    port: countParam(params, 'portal_port', 3260),
    initiatorAddress: caller,
    chap: { username: wordParam(params, 'chap_username'), password: wordParam(params, 'chap_password') },
  };
  const info = objectParam(params, 'image_info');
  await closeTarget(boot);
  context.keep({ disk_untouched: true });
  const deployment = await planDeployment(context, nodeParam(params), info, textParam(params, 'configdrive', ''));
  const { disk, region } = deployment;
  context.keep({});
  boot.written = undefined;
  await host.release(disk, signal);
  await withDisk(context, disk, (open) => deployment.prepare(open));
  const target = await host.exportDisk(disk, request, signal);
  boot.iscsi = { target, deployment };
  return {
    iscsi_target_iqn: request.iqn,
    portal_port: target.port,
    region: { start: region.start, size: region.size },
  };
}

export async function finishIscsiTarget(_params: JsonObject, context: CommandContext): Promise<void> {
  const deployment = await closeTarget(context.boot);
  if (!deployment) throw invalidParams('No iSCSI target is open. Deploy again.');
  try {
    await finishDeployment(context, deployment);
    await bootFromArray(context);
    await context.host.sync(context.signal);
  } catch (error) {
    await abandonDeployment(context.boot, deployment);
    throw error;
  }
}

export async function stopIscsiTarget(_params: JsonObject, { boot }: CommandContext): Promise<void> {
  const deployment = await closeTarget(boot);
  if (deployment) await abandonDeployment(boot, deployment);
}
