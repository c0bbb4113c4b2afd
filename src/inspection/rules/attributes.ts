// Which fields of a node or a port a rule may write, and what each must hold.
import type { Budget } from '../../base/budget.ts';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { unmask } from '../../base/masking.ts';
import { didYouMean } from '../../model/nearest.ts';
import { interfaceKinds } from '../../model/node.ts';
import { putAt, sameAs, type Value, valueAt } from '../kit/values.ts';
import { isFalseInRule, isTrueInRule } from './conditions.ts';
import { asText } from './template.ts';

/** Returns the value to store. It is given undefined when the field is deleted. */
type Kind = (value: Value) => Json;
export type WritableFields = Readonly<Record<string, Kind>>;

function must(expected: string): never {
  throw new Error(`must be ${expected}`);
}

const object: Kind = (value = {}) => (isObject(value) ? value : must('an object'));
const flag: Kind = (value) => isTrueInRule(value) || (isFalseInRule(value) ? false : must('true or false'));
const optional =
  (kind: Kind): Kind =>
  (value) =>
    value == null ? null : kind(value);

const textLike =
  (pattern: RegExp, expected: string): Kind =>
  (value) =>
    (typeof value === 'string' || typeof value === 'number') && pattern.test(String(value))
      ? String(value)
      : must(expected);

const text = (limit: number): Kind =>
  optional(textLike(new RegExp(`^.{0,${limit}}$`, 's'), `text of at most ${limit} characters`));
const name = optional(
  textLike(/^(?![0-9a-f-]{32,36}$)[\w.~-]{1,255}$/i, 'at most 255 letters, digits and -._~, and not a UUID'),
);
const group = textLike(/^[\w.-]{0,255}$/, 'at most 255 letters, digits and -._');

export const writableNodeFields: WritableFields = {
  name,
  description: text(4096),
  driver: textLike(/^[\w-]{1,255}$/, 'the name of a driver'),
  ...Object.fromEntries(interfaceKinds.map((kind) => [`${kind}_interface`, text(255)])),
  driver_info: object,
  properties: object,
  instance_info: object,
  extra: object,
  network_data: object,
  target_raid_config: object,
  resource_class: text(80),
  conductor_group: (value) => asText(group(value ?? '')).toLowerCase(),
  shard: text(255),
  owner: text(255),
  lessee: text(255),
  maintenance: flag,
  maintenance_reason: text(4096),
  retired: flag,
  retired_reason: text(4096),
  automated_clean: optional(flag),
  disable_power_off: flag,
};

export const writablePortFields: WritableFields = {
  name,
  description: text(255),
  vendor: text(32),
  category: text(80),
  physical_network: text(64),
  pxe_enabled: flag,
  is_smartnic: flag,
  local_link_connection: object,
  extra: object,
};

const deepestPath = 20;

/** Reads `/extra/rack`, `extra/rack` and `extra.rack`. */
export function parsePath(path: Value): string[] {
  const written = asText(path);
  const keys = written.includes('/')
    ? written
        .replace(/^\/|\/$/g, '')
        .split('/')
        .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'))
    : written.split('.');
  if (typeof path === 'string' && keys.length <= deepestPath && !keys.some((key) => key === '' || key === '__proto__'))
    return keys;
  throw new Error(`"path" must be a path such as /extra/rack, of at most ${deepestPath} parts.`);
}

/** Gives the new value for the present one; undefined removes it. */
export type Change = (present: Value) => Value;

export function append(value: Json, unique: boolean, budget: Budget): Change {
  return (present) => {
    const list = present ?? [];
    if (!Array.isArray(list)) throw new Error('What is at that path is not a list, so it cannot be extended.');
    budget.spendOn(unique ? list : null);
    budget.spend(list.length);
    return unique && list.some(sameAs(value)) ? list : [...list, value];
  };
}

export function changeAt(root: JsonObject, keys: readonly string[], change: Change): void {
  const value = change(valueAt(root, ...keys));
  const blocked = keys.findIndex((_, depth) => !isObject(valueAt(root, ...keys.slice(0, depth)) ?? {}));
  if (blocked >= 0 && value !== undefined) {
    throw new Error(`/${keys.slice(0, blocked).join('/')} is not an object, so nothing can be set inside it.`);
  }
  putAt(root, keys, value);
}

export function changeField(record: object, fields: WritableFields, path: Value, change: Change): void {
  const keys = parsePath(path);
  const [field = ''] = keys;
  const kind = Object.hasOwn(fields, field) ? fields[field] : undefined;
  if (!kind) throw new Error(`A rule cannot change the field "${field}".${didYouMean(field, Object.keys(fields))}`);
  const target = record as JsonObject;
  // A rule that sees masked secrets may copy a mask back, so restore the real value.
  changeAt(target, keys, (present) => unmask(change(present), present));
  try {
    target[field] = kind(target[field]);
  } catch (error) {
    throw new Error(`The field "${field}" ${error instanceof Error ? error.message : ''}.`, { cause: error });
  }
}
