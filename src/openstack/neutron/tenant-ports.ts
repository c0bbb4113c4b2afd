// A tenant's VIFs. They are the tenant's own ports in Neutron: Wrought binds and unbinds them, and never deletes one.
import { clip } from '../../base/text.ts';
import { invalid } from '../../model/errors.ts';
import { agentNetworks } from '../../model/network-purpose.ts';
import type { HeldVif, VifHolder } from '../../model/vifs.ts';
import { agentMark, namedNetwork } from './agent-ports.ts';
import { type DhcpOption, type Network, type NeutronPort, physicalNetworksOf } from './api.ts';
import {
  awaitBinding,
  type Binding,
  bindingOf,
  clientIdOptions,
  hasBinding,
  isBound,
  isFlat,
  release,
  type Site,
  unbind,
} from './binding.ts';
import { lackingOptions } from './dhcp.ts';

/** Whether the port's host is this machine, or one of its Smart NICs. */
export function isBoundHere({ node, cables }: Site, port: NeutronPort): boolean {
  const hosts = cables.ports.filter((each) => each.is_smartnic).map((each) => each.local_link_connection.hostname);
  return [node.uuid, ...hosts].includes(port['binding:host_id']);
}

/** Why the port can't be this machine's VIF, if so. */
export function vifProblem(site: Site, port: NeutronPort): string | undefined {
  const { id, device_id, device_owner } = port;
  if (device_owner === agentMark.device_owner || device_owner.startsWith('network:'))
    return `Neutron's port ${id} belongs to ${device_owner}, so it can't be a tenant's VIF.`;
  if (!isBound(port) || isBoundHere(site, port)) return undefined;
  if (['baremetal', 'smart-nic'].includes(port['binding:vnic_type']))
    return `VIF ${id} is bound to another node. Detach it there first. If that node is gone: openstack port unset --host ${id}`;
  // Binding it here would cut a virtual machine off its network.
  if (device_id && device_id !== site.node.instance_uuid)
    return `VIF ${id} is in use by another server. Detach it there first.`;
  return undefined;
}

/** With `flat`, tenants share the agent's network by design. */
async function refuseAgentNetwork({ neutron, node, settings }: Site, id: string, network: Network): Promise<void> {
  // On MySQL, Neutron finds a name in any case.
  const names = [network.id, network.name.toLowerCase()];
  const ofAnyNode = { ...node, driver_info: {} };
  for (const purpose of isFlat(node) ? [] : agentNetworks) {
    for (const named of [namedNetwork(node, settings, purpose), namedNetwork(ofAnyNode, settings, purpose)]) {
      if (!named || !names.includes(named.identity.toLowerCase())) continue;
      if ((await neutron.findNetwork(named.identity, named.source)).id === network.id)
        throw invalid(
          `VIF ${id} is on the ${purpose} network, where a tenant could reach agents. Use another network.`,
        );
    }
  }
}

/** Only reads. Another project's port looks like one that doesn't exist. */
export async function findVif(
  site: Site,
  id: string,
  project: string | null = null,
): Promise<{ port: NeutronPort; network: Network }> {
  const port = await site.neutron.port(id);
  if (!port || (project !== null && port.project_id !== project))
    throw invalid(`Neutron has no port with the UUID ${clip(id, 80)}.`);
  const problem = vifProblem(site, port);
  if (problem) throw invalid(problem);
  const network = await site.neutron.network(port.network_id);
  await refuseAgentNetwork(site, id, network);
  return { port, network };
}

export async function admitVif(site: Site, id: string, project: string | null): Promise<string[]> {
  const { neutron, cables } = site;
  const { port, network } = await findVif(site, id, project);
  // On a routed network, an address belongs to one segment.
  for (const { subnet_id } of network.segments ? port.fixed_ips : []) {
    const { segment_id } = await neutron.subnet(subnet_id);
    const physical = segment_id && (await neutron.physicalNetworkOf(segment_id));
    if (physical) return [physical];
  }
  const all = physicalNetworksOf(network);
  if (new Set(all.filter((name) => cables.ports.some((each) => each.physical_network === name))).size > 1)
    throw invalid(`The node has ports on several segments of the network of VIF ${id}. Neutron allows only one.`);
  return all;
}

/** With `flat` no switch is told, so only the host is named. */
const vifBinding = ({ node, cables }: Site, holder: VifHolder): Binding => ({
  ...bindingOf(node, holder, cables),
  ...(isFlat(node) && { 'binding:profile': {} }),
});

async function setVif(
  { neutron }: Site,
  found: NeutronPort,
  holder: VifHolder,
  binding: Binding | undefined,
  options: readonly DhcpOption[],
): Promise<void> {
  // A port group need not have an address.
  const mac_address = holder.address ?? found.mac_address;
  const extra_dhcp_opts = lackingOptions(found, [...options, ...clientIdOptions(holder)]);
  const isRight = (port: NeutronPort): boolean =>
    port.mac_address === mac_address && (!binding || hasBinding(port, binding));
  // Any update makes Neutron try a failed binding again.
  if (isRight(found) && extra_dhcp_opts.length === 0 && (!binding || isBound(found))) return;
  // Neutron changes the address or the type of a port only while it is unbound.
  if (!isRight(found)) await unbind(neutron, found);
  const change = { mac_address, ...binding, ...(extra_dhcp_opts.length > 0 && { extra_dhcp_opts }) };
  if (!isRight(await neutron.update(found.id, change)))
    throw new Error(`Neutron's port ${found.id} did not take the machine's MAC address or binding.`);
}

/** Every VIF must be bound. Returns a few words for the node's history. */
export async function bindVifs(site: Site, vifs: readonly HeldVif[], options: readonly DhcpOption[]): Promise<string> {
  for (const { id, holder } of vifs)
    await setVif(site, (await findVif(site, id)).port, holder, vifBinding(site, holder), options);
  const words: string[] = [];
  for (const { id, holder } of vifs) words.push(await awaitBinding(site, id, holder));
  return words.join('; ') || 'no VIF';
}

/** Sets the MAC address without connecting the machine. A binding that the VIF has here is kept. */
export async function readyVif(site: Site, { id, holder }: HeldVif): Promise<void> {
  const { port } = await findVif(site, id);
  const isHere = isBoundHere(site, port);
  // Nova needs the address for the config drive, and a routed network gives one only to a port with a host.
  const needsHost = port.ip_allocation === 'deferred' && port.fixed_ips.length === 0;
  const binding = { ...vifBinding(site, holder), 'binding:profile': isHere ? port['binding:profile'] : {} };
  await setVif(site, port, holder, isHere || needsHost ? binding : undefined, []);
}

export async function releaseVif(site: Site, { id }: HeldVif): Promise<void> {
  const port = await site.neutron.port(id);
  if (!port || (port['binding:host_id'] && !isBoundHere(site, port))) return;
  await release(site.neutron, port, site.cables);
}
