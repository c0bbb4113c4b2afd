import { expect, test } from 'vitest';
import type { BiosAttribute } from '../../interfaces/firmware.ts';
import { checkedSettings } from './bios-values.ts';

const attributes: BiosAttribute[] = [
  { name: 'Delay', value: 5, registry: { attribute_type: 'Integer', lower_bound: 0, upper_bound: 60 } },
  { name: 'Quiet', value: true, registry: {} },
  { name: 'Board', value: 'X', registry: { read_only: true } },
  { name: 'Key', value: null, registry: { attribute_type: 'Password', max_length: 4 } },
];
const check = (name: string, value: string) => checkedSettings(new Map([[name, value]]), attributes);

test.each([
  ['Delay', '61', 'at least 0 and at most 60'],
  ['Delay', '1.5', 'a whole number'],
  ['Quiet', 'yes', 'true or false'],
  ['Board', 'Y', 'Board is read-only'],
  ['Dealy', '1', 'Did you mean "Delay"?'],
  ['Key', 'planted-secret', 'Key cannot take that value. It must be at most 4 characters long'],
])('%s = %s is refused', (name, value, message) => {
  expect(() => check(name, value)).toThrow(message);
});

test('a read-only setting may be given the value that it has', () => {
  expect(check('Board', 'X')).toEqual({ Board: 'X' });
});
