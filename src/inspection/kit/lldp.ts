// Decodes what a switch says about itself: the basic TLVs of IEEE 802.1AB, and those of 802.1 and 802.3.
// The names and spellings of the results are Ironic's, because rules match on them.
import type { Json, JsonObject } from '../../base/json.ts';
import { formatAddress } from './addresses.ts';
import { arrayAt } from './values.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Switches pad with NUL, which PostgreSQL cannot store. */
const text = (bytes: Buffer): string => utf8.decode(bytes).replaceAll('\0', '');

function take(bytes: Buffer, start: number, length: number): Buffer {
  if (bytes.length < start + length) throw new RangeError('The TLV is too short.');
  return bytes.subarray(start, start + length);
}

const mac = (bytes: Buffer): string =>
  take(bytes, 0, 6)
    .toString('hex')
    .replace(/..(?!$)/g, '$&:');

/** An address that starts with its IANA family number. */
function address(bytes: Buffer): string {
  const family = bytes.readUInt8(0);
  if (family === 6) return mac(bytes.subarray(1));
  if (family !== 1 && family !== 2) throw new RangeError('Unknown address family.');
  return formatAddress(take(bytes, 1, family === 1 ? 4 : 16));
}

/** Chassis and port ids number their subtypes differently, but in both the network address follows the MAC. */
function identifier(bytes: Buffer, macSubtype: number): string {
  const [subtype, value] = [bytes.readUInt8(0), bytes.subarray(1)];
  if (subtype === macSubtype) return mac(value);
  return subtype === macSubtype + 1 ? address(value) : text(value);
}

const bit = (field: number, position: number): boolean => ((field >> position) & 1) === 1;

/** From bit 1 upwards. */
const roles = 'Repeater,Bridge,WLAN,Router,Telephone,DOCSIS cable device,Station only,C-Vlan,S-Vlan,TPMR'.split(',');
const rolesIn = (field: number): string[] => roles.filter((_, index) => bit(field, index + 1));

const duplexes = (medium: string, half: string, full: string): string[] => [`${medium} ${half}`, `${medium} ${full}`];
const short = (medium: string): string[] => duplexes(medium, 'hdx', 'fdx');
const long = (medium: string): string[] => duplexes(medium, 'half duplex', 'full duplex');

/** From bit 14 downwards. */
const linkModes = [
  ...short('10BASE-T'),
  '10BASE-T4',
  ...['100BASE-TX', '100BASE-T2'].flatMap(short),
  ...['', 'Asym ', 'Sym ', 'Asym and Sym '].map((kind) => `${kind}PAUSE fdx`),
  ...['1000BASE-X', '1000BASE-T'].flatMap(short),
];

/** By IANA's dot3MauType number. */
const mauTypes = [
  ...'Unknown,AUI,10BASE-5,FOIRL,10BASE-2,10BASE-T duplex mode unknown,10BASE-FP,10BASE-FB'.split(','),
  '10BASE-FL duplex mode unknown',
  '10BROAD36',
  ...['10BASE-T', '10BASE-FL'].flatMap(long),
  '100 BASE-T4',
  ...['TX', 'FX', 'T2'].flatMap((medium) => long(`100BASE-${medium}`)),
  ...['X', 'LX', 'SX', 'CX', 'T'].flatMap((medium) => long(`1000BASE-${medium}`)),
  ...'X LX4 R ER LR SR W EW LW SW CX4'.split(' ').map((medium) => `10GBASE-${medium}`),
  '2BASE-TL',
  '10PASS-TS',
  ...['BX10D', 'BX10U', 'LX10'].map((medium) => `100BASE-${medium}`),
  ...'BX10D BX10U LX10 PX10D PX10U PX20D PX20U'.split(' ').map((medium) => `1000BASE-${medium}`),
];

type Decoder = (bytes: Buffer) => JsonObject;

