// Carries a BMC's address and account from one driver's keys to another's.
import { isIPv6 } from 'node:net';
import { type Json, type JsonObject, omit } from '../base/json.ts';

const isSet = (value: Json | undefined): boolean => value !== undefined && value !== null && value !== '';

function hostIn(address: string): string {
  return URL.canParse(address) && address.includes('://') ? new URL(address).hostname.replace(/^\[|\]$/g, '') : address;
}

function webAddress(address: string, port: Json | undefined, scheme: Json | undefined): string {
  if (address.includes('://')) return address;
  const host = isIPv6(address) ? `[${address}]` : address;
  const unusual = (typeof port === 'string' || typeof port === 'number') && !['', '80', '443'].includes(String(port));
  return `${scheme === 'http' ? 'http' : 'https'}://${host}${unusual ? `:${port}` : ''}`;
}

/** A key that is already set for the new driver keeps its value, and the old key is then kept too. */
export function renameKeys(info: JsonObject, prefix: string | null, to: 'redfish' | 'ipmi'): JsonObject {
  if (prefix === null || prefix === to) return info;
  const firstSet = (...keys: string[]): string | undefined => keys.find((key) => isSet(info[key]));
  const hpe = (key: string): string[] => (prefix === 'ilo' ? [key] : []);
  const sources = {
    address: firstSet(`${prefix}_address`, `${prefix}_host`),
    username: firstSet(`${prefix}_username`),
    password: firstSet(`${prefix}_password`),
    verify_ca: to === 'redfish' ? firstSet(`${prefix}_verify_ca`, ...hpe('ca_file')) : undefined,
  };
  // IPMI's port says nothing of the web server's.
  const portKey = prefix === 'ipmi' ? undefined : firstSet(`${prefix}_port`, ...hpe('client_port'));
  let result = info;
  for (const [part, source] of Object.entries(sources)) {
    if (!source || isSet(info[`${to}_${part}`])) continue;
    let value = info[source];
    if (part === 'address' && typeof value === 'string') {
      const address = value.trim();
      value =
        to === 'ipmi' ? hostIn(address) : webAddress(address, portKey && info[portKey], info[`${prefix}_protocol`]);
    }
    result = { ...omit(result, [source]), [`${to}_${part}`]: value };
  }
  return result;
}
