// Mistakes and mishaps in provisioning: each must end in an error that says what to do, or be overcome.
import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import * as lab from './support/lab.ts';
import { freePort } from './support/ports.ts';
import { openService, serviceForTest, type TestService } from './support/service.ts';

let service: TestService;
let api: lab.Operator;

beforeAll(async () => {
  service = await openService({ set: lab.labSettings });
  api = lab.operate(service.url);
});
afterAll(() => service.close());

describe('manage', () => {
  test.each([
    ['address', async () => ({ redfish_address: `https://127.0.0.1:${await freePort()}` }), /redfish_address/],
    ['password', async () => ({ redfish_password: 'not-the-password' }), /redfish_password/],
    ['certificate', async () => ({ redfish_verify_ca: undefined }), /certificate.*redfish_verify_ca/s],
    ['system path', async () => ({ redfish_system_id: '/redfish/v1/Systems/7' }), /(?=.*system_id).*Systems\/1/s],
  ])('fails on a wrong %s, says what to set, and works once that is set', async (_, mistake, advice) => {
    const machine = await lab.machineForTest({ tls: true });
    const uuid = await api.enroll(machine, { driver_info: { ...machine.node.driver_info, ...(await mistake()) } });
    await api.start(uuid, 'manage');
    const node = await api.settled(uuid);
    expect(node).toMatchObject({ provision_state: 'enroll', last_error: expect.stringMatching(advice) });
    expect(node.last_error).not.toContain('not-the-password');
    expect(node.last_error).not.toContain(machine.bmc.account.password);

    await api.set(uuid, 'driver_info', machine.node.driver_info);
    expect(await api.drive(uuid, 'manage')).toMatchObject({ last_error: null, power_state: 'power off' });
  });
});

describe('deploy', () => {
  test('a wrong checksum fails with both values, and leaves nothing bootable', async () => {
    const machine = await lab.machineForTest();
    const image = await lab.imageForTest();
    const uuid = await lab.makeAvailable(api, machine);
    const wrong = createHash('sha256').update('another image').digest('hex');
    await api.set(uuid, 'instance_info', { ...image.instanceInfo, image_checksum: wrong });
    await expect(api.drive(uuid, 'active')).rejects.toThrow(
      new RegExp(`^deploy failed(?=.*${wrong}).*${image.sha256}`),
    );
    expect(await lab.isBootable(machine)).toBe(false);

    await lab.deploy(api, uuid, image);
    await lab.expectRunning(machine, image);
  });

  test('an image larger than the disk fails with both sizes, and leaves nothing bootable', async () => {
    const diskBytes = 2 * 1024 ** 2;
    const machine = await lab.machineForTest({ disks: [diskBytes] });
    const image = await lab.imageForTest(lab.randomImage(3 * 1024 ** 2));
    const uuid = await lab.makeAvailable(api, machine);
    await api.set(uuid, 'properties/root_device', { serial: machine.hardware.disks[0]!.serial });
    await expect(lab.deploy(api, uuid, image)).rejects.toThrow(/^deploy failed(?=.*\b4 MiB).*\b2 MiB/);
    expect(await lab.isBootable(machine)).toBe(false);
  });
});

describe('a boot', () => {
  test('whose agent never calls back times out with the last thing seen', async () => {
    const impatient = await serviceForTest({ set: { 'conductor.clean_callback_timeout': 5 } });
    const own = lab.operate(impatient.url);
    const { machines } = await lab.labForTest({ machines: 3 });
    const stages = [/last thing seen was the machine powered on/, /was the medium fetched/, /was its lookup/];
    await Promise.all(
      machines.map(async (machine, stage) => {
        machine.faults.hangsIn = stage === 0 ? 'self-test' : 'kernel';
        const uuid = await lab.makeManageable(own, machine);
        await own.start(uuid, 'provide');
        await lab.insertedMedium(machine);
        if (stage === 2) await own.call('GET', `/v1/lookup?addresses=${machine.hardware.macs[0]}`);
        const node = await own.settled(uuid);
        expect(node).toMatchObject({
          provision_state: 'clean failed',
          last_error: expect.stringMatching(stages[stage]!),
        });
      }),
    );
  });

  test.each(['kill', 'stop'] as const)('that a %s of the service cut off is tried again', async (how) => {
    const restarting = await serviceForTest({ set: { ...lab.labSettings, 'agent.boot_restart_grace': 2 } });
    const own = lab.operate(restarting.url);
    const machine = await lab.machineForTest();
    const uuid = await lab.makeManageable(own, machine);
    const selfTest = lab.gate();
    machine.faults.selfTest = () => selfTest.passed;
    await own.start(uuid, 'provide');
    await expect.poll(async () => (await own.node(uuid)).provision_state).toBe('clean wait');

    await restarting[how]();
    selfTest.open();
    await expect.poll(() => lab.story(machine)).toContain('boot-failed');
    await restarting.start();
    expect((await own.settled(uuid)).provision_state).toBe('available');
    expect(await lab.historyOf(own, uuid)).toContain('Booting it again');
  });
});
