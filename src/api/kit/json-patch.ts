// RFC 6902's add, replace and remove. Only a value's own keys count, so `toString` is a key like any other.
import * as v from 'valibot';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import { invalid, type Refusal } from '../../model/errors.ts';
import { type Kind, listOf, matching, Objection, oneOf, record, refine, required } from './kinds.ts';
import { limits } from './limits.ts';

export interface ParsedPatchOperation {
  op: 'add' | 'replace' | 'remove';
  path: string;
  /** The first key of the path. */
  field: string;
  /** The keys below it. */
  keys: string[];
  value: Json;
}

const operation = record({
  op: required(oneOf(['add', 'replace', 'remove'])),
  path: required(matching(/^(\/([^/~]|~[01])+)+$/, 'a path such as /extra/key, with ~1 for a slash in a key', 2048)),
  value: v.unknown() as Kind<Json>,
});

export const jsonPatch = listOf(
  refine(operation, ({ op, path, value }): ParsedPatchOperation => {
    if (value === undefined && op !== 'remove')
      throw new Objection((name) => invalid(`${name} needs a "value" to ${op} at ${path}.`));
    const [, field = '', ...keys] = path.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    if ([field, ...keys].includes('__proto__'))
      throw invalid(`${path} uses the reserved key __proto__. Choose another.`);
    return { op, path, field, keys, value: value ?? null };
  }),
  0,
  limits.patchOperations,
);

function failure({ op, path }: ParsedPatchOperation, reason: string): Refusal {
  return invalid(`Couldn't apply patch (${op} ${clip(path, 200)}). Reason: ${reason}.`);
}

/** Where `key` is in a list. With `add`, one past the end is a place too. */
function indexIn(list: Json[], key: string, patch: ParsedPatchOperation, adding: boolean): number {
  const index = key === '-' ? list.length : /^(0|[1-9]\d*)$/.test(key) ? Number(key) : Number.NaN;
  if (index < list.length + Number(adding)) return index;
  throw failure(patch, `the list has no item "${clip(key, 100)}"`);
}

function objectWith(parent: Json | undefined, key: string, patch: ParsedPatchOperation, adding: boolean): JsonObject {
  if (!isObject(parent)) throw failure(patch, `what should hold "${clip(key, 100)}" is not an object or a list`);
  if (adding || Object.hasOwn(parent, key)) return parent;
  throw failure(patch, `can't ${patch.op} a non-existent object '${clip(key, 100)}'`);
}

function apply(document: JsonObject, patch: ParsedPatchOperation): void {
  const keys = [patch.field, ...patch.keys];
  const last = keys.pop() ?? '';
  let parent: Json | undefined = document;
  for (const key of keys) {
    parent = Array.isArray(parent)
      ? parent[indexIn(parent, key, patch, false)]
      : objectWith(parent, key, patch, false)[key];
  }
  const adding = patch.op === 'add';
  const values = patch.op === 'remove' ? [] : [structuredClone(patch.value)];
  if (Array.isArray(parent)) parent.splice(indexIn(parent, last, patch, adding), adding ? 0 : 1, ...values);
  else if (patch.op === 'remove') delete objectWith(parent, last, patch, false)[last];
  else objectWith(parent, last, patch, adding)[last] = values[0];
}

/** Leaves `document` and `patch` as they are. */
export function applyPatch(document: JsonObject, patch: readonly ParsedPatchOperation[]): JsonObject {
  const result = structuredClone(document);
  for (const each of patch) apply(result, each);
  return result;
}
