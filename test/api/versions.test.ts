import { Ajv2020 } from 'ajv/dist/2020.js';
import Fastify from 'fastify';
import { expect, test } from 'vitest';
import { mount } from '../../src/api/kit/mount.ts';
import { apiForSuite } from '../support/api.ts';
import { ask, atVersion } from '../support/http.ts';

const { call, ok, node, reaches, service } = apiForSuite();
const at = (minor: number, path: string) => call('GET', path, undefined, atVersion(minor));
const answered = async (headers: Record<string, string>) =>
  (await call('GET', '/v1', undefined, headers)).headers.get('x-openstack-ironic-api-version');

test('either header chooses the version', async () => {
  expect(await answered({ 'x-openstack-ironic-api-version': '' })).toBe('1.1');
  expect(await answered({})).toBe('1.115');
  expect(await answered({ ...atVersion(5), 'openstack-api-version': 'compute 2.1, baremetal 1.60' })).toBe('1.60');
  for (const version of ['1.0', '1.116', '2.1', 'new']) {
    const { status, headers } = await call('GET', '/v1/nodes', undefined, {
      'x-openstack-ironic-api-version': version,
    });
    expect([status, headers.get('x-openstack-ironic-api-maximum-version')]).toEqual([406, '1.115']);
  }
});

test('.json is a suffix below 1.91, and part of the name from then on', async () => {
  for (const name of ['web', 'web.json', 'only.json']) await node({ name });
  const nameAt = async (minor: number, name: string) => (await at(minor, `/v1/nodes/${name}`)).body.name;
  expect([await nameAt(90, 'web.json'), await nameAt(91, 'web.json'), await nameAt(90, 'only.json')]).toEqual([
    'web',
    'web.json',
    'only.json',
  ]);
  expect((await at(90, '/v1/nodes.json?limit=1')).body.nodes).toHaveLength(1);
});

test('every link of a node and of /v1 leads somewhere', async () => {
  const { lookup, heartbeat, continue_inspection, events, ...index } = await ok('GET', '/v1');
  expect([lookup, heartbeat, continue_inspection, events]).not.toContain(undefined);
  const hrefs = [...JSON.stringify([index, await ok('GET', await node())]).matchAll(/"href":"([^"]+)"/g)];
  expect(hrefs.length).toBeGreaterThan(30);
  for (const [, href] of hrefs) expect((await ask(href!, 'GET', '')).status, href).toBe(200);
});

test('from 1.112 a runbook has a free name, and its traits approve it', async () => {
  const runbook = {
    name: 'wipe.v2',
    description: 'Wipes',
    steps: [{ interface: 'deploy', step: 'wait', args: { seconds: 0 }, order: 1 }],
  };
  expect((await call('POST', '/v1/runbooks', runbook, atVersion(111))).status).toBe(400);
  await ok('POST', '/v1/runbooks', runbook);
  const path = await node();
  await ok('PUT', `${path}/states/provision`, { target: 'manage' });
  await reaches(path, { provision_state: 'manageable' });
  const clean = (minor: number) =>
    call('PUT', `${path}/states/provision`, { target: 'clean', runbook: 'wipe.v2' }, atVersion(minor));
  expect((await clean(112)).fault).toContain('traits: wipe.v2');
  await ok('PUT', '/v1/runbooks/wipe.v2/traits', { traits: ['CUSTOM_B', 'CUSTOM_A'] });
  expect((await clean(112)).fault).toContain('CUSTOM_A, CUSTOM_B');
  await ok('PUT', `${path}/traits/CUSTOM_B`);
  expect((await clean(111)).fault).toContain('not been approved');
  expect(await clean(112)).toMatchObject({ status: 202 });
  expect((await at(111, '/v1/runbooks/wipe.v2')).body).not.toHaveProperty('traits');
});

test('history gains fields in 1.113 and 1.115', async () => {
  const path = await node({}, 'available');
  const keys = async (minor: number) => Object.keys((await at(minor, `${path}/history?detail=true`)).body.history[0]);
  const gained = async (minor: number) => {
    const before = await keys(minor - 1);
    return (await keys(minor)).filter((key) => !before.includes(key));
  };
  expect([await gained(113), await gained(115)]).toEqual([
    ['project'],
    ['state', 'target_provision_state', 'duration_seconds'],
  ]);
});

test.for([1, 31, 82, 115])('the OpenAPI document of 1.%i describes what that version answers', async (minor) => {
  const path = await node({}, 'available');
  const { paths } = await ok('GET', `/wrought/v1/openapi.json?version=1.${minor}`);
  expect('/v1/shards' in paths).toBe(minor >= 82);
  const operations = Object.values<any>(paths).flatMap((methods) => Object.values<any>(methods));
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);

  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  const schemaOf = (part: any) => part?.content?.['application/json'].schema ?? {};
  for (const { parameters, requestBody, responses } of operations) {
    const schemas = [
      ...parameters.map(({ schema }: any) => schema),
      ...[requestBody, ...Object.values(responses)].map(schemaOf),
    ];
    for (const schema of schemas) expect(ajv.validateSchema(schema), JSON.stringify(schema)).toBe(true);
  }
  for (const [template, real] of [
    ['/v1/nodes/{node}', path],
    ['/v1/nodes/{node}/states', `${path}/states`],
    ['/v1/drivers/{driver}', '/v1/drivers/redfish'],
  ] as const) {
    const schema = schemaOf(paths[template].get.responses[200]);
    const { body } = await at(minor, real);
    expect(Object.keys(schema.properties)).toEqual(Object.keys(body));
    expect(ajv.validate(schema, body), ajv.errorsText()).toBe(true);
  }
  expect('shard' in schemaOf(paths['/v1/nodes'].post.requestBody).properties).toBe(minor >= 82);
});

test('the service says that it is alive and ready, and machines get only their three calls', async () => {
  expect([await ok('GET', '/healthz'), await ok('GET', '/readyz')]).toEqual([{ status: 'ok' }, { status: 'ok' }]);
  const { machinesUrl } = service();
  expect((await ask(machinesUrl, 'GET', '/v1/nodes')).status).toBe(404);
  expect((await ask(machinesUrl, 'GET', '/v1/lookup')).fault).toContain('addresses');
});

test('a route without a policy cannot be registered', () => {
  const route: any = { method: 'GET', path: '/open', summary: '', handle: () => ({}) };
  expect(() => mount(Fastify(), { settings: {} } as any, {} as any, [route])).toThrow('GET /open has no policy');
});
