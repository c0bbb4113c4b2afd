// The wall clock jumps under real processes. libfaketime fakes it for them alone, and leaves their monotonic clock.
import { chmodSync, existsSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { sleep } from '../src/base/clock.ts';
import { createClient } from '../src/client/index.ts';
import { fakeNode, stateOf } from './support/fakes.ts';
import { gate, historyOf, labSettings, machineForTest, makeManageable, operate, story } from './support/lab.ts';
import { openPostgres } from './support/postgres.ts';
import { folderForTest, serviceForTest } from './support/service.ts';
import { webForTest } from './support/web.ts';

const library = readdirSync('/usr/lib')
  .map((folder) => `/usr/lib/${folder}/faketime/libfaketimeMT.so.1`)
  .find(existsSync);
const [hour, year] = [3600, 365 * 86_400];

function wallClockForTest() {
  if (!library) throw new Error('This test needs libfaketime. Run: scripts/setup --test');
  const folder = folderForTest();
  // PostgreSQL runs as another user.
  chmodSync(folder, 0o755);
  const file = join(folder, 'offset');
  /** So many seconds from the true time. */
  function set(seconds: number) {
    writeFileSync(`${file}.new`, `${seconds < 0 ? '' : '+'}${seconds}\n`);
    renameSync(`${file}.new`, file);
  }
  set(0);
  const env = { LD_PRELOAD: library, FAKETIME_TIMESTAMP_FILE: file, FAKETIME_NO_CACHE: '1', DONT_FAKE_MONOTONIC: '1' };
  return { set, env };
}

const waiting = (seconds: number) => ({ clean_steps: [{ interface: 'deploy', step: 'wait', args: { seconds } }] });
const secondsAhead = (time: unknown) => (Date.parse(String(time)) - Date.now()) / 1000;

test('an hour forward ends no wait, and switches off no machine that is booting', async () => {
  const clock = wallClockForTest();
  const service = await serviceForTest({ env: clock.env, set: labSettings });
  const api = operate(service.url);
  const machine = await machineForTest();
  const selfTest = gate();
  machine.faults.selfTest = () => selfTest.passed;
  const [booting, waiter] = [await makeManageable(api, machine), await fakeNode(api, ['manage'])];
  await api.start(waiter, 'clean', waiting(1800));
  await api.start(booting, 'provide');
  await expect.poll(() => stateOf(api, booting)).toBe('clean wait');

  clock.set(hour);
  await api.set(waiter, 'extra', { jumped: true });
  expect(secondsAhead((await api.call('GET', `/v1/nodes/${waiter}`)).updated_at)).toBeGreaterThan(hour - 60);
  // Long enough for several looks for overdue nodes.
  await sleep(2000);
  expect(story(machine)).toEqual(['power-on']);
  selfTest.open();
  await expect.poll(() => stateOf(api, booting)).toBe('available');
  expect(story(machine)).toEqual(['power-on', 'agent', 'power-off']);
  expect(await stateOf(api, waiter)).toBe('clean wait');

  // Nor does a jump while the service is down.
  await service.kill();
  clock.set(year);
  await service.start();
  await sleep(1500);
  expect(await stateOf(api, waiter)).toBe('clean wait');
});

test('two hours back stall no wait, also over a restart', async () => {
  const clock = wallClockForTest();
  const service = await serviceForTest({ env: clock.env });
  const [api, client] = [operate(service.url), createClient({ url: service.url })];
  const receiver = { status: 500, taken: 0 };
  const { url } = await webForTest((_request, response) => {
    if (receiver.status === 204) receiver.taken++;
    response.writeHead(receiver.status).end();
  });
  await client.webhooks.create({ name: 'hook', url, secret: `whsec_${'a'.repeat(32)}` });
  const uuid = await fakeNode(api, ['manage']);
  await expect.poll(async () => (await client.webhooks.list())[0]?.retry_at).toBeTruthy();
  await api.start(uuid, 'clean', waiting(2));
  await expect.poll(() => stateOf(api, uuid)).toBe('clean wait');
  clock.set(-2 * hour);
  receiver.status = 204;
  await expect.poll(() => stateOf(api, uuid)).toBe('manageable');
  await expect.poll(() => receiver.taken).toBeGreaterThan(0);

  await api.start(uuid, 'clean', waiting(3));
  await expect.poll(() => stateOf(api, uuid)).toBe('clean wait');
  await service.kill();
  clock.set(-4 * hour);
  await service.start();
  await expect.poll(() => stateOf(api, uuid)).toBe('manageable');
});

test('a moment in next year deletes nothing, and later timestamps are right', async () => {
  const clock = wallClockForTest();
  const service = await serviceForTest({ env: clock.env, set: { 'conductor.node_history_cleanup_interval': 0.2 } });
  const [api, client] = [operate(service.url), createClient({ url: service.url })];
  const uuid = await fakeNode(api, ['manage']);
  clock.set(year);
  await api.drive(uuid, 'clean', waiting(1));
  clock.set(0);
  await api.drive(uuid, 'clean', waiting(0));
  const node = await api.call('GET', `/v1/nodes/${uuid}`);
  const operations = await client.nodes.operations(uuid);
  for (const time of [node.updated_at, node.provision_updated_at, operations[0]?.steps[0]?.started_at])
    expect(Math.abs(secondsAhead(time))).toBeLessThan(60);
  expect(secondsAhead((await client.nodes.history(uuid))[0]?.created_at)).toBeLessThan(60);
  expect(operations.map(({ verb }) => verb)).toEqual(['clean', 'clean', 'manage']);
  expect(secondsAhead(operations[1]?.steps[0]?.started_at)).toBeGreaterThan(year - 60);
});

test("in a cluster, no host's clock and not the database's decides a wait or who is alive", async () => {
  const [ofDatabase, ofFirst, ofSecond] = [wallClockForTest(), wallClockForTest(), wallClockForTest()];
  const postgres = await openPostgres(ofDatabase.env);
  onTestFinished(() => postgres.close());
  const database = await postgres.createDatabase();
  const shared = {
    'secrets.key_file': join(folderForTest(), 'key'),
    'conductor.heartbeat_interval': 0.5,
    'conductor.heartbeat_timeout': 4,
  };
  const first = await serviceForTest({ database, env: ofFirst.env, set: { ...shared, host: 'first' } });
  const before = operate(first.url);
  const [long, short] = [await fakeNode(before, ['manage']), await fakeNode(before, ['manage'])];
  await before.start(long, 'clean', waiting(1800));
  ofSecond.set(3 * hour);
  const second = await serviceForTest({ database, env: ofSecond.env, set: { ...shared, host: 'second' } });
  const api = operate(second.url);

  ofDatabase.set(hour);
  ofFirst.set(-hour);
  await api.drive(short, 'clean', waiting(4));
  expect(first.log() + second.log()).not.toContain('is dead');

  await before.start(short, 'clean', waiting(2));
  await first.kill();
  ofDatabase.set(-2 * hour);
  await expect.poll(second.log).toContain('A conductor is dead');
  await expect.poll(() => stateOf(api, short)).toBe('manageable');
  expect(await stateOf(api, long)).toBe('clean wait');
  expect(await historyOf(api, long)).not.toContain('clean is done');
});
