// BIOS settings, RAID and firmware through the service, on BMCs that keep to the standard and ones that don't.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { problem } from '../../src/lab/bmc/exchange.ts';
import type { QuirkName } from '../../src/lab/bmc/quirks/index.ts';
import { paths } from '../../src/lab/bmc/state.ts';
import { driversForTest, noAbort } from '../support/drivers.ts';
import * as lab from '../support/lab.ts';
import { openService, serviceForTest, type TestService } from '../support/service.ts';

let service: TestService;
let api: lab.Operator;
const quick = {
  job_poll_interval: 0.1,
  settle_timeout: 0.5,
  busy_timeout: 4,
  boot_mode_config_timeout: 1,
  firmware_update_nic_starting_wait: 0.3,
  firmware_update_validation_interval: 0,
};
const quickSettings = Object.fromEntries(Object.entries(quick).map(([name, value]) => [`redfish.${name}`, value]));
beforeAll(async () => {
  service = await openService({ set: { ...quickSettings, 'conductor.automated_clean': false } });
  api = lab.operate(service.url, { pollMs: 200 });
});
afterAll(() => service.close());

const step = (id: string, args: JsonObject = {}) => ({ interface: id.split('.')[0], step: id.split('.')[1], args });
const setBios = (values: JsonObject) =>
  step('bios.apply_configuration', { settings: Object.entries(values).map(([name, value]) => ({ name, value })) });
const starts = (machine: lab.LabMachine) => lab.story(machine).filter((event) => event === 'power-on').length;

async function setUp(quirks: QuirkName[] = []) {
  const machine = await lab.machineForTest({ raid: true, quirks });
  const uuid = await lab.makeManageable(api, machine);
  const listed = async (what: string, key: string, value: string) => {
    const rows = (await api.call<Record<string, JsonObject[]>>('GET', `/v1/nodes/${uuid}/${what}`))[what]!;
    return Object.fromEntries(rows.map((row) => [row[key], row[value]]));
  };
  return {
    machine,
    uuid,
    state: machine.bmc.state,
    clean: (...clean_steps: JsonObject[]) => api.drive(uuid, 'clean', { clean_steps }),
    bios: () => listed('bios', 'name', 'value'),
    firmware: (column = 'current_version') => listed('firmware', 'component', column),
  };
}

