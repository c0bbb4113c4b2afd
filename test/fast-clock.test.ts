// Hours of the service's time in seconds.

import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { sleep, wallNow } from '../src/base/clock.ts';
import { createClient } from '../src/client/index.ts';
import { clockForTest } from './support/clock.ts';
import { fakeNode, stateOf } from './support/fakes.ts';
import { labSettings, machineForTest, makeAvailable, makeManageable, operate, story } from './support/lab.ts';
import { serviceForTest, wrought } from './support/service.ts';
import { webForTest } from './support/web.ts';

const [minute, hour] = [60_000, 3_600_000];
const secret = `whsec_${'a'.repeat(32)}`;

test('an hour in a second: a wait and an hourly refresh', async () => {
  const service = await serviceForTest({ env: clockForTest(3600), set: { 'inventory.refresh_interval': 3600 } });
  const [api, client] = [operate(service.url), createClient({ url: service.url })];
  const uuid = await fakeNode(api, ['manage']);
  const began = wallNow();
  const node = await api.drive(uuid, 'clean', {
    clean_steps: [{ interface: 'deploy', step: 'wait', args: { seconds: 3600 } }],
  });
  expect(Date.parse(node.provision_updated_at as string) - began).toBeGreaterThan(hour - minute);

  const machine = await machineForTest();
  const real = await makeManageable(api, machine, { inspect_interface: 'redfish' });
  const refreshes = async () => (await client.nodes.operations(real)).filter(({ verb }) => verb === 'refresh');
  await expect.poll(async () => (await refreshes()).length).toBeGreaterThan(1);
});

test('the lab shares the clock: a self-test of three minutes is waited for', async () => {
  // The boot's real work uses up fast time too.
  const set = { ...labSettings, 'agent.boot_stall_timeout': 7200, 'conductor.clean_callback_timeout': 7200 };
  const service = await serviceForTest({ env: clockForTest(120), set });
  const [api, slow] = [operate(service.url), await machineForTest()];
  slow.faults.selfTest = () => sleep(3 * minute);
  const began = wallNow();
  const node = await api.node(await makeAvailable(api, slow));
  expect(Date.parse(node.provision_updated_at as string) - began).toBeGreaterThan(3 * minute);
  expect(story(slow)).toEqual(['power-on', 'agent', 'power-off']);
});

test('a machine that never boots times out after an hour', async () => {
  const set = { ...labSettings, 'conductor.clean_callback_timeout': 3600 };
  const api = operate((await serviceForTest({ env: clockForTest(1200), set })).url);
  const machine = await machineForTest();
  machine.faults.hangsIn = 'self-test';
  const uuid = await makeManageable(api, machine);
  const began = wallNow();
  await api.start(uuid, 'provide');
  await expect.poll(() => stateOf(api, uuid)).toBe('clean failed');
  expect(wallNow() - began).toBeGreaterThan(hour - minute);
  expect((await api.node(uuid)).last_error).toMatch(/last thing seen was the machine powered on/);
});

test("a webhook's back-off grows to five minutes, and then an idle service stores no job", async () => {
  const service = await serviceForTest({ env: clockForTest(600) });
  const client = createClient({ url: service.url });
  const tries: number[] = [];
  const { url } = await webForTest((_request, response) => {
    tries.push(wallNow());
    response.writeHead(tries.length > 10 ? 204 : 503).end();
  });
  await client.webhooks.create({ name: 'hook', url, secret });
  await fakeNode(operate(service.url));
  await expect.poll(async () => (await client.webhooks.list())[0]?.delivered_at).toBeTruthy();
  // Jitter takes a quarter off at most.
  expect(tries[10]! - tries[9]!).toBeGreaterThan(3.5 * minute);
  const database = new Sqlite(join(service.dataDir, 'wrought.db'));
  const count = (table: string) => database.prepare(`select count(*) from ${table}`).pluck().get();
  await expect.poll(() => count('jobs')).toBe(0);
  database.exec(`create table seen (job); create trigger note after insert on jobs when new.uuid not like 'retention:%'
    begin insert into seen values (new.uuid); end`);
  await sleep(5 * minute);
  expect(count('seen')).toBe(0);
  await fakeNode(operate(service.url));
  await expect.poll(() => count('seen')).toBeGreaterThan(0);
  database.close();
});

test('a mistyped clock is refused', async () => {
  const env = { ...process.env, WROUGHT_TEST_CLOCK: '60x' };
  expect(await wrought(['doctor'], { env, accept: [2] })).toMatchObject({
    stderr: expect.stringMatching(/a speed such as 60/),
  });
});
