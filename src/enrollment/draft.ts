// Turns each entry of a sheet into a draft of one node, and checks each cell. It reads no stored record.
import { breathe } from '../base/background.ts';
import { hasControls } from '../base/controls.ts';
import { isObject, type Json, type JsonObject, objectIn, omit } from '../base/json.ts';
import { isSecretKey, mask } from '../base/redact.ts';
import { classicDrivers } from '../model/classic-drivers.ts';
import { enrollmentLimits, type Remark } from '../model/enrollment.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { realSerial } from '../model/machine-identity.ts';
import { parseCapabilities } from '../model/node.ts';
import type { PolicyName } from '../model/policy.ts';
import {
  columnsOf,
  dictionaries,
  driverKeyMistake,
  type SheetColumn,
  unclearAddressAdvice,
} from '../sheets/columns.ts';
import { remark, type Sheet, type SheetEntry } from '../sheets/sheet.ts';
import {
  cellText,
  isPlaceholder,
  isSpreadsheetError,
  macsInCell,
  objectOf,
  plain,
  rootDeviceOf,
  structureOf,
  tidy,
  traitsOf,
  typed,
} from './cells.ts';
import { countFields, type ThousandsMark } from './numbers.ts';
import { surveyOf } from './survey.ts';

/** The API's own rules for each field, so that a file can do nothing that a request could not. */
export interface FieldRules {
  /** Returns the fields in their stored form, or throws a Refusal. */
  read(kind: 'node' | 'port' | 'portgroup' | 'chassis', fields: JsonObject): JsonObject;
  rightToChange(field: string, value: unknown): PolicyName;
}

export type CellPosition = Pick<Remark, 'row' | 'column'>;

export interface PortDraft {
  address: string;
  fields: JsonObject;
  place: CellPosition;
  /** Its place in the draft's list of port groups. */
  group?: number;
}

export interface RowDraft {
  row: number;
  /** Of a dictionary, only the keys that the file gives. */
  fields: JsonObject;
  /** Which driver_info keys these four become depends on the driver, which may be the stored node's. */
  bmc?: string;
  bmcPort?: number;
  username?: string;
  password?: string;
  /** What to do if the node turns out to need a BMC's address, and has none. */
  bmcAdvice?: string;
  /** The machine's serial number; a sheet may have several, such as a service tag beside it. */
  serials: string[];
  ports: PortDraft[];
  portgroups: JsonObject[];
  chassis?: number;
  /** The cell of each field that the file gives, by a name such as `bmc` or `properties.cpus`. Of `extra`, only the first. */
  places: Map<string, CellPosition>;
  /** The fields whose cells were refused. */
  faulty: Set<string>;
  /** A question raised by the BMC's answer; null if the answer confirms the row. */
  doubt?: string | null;
}

export interface SheetRemarks {
  mistakes: Remark[];
  warnings: Remark[];
}

/** Runs `work`, and records a refusal as a mistake at that place. */
export function noting<T>({ mistakes }: SheetRemarks, place: CellPosition, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    mistakes.push({ ...place, message: error.message });
    return undefined;
  }
}

const driverNames = new Map(Object.entries({ ipmitool: 'ipmi', fake: 'fake-hardware', manual: 'manual-management' }));

/** A classic driver keeps its name: its replacement has other defaults, so only a person or a migration converts it. */
const driverNamed = (word: string): string =>
  driverNames.get(word) ?? (classicDrivers.has(word) ? word : word.replace(/[ _]/g, '-'));

function listOf(value: Json): Json[] {
  const list = typeof value === 'string' ? structureOf(value) : value;
  if (Array.isArray(list)) return list;
  throw invalid('It must be a list.');
}

function addPorts(draft: RowDraft, list: Json[], place: CellPosition, rules: FieldRules, group?: number): void {
  for (const item of list) {
    const given = isObject(item) ? item : { address: item };
    const [address, other] = macsInCell(given.address ?? given.mac ?? '');
    if (!address || other) throw invalid('Each port needs one MAC as its "address".');
    const fields = rules.read('port', omit(given, ['address', 'mac', 'node_uuid']));
    // A MAC may be in "mac" and, with its fields, in "ports" too.
    const known = draft.ports.find((port) => port.address === address);
    if (known) Object.assign(known, { fields: { ...fields, ...known.fields }, group: known.group ?? group });
    else draft.ports.push({ address, fields, place, group });
    if (draft.ports.length > enrollmentLimits.macsPerNode)
      throw invalid(`A node can have at most ${enrollmentLimits.macsPerNode} MACs here.`);
  }
}

