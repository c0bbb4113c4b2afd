// Which VLANs each port of a node belongs on, for each thing that the node does. Pure.
import { isObject } from '../base/json.ts';
import { messageOf } from '../base/text.ts';
import { invalid } from './errors.ts';
import { type AgentNetwork, agentNetworks, isAgentNetwork, type NetworkPurpose } from './network-purpose.ts';
import type { Node } from './node.ts';
import type { Port, Portgroup } from './resources.ts';
import type { Settings } from './settings/index.ts';
import { parseSwitchport, type Switchport, vlansOf } from './switchport.ts';

/** `ironic-networking` is Ironic's name for the same job. */
export const usesSwitch = ({ network_interface }: Pick<Node, 'network_interface'>): boolean =>
  network_interface === 'switch' || network_interface === 'ironic-networking';

/** `flat` uses it only where the settings name it. */
export const mayUseNeutron = ({ network_interface }: Pick<Node, 'network_interface'>): boolean =>
  network_interface === 'neutron' || network_interface === 'flat';

/** The keys of a port's or port group's `internal_info`. */
export const vifKeys = { id: 'tenant_vif_port_id', network: 'tenant_vif_network' } as const;

export type WiredPort = Pick<Port, 'uuid' | 'address' | 'physical_network' | 'local_link_connection'> & {
  /** null: the port carries no traffic. */
  switchport: Switchport | null;
  /** Set while it is to be bonded with the other ports of this group. */
  portgroup: Pick<Portgroup, 'uuid' | 'name' | 'address' | 'mode' | 'properties'> | null;
};

/** The complete wanted state of a node's switch ports. Hooks get it as JSON, so its shape must not change. */
export type Wiring = { node: Pick<Node, 'uuid' | 'name'>; network: NetworkPurpose; ports: WiredPort[] };

export type Cables = { ports: readonly Port[]; portgroups: readonly Portgroup[] };
type Cabling = Cables & { node: Node };

function readNetwork(value: unknown, name: string, settings: Settings): Switchport {
  let switchport: Switchport;
  try {
    switchport = parseSwitchport(value);
  } catch (error) {
    throw invalid(`${name} ${messageOf(error)}.`);
  }
  const allowed = settings['ironic_networking.allowed_vlans'];
  const barred = vlansOf(switchport).find((vlan) => allowed && !allowed.includes(vlan));
  if (barred) throw invalid(`${name} names VLAN ${barred}, which is not in ironic_networking.allowed_vlans.`);
  return switchport;
}

/** The node's own choice comes before the setting. */
export function networkFor(node: Node, settings: Settings, purpose: AgentNetwork | 'idle'): Switchport | null {
  const key = `${purpose}_network` as const;
  const own = node.driver_info[key];
  const named = own ? readNetwork(own, `driver_info.${key}`, settings) : settings[`ironic_networking.${key}`];
  return (
    named ?? (purpose === 'idle' || purpose === 'provisioning' ? null : networkFor(node, settings, 'provisioning'))
  );
}

/** Refuses a network on which a tenant could reach agents or idle machines. */
export function readTenantNetwork(value: unknown, name: string, node: Node, settings: Settings): Switchport {
  const switchport = readNetwork(value, name, settings);
  for (const purpose of [...agentNetworks, 'idle'] as const) {
    const ours = [settings[`ironic_networking.${purpose}_network`], networkFor(node, settings, purpose)];
    const vlans = ours.flatMap((network) => (network ? vlansOf(network) : []));
    const shared = vlansOf(switchport).find((vlan) => vlans.includes(vlan));
    if (shared) throw invalid(`${name} names VLAN ${shared}, which is the ${purpose} network. Give tenants another.`);
  }
  return switchport;
}

const isUnmanaged = ({ local_link_connection: link }: Port): boolean => link.network_type === 'unmanaged';
const isManaged = (port: Port): boolean => !isUnmanaged(port) && Boolean(port.local_link_connection.port_id);

type Choice = { switchport: Switchport | null; group?: Portgroup };
type Chooser = (port: Port, group: Portgroup | undefined) => Choice;

