import { cloudProjectOf } from '../model/caller.ts';
import { conflict, forbidden, invalid } from '../model/errors.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import type { Port } from '../model/resources.ts';
import { isLinked } from '../model/settings/openstack.ts';
import { tenantVifOf, type VifHolder } from '../model/vifs.ts';
import { vifKeys } from '../model/wiring.ts';
import { requireState, setupStates } from './node-edits.ts';
import { checkMove, receivingNode, rightsOfPart } from './node-parts.ts';
import { defineRecords, type RecordUseCases, type Work } from './records.ts';
import { syncVif } from './vifs.ts';

const wiring = ['portgroup_uuid', 'pxe_enabled', 'local_link_connection', 'physical_network'] as const;

/** The ports of a group are on its node, and all on one physical network. */
async function checkMembership({ tx }: Work, port: Partial<Port>): Promise<void> {
  if (!port.portgroup_uuid) return;
  const group = await tx.portgroups.lock(port.portgroup_uuid);
  if (!group || group.node_uuid !== port.node_uuid) {
    throw invalid(`Portgroup ${port.portgroup_uuid} could not be found on this port's node. Check portgroup_uuid.`);
  }
  if (port.pxe_enabled && !group.standalone_ports_supported) {
    throw conflict(`Port group ${group.uuid} doesn't support standalone ports. Set the port's pxe_enabled to false.`);
  }
  const others = { portgroup_uuid: group.uuid, uuid: port.uuid ? { not: port.uuid } : undefined };
  const member = await tx.ports.find(others);
  const network = member ? member.physical_network : (group.physical_network ?? undefined);
  if (network !== undefined && network !== (port.physical_network ?? null)) {
    throw conflict(`The ports of port group ${group.uuid} need the physical_network ${JSON.stringify(network)}.`);
  }
}

function checkSmartNic({ is_smartnic, local_link_connection: link }: Partial<Port>): void {
  if (is_smartnic && !(link?.port_id && link.hostname)) {
    throw invalid('A Smart NIC port must have port_id and hostname in local_link_connection.');
  }
}

/** Wrought or Neutron reconfigures the switch port that this names, which could be that of another project's machine. */
function authorizeCabling({ app, caller }: Work, { local_link_connection: link }: Partial<Port>): void {
  if (caller.project === null || !link?.port_id) return;
  if (app.settings['switch.driver'] !== 'none')
    throw forbidden('local_link_connection names a port of the switch, so only a role in system scope may set it.');
  if (isLinked(app.settings, 'neutron') && cloudProjectOf(caller) !== null)
    throw forbidden('local_link_connection names a port of the switch, so only an administrator may set it.');
}

function checkNoTenant(node: Node, field: string): void {
  if (node.maintenance || (node.provision_state !== 'active' && !node.instance_uuid)) return;
  throw conflict(`Node ${nodeLabel(node)} has an instance. Put it in maintenance to change a port's ${field}.`);
}

/** A tenant's connection must not vanish, or move to another node, with the record that holds it. */
function refuseWithVif({ uuid, internal_info }: Pick<Port, 'uuid' | 'internal_info'>, node: Node, what: string): void {
  const vif = internal_info[vifKeys.id];
  if (typeof vif !== 'string' || node.network_interface === 'noop') return;
  throw invalid(`Can't ${what} ${uuid} while VIF ${vif} is attached to it. Detach the VIF first.`);
}

/** Passes a new MAC address or InfiniBand client id on to the VIF in Neutron. If that fails, both are put back. */
function tellingNeutron<T extends VifHolder>(records: RecordUseCases<T>): RecordUseCases<T> {
  const update: RecordUseCases<T>['update'] = async (app, caller, identity, edit) => {
    let before: T | undefined;
    const after = await records.update(app, caller, identity, {
      ...edit,
      change: (now) => edit.change((before = now)),
    });
    const vif = tenantVifOf(after);
    if (!vif || !before || (before.address === after.address && before.extra['client-id'] === after.extra['client-id']))
      return after;
    const old = { address: before.address, extra: before.extra } as Partial<T>;
    try {
      await syncVif(app, caller, after.node_uuid, vif);
      return after;
    } catch (error) {
      await records.update(app, caller, after.uuid, { ...edit, change: () => old });
      await syncVif(app, caller, after.node_uuid, vif).catch(() => {});
      throw error;
    }
  };
  return { ...records, update };
}

const portRecords = defineRecords({
  table: 'ports',
  ...rightsOfPart('port'),
  async create(work, given) {
    const node = await receivingNode(work, given.node_uuid, 'baremetal:port:create');
    const port = { ...given, node_uuid: node.uuid };
    authorizeCabling(work, port);
    checkSmartNic(port);
    await checkMembership(work, port);
    return work.tx.ports.insert(port);
  },
  async checkUpdate(work, port, change, from) {
    const node = change.node_uuid ? await checkMove(work, 'port', from, change.node_uuid) : from;
    authorizeCabling(work, change);
    const rewired = wiring.find((field) => field in change);
    if (change.node_uuid || 'portgroup_uuid' in change) refuseWithVif(port, from, 'move the port');
    if (change.address) checkNoTenant(node, 'address');
    if (rewired) requireState(node, setupStates, `change a port's ${rewired}`);
    if ('is_smartnic' in change || change.local_link_connection) checkSmartNic({ ...port, ...change });
    if (change.node_uuid || 'portgroup_uuid' in change || 'physical_network' in change || change.pxe_enabled) {
      // Check pxe_enabled only if this change sets it: a port that has it already may join any group.
      await checkMembership(work, { ...port, ...change, pxe_enabled: change.pxe_enabled });
    }
    return change;
  },
  beforeDelete: (_, port, node) => refuseWithVif(port, node, 'delete the port'),
});

const portgroupRecords = defineRecords({
  table: 'portgroups',
  ...rightsOfPart('portgroup'),
  async create(work, given) {
    await receivingNode(work, given.node_uuid, 'baremetal:portgroup:create');
    return work.tx.portgroups.insert({ ...given, mode: given.mode || work.app.settings.default_portgroup_mode });
  },
  async checkUpdate(work, group, change, from) {
    const { uuid } = group;
    const members = { portgroup_uuid: uuid };
    if (change.mode === '') throw invalid('A port group needs a mode. Replace it instead of removing it.');
    if (change.node_uuid) {
      refuseWithVif(group, from, 'move the port group');
      requireState(await checkMove(work, 'portgroup', from, change.node_uuid), setupStates, 'add a port group');
      await requireEmpty(work, uuid);
    }
    if ('physical_network' in change)
      await work.tx.ports.updateWhere(members, { physical_network: change.physical_network });
    return change;
  },
  async beforeDelete(work, group, node) {
    refuseWithVif(group, node, 'delete the port group');
    await requireEmpty(work, group.uuid);
  },
});

export const ports = tellingNeutron(portRecords);
export const portgroups = tellingNeutron(portgroupRecords);

async function requireEmpty({ tx }: Work, uuid: string): Promise<void> {
  const count = await tx.ports.count({ portgroup_uuid: uuid });
  if (count > 0) throw invalid(`Portgroup ${uuid} contains ports (${count}). Take them out of it first.`);
}
