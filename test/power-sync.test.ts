import { expect, test } from 'vitest';
import { watcherOf } from '../src/conductor/power-sync.ts';
import type { Conductor } from '../src/model/resources.ts';
import { withStore } from '../src/server/open.ts';
import { fastClock } from './support/clock.ts';
import { historyOf } from './support/fakes.ts';
import { type LabMachine, labForTest, machineForTest, makeManageable, operate, story } from './support/lab.ts';
import { serviceForTest } from './support/service.ts';

const often = { 'conductor.sync_power_state_interval': 0.1, 'conductor.power_failure_recovery_interval': 0.1 };
const pressButton = ({ machine }: LabMachine) =>
  machine.powerOn(() => ({ device: 'disk', mode: 'uefi', medium: null }));

test('a change behind our back is recorded, not undone', async () => {
  const [api, machine] = [operate((await serviceForTest({ set: often })).url), await machineForTest()];
  const uuid = await makeManageable(api, machine);
  await pressButton(machine);
  await expect.poll(async () => (await api.node(uuid)).power_state).toBe('power on');
  expect(await historyOf(api, uuid)).toContain('The machine\'s state is "power on", though "power off" was recorded.');
  expect(story(machine)).not.toContain('power-off');
});

test('forcing is opt-in, and never acts on a state that we have not read ourselves', async () => {
  const service = await serviceForTest({ set: { ...often, 'conductor.force_power_state_during_sync': true } });
  const [api, machine] = [operate(service.url), await machineForTest()];
  const uuid = await makeManageable(api, machine);
  await pressButton(machine);
  await expect.poll(() => story(machine)).toContain('power-off');
  await expect.poll(async () => (await api.node(uuid)).target_power_state).toBeNull();

  await service.stop();
  await withStore({ dataDir: service.dataDir }, (store) =>
    store.transaction((tx) => tx.nodes.update(uuid, { power_observed: false })),
  );
  await pressButton(machine);
  await service.start();
  await expect.poll(async () => (await api.node(uuid)).power_state).toBe('power on');
  expect(machine.machine.isOn()).toBe(true);
});

test('forcing never switches off what another node of the same machine has started', async () => {
  const service = await serviceForTest({ set: { ...often, 'conductor.force_power_state_during_sync': true } });
  const [api, machine] = [operate(service.url), await machineForTest()];
  const uuid = await makeManageable(api, machine);
  await api.call('POST', '/v1/nodes', { ...machine.node, name: 'twin' });
  await api.call('PUT', '/v1/nodes/twin/states/power', { target: 'power on' });
  await expect.poll(async () => (await api.node(uuid)).power_state).toBe('power on');
  expect(story(machine)).not.toContain('power-off');
});

test("a dead BMC gives a power failure that ends when it returns; an operator's maintenance stays", async () => {
  const set = { ...often, 'conductor.power_state_sync_max_retries': 1 };
  const api = operate((await serviceForTest({ set, env: fastClock(10) })).url);
  const { machines } = await labForTest({ machines: 3 });
  const claimed = await makeManageable(api, machines[2]!);
  const [failing, parked] = [await makeManageable(api, machines[0]!), await makeManageable(api, machines[1]!)];
  await api.call('PUT', `/v1/nodes/${parked}/maintenance`, { reason: 'new fans' });
  for (const { bmc } of machines) bmc.faults.condition = 'dead';
  await expect
    .poll(() => api.node(failing))
    .toMatchObject({
      maintenance: true,
      fault: 'power failure',
      power_state: null,
      last_error: expect.stringContaining('2 times'),
    });
  await expect.poll(() => api.node(claimed)).toMatchObject({ fault: 'power failure' });
  await api.call('PUT', `/v1/nodes/${claimed}/maintenance`, { reason: 'new board' });
  for (const { bmc } of machines) bmc.faults.condition = undefined;
  await expect
    .poll(() => api.node(failing))
    .toMatchObject({ maintenance: false, fault: null, power_state: 'power off', last_error: null });
  expect(await api.node(parked)).toMatchObject({ maintenance: true, fault: null, maintenance_reason: 'new fans' });
  expect(await api.node(claimed)).toMatchObject({ maintenance: true, fault: null, maintenance_reason: 'new board' });
});

test('the fleet is shared evenly, and a conductor that leaves moves only its own nodes', () => {
  const live = ['a', 'b', 'c'].map(
    (hostname) => ({ hostname, conductor_group: '', shards: null, drivers: ['d'] }) as unknown as Conductor,
  );
  const nodes = Array.from({ length: 900 }, (_, index) => ({
    uuid: `node-${index}`,
    conductor_group: '',
    shard: null,
    driver: 'd',
  }));
  const before = nodes.map((node) => watcherOf(node, live)!.hostname);
  for (const { hostname } of live) expect(before.filter((each) => each === hostname).length).toBeGreaterThan(250);
  const moved = nodes.filter((node, index) => watcherOf(node, live.slice(1))!.hostname !== before[index]);
  expect(moved.length).toBe(before.filter((each) => each === 'a').length);
});
