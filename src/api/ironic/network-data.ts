// OpenStack's network_data.json, as cloud-init and Glean read it.
import { isIP } from 'node:net';
import * as v from 'valibot';
import {
  emptyOr,
  type Kind,
  listOf,
  matching,
  nullable,
  oneOf,
  orElse,
  type Params,
  record,
  required,
  text,
  textual,
} from '../kit/kinds.ts';

/** Unknown keys are kept: cloud-init and Glean know many more than this check does. */
const open = (params: Params): Kind<unknown> => record(params, 'keep');

/** The `type` of an entry says what else it needs. */
function byType(...forms: [types: string[], Params][]): Kind<unknown> {
  const what = `one of ${forms.flatMap(([types]) => types).join(', ')}`;
  const options = forms.map(([types, params]) => open({ type: required(oneOf(types)), ...params }));
  // A record has the `entries` that a variant looks at.
  return v.variant('type', options as unknown as v.VariantOptions<'type'>, what);
}

const id = required(text());
const macAddress = required(matching(/^([\da-fA-F]{2}[:-]){5}[\da-fA-F]{2}$/, 'a MAC address'));
const mtuRange = 'a number from 1 to 65535';
const mtu = v.pipe(v.number(mtuRange), v.minValue(1, mtuRange), v.maxValue(65_535, mtuRange));
const link = { id, mtu: nullable(mtu), vif_id: text() };
const vlanId = v.pipe(v.number('a whole number'), v.integer('a whole number'));
const bondModes = ['802.3ad', 'balance-rr', 'active-backup', 'balance-xor', 'broadcast', 'balance-tlb', 'balance-alb'];

function address(...families: number[]): Kind<string> {
  const bare = (value: string): string => (value.includes(':') ? value.replace(/\/\d{1,3}$/, '') : value);
  return textual(`an ${families.map((each) => `IPv${each}`).join(' or ')} address`, {}, (value) =>
    families.includes(isIP(bare(value))) ? value : null,
  );
}

const services = listOf(open({ type: required(oneOf(['dns'])), address: required(address(4, 6)) }));

function network(family: number): Params {
  const ip = address(family);
  const route = open({ network: required(ip), netmask: required(ip), gateway: required(ip), services });
  return { id, link: id, network_id: id, ip_address: ip, netmask: ip, routes: listOf(route) };
}

const card = { ...link, ethernet_mac_address: macAddress };
const links = byType(
  [['phy', 'bridge', 'dvs', 'hw_veb', 'hyperv', 'ovs', 'tap', 'vhostuser', 'vif'], card],
  [['bond'], { ...card, bond_mode: required(oneOf(bondModes)), bond_links: required(listOf(text())) }],
  [['vlan'], { ...link, vlan_mac_address: macAddress, vlan_link: id, vlan_id: required(vlanId) }],
);
const networks = byType([['ipv4', 'ipv4_dhcp'], network(4)], [['ipv6', 'ipv6_dhcp', 'ipv6_slaac'], network(6)]);
const document = open({
  links: required(listOf(links)),
  networks: required(listOf(networks)),
  services: required(services),
});

export const networkData = orElse(emptyOr(document), {});