function addPortgroups(draft: RowDraft, list: Json[], place: CellPosition, rules: FieldRules): void {
  if (list.length > enrollmentLimits.macsPerNode) throw invalid('These are more port groups than a node has ports.');
  for (const item of list) {
    if (!isObject(item)) throw invalid('Each port group must be an object.');
    const address = item.address == null ? {} : { address: macsInCell(item.address)[0] };
    draft.portgroups.push(rules.read('portgroup', { ...omit(item, ['ports', 'node_uuid']), ...address }));
    addPorts(draft, listOf(item.ports ?? []), place, rules, draft.portgroups.length - 1);
  }
}

/** Changes `known` in place: a copy for each column would take quadratic time. */
function merged(known: Json | undefined, added: Json | undefined, name: string): Json | undefined {
  if (known === undefined) return isObject(added) ? merged({}, added, name) : added;
  if (!isObject(known) || !isObject(added)) throw invalid(`Another column sets ${name} too. Keep one of them.`);
  for (const key of Object.keys(added)) {
    if (key === '__proto__') throw invalid(`${name}.${key} is a reserved key. Choose another.`);
    const inner = Object.hasOwn(known, key) ? known[key] : undefined;
    // Copy the inner object: it may be shared with the sheet, or with another row.
    known[key] =
      inner === undefined ? added[key] : merged(isObject(inner) ? { ...inner } : inner, added[key], `${name}.${key}`);
  }
  return known;
}

const freeText = /^(description|retired_reason|instance_name|owner|lessee|shard|resource_class)$/;

/**
 * The API allows control characters in these fields, so an export of them must read back. Elsewhere one is a mistake.
 */
const takesControls = (field: string): boolean => freeText.test(field) || /^(extra|properties)\./.test(field);

function plainValue(field: string, value: Json): Json {
  if (field === 'traits') return traitsOf(value);
  if (typeof value === 'boolean' && /^(automated_clean|disable_power_off|maintenance|retired)$/.test(field))
    return value;
  if (freeText.test(field)) return hasControls(tidy(cellText(value))) ? cellText(value) : tidy(cellText(value));
  const word = plain(cellText(value));
  if (field === 'driver') return driverNamed(word.toLowerCase());
  return field.endsWith('_interface') ? word.toLowerCase() : word;
}

interface Reading extends SheetRemarks {
  rules: FieldRules;
  thousands: ThousandsMark;
}

/** The API takes any key in these dictionaries, so a typo in one would show only at the BMC, or never. */
function refuseTypos(top: string, given: JsonObject): void {
  const mistake = top === 'driver_info' && Object.keys(given).map(driverKeyMistake).find(Boolean);
  if (mistake) throw invalid(mistake);
  const mode = top === 'properties' ? parseCapabilities(given.capabilities).get('boot_mode') : undefined;
  if (mode !== undefined && !/^(uefi|bios)$/i.test(mode)) throw invalid('Its boot_mode must be uefi or bios.');
}

function take(draft: RowDraft, field: string, value: Json, place: CellPosition, reading: Reading): void {
  const { rules, thousands } = reading;
  const [top = '', ...path] = field.split('.');
  const isDictionary = dictionaries.some((each) => each === top);
  if (field === 'mac') addPorts(draft, macsInCell(value), place, rules);
  else if (field === 'ports') addPorts(draft, listOf(value), place, rules);
  else if (field === 'portgroups') addPortgroups(draft, listOf(value), place, rules);
  else if (field === 'bmc') draft.bmc = plain(cellText(value));
  else if (field === 'bmc_port') draft.bmcPort = Number(typed(field, cellText(value), thousands));
  else if (field === 'root_device') take(draft, 'properties.root_device', rootDeviceOf(value), place, reading);
  else if (field === 'username') draft.username = plain(cellText(value));
  else if (field === 'password') draft.password = cellText(value);
  else if (field === 'boot_mode') {
    const mode = plain(cellText(value))
      .toLowerCase()
      .replace(/^legacy( bios)?$/, 'bios')
      .replace(/^efi$/, 'uefi');
    if (mode !== 'uefi' && mode !== 'bios') throw invalid('It must be uefi or bios.');
    draft.fields.boot_mode = mode;
  } else if (isDictionary) {
    const leaf =
      path.length === 0 ? objectOf(value) : typeof value === 'string' ? typed(field, value, thousands) : value;
    const nested = path.reduceRight((inner: Json, key) => ({ [key]: inner }), leaf);
    refuseTypos(top, objectIn(nested));
    draft.fields[top] = merged(draft.fields[top], nested, top);
  } else Object.assign(draft.fields, rules.read('node', { [field]: plainValue(field, value) }));
}

