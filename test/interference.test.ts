// Requests, edits and faults that arrive in the middle of other work.

import { afterAll, beforeAll, expect, test } from 'vitest';
import { timestamp } from '../src/base/clock.ts';
import type { JsonObject } from '../src/base/json.ts';
import { prune } from '../src/conductor/retention.ts';
import { noContent } from '../src/lab/bmc/exchange.ts';
import { defaultSettings } from '../src/model/settings/index.ts';
import { withStore } from '../src/server/open.ts';
import { fakeNode } from './support/fakes.ts';
import { fetchAsBmc } from './support/http.ts';
import * as lab from './support/lab.ts';
import { openService, serviceForTest, type TestService } from './support/service.ts';

let service: TestService;
let api: lab.Operator;

beforeAll(async () => {
  const set = { 'conductor.allow_provisioning_in_maintenance': false, 'conductor.soft_power_off_timeout': 3600 };
  service = await openService({ set: { ...lab.labSettings, ...set } });
  api = lab.operate(service.url);
});
afterAll(() => service.close());

const power = (uuid: string, target: string) => api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });
const step = (name: string, more?: JsonObject) => ({ interface: 'deploy', step: name, args: {}, ...more });

async function tenant(overrides?: JsonObject) {
  const [machine, image] = [await lab.machineForTest(), await lab.imageForTest()];
  const uuid = await lab.makeManageable(api, machine, overrides);
  lab.plantImage(machine, image);
  await power(uuid, 'power on');
  await api.drive(uuid, 'adopt');
  await lab.expectRunning(machine, image);
  return { machine, image, uuid };
}

test('a shutdown that the tenant ignores gives way to a hard power-off, and to undeploy', async () => {
  const { machine, uuid } = await tenant();
  let asked = 0;
  machine.bmc.faults.intercept = (request, pass) =>
    request.body?.ResetType === 'GracefulShutdown' && ++asked ? noContent : pass(request);
  await power(uuid, 'soft power off');
  await expect.poll(() => asked).toBe(1);
  await power(uuid, 'power off');
  await expect.poll(() => api.node(uuid)).toMatchObject({ power_state: 'power off', target_power_state: null });

  await power(uuid, 'power on');
  await power(uuid, 'soft rebooting');
  await expect.poll(() => asked).toBe(2);
  expect(await api.drive(uuid, 'deleted')).toMatchObject({ target_power_state: null, last_error: null });
  expect(await lab.historyOf(api, uuid)).toContain('was dropped, because undeploy came after it');
});

test('a step that must not be interrupted keeps its power, and the abort that follows it cleans up', async () => {
  const [machine, image] = [await lab.machineForTest(), await lab.imageForTest(lab.randomImage(16 * 1024 ** 2))];
  const uuid = await lab.makeAvailable(api, machine);
  const release = image.stall();
  await api.set(uuid, 'instance_info', { ...image.instanceInfo, image_download_source: 'http' });
  await api.start(uuid, 'active');
  await expect
    .poll(() => api.node(uuid))
    .toMatchObject({ provision_state: 'wait call-back', deploy_step: { step: 'write_image' } });
  // Only a site's own steps are of this kind, so the stalled write stands in for one.
  await withStore({ dataDir: service.dataDir }, (store) =>
    store.transaction(async (tx) => {
      const { steps, cursor, uuid: id } = (await tx.operations.find({ node_uuid: uuid, status: 'running' }))!;
      const inBand = { abortable: false, rebootAfter: false };
      await tx.operations.update(id, { steps: steps.with(cursor, { ...steps[cursor]!, inBand }) });
    }),
  );
  await expect(power(uuid, 'power off')).rejects.toThrow(/409 .*must not be interrupted/);
  await expect(api.start(uuid, 'deleted')).rejects.toThrow(/409 .*must not be interrupted/);
  await api.start(uuid, 'abort');
  release();
  expect((await api.settled(uuid)).last_error).toContain('aborted after step deploy.write_image');
  await expect.poll(() => [machine.machine.isOn(), machine.bmc.state.medium]).toEqual([false, null]);
});

test('abort gives the machine back to its tenant when servicing failed after the agent had gone', async () => {
  const { machine, image, uuid } = await tenant();
  machine.bmc.faults.intercept = (request, pass) =>
    request.body?.ResetType === 'ForceOff' && lab.story(machine).includes('agent') ? { status: 400 } : pass(request);
  await expect(
    api.drive(uuid, 'service', { service_steps: [step('inject_files', { args: { files: [] } })] }),
  ).rejects.toThrow('service failed');
  expect(lab.story(machine).at(-1)).toBe('agent');
  machine.bmc.faults.intercept = undefined;
  await api.start(uuid, 'abort');
  expect((await api.settled(uuid)).provision_state).toBe('active');
  await lab.expectRunning(machine, image);
});

