// NICs are taken whatever their status says: several vendors give none, or call every NIC disabled.
import { isIP } from 'node:net';
import type { JsonObject } from '../../../base/json.ts';
import { known, type Reading, unknown } from '../../../base/reading.ts';
import { clip } from '../../../base/text.ts';
import {
  at,
  lastSegment,
  linksAt,
  listAt,
  objectAt,
  type Resource,
  textAt,
  textsAt,
} from '../../../protocols/redfish/resource.ts';
import { doubtAbout } from '../../../protocols/redfish/self-test.ts';
import { createSurvey, type Survey } from '../../../protocols/redfish/survey.ts';
import type { Machine } from '../../../protocols/redfish/system.ts';
import { amountOf, omitEmpty, withUniqueNames } from './values.ts';

type Nic = JsonObject & { name: string; mac_address: string };

export interface NetworkFacts {
  interfaces: JsonObject[];
  /** MACs of adapter functions that are not known to be Ethernet, such as InfiniBand ports. */
  otherMacs: string[];
  /** The switch at the other end, by NIC name. */
  lldp: JsonObject;
}

function parseMac(text: string): string | undefined {
  const digits = text.replace(/[:.-]/g, '').toLowerCase();
  const isMac = /^[0-9a-f]{12}$/.test(digits) && !/^(0+|f+)$/.test(digits);
  return isMac ? digits.replace(/..(?!$)/g, '$&:') : undefined;
}

const givenMac = (settings: JsonObject): string | undefined =>
  textAt(settings, 'MACAddress') ?? textAt(settings, 'PermanentMACAddress');

/** The host's USB link to its BMC, which can have the same MAC on every server. */
function leadsToBmc({ path, body }: Resource): boolean {
  const names = [lastSegment(path), textAt(body, 'Name') ?? ''];
  return (
    Boolean(at(body, 'Links', 'HostInterface')) ||
    names.some((name) => /^ToManager$|^usb\d*$|\bUSB[ _-]?(NIC|LAN)\b/i.test(name))
  );
}

function addressOf(body: JsonObject, key: string, version: number): string | undefined {
  const addresses = listAt(body, key).map((each) => textAt(each, 'Address') ?? '');
  return addresses.find((address) => isIP(address) === version && !['0.0.0.0', '::'].includes(address));
}

const carrier = new Map(Object.entries({ LinkUp: true, LinkDown: false, NoLink: false }));

function nicOf(survey: Survey, nic: Resource): Nic[] {
  const { path, body } = nic;
  const given = givenMac(body);
  const mac_address = parseMac(given ?? '');
  if (!mac_address) {
    survey.warn(
      `The NIC ${path} is skipped: ${given ? `"${clip(given, 60)}" is not a MAC address` : 'it has no MAC address'}.`,
    );
    return [];
  }
  return [
    {
      name: textAt(body, 'Id') ?? lastSegment(path),
      mac_address,
      has_carrier: carrier.get(textAt(body, 'LinkStatus') ?? ''),
      speed_mbps: amountOf(survey, nic, 'SpeedMbps'),
      ipv4_address: addressOf(body, 'IPv4Addresses', 4),
      ipv6_address: addressOf(body, 'IPv6Addresses', 6),
    },
  ];
}

/** Older BMCs give even a port's name as hex octets. */
function lldpId(received: JsonObject, key: 'ChassisId' | 'PortId'): string | undefined {
  const id = textAt(received, key);
  if (id === undefined || textAt(received, `${key}Subtype`) === 'MacAddr') return id && (parseMac(id) ?? id);
  const isHexText = /^[2-7][0-9a-f]([: ][2-7][0-9a-f])+$/i.test(id);
  return isHexText ? Buffer.from(id.replace(/[: ]/g, ''), 'hex').toString('latin1') : id;
}

function lldpOf(nics: readonly Nic[], ports: readonly Resource[]): JsonObject {
  const entries = nics.map(({ name, mac_address }): [string, JsonObject] => {
    const port = ports.find(({ body }) =>
      textsAt(body, 'Ethernet', 'AssociatedMACAddresses').map(parseMac).includes(mac_address),
    );
    const received = objectAt(port?.body, 'Ethernet', 'LLDPReceive');
    const neighbour = {
      switch_chassis_id: lldpId(received, 'ChassisId'),
      switch_port_id: lldpId(received, 'PortId'),
      switch_system_name: textAt(received, 'SystemName'),
    };
    return [name, omitEmpty(neighbour)];
  });
  return omitEmpty(Object.fromEntries(entries));
}

export async function networkOf(
  survey: Survey,
  system: Resource,
  chassis: Resource | undefined,
): Promise<NetworkFacts> {
  const [listed, { items: adapters }] = await Promise.all([
    survey.list(system, 'EthernetInterfaces'),
    survey.list(chassis, 'NetworkAdapters'),
  ]);
  const [functions, ports] = await Promise.all([
    survey.listEach(adapters, 'NetworkDeviceFunctions'),
    survey.listEach(adapters, 'Ports'),
  ]);

  const seen = new Set(listed.items.filter(leadsToBmc).map(({ body }) => parseMac(givenMac(body) ?? '')));
  const isNew = ({ mac_address }: Nic): boolean => !seen.has(mac_address) && Boolean(seen.add(mac_address));
  const ofFunction = ({ path, body }: Resource): Nic[] => {
    const mac_address = parseMac(givenMac(objectAt(body, 'Ethernet')) ?? '');
    return mac_address ? [{ name: textAt(body, 'Id') ?? lastSegment(path), mac_address }] : [];
  };
  const own = listed.items.filter((nic) => !leadsToBmc(nic)).flatMap((nic) => nicOf(survey, nic));
  const ethernet = functions.filter(({ body }) => textAt(body, 'NetDevFuncType') === 'Ethernet').flatMap(ofFunction);
  const nics = withUniqueNames([...own, ...ethernet].filter(isNew));
  return {
    interfaces: nics.map(omitEmpty),
    otherMacs: functions
      .flatMap(ofFunction)
      .filter(isNew)
      .map((nic) => nic.mac_address),
    lldp: lldpOf(nics, ports),
  };
}

/** The system's chassis, unless other systems share it: then its adapters may belong to one of them. */
export async function ownChassis(survey: Survey, system: Resource): Promise<Resource | undefined> {
  const { items } = await survey.list(system, 'Links', 'Chassis');
  return items.find(({ body }) => linksAt(body, 'Links', 'ComputerSystems').length <= 1);
}

export async function readMacs(machine: Machine): Promise<Reading<string[]>> {
  const survey = createSurvey(machine);
  const { interfaces } = await networkOf(survey, machine.system, await ownChassis(survey, machine.system));
  const macs = interfaces.flatMap((nic) => textAt(nic, 'mac_address') ?? []);
  const doubt = macs.length === 0 ? (survey.notReady() ?? doubtAbout(machine)) : undefined;
  return doubt ? unknown(`The BMC lists no NIC. ${doubt}`) : known(macs);
}
