// Each way in which the lab's BMC can misbehave, against the calls of a deploy.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { TransientError } from '../../src/base/retry.ts';
import { problem } from '../../src/lab/bmc/exchange.ts';
import { quirkNames as allQuirks, fatalQuirks, type QuirkName } from '../../src/lab/bmc/quirks/index.ts';
import { paths } from '../../src/lab/bmc/state.ts';
import type { Node } from '../../src/model/node.ts';
import { driversForTest, failureOf, noAbort, openDrivers } from '../support/drivers.ts';
import { type Lab, machineForTest, openLab } from '../support/lab.ts';

// habits.test.ts has the ones that are left out.
const quirkNames = allQuirks.filter(
  (name) => ![...fatalQuirks, 'slow-to-answer', 'always-continuous', 'https-media-only'].includes(name),
);
const iso = 'http://127.0.0.1:1/boot.iso';
const lastingDisk = { device: 'disk', persistent: true };

async function setUp(quirks: QuirkName[], fields?: Partial<Node>, settings = {}) {
  const machine = await machineForTest();
  machine.bmc.setQuirks(quirks);
  return { machine, bmc: machine.bmc, ...driversForTest(settings).redfish(machine.node.driver_info, fields) };
}

let lab: Lab;
const drivers = openDrivers({ 'redfish.busy_timeout': 6, 'conductor.power_state_change_timeout': 3 });
beforeAll(async () => void (lab = await openLab({ machines: quirkNames.length })));
afterAll(() => drivers.close().then(() => lab.close()));

// Side by side, since most of their time goes into waiting between tries.
test.concurrent.each(quirkNames)('the calls of a deploy get past %s', async (quirk) => {
  const machine = lab.machines[quirkNames.indexOf(quirk)]!;
  const { bmc } = machine;
  const { power, boot, management } = drivers.redfish(machine.node.driver_info);
  bmc.setQuirks([quirk]);
  let obstacles = 0;
  bmc.faults.intercept = async (request, pass) => {
    const reply = await pass(request);
    if (reply.status === 0 || reply.status >= 400) obstacles++;
    return reply;
  };
  const mode = quirk === 'no-boot-mode' ? 'UEFI' : 'Legacy';
  const override = (target: string, enabled: string) => ({
    BootSourceOverrideTarget: target,
    BootSourceOverrideEnabled: enabled,
    BootSourceOverrideMode: mode,
  });
  bmc.state.medium = iso;

  await management.setBootMode!('bios', noAbort);
  await management.setBootDevice({ device: 'pxe', persistent: false }, noAbort);
  await boot.prepare(iso, false, noAbort);
  expect(bmc.state).toMatchObject({ medium: iso, boot: override('Cd', 'Once') });
  expect(
    bmc.requests.filter((request) => /Eject|Vmm|PATCH .*Cd/.test(request)),
    'the same address is ejected too',
  ).not.toEqual([]);
  await power.request('power on', 'hard', noAbort);
  await power.request('power off', 'hard', noAbort);
  expect(machine.machine.isOn()).toBe(false);

  await boot.cleanUp(noAbort);
  await boot.cleanUp(noAbort);
  await management.setBootDevice({ device: 'pxe', persistent: true }, noAbort);
  const persistent = quirk !== 'no-continuous';
  expect(await management.setBootDevice(lastingDisk, noAbort)).toEqual({ device: 'disk', persistent });
  expect(bmc.state).toMatchObject({ medium: null, boot: override('Hdd', persistent ? 'Continuous' : 'Once') });
  await power.request('power on', 'hard', noAbort);
  expect(machine.machine.isOn()).toBe(true);
  expect(bmc.sessions.open).toBe(quirk === 'basic-only' ? 0 : 1);

  // The others are traps that a careful client never meets.
  const unavoidable =
    /^(drops|passing|refuses-id|tokens|busy|etag-(weak|ref|on|in)|settings-object-(read|bare)|root|basic|media-by-bare|power|whole|no-cont|dud|needs|first|slow|empty)/;
  expect(obstacles > 0, 'whether the BMC had to refuse something').toBe(unavoidable.test(quirk));
});

