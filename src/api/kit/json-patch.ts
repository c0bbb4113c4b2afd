// RFC 6902's add, replace and remove. Only a value's own keys count, so `toString` is a key like any other.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import { invalid, type Refusal } from '../../model/errors.ts';
import { type Kind, listOf, matching, oneOf, record, refine, required } from './kinds.ts';
import { limits } from './limits.ts';

export interface PatchOperation {
  op: 'add' | 'replace' | 'remove';
  path: string;
  /** The first key of the path. */
  field: string;
  /** The keys below it. */
  keys: string[];
  value: Json;
}

const anything: Kind<Json> = { schema: {}, read: (value) => value as Json };
const operation = record({
  op: required(oneOf(['add', 'replace', 'remove'])),
  path: required(matching(/^(\/([^/~]|~[01])+)+$/, 'a path such as /extra/key, with ~1 for a slash in a key', 2048)),
  value: anything,
});

const operations = listOf(
  refine(operation, ({ op, path, value }, name): PatchOperation => {
    if (value === undefined && op !== 'remove') throw invalid(`${name} needs a "value" to ${op} at ${path}.`);
    const [, field = '', ...keys] = path.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    if (keys.includes('__proto__')) throw invalid(`${path} uses the reserved key __proto__. Choose another.`);
    return { op, path, field, keys, value: value ?? null };
  }),
  0,
  limits.patchOperations,
);

export const jsonPatch: Kind<PatchOperation[]> = { ...operations, read: (value) => operations.read(value, 'patch') };

function failure({ op, path }: PatchOperation, reason: string): Refusal {
  return invalid(`Couldn't apply patch (${op} ${clip(path, 200)}). Reason: ${reason}.`);
}

/** Returns a changed copy of `parent`, which shares whatever the operation leaves alone. */
function change(parent: Json | undefined, [key = '', ...below]: string[], patch: PatchOperation): Json {
  const inserts = below.length === 0 && patch.op === 'add';
  const removes = below.length === 0 && patch.op === 'remove';
  const next = (old: Json | undefined): Json => (below.length === 0 ? patch.value : change(old, below, patch));
  if (Array.isArray(parent)) {
    const index = key === '-' ? parent.length : /^(0|[1-9]\d*)$/.test(key) ? Number(key) : Number.NaN;
    if (!(index < parent.length + Number(inserts))) throw failure(patch, `the list has no item "${clip(key, 100)}"`);
    return removes ? parent.toSpliced(index, 1) : parent.toSpliced(index, inserts ? 0 : 1, next(parent[index]));
  }
  if (!isObject(parent)) throw failure(patch, `what should hold "${clip(key, 100)}" is not an object or a list`);
  if (!inserts && !Object.hasOwn(parent, key)) {
    throw failure(patch, `can't ${patch.op} a non-existent object '${clip(key, 100)}'`);
  }
  const copy = { ...parent };
  if (removes) delete copy[key];
  else copy[key] = next(parent[key]);
  return copy;
}

/** Leaves `document` as it is. */
export function applyPatch(document: JsonObject, patch: readonly PatchOperation[]): JsonObject {
  return patch.reduce((result, each) => change(result, [each.field, ...each.keys], each) as JsonObject, document);
}
