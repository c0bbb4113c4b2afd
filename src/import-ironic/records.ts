// Turns what a source found into our records. Our tables say which fields there are and of which type.
import { createHash } from 'node:crypto';
import { isObject, type Json, type JsonObject } from '../base/json.ts';
import { mask } from '../base/redact.ts';
import { checkRule } from '../inspection/rules/check.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { type ColumnDefinition, tables } from '../store/tables.ts';
import type { Found, PartKind, SharedKind } from './sources/source.ts';

export type RecordKind = SharedKind | PartKind | 'nodes';
/** Has only the fields that the source has. */
export type ImportedFields = Record<string, Json | undefined>;

const required: Record<RecordKind, readonly string[]> = {
  nodes: ['uuid', 'driver'],
  chassis: ['uuid'],
  deployTemplates: ['uuid', 'name'],
  runbooks: ['uuid', 'name'],
  inspectionRules: ['uuid'],
  allocations: ['uuid', 'state'],
  portgroups: ['uuid'],
  ports: ['uuid', 'address'],
  volumeConnectors: ['uuid', 'type', 'connector_id'],
  volumeTargets: ['uuid', 'volume_type', 'volume_id', 'boot_index'],
  biosSettings: ['name'],
  firmwareComponents: ['component', 'initial_version'],
  inventories: [],
  history: ['uuid'],
};

const wholeNumbers = ['priority', 'boot_index', 'duration_seconds'];
const deepestJson = 100;
const uuidForm = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export const isMasked = (value: unknown): boolean => JSON.stringify(value ?? null).includes(mask);

/** Ironic's times are UTC, and its database doesn't say so. */
function readTime(name: string, value: unknown): string {
  const form = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.(\d{1,6}))?(?:Z|\+00(?::00)?)?$/;
  const [, day, time, fraction = ''] = form.exec(String(value)) ?? [];
  if (!day || Number.isNaN(Date.parse(`${day}T${time}Z`))) throw invalid(`${name} is not a time in UTC`);
  return `${day}T${time}.${fraction.padEnd(6, '0')}+00:00`;
}

function isDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((each) => isDeeper(each, levels - 1));
}

function readJson(name: string, given: unknown, fallback: unknown): Json {
  let value = given;
  try {
    if (typeof given === 'string' || Buffer.isBuffer(given)) value = JSON.parse(given.toString());
  } catch {
    // The parser's own message quotes the text, which may hold a password.
    throw invalid(`${name} is not valid JSON`);
  }
  if (value === null || value === undefined) return structuredClone(fallback) as Json;
  if (Array.isArray(fallback) ? !Array.isArray(value) : !isObject(value))
    throw invalid(`${name} is not a JSON ${Array.isArray(fallback) ? 'list' : 'object'}`);
  if (isDeeper(value, deepestJson)) throw invalid(`${name} is nested more than ${deepestJson} deep`);
  return value as Json;
}

function readFlag(name: string, value: unknown): boolean {
  if (typeof value === 'boolean' || value === 0 || value === 1) return Boolean(value);
  throw invalid(`${name} is neither true nor false`);
}

function readField(name: string, value: unknown, { encoding, fallback }: ColumnDefinition): Json {
  if (value === null) return structuredClone(fallback) as Json;
  if (encoding === 'flag') return readFlag(name, value);
  if (encoding !== 'plain' && fallback !== null) return readJson(name, value, fallback);
  if (name.endsWith('_at')) return readTime(name, value);
  if (wholeNumbers.includes(name)) {
    if (Number.isSafeInteger(value)) return value as number;
    throw invalid(`${name} is not a whole number`);
  }
  if (typeof value !== 'string') throw invalid(`${name} is not text`);
  if (!name.endsWith('uuid') && name !== 'parent_node') return value;
  if (uuidForm.test(value.toLowerCase())) return value.toLowerCase();
  throw invalid(`${name} is not a UUID`);
}

function registryOf(fields: Found['fields']): JsonObject {
  const plain = ['attribute_type', 'lower_bound', 'upper_bound', 'min_length', 'max_length'];
  const flags = ['read_only', 'reset_required', 'unique'];
  const given = (names: string[]): string[] => names.filter((name) => (fields[name] ?? null) !== null);
  return Object.fromEntries([
    ...given(plain).map((name) => [name, fields[name]]),
    ...given(flags).map((name) => [name, readFlag(name, fields[name])]),
    ...given(['allowable_values']).map((name) => [name, readJson(name, fields[name], [])]),
  ]) as JsonObject;
}

function readSteps(steps: Json | undefined, rank: 'priority' | 'order'): Json {
  return (Array.isArray(steps) ? steps : []).map((each, index) => {
    if (!isObject(each) || typeof each.interface !== 'string' || typeof each.step !== 'string')
      throw invalid(`step ${index + 1} has no interface or no name`);
    const args = readJson(`args of step ${each.step}`, each.args, {});
    return { interface: each.interface, step: each.step, args, [rank]: each[rank] };
  });
}

const fromDatabase = "the API masks a secret in it. Import from Ironic's database, or create it again";

/** What differs from kind to kind. */
function adapt(kind: RecordKind, record: ImportedFields, { fields }: Found, masks: boolean): ImportedFields {
  switch (kind) {
    case 'biosSettings':
      return { ...record, registry: registryOf(fields) };
    case 'deployTemplates':
    case 'runbooks':
      if (masks && isMasked(record.steps)) throw invalid(fromDatabase);
      return { ...record, steps: readSteps(record.steps, kind === 'runbooks' ? 'order' : 'priority') };
    case 'inspectionRules':
      if (masks && record.sensitive) throw invalid(fromDatabase);
      checkRule(record);
      return record;
    case 'volumeTargets':
      if (isObject(record.properties) && 'redacted_contents' in record.properties)
        throw invalid('this account may not read its properties. Use a system-scoped one');
      return record;
    case 'allocations':
      if (record.state !== 'allocating') return record;
      return { ...record, state: 'error', last_error: 'Ironic was still looking for a node when this was imported.' };
    case 'history':
      return {
        ...record,
        severity: typeof record.severity === 'string' ? record.severity.toUpperCase() : 'INFO',
        event_type: record.event_type ?? '',
        event: record.event ?? '',
      };
    default:
      return record;
  }
}

/** Refuses with the record's place in the source. */
export function readRecord(kind: RecordKind, found: Found, masks: boolean): ImportedFields {
  try {
    const columns = Object.entries<ColumnDefinition>(tables[kind].columns);
    const given = columns.filter(([name]) => name !== 'id' && found.fields[name] !== undefined);
    const record = Object.fromEntries(
      given.map(([name, column]) => [name, readField(name, found.fields[name], column)]),
    );
    const absent = required[kind].find((name) => (record[name] ?? null) === null);
    if (absent) throw invalid(`${absent} is empty`);
    return adapt(kind, record, found, masks);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw invalid(`In ${found.place}: ${error.message.replace(/\.$/, '')}.`);
  }
}

/** The same for equal values, whatever the order of their keys. */
export function fingerprint(value: unknown): string {
  const sorted = (_key: string, each: unknown): unknown =>
    isObject(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each;
  return createHash('sha256').update(JSON.stringify(value, sorted)).digest('base64url');
}
