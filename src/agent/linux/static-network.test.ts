import { expect, test } from 'vitest';
import type { JsonObject } from '../../base/json.ts';
import { readNetworkData } from '../../wire/network-data.ts';
import { networkCommands } from './static-network.ts';

const cards = [
  { name: 'eth0', mac_address: '02:00:00:00:00:0a' },
  { name: 'eth1', mac_address: '02:00:00:00:00:0b' },
];
const card = { id: 'a', type: 'phy', ethernet_mac_address: '02-00-00-00-00-0A' };
const network = { type: 'ipv4', link: 'a', ip_address: '192.0.2.5', netmask: '255.255.254.0' };
const vlan = { id: 'v', type: 'vlan', vlan_link: 'bond', vlan_id: 7, vlan_mac_address: cards[0]!.mac_address };
const bond = { ...card, id: 'bond', type: 'bond', bond_mode: '802.3ad', bond_links: ['a'], mtu: 9000 };

test('links are made in the order in which they need each other', () => {
  const other = { ...card, id: 'b', ethernet_mac_address: cards[1]!.mac_address };
  const setup = readNetworkData({
    links: [vlan, { ...bond, bond_xmit_hash_policy: 'layer3+4' }, card, other],
    networks: [
      { ...network, link: 'v', routes: [{ network: '0.0.0.0', netmask: '0.0.0.0', gateway: '192.0.2.1' }] },
      { type: 'ipv6', link: 'v', ip_address: '2001:db8::5', netmask: 'ffff:ffff:ffff:ff00::' },
      {
        type: 'ipv6',
        link: 'bond',
        ip_address: '2001:db8:1::5/64',
        routes: [{ network: '::', netmask: '::', gateway: '::' }],
      },
      { type: 'ipv4_dhcp', link: 'b' },
    ],
    services: [{ type: 'dns', address: '192.0.2.53' }],
  })!;
  expect(setup.nameServers).toEqual(['192.0.2.53']);
  expect(networkCommands(setup, cards)).toEqual({
    automatic: ['eth1'],
    lines: [
      'link set dev eth0 up',
      'link set dev eth1 up',
      'link add name bond-2 address 02:00:00:00:00:0a type bond mode 802.3ad miimon 100 xmit_hash_policy layer3+4',
      'link set dev eth0 down',
      'link set dev eth0 master bond-2',
      'link set dev bond-2 mtu 9000 up',
      'link add name vlan-3 address 02:00:00:00:00:0a link bond-2 type vlan id 7',
      'link set dev vlan-3 up',
      'address replace 192.0.2.5/23 dev vlan-3',
      'address replace 2001:db8::5/56 dev vlan-3 nodad',
      'address replace 2001:db8:1::5/64 dev bond-2 nodad',
      'route replace 0.0.0.0/0 via 192.0.2.1 dev vlan-3',
      'route replace ::/0 dev bond-2',
    ],
  });
  expect(() => networkCommands(setup, cards.slice(1))).toThrow('No interface has the address 02:00:00:00:00:0a');
});

test.each<[JsonObject, string]>([
  [{ networks: [{ ...network, link: 'b' }] }, 'networks[0].link must be the id of a link'],
  [{ networks: [{ ...network, netmask: '255.0.255.0' }] }, 'networks[0].netmask must be ones followed by zeros'],
  [{ networks: [{ ...network, netmask: null }] }, 'networks[0].netmask must be an IPv4 address'],
  [{ networks: [{ ...network, ip_address: '192.0.2.5/33' }] }, 'from 0 to 32'],
  [{ networks: [{ ...network, type: 'ipv6', ip_address: 'fe80::1%lo' }] }, 'ip_address must be an IPv6 address'],
  [{ links: [card, card] }, "links[1].id must be no other link's id"],
  [{ links: [card, vlan] }, 'links[1].vlan_link'],
  [{ links: [card, { ...bond, bond_links: ['bond'] }] }, 'links[1].bond_links'],
  [{ links: [card, { ...bond, bond_lacp_rate: 'fast\nlink del eth0' }] }, 'bond_lacp_rate must be one word'],
  [{ filler: 'x'.repeat(40_000) }, 'at most 32 KiB'],
])('bad network_data %# is refused', (change, reason) => {
  expect(() => readNetworkData({ links: [card], networks: [network], ...change })).toThrow(reason);
});
