// Moves nodes from a vendor's own driver to Redfish or IPMI. They stay in maintenance: nothing here asks the BMC.
import { timestamp } from '../base/clock.ts';
import type { JsonObject } from '../base/json.ts';
import type { Drivers, HardwareType } from '../interfaces/drivers.ts';
import { currentInterface } from '../model/classic-drivers.ts';
import { invalid } from '../model/errors.ts';
import { didYouMean } from '../model/nearest.ts';
import { type InterfaceFields, type InterfaceKind, interfaceKinds, type Node, nodeLabel } from '../model/node.ts';
import { type VendorDriver, vendorDrivers, vendorOf } from '../model/vendor-drivers.ts';
import type { Where } from '../store/filter.ts';
import { noteInHistory } from '../store/history.ts';
import type { Store, Transaction } from '../store/store.ts';
import { renameKeys } from './driver-info.ts';
import { interfacesOf } from './hardware-types.ts';
import { isBuilt, missingSupport } from './lacking.ts';

export interface SwitchRequest {
  from: string;
  to?: string;
  /** Names or UUIDs; by default every node with that driver. */
  nodes?: readonly string[];
  /** Keys to set besides the renamed ones. */
  driverInfo: JsonObject;
  dryRun: boolean;
}

export type Switched = { node: string } & ({ to: string; remaining: string[] } | { refused: string });

/** The standard interfaces that could replace a vendor's. */
function equivalents(name: string): string[] {
  if (/virtual-media$|uefi-https$/.test(name)) return ['idrac-redfish-virtual-media', 'redfish-virtual-media'];
  return [name, name.replace(/^(ilo|irmc|oneview|intel)-/, '')];
}

function chooseInterface(type: HardwareType, kind: InterfaceKind, old: string): string {
  const offered = type.interfaces[kind];
  const kept = equivalents(currentInterface(type.name, kind, old)).find((each) => offered.includes(each));
  if (kept) return kept;
  // These decide what happens to the disks and the tenant's network, so only a person changes them.
  if (kind === 'network' || kind === 'storage' || (kind === 'deploy' && old !== 'fake')) return old;
  return offered[0] ?? old;
}

function switched(node: Node, vendor: VendorDriver, type: HardwareType, extra: JsonObject): Node {
  const classic = interfacesOf(node.driver, true);
  const interfaces = Object.fromEntries(
    interfaceKinds.map((kind) => [
      `${kind}_interface`,
      chooseInterface(type, kind, classic.get(kind) ?? node[`${kind}_interface`]),
    ]),
  ) as InterfaceFields;
  const renamed = renameKeys(node.driver_info, vendor.prefix, type.name === 'ipmi' ? 'ipmi' : 'redfish');
  return {
    ...node,
    ...interfaces,
    driver: type.name,
    driver_info: { ...renamed, ...extra },
    console_enabled: node.console_enabled && interfaces.console_interface === node.console_interface,
  };
}

function targetOf({ from, to }: SwitchRequest, drivers: Drivers): { vendor: VendorDriver; type: HardwareType } {
  const vendor = vendorOf(from);
  const known = [...vendorDrivers.keys()];
  if (!vendor) {
    throw invalid(
      `--from takes a vendor's driver: ${known.join(', ')}, or one of their classic drivers.${didYouMean(from, known)}`,
    );
  }
  const name = to ?? vendor.successors[0];
  if (!vendor.successors.includes(name)) throw invalid(`For ${from}, --to takes: ${vendor.successors.join(', ')}.`);
  const type = drivers.types.find((each) => each.name === name);
  if (!type) throw invalid(`The hardware type ${name} is not enabled: add it to enabled_hardware_types.`);
  return { vendor, type };
}

async function chosenNodes(store: Store, { from, nodes }: SwitchRequest): Promise<string[]> {
  const named = (identity: string): Where<Node> => ({ any: [{ uuid: identity.toLowerCase() }, { name: identity }] });
  if (!nodes) return (await store.nodes.list({ where: { driver: from }, columns: ['uuid'] })).map(({ uuid }) => uuid);
  const uuids: string[] = [];
  for (const identity of nodes) {
    const node = await store.nodes.find(named(identity));
    if (!node) throw invalid(`There is no node ${identity}.`);
    if (node.driver !== from) throw invalid(`Node ${identity} has the driver ${node.driver}, and not ${from}.`);
    uuids.push(node.uuid);
  }
  return uuids;
}

export async function* switchDriver(store: Store, drivers: Drivers, request: SwitchRequest): AsyncGenerator<Switched> {
  const { vendor, type } = targetOf(request, drivers);

  async function switchOne(tx: Transaction, uuid: string): Promise<Switched | undefined> {
    const before = await tx.nodes.lock(uuid);
    if (before?.driver !== request.from) return undefined;
    const hasOwnInterface = (kind: InterfaceKind): boolean =>
      before[`${kind}_interface`].startsWith('idrac') && !isBuilt(kind, before[`${kind}_interface`]);
    if (request.from === 'idrac' && !interfaceKinds.some(hasOwnInterface)) return undefined;
    const node = nodeLabel(before);
    if ((await tx.operations.count({ node_uuid: uuid, status: 'running' })) > 0)
      return { node, refused: 'An operation is under way.' };
    const after = switched(before, vendor, type, request.driverInfo);
    const { result, reason = '' } = drivers.validate(after, 'power');
    if (result === false) return { node, refused: `${reason} Set it on the node, and run this again.` };
    const remaining = missingSupport(after, drivers.types);
    if (request.dryRun) return { node, to: type.name, remaining };

    const event = `The driver was switched from ${before.driver} to ${type.name}.`;
    const earlier = missingSupport(before, drivers.types).reduce(
      (text, solved) => text.replace(solved, ''),
      before.maintenance_reason ?? '',
    );
    const reasons = [`${event} Check that its BMC answers.`, ...remaining, earlier];
    const stored = await tx.nodes.update(uuid, {
      ...after,
      updated_at: timestamp(),
      bmc_address: drivers.bmcAddress(after),
      maintenance: true,
      maintenance_reason: reasons.join(' ').replace(/ {2,}/g, ' ').trim(),
      fault: 'held after import',
    });
    await noteInHistory(tx, stored, 'maintenance', event);
    return { node, to: type.name, remaining };
  }

  for (const uuid of await chosenNodes(store, request)) {
    const outcome = await store.transaction((tx) => switchOne(tx, uuid));
    if (outcome) yield outcome;
  }
}
