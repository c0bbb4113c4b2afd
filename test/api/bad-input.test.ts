import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { apiForSuite } from '../support/api.ts';
import { add, atVersion } from '../support/http.ts';

const { call, ok, node, reaches } = apiForSuite();
const withExtra = (json: string) => `{"driver": "fake-hardware", "extra": ${json}}`;
const nested = (depth: number) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;

test.for<[string, unknown, string]>([
  ['truncated JSON', '{"driver_info": {"password": "s3cret', 'not valid JSON'],
  ['bytes that are not UTF-8', Buffer.from([0x7b, 0x22, 0xff, 0x22, 0x3a, 0x31, 0x7d]), 'UTF-8'],
  ['a list', [], 'an object for the body'],
  ['no body', undefined, '"driver" is required'],
  ['1e999', withExtra('{"big": 1e999}'), 'extra/big'],
  ['a number that would be rounded', withExtra('{"wwn": 12345678901234567890}'), 'extra/wwn'],
  ['NUL', withExtra('{"a": ["x\\u0000"]}'), 'extra/a/0'],
  ['a lone surrogate in a key', withExtra('{"\\ud800": 1}'), 'extra/'],
  ['__proto__', withExtra('{"__proto__": {"x": 1}}'), 'extra/__proto__'],
  ['deep nesting', withExtra(nested(40)), 'extra/a/a'],
  ['very deep nesting', withExtra(nested(100_000)), '32 levels'],
  ['a long list', withExtra(JSON.stringify({ a: Array.from({ length: 10_001 }, () => 0) })), 'extra/a has more than'],
  ['a misspelt field', { driver: 'fake-hardware', propertes: {} }, '"propertes". Did you mean "properties"?'],
  ['an inherited name', { driver: 'fake-hardware', toString: 1 }, 'Unknown field "toString"'],
  ['a wrong type', { driver: 'fake-hardware', driver_info: 's3cret' }, 'an object for driver_info'],
  ['a misspelt hint', { driver: 'fake-hardware', properties: { root_device: { sereal: 'x' } } }, 'sereal'],
  ['a malformed hint', { driver: 'fake-hardware', instance_info: { root_device: { size: 'big' } } }, 'size'],
  [
    'a bond without its links',
    { driver: 'fake-hardware', network_data: { links: [{ id: 'b', type: 'bond' }], networks: [], services: [] } },
    'network_data/links/0/',
  ],
])('a new node with %s is refused by name', async ([, body, message]) => {
  const { status, fault } = await call('POST', '/v1/nodes', body);
  expect({ status, fault }).toEqual({ status: 400, fault: expect.stringContaining(message) });
  expect(fault).not.toContain('s3cret');
});

test.for<[string, number, string]>([
  ['/v1/ports?address=', 400, 'address'],
  ['/v1/nodes?shard=', 400, 'shard'],
  ['/v1/nodes?instance_uuid=', 400, 'instance_uuid'],
  ['/v1/nodes?owner=%00', 400, 'owner'],
  ['/v1/nodes?limit=1&limit=2', 400, 'limit'],
  ['/v1/nodes?__proto__=1', 400, '__proto__'],
  ['/v1/nodes?fields=nmae', 400, 'Did you mean "name"?'],
  ['/v1/nodes?sort_key=driver_info', 400, 'sort_key'],
  ['/v1/nodes?sort_key=bmc_address', 400, 'sort_key'],
  ['/v1/nodes?marker=00000000-0000-4000-8000-000000000000', 404, '00000000-0000-4000-8000-000000000000'],
  ['/v1/nodes/%ff', 400, 'url'],
  ['/v1/conductors/a%00', 400, 'hostname'],
  ['/v1/nothing', 404, '/v1/nothing'],
])('GET %s', async ([path, status, message]) => {
  expect(await call('GET', path)).toMatchObject({ status, fault: expect.stringContaining(message) });
});

test('a URL that is too long is refused in the usual envelope, and the next call works', async () => {
  expect(await call('GET', `/v1/nodes?owner=${'x'.repeat(17_000)}`)).toMatchObject({
    status: 431,
    fault: expect.stringContaining('16 KiB'),
  });
  await ok('GET', '/v1/nodes');
});

test('a wrong method is told the right ones', async () => {
  const { status, headers } = await call('PUT', '/v1/nodes');
  expect([status, headers.get('allow')]).toEqual([405, 'GET, POST']);
});

test('a patch with one bad operation changes nothing', async () => {
  const path = await node({ name: 'before' });
  for (const patch of [
    [add('/name', 'a b'), add('/name', 'after')],
    [add('/name', 'after'), { op: 'remove', path: '/extra/none' }],
  ]) {
    expect((await call('PATCH', path, patch)).status).toBe(400);
  }
  expect(await ok('GET', path)).toMatchObject({ name: 'before', updated_at: null });
});

test('patches cannot grow a field past what one request could send', async () => {
  const path = await node({ extra: { a: 'x'.repeat(600_000), deep: JSON.parse(nested(20)) } });
  expect((await call('PATCH', path, [add('/extra/b', 'x'.repeat(600_000))])).fault).toContain('extra would grow');
  const deeper = add(`/extra/deep${'/a'.repeat(20)}`, JSON.parse(nested(20)));
  expect((await call('PATCH', path, [deeper])).fault).toContain('32 levels');
});

test('only the provision route takes a large body', async () => {
  const path = await node({}, 'available');
  const configdrive = gzipSync(Buffer.alloc(3 * 2 ** 20, 'drive'), { level: 0 }).toString('base64');
  const refused = await call('PATCH', path, [add('/extra/a', configdrive.slice(0, 2 ** 20))]);
  expect(refused).toMatchObject({ status: 413, fault: expect.stringContaining('1 MiB') });
  await ok('PUT', `${path}/states/provision`, { target: 'active', configdrive });
  await reaches(path, { provision_state: 'active', instance_info: { configdrive: '******' } });
});

test("an agent's inventory is mended, not refused", async () => {
  const body = '{"inventory": {"interfaces": [], "serial": "a\\u0000", "wwn": 1e30}}';
  expect((await call('POST', '/v1/continue_inspection', body)).fault).toContain('No node is waiting');
});

test('what is newer than the version says which version it needs', async () => {
  const path = await node();
  expect(await call('PATCH', path, [add('/owner', 'p')], atVersion(49))).toMatchObject({
    status: 406,
    fault: expect.stringContaining('1.50'),
  });
  expect(await call('GET', `${path}/history`, undefined, atVersion(77))).toMatchObject({
    status: 404,
    fault: expect.stringContaining('1.78'),
  });
});