function forAgent({ node, ports }: Cabling, settings: Settings, purpose: AgentNetwork): Chooser {
  const switchport = networkFor(node, settings, purpose);
  if (!switchport)
    throw invalid('The network interface switch needs the setting ironic_networking.provisioning_network.');
  if (ports.some((port) => port.pxe_enabled)) return (port) => ({ switchport: port.pxe_enabled ? switchport : null });
  // The node boots from a CD, so the agent may use any port. network_data bonds ports that work only as a bond.
  return (_, group) => ({ switchport, group: group?.standalone_ports_supported === false ? group : undefined });
}

function ownNetwork(part: Port | Portgroup, name: string, node: Node, settings: Settings): Switchport | undefined {
  const { internal_info, extra } = part;
  const vif = internal_info[vifKeys.id] ? internal_info[vifKeys.network] : undefined;
  if (isObject(vif)) return readTenantNetwork(vif, `The VIF of ${name}`, node, settings);
  if (extra.switchport == null) return undefined;
  return readTenantNetwork(extra.switchport, `extra.switchport of ${name}`, node, settings);
}

function forTenant({ node, ports, portgroups }: Cabling, settings: Settings): Chooser {
  const named = new Map<string, Switchport | undefined>([
    ...ports.map((port) => [port.uuid, ownNetwork(port, `port ${port.address}`, node, settings)] as const),
    ...portgroups.map((each) => [each.uuid, ownNetwork(each, `port group ${each.uuid}`, node, settings)] as const),
  ]);
  const common = [...named.values()].some(Boolean) ? null : settings['switch.tenant_network'];
  const fallback = common && readTenantNetwork(common, 'switch.tenant_network', node, settings);
  return (port, group) => {
    const ofGroup = group && (named.get(group.uuid) ?? fallback);
    return ofGroup ? { switchport: ofGroup, group } : { switchport: named.get(port.uuid) ?? fallback };
  };
}

function chooserFor(cabling: Cabling, settings: Settings, purpose: NetworkPurpose): Chooser {
  if (purpose === 'tenant') return forTenant(cabling, settings);
  if (isAgentNetwork(purpose)) return forAgent(cabling, settings, purpose);
  const idle = purpose === 'idle' ? networkFor(cabling.node, settings, purpose) : null;
  const anyBoots = cabling.ports.some((port) => port.pxe_enabled);
  return (port) => ({ switchport: port.pxe_enabled || !anyBoots ? idle : null });
}

function checkReach(ports: readonly Port[], wired: readonly WiredPort[], purpose: AgentNetwork | 'tenant'): void {
  // Inspection is how a node learns its switch ports.
  if (purpose === 'inspection') return;
  const loose = ports.find((port) => port.pxe_enabled && !isManaged(port) && !isUnmanaged(port));
  if (loose) {
    throw invalid(
      `Port ${loose.address} has pxe_enabled, but no local_link_connection, so it could not be taken off the provisioning network. ` +
        'Give it switch_id and port_id, or turn pxe_enabled off.',
    );
  }
  if (wired.some((port) => port.switchport)) return;
  if (wired.length === 0) throw invalid('The network interface switch needs a port with a local_link_connection.');
  if (purpose === 'tenant')
    throw invalid(
      "No port has a tenant's VLAN. Attach a VIF with a vlan, set a port's extra.switchport, or switch.tenant_network.",
    );
}

/** Throws a Refusal that says what to correct. */
export function wiringFor(cabling: Cabling, settings: Settings, purpose: NetworkPurpose): Wiring {
  const { node, ports, portgroups } = cabling;
  const choose = chooserFor(cabling, settings, purpose);
  const wired = ports.filter(isManaged).map((port): WiredPort => {
    const { uuid, address, physical_network, local_link_connection } = port;
    const { switchport, group } = choose(
      port,
      portgroups.find((each) => each.uuid === port.portgroup_uuid),
    );
    const portgroup = group ? describeGroup(group) : null;
    return { uuid, address, physical_network, local_link_connection, switchport, portgroup };
  });
  if (purpose !== 'idle' && purpose !== 'isolated') checkReach(ports, wired, purpose);
  return { node: { uuid: node.uuid, name: node.name }, network: purpose, ports: wired };
}

function describeGroup({ uuid, name, address, mode, properties }: Portgroup): WiredPort['portgroup'] {
  return { uuid, name, address, mode, properties };
}
