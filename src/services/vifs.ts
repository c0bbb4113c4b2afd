// A VIF is a tenant's connection to a network, held by one port or port group. With the network interface `noop`
// the calls change nothing, as in Ironic: Nova makes them for every instance.
//
// Guarantee: a VIF is stored before it is bound in Neutron, and unbound before it is forgotten.
import { type Json, omit } from '../base/json.ts';
import { Outage, TransientError } from '../base/retry.ts';
import { messageOf } from '../base/text.ts';
import type { Vifs } from '../interfaces/network.ts';
import type { CallContext } from '../interfaces/openstack.ts';
import { type Caller, cloudProjectOf } from '../model/caller.ts';
import { conflict, forbidden, invalid, notFound } from '../model/errors.ts';
import { isAgentNetwork } from '../model/network-purpose.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import type { Port, Portgroup } from '../model/resources.ts';
import { runningStates } from '../model/states.ts';
import { holdsTenant } from '../model/tenancy.ts';
import { type HeldVif, isPort, portsOf, tenantVifOf, tenantVifs, type VifHolder } from '../model/vifs.ts';
import { type Cables, mayUseNeutron, readTenantNetwork, usesSwitch, vifKeys } from '../model/wiring.ts';
import type { Transaction } from '../store/store.ts';
import type { App } from './app.ts';
import { refuseAsLocked } from './node-edits.ts';
import { lockNode } from './operations.ts';
import { cablesOf } from './wiring.ts';

export interface VifRequest {
  id: string;
  port_uuid?: string;
  portgroup_uuid?: string;
  /** A VLAN's number, or a whole switchport. */
  vlan?: Json;
}

/** Only where Neutron keeps the node's VIFs. */
export const vifServiceOf = ({ drivers }: App, node: Node): Vifs | undefined =>
  mayUseNeutron(node) ? drivers.bind(node).network?.vifs : undefined;

/** A client that goes away does not end the call, which would leave a change half made. */
export const callOf = ({ requestId }: Caller): CallContext => ({ signal: new AbortController().signal, requestId });

export async function listVifs({ store }: App, node: Node): Promise<{ id: string }[]> {
  return tenantVifs(await cablesOf(store, node)).map(({ id }) => ({ id }));
}

/**
 * Best first: those known to be on one of the VIF's physical networks, then groups, then ports that boot. A group and
 * its ports never hold VIFs at the same time.
 */
function freeHolders(cables: Cables, physicalNetworks: readonly string[]): VifHolder[] {
  const { ports, portgroups } = cables;
  const isFree = (group: Portgroup): boolean =>
    portsOf(group, cables).length > 0 && !portsOf(group, cables).some(tenantVifOf);
  const standsAlone = (port: Port): boolean =>
    !portgroups.some(
      (group) => group.uuid === port.portgroup_uuid && (tenantVifOf(group) || !group.standalone_ports_supported),
    );
  const free = [
    ...portgroups.filter(isFree),
    ...ports.filter(standsAlone).sort((a, b) => Number(b.pxe_enabled) - Number(a.pxe_enabled)),
  ].filter((holder) => !tenantVifOf(holder));
  if (physicalNetworks.length === 0) return free;
  const networkOf = (holder: VifHolder): string => portsOf(holder, cables)[0]?.physical_network ?? '';
  return [
    ...free.filter((each) => physicalNetworks.includes(networkOf(each))),
    ...free.filter((each) => !networkOf(each)),
  ];
}

async function change(app: App, uuid: string, work: (tx: Transaction, node: Node) => Promise<unknown>): Promise<void> {
  await app.store.transaction(async (tx) => {
    const node = await lockNode(tx, uuid);
    if (node.network_interface !== 'noop') await work(tx, node);
  });
}

/** The answer must not promise a change of VLAN that only the next deploy would make. */
function refuseWhileWired(node: Node): void {
  const { provision_state: state, maintenance } = node;
  if (!usesSwitch(node) || maintenance || state === 'deploy failed' || state === 'error') return;
  if (!holdsTenant(node) && state !== 'deploying') return;
  throw conflict(
    `Node ${nodeLabel(node)} has a tenant, and its ports move only while it is deployed or undeployed. ` +
      'Undeploy it, or change the VIF in maintenance and rebuild.',
  );
}

const store = (tx: Transaction, holder: VifHolder, internal_info: VifHolder['internal_info']): Promise<unknown> =>
  (isPort(holder) ? tx.ports : tx.portgroups).update(holder.uuid, { internal_info });

function networkOf({ settings }: App, caller: Caller, node: Node, vlan: Json | undefined): Json | undefined {
  if (vlan == null) return undefined;
  if (!usesSwitch(node))
    throw invalid(`A VIF's vlan needs the network interface switch, not ${node.network_interface}.`);
  if (caller.project !== null && !caller.roles.includes('service'))
    throw forbidden(
      "A project's users may not choose a VIF's vlan, which could be another project's. Ask an operator.",
    );
  refuseWhileWired(node);
  return readTenantNetwork(vlan, 'vlan', node, settings);
}

const findVif = (cables: Cables, id: string): HeldVif | undefined => tenantVifs(cables).find((vif) => vif.id === id);

const isOnTenantNetwork = ({ provision_state, driver_internal_info }: Node): boolean =>
  ['active', 'rescue'].includes(provision_state) && !isAgentNetwork(driver_internal_info.switch_network);

