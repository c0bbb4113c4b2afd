import { expect, test } from 'vitest';
import { checkHost, isHostEntry } from './host-rules.ts';
import { hostOf } from './http-request.ts';

const open = { allowed: [], denied: [] };

test.each([
  '169.254.169.254',
  '2852039166',
  '0xa9.0xfe.1.1',
  '[::ffff:169.254.1.1]',
  '[fe80::1]',
  '[64:ff9b::a9fe:101]',
])('%s is link-local, even when it is allowed', (spelling) => {
  const host = hostOf(new URL(`http://${spelling}/`));
  expect(() => checkHost({ allowed: [host], denied: [] }, host, [])).toThrow('link-local');
  expect(() => checkHost(open, 'images.test', ['10.0.0.1', host])).toThrow('link-local');
});

test('the unspecified address is no way around a rule for loopback', () => {
  for (const host of ['0.0.0.0', '::']) expect(() => checkHost(open, host, [])).toThrow('unspecified');
});

test('allow and deny lists take names, suffixes and ranges; denial wins', () => {
  const rules = { allowed: ['*.images.test', '10.0.0.0/8'], denied: ['10.9.0.0/16', 'old.images.test'] };
  const check =
    (host: string, ...addresses: string[]) =>
    () =>
      checkHost(rules, host, addresses);
  expect(check('A.images.test.', '192.0.2.1')).not.toThrow();
  expect(check('other.test', '10.1.1.1')).not.toThrow();
  expect(check('other.test', '10.1.1.1', '192.0.2.1')).toThrow('allowed_hosts');
  expect(check('notimages.test')).toThrow('allowed_hosts');
  expect(check('a.images.test', '::ffff:10.9.0.1')).toThrow('denied_hosts');
  expect(check('old.images.test.')).toThrow('denied_hosts');
  expect(['10.0.0.0/33', 'http://a', 'a b', '::1/128', '*.a'].map(isHostEntry)).toEqual([
    false,
    false,
    false,
    true,
    true,
  ]);
});