describe('BIOS settings', () => {
  test.each<[QuirkName[]]>([
    [[]],
    [['bios-apply-time', 'tasks-vanish', 'bios-answer-lost']],
    [['bios-settings-unlinked', 'refuses-apply-time', 'etag-on-actions']],
    [['idrac10-cd', 'job-queue']],
  ])('are applied in one restart into the agent, and read back, behind %j', async (quirks) => {
    const { machine, uuid, state, clean, bios } = await setUp(quirks);
    expect(await bios()).toMatchObject({ ProcTurboMode: 'Enabled', BootDelay: '5' });
    const wanted = { ProcTurboMode: 'Disabled', BootDelay: '10', QuietBoot: 'False' };
    await clean(setBios({ ...wanted, SetupKey: 'planted-secret' }), setBios(wanted));
    expect(state.bios.changed).toEqual({ ...wanted, BootDelay: 10, QuietBoot: false, SetupKey: 'planted-secret' });
    expect(await bios()).toMatchObject({ ...wanted, QuietBoot: 'false', SetupKey: null });
    expect(lab.story(machine)).toEqual(['power-on', 'agent', 'power-off']);
    expect(state.medium).toBeNull();
    expect(service.log() + (await lab.historyOf(api, uuid))).not.toContain('planted-secret');
    const operations = JSON.stringify(await api.call('GET', `/wrought/v1/nodes/${uuid}/operations`));
    expect(operations).toContain('{"name":"BootDelay","value":"10"},');
    expect(operations).toContain('{"name":"SetupKey","value":"******"}');
    const stored = readdirSync(service.dataDir).filter((name) => /\.(db|sqlite)/.test(name));
    expect(stored).not.toEqual([]);
    for (const name of stored)
      expect(readFileSync(join(service.dataDir, name)).includes('planted-secret'), name).toBe(false);

    await clean(step('bios.factory_reset'));
    expect(await bios()).toMatchObject({ ProcTurboMode: 'Enabled', BootDelay: '5' });
  });

  test('one outside the registry is refused by name, and nothing is staged or restarted', async () => {
    const { machine, state, clean } = await setUp();
    await expect(clean(step('bios.apply_configuration', { settings: [{}] }))).rejects.toMatchObject({ status: 400 });
    await expect(clean(setBios({ BootDelay: 1, ProcTurboMode: 'Off' }))).rejects.toThrow(
      'ProcTurboMode cannot take "Off". It must be one of: Enabled, Disabled.',
    );
    expect(state.bios.pending).toEqual({});
    expect(lab.story(machine)).toEqual([]);
  });

  test('one that the BIOS drops fails the step', async () => {
    const { machine, clean } = await setUp();
    machine.bmc.faults.intercept = (request, pass) =>
      request.method === 'PATCH' && request.path === paths.biosPending ? { status: 204 } : pass(request);
    await expect(clean(setBios({ BootDelay: 1 }))).rejects.toThrow(/do not have the values.*BootDelay/);
  });

  test('a password that the BMC quotes in its refusal is not passed on', async () => {
    const { machine, clean } = await setUp();
    machine.bmc.faults.intercept = (request, pass) =>
      request.method === 'PATCH'
        ? problem(400, 'PropertyValueFormatError', 'The value planted-secret is too weak.')
        : pass(request);
    await expect(clean(setBios({ SetupKey: 'planted-secret' }))).rejects.toThrow('The value ****** is too weak.');
  });

  test('firmware that restarts once more after a change still boots the agent', async () => {
    const { machine, state, clean } = await setUp();
    const repeats: string[] = [];
    state.atStart.push(() => repeats.push(state.boot.BootSourceOverrideEnabled));
    await clean(setBios({ BootDelay: 1 }));
    expect(repeats).toEqual(['Continuous']);
    expect([state.boot.BootSourceOverrideEnabled, lab.story(machine)]).toEqual([
      'Disabled',
      ['power-on', 'agent', 'power-off'],
    ]);
  });

  test('a request that the BMC holds open is no failure', async () => {
    const machine = await lab.machineForTest();
    machine.bmc.faults.intercept = async (request, pass) => {
      const reply = await pass(request);
      return request.method === 'PATCH' ? new Promise<never>(() => {}) : reply;
    };
    const { bios } = driversForTest({ 'redfish.read_timeout': 4 }).redfish(machine.node.driver_info);
    expect(await bios!.stage({ BootDelay: 1 }, [], noAbort)).toBeNull();
    expect(machine.bmc.state.bios.pending).toEqual({ BootDelay: 1 });
  });

  test("disable_ramdisk restarts without the agent, and without an earlier tenant's system", async () => {
    const { machine, uuid, state, bios } = await setUp();
    lab.plantImage(machine, await lab.imageForTest());
    await api.drive(uuid, 'clean', { clean_steps: [setBios({ BootDelay: 1 })], disable_ramdisk: true });
    expect(await bios()).toMatchObject({ BootDelay: '1' });
    expect(lab.story(machine)).toEqual(['power-on', 'power-off']);
    expect(state.boot.BootSourceOverrideEnabled).toBe('Disabled');
  });

  test('the tenant runs after a deploy and a servicing that restart the machine', async () => {
    const [{ machine, uuid, state }, image] = [await setUp(), await lab.imageForTest()];
    await api.drive(uuid, 'provide');
    const deploy_steps = [150, 30, 10].map((priority) => ({ ...setBios({ BootDelay: priority % 59 }), priority }));
    await lab.deploy(api, uuid, image, { deploy_steps });
    await lab.expectRunning(machine, image);
    expect(state.bios.changed).toEqual({ BootDelay: 10 });
    await api.drive(uuid, 'service', { service_steps: [setBios({ BootDelay: 1 })] });
    await lab.expectRunning(machine, image);
    expect(state).toMatchObject({ medium: null, bios: { changed: { BootDelay: 1 } } });
  });
});

