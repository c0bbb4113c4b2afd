// Nothing that hangs can keep a node. Each hang here is for ever, so only an interruption ends it.
import { afterAll, beforeAll, expect, test } from 'vitest';
import * as lab from './support/lab.ts';
import { openService, type TestService } from './support/service.ts';

let service: TestService;
let api: lab.Operator;

beforeAll(async () => {
  service = await openService({ set: { ...lab.labSettings, webserver_connection_timeout: 3600 } });
  api = lab.operate(service.url);
});
afterAll(() => service.close());

async function hangOnNextCall({ bmc }: lab.LabMachine, start: () => Promise<unknown>) {
  const before = bmc.requests.length;
  bmc.faults.condition = 'hung';
  await start();
  await expect.poll(() => bmc.requests.length).toBeGreaterThan(before);
}

test('abort interrupts a call to a hung BMC, and the node can be edited meanwhile', async () => {
  const machine = await lab.machineForTest();
  const uuid = await lab.makeManageable(api, machine);
  await hangOnNextCall(machine, () => api.start(uuid, 'provide'));
  await api.set(uuid, 'extra/note', 'the BMC hangs');
  await api.start(uuid, 'abort');
  expect(await api.settled(uuid)).toMatchObject({
    provision_state: 'clean failed',
    last_error: expect.stringContaining('aborted'),
    extra: { note: 'the BMC hangs' },
  });
});

test('undeploy interrupts a call to a hung BMC', async () => {
  const machine = await lab.machineForTest();
  const uuid = await lab.makeAvailable(api, machine);
  await api.set(uuid, 'instance_info', (await lab.imageForTest()).instanceInfo);
  await hangOnNextCall(machine, () => api.start(uuid, 'active'));
  machine.bmc.faults.condition = undefined;
  expect(await api.drive(uuid, 'deleted')).toMatchObject({ last_error: null });
  expect(lab.story(machine)).not.toContain('disk');
});

test.each([
  ['abort', 'local', 'deploy failed'],
  ['deleted', 'local', 'available'],
  ['abort', 'http', 'deploy failed'],
  ['deleted', 'http', 'available'],
])('%s interrupts a stalled download (source: %s)', async (verb, image_download_source, end) => {
  const machine = await lab.machineForTest();
  const image = await lab.imageForTest(lab.randomImage(16 * 1024 ** 2));
  const uuid = await lab.makeAvailable(api, machine);
  image.stall();
  await api.set(uuid, 'instance_info', { ...image.instanceInfo, image_download_source });
  await api.start(uuid, 'active');
  await expect.poll(() => image.downloads).toBeGreaterThan(0);
  await api.start(uuid, verb);
  expect((await api.settled(uuid)).provision_state).toBe(end);
  expect(await lab.isBootable(machine)).toBe(false);
});
