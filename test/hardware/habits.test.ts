// Habits of real BMCs that end in a particular error, or a particular way of writing.
import { describe, expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { TransientError } from '../../src/base/retry.ts';
import type { WriteReport } from '../../src/base/write-report.ts';
import { hardwareDifferences } from '../../src/inspection/differences.ts';
import { problem } from '../../src/lab/bmc/exchange.ts';
import type { QuirkName } from '../../src/lab/bmc/quirks/index.ts';
import { paths } from '../../src/lab/bmc/state.ts';
import { defaultSettings } from '../../src/model/settings/index.ts';
import { clockForTest } from '../support/clock.ts';
import { driversForTest, failureOf, noAbort } from '../support/drivers.ts';
import { machineForTest, story } from '../support/lab.ts';

const iso = 'http://127.0.0.1:1/boot.iso';
const pxe = { device: 'pxe', persistent: false };

async function setUp(quirks: QuirkName[], info: JsonObject = {}) {
  const machine = await machineForTest({ quirks, raid: true });
  const drivers = driversForTest({ 'redfish.busy_timeout': 1.2, 'conductor.power_state_change_timeout': 1 });
  const node = drivers.node('redfish', { ...machine.node.driver_info, ...info }, { raid_interface: 'redfish' });
  const reports: WriteReport[] = [];
  const driver = drivers.bind(node, undefined, (report) => reports.push(report));
  return { machine, bmc: machine.bmc, drivers, node, reports, ...driver };
}

describe('a write is reported with the way that worked', () => {
  test.each<[QuirkName[], string, number]>([
    [[], 'PATCH of the changed properties', 0],
    [['ignores-partial-override'], 'PATCH of all properties', 1],
    [['settings-object-bare'], 'PATCH of the changed properties in the settings object', 3],
    [['pxe-as-boot-next'], 'PATCH of the changed properties', 0],
  ])('a boot override behind %j', async (quirks, way, failures) => {
    const { bmc, management, reports } = await setUp(quirks);
    expect(await management.setBootDevice(pxe, noAbort)).toEqual(pxe);
    expect(await management.readBootDevice(noAbort)).toEqual(pxe);
    expect(bmc.state.boot).toMatchObject({ BootSourceOverrideTarget: 'Pxe', BootSourceOverrideEnabled: 'Once' });
    expect(reports).toMatchObject([{ what: 'set the boot device to Pxe', result: 'confirmed', way }]);
    expect(reports[0]!.failures).toHaveLength(failures);
  });

  test.each<[QuirkName, string]>([
    ['actions-as-tasks', 'InsertMedia of Cd with Image'],
    ['media-by-patch', 'PATCH of Cd with Image, Inserted'],
    ['media-by-bare-patch', 'PATCH of Cd with Image'],
    ['media-by-vmm-control', 'VmmControl of Cd with Image, VmmControlType'],
    ['drops-first-write', 'InsertMedia of Cd with Image, Inserted, WriteProtected'],
  ])('a medium behind %s', async (quirk, way) => {
    const { bmc, management, reports } = await setUp([quirk]);
    await management.media!.insert('cdrom', iso, noAbort);
    expect([bmc.state.medium, reports]).toMatchObject([iso, [{ result: 'confirmed', way }]]);
  });

  test('Secure Boot that shows only after a restart is accepted, not confirmed', async () => {
    const { management, reports } = await setUp(['changes-after-reboot']);
    await management.setSecureBoot!(true, noAbort);
    expect(reports).toMatchObject([{ result: 'accepted' }]);
  });
});

describe('a write that has no effect', () => {
  test('a failed task gives its message, and nothing is sent again', async () => {
    const { bmc, power, management, reports } = await setUp(['action-tasks-fail']);
    for (const call of [
      () => power.request('power on', 'hard', noAbort),
      () => management.media!.insert('cdrom', iso, noAbort),
      () => management.injectNmi!(noAbort),
    ]) {
      const error = await failureOf(call());
      expect(error.message).toContain('failed: The backplane does not answer.');
      expect(error).not.toBeInstanceOf(TransientError);
    }
    expect(bmc.state.tasks).toHaveLength(3);
    expect(reports.map(({ result }) => result)).toEqual(['failed', 'failed', 'failed']);
  });

  test("a task monitor's 500 is its result if it names a cause, though it is given only once", async () => {
    const { bmc, management } = await setUp([]);
    const replies = [problem(500, 'InternalError', 'Oops.'), problem(500, 'CouldNotEstablishConnection', 'No route.')];
    bmc.faults.intercept = (request, pass) => {
      if (request.path.endsWith('InsertMedia')) return { status: 202, headers: { Location: '/taskmon/7' } };
      return (request.path === '/taskmon/7' && replies.shift()) || pass(request);
    };
    await expect(management.media!.insert('cdrom', iso, noAbort)).rejects.toThrow(/task .* failed: .*No route/);
  });

  test.each<[JsonObject, string]>([
    [{ 'Boot@Message.ExtendedInfo': [{ Message: 'It is locked.' }] }, 'It is locked'],
    [
      { Messages: [{ MessageID: 'Base.0.10.PropertyUnknown', MessageArgs: ['Boot'] }] },
      'Base.0.10.PropertyUnknown (Boot)',
    ],
    [{ error: { message: 'See below.' }, '@Message.ExtendedInfo': { Message: 'It is locked.' } }, 'It is locked'],
    [{ error: 'It is locked.' }, 'It is locked'],
  ])('the words of the refusal %j are passed on', async (body, words) => {
    const { bmc, management } = await setUp([]);
    bmc.faults.intercept = (request, pass) => (request.method === 'PATCH' ? { status: 400, body } : pass(request));
    await expect(management.setBootDevice(pxe, noAbort)).rejects.toThrow(`HTTP 400: ${words}.`);
  });

  test('an ignored power request fails', async () => {
    const { machine, power } = await setUp(['ignores-power']);
    await expect(power.request('power on', 'hard', noAbort)).rejects.toThrow('did not reach "power on" within 1 s');
    expect(story(machine)).toEqual([]);
  });

  test('the remark in an answer of 200 is passed on', async () => {
    const { bmc, management } = await setUp([]);
    const remark = { '@Message.ExtendedInfo': [{ Message: 'Lockdown mode is on.' }] };
    bmc.faults.intercept = (request, pass) =>
      request.method === 'PATCH' ? { status: 200, body: remark } : pass(request);
    await expect(management.setBootDevice(pxe, noAbort)).rejects.toThrow(
      'None, Disabled, UEFI. It said: Lockdown mode is on.',
    );
    const [{ name }] = (await management.indicators!.list(noAbort)) as [never];
    await expect(management.indicators!.set('system', name, 'on', noAbort)).rejects.toThrow('Lockdown mode is on.');
    expect(await management.assetTag!.write('tag', noAbort)).toBe(false);
  });

  test('an override that is always Continuous is taken as that, and cleared by choosing the disk', async () => {
    const { bmc, boot, management } = await setUp(['always-continuous']);
    await boot.prepare(iso, false, noAbort);
    expect(await management.readBootDevice(noAbort)).toEqual({ device: 'cdrom', persistent: true });
    await boot.cleanUp(noAbort);
    expect(bmc.state.boot.BootSourceOverrideTarget).toMatch(/^(None|Hdd)$/);
  });
});

describe('sign-in', () => {
  const signIns = (requests: string[]) => requests.filter((request) => request.startsWith('POST')).length;

  test('a BMC that refuses sessions is asked for one only once, also by later probes', async () => {
    const { bmc, power, drivers, node } = await setUp(['basic-only']);
    expect(await power.read(noAbort)).toBe('power off');
    expect(await drivers.probe(node, false, noAbort)).toMatchObject({ ok: true });
    expect(signIns(bmc.requests)).toBe(1);
  });

  test('a wrong password is tried both ways at first, and then once a call', async () => {
    const { bmc, power, drivers, node } = await setUp([], { redfish_password: 'wrong' });
    const tries = () => bmc.requests.splice(0).filter((request) => request !== `GET ${paths.root}`).length;
    await expect(power.read(noAbort)).rejects.toThrow('refused the sign-in of "admin" with this password');
    expect(tries()).toBe(2);
    for (let call = 0; call < 3; call++) {
      expect(await drivers.probe(node, false, noAbort)).toMatchObject({ ok: false });
      expect(tries()).toBe(1);
    }
  });

  test('a password that must be changed is named, with the way, and leaves no session', async () => {
    const { bmc, power } = await setUp(['password-change-required']);
    await expect(power.read(noAbort)).rejects.toThrow(
      /until the password of "admin" is changed.*PATCH.*\/redfish\/v1\/AccountService\/Accounts\/admin\. .*redfish_password/,
    );
    expect(bmc.sessions).toMatchObject({ opened: 1, open: 0 });
  });

  test('a session and a task with a relative Location are found', async () => {
    const { machine, bmc, power, drivers } = await setUp(['relative-locations', 'actions-as-tasks']);
    await power.request('power on', 'hard', noAbort);
    await drivers.close();
    expect([machine.machine.isOn(), bmc.sessions.opened, bmc.sessions.open]).toEqual([true, 1, 0]);
  });

  test("a first answer may take as long as any other, and the limits are at least Ironic's", async () => {
    expect(defaultSettings).toMatchObject({ 'redfish.connect_timeout': 30, 'redfish.read_timeout': 60 });
    // Limits on I/O are in real time, so this BMC takes 3.3 s.
    clockForTest(6);
    const { node } = await machineForTest({ quirks: ['slow-to-answer'] });
    expect(await driversForTest({ 'redfish.connect_timeout': 1 }).redfish(node.driver_info).power.read(noAbort)).toBe(
      'power off',
    );
  });
});

describe('unknown is not empty', () => {
  test.each<QuirkName>(['devices-need-power', 'devices-hidden', 'devices-not-ready'])('behind %s', async (quirk) => {
    const { raid, firmware, management, inspect } = await setUp([quirk]);
    const unknown = { kind: 'unknown', reason: expect.any(String) };
    expect(await raid!.read(noAbort)).toEqual(unknown);
    expect(await management.readStorage!(noAbort)).toEqual(unknown);
    expect(await firmware!.read(noAbort)).toMatchObject({
      onBoard: [{ name: 'bios' }, { name: 'bmc' }],
      cards: unknown,
    });
    const { inventory, notYet } = await inspect.collect!(noAbort);
    expect([inventory.disks, typeof notYet]).toEqual([undefined, 'string']);
  });

  test.each([
    [
      'an empty list of drives',
      paths.raid,
      { status: 200, body: { Volumes: { '@odata.id': paths.volumes }, Drives: [] } },
    ],
    ['a missing list of volumes', paths.volumes, problem(404, 'ResourceMissingAtURI', 'Not here.')],
    ['a missing controller', paths.raid, problem(404, 'ResourceMissingAtURI', 'Not here.')],
  ])('%s proves nothing while the machine is off', async (_what, path, reply) => {
    const { bmc, raid, power } = await setUp([]);
    expect(await raid!.read(noAbort)).toMatchObject({ kind: 'known' });
    bmc.faults.intercept = (request, pass) => (request.path === path ? reply : pass(request));
    expect(await raid!.read(noAbort)).toMatchObject({ kind: 'unknown' });
    await power.request('power on', 'hard', noAbort);
    expect(await raid!.read(noAbort)).toMatchObject({ kind: 'known' });
  });
});

test("a Dell's serial number is its service tag, and an older inventory does not look swapped", async () => {
  const { machine, inspect, drivers, node } = await setUp(['service-tag']);
  const { serial } = machine.hardware;
  const { inventory } = await inspect.collect!(noAbort);
  expect(inventory.system_vendor).toMatchObject({ serial_number: serial });
  expect(await drivers.probe(node, false, noAbort)).toMatchObject({ system: { serial } });
  const since = (system_vendor: JsonObject) =>
    hardwareDifferences({ inventory: { system_vendor }, plugin_data: {} }, { inventory, plugin_data: {} });
  expect(since({ serial_number: `CN${serial}0`, sku: serial })).toEqual([]);
  expect(since({ serial_number: 'CNOTHER0', sku: 'OTHER' })).toMatchObject([{ part: 'serial number' }]);
});
