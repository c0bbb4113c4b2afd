// Parses a BMC's address, in the forms of Metal³ or as people type it.
//
// Guarantee: no error quotes the address, which may hold a password.
import type { JsonObject } from '../base/json.ts';
import { clip } from '../base/text.ts';
import { invalid } from './errors.ts';
import { didYouMean } from './nearest.ts';
import type { InterfaceFields } from './node.ts';

export type BmcDriver = 'ipmi' | 'redfish' | 'idrac';

/** The fields of a node that an address stands for. Interfaces that it leaves out keep their defaults. */
export interface BmcFields {
  driver: BmcDriver;
  interfaces: Partial<InterfaceFields>;
  driver_info: JsonObject;
}

export interface BmcAddressOptions {
  /** The driver of an address with no scheme. Metal³ takes that for IPMI. */
  bare: BmcDriver;
  username?: string;
  password?: string;
  /** False turns off the check of the BMC's certificate. */
  verifyCertificate?: boolean;
}

type Form = Omit<BmcFields, 'driver_info'>;

const ipmi: Form = { driver: 'ipmi', interfaces: { boot_interface: 'ipxe' } };
const overRedfish = (driver: BmcDriver, boot_interface: string): Form => ({
  driver,
  interfaces: { boot_interface, raid_interface: driver === 'idrac' ? 'idrac-redfish' : 'redfish' },
});

const forms = new Map(
  Object.entries({
    ipmi,
    libvirt: ipmi,
    redfish: overRedfish('redfish', 'ipxe'),
    'redfish-virtualmedia': overRedfish('redfish', 'redfish-virtual-media'),
    'redfish-uefihttp': overRedfish('redfish', 'redfish-https'),
    'ilo5-redfish': overRedfish('redfish', 'ipxe'),
    'ilo5-virtualmedia': overRedfish('redfish', 'redfish-virtual-media'),
    'idrac-redfish': overRedfish('idrac', 'ipxe'),
    'idrac-virtualmedia': overRedfish('idrac', 'idrac-redfish-virtual-media'),
  }),
);

/** Vendors' own protocols, which Metal³ once supported, and their replacements. */
const successors = new Map(
  Object.entries({
    idrac: 'idrac-redfish',
    ilo4: 'ipmi',
    'ilo4-virtualmedia': 'ipmi',
    ilo5: 'ilo5-redfish',
    irmc: 'redfish',
    ibmc: 'redfish',
  }),
);

const examples = '10.0.0.5, https://10.0.0.5, ipmi://10.0.0.5 or redfish://10.0.0.5/redfish/v1/Systems/1';

/** What the driver's keys in driver_info begin with. */
export const infoPrefix = (driver: string): string => (driver === 'idrac' ? 'redfish' : driver);

function formOf(scheme: string | undefined, bare: BmcDriver): Form & { transport: string } {
  if (scheme === undefined) return { driver: bare, interfaces: {}, transport: 'https' };
  if (scheme === 'http' || scheme === 'https')
    return { driver: bare === 'idrac' ? bare : 'redfish', interfaces: {}, transport: scheme };
  const [name = '', transport = 'https'] = scheme.split(/\+(?=https?$)/);
  const form = forms.get(name);
  if (form && (form !== ipmi || name === scheme)) return { ...form, interfaces: { ...form.interfaces }, transport };
  const successor = successors.get(name);
  const advice = successor ? ` Use ${successor}:// instead.` : didYouMean(name, [...forms.keys(), 'https']);
  throw invalid(`The BMC address begins with "${clip(scheme, 40)}://", which is not supported.${advice}`);
}

const octet = '(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)';
const ipv4 = new RegExp(`^${octet}(\\.${octet}){3}$`);

/** Stricter than a URL, which reads 10.0.5 and 10.0.0.010 as other machines' addresses. */
function isHost(host: string): boolean {
  if (!URL.canParse(`http://${host}`)) return false;
  if (host.startsWith('[')) return true;
  return /(^|\.)(\d+|0x[\da-f]*)\.?$/.test(host) ? ipv4.test(host) : /^\w[\w-]{0,62}(\.\w[\w-]{0,62})*\.?$/.test(host);
}

function splitAuthority(authority: string): { host: string; port: number | undefined } {
  const bracketed = /^[\da-f.]*:[\da-f.]*:[\da-f:.]*$/.test(authority) ? `[${authority}]` : authority;
  const [, host = '', port] = /^(\[[^\]]+\]|[^:]+)(?::(\d{1,5}))?$/.exec(bracketed) ?? [];
  if (!isHost(host)) throw invalid(`The BMC address has no valid host name or IP address. Write it like ${examples}.`);
  if (port !== undefined && (Number(port) < 1 || Number(port) > 65_535))
    throw invalid('The port of the BMC address must be from 1 to 65535.');
  return { host, port: port === undefined ? undefined : Number(port) };
}

/** Throws a Refusal that says what to correct. */
export function parseBmcAddress(address: string, options: BmcAddressOptions): BmcFields {
  // An address manager such as NetBox writes the network's prefix length or mask after the address.
  const text = address
    .trim()
    .replace(/^((?:[\w+-]+:\/\/)?(?:[\d.]+|[\da-f]*:[\da-f]*:[\da-f:.]*))\/(?:\d{1,3}|255(?:\.\d{1,3}){3})$/i, '$1');
  if (text.includes('@')) throw invalid('The BMC address must hold no user name or password. Give those separately.');
  // Metal³ also takes `ipmi:10.0.0.5`.
  const [start = '', scheme] = /^([a-z][\w+-]*):\/\//i.exec(text) ?? /^(ipmi|libvirt):(?!\d+$)/i.exec(text) ?? [];
  const [, authority = '', path = '', query = ''] =
    /^([^/?#]*)([^?#]*)(?:\?([^#]*))?/.exec(text.slice(start.length)) ?? [];
  const { driver, interfaces, transport } = formOf(scheme?.toLowerCase(), options.bare);
  const { host, port } = splitAuthority(authority.toLowerCase());
  const { username, password, verifyCertificate } = options;
  const info =
    driver === 'ipmi'
      ? {
          ipmi_address: host.replace(/^\[|\]$/g, ''),
          ipmi_port: port,
          ipmi_priv_level: new URLSearchParams(query).get('privilegelevel') ?? undefined,
          ipmi_username: username,
          ipmi_password: password,
        }
      : {
          redfish_address: `${transport}://${host}${port === undefined ? '' : `:${port}`}`,
          redfish_system_id: /^\/*(redfish(\/v1)?)?\/*$/i.test(path) ? undefined : path,
          redfish_username: username,
          redfish_password: password,
          redfish_verify_ca: verifyCertificate === false ? false : undefined,
        };
  const driver_info = Object.fromEntries(Object.entries(info).filter(([, value]) => value !== undefined));
  return { driver, interfaces, driver_info: driver_info as JsonObject };
}
