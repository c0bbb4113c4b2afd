// Guarantee: no edit sends a stored BMC password to another address, or over a less trusted connection, than it was
// given for. Such an edit must include the password again. Every protocol's keys are checked, whatever the node's
// driver, since the driver can change.
import { isTrue, type Json, type JsonObject } from '../base/json.ts';
import { mask } from '../base/redact.ts';
import { invalid } from './errors.ts';
import type { Node } from './node.ts';
import type { Settings } from './settings/index.ts';

type Stored = Pick<Node, 'driver_info' | 'provision_state' | 'pin_unproven'>;

/** Whether the request gave a real value for this key of driver_info, even one equal to the stored value. */
export type Sent = (key: string) => boolean;

const textOf = (value: Json | undefined): string =>
  value === undefined || value === null ? '' : typeof value === 'object' ? JSON.stringify(value) : String(value).trim();
const isFalse = (text: string): boolean => /^(false|f|no|n|off|0)$/i.test(text);
const bracketed = (host: string): string => (/^[\da-f.]*:[\da-f.]*:[\da-f:.]*$/i.test(host) ? `[${host}]` : host);

/** The origin, plus any path before the service root: a proxy may choose the BMC by that path. */
function redfishPlace({ redfish_address }: JsonObject): string {
  const text = textOf(redfish_address);
  const url = text ? URL.parse(text.includes('://') ? text : `https://${bracketed(text)}`) : null;
  return url ? url.origin + (/^(.*?)\/redfish\/v1(\/|$)/i.exec(url.pathname)?.[1] ?? '') : text;
}

function placeOf(info: JsonObject, prefix: string, usualPort: number): string {
  const host = textOf(info[`${prefix}_address`]).toLowerCase();
  return host && `${host.replace(/^\[|\]$/g, '')} ${Number(textOf(info[`${prefix}_port`]) || usualPort)}`;
}

/** Where the password of the protocol `redfish`, `ipmi` or `snmp` goes. */
export const bmcPlace = (info: JsonObject, prefix: string): string =>
  prefix === 'redfish' ? redfishPlace(info) : placeOf(info, prefix, prefix === 'snmp' ? 161 : 623);

const pinOf = (info: JsonObject): string =>
  textOf(info.redfish_fingerprint)
    .replace(/^sha256[:=]|:/gi, '')
    .toLowerCase();

/** How the BMC's certificate is verified. */
function checkOf(
  info: JsonObject,
  settings: Settings,
): { by: 'nothing' | 'default' | 'authority' | 'pin'; what?: string } {
  const own = textOf(info.redfish_verify_ca);
  if (pinOf(info)) return { by: 'pin', what: pinOf(info) };
  if (isFalse(own || (settings['redfish.verify_ca'] ?? ''))) return { by: 'nothing' };
  return own === '' || isTrue(own) ? { by: 'default' } : { by: 'authority', what: own };
}

/** Each …Risk function returns the key whose change would expose that protocol's secrets. */
function redfishRisk(node: Stored, after: JsonObject, settings: Settings): string | undefined {
  const [from, to] = [redfishPlace(node.driver_info), redfishPlace(after)];
  const [was, now] = [checkOf(node.driver_info, settings), checkOf(after, settings)];
  const sameCheck = was.by === now.by && was.what === now.what;
  if (to !== '' && to !== from) {
    const sameBmc = sameCheck && now.by === 'pin' && !node.pin_unproven && to.startsWith('https:');
    return sameBmc ? undefined : 'redfish_address';
  }
  // A new node's BMC is often self-signed, and has to be given its first pin or authority.
  const firstTrust = was.by === 'default' && now.by !== 'nothing' && node.provision_state === 'enroll';
  if (sameCheck || was.by === 'nothing' || firstTrust) return undefined;
  return was.by === 'pin' || now.by === 'pin' ? 'redfish_fingerprint' : 'redfish_verify_ca';
}

function movedKey(before: JsonObject, after: JsonObject, prefix: string, usualPort: number): string | undefined {
  const to = placeOf(after, prefix, usualPort);
  if (to === '' || to === placeOf(before, prefix, usualPort)) return undefined;
  return `${prefix}_${textOf(before[`${prefix}_address`]) === textOf(after[`${prefix}_address`]) ? 'port' : 'address'}`;
}

function ipmiRisk({ driver_info: before }: Stored, after: JsonObject): string | undefined {
  // IPMI 1.5 can send the password unencrypted.
  const isOld = (info: JsonObject): boolean => textOf(info.ipmi_protocol_version) === '1.5';
  return movedKey(before, after, 'ipmi', 623) ?? (isOld(after) && !isOld(before) ? 'ipmi_protocol_version' : undefined);
}

function snmpRisk({ driver_info: before }: Stored, after: JsonObject): string | undefined {
  const leavesV3 = textOf(before.snmp_version) === '3' && textOf(after.snmp_version) !== '3';
  return movedKey(before, after, 'snmp', 161) ?? (leavesV3 ? 'snmp_version' : undefined);
}

const hookRisk = (node: Stored, after: JsonObject): string | undefined => movedKey(node.driver_info, after, 'hook', 0);

const protocols = [
  { risk: redfishRisk, secrets: ['redfish_password'] },
  { risk: hookRisk, secrets: ['hook_password'] },
  { risk: ipmiRisk, secrets: ['ipmi_password'] },
  {
    risk: snmpRisk,
    secrets: ['snmp_community', 'snmp_community_read', 'snmp_community_write', 'snmp_auth_key', 'snmp_priv_key'],
  },
];

/** The changed key and the stored secrets that it would expose, if any. */
export function exposure(
  node: Stored,
  after: JsonObject,
  sent: Sent,
  settings: Settings,
): { key: string; secrets: string[] } | undefined {
  for (const { risk, secrets: all } of protocols) {
    const secrets = all.filter((key) => {
      const stored = textOf(node.driver_info[key]);
      return stored !== '' && stored !== mask && stored === textOf(after[key]) && !sent(key);
    });
    const key = secrets.length > 0 && risk(node, after, settings);
    if (key) return { key, secrets };
  }
  return undefined;
}

/** Refuses a new driver_info that would expose a stored secret. Returns the other fields that must change with it. */
export function guardBmcSecrets(node: Stored, after: JsonObject, sent: Sent, settings: Settings): Partial<Node> {
  const exposed = exposure(node, after, sent, settings);
  if (exposed) {
    const names = exposed.secrets.map((key) => `driver_info.${key}`).join(' and ');
    throw invalid(
      `With this change of driver_info.${exposed.key}, the stored password could reach somebody other than its BMC. Send ${names} again, in the same request.`,
    );
  }
  // A pinned certificate permits a new address only if the pin and the password were given together.
  const before = node.driver_info;
  const newPin = pinOf(before) !== pinOf(after);
  const newPassword = textOf(before.redfish_password) !== textOf(after.redfish_password);
  if (!newPin && !newPassword) return {};
  const together = (newPin || sent('redfish_fingerprint')) && (newPassword || sent('redfish_password'));
  return { pin_unproven: pinOf(after) !== '' && !together };
}

/** The keys that a request has real values for. */
export const sentIn =
  (info: JsonObject): Sent =>
  (key) =>
    textOf(info[key]) !== '' && !textOf(info[key]).includes(mask);
