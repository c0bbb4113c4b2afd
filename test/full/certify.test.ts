// `wrought probe --certify`, its recording, and the lab's replay of it.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { QuirkName } from '../../src/lab/bmc/quirks/index.ts';
import { paths } from '../../src/lab/bmc/state.ts';
import type { Certification } from '../../src/model/certification.ts';
import { certify, impatientSettings, lastingState, reportOf, resultsOf } from '../support/certify.ts';
import { commandsFor, fileForTest } from '../support/cli.ts';
import * as lab from '../support/lab.ts';
import { folderForTest, openService, type TestService, wrought } from '../support/service.ts';

let service: TestService;
let api: lab.Operator;
const cli = commandsFor(() => service.url);
beforeAll(async () => {
  service = await openService({ set: { ...impatientSettings, ...lab.labSettings } });
  api = lab.operate(service.url, { pollMs: 100 });
});
afterAll(() => service.close());

/** Its disk holds an earlier tenant's system. */
async function spare(quirks: QuirkName[] = [], options: Parameters<typeof lab.machineForTest>[0] = { raid: true }) {
  const machine = await lab.machineForTest({ quirks, ...options });
  const image = { bytes: lab.randomImage() };
  lab.plantImage(machine, image);
  const uuid = await lab.makeManageable(api, machine, options.bmc ? {} : { inspect_interface: 'redfish' });
  const before = lastingState(machine);
  async function expectAsBefore(provision_state = 'manageable') {
    expect(lastingState(machine)).toEqual(before);
    expect(lab.story(machine)).not.toContain('disk');
    lab.expectPayload(machine, image);
    expect(await api.node(uuid)).toMatchObject({ provision_state, maintenance: false, power_state: 'power off' });
  }
  return { machine, uuid, name: machine.node.name, state: machine.bmc.state, before, expectAsBefore };
}

const withResult = (report: Certification, wanted: string) =>
  report.checks.filter(({ result }) => result === wanted).map(({ name }) => name);
const summary = ({ checks }: Certification) =>
  checks.map(({ name, result, way, failed_ways }) => [name, result, way, failed_ways.length]);
const failures = (report: Certification) => report.checks.filter(({ result }) => result === 'failed');
const writesOf = ({ bmc }: lab.LabMachine) => bmc.requests.filter((each) => !/^GET|Sessions/.test(each));

