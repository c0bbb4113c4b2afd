// The Neutron ports on which an agent runs.
//
// Guarantee: the call that makes a port also marks it with its node, so it is found again even if the answer is lost.
import { isDeepStrictEqual } from 'node:util';
import { TransientError } from '../../base/retry.ts';
import type { Moved } from '../../interfaces/network.ts';
import { invalid } from '../../model/errors.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import type { AgentNetwork } from '../../model/network-purpose.ts';
import type { Node } from '../../model/node.ts';
import { OpenStackError } from '../../model/openstack-error.ts';
import type { Port } from '../../model/resources.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { Cables } from '../../model/wiring.ts';
import { type DhcpOption, type Network, type NeutronPort, physicalNetworksOf } from './api.ts';
import {
  awaitBinding,
  BindingFailed,
  bindingOf,
  clientIdOptions,
  hasBinding,
  isBound,
  isFlat,
  type Site,
} from './binding.ts';

/** Ironic gives its ports the same owner. Only ours have the description. */
export const agentMark = { device_owner: 'baremetal:none', description: "For Wrought's agent" } as const;

export type NamedNetwork = { identity: string; source: string; securityGroups: readonly string[] };

/** The node's own choice comes first, then the setting, then the provisioning network. */
export function namedNetwork(node: Node, settings: Settings, purpose: AgentNetwork): NamedNetwork | undefined {
  const key = `${purpose}_network` as const;
  const own = node.driver_info[key] || '';
  if (typeof own !== 'string') throw invalid(`driver_info.${key} must be the name or UUID of a network.`);
  const securityGroups = isFlat(node) ? [] : settings[`neutron.${key}_security_groups`];
  const identity = own || settings[`neutron.${key}`];
  if (identity) return { identity, source: own ? `driver_info.${key}` : `neutron.${key}`, securityGroups };
  const fallback = purpose === 'provisioning' ? undefined : namedNetwork(node, settings, 'provisioning');
  return fallback && securityGroups.length > 0 ? { ...fallback, securityGroups } : fallback;
}

/** Neutron can move a port only if it knows the switch port. An InfiniBand port has none. */
export const isUsable = (node: Node, port: Port): boolean =>
  isFlat(node) || Object.keys(port.local_link_connection).length > 0 || Boolean(port.extra['client-id']);

/** The ports that get an address. An agent on a CD may use any port. */
export function bootPorts(node: Node, { ports }: Cables): Port[] {
  const usable = ports.filter((port) => isUsable(node, port));
  const booting = usable.filter((port) => port.pxe_enabled);
  return booting.length > 0 || bootsFromNetwork(node) ? booting : usable;
}

export interface AgentPlace {
  network: Network;
  securityGroups: readonly string[];
  ports: { port: Port; hasAddress: boolean }[];
}

/** Only reads. */
export async function findPlace({ neutron, node, cables, settings }: Site, named: NamedNetwork): Promise<AgentPlace> {
  const { identity, source, securityGroups } = named;
  const network = await neutron.findNetwork(identity, source);
  const known = securityGroups.length > 0 ? await neutron.securityGroupIds(securityGroups) : [];
  const unknown = securityGroups.find((id) => !known.includes(id));
  if (unknown) throw invalid(`Neutron has no security group with the UUID ${unknown}, which [neutron] names.`);
  const physical = physicalNetworksOf(network);
  const reaches = ({ physical_network: own }: Port): boolean => !own || physical.length === 0 || physical.includes(own);
  const booting = bootPorts(node, cables).filter(reaches);
  if (booting.length === 0)
    throw invalid(`${source} is on the physical network ${physical.join(' or ')}, and no port that boots is.`);
  const takesAll = settings['neutron.add_all_ports'] || !bootsFromNetwork(node);
  const ports = takesAll ? cables.ports.filter((port) => isUsable(node, port) && reaches(port)) : booting;
  return { network, securityGroups, ports: ports.map((port) => ({ port, hasAddress: booting.includes(port) })) };
}

/** Whether an earlier call made this port for the same place. One whose binding failed is made again. */
export function fitsPlace({ node, cables }: Site, place: AgentPlace, found: NeutronPort): boolean {
  const port = place.ports.find((each) => each.port.address === found.mac_address)?.port;
  const wanted = place.securityGroups.toSorted();
  return (
    port !== undefined &&
    found.description === agentMark.description &&
    found.network_id === place.network.id &&
    (wanted.length === 0 || isDeepStrictEqual(wanted, found.security_groups?.toSorted())) &&
    hasBinding(found, bindingOf(node, port, cables)) &&
    (isBound(found) || isFlat(node))
  );
}

/** Firmware, iPXE and the ramdisk ask stateful DHCPv6 under different ids, and each needs an address. */
async function addAddresses({ neutron, settings }: Site, { id, fixed_ips }: NeutronPort): Promise<void> {
  const own = fixed_ips.filter((ip) => ip.ip_address.includes(':'));
  const lacking = settings['neutron.dhcpv6_stateful_address_count'] - own.length;
  const subnet_id = own[0]?.subnet_id;
  if (!subnet_id || lacking <= 0 || (await neutron.subnet(subnet_id)).ipv6_address_mode !== 'dhcpv6-stateful') return;
  await neutron.update(id, { fixed_ips: [...fixed_ips, ...Array.from({ length: lacking }, () => ({ subnet_id }))] });
}

async function createPort(
  { neutron, node, cables }: Site,
  { network, securityGroups }: AgentPlace,
  { port, hasAddress }: AgentPlace['ports'][0],
  options: readonly DhcpOption[],
): Promise<NeutronPort> {
  try {
    return await neutron.create({
      ...agentMark,
      ...bindingOf(node, port, cables),
      device_id: node.uuid,
      network_id: network.id,
      mac_address: port.address,
      extra_dhcp_opts: [...options, ...clientIdOptions(port)],
      ...(securityGroups.length > 0 && { security_groups: [...securityGroups] }),
      ...(!hasAddress && { fixed_ips: [] }),
    });
  } catch (error) {
    if (!(error instanceof OpenStackError) || error.type !== 'MacAddressInUse') throw error;
    const [other] = await neutron.ports({ network_id: network.id, mac_address: port.address });
    // An earlier call that timed out has gone through after all.
    if (!other || other.device_id === node.uuid) throw new TransientError(error.message);
    throw new Error(`${error.message} Neutron's port ${other.id} has it, and was not made for this node's agent.`);
  }
}

/** `kept` are the ports that fit already. It is enough that one port with an address is bound. */
export async function addAgentPorts(
  site: Site,
  place: AgentPlace,
  kept: readonly NeutronPort[],
  options: readonly DhcpOption[],
): Promise<Moved> {
  const made: (AgentPlace['ports'][0] & { id: string })[] = [];
  for (const wanted of place.ports) {
    const found = kept.find(({ mac_address }) => mac_address === wanted.port.address);
    const port = found ?? (await createPort(site, place, wanted, options));
    await addAddresses(site, port);
    made.push({ ...wanted, id: port.id });
  }
  const [words, failures] = [[] as string[], [] as BindingFailed[]];
  for (const { id, port, hasAddress } of made) {
    try {
      words.push(await awaitBinding(site, id, port));
    } catch (error) {
      if (!(error instanceof BindingFailed)) throw error;
      words.push(`${port.address}: not bound`);
      if (hasAddress) failures.push(error);
    }
  }
  if (failures[0] && failures.length === made.filter(({ hasAddress }) => hasAddress).length) throw failures[0];
  return { summary: words.join('; '), agentVifs: Object.fromEntries(made.map(({ id, port }) => [port.uuid, id])) };
}
