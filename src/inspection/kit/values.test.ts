import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { JsonObject } from '../../base/json.ts';
import { editedFields, editsBetween, mergeDeep } from './values.ts';

test('objects merge at every depth, and new scalars and lists replace old ones', () => {
  const old = { a: { b: { kept: 1, list: [1, 2], scalar: 1 } }, kind: { was: 'object' } };
  const fresh = { a: { b: { list: [3], scalar: null, added: 2 } }, kind: 'text' };
  expect(mergeDeep(old, fresh)).toEqual({ a: { b: { kept: 1, list: [3], scalar: null, added: 2 } }, kind: 'text' });
});

test('edits turn one object into the other', () => {
  const { object } = fc.letrec((tie) => ({
    object: fc.dictionary(
      fc.constantFrom('a', 'b', 'toString'),
      fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(fc.nat(2)), tie('object')),
      { noNullPrototype: true },
    ),
  }));
  fc.assert(
    fc.property(object, object, (a, b) => {
      const [before, after] = [{ extra: a as JsonObject }, { extra: b as JsonObject }];
      expect({ ...before, ...editedFields(before, editsBetween(before, after)) }).toEqual(after);
    }),
    { seed: 6 },
  );
});

test('edits keep what someone else changed meanwhile', () => {
  const edits = editsBetween({ properties: { cpus: 1 } }, { properties: { cpus: 2 } });
  expect(editedFields({ name: 'n', properties: { cpus: 1, rack: 4 } }, edits)).toEqual({
    properties: { cpus: 2, rack: 4 },
  });
});
