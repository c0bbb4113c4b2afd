import { expect, it } from 'vitest';
import { createFailureCounter, sourceOf } from './failures.ts';

it('holds a key back until its window ends, and no other', () => {
  let now = 0;
  const failures = createFailureCounter(2, 60_000, () => now);
  failures.charge('a');
  failures.charge('a')();
  now = 15_000;
  failures.charge('a');
  expect(() => failures.charge('a')).toThrow('Try again in 45 seconds');
  expect(() => failures.charge('b')).not.toThrow();
  now = 60_000;
  failures.charge('a');
  failures.charge('a');
  expect(() => failures.refuseIfSpent('a')).toThrow('Try again in 60 seconds');
});

it.each([
  ['192.0.2.1', '192.0.2.1'],
  ['::ffff:192.0.2.1', '192.0.2.1'],
  ['2001:db8::1', '2001:0db8:0000:0000'],
  ['2001:DB8:0:0:a:b:c:d', '2001:0db8:0000:0000'],
  ['2001:db8::1:a:b:c:d', '2001:0db8:0000:0001'],
  ['fe80::1%eth0', 'fe80:0000:0000:0000'],
])('counts %s against %s', (address, source) => expect(sourceOf(address)).toBe(source));