describe('boot overrides', () => {
  test.each([
    [{ driver_internal_info: { redfish_boot_device: 'disk' } }, 'Hdd'],
    [{ deploy_interface: 'ramdisk', provision_state: 'active' as const }, 'Cd'],
  ])('a choice that cannot last is made again for each start: %j', async (fields, target) => {
    const { bmc, power, management } = await setUp(['no-continuous'], fields);
    const starts: string[] = [];
    bmc.faults.intercept = (request, pass) => {
      if (/^(On|ForceRestart)$/.test(request.body?.ResetType as string))
        starts.push(bmc.state.boot.BootSourceOverrideTarget);
      return pass(request);
    };
    await power.request('power on', 'hard', noAbort);
    await power.reset!(noAbort);
    await management.setBootDevice({ device: 'pxe', persistent: false }, noAbort);
    await power.reset!(noAbort);
    expect(starts).toEqual([target, target, 'Pxe']);
  });

  test('an unknown maker that resets the override to Once is caught by reading back', async () => {
    const { bmc, management } = await setUp(['resets-enabled']);
    bmc.faults.intercept = async (request, pass) => {
      const reply = await pass(request);
      return { ...reply, body: reply.body && { ...reply.body, Manufacturer: 'Rebadged' } };
    };
    await management.setBootDevice({ device: 'pxe', persistent: true }, noAbort);
    await management.setBootDevice(lastingDisk, noAbort);
    await management.setBootMode!('bios', noAbort);
    expect(bmc.state.boot).toMatchObject({ BootSourceOverrideTarget: 'Hdd', BootSourceOverrideEnabled: 'Continuous' });
  });

  test('a BMC that silently makes Continuous into Once is not believed', async () => {
    const { bmc, management } = await setUp([]);
    bmc.faults.intercept = async (request, pass) => {
      const reply = await pass(request);
      if (request.method === 'PATCH') bmc.state.boot.BootSourceOverrideEnabled = 'Once';
      return reply;
    };
    expect(await management.setBootDevice(lastingDisk, noAbort)).toEqual({ device: 'disk', persistent: false });
  });

  test.each([
    [{ Manufacturer: 'Supermicro', Model: 'ARS-111GL-NHR' }, 'Cd'],
    [{ Manufacturer: 'Supermicro' }, 'UsbCd'],
    [{ Manufacturer: 'Rebadged' }, 'UsbCd'],
  ])('where both are listed, %j boots its virtual CD as %s', async (nameplate, target) => {
    const { bmc, management } = await setUp([]);
    const Boot = {
      'BootSourceOverrideTarget@Redfish.AllowableValues': ['Cd', 'UsbCd'],
      BootSourceOverrideTarget: 'None',
    };
    bmc.faults.intercept = async (request, pass) => {
      if (request.method === 'PATCH') return Object.assign(Boot, request.body?.Boot) && { status: 204 };
      const reply = await pass(request);
      return { ...reply, body: reply.body && { ...reply.body, ...nameplate, Boot } };
    };
    await management.setBootDevice({ device: 'cdrom', persistent: false }, noAbort);
    expect(Boot).toMatchObject({ BootSourceOverrideTarget: target, BootSourceOverrideEnabled: 'Once' });
  });

  test('a whole boot change does not undo a mode that waits for the reboot', async () => {
    const { bmc, management } = await setUp(['whole-boot-change', 'changes-after-reboot'], {
      properties: { capabilities: 'boot_mode:bios' },
    });
    await management.setBootMode!('bios', noAbort);
    await management.setBootDevice(lastingDisk, noAbort);
    expect(bmc.state.boot.BootSourceOverrideMode).toBe('Legacy');
  });
});

test('secure boot shows after a reboot, through passing errors, and needs UEFI', async () => {
  const { management, power } = await setUp(['changes-after-reboot']);
  await management.setSecureBoot!(true, noAbort);
  expect(await management.readSecureBoot!(noAbort)).toBe(false);
  await power.request('power on', 'hard', noAbort);
  expect(await management.readSecureBoot!(noAbort)).toBe(true);

  const legacy = await setUp([]);
  await legacy.management.setBootMode!('bios', noAbort);
  await expect(legacy.management.setSecureBoot!(true, noAbort)).rejects.toThrow('needs UEFI');
});

describe('retries', () => {
  test('end at the bound, as an error that may pass', async () => {
    const { bmc, power } = await setUp([], {}, { 'redfish.busy_timeout': 0.3 });
    bmc.faults.intercept = (request, pass) =>
      request.path === paths.reset ? problem(409, 'ActionParameterValueConflict', 'Not yet.') : pass(request);
    const error = await failureOf(power.request('power on', 'hard', noAbort));
    expect(error).toBeInstanceOf(TransientError);
    expect(error.message).toMatch(/HTTP 409: Not yet.*stayed busy/);
  });

  test('a write whose answer is lost is looked at, not sent twice', async () => {
    const { bmc, power, management } = await setUp([]);
    bmc.faults.intercept = async (request, pass) => {
      const reply = await pass(request);
      return request.path.includes('/Actions/') ? { status: 0 } : reply;
    };
    await management.media!.insert('cdrom', iso, noAbort);
    await power.request('power on', 'hard', noAbort);
    await management.media!.eject('cdrom', noAbort);
    expect(await failureOf(management.injectNmi!(noAbort))).toBeInstanceOf(TransientError);
    expect(bmc.state.interrupts).toBe(1);
    expect(bmc.requests.filter((request) => request.includes('/Actions/'))).toHaveLength(4);
  });

  test('a medium that is accepted and never shown is an error', async () => {
    const { bmc, boot } = await setUp([], {}, { 'redfish.busy_timeout': 0.3 });
    bmc.faults.intercept = (request, pass) => (request.path === paths.insertMedia ? { status: 204 } : pass(request));
    await expect(boot.prepare(iso, false, noAbort)).rejects.toThrow(/does not show it.*machines\.url/);
  });

  test('a stale ETag is read again', async () => {
    const { bmc, management } = await setUp(['etag-required']);
    bmc.faults.intercept = (request, pass) => {
      if (request.method === 'PATCH') bmc.state.indicator = 'Lit';
      return request.headers['if-match'] === '*' ? problem(400, 'GeneralError', 'No.') : pass(request);
    };
    expect(await management.setBootDevice(lastingDisk, noAbort)).toEqual(lastingDisk);
  });

  test('a BMC that refuses identity encoding and then weakens its ETags can be written to', async () => {
    const { management } = await setUp(['refuses-identity-encoding', 'compresses', 'etag-required']);
    await management.setBootDevice(lastingDisk, noAbort);
    expect(await management.readBootDevice(noAbort)).toEqual(lastingDisk);
  });
});
