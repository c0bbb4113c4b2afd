// Describes Neutron's ports in the form of OpenStack's network_data.json.
import ipaddr from 'ipaddr.js';
import type { JsonObject } from '../../base/json.ts';
import { type HeldVif, isPort, portsOf } from '../../model/vifs.ts';
import type { Subnet } from './api.ts';
import { bondProperties, type Site } from './binding.ts';

function rangeOf(cidr: string): { network: string; netmask: string } {
  const [address, length] = ipaddr.parseCIDR(cidr);
  const family = address.kind() === 'ipv4' ? ipaddr.IPv4 : ipaddr.IPv6;
  return { network: address.toString(), netmask: family.subnetMaskFromPrefixLength(length).toString() };
}

function routesOf({ gateway_ip, host_routes, ip_version }: Subnet): JsonObject[] {
  const everywhere = { destination: ip_version === 4 ? '0.0.0.0/0' : '::/0', nexthop: gateway_ip };
  const hasOwnDefault = host_routes.some(({ destination }) => destination === everywhere.destination);
  return [...(gateway_ip && !hasOwnDefault ? [everywhere] : []), ...host_routes].map(({ destination, nexthop }) => ({
    ...rangeOf(destination),
    gateway: nexthop,
  }));
}

export async function describeVifs({ neutron, cables }: Site, vifs: readonly HeldVif[]): Promise<JsonObject> {
  const [links, networks] = [[] as JsonObject[], [] as JsonObject[]];
  const subnets = new Map<string, Subnet>();
  for (const { id, holder } of vifs) {
    const port = await neutron.port(id);
    if (!port) throw new Error(`Neutron has no port with the UUID ${id}.`);
    const { network_id, fixed_ips } = port;
    const { mtu } = await neutron.network(network_id);
    const members = portsOf(holder, cables);
    links.push(...members.map(({ uuid, address }) => ({ id: uuid, type: 'phy', ethernet_mac_address: address, mtu })));
    if (!isPort(holder)) {
      const bond = { ...bondProperties(holder), bond_mode: holder.mode, bond_links: members.map(({ uuid }) => uuid) };
      links.push({
        ...bond,
        id: holder.uuid,
        type: 'bond',
        ethernet_mac_address: holder.address ?? port.mac_address,
        mtu,
      });
    }
    const add = (fields: JsonObject): number =>
      networks.push({ id: `network${networks.length}`, network_id, link: holder.uuid, ...fields });
    if (port.ip_allocation === 'deferred' && fixed_ips.length === 0) add({ type: 'ipv4_dhcp' });
    for (const { subnet_id, ip_address } of fixed_ips) {
      const known = subnets.get(subnet_id);
      const subnet = known ?? (await neutron.subnet(subnet_id));
      subnets.set(subnet_id, subnet);
      // With SLAAC, only the router's advertisements name the gateway.
      if (subnet.ipv6_address_mode && subnet.ipv6_address_mode !== 'dhcpv6-stateful') add({ type: 'ipv6_slaac' });
      else {
        const { netmask } = rangeOf(subnet.cidr);
        add({ type: `ipv${subnet.ip_version}`, ip_address, netmask, routes: known ? [] : routesOf(subnet) });
      }
    }
  }
  const nameServers = new Set([...subnets.values()].flatMap((subnet) => subnet.dns_nameservers));
  return { links, networks, services: [...nameServers].map((address) => ({ type: 'dns', address })) };
}
