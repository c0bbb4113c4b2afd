// Enrolls an unknown machine. Nothing proves what it reports, so it gets no token and nothing is done to it.

import type { JsonObject } from '../base/json.ts';
import { isBmcLink, macOf } from '../inspection/hooks/network.ts';
import { objectsAt, stringAt } from '../inspection/kit/values.ts';
import { readAgentReport } from '../inspection/report.ts';
import { unrestricted } from '../model/caller.ts';
import type { Node } from '../model/node.ts';
import { plannedStep } from '../model/operation.ts';
import { copiesToSwift, swiftJobKind } from '../model/swift-copies.ts';
import { noteInHistory } from '../store/history.ts';
import type { Readers } from '../store/store.ts';
import type { App } from './app.ts';
import { startOperation } from './operations.ts';

/** The NIC that booted comes first, then those with an address. */
function macsOf(inventory: JsonObject): string[] {
  const booted = stringAt(inventory, 'boot', 'pxe_interface')?.toLowerCase().replaceAll('-', ':');
  const rank = (nic: JsonObject): number =>
    booted?.endsWith(macOf(nic) ?? '?') ? 2 : stringAt(nic, 'ipv4_address') ? 1 : 0;
  const nics = objectsAt(inventory, 'interfaces')
    .slice(0, 1000)
    .filter((nic) => !isBmcLink(nic));
  return nics.sort((a, b) => rank(b) - rank(a)).flatMap((nic) => macOf(nic) ?? []);
}

/** A node without ports is still known by its BMC. */
async function isKnown(tx: Readers, inventory: JsonObject, macs: string[]): Promise<boolean> {
  if ((await tx.ports.count({ address: { in: macs } })) > 0) return true;
  for (const host of ['bmc_address', 'bmc_v6address'].flatMap((key) => stringAt(inventory, key)?.toLowerCase() ?? [])) {
    const alike = await tx.nodes.list({ where: { bmc_address: { contains: host } }, columns: ['bmc_address'] });
    if (alike.some((node) => node.bmc_address?.replace(/:\d+$/, '').replace(/^\[|\]$/g, '') === host)) return true;
  }
  return false;
}

/** Resolves with the new node; undefined when discovery is off or full, or the machine is known or has no NIC. */
export async function discover(app: App, body: JsonObject): Promise<Node | undefined> {
  const { store, settings, drivers, log } = app;
  const driver = settings['auto_discovery.driver'];
  if (!settings['auto_discovery.enabled'] || driver === null) return undefined;
  const { inventory, plugin_data } = readAgentReport(body);
  const macs = macsOf(inventory);
  const [address] = macs;
  const isFull = async (tx: Readers): Promise<boolean> =>
    (await tx.nodes.count({ provision_state: 'enroll' })) >= settings['auto_discovery.max_nodes'];
  if (!address || (await isKnown(store, inventory, macs))) return undefined;
  if (await isFull(store)) {
    log.warn({ address }, 'A machine was not enrolled, because auto_discovery.max_nodes nodes are in the state enroll');
    return undefined;
  }
  const scope = settings['auto_discovery.inspection_scope'];
  return store.transaction(async (tx) => {
    await tx.exclusive('discovery');
    if ((await isKnown(tx, inventory, macs)) || (await isFull(tx))) return undefined;
    const node = await tx.nodes.insert({
      driver,
      ...drivers.resolveInterfaces(driver, {}),
      conductor_group: settings.default_conductor_group.toLowerCase(),
      resource_class: settings.default_resource_class,
      properties: scope === null ? {} : { inspection_scope: scope },
    });
    const own = { node_uuid: node.uuid };
    // Always create one port, whatever the hooks do, so that the machine's next boot does not enroll it again.
    await tx.ports.insert({ ...own, address });
    await tx.inventories.insert({
      ...own,
      source: 'agent',
      inventory,
      plugin_data: { ...plugin_data, auto_discovered: true },
    });
    if (copiesToSwift(settings)) await tx.jobs.wake(swiftJobKind, node.uuid);
    await noteInHistory(tx, node, 'enroll', `Discovered: a machine with MAC address ${address} booted the agent.`);
    await startOperation(tx, node, unrestricted, { verb: 'refresh', steps: [plannedStep(null, 'inspect.discovered')] });
    return node;
  });
}
