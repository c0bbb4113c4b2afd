// Parses a node's `network_data` (OpenStack's network_data.json) for the ramdisk. The service parses it too, to refuse
// bad data before the boot.
//
// Guarantee: every value in the result is safe to use as a command's argument.

import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { type Json, type JsonObject, objectsIn } from '../base/json.ts';
import { check, type Kind, matching, wholeNumber } from '../base/schema.ts';

type Common = { id: string; mac: string; mtu: number | null };
export type NetworkLink =
  | (Common & { kind: 'card' })
  | (Common & { kind: 'bond'; mode: string; members: string[]; options: Record<string, string> })
  | (Common & { kind: 'vlan'; parent: string; vlan: number });

export interface NetworkSetup {
  /** A bond or VLAN comes after the links that it is built on. */
  links: NetworkLink[];
  /** `address` and `to` have a prefix length. */
  addresses: { link: string; address: string }[];
  routes: { link: string; to: string; gateway: string | null }[];
  /** The links that get their address by DHCP or from a router. */
  automatic: string[];
  nameServers: string[];
}

/** network_data must fit, with the other settings, in a fixed-size region of the boot medium. */
const mostBytes = 32 * 1024;

function fail(path: string, expected: string): never {
  throw new Error(`network_data.${path} must be ${expected}.`);
}

const read = <T>(kind: Kind<T>, value: unknown, path: string): T =>
  check(kind, value, ({ expected }) => fail(path, expected));
const asText = (value: unknown): unknown => (typeof value === 'number' ? `${value}` : value);
const word = (value: unknown, path: string, form: RegExp, expected: string): string =>
  read(matching(form, expected, mostBytes), asText(value), path);

function readLink(link: JsonObject, at: string): NetworkLink {
  const macKey = link.type === 'vlan' ? 'vlan_mac_address' : 'ethernet_mac_address';
  const mac = word(link[macKey], `${at}.${macKey}`, /^([\da-f]{2}[:-]){5}[\da-f]{2}$/i, 'a MAC address');
  const common = {
    id: word(link.id, `${at}.id`, /./, 'a name'),
    mac: mac.toLowerCase().replaceAll('-', ':'),
    mtu: link.mtu == null ? null : read(wholeNumber(68, 65_535), link.mtu, `${at}.mtu`),
  };
  if (link.type === 'vlan') {
    const parent = word(link.vlan_link, `${at}.vlan_link`, /./, 'the id of a link');
    return { ...common, kind: 'vlan', parent, vlan: read(wholeNumber(1, 4094), link.vlan_id, `${at}.vlan_id`) };
  }
  if (link.type !== 'bond') return { ...common, kind: 'card' };
  const plain = (key: string): string => word(link[key], `${at}.${key}`, /^\w[\w.+-]*$/, 'one word');
  const named = ['miimon', 'xmit_hash_policy', 'lacp_rate'].filter((name) => link[`bond_${name}`] != null);
  // Without miimon a bond never notices that a link is down.
  const options = { miimon: '100', ...Object.fromEntries(named.map((name) => [name, plain(`bond_${name}`)])) };
  const members = Array.isArray(link.bond_links) ? link.bond_links.filter((id) => typeof id === 'string') : [];
  if (members.length === 0) fail(`${at}.bond_links`, 'a list of links');
  return { ...common, kind: 'bond', mode: plain('bond_mode'), members, options };
}

function readLinks(data: JsonObject): NetworkLink[] {
  const links = objectsIn(data.links).map((link, index) => readLink(link, `links[${index}]`));
  const kindOf = (id: string): NetworkLink['kind'] | undefined => links.find((link) => link.id === id)?.kind;
  for (const [index, link] of links.entries()) {
    if (links.findIndex(({ id }) => id === link.id) < index) fail(`links[${index}].id`, "no other link's id");
    if (link.kind === 'bond' && !link.members.every((id) => kindOf(id) === 'card'))
      fail(`links[${index}].bond_links`, 'the ids of physical links');
    if (link.kind === 'vlan' && (kindOf(link.parent) ?? 'vlan') === 'vlan')
      fail(`links[${index}].vlan_link`, 'the id of a physical link or a bond');
  }
  return ['card', 'bond', 'vlan'].flatMap((kind) => links.filter((link) => link.kind === kind));
}

function ipOf(value: Json | undefined, path: string, families: readonly number[]): string {
  const fits = typeof value === 'string' && families.includes(isIP(value)) && !value.includes('%');
  return fits ? value : fail(path, `an ${families.map((family) => `IPv${family}`).join(' or ')} address`);
}

/** The length comes after a slash, or from `netmask`. */
function withPrefix(entry: JsonObject, key: string, at: string, family: number): string {
  const value = entry[key];
  const [bare, length] = typeof value === 'string' ? value.split('/') : [];
  const address = ipOf(bare, `${at}.${key}`, [family]);
  const lengths = wholeNumber(0, family === 4 ? 32 : 128);
  if (length) return `${address}/${read(lengths, Number(length), `${at}.${key}'s prefix length`)}`;
  const bits = ipaddr.parse(ipOf(entry.netmask, `${at}.netmask`, [family])).prefixLengthFromSubnetMask();
  return bits === null ? fail(`${at}.netmask`, 'ones followed by zeros') : `${address}/${bits}`;
}

const nameServersOf = (entry: JsonObject, at: string): string[] =>
  objectsIn(entry.services).map((service, index) => ipOf(service.address, `${at}services[${index}].address`, [4, 6]));

/** Undefined when it describes no network. Throws an Error that names the field. */
export function readNetworkData(data: JsonObject): NetworkSetup | undefined {
  if (objectsIn(data.networks).length === 0) return undefined;
  if (Buffer.byteLength(JSON.stringify(data)) > mostBytes) throw new Error('network_data may have at most 32 KiB.');
  const links = readLinks(data);
  const setup: NetworkSetup = { links, addresses: [], routes: [], automatic: [], nameServers: nameServersOf(data, '') };
  for (const [index, network] of objectsIn(data.networks).entries()) {
    const at = `networks[${index}]`;
    const link = links.find(({ id }) => id === network.link)?.id ?? fail(`${at}.link`, 'the id of a link');
    setup.nameServers.push(...nameServersOf(network, `${at}.`));
    if (network.type !== 'ipv4' && network.type !== 'ipv6') {
      setup.automatic.push(link);
      continue;
    }
    const family = network.type === 'ipv4' ? 4 : 6;
    setup.addresses.push({ link, address: withPrefix(network, 'ip_address', at, family) });
    for (const [number, route] of objectsIn(network.routes).entries()) {
      const path = `${at}.routes[${number}]`;
      const gateway = ipOf(route.gateway, `${path}.gateway`, [family]);
      const to = withPrefix(route, 'network', path, family);
      setup.routes.push({ link, to, gateway: /^[0.:]+$/.test(gateway) ? null : gateway });
      setup.nameServers.push(...nameServersOf(route, `${path}.`));
    }
  }
  return { ...setup, automatic: [...new Set(setup.automatic)], nameServers: [...new Set(setup.nameServers)] };
}