describe('RAID', () => {
  const logical_disks = [
    { raid_level: '0', size_gb: 'MAX', number_of_physical_disks: 2 },
    { raid_level: '1', size_gb: 100, is_root_volume: true, volume_name: 'root' },
  ];
  const create = step('raid.create_configuration', { delete_existing: true });

  test.each<[QuirkName[], number]>([
    [[], 0],
    [['raid-on-reset', 'raid-unprepared', 'tasks-start-late'], 3],
    [['raid-on-reset', 'idrac9-cd', 'job-queue'], 2],
    [['devices-need-power'], 1],
    [['devices-hidden'], 1],
    [['devices-not-ready'], 1],
    [['devices-not-ready', 'idrac10-cd', 'job-queue'], 1],
  ])('volumes are created and deleted behind %j', async (quirks, restarts) => {
    const { machine, uuid, state, clean } = await setUp(quirks);
    await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, { logical_disks });
    const node = await clean(create);
    const root = { name: 'root', raid_level: '1', size_gb: 100, physical_disks: ['Bay.0', 'Bay.1'] };
    expect(node.raid_config).toMatchObject({ logical_disks: [root, { raid_level: '0', size_gb: 2000 }] });
    expect(node.properties).toMatchObject({ root_device: { wwn_with_extension: `0x6${'1'.padStart(31, '0')}` } });
    expect(starts(machine)).toBe(restarts);

    const emptied = await clean(step('raid.delete_configuration'));
    expect([state.raid?.volumes, emptied.raid_config]).toEqual([[], {}]);
    expect(emptied.properties).not.toHaveProperty('root_device');
    expect([lab.story(machine).includes('disk'), machine.machine.isOn()]).toEqual([false, false]);
  });

  test.each<[QuirkName[], string | undefined]>([
    [[], undefined],
    [['no-setup'], 'could only boot a disk that is not erased'],
  ])("without the ramdisk, a tenant's disk is not booted to find the volumes, behind %j", async (more, error) => {
    const { machine, uuid, state, clean } = await setUp();
    await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, { logical_disks });
    await clean(create);
    lab.plantImage(machine, await lab.imageForTest());
    machine.bmc.setQuirks(['devices-hidden', ...more]);
    const deleting = api.drive(uuid, 'clean', {
      clean_steps: [step('raid.delete_configuration')],
      disable_ramdisk: true,
    });
    if (error) await expect(deleting).rejects.toThrow(error);
    else await deleting;
    expect(state.raid?.volumes).toHaveLength(error ? 2 : 0);
    expect(lab.story(machine)).toEqual(error ? [] : ['power-on', 'power-off']);
  });

  test('volumes that are not listed while the machine is off, though their drives are, are never taken for deleted', async () => {
    const { machine, uuid, state, clean } = await setUp();
    await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, { logical_disks: [{ raid_level: '1', size_gb: 100 }] });
    await clean(create);
    machine.bmc.faults.intercept = (request, pass) =>
      request.method === 'GET' && request.path.endsWith('/Volumes') && !machine.machine.isOn()
        ? { status: 200, body: { Members: [] } }
        : pass(request);
    await clean(step('raid.delete_configuration'));
    expect([state.raid?.volumes, lab.story(machine)]).toEqual([[], ['power-on', 'agent', 'power-off']]);

    await clean(create);
    const target = {
      logical_disks: [{ raid_level: '1', size_gb: 100, controller: 'RAID', physical_disks: ['Bay.2', 'Bay.3'] }],
    };
    await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, target);
    await expect(clean(create)).rejects.toThrow('volumes that it had left out');
  });

  test('a layout that cannot be built deletes nothing', async () => {
    const { uuid, state, clean } = await setUp();
    await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, { logical_disks });
    await clean(create);
    await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, { logical_disks: [{ raid_level: '1', size_gb: 1001 }] });
    await expect(clean(create)).rejects.toThrow(/No free drives fit.*Bay\.3 \(1000 GiB/);
    expect(state.raid?.volumes).toHaveLength(2);
  });
});