const aggregation: Decoder = (bytes) => ({
  switch_port_link_aggregation_support: bit(bytes.readUInt8(0), 0),
  switch_port_link_aggregation_enabled: bit(bytes.readUInt8(0), 1),
  switch_port_link_aggregation_id: bytes.readUInt32BE(1),
});

/** By TLV type; an organisation's TLVs by its OUI and their subtype, in hex. */
const decoders: Readonly<Record<string, Decoder>> = {
  1: (bytes) => ({ switch_chassis_id: identifier(bytes, 4) }),
  2: (bytes) => ({ switch_port_id: identifier(bytes, 3) }),
  4: (bytes) => ({ switch_port_description: text(bytes) }),
  5: (bytes) => ({ switch_system_name: text(bytes) }),
  6: (bytes) => ({ switch_system_description: text(bytes) }),
  7: (bytes) => ({
    switch_capabilities_support: rolesIn(bytes.readUInt16BE(0)),
    switch_capabilities_enabled: rolesIn(bytes.readUInt16BE(2)),
  }),
  8: (bytes) => ({ switch_mgmt_addresses: [address(bytes.subarray(1))] }),
  '0080c201': (bytes) => ({ switch_port_untagged_vlan_id: bytes.readUInt16BE(0) }),
  '0080c202': (bytes) => ({
    switch_port_protocol_vlan_support: bit(bytes.readUInt8(0), 1),
    switch_port_protocol_vlan_enabled: bit(bytes.readUInt8(0), 2),
    switch_port_protocol_vlan_ids: [bytes.readUInt16BE(1)],
  }),
  '0080c203': (bytes) => ({
    switch_port_vlans: [{ id: bytes.readUInt16BE(0), name: text(take(bytes, 3, bytes.readUInt8(2))) }],
  }),
  '0080c204': (bytes) => ({ switch_protocol_identities: [take(bytes, 1, bytes.readUInt8(0)).toString('hex')] }),
  '0080c206': (bytes) => ({ switch_port_management_vlan_id: bytes.readUInt16BE(0) }),
  '0080c207': aggregation,
  '00120f01': (bytes) => ({
    switch_port_autonegotiation_support: bit(bytes.readUInt8(0), 0),
    switch_port_autonegotiation_enabled: bit(bytes.readUInt8(0), 1),
    switch_port_physical_capabilities: linkModes.filter((_, index) => bit(bytes.readUInt16BE(1), 14 - index)).sort(),
    switch_port_mau_type: mauTypes[bytes.readUInt16BE(3)] ?? 'Unknown',
  }),
  '00120f03': aggregation,
  '00120f04': (bytes) => ({ switch_port_mtu: bytes.readUInt16BE(0) }),
};

/** These names collect a value from every TLV. For the others, the first TLV wins. */
const repeating = /^switch_(mgmt_addresses|port_protocol_vlan_ids|port_vlans|protocol_identities)$/;

function decode(tlv: Json): JsonObject {
  const [type, hex] = arrayAt(tlv);
  if (typeof type !== 'number' || typeof hex !== 'string' || !/^([0-9a-f]{2}){0,511}$/i.test(hex)) {
    throw new RangeError('Not a TLV.');
  }
  const bytes = Buffer.from(hex, 'hex');
  if (type !== 127) return decoders[type]?.(bytes) ?? {};
  return decoders[take(bytes, 0, 4).toString('hex')]?.(bytes.subarray(4)) ?? {};
}

/** Takes pairs of type and hex text. An unreadable TLV is counted and skipped. */
export function parseLldp(tlvs: readonly Json[]): { values: JsonObject; unreadable: number } {
  const values: JsonObject = {};
  let unreadable = 0;
  for (const tlv of tlvs) {
    try {
      for (const [name, value] of Object.entries(decode(tlv))) {
        if (repeating.test(name)) values[name] = [...arrayAt(values, name), ...arrayAt(value)];
        else values[name] ??= value;
      }
    } catch {
      unreadable++;
    }
  }
  return { values, unreadable };
}
