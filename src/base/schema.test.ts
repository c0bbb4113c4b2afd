import * as v from 'valibot';
import { expect, test } from 'vitest';
import {
  createReader,
  flag,
  integer,
  type Kind,
  listOf,
  matching,
  Objection,
  object,
  oneOfAnyCase,
  orElse,
  refine,
  shape,
} from './schema.ts';

const read = createReader(({ name, expected, missing, unknown }) => {
  if (unknown) return new Error(`${name}: not one of ${unknown.known.join()}`);
  return new Error(`${name}: ${missing ? 'missing ' : ''}${expected}`);
});

const port = shape({ name: matching(/^\w+$/, 'a word'), vlan: v.optional(integer(1, 9)) }, 'refuse');
const reserved = refine(v.string(), () => {
  throw new Objection((name) => new Error(`${name} is reserved`));
});

test.each<[Kind<unknown>, unknown, unknown]>([
  [flag, ' Yes', true],
  [flag, 'f', false],
  [integer(), '+5', 5],
  [oneOfAnyCase(['UEFI', '1']), 'uefi', 'UEFI'],
  [oneOfAnyCase(['UEFI', '1']), 1, '1'],
  [orElse(listOf(flag), []), null, []],
  [port, { name: 'a', vlan: '2' }, { name: 'a', vlan: 2 }],
  [shape({ a: flag }), { a: 'on', b: 1 }, { a: true }],
  [shape({ a: flag }, 'keep'), { a: 'on', b: 1 }, { a: true, b: 1 }],
])('a good value is converted: %#', (kind, value, expected) => {
  expect(read(kind, value)).toEqual(expected);
});

test.each<[Kind<unknown>, unknown, string]>([
  [flag, 1, 'x: true or false'],
  [integer(1, 9), 1.5, 'x: a whole number from 1 to 9'],
  [port, [], 'x: an object'],
  [port, {}, 'x/name: missing a word'],
  [port, { nmae: 'a' }, 'x/nmae: not one of name,vlan'],
  [port, { vlan: 0, name: '', more: 1 }, 'x/vlan: a whole number from 1 to 9'],
  [shape({}, 'keep'), JSON.parse('{"__proto__": {}}'), 'x/__proto__: not one of '],
  [port, { name: 'a', toString: 1 }, 'x/toString: not one of name,vlan'],
  [listOf(port), [{ name: 'a' }, { name: 'hunter 2' }], 'x/1/name: a word'],
  [listOf(port, 0, 1), [1, 2], 'x: a list of 0 to 1 items'],
  [v.union([flag, listOf(port)], 'a flag or ports'), 5, 'x: a flag or ports'],
  [shape({ a: v.union([flag, listOf(port)]) }), { a: [{ name: 1 }] }, 'x/a/0/name: a word'],
  [listOf(reserved), ['a'], 'x/0 is reserved'],
  // Valibot's own message would quote the value.
  [v.number(), 'hunter2', 'x: a valid value'],
])('a bad value is named and not quoted: %#', (kind, value, message) => {
  expect(() => read(kind, value, 'x')).toThrow(new Error(message));
});

test('each null gets its own copy of the fallback', () => {
  const kind = orElse(object, {});
  expect(read(kind, null)).not.toBe(read(kind, null));
});
