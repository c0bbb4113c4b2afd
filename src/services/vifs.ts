// A VIF is a tenant's connection to a network, held by one port or port group. With the network interface `noop`
// the calls change nothing, as in Ironic: Nova makes them for every instance.
import { type Json, omit } from '../base/json.ts';
import type { Caller } from '../model/caller.ts';
import { conflict, forbidden, invalid } from '../model/errors.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import type { Port, Portgroup } from '../model/resources.ts';
import { holdsTenant } from '../model/tenancy.ts';
import { readTenantNetwork, usesSwitch, vifKeys } from '../model/wiring.ts';
import type { Readers, Transaction } from '../store/store.ts';
import type { App } from './app.ts';
import { lockNode } from './operations.ts';

export interface VifRequest {
  id: string;
  port_uuid?: string;
  portgroup_uuid?: string;
  /** A VLAN's number, or a whole switchport. */
  vlan?: Json;
}

type Holder = Port | Portgroup;
const vifOf = ({ internal_info }: Holder): string | undefined => internal_info[vifKeys.id] as string | undefined;

async function holdersOf(source: Readers, { uuid }: Node): Promise<{ ports: Port[]; groups: Portgroup[] }> {
  const where = { node_uuid: uuid };
  return { ports: await source.ports.list({ where }), groups: await source.portgroups.list({ where }) };
}

export async function listVifs({ store }: App, node: Node): Promise<{ id: string }[]> {
  if (node.network_interface === 'noop') return [];
  const { ports, groups } = await holdersOf(store, node);
  return [...ports, ...groups].flatMap((holder) => vifOf(holder) ?? []).map((id) => ({ id }));
}

/** Best first: groups, then ports that boot. A group and its ports never hold VIFs at the same time. */
function freeHolders(ports: Port[], groups: Portgroup[]): Holder[] {
  const membersOf = (group: Portgroup): Port[] => ports.filter((port) => port.portgroup_uuid === group.uuid);
  const standsAlone = (port: Port): boolean =>
    !groups.some((group) => group.uuid === port.portgroup_uuid && (vifOf(group) || !group.standalone_ports_supported));
  return [
    ...groups.filter((group) => membersOf(group).length > 0 && !membersOf(group).some(vifOf)),
    ...ports.filter(standsAlone).sort((a, b) => Number(b.pxe_enabled) - Number(a.pxe_enabled)),
  ].filter((holder) => !vifOf(holder));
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

const store = (tx: Transaction, holder: Holder, internal_info: Holder['internal_info']): Promise<unknown> =>
  ('pxe_enabled' in holder ? tx.ports : tx.portgroups).update(holder.uuid, { internal_info });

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

export function attachVif(app: App, caller: Caller, nodeUuid: string, vif: VifRequest): Promise<void> {
  return change(app, nodeUuid, async (tx, node) => {
    const network = networkOf(app, caller, node, vif.vlan);
    const { ports, groups } = await holdersOf(tx, node);
    const taken = [...ports, ...groups].find((holder) => vifOf(holder) === vif.id);
    if (taken) throw conflict(`Unable to attach VIF because VIF ${vif.id} is already attached to ${taken.uuid}.`);
    const named = vif.port_uuid ?? vif.portgroup_uuid;
    const isCabled = (port: Port): boolean => !usesSwitch(node) || Boolean(port.local_link_connection.port_id);
    const holder = freeHolders(ports.filter(isCabled), groups).find(({ uuid }) => uuid === (named ?? uuid));
    if (!holder) {
      const lack = named ? `${named} is not a free port or port group of the node` : 'not enough free physical ports';
      const hint = usesSwitch(node) ? ' A port needs a local_link_connection.' : '';
      throw invalid(`Unable to attach VIF ${vif.id}, ${lack}.${hint}`);
    }
    await store(tx, holder, { ...holder.internal_info, [vifKeys.id]: vif.id, [vifKeys.network]: network });
  });
}

export function detachVif(app: App, nodeUuid: string, id: string): Promise<void> {
  return change(app, nodeUuid, async (tx, node) => {
    const { ports, groups } = await holdersOf(tx, node);
    const holder = [...ports, ...groups].find((each) => vifOf(each) === id);
    if (!holder)
      throw invalid(`Unable to detach VIF ${id} from node ${nodeLabel(node)} because it is not attached to it.`);
    if (holder.internal_info[vifKeys.network]) refuseWhileWired(node);
    await store(tx, holder, omit(holder.internal_info, Object.values(vifKeys)));
  });
}
