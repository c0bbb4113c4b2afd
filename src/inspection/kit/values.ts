// Machines and rules send JSON of any shape. These read and write it without trusting that shape.
import { isDeepStrictEqual } from 'node:util';
import { sizeOf } from '../../base/budget.ts';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';

export type Value = Json | undefined;

/** Follows own keys and list indexes only, so no path leads into a prototype. */
export function valueAt(root: Value, ...path: readonly string[]): Value {
  return path.reduce<Value>((parent, key) => {
    if (Array.isArray(parent)) return /^\d+$/.test(key) ? parent[Number(key)] : undefined;
    return isObject(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
  }, root);
}

export function stringAt(root: Value, ...path: readonly string[]): string | undefined {
  const value = valueAt(root, ...path);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function positiveAt(root: Value, ...path: readonly string[]): number | undefined {
  const value = valueAt(root, ...path);
  const number = typeof value === 'number' || typeof value === 'string' ? Number(value) : 0;
  return Number.isFinite(number) && number > 0 ? number : undefined;
}

export function arrayAt(root: Value, ...path: readonly string[]): Json[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value : [];
}

export function objectsAt(root: Value, ...path: readonly string[]): JsonObject[] {
  return arrayAt(root, ...path).filter(isObject);
}

/**
 * Returns an equality test for searching a list. It compares sizes first, so a large value is rarely compared in full.
 */
export function sameAs(value: Value): (other: Value) => boolean {
  const size = sizeOf(value);
  return (other) => sizeOf(other) === size && isDeepStrictEqual(other, value);
}

/** Sets a value, or removes it when undefined. Anything on the path that is not an object is replaced by one. */
export function putAt(root: JsonObject, [key, ...rest]: readonly string[], value: Value): void {
  if (key === undefined) return;
  const present = valueAt(root, key);
  const put = (next: Json): void => {
    Object.defineProperty(root, key, { value: next, enumerable: true, writable: true, configurable: true });
  };
  if (rest.length === 0) {
    if (value === undefined) delete root[key];
    else put(value);
  } else if (isObject(present)) putAt(present, rest, value);
  else if (value !== undefined) {
    const child = {};
    put(child);
    putAt(child, rest, value);
  }
}

/** Objects merge at every depth; new scalars and lists replace old ones. */
export function mergeDeep(old: JsonObject, fresh: JsonObject): JsonObject {
  const merged = Object.entries(fresh).map(([key, value]): [string, Value] => {
    const before = valueAt(old, key);
    return [key, isObject(before) && isObject(value) ? mergeDeep(before, value) : value];
  });
  return { ...old, ...Object.fromEntries(merged) };
}

/** A value of undefined removes the key. */
export interface PathEdit {
  path: string[];
  value: Value;
}

/** The smallest edits that turn one object into the other. Lists count as single values. */
export function editsBetween(before: JsonObject, after: JsonObject, path: readonly string[] = []): PathEdit[] {
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) => {
    const [old, value] = [valueAt(before, key), valueAt(after, key)];
    if (isObject(old) && isObject(value)) return editsBetween(old, value, [...path, key]);
    return isDeepStrictEqual(old, value) ? [] : [{ path: [...path, key], value }];
  });
}

/** The top-level fields that the edits touch, with their new values. */
export function editedFields<T extends object>(record: T, edits: readonly PathEdit[]): Partial<T> {
  const touched = new Set(edits.map((edit) => edit.path[0]));
  const fields = structuredClone(Object.fromEntries(Object.entries(record).filter(([key]) => touched.has(key))));
  for (const edit of edits) putAt(fields, edit.path, edit.value);
  return fields as Partial<T>;
}