describe('firmware', () => {
  async function entry(component: string, text = `lab-firmware ${component.split(':')[0]} 2.0`) {
    return { component, url: (await lab.imageForTest(Buffer.from(text))).url };
  }
  const update = (...settings: JsonObject[]) => step('firmware.update', { settings });

  test.each<[QuirkName[], string]>([
    [['bmc-restarts', 'tasks-start-late'], paths.simpleUpdate],
    [['form-push-only', 'tasks-vanish'], paths.pushForm],
    [['plain-push-only'], paths.pushPlain],
    [['update-waits-at-starting'], paths.simpleUpdate],
    [['tasks-become-jobs', 'etag-on-actions'], paths.simpleUpdate],
  ])('three components take one restart behind %j', async (quirks, way) => {
    const { machine, state, clean, firmware } = await setUp(quirks);
    const bmcVersions: string[] = [];
    machine.bmc.faults.intercept = (request, pass) => {
      if (request.path === way && (request.headers['if-match'] || !quirks.includes('etag-on-actions')))
        bmcVersions.push(state.firmware.bmc);
      return pass(request);
    };
    await clean(update(await entry('bios'), await entry('nic:1'), await entry('bmc')));
    expect(bmcVersions, 'the BMC goes first, and nothing is sent twice').toEqual(['1.0', '2.0', '2.0']);
    expect(await firmware('last_version_flashed')).toEqual({ bios: '2.0', bmc: '2.0', 'nic:1': '2.0' });
    expect(await firmware('initial_version')).toEqual({ bios: '1.0', bmc: '1.0', 'nic:1': '1.0' });
    expect(starts(machine)).toBe(1);
  });

  test.each<[QuirkName, string, number]>([
    ['lists-update-targets', 'bios', 1],
    ['lists-update-targets', 'bmc', 0],
    ['update-without-task', 'bios', 1],
    ['devices-need-power', 'bios', 1],
    ['devices-need-power', 'nic:1', 2],
  ])('behind %s, %s is updated in %i starts', async (quirk, component, count) => {
    const { machine, clean, firmware } = await setUp([quirk]);
    await clean(update(await entry(component)));
    expect(await firmware('last_version_flashed')).toMatchObject({ [component]: '2.0' });
    expect(starts(machine)).toBe(count);
  });

  test('a wrong checksum or component sends nothing, and a right checksum is pushed', async () => {
    const bios = await entry('bios');
    for (const [settings, error] of [
      [[{ ...bios, checksum: '0'.repeat(64) }], 'sha256 checksum'],
      [[bios, await entry('nic:9')], 'no component nic:9. It has: bios, bmc, nic:1'],
    ] as const) {
      const { state, clean } = await setUp();
      await expect(clean(update(...settings))).rejects.toThrow(error);
      expect(state.tasks).toEqual([]);
    }
    const { clean, firmware } = await setUp();
    await clean(update({ ...bios, checksum: createHash('sha256').update('lab-firmware bios 2.0').digest('hex') }));
    expect(await firmware()).toMatchObject({ bios: '2.0' });
  });

  test('a task that completes with errors is a failure, before any restart', async () => {
    const { machine, clean } = await setUp(['tasks-complete-with-errors']);
    await expect(clean(update(await entry('bios', 'junk')))).rejects.toThrow('completed with errors');
    expect(starts(machine)).toBe(0);
  });

  test('a task that vanishes, with the version unchanged, is a failure', async () => {
    const { machine, clean, firmware } = await setUp();
    machine.bmc.faults.intercept = (request, pass) =>
      request.path.startsWith(paths.tasks) ? problem(404, 'ResourceMissingAtURI', 'Gone.') : pass(request);
    await expect(clean(update(await entry('bios', 'junk')))).rejects.toThrow('job vanished');
    expect(await firmware('last_version_flashed')).toMatchObject({ bios: null });
    expect(machine.machine.isOn(), 'its power is left alone').toBe(true);
  });

  test.each<[QuirkName, string]>([
    ['ignores-updates', 'The version of bios has not changed'],
    ['update-without-task', 'not a firmware image'],
  ])('an update with no task that does nothing is a failure, behind %s', async (quirk, error) => {
    const { clean } = await setUp([quirk]);
    await expect(clean(update(await entry('bios', 'junk')))).rejects.toThrow(error);
  });

  test('an update whose answer is lost is not sent again', async () => {
    const { machine, state, clean } = await setUp();
    machine.bmc.faults.intercept = async (request, pass) => {
      const reply = await pass(request);
      return request.path === paths.simpleUpdate ? { status: 0 } : reply;
    };
    await expect(clean(update(await entry('bios')))).rejects.toThrow('not safe to repeat');
    expect(state.tasks).toHaveLength(1);
  });
});

