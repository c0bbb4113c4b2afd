// A hundred simulated machines at once, on one service with SQLite.
import { expect, test } from 'vitest';
import * as lab from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

async function hundredReady() {
  const service = await serviceForTest({ set: { ...lab.labSettings, ...lab.crowdSettings } });
  const api = lab.operate(service.url, { pollMs: 1000 });
  const { machines } = await lab.labForTest({ machines: 100 });
  const image = await lab.imageForTest(lab.randomImage(4 * 1024 ** 2));
  const uuids = await Promise.all(machines.map((machine) => lab.makeAvailable(api, machine)));
  await Promise.all(uuids.map((uuid) => api.set(uuid, 'instance_info', image.instanceInfo)));

  async function expectAllRunning() {
    for (const uuid of uuids)
      expect(await api.settled(uuid)).toMatchObject({ provision_state: 'active', last_error: null });
    for (const machine of machines) await lab.expectRunning(machine, image);
  }
  return {
    service,
    machines,
    deployAll: () => Promise.all(uuids.map((uuid) => api.start(uuid, 'active'))),
    expectAllRunning,
  };
}

test('a hundred machines deploy at once, and each disk holds the image', async () => {
  const { deployAll, expectAllRunning } = await hundredReady();
  await deployAll();
  await expectAllRunning();
});

test('all hundred become active though the service is killed in the middle, twice', async () => {
  const { service, machines, deployAll, expectAllRunning } = await hundredReady();
  // A fifth of them read their CD only once the service is dead; that also keeps the kill in the middle.
  const selfTest = lab.gate();
  for (const machine of machines.slice(80)) machine.faults.selfTest = () => selfTest.passed;
  const atOnce = { interval: 5 };
  const haveBooted = (into: string, times: number) => () =>
    machines.filter((machine) => lab.story(machine).filter((event) => event === into).length >= times).length;

  await deployAll();
  await expect.poll(haveBooted('agent', 2), atOnce).toBeGreaterThan(30);
  await service.kill();
  selfTest.open();
  expect(haveBooted('disk', 1)()).toBeLessThan(100);
  await service.start();
  await expect.poll(haveBooted('disk', 1), atOnce).toBeGreaterThan(10);
  await service.kill();
  await service.start();
  await expectAllRunning();
});