/** Neutron's refusal is the request's. While Neutron is down, the answer is 503. */
async function inNeutron<T>(what: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const message = `Unable to ${what}: ${messageOf(error)}`;
    throw error instanceof TransientError ? new Outage(message) : invalid(message);
  }
}

/** Makes Neutron agree with what is stored about the VIF: its MAC address, and its binding under a running tenant. */
export async function syncVif(app: App, caller: Caller, nodeUuid: string, id: string): Promise<void> {
  async function look(): Promise<{ node: Node; cables: Cables; vif: HeldVif | undefined }> {
    const node = await app.store.nodes.get(nodeUuid);
    if (!node) throw notFound('Node', nodeUuid);
    const cables = await cablesOf(app.store, node);
    return { node, cables, vif: findVif(cables, id) };
  }
  const { node, cables, vif } = await look();
  const [service, connect] = [vifServiceOf(app, node), isOnTenantNetwork(node)];
  if (!service || !vif) return;
  await inNeutron(`attach VIF ${id}`, () => service.plug(vif, cables, connect, callOf(caller)));
  // An operation that began meanwhile may have unbound the node's VIFs before this one was bound.
  const now = await look();
  if (now.vif && (!connect || isOnTenantNetwork(now.node))) return;
  await inNeutron(`attach VIF ${id}`, () => service.unplug(vif, cables, callOf(caller)));
  throw invalid(`Unable to attach VIF ${id}: node ${nodeLabel(node)} began other work meanwhile. Try again after it.`);
}

function chooseHolder(node: Node, cables: Cables, vif: VifRequest, physicalNetworks: readonly string[]): VifHolder {
  const named = vif.port_uuid ?? vif.portgroup_uuid;
  const needsLink = usesSwitch(node) || node.network_interface === 'neutron';
  const isCabled = ({ local_link_connection: link, extra }: Port): boolean =>
    !needsLink || Boolean(usesSwitch(node) ? link.port_id : Object.keys(link).length > 0 || extra['client-id']);
  const free = freeHolders({ ...cables, ports: cables.ports.filter(isCabled) }, physicalNetworks);
  const holder = free.find(({ uuid }) => uuid === (named ?? uuid));
  if (holder) return holder;
  const lack = named ? `${named} is not a free port or port group of the node` : 'not enough free physical ports';
  const hints = [
    needsLink ? ' A port needs a local_link_connection.' : '',
    physicalNetworks.length > 0 ? ` Its physical_network must be ${physicalNetworks.join(' or ')}, or unset.` : '',
  ];
  throw invalid(`Unable to attach VIF ${vif.id}, ${lack}.${hints.join('')}`);
}

function forget(app: App, nodeUuid: string, id: string, ifAbsent?: (node: Node) => Error): Promise<void> {
  return change(app, nodeUuid, async (tx, node) => {
    const holder = findVif(await cablesOf(tx, node), id)?.holder;
    if (!holder) return ifAbsent && Promise.reject(ifAbsent(node));
    if (holder.internal_info[vifKeys.network]) refuseWhileWired(node);
    await store(tx, holder, omit(holder.internal_info, Object.values(vifKeys)));
  });
}

async function unplug(app: App, caller: Caller, node: Node, id: string): Promise<void> {
  const service = vifServiceOf(app, node);
  if (!service) return;
  const cables = await cablesOf(app.store, node);
  const vif = findVif(cables, id);
  if (vif) await inNeutron(`detach VIF ${id}`, () => service.unplug(vif, cables, callOf(caller)));
}

export async function attachVif(app: App, caller: Caller, seen: Node, vif: VifRequest): Promise<void> {
  const { id } = vif;
  const service = vifServiceOf(app, seen);
  const before = service && (await cablesOf(app.store, seen));
  const project = cloudProjectOf(caller);
  const physicalNetworks = before
    ? await inNeutron(`attach VIF ${id}`, () => service.admit(id, before, project, callOf(caller)))
    : [];
  // Nova takes the conflict below for success, so first finish what a crash may have cut short.
  if (before && findVif(before, id)) await syncVif(app, caller, seen.uuid, id);
  await change(app, seen.uuid, async (tx, node) => {
    const network = networkOf(app, caller, node, vif.vlan);
    const cables = await cablesOf(tx, node);
    const taken = findVif(cables, id)?.holder;
    if (taken) throw conflict(`Unable to attach VIF because VIF ${id} is already attached to ${taken.uuid}.`);
    // A step may be binding the VIFs that it has read.
    if (service && runningStates.includes(node.provision_state)) refuseAsLocked(node, "a VIF can't be attached");
    const holder = chooseHolder(node, cables, vif, physicalNetworks);
    await store(tx, holder, { ...holder.internal_info, [vifKeys.id]: id, [vifKeys.network]: network });
  });
  if (!service) return;
  try {
    await syncVif(app, caller, seen.uuid, id);
  } catch (error) {
    // If this fails too, the node's next move finds the port by its binding.
    await unplug(app, caller, seen, id).catch(() => {});
    await forget(app, seen.uuid, id);
    throw error;
  }
}

export async function detachVif(app: App, caller: Caller, node: Node, id: string): Promise<void> {
  await unplug(app, caller, node, id);
  await forget(app, node.uuid, id, (locked) =>
    invalid(`Unable to detach VIF ${id} from node ${nodeLabel(locked)} because it is not attached to it.`),
  );
}
