// Real deploys on several conductors, while one of them dies, freezes or is restarted.
import { expect, test } from 'vitest';
import { clusterForTest } from '../support/cluster.ts';
import * as lab from '../support/lab.ts';

/** A deploy whose conductor is in the middle of inserting the CD, and holds the node for as long as that takes. */
async function caughtInTheAct() {
  const cluster = await clusterForTest(2, { 'agent.boot_restart_grace': 3 });
  const machine = await lab.machineForTest();
  const image = await lab.imageForTest();
  const api = lab.operate(cluster.url);
  const uuid = await lab.makeAvailable(api, machine);
  const [asked, answered] = [lab.gate(), lab.gate()];
  machine.bmc.faults.intercept = async (request, pass) => {
    const reply = await pass(request);
    if (!request.path.endsWith('InsertMedia')) return reply;
    machine.bmc.faults.intercept = undefined;
    asked.open();
    await answered.passed;
    return reply;
  };
  await api.set(uuid, 'instance_info', image.instanceInfo);
  await api.start(uuid, 'active');
  await asked.passed;

  const { reservation } = await api.node(uuid);
  const holder = cluster.named(reservation);
  const survivor = cluster.conductors.find((each) => each !== holder)!;
  cluster.machines.backends = [survivor.backendUrl];
  const viaSurvivor = lab.operate(survivor.url);
  async function expectFinishedElsewhere() {
    expect(await viaSurvivor.settled(uuid)).toMatchObject({ provision_state: 'active', last_error: null });
    await lab.expectRunning(machine, image);
  }
  const holderIsAlive = async () => (await viaSurvivor.call('GET', `/v1/conductors/${reservation as string}`)).alive;
  return { machine, uuid, holder, viaSurvivor, answered, expectFinishedElsewhere, holderIsAlive };
}

test("a dead conductor's deploy goes on elsewhere", async () => {
  const { holder, expectFinishedElsewhere, holderIsAlive } = await caughtInTheAct();
  await holder.kill();
  await expectFinishedElsewhere();
  expect(await holderIsAlive()).toBe(false);
});

test('a conductor that was frozen in mid-step does nothing more to the node or its machine', async () => {
  const { machine, uuid, holder, viaSurvivor, answered, expectFinishedElsewhere, holderIsAlive } =
    await caughtInTheAct();
  holder.signal('SIGSTOP');
  answered.open();
  await expectFinishedElsewhere();
  const everything = async () => ({
    node: await viaSurvivor.node(uuid),
    history: await lab.historyOf(viaSurvivor, uuid),
    journal: lab.story(machine),
    commands: machine.bmc.requests.filter((request) => !request.startsWith('GET') && !request.includes('Sessions')),
  });
  const before = await everything();

  holder.signal('SIGCONT');
  await expect.poll(holderIsAlive).toBe(true);
  // A stop waits for every step that is still running.
  expect(await holder.stop()).toBe(0);
  expect(await everything()).toEqual(before);
});

test('SIGTERM hands a node over without waiting for its BMC or for a timeout', async () => {
  const { holder, expectFinishedElsewhere, holderIsAlive } = await caughtInTheAct();
  expect(await holder.stop()).toBe(0);
  expect(await holderIsAlive()).toBe(false);
  await expectFinishedElsewhere();
});

test('a rolling restart fails no node', async () => {
  // A timeout that never passes: only a hand-over can move the work.
  const cluster = await clusterForTest(3, { 'conductor.heartbeat_timeout': 3600, 'agent.boot_restart_grace': 5 });
  const { machines } = await lab.labForTest({ machines: 30 });
  const image = await lab.imageForTest();
  const api = lab.operate(cluster.url);
  const uuids = await Promise.all(machines.map((machine) => lab.makeAvailable(api, machine)));
  await Promise.all(uuids.map((uuid) => api.set(uuid, 'instance_info', image.instanceInfo)));
  for (const { bmc } of machines) bmc.faults.latencyMs = 150;

  for (const [index, conductor] of cluster.conductors.entries()) {
    const batch = uuids.slice(index * 10, index * 10 + 10);
    await Promise.all(batch.map((uuid) => api.start(uuid, 'active')));
    expect(await conductor.stop()).toBe(0);
    await conductor.start();
  }
  for (const uuid of uuids)
    expect(await api.settled(uuid)).toMatchObject({ provision_state: 'active', last_error: null });
  for (const machine of machines) await lab.expectRunning(machine, image);
});