test.each<QuirkName>(['idrac9-cd', 'idrac10-cd'])('the agent boots behind %s', async (quirk) => {
  const { machine, uuid } = await setUp([quirk]);
  await api.drive(uuid, 'inspect');
  expect(lab.story(machine)).toContain('agent');
});

describe("Dell's job queue", () => {
  test('a stale job fails the boot before any power-on, and a step clears it', async () => {
    const { machine, uuid, state, clean } = await setUp(['idrac10-cd', 'job-queue']);
    state.atStart.push(() => {});
    await expect(clean(setBios({ BootDelay: 1 }))).rejects.toThrow(/job is pending.*management\.clear_job_queue/);
    expect(starts(machine)).toBe(0);
    await api.call('DELETE', `/v1/nodes/${uuid}/maintenance`);
    await api.drive(uuid, 'manage');
    await clean(step('management.clear_job_queue'), setBios({ BootDelay: 1 }));
    expect(state.bios.changed).toEqual({ BootDelay: 1 });
  });

  test('a firmware update does not get in the way of its own restart', async () => {
    const { machine, state, clean } = await setUp(['idrac10-cd', 'job-queue']);
    const { url } = await lab.imageForTest(Buffer.from('lab-firmware bios 2.0'));
    await clean(step('firmware.update', { settings: [{ component: 'bios', url }] }));
    expect([state.firmware.bios, lab.story(machine)]).toEqual(['2.0', ['power-on', 'agent', 'power-off']]);
  });

  test('the CD is chosen by an attribute while a job is pending', async () => {
    const { machine, state, clean } = await setUp(['idrac9-cd', 'job-queue', 'cd-by-attribute']);
    state.atStart.push(() => {});
    await clean(step('deploy.erase_devices_metadata'));
    expect(lab.story(machine)).toEqual(['power-on', 'agent', 'power-off']);
  });

  test('a running job is waited for', async () => {
    const { machine, clean } = await setUp(['idrac9-cd', 'job-queue']);
    let imports = 0;
    machine.bmc.faults.intercept = (request, pass) =>
      request.path.endsWith('ImportSystemConfiguration') && imports++ < 2
        ? problem(503, 'RAC0679', 'A job is running.')
        : pass(request);
    await clean(step('deploy.erase_devices_metadata'));
    expect([imports, starts(machine)]).toEqual([3, 1]);
  });

  test('known_good_state restarts the BMC, waits for it, and clears the queue', async () => {
    const { machine, state, clean } = await setUp(['bmc-restarts', 'job-queue']);
    state.atStart.push(() => {});
    await clean(step('management.known_good_state'));
    expect([state.restarts, state.atStart, starts(machine)]).toEqual([1, [], 0]);
  });

  test('in verification, a BMC without a queue gives only a warning', async () => {
    const override = 'management.known_good_state:10';
    const own = await serviceForTest({
      set: { ...quickSettings, 'conductor.verify_step_priority_override': override },
    });
    const [operator, machine] = [lab.operate(own.url), await lab.machineForTest()];
    const uuid = await lab.makeManageable(operator, machine);
    expect(machine.bmc.state.restarts).toBe(1);
    expect(await lab.historyOf(operator, uuid)).toContain('has no job queue');
  });
});