function isEmpty(field: string, value: Json): boolean {
  if (typeof value !== 'string') return value === null;
  if (tidy(value) === '' || value === mask) return true;
  // These words could be a name or a class, but never an address.
  if (/^(bmc|mac|traits|root_device)$/.test(field) && /^(none|null|na|tbd|unknown)$/i.test(plain(value))) return true;
  return (!field.includes('.') || countFields.test(field)) && field !== 'password' && isPlaceholder(value);
}

function draftOf(entry: SheetEntry, columns: readonly SheetColumn[], remarks: Reading): RowDraft {
  const { row, chassis } = entry;
  const { rules } = remarks;
  const unclear = columns.find(({ isUnclearAddress }) => isUnclearAddress);
  const bmcAdvice = entry.bmcAdvice ?? (unclear && unclearAddressAdvice(unclear.header));
  const empty = { fields: {}, serials: [], ports: [], portgroups: [] };
  const draft: RowDraft = { row, chassis, bmcAdvice, ...empty, places: new Map(), faulty: new Set() };
  const attempt = (field: string, place: CellPosition, work: () => void): void => {
    const before = remarks.mistakes.length;
    noting(remarks, place, work);
    if (remarks.mistakes.length > before) draft.faulty.add(field);
  };
  let hasExtra = false;
  for (const [index, { header, field, isSerial }] of columns.entries()) {
    const value = entry.values[index] ?? null;
    if (field === null || isEmpty(field, value)) continue;
    const place = { row: entry.lines?.[index] ?? row, column: header };
    const isExtra = field.startsWith('extra.');
    if (!draft.places.has(field) && !(isExtra && hasExtra)) draft.places.set(field, place);
    hasExtra ||= isExtra;
    attempt(field, place, () => {
      const text = typeof value === 'string' ? value : '';
      if (isSpreadsheetError(text))
        throw invalid("It holds a formula's error, or no result. Mend that, or type the value.");
      const stray = takesControls(field) ? /[\0\p{Cs}]/u : /(?![\t\n\r])\p{Cc}|\p{Cs}/u;
      if (stray.test(text)) throw invalid('It holds a control character. Type it again.');
      if (isSecretKey(field) && text !== text.trim())
        remarks.warnings.push({ ...place, message: 'It begins or ends with a space, which was kept.' });
      take(draft, field, value, place, remarks);
      const serial = isSerial ? plain(cellText(value)) : '';
      if (!realSerial(serial) || isPlaceholder(serial) || /^tbd$/i.test(serial)) return;
      draft.serials.push(serial);
      draft.places.set('serial', place);
    });
  }
  for (const name of dictionaries.filter((each) => each in draft.fields)) {
    const place = [...draft.places].find(([field]) => field.split('.')[0] === name)?.[1] ?? { row, column: null };
    attempt(name, place, () => Object.assign(draft.fields, rules.read('node', { [name]: draft.fields[name] })));
  }
  return draft;
}

export interface Drafts extends SheetRemarks {
  drafts: RowDraft[];
  /** For each entry, in the same order. */
  columns: SheetColumn[][];
}

/** One per row of the longest file. A file with more mistakes is not read to its end. */
const mostRemarks = enrollmentLimits.rows;

export async function draftsOf({ entries, headerRow, mistakes, warnings }: Sheet, rules: FieldRules): Promise<Drafts> {
  const result: Drafts = { drafts: [], columns: [], mistakes: [...mistakes], warnings: [...warnings] };
  const known = new Map<string, SheetColumn[]>();
  const { looks, thousands } = await surveyOf(entries);
  const reported = new Set<string>();

  function columnsFor({ headers, aliases, lines, row }: SheetEntry): SheetColumn[] {
    const key = JSON.stringify([headers, aliases]);
    const found = known.get(key);
    if (found) return found;
    const columns = columnsOf(
      headers.map((header, at) => ({ header, alias: aliases?.[at], looks: looks.get(header) ?? new Set() })),
    );
    for (const [index, { header, mistake, warning }] of columns.entries()) {
      const message = mistake ?? warning;
      if (!message || reported.has(header)) continue;
      reported.add(header);
      result[mistake ? 'mistakes' : 'warnings'].push(remark(headerRow ?? lines?.[index] ?? row, message, header));
    }
    known.set(key, columns);
    return columns;
  }

  for (const entry of entries) {
    await breathe();
    result.warnings.splice(mostRemarks);
    if (result.mistakes.length > mostRemarks) {
      result.mistakes.push(remark(entry.row, `After ${mostRemarks} mistakes, the rest of the file was not read.`));
      break;
    }
    const columns = columnsFor(entry);
    result.columns.push(columns);
    result.drafts.push(draftOf(entry, columns, { ...result, rules, thousands }));
  }
  return result;
}
