// Applies a draft to a node. A file adds and changes fields; what it leaves empty stays as it is.
import { isDeepStrictEqual } from 'node:util';
import { type Json, type JsonObject, objectIn, omit } from '../base/json.ts';
import { unmask } from '../base/masking.ts';
import { mask } from '../base/redact.ts';
import { type BmcDriver, infoPrefix, parseBmcAddress } from '../model/bmc-address.ts';
import { invalid } from '../model/errors.ts';
import { type Node, parseCapabilities } from '../model/node.ts';
import { interfaceFields } from '../services/node-edits.ts';
import { dictionaries, keyOf } from '../sheets/columns.ts';
import type { RowDraft } from './draft.ts';

type Source = Pick<RowDraft, 'fields' | 'bmc' | 'bmcPort' | 'username' | 'password'> &
  Partial<Pick<RowDraft, 'places'>>;

const hasBmc = (driver: unknown): driver is BmcDriver =>
  driver === 'ipmi' || driver === 'redfish' || driver === 'idrac';

/** A bare address means Redfish, which can discover the rest, unless something in the row points to IPMI. */
function bareDriver({ fields, bmc = '', bmcPort, places }: Source, stored: Node | undefined): BmcDriver {
  const driver = fields.driver ?? stored?.driver;
  if (hasBmc(driver)) return driver;
  const hints = [places?.get('bmc')?.column ?? '', ...Object.keys(objectIn(fields.driver_info))];
  return bmc.endsWith(':623') || bmcPort === 623 || hints.some((hint) => /^\W*ipmi/i.test(hint)) ? 'ipmi' : 'redfish';
}

/** Adds the port from a column of its own. IPMI's usual port says nothing of the web server's. */
function withPort(info: JsonObject, port: number | undefined): JsonObject {
  const { redfish_address: origin, ipmi_port } = info;
  const isRedfish = typeof origin === 'string';
  if (port === undefined || (isRedfish && port === 623)) return info;
  const known = isRedfish ? /:(\d+)$/.exec(origin)?.[1] : ipmi_port;
  if (known !== undefined && Number(known) !== port) throw invalid('Another column gives another port. Remove one.');
  if (known !== undefined) return info;
  return { ...info, ...(isRedfish ? { redfish_address: `${origin}:${port}` } : { ipmi_port: port }) };
}

function fromAddress(source: Source, stored: Node | undefined): JsonObject {
  if (source.bmc === undefined && source.bmcPort !== undefined)
    throw invalid(`The row has a BMC's port, but no address. Give that in a column "bmc".`);
  if (source.bmc === undefined) return {};
  const given = source.fields.driver;
  if (given === 'snmp') throw invalid('A PDU goes into the columns snmp_address and snmp_outlet, not into this one.');
  const { driver, interfaces, ...parsed } = parseBmcAddress(source.bmc, { bare: bareDriver(source, stored) });
  const driver_info = withPort(parsed.driver_info, source.bmcPort);
  if (hasBmc(given) && infoPrefix(given) !== infoPrefix(driver))
    throw invalid(`This address is for ${driver}, but the driver is ${given}. Change one of them.`);
  // A driver with no BMC, such as fake-hardware, only keeps the address.
  const keeps = given ?? (stored && !hasBmc(stored.driver) ? stored.driver : driver);
  return keeps === driver ? { driver, ...interfaces, driver_info } : { driver: keeps, driver_info };
}

/** The fields that the row asks for. Throws a Refusal about its `bmc`. */
export function wantedFields(source: Source, stored?: Node): JsonObject {
  const address = fromAddress(source, stored);
  const info = { ...objectIn(address.driver_info), ...objectIn(source.fields.driver_info) };
  const protocol = ['redfish', 'ipmi', 'snmp'].find((each) => `${each}_address` in info);
  const driver = source.fields.driver ?? address.driver ?? stored?.driver ?? protocol;
  if (driver === 'snmp' && (source.username ?? source.password) !== undefined)
    throw invalid('A PDU takes no username or password here. Use columns such as snmp_community or snmp_user.');
  const prefix = hasBmc(driver) ? infoPrefix(driver) : (protocol ?? 'redfish');
  const account = { [`${prefix}_username`]: source.username, [`${prefix}_password`]: source.password };
  const driver_info = Object.fromEntries(
    [...Object.entries(account), ...Object.entries(info)].filter(([, value]) => value !== undefined && value !== mask),
  );
  const wanted: JsonObject = { ...address, ...omit(source.fields, ['boot_mode']), driver, driver_info };
  if (typeof source.fields.boot_mode === 'string') {
    const properties = objectIn(wanted.properties);
    const capabilities = withCapabilities(properties.capabilities, `boot_mode:${source.fields.boot_mode}`);
    wanted.properties = { ...properties, capabilities };
  }
  return wanted;
}

