// Each seed is one machine, whose BMC has a random mix of habits, and whose disk holds an earlier tenant's system.
// It goes through a random life. Only the lab's own state says what has happened:
// - an operation that reports success has had its effect,
// - one that fails says what the BMC did,
// - no start would boot a disk that holds a former tenant's system.
//
//   WROUGHT_HABIT_SEEDS=100-399 npx vitest run test/full/bmc-habits
import { expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { fatalQuirks, type QuirkName, quirkNames } from '../../src/lab/bmc/quirks/index.ts';
import { createVolume, raidDrivePaths } from '../../src/lab/bmc/raid.ts';
import { payloadOffset } from '../../src/lab/practice-image.ts';
import { certify, lastingState } from '../support/certify.ts';
import { clockForTest } from '../support/clock.ts';
import { dice, misbehaving, mishaps } from '../support/habits.ts';
import * as lab from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

const [first = 1, last = first] = (process.env.WROUGHT_HABIT_SEEDS ?? '1-12').split('-').map(Number);
const wave = 12;
const waves = Array.from({ length: Math.ceil((last - first + 1) / wave) }, (_, index) => first + index * wave);

/** In seconds of a clock that runs ten times as fast. */
const settings = {
  ...lab.labSettings,
  'redfish.job_poll_interval': 1,
  'redfish.settle_timeout': 10,
  'redfish.self_test_timeout': 60,
  'redfish.busy_timeout': 20,
  'redfish.boot_mode_config_timeout': 20,
  'redfish.job_timeout': 200,
  'redfish.firmware_update_nic_starting_wait': 3,
  'redfish.firmware_update_validation_interval': 0,
  'conductor.power_state_change_timeout': 20,
  'conductor.soft_power_off_timeout': 20,
};

/** These boot another source than the one that they show, unless the client knows their maker. Others would hide it. */
const needingTheirMaker: QuirkName[] = ['usb-cd', 'resets-enabled', 'service-tag', 'idrac9-cd', 'idrac10-cd'];

function quirksOf({ pick, chance }: ReturnType<typeof dice>): QuirkName[] {
  const usual = quirkNames.filter((name) => !fatalQuirks.includes(name) && !needingTheirMaker.includes(name));
  const chosen: QuirkName[] = [
    ...Array.from({ length: pick([0, 2, 4, 6]) }, () => pick(usual)),
    ...(chance(0.4) ? [pick(['devices-need-power', 'devices-hidden', 'devices-not-ready'] as const)] : []),
    ...(chance(0.25) ? [pick(needingTheirMaker)] : []),
    ...(chance(0.1) ? [pick(fatalQuirks)] : []),
  ];
  // A real iDRAC shows which CD it will boot.
  return chosen.some((name) => name.startsWith('idrac')) ? [...chosen, 'cd-by-attribute'] : chosen;
}

const step = (id: string, args: JsonObject = {}) => ({ interface: id.split('.')[0], step: id.split('.')[1], args });

type Outcome = { operation: string; error?: string };

async function live(url: string, machine: lab.LabMachine, seed: number, firmware: string, outcomes: Outcome[]) {
  const api = lab.operate(url, { pollMs: 400 });
  const random = dice(`${seed}`);
  const { pick, chance } = random;
  const { state } = machine.bmc;
  const [quirks, chosen] = [quirksOf(random), [pick(mishaps), pick(mishaps), pick(mishaps)]];
  const faults = misbehaving(state, `${seed}`, chosen, pick([0.05, 0.15, 0.4]));
  const problems: string[] = [];

  const [old, image] = [lab.randomImage(), await lab.imageForTest()];
  lab.plantImage(machine, { bytes: old });
  createVolume(state, { RAIDType: 'RAID0', Links: { Drives: [{ '@odata.id': raidDrivePaths[0] }] } });
  const holds = (bytes: Buffer) =>
    lab.readDisk(machine, 510, 2).equals(Buffer.of(0x55, 0xaa)) &&
    lab.readDisk(machine, payloadOffset, 64).equals(bytes.subarray(payloadOffset, payloadOffset + 64));
  let isTenants = false;
  // The journal misses a start whose power is cut at once.
  const powerOn = machine.machine.powerOn.bind(machine.machine);
  machine.machine.powerOn = (nextBoot) =>
    powerOn(() => {
      const choice = nextBoot();
      const goesToDisk = choice.device !== 'setup' && !(choice.device === 'cd' && choice.medium);
      if (goesToDisk && (holds(old) || (!isTenants && holds(image.bytes))))
        problems.push("A tenant's disk was booted.");
      return choice;
    });

  const uuid = await lab.makeManageable(api, machine, { inspect_interface: 'redfish' });
  machine.bmc.setQuirks(quirks);
  machine.bmc.faults.intercept = faults.intercept;
  const node = `/v1/nodes/${uuid}`;
  const isIdle = async () =>
    (await api.call<any>('GET', `/wrought/v1/nodes/${uuid}/operations?limit=1`)).operations[0].status !== 'running';
  const idle = () => expect.poll(isIdle, { interval: 400, timeout: 600_000 }).toBe(true);

  /** `effect` throws unless the operation has had it. */
  async function run(operation: string, work: () => Promise<unknown>, effect: () => unknown): Promise<boolean> {
    faults.met.push(`--- ${operation}`);
    const disksBefore = lab.story(machine).filter((event) => event === 'disk').length;
    const error = await work().then(
      () => undefined,
      (thrown: Error) => thrown.message,
    );
    outcomes.push({ operation, error });
    try {
      if (error === undefined) await effect();
      else expect(error).toMatch(/\bBMC\b|did not show within|needs UEFI/);
    } catch (thrown) {
      problems.push(
        `${operation} ${error ? 'failed without a cause' : 'succeeded, but'}: ${(thrown as Error).message}`,
      );
    }
    await idle();
    await faults.catchUp();
    if (!isTenants && lab.story(machine).filter((event) => event === 'disk').length > disksBefore && holds(old))
      problems.push(`${operation} booted a disk.`);
    if (error) faults.met.push(`--- failed: ${error}`);
    await api.call('DELETE', `${node}/maintenance`);
    if (/^(clean|inspect) failed$/.test((await api.node(uuid)).provision_state)) await api.drive(uuid, 'manage');
    return error === undefined;
  }

  async function change(what: string, target: string | boolean) {
    await api.call('PUT', `${node}/states/${what}`, { target });
    await idle();
    const { last_error } = await api.node(uuid);
    if (last_error) throw new Error(last_error);
  }
  const clean = (each: JsonObject) => () => api.drive(uuid, 'clean', { clean_steps: [each] });
  const power = (target: string, isOn: boolean) =>
    run(
      target,
      () => change('power', target),
      () => expect(machine.machine.isOn()).toBe(isOn),
    );

  const onSpare: (() => Promise<unknown>)[] = [
    () => {
      const [boot_device, target] = pick([
        ['pxe', 'Pxe'],
        ['bios', 'BiosSetup'],
        ['disk', 'Hdd'],
      ] as const);
      return run(
        'boot device',
        () => api.call('PUT', `${node}/management/boot_device`, { boot_device, persistent: chance(0.5) }),
        () =>
          expect(state.boot).toMatchObject({
            BootSourceOverrideTarget: target,
            BootSourceOverrideEnabled: expect.not.stringMatching('Disabled'),
          }),
      );
    },
    () => {
      const enabled = !state.secureBoot;
      return run(
        'secure boot',
        () => change('secure_boot', enabled),
        () => expect(state.secureBoot).toBe(enabled),
      );
    },
    () =>
      run(
        'boot mode',
        () => change('boot_mode', 'bios'),
        () => expect(state.boot.BootSourceOverrideMode).toBe('Legacy'),
      ),
    () =>
      run(
        'locator light',
        () => api.call('PUT', `${node}/management/indicators/${machine.hardware.uuid}@system`, { state: 'on' }),
        () => expect(state.indicator).toBe('Lit'),
      ),
    () => {
      const value = pick([1, 2, 3, 4]);
      return run('BIOS', clean(step('bios.apply_configuration', { settings: [{ name: 'BootDelay', value }] })), () =>
        expect(state.bios.changed.BootDelay).toBe(value),
      );
    },
    async () => {
      // A BMC does not say what its defaults are, so a reset that it silently drops can't be noticed.
      if (chosen.includes('ignored') || chosen.includes('idle task') || quirks.includes('drops-first-write')) return;
      state.bios.changed.ProcTurboMode = 'Disabled';
      await run('BIOS reset', clean(step('bios.factory_reset')), () => expect(state.bios.changed).toEqual({}));
    },
    () => run('delete RAID', clean(step('raid.delete_configuration')), () => expect(state.raid?.volumes).toEqual([])),
    async () => {
      const count = state.raid!.volumes.length;
      if (count > 1) return;
      await api.call('PUT', `${node}/states/raid`, { logical_disks: [{ raid_level: '1', size_gb: 10 }] });
      await run('create RAID', clean(step('raid.create_configuration')), () =>
        expect(state.raid?.volumes).toHaveLength(count + 1),
      );
    },
    () =>
      run('firmware', clean(step('firmware.update', { settings: [{ component: 'bios', url: firmware }] })), () =>
        expect(state.firmware.bios).toBe('2.0'),
      ),
    () =>
      run(
        'inspect',
        () => api.drive(uuid, 'inspect'),
        async () => {
          const { inventory } = await api.call<any>('GET', `${node}/inventory`);
          expect(inventory.interfaces).toMatchObject([{ mac_address: machine.hardware.macs[0] }]);
          expect(inventory.disks).not.toEqual([]);
        },
      ),
    async () => {
      if (machine.machine.isOn() || !chance(0.5)) return;
      const before = lastingState(machine);
      await run(
        'certify',
        async () => {
          const { not_put_back } = await certify(url, uuid, { raid: true });
          if (not_put_back.length > 0) throw new Error(not_put_back.join(' '));
        },
        () => expect(lastingState(machine)).toEqual(before),
      );
    },
  ];

  async function tenancy() {
    const erased = async () => expect(await lab.isBootable(machine)).toBe(false);
    if (!(await run('provide', () => api.drive(uuid, 'provide'), erased))) return;
    isTenants = true;
    const runs = () => expect.poll(() => lab.story(machine).at(-1), { timeout: 5000 }).toBe('disk');
    const deployed = () => runs().then(() => lab.expectPayload(machine, image));
    if (await run('deploy', () => lab.deploy(api, uuid, image), deployed)) {
      const starts = () => lab.story(machine).filter((event) => event === 'power-on').length;
      const before = starts();
      await run(
        'reboot',
        () => change('power', 'rebooting'),
        () => expect([starts(), machine.machine.isOn()]).toEqual([before + 1, true]),
      );
      await power(pick(['power off', 'soft power off']), false);
      await power('power on', true);
    }
    isTenants = false;
    await run('undeploy', () => api.drive(uuid, 'deleted'), erased);
  }

  for (let count = 0; count < 4; count++) await pick(onSpare)();
  await tenancy();
  if (process.env.WROUGHT_HABIT_SEEDS)
    console.log(`seed ${seed}`, problems, faults.met.filter((each) => each.startsWith('--- ')).join(' '));
  if (problems.length === 0) return [];
  return [
    [
      `seed ${seed}: ${quirks.join(', ')}; ${chosen.join(', ')}`,
      ...problems,
      ...faults.met.map((each) => each.replace(/http[^"]*iso/, 'URL').slice(0, 400)),
    ].join('\n  '),
  ];
}

test.each(waves)('operations end right or fail with the cause, from seed %i', async (from) => {
  const service = await serviceForTest({ set: settings, env: clockForTest(10) });
  const { machines } = await lab.labForTest({ machines: Math.min(wave, last - from + 1), raid: true });
  const firmware = await lab.imageForTest(Buffer.from('lab-firmware bios 2.0'));
  const outcomes: Outcome[] = [];
  const problems = await Promise.all(
    machines.map((machine, index) => live(service.url, machine, from + index, firmware.url, outcomes)),
  );
  const failed = outcomes.filter(({ error }) => error).length;
  console.log(`${outcomes.length} operations, of which ${failed} failed.`);
  expect(problems.flat().join('\n')).toBe('');
  expect(service.log()).not.toContain('A step has a bug');
  // Neither giving up at once nor a lab without habits would prove anything.
  if (machines.length === wave) expect([failed > 0, failed < outcomes.length / 2]).toEqual([true, true]);
});
