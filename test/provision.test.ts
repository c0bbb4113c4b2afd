// The main job, from enrolled to running an image and back, on simulated machines.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../src/base/spawn.ts';
import * as lab from './support/lab.ts';
import { openService, type TestService } from './support/service.ts';

const GiB = 1024 ** 3;
let service: TestService;
let api: lab.Operator;

beforeAll(async () => {
  service = await openService({ set: lab.labSettings });
  api = lab.operate(service.url);
});
afterAll(() => service.close());

test.each(['uefi', 'bios'] as const)('a machine goes through its whole life in %s mode', async (bootMode) => {
  const machine = await lab.machineForTest({ bootMode });
  const { hardware, bmc } = machine;
  const image = await lab.imageForTest();
  const uuid = await lab.makeManageable(api, machine);

  await api.drive(uuid, 'inspect');
  expect((await api.call('GET', `/v1/nodes/${uuid}/inventory`)).inventory).toMatchObject({
    interfaces: [{ mac_address: hardware.macs[0] }],
    disks: [{ size: 8 * GiB, serial: hardware.disks[0]!.serial }],
    system_vendor: { serial_number: hardware.serial },
    boot: { current_boot_mode: bootMode },
  });

  lab.plantImage(machine, { bytes: lab.randomImage() });
  await api.drive(uuid, 'provide');
  expect(await lab.isBootable(machine)).toBe(false);

  const node = await lab.deploy(api, uuid, image, { configdrive: { meta_data: { hostname: 'tenant-host' } } });
  expect(node).toMatchObject({ power_state: 'power on', target_provision_state: null, last_error: null });
  await lab.expectRunning(machine, image);
  expect(bmc.state.medium).toBeNull();
  const { stdout: table } = await run('sgdisk', ['--verify', '--print', hardware.disks[0]!.path]);
  expect(table).toContain('No problems found');
  const driveStart = Number(/^ +2 +(\d+)/m.exec(table)![1]) * 512;
  expect(lab.readDisk(machine, driveStart, 1024 ** 2).includes('tenant-host'), 'the config drive is there').toBe(true);

  expect(await api.drive(uuid, 'deleted')).toMatchObject({ power_state: 'power off', instance_info: {} });
  expect(await lab.isBootable(machine)).toBe(false);
  const withAgent = ['power-on', 'agent', 'power-off'];
  const [inspect, clean, deploy] = [withAgent, withAgent, [...withAgent, 'power-on', 'disk', 'power-off']];
  expect(lab.story(machine)).toEqual([...inspect, ...clean, ...deploy, ...clean]);
  expect(bmc.sessions.opened).toBe(1);
  expect(service.log()).not.toContain(bmc.account.password);
});

test('with several disks and no hint, the image goes to the smallest of at least 4 GiB', async () => {
  const machine = await lab.machineForTest({ disks: [16 * GiB, 2 * GiB, 4 * GiB, 8 * GiB] });
  const image = await lab.imageForTest();
  await lab.deploy(api, await lab.makeAvailable(api, machine), image);
  await lab.expectRunning(machine, image, 2);
  expect(await Promise.all([0, 1, 3].map((disk) => lab.isBootable(machine, disk)))).toEqual([false, false, false]);
});

test('a rebuild replaces the image', async () => {
  const machine = await lab.machineForTest();
  const uuid = await lab.makeAvailable(api, machine);
  await lab.deploy(api, uuid, await lab.imageForTest());
  const second = await lab.imageForTest();
  await api.set(uuid, 'instance_info', second.instanceInfo);
  expect(await api.drive(uuid, 'rebuild')).toMatchObject({ last_error: null });
  await lab.expectRunning(machine, second);
});
