// What must be in place before a machine can fetch what it boots.
import type { JsonObject } from '../../base/json.ts';
import type { BootFiles } from '../../interfaces/images.ts';
import type { StepContext } from '../../interfaces/step.ts';
import { bootsFromNetwork, externalUrlOf } from '../../model/network-boot.ts';
import { withActivity } from '../deploy/activity.ts';
import { setInternal } from './changes.ts';

/** A machine that boots from the network is known only by its MAC address. */
export async function requireBootPort({ node, records }: StepContext): Promise<void> {
  if (!bootsFromNetwork(node) || (await records.ports()).some((port) => port.pxe_enabled)) return;
  throw new Error(
    `The boot interface ${node.boot_interface} needs a port with pxe_enabled. Create one with the MAC address that the machine boots from.`,
  );
}

/** Fetches them into the cache, so that a wrong address fails here and not in a boot loader. */
export async function prepareBootFiles(
  context: Pick<StepContext, 'node' | 'images' | 'signal' | 'save'>,
  files: BootFiles,
): Promise<void> {
  const { node, images, signal } = context;
  if (Object.keys(files).length === 0) return;
  const receipts = { ...(node.driver_internal_info.boot_files as JsonObject | undefined) };
  for (const [name, source] of Object.entries(files))
    receipts[name] = await withActivity(context, (tell) => images.prepareBootFile(node, source, signal, tell));
  await context.save(setInternal({ boot_files: receipts }));
}

/** A BMC may reach the service under another address than machines do. */
export function cdUrl({ node, settings, machinesUrl, fileUrl }: StepContext, name: string): string {
  return (externalUrlOf(node, settings) ?? machinesUrl) + fileUrl(name).slice(machinesUrl.length);
}