describe('a certification', () => {
  test('asks first, tries every operation, and puts the machine back', async () => {
    const { machine, name, state, before, expectAsBefore } = await spare();
    Object.assign(state, { assetTag: 'rack 12', indicator: 'Blinking' });
    Object.assign(state.boot, { BootSourceOverrideTarget: 'Pxe', BootSourceOverrideEnabled: 'Continuous' });
    const own = { path: `${paths.volumes}/9`, name: 'data', type: 'RAID0', bytes: 2 ** 30 };
    state.raid!.volumes.push({ ...own, drives: [`${paths.raid}/Drives/Bay.0`] });
    Object.assign(before, lastingState(machine));

    const asked = await cli.run(`probe --certify ${name} --raid`);
    expect([asked.status, writesOf(machine)]).toEqual([3, []]);
    expect(asked.stderr).toMatch(/WHAT THOSE DRIVES HOLD IS LOST[^]*Add --yes/);

    const printed = await cli.ok(`probe --certify ${name} --raid --yes`);
    expect(printed).toMatch(/^boot device pxe +works +[\d.]+ s +PATCH of the changed properties/m);
    expect(printed).toMatch(/^RAID change +works .* Made RAID 0 of Bay\.1/m);
    const report = await reportOf(service.url, name);
    expect(failures(report)).toEqual([]);
    expect(withResult(report, 'accepted')).toEqual(['NMI', 'restart']);
    expect(withResult(report, 'skipped')).toEqual(['firmware update']);
    expect([state.interrupts, state.raid?.made, lab.story(machine).includes('agent')]).toEqual([1, 1, false]);
    await expectAsBefore();
    await expect.poll(() => machine.bmc.sessions.open).toBeLessThanOrEqual(1);
  });

  test('goes on after a failure, names it, and leaves RAID alone unless asked', async () => {
    const { name, state, expectAsBefore } = await spare(['ignores-secure-boot', 'ignores-partial-override']);
    const { status, stdout } = await cli.run(`probe --certify ${name} --yes --json`);
    const report: Certification = JSON.parse(stdout);
    expect([status, report.ok, state.raid?.made]).toEqual([1, false, 0]);
    expect(failures(report)).toMatchObject([{ name: 'secure boot', message: expect.stringContaining('even in a') }]);
    expect(resultsOf(report)).toMatchObject({ 'BIOS change': 'works', 'RAID change': 'skipped', 'put back': 'works' });
    expect(report.checks.find((each) => each.name === 'boot device disk')).toMatchObject({
      way: 'PATCH of all properties',
      failed_ways: [{ way: 'PATCH of the changed properties' }],
    });
    await expectAsBefore();
  });

  test('starts no machine that could only boot its disk, and uses the agent once that is erased', async () => {
    const { machine, uuid, expectAsBefore } = await spare(['no-setup', 'changes-after-reboot']);
    expect((await certify(service.url, uuid)).checks).toContainEqual(
      expect.objectContaining({
        name: 'power on',
        result: 'skipped',
        message: expect.stringContaining('ramdisk build'),
      }),
    );
    expect(lab.story(machine)).toEqual([]);
    await expectAsBefore();

    await api.drive(uuid, 'provide');
    const before = lastingState(machine);
    const report = await certify(service.url, uuid);
    expect(failures(report)).toEqual([]);
    expect(report.checks.find(({ name }) => name === 'boot mode')?.message).toBe('Set to "bios", after a restart.');
    expect(lastingState(machine)).toEqual(before);
    expect(await api.node(uuid)).toMatchObject({ provision_state: 'available', target_provision_state: null });
  });

  test('works over IPMI, and is replayed', async () => {
    const { uuid, expectAsBefore } = await spare([], { bmc: 'ipmi' });
    const report = await certify(service.url, uuid, { record: true });
    // ipmi_sim can't send one.
    expect(failures(report)).toMatchObject([{ name: 'NMI', message: expect.stringContaining('Invalid data field') }]);
    expect(withResult(report, 'works')).toEqual(
      expect.arrayContaining(['boot device pxe', 'power on', 'console', 'shut down', 'power off', 'put back']),
    );
    await expectAsBefore();

    const recording = await api.call('GET', `/wrought/v1/nodes/${uuid}/certifications/last/recording`);
    const played = await lab.machineForTest({ replay: fileForTest('ipmi.json', JSON.stringify(recording)) });
    const again = await certify(service.url, await lab.makeManageable(api, played));
    const butConsole = (each: Certification) =>
      summary(each).filter(([name]) => name !== 'console' && name !== 'inventory');
    expect(butConsole(again)).toEqual(butConsole(report));
  });

  /** Holds back the answer to the request that changes the BIOS. */
  function holdBiosChange({ bmc }: lab.LabMachine) {
    const [reached, held] = [lab.gate(), lab.gate()];
    bmc.faults.intercept = async (request, pass) => {
      const reply = await pass(request);
      if (request.method === 'PATCH' && request.path === paths.biosPending) await (reached.open(), held.passed);
      return reply;
    };
    return { reached: reached.passed, release: held.open };
  }

  test('holds its node, and puts everything back after Ctrl-C', async () => {
    const { machine, uuid, name, expectAsBefore } = await spare();
    const { reached, release } = holdBiosChange(machine);
    const command = cli.start(`probe --certify ${name} --yes`);
    await reached;
    await expect(api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power on' })).rejects.toThrow('cleaning');
    await expect(api.drive(uuid, 'provide')).rejects.toThrow('cleaning');
    command.child.kill('SIGINT');
    await expect.poll(() => lab.historyOf(api, uuid)).toContain('abort was requested');
    release();
    expect(await command.status).toBe(1);
    const report = await reportOf(service.url, uuid);
    expect([report.status, report.checks.slice(-2).map((each) => each.name)]).toEqual([
      'aborted',
      ['BIOS change', 'put back'],
    ]);
    await expectAsBefore();
  });

  test('goes on after a crash of the service', async () => {
    const { machine, name, expectAsBefore } = await spare();
    const { reached, release } = holdBiosChange(machine);
    const command = cli.start(`probe --certify ${name} --yes`);
    await reached;
    await service.kill();
    release();
    await service.start();
    expect(await command.status, command.output()).toBe(0);
    await expectAsBefore();
  });

  test('names what it cannot put back, and sets the node aside', async () => {
    const { machine, uuid } = await spare();
    machine.bmc.faults.intercept = (request, pass) =>
      request.body?.IndicatorLED === 'Off' ? { status: 400 } : pass(request);
    const report = await certify(service.url, uuid);
    expect(report).toMatchObject({ ok: false, not_put_back: [expect.stringMatching(/^locator light: .*HTTP 400/)] });
    expect(await api.node(uuid)).toMatchObject({ provision_state: 'manageable', maintenance: true });
  });
});

describe('a machine that is not spare', () => {
  type Spare = Awaited<ReturnType<typeof spare>>;
  const set = (field: string, value: string | boolean) => (each: Spare) => api.set(each.uuid, field, value);
  test.each<[string, (each: Spare) => Promise<unknown>]>([
    ['it has a tenant', ({ uuid }) => api.drive(uuid, 'adopt')],
    ['reserved for an instance', set('instance_uuid', crypto.randomUUID())],
    ['leased to a project', set('lessee', 'them')],
    ['wrought unlock', ({ uuid }) => api.call('PUT', `/wrought/v1/nodes/${uuid}/lock`, {})],
    ['it has an allocation', ({ uuid }) => allocate(uuid)],
    [
      'another node of the same machine',
      async ({ machine }) => {
        const twin = { ...machine, hardware: { ...machine.hardware, macs: [] } };
        await api.drive(await lab.makeManageable(api, twin, { name: null }), 'adopt');
      },
    ],
  ])('is refused: %s', async (reason, occupy) => {
    const each = await spare();
    await occupy(each);
    each.machine.bmc.requests.length = 0;
    const starting = api.call('POST', `/wrought/v1/nodes/${each.uuid}/certifications`, { confirm: true });
    await expect(starting).rejects.toThrow(reason);
    expect(writesOf(each.machine)).toEqual([]);
  });

  async function allocate(uuid: string) {
    await api.set(uuid, 'resource_class', 'spare');
    await api.drive(uuid, 'provide');
    await api.call('POST', '/v1/allocations', { resource_class: 'spare', candidate_nodes: [uuid] });
    await expect.poll(async () => (await api.node(uuid)).allocation_uuid).not.toBeNull();
  }

  test('is left running, though the service takes it to be off', async () => {
    const { machine, uuid } = await spare();
    await machine.machine.powerOn(() => ({ device: 'disk', mode: 'uefi', medium: null }));
    const report = await certify(service.url, uuid);
    expect(failures(report)).toMatchObject([{ name: 'sign-in', message: expect.stringContaining('machine is on') }]);
    expect([machine.machine.isOn(), writesOf(machine), withResult(report, 'works')]).toEqual([true, [], []]);
  });

  test('mistakes are refused before anything is changed', async () => {
    const { machine, uuid, name } = await spare();
    await expect(api.call('POST', `/wrought/v1/nodes/${uuid}/certifications`, {})).rejects.toThrow('"confirm": true');
    for (const [words, message] of [
      [`--certify -y ${name} --record ${fileForTest('old.json', '')}`, 'exists'],
      [`--certify -y ${name} --record /no/such/folder/x.json`, 'is missing'],
      [`${name} --record x.json`, 'need --certify'],
    ] as const)
      expect(await cli.run(`probe ${words}`)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
    expect(writesOf(machine)).toEqual([]);
  });
});

describe('a recording', () => {
  test.each<[QuirkName[], string]>([
    [
      ['ignores-partial-override', 'media-by-patch', 'etag-weak', 'devices-need-power', 'ignores-secure-boot'],
      'a.json',
    ],
    [['actions-as-tasks', 'settings-object', 'https-media-only', 'bios-apply-time', 'relative-locations'], 'b.json.gz'],
  ])('of a BMC with %j is replayed with the same report', async (quirks, base) => {
    const { machine, name, state } = await spare(quirks);
    state.assetTag = 'ASSET-4711';
    const file = join(folderForTest(), base);
    const first = await cli.json(`probe --certify ${name} --raid --yes --record ${file}`);
    expect(failures(first).filter((each) => each.name !== 'secure boot')).toEqual([]);
    expect(withResult(first, 'works').length).toBeGreaterThan(20);

    const { hardware, bmc } = machine;
    const text = JSON.stringify(await api.call('GET', `/wrought/v1/nodes/${name}/certifications/last/recording`));
    const own = [bmc.account.password, hardware.serial, hardware.uuid, hardware.disks[0]!.serial, ...hardware.macs];
    for (const value of [...own, 'ASSET-4711', '127.0.0.1', '/boot/', name])
      expect(text.toLowerCase()).not.toContain(value.toLowerCase());
    expect(text).toContain('"ResetType":"ForceOff"');

    const played = await lab.machineForTest({ replay: file });
    const uuid = await lab.makeManageable(api, played);
    expect(summary(await certify(service.url, uuid, { raid: true }))).toEqual(summary(first));
  });

  test('that is none is refused by the lab', async () => {
    const file = fileForTest('x.json', '{"exchanges": []}');
    const { status, stderr } = await wrought(['lab', '--dir', folderForTest(), '--replay', file]);
    expect([status, stderr]).toEqual([1, expect.stringContaining('is not a recording')]);
  });
});