test('a held node cannot be pointed at another machine', async () => {
  const uuid = await fakeNode(api, ['manage']);
  await api.start(uuid, 'clean', { clean_steps: [step('hold')] });
  expect((await api.settled(uuid)).provision_state).toBe('clean hold');
  await expect(api.set(uuid, 'driver_info/redfish_address', 'bmc.invalid')).rejects.toThrow(/409 .*"clean hold"/);
  await api.set(uuid, 'driver_info/redfish_password', 'mended');
});

test('the agent that fast track kept is not taken for that of the machine which the node means next', async () => {
  const [first, second] = (await lab.labForTest({ machines: 2 })).machines;
  const uuid = await lab.makeAvailable(api, first!, { driver_info: { ...first!.node.driver_info, fast_track: true } });
  await api.set(uuid, 'driver_info', { ...second!.node.driver_info, fast_track: true });
  const image = await lab.imageForTest();
  await lab.deploy(api, uuid, image);
  await lab.expectRunning(second!, image);
  expect(await lab.isBootable(first!)).toBe(false);
});

test('a change that was meant for one machine does not reach the one that the node means next', async () => {
  const [first, second] = (await lab.labForTest({ machines: 2 })).machines;
  const uuid = await lab.makeManageable(api, first!);
  first!.bmc.faults.condition = 'failing';
  await api.call('PUT', `/v1/nodes/${uuid}/states/boot_mode`, { target: 'bios' });
  await api.set(uuid, 'driver_info', second!.node.driver_info);
  // Changes run in order, so the first is over when this one is.
  await power(uuid, 'power on');
  await expect.poll(() => api.node(uuid)).toMatchObject({ power_state: 'power on', boot_mode: 'uefi' });
  expect(second!.bmc.state.boot.BootSourceOverrideMode).toBe('UEFI');
});

test('a node that waits for a worker says so, and its abort needs none', async () => {
  const own = lab.operate(
    (await serviceForTest({ set: { 'conductor.workers_pool_size': 1, 'fake.power_delay': 3600 } })).url,
  );
  const [busy, aborted, next] = [await fakeNode(own), await fakeNode(own), await fakeNode(own)];
  const activity = async (uuid: string) => JSON.stringify((await own.node(uuid)).driver_internal_info);
  for (const uuid of [busy, aborted, next]) await own.start(uuid, 'manage');
  await expect.poll(() => activity(next)).toContain('workers_pool_size');
  await own.start(aborted, 'abort');
  expect((await own.settled(aborted)).provision_state).toBe('enroll');
  await own.start(busy, 'abort');
  await expect.poll(async () => (await own.node(next)).reservation).not.toBeNull();
  expect(await activity(next)).not.toContain('workers_pool_size');
});

test("undeploy leaves another node's tenant running, even if this node has one too", async () => {
  const [one, other] = [await tenant(), await tenant()];
  await api.set(one.uuid, 'driver_info', other.machine.node.driver_info);
  await expect(api.drive(one.uuid, 'deleted')).rejects.toThrow(other.machine.node.name);
  expect(lab.story(other.machine)).toEqual(['power-on', 'disk']);
});

test('where maintenance bars provisioning, the cleaning that follows an undeploy erases nothing', async () => {
  const { machine, image, uuid } = await tenant();
  await api.call('PUT', `/v1/nodes/${uuid}/maintenance`, { reason: 'keep the evidence' });
  await expect(api.drive(uuid, 'deleted')).rejects.toThrow(/clean failed: The node is in maintenance/);
  expect(await lab.isBootable(machine)).toBe(true);
  lab.expectPayload(machine, image);
});

test("no deploy step can boot the agent after it has made way for the tenant's system", async () => {
  const uuid = await lab.makeAvailable(api, await lab.machineForTest(), { automated_clean: false });
  const deploy_steps = [step('write_image', { priority: 30 })];
  await expect(lab.deploy(api, uuid, await lab.imageForTest(), { deploy_steps })).rejects.toThrow(/400 .*41 to 99/);
});

test('retention spares the operation whose CD a tenant runs from', async () => {
  const machine = await lab.machineForTest();
  const uuid = await lab.makeAvailable(api, machine, { deploy_interface: 'ramdisk', automated_clean: false });
  await api.set(uuid, 'instance_info', { boot_iso: (await lab.imageForTest(Buffer.from('live'), 'live.iso')).url });
  await api.drive(uuid, 'active');
  const leftAfterAYear = () =>
    withStore({ dataDir: service.dataDir }, async (store) => {
      const finished_at = timestamp(Date.now() - 365 * 86_400_000);
      await store.transaction((tx) => tx.operations.updateWhere({ node_uuid: uuid }, { finished_at }));
      await prune(store, defaultSettings);
      return store.operations.count({ node_uuid: uuid });
    });
  await leftAfterAYear();
  expect(await (await fetchAsBmc(await lab.insertedMedium(machine))).text()).toBe('live');
  await api.drive(uuid, 'deleted');
  expect(await leftAfterAYear()).toBe(0);
});