describe('inspection by a BMC that shows nothing while the machine is off', () => {
  test.each<[QuirkName[], string[]]>([
    [['devices-need-power'], ['power-on', 'power-off']],
    [
      ['devices-hidden', 'no-setup'],
      ['power-on', 'agent', 'power-off'],
    ],
    [[], []],
  ])('behind %j', async (quirks, story) => {
    const machine = await lab.machineForTest({ quirks });
    lab.plantImage(machine, await lab.imageForTest());
    const uuid = await lab.makeManageable(api, machine, { inspect_interface: 'redfish' });
    await api.drive(uuid, 'inspect');
    expect(await api.call('GET', `/v1/nodes/${uuid}/inventory`)).toMatchObject({
      inventory: {
        disks: [{ serial: machine.hardware.disks[0]!.serial }],
        interfaces: [{ mac_address: machine.hardware.macs[0] }],
      },
    });
    expect(lab.story(machine)).toEqual(story);
  });

  test('a scheduled refresh starts no machine, and stores nothing', async () => {
    const own = lab.operate((await serviceForTest({ set: { 'inventory.refresh_interval': 1 } })).url);
    const machine = await lab.machineForTest({ quirks: ['devices-hidden'] });
    const uuid = await lab.makeManageable(own, machine, { inspect_interface: 'redfish' });
    await expect
      .poll(() => machine.bmc.requests.filter((each) => each.endsWith('/Processors')).length)
      .toBeGreaterThan(1);
    await expect(own.call('GET', `/v1/nodes/${uuid}/inventory`)).rejects.toMatchObject({ status: 404 });
    expect(lab.story(machine)).toEqual([]);
  });
});

describe('the boot source', () => {
  test('an override that reads back Disabled fails a cleaning before any power-on', async () => {
    const { machine, clean } = await setUp(['ignores-override']);
    lab.plantImage(machine, await lab.imageForTest());
    await expect(clean(step('deploy.erase_devices_metadata'))).rejects.toThrow(/boot override reads Cd, Disabled/);
    expect(lab.story(machine)).toEqual([]);
  });

  test.each<[QuirkName, string | undefined]>([
    ['forgets-override', undefined],
    ['ignores-secure-boot', 'secure boot state did not show'],
  ])('is confirmed last, and Secure Boot after the start, behind %s', async (quirk, error) => {
    const [{ machine, uuid, state }, image] = [await setUp([quirk]), await lab.imageForTest()];
    await api.drive(uuid, 'provide');
    await api.set(uuid, 'instance_info', { ...image.instanceInfo, capabilities: { secure_boot: 'true' } });
    const deploying = api.drive(uuid, 'active');
    if (error) return expect(deploying).rejects.toThrow(error);
    await deploying;
    await lab.expectRunning(machine, image);
    expect(state).toMatchObject({ secureBoot: true, boot: { BootSourceOverrideEnabled: 'Continuous' } });
  });

  test('a boot mode that never shows fails the deploy', async () => {
    const [{ uuid }, image] = [await setUp(['ignores-boot-mode']), await lab.imageForTest()];
    await api.drive(uuid, 'provide');
    await api.set(uuid, 'properties', { capabilities: 'boot_mode:bios' });
    await expect(lab.deploy(api, uuid, image)).rejects.toThrow('The new boot mode did not show');
  });

  test('one service gives HTTPS to a BMC that needs it, and HTTP to a boot loader', async () => {
    const { machine, clean } = await setUp(['https-media-only']);
    const netbooted = await lab.machineForTest({ netboot: service.machinesUrl });
    const uuid = await lab.makeManageable(api, netbooted);
    const erase = step('deploy.erase_devices_metadata');
    await Promise.all([clean(erase), api.drive(uuid, 'clean', { clean_steps: [erase] })]);
    expect(service.machinesUrl).toMatch(/^http:/);
    for (const each of [machine, netbooted]) expect(lab.story(each)).toEqual(['power-on', 'agent', 'power-off']);
  });
});
