import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { didYouMean } from '../../model/nearest.ts';
import type { Value } from '../kit/values.ts';

/** The arguments of a condition or an action, in the order in which a list gives them. */
export interface Signature {
  required: readonly string[];
  optional?: readonly string[];
  /** Rewrites a list that has a form of its own. */
  regroup?(list: Json[]): Json[];
  /** Refuses arguments that are wrong for every machine. It sees them as written, before fields are filled in. */
  check?(args: JsonObject): void;
}

/** Whether the text has no fields to fill in, and so is the same for every machine. */
export function isLiteral(value: Value): value is string {
  return typeof value === 'string' && !/\{(node|inventory|plugin_data|item)\b/.test(value);
}

/** The arguments by name, whether they were given as a list or as an object. */
export function nameArguments(signature: Signature, given: Value): JsonObject {
  const names = [...signature.required, ...(signature.optional ?? [])];
  let args = given;
  if (Array.isArray(given)) {
    const list = signature.regroup?.(given) ?? given;
    if (list.length > names.length) {
      throw new Error(`It takes at most ${names.length} arguments (${names.join(', ')}), not ${list.length}.`);
    }
    args = Object.fromEntries(names.slice(0, list.length).map((name, index) => [name, list[index]]));
  }
  if (!isObject(args)) throw new Error('"args" must be a list or an object.');
  const keys = Object.keys(args);
  const unknown = keys.find((key) => !names.includes(key));
  if (unknown !== undefined) throw new Error(`It has no argument "${unknown}".${didYouMean(unknown, names)}`);
  const missing = signature.required.filter((name) => !keys.includes(name));
  if (missing.length > 0) throw new Error(`It is missing required argument(s): ${missing.join(', ')}.`);
  return args;
}

export function findOperation<T>(table: ReadonlyMap<string, T>, name: string): T {
  const found = table.get(name);
  if (found) return found;
  throw new Error(`There is no such operator.${didYouMean(name, [...table.keys()])}`);
}