/** Inspection adds capabilities of its own, which a second run must not take away. */
function withCapabilities(known: Json | undefined, given: Json): Json {
  const [before, added] = [parseCapabilities(known), parseCapabilities(given)];
  if (known === undefined || added.size === 0) return given;
  if ([...added].every(([key, value]) => before.get(key) === value)) return known;
  return [...new Map([...before, ...added])].map((pair) => pair.join(':')).join(',');
}

/** A cell is text, so 4 and "4" are the same. */
function isSame(one: Json | undefined, other: Json | undefined): boolean {
  const isScalar = (value: Json | undefined): value is string | number | boolean =>
    value !== undefined && typeof value !== 'object';
  return isScalar(one) && isScalar(other) ? String(one) === String(other) : isDeepStrictEqual(one, other);
}

function mergeKeys(name: string, known: JsonObject, given: JsonObject): JsonObject {
  let byHeader: Map<string, string> | undefined;
  const spellings = (): Map<string, string> =>
    (byHeader ??= new Map(
      Object.keys(known)
        .filter((key) => key.length <= 200)
        .reverse()
        .map((key) => [keyOf(key), key]),
    ));
  const entries = Object.entries(given).map(([spelt, value = null]): [string, Json | undefined] => {
    // Headers are lower-cased, so match a key whatever its case.
    const key = Object.hasOwn(known, spelt) ? spelt : (spellings().get(spelt) ?? spelt);
    if (name === 'properties' && key === 'capabilities') return [key, withCapabilities(known[key], value)];
    return [key, Object.hasOwn(known, key) && isSame(known[key], unmask(value, known[key])) ? known[key] : value];
  });
  return { ...known, ...Object.fromEntries(entries) };
}

/** A new address drops the old one's system or port. The same address keeps a system path that was part of it. */
function mergeInfo(known: JsonObject, given: JsonObject): JsonObject {
  const { redfish_address: was } = known;
  const { redfish_address: now } = given;
  const place = (address: string): string =>
    (address.includes('://') ? address : `https://${address}`).toLowerCase().split('/', 3).join('/');
  if (typeof was === 'string' && typeof now === 'string') {
    if (place(was) !== place(now)) return mergeKeys('', omit(known, ['redfish_system_id']), given);
    const keepsSpelling = now === place(now) && !('redfish_system_id' in given && /\/systems\//i.test(was));
    return mergeKeys('', known, keepsSpelling ? omit(given, ['redfish_address']) : given);
  }
  const moved = 'ipmi_address' in given && !isSame(given.ipmi_address, known.ipmi_address);
  return mergeKeys('', moved ? omit(known, ['ipmi_port']) : known, given);
}

/** The fields of `stored` that must change, and their names down to the key. */
export function changeOf(stored: Node, wanted: JsonObject): { change: Partial<Node>; names: string[] } {
  const current = stored as unknown as JsonObject;
  // Another driver has other interfaces, so those that the row doesn't name go back to their defaults.
  const reset = wanted.driver === stored.driver ? [] : interfaceFields.map((field) => [field, null]);
  const change: JsonObject = Object.fromEntries(reset) as JsonObject;
  const names: string[] = [];
  for (const [field, sent] of Object.entries(wanted)) {
    const value = unmask(sent, current[field]);
    if (!dictionaries.some((each) => each === field)) {
      if (!isDeepStrictEqual(current[field], value)) names.push(field);
      if (!isDeepStrictEqual(current[field], value) || field in change) change[field] = value;
      continue;
    }
    const known = objectIn(current[field]);
    const next = field === 'driver_info' ? mergeInfo(known, objectIn(value)) : mergeKeys(field, known, objectIn(value));
    const keys = Object.keys({ ...known, ...next }).filter((key) => !isDeepStrictEqual(known[key], next[key]));
    if (keys.length > 0) change[field] = next;
    names.push(...keys.map((key) => `${field}.${key}`));
  }
  return { change: change as Partial<Node>, names };
}
