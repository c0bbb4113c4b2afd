import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { JsonObject } from '../../base/json.ts';
import { applyPatch, jsonPatch } from './json-patch.ts';
import { readValue } from './kinds.ts';

const patched = (document: JsonObject, ...operations: object[]) =>
  applyPatch(document, readValue(jsonPatch, operations, 'patch'));

test.for<[JsonObject, object, JsonObject]>([
  [{ a: [1, 3] }, { op: 'add', path: '/a/1', value: 2 }, { a: [1, 2, 3] }],
  [{ a: [1] }, { op: 'add', path: '/a/-', value: [2] }, { a: [1, [2]] }],
  [{ a: [1, 2] }, { op: 'replace', path: '/a/0', value: null }, { a: [null, 2] }],
  [{ a: [1, 2] }, { op: 'remove', path: '/a/0' }, { a: [2] }],
  [{ a: {} }, { op: 'add', path: '/a/~01', value: 1 }, { a: { '~1': 1 } }],
  [{ a: {} }, { op: 'add', path: '/a/toString', value: 1 }, { a: { toString: 1 } }],
])('%j with %j', ([before, operation, after]) => {
  expect(JSON.stringify(patched(before, operation))).toBe(JSON.stringify(after));
});

test.for([
  [{ op: 'replace', path: '/a/toString', value: 1 }, "non-existent object 'toString'"],
  [{ op: 'add', path: '/a/constructor/prototype/x', value: 1 }, "non-existent object 'constructor'"],
  [{ op: 'add', path: '/a/__proto__/x', value: 1 }, '__proto__'],
  [{ op: 'remove', path: '/list/-' }, 'no item "-"'],
  [{ op: 'add', path: '/list/2', value: 1 }, 'no item "2"'],
  [{ op: 'add', path: '/list/length', value: 0 }, 'no item "length"'],
  [{ op: 'add', path: '/list/0/x', value: 0 }, 'not an object'],
  [{ op: 'add', path: '/a/x' }, 'needs a "value"'],
  [{ op: 'add', path: '/a/~2', value: 1 }, 'patch/0/path'],
] as const)('refuses %j', ([operation, message]) => {
  expect(() => patched({ a: {}, list: [1] }, operation)).toThrow(message);
});

test('any key can be added and removed again, and the input stays as it was', () => {
  const key = fc.string({ minLength: 1, unit: fc.constantFrom('a', '/', '~', '0', '1', ' ', '-') });
  const property = fc.property(key, fc.jsonValue(), (name, value) => {
    const path = `/extra/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    const before = { extra: { kept: 1 } };
    const added = patched(before, { op: 'add', path, value });
    expect(added).toEqual({ extra: { kept: 1, [name]: value } });
    expect(patched(added, { op: 'remove', path })).toEqual({ extra: { kept: 1 } });
    expect(before).toEqual({ extra: { kept: 1 } });
  });
  fc.assert(property, { seed: 1 });
});
