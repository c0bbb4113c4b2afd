// Boot settings through the API, on BMCs that do not take them at once or for good.
import { afterAll, beforeAll, expect, test } from 'vitest';
import * as lab from '../support/lab.ts';
import { openService, type TestService } from '../support/service.ts';

let service: TestService;
let api: lab.Operator;

beforeAll(async () => {
  service = await openService({ set: { 'redfish.busy_timeout': 4 } });
  api = lab.operate(service.url);
});
afterAll(() => service.close());

async function setUp(quirk: string) {
  const machine = await lab.machineForTest({ quirks: [quirk] });
  const uuid = await lab.makeManageable(api, machine);
  const starts = () => lab.story(machine).filter((event) => event === 'power-on').length;
  async function change(what: string, target: string | boolean, shows: object) {
    await api.call('PUT', `/v1/nodes/${uuid}/states/${what}`, { target });
    await expect.poll(() => api.node(uuid)).toMatchObject({ reservation: null, ...shows });
  }
  return { machine, uuid, starts, change };
}

test('a running machine is restarted for a change that needs it, and one that is off only visits its setup', async () => {
  const { machine, starts, change } = await setUp('changes-after-reboot');
  await change('secure_boot', true, { secure_boot: true, power_state: 'power off' });
  expect([lab.story(machine), machine.bmc.state.boot.BootSourceOverrideEnabled]).toEqual([
    ['power-on', 'power-off'],
    'Disabled',
  ]);
  await change('power', 'power on', { power_state: 'power on' });
  await change('secure_boot', false, { secure_boot: false });
  await change('boot_mode', 'bios', { boot_mode: 'bios', last_error: null });
  expect(starts()).toBe(4);
  expect(machine.bmc.state).toMatchObject({ secureBoot: false, boot: { BootSourceOverrideMode: 'Legacy' } });
});

test('a change that a BMC ignores while the machine is off is not reported as made', async () => {
  const { machine, change } = await setUp('no-setup');
  machine.bmc.setQuirks(['no-setup', 'ignores-secure-boot']);
  await change('secure_boot', true, { secure_boot: false, last_error: expect.stringContaining('does not show it') });
  expect(lab.story(machine)).toEqual([]);
});

test('a BMC with no boot mode does not pretend to change it', async () => {
  const { change } = await setUp('no-boot-mode');
  await change('boot_mode', 'bios', { boot_mode: null, last_error: expect.stringContaining('no boot mode to set') });
});

test('a lasting boot device is remembered for a BMC that refuses it', async () => {
  const { machine, uuid } = await setUp('no-continuous');
  const choose = async () => {
    await api.call('PUT', `/v1/nodes/${uuid}/management/boot_device`, { boot_device: 'pxe', persistent: true });
    return (await api.node(uuid)).driver_internal_info;
  };
  expect(await choose()).toHaveProperty('redfish_boot_device', 'pxe');
  machine.bmc.setQuirks([]);
  expect(await choose()).not.toHaveProperty('redfish_boot_device');
});
