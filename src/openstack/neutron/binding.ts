// Binds a Neutron port to a machine's switch ports, and unbinds it. Both are read back.
import { isDeepStrictEqual } from 'node:util';
import { sleep, steadyNow } from '../../base/clock.ts';
import { isTrue, type JsonObject } from '../../base/json.ts';
import { backoff, TransientError } from '../../base/retry.ts';
import type { Node } from '../../model/node.ts';
import type { Portgroup } from '../../model/resources.ts';
import type { Settings } from '../../model/settings/index.ts';
import { isPort, portsOf, type VifHolder } from '../../model/vifs.ts';
import type { Cables } from '../../model/wiring.ts';
import type { DhcpOption, Neutron, NeutronPort } from './api.ts';
import { withoutBootOptions } from './dhcp.ts';

/** What the work on one node's ports needs. */
export interface Site {
  neutron: Neutron;
  node: Node;
  cables: Cables;
  settings: Settings;
}

export type Binding = Pick<NeutronPort, 'binding:host_id' | 'binding:vnic_type' | 'binding:profile'>;

export const isFlat = (node: Node): boolean => node.network_interface === 'flat';

export const isBound = (port: NeutronPort): boolean =>
  !['unbound', 'binding_failed'].includes(port['binding:vif_type']);

export const bondProperties = ({ properties }: Portgroup): JsonObject =>
  Object.fromEntries(Object.entries(properties).map(([key, value]) => [key.replace(/^(?!bond)/, 'bond_'), value]));

/** In the form that the switches' ML2 drivers know from Ironic. */
export function bindingOf(node: Node, holder: VifHolder, cables: Cables): Binding {
  const ports = portsOf(holder, cables);
  const links = ports.map((port) => port.local_link_connection).filter((link) => Object.keys(link).length > 0);
  const [link = {}] = links;
  const physical = ports[0]?.physical_network;
  const hostname = isPort(holder) && holder.is_smartnic ? link.hostname : undefined;
  const profile = {
    ...(links.length > 0 && { local_link_information: links }),
    ...(physical && { physical_network: physical }),
    ...Object.fromEntries(Object.entries(link).filter(([key]) => key.startsWith('vtep-'))),
    ...(!isPort(holder) && {
      local_group_information: {
        id: holder.uuid,
        name: holder.name,
        bond_mode: holder.mode,
        bond_properties: bondProperties(holder),
      },
    }),
  };
  return typeof hostname === 'string'
    ? { 'binding:host_id': hostname, 'binding:vnic_type': 'smart-nic', 'binding:profile': profile }
    : { 'binding:host_id': node.uuid, 'binding:vnic_type': 'baremetal', 'binding:profile': profile };
}

export const hasBinding = (port: NeutronPort, binding: Binding): boolean =>
  Object.entries(binding).every(([key, value]) => isDeepStrictEqual(port[key as keyof Binding], value));

/** An InfiniBand port asks for its address by this id, not by a MAC address. */
export function clientIdOptions(holder: VifHolder): DhcpOption[] {
  const id = isPort(holder) ? holder.extra['client-id'] : undefined;
  return typeof id === 'string' && id ? [{ opt_name: '61', opt_value: id, ip_version: 4 }] : [];
}

/** Where no driver changes a switch, Neutron often can't bind a port, and the machine works all the same. */
function mustBind({ node, cables, settings }: Site, holder: VifHolder): boolean {
  const ports = portsOf(holder, cables);
  const isManaged = ports.some((port) => port.local_link_connection.network_type !== 'unmanaged');
  const usual = !isFlat(node) && isManaged && settings['neutron.fail_on_port_binding_failure'];
  return isTrue(node.driver_info.fail_on_binding_failure ?? (usual || ports.some((port) => port.is_smartnic)));
}

/** Long enough for Neutron's DHCP server to learn of the port. */
const optionalWaitSeconds = 20;

export class BindingFailed extends Error {}

/** Waits until the switch and the DHCP server have the port. Returns a few words for the node's history. */
export async function awaitBinding(site: Site, id: string, holder: VifHolder): Promise<string> {
  const { neutron, settings } = site;
  const isNeeded = mustBind(site, holder);
  const limit = Math.min(settings['neutron.binding_timeout'], isNeeded ? Infinity : optionalWaitSeconds);
  const name = holder.address ?? holder.uuid;
  const deadline = steadyNow() + limit * 1000;
  for (let attempt = 0; ; attempt++) {
    const port = await neutron.port(id);
    if (!port) throw new Error(`Neutron's port ${id} was deleted while it was being bound.`);
    // A port that its owner has disabled never becomes active.
    if (isBound(port) && (port.status === 'ACTIVE' || !port.admin_state_up)) return `${name}: Neutron's port ${id}`;
    const failed = port['binding:vif_type'] === 'binding_failed' || port.status === 'ERROR';
    if (failed || steadyNow() >= deadline) {
      if (!isNeeded) return `${name}: Neutron's port ${id}, which is not active`;
      throw new BindingFailed(
        failed
          ? `Neutron could not bind port ${id} to ${name}. Check local_link_connection and physical_network, that ironic-neutron-agent runs, and Neutron's log.`
          : `Neutron's port ${id} for ${name} is still ${port.status} after ${limit} s (neutron.binding_timeout). Look at Neutron's log.`,
      );
    }
    await sleep(backoff(attempt, 250, 5000), neutron.signal);
  }
}

export async function unbind(neutron: Neutron, port: NeutronPort): Promise<NeutronPort> {
  if (!port['binding:host_id']) return port;
  const after = await neutron.update(port.id, { 'binding:host_id': '', 'binding:profile': {} });
  if (after['binding:host_id'] === '' && !isBound(after)) return after;
  throw new TransientError(`Neutron's port ${port.id} is still bound after unbinding it.`);
}

/** Also takes away the machine's MAC address, which only one port of a network can have, and its boot options. */
export async function release(neutron: Neutron, port: NeutronPort, cables: Cables): Promise<void> {
  await unbind(neutron, port);
  const hasOurMac = [...cables.ports, ...cables.portgroups].some(({ address }) => address === port.mac_address);
  const extra_dhcp_opts = withoutBootOptions(port);
  // Given null, Neutron makes up an address.
  const change = { ...(hasOurMac && { mac_address: null }), ...(extra_dhcp_opts.length > 0 && { extra_dhcp_opts }) };
  if (Object.keys(change).length > 0) await neutron.update(port.id, change);
}
