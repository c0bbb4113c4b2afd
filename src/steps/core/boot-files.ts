// What must be in place before a machine can fetch what it boots.
import { MediumRefused } from '../../interfaces/hardware.ts';
import type { StepContext } from '../../interfaces/step.ts';
import type { BootFiles } from '../../model/instance/boot-source.ts';
import { fileUrl, isHttps } from '../../model/machine-endpoint.ts';
import { bootsFromNetwork, externalUrlOf } from '../../model/network-boot.ts';
import { withActivity } from './activity.ts';
import { removeNonce } from './boot-proof.ts';
import { setInternal, warning } from './changes.ts';

/** A machine that boots from the network is known only by its MAC address. */
export async function requireBootPort({ node, records }: StepContext): Promise<void> {
  if (!bootsFromNetwork(node) || (await records.ports()).some((port) => port.pxe_enabled)) return;
  throw new Error(
    `The boot interface ${node.boot_interface} needs a port with pxe_enabled. Create one with the MAC address that the machine boots from.`,
  );
}

/** Downloads the files into the cache, so that a wrong URL fails here and not in a boot loader. */
export async function prepareBootFiles(
  context: Pick<StepContext, 'node' | 'images' | 'signal' | 'save'>,
  files: BootFiles,
): Promise<void> {
  const { node, images, signal } = context;
  if (Object.keys(files).length === 0) return;
  const receipts = { ...node.driver_internal_info.boot_files };
  for (const [name, source] of Object.entries(files))
    receipts[name] = await withActivity(context, (tell) => images.prepareBootFile(node, source, signal, tell));
  await context.save(setInternal({ boot_files: receipts }));
}

/**
 * The address of one of the operation's files for the running agent: https, unless that agent cannot check the
 * service's certificate. `isPublic` is for content that gains nothing from TLS.
 */
export async function agentFileUrl(context: StepContext, name: string, isPublic = false): Promise<string> {
  const { endpoint, operation, records } = context;
  const secure = endpoint.operatorsTls || (!isPublic && (await records.boot())?.over_tls);
  return fileUrl(secure ? endpoint.tlsUrl : endpoint.url, operation, name);
}

/** Where the node's BMC is to fetch a CD, best first. */
export function cdServers({ node, settings, endpoint }: StepContext): string[] {
  const external = externalUrlOf(node, settings);
  if (external) return [external];
  if (endpoint.operatorsTls) return [endpoint.tlsUrl];
  // Firmware, unlike a BMC, always checks the certificate, and does not know our authority.
  return node.boot_interface === 'redfish-https' ? [endpoint.url] : [endpoint.tlsUrl, endpoint.url];
}

export interface CdBoot {
  name: string;
  persistent: boolean;
  /** Set when the BMC accepted the https URL earlier, but then fetched nothing. */
  avoidsTls?: boolean;
  /** Called before each try, with whether the CD will cross the network in the clear. */
  before?: (inClear: boolean) => Promise<void>;
}

/** Makes the machine boot one of the operation's CDs next: over HTTPS if the BMC accepts that, else over HTTP. */
export async function prepareCdBoot(
  context: StepContext,
  { name, persistent, avoidsTls, before }: CdBoot,
): Promise<void> {
  const { driver, operation, signal } = context;
  const servers = avoidsTls ? cdServers(context).toReversed() : cdServers(context);
  for (const server of servers) {
    await before?.(!isHttps(server));
    try {
      return await driver.boot.prepare(fileUrl(server, operation, name), persistent, signal);
    } catch (error) {
      if (!(error instanceof MediumRefused)) throw error;
      if (server === servers.at(-1)) throw error.cause;
      const [refused, next] = isHttps(server) ? ['HTTPS', 'HTTP'] : ['HTTP', 'HTTPS'];
      context.record(warning(`The BMC does not take the CD by ${refused}, so it gets it by ${next}. ${error.message}`));
    }
  }
}

/** Removes the boot medium and the nonce from the BMC. */
export async function clearBoot(context: StepContext): Promise<void> {
  await context.driver.boot.cleanUp(context.signal);
  await removeNonce(context);
}
