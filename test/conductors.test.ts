import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Operator } from '../src/lab/operator.ts';
import { fakeNode, stateOf } from './support/fakes.ts';
import { operate } from './support/lab.ts';
import { openPostgres, type Postgres } from './support/postgres.ts';
import { folderForTest, type ServiceOptions, serviceForTest } from './support/service.ts';

let postgres: Postgres;
beforeAll(async () => {
  postgres = await openPostgres();
});
afterAll(() => postgres.close());

async function cluster() {
  const shared = { database: await postgres.createDatabase(), key: join(folderForTest(), 'key') };
  return (set: ServiceOptions['set']) =>
    serviceForTest({ database: shared.database, set: { 'secrets.key_file': shared.key, ...set } });
}

async function alive(api: Operator) {
  const { conductors } = await api.call<{ conductors: { hostname: string; alive: boolean }[] }>(
    'GET',
    '/v1/conductors',
  );
  return Object.fromEntries(conductors.map((each) => [each.hostname, each.alive]));
}

test('conductors that start together share one database, and groups and shards decide who drives', async () => {
  const start = await cluster();
  const services = await Promise.all([
    start({ host: 'plain' }),
    start({ host: 'east-1', 'conductor.conductor_group': 'East', 'conductor.shards': 's1' }),
    start({ host: 'east-2', 'conductor.conductor_group': 'east', 'conductor.shards': 's2' }),
  ]);
  const api = operate(services[0].url);
  expect(await alive(api)).toEqual({ plain: true, 'east-1': true, 'east-2': true });
  const places = [{}, { conductor_group: 'east', shard: 's1' }, { conductor_group: 'EAST', shard: 's2' }];
  const nodes = await Promise.all(places.map((place) => fakeNode(api, ['manage', 'provide', 'active'], place)));
  const ranSteps = (log: string) => nodes.map((uuid) => log.includes(`"node":"${uuid}","operation"`));
  expect(services.map((service) => ranSteps(service.log()))).toEqual([
    [true, false, false],
    [false, true, false],
    [false, false, true],
  ]);
  expect(await Promise.all(nodes.map(async (uuid) => (await api.node(uuid)).conductor))).toEqual([
    'plain',
    'east-1',
    'east-2',
  ]);

  await services[2].stop();
  expect(await alive(api)).toEqual({ plain: true, 'east-1': true, 'east-2': false });
  await expect(api.start(nodes[2]!, 'deleted')).rejects.toThrow(/no live conductor.*shard "s2"/);
});

test('a frozen conductor loses its node, and after the thaw stores nothing of it', async () => {
  const start = await cluster();
  const quick = { 'conductor.heartbeat_interval': 0.5, 'conductor.heartbeat_timeout': 3 };
  const frozen = await start({ ...quick, host: 'frozen', 'fake.power_delay': 2 });
  const uuid = await fakeNode(operate(frozen.url));
  await operate(frozen.url).call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power on' });
  await expect.poll(async () => (await operate(frozen.url).node(uuid)).reservation).toBe('frozen');
  frozen.signal('SIGSTOP');

  const api = operate((await start({ ...quick, host: 'heir' })).url);
  await expect.poll(() => api.node(uuid)).toMatchObject({ power_state: 'power on', target_power_state: null });
  expect(await alive(api)).toEqual({ frozen: false, heir: true });
  await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power off' });
  await expect.poll(() => api.node(uuid)).toMatchObject({ power_state: 'power off', reservation: null });
  const { updated_at } = await api.node(uuid);

  frozen.signal('SIGCONT');
  await expect.poll(frozen.log).toContain('has passed to another conductor');
  await expect.poll(() => alive(api)).toEqual({ frozen: true, heir: true });
  expect(await api.node(uuid)).toMatchObject({ power_state: 'power off', updated_at });
});

test('a conductor whose name is taken by a newer process stops, and says why', async () => {
  const start = await cluster();
  const old = await start({ host: 'twin', 'conductor.heartbeat_interval': 0.5 });
  const api = operate((await start({ host: 'twin' })).url);
  await expect.poll(old.log).toContain('Another process has started as conductor twin');
  expect(await stateOf(api, await fakeNode(api, ['manage']))).toBe('manageable');
  expect(await alive(api)).toEqual({ twin: true });
});
