// BIOS settings, RAID and firmware through the service, on BMCs that keep to the standard and ones that don't.
import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { problem } from '../../src/lab/bmc/exchange.ts';
import type { QuirkName } from '../../src/lab/bmc/quirks/index.ts';
import { paths } from '../../src/lab/bmc/state.ts';
import { driversForTest, noAbort } from '../support/drivers.ts';
import * as lab from '../support/lab.ts';
import { openService, type TestService } from '../support/service.ts';

let service: TestService;
let api: lab.Operator;
beforeAll(async () => {
  const quick = {
    job_poll_interval: 0.1,
    settle_timeout: 0.5,
    busy_timeout: 4,
    firmware_update_validation_interval: 0,
  };
  const set = Object.fromEntries(Object.entries(quick).map(([name, value]) => [`redfish.${name}`, value]));
  service = await openService({ set: { ...set, 'conductor.automated_clean': false } });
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
  test.each<[QuirkName[]]>([[[]], [['bios-apply-time', 'tasks-vanish', 'bios-answer-lost']]])(
    'are applied in one restart into the agent, and read back, behind %j',
    async (quirks) => {
      const { machine, uuid, state, clean, bios } = await setUp(quirks);
      expect(await bios()).toMatchObject({ ProcTurboMode: 'Enabled', BootDelay: '5' });
      const wanted = { ProcTurboMode: 'Disabled', BootDelay: '10', QuietBoot: 'False' };
      await clean(setBios({ ...wanted, SetupKey: 'planted-secret' }), setBios(wanted));
      expect(state.bios.changed).toEqual({ ...wanted, BootDelay: 10, QuietBoot: false, SetupKey: 'planted-secret' });
      expect(await bios()).toMatchObject({ ...wanted, QuietBoot: 'false', SetupKey: null });
      expect(lab.story(machine)).toEqual(['power-on', 'agent', 'power-off']);
      expect(state.medium).toBeNull();
      expect(service.log() + (await lab.historyOf(api, uuid))).not.toContain('planted-secret');

      await clean(step('bios.factory_reset'));
      expect(await bios()).toMatchObject({ ProcTurboMode: 'Enabled', BootDelay: '5' });
    },
  );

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

  test('disable_ramdisk restarts without the agent', async () => {
    const { machine, uuid, bios } = await setUp();
    await api.drive(uuid, 'clean', { clean_steps: [setBios({ BootDelay: 1 })], disable_ramdisk: true });
    expect(await bios()).toMatchObject({ BootDelay: '1' });
    expect(lab.story(machine)).not.toContain('agent');
    expect(machine.machine.isOn()).toBe(false);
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
  ])('three components take one restart behind %j', async (quirks, way) => {
    const { machine, state, clean, firmware } = await setUp(quirks);
    const bmcVersions: string[] = [];
    machine.bmc.faults.intercept = (request, pass) => {
      if (request.path === way) bmcVersions.push(state.firmware.bmc);
      return pass(request);
    };
    await clean(update(await entry('bios'), await entry('nic:1'), await entry('bmc')));
    expect(bmcVersions, 'the BMC goes first, and nothing is sent twice').toEqual(['1.0', '2.0', '2.0']);
    expect(await firmware('last_version_flashed')).toEqual({ bios: '2.0', bmc: '2.0', 'nic:1': '2.0' });
    expect(await firmware('initial_version')).toEqual({ bios: '1.0', bmc: '1.0', 'nic:1': '1.0' });
    expect(starts(machine)).toBe(1);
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
