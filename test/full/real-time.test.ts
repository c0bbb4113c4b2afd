// Machines that take as long as real ones, on a fast clock.
import { expect, test } from 'vitest';
import { sleep, wallNow } from '../../src/base/clock.ts';
import type { JsonObject } from '../../src/base/json.ts';
import type { LabOptions } from '../../src/lab/index.ts';
import { readJournal } from '../../src/lab/kit/journal.ts';
import { clockForTest } from '../support/clock.ts';
import * as lab from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

const minute = 60_000;

async function siteForTest(speed: number, set: JsonObject) {
  const service = await serviceForTest({ env: clockForTest(speed), set: { ...lab.labSettings, ...set } });
  const api = lab.operate(service.url);
  const newMachine = (options: Partial<LabOptions>) =>
    lab.machineForTest({ realTime: true, netboot: service.machinesUrl, ...options });
  const cause = async (uuid: string) =>
    (await api.call<{ cause: string | null }>('GET', `/wrought/v1/nodes/${uuid}/explanation`)).cause;
  return { service, api, newMachine, cause };
}

const cuts = ({ journal }: lab.LabMachine) => readJournal(journal).filter((entry) => 'during' in entry);
const powerStory = (machine: lab.LabMachine) => lab.story(machine).join(' ');

function step(id: string, args: JsonObject = {}) {
  const [owner, name] = id.split('.');
  return { interface: owner!, step: name!, args };
}

type Work = {
  from: 'manageable' | 'available' | 'active';
  verb: string;
  to: string;
  story: string;
  extra?: JsonObject;
};

const [agent, tenant] = ['power-on agent power-off', 'power-on disk'];
const service_steps = [step('deploy.burnin_cpu')];
const inBand: Record<string, Work> = {
  inspect: { from: 'manageable', verb: 'inspect', to: 'manageable', story: agent },
  clean: { from: 'manageable', verb: 'provide', to: 'available', story: agent },
  deploy: { from: 'available', verb: 'active', to: 'active', story: `${agent} ${tenant}` },
  rebuild: { from: 'active', verb: 'rebuild', to: 'active', story: `${agent} ${tenant}` },
  rescue: {
    from: 'active',
    verb: 'rescue',
    to: 'rescue',
    story: 'power-on agent',
    extra: { rescue_password: 'let me in' },
  },
  service: { from: 'active', verb: 'service', to: 'active', story: `${agent} ${tenant}`, extra: { service_steps } },
  teardown: { from: 'active', verb: 'deleted', to: 'available', story: agent },
};

function outOfBand(firmwareUrl: string): Record<string, Work> {
  const cleaning = (only: JsonObject): Work => ({ ...inBand.inspect!, verb: 'clean', extra: { clean_steps: [only] } });
  return {
    bios: cleaning(step('bios.apply_configuration', { settings: [{ name: 'ProcTurboMode', value: 'Disabled' }] })),
    raid: cleaning(step('raid.create_configuration')),
    firmware: cleaning(step('firmware.update', { settings: [{ component: 'bios', url: firmwareUrl }] })),
  };
}

test('every workflow passes, with the service killed during the self-tests', async () => {
  // Real work uses up fast time too. So that a busy host passes, the timeouts are longer unless a speed is given.
  const speed = Number(process.env.REAL_TIME_SPEED ?? 0);
  const phases = ['deploy_callback', 'clean_callback', 'service_callback', 'rescue_callback', 'inspect_wait'];
  const longer = [...phases.map((phase) => `conductor.${phase}_timeout`), 'redfish.self_test_timeout'];
  const { service, api, newMachine } = await siteForTest(
    speed || 60,
    speed ? {} : Object.fromEntries(longer.map((name) => [name, 36_000])),
  );
  const [image, firmware] = [await lab.imageForTest(), await lab.imageForTest(Buffer.from('lab-firmware bios 2.0'))];
  const all = { ...inBand, ...outOfBand(firmware.url) };
  const kinds: [string, Partial<LabOptions>, Record<string, Work>][] = [
    ['boot progress', { quirks: [] }, all],
    ['no boot progress', { quirks: ['no-boot-progress'] }, all],
    ['IPMI', { bmc: 'ipmi' }, inBand],
  ];
  const serviceIsBack = lab.gate();

  async function prepare(name: string, work: Work, options: Partial<LabOptions>, index: number) {
    const raid = name.startsWith('raid') && { raid: true, quirks: [...options.quirks!, 'raid-on-reset'] };
    const machine = await newMachine({ ...options, ...raid, selfTest: [660 + (index % 5) * 60] });
    // A boot that meets no service falls back to its disk, so none may get that far meanwhile.
    machine.faults.selfTest = () => serviceIsBack.passed;
    const driver_info = { ...machine.node.driver_info, agent_burnin_cpu_timeout: 1 };
    const uuid = await lab.makeManageable(api, machine, {
      driver_info,
      rescue_interface: 'agent',
      automated_clean: work.from !== 'available',
    });
    if (raid)
      await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, { logical_disks: [{ raid_level: '1', size_gb: 100 }] });
    if (work.from === 'available') await api.drive(uuid, 'provide');
    else lab.plantImage(machine, image);
    if (work.from !== 'manageable') await api.set(uuid, 'instance_info', image.instanceInfo);
    if (work.from === 'active') await api.drive(uuid, 'adopt');
    return { name, work, machine, uuid };
  }
  const runs = await Promise.all(
    kinds.flatMap(([kind, options, works]) =>
      Object.entries(works).map(([name, work], index) => prepare(`${name}, ${kind}`, work, options, index)),
    ),
  );

  await Promise.all(runs.map(({ uuid, work }) => api.start(uuid, work.verb, work.extra)));
  const stillOff = () => runs.filter(({ machine }) => !machine.machine.isOn()).map(({ name }) => name);
  await expect.poll(stillOff, { timeout: 300_000 }).toEqual([]);
  await service.kill();
  await service.start();
  serviceIsBack.open();

  await Promise.all(
    runs.map(async ({ name, work, machine, uuid }) => {
      const { provision_state, last_error } = await api.settled(uuid);
      expect.soft([provision_state, last_error], name).toEqual([work.to, null]);
      if (provision_state === 'active') await lab.expectRunning(machine, image);
      expect.soft(cuts(machine), name).toEqual([]);
      expect.soft(lab.story(machine).slice(0, -1), name).not.toContain('disk');
      // On a busy host, starting an agent can take ten fast minutes, and that boot is rightly tried again.
      if (speed) expect.soft(powerStory(machine), name).toBe(work.story);
      const { bios, firmware: versions, raid } = machine.bmc.state;
      if (name.startsWith('bios')) expect.soft(bios.changed, name).toEqual({ ProcTurboMode: 'Disabled' });
      if (name.startsWith('firmware')) expect.soft(versions.bios, name).toBe('2.0');
      if (name.startsWith('raid')) expect.soft(raid!.volumes, name).toHaveLength(1);
    }),
  );
});

test('slow boots are explained and spared, and only a dead one is tried again', async () => {
  const set = { 'conductor.clean_callback_timeout': 0, 'conductor.force_power_state_during_sync': true };
  const { api, newMachine, cause } = await siteForTest(120, set);

  /** Its self-test outlasts the timeout of an inspection. */
  async function tooSlow(options: Partial<LabOptions>, said: RegExp) {
    const machine = await newMachine({ ...options, selfTest: [2400] });
    lab.plantImage(machine, await lab.imageForTest());
    const uuid = await lab.makeManageable(api, machine);
    await expect(api.drive(uuid, 'inspect')).rejects.toThrow(said);
    await expect.poll(() => machine.machine.isOn()).toBe(false);
    expect(cuts(machine)).toEqual([]);
    expect(lab.story(machine), JSON.stringify(readJournal(machine.journal))).not.toContain('disk');
  }

  async function explained(quirks: string[], said: RegExp) {
    const machine = await newMachine({ quirks, selfTest: [1500] });
    const uuid = await lab.makeManageable(api, machine);
    await api.start(uuid, 'provide');
    await expect.poll(() => cause(uuid)).toMatch(said);
    expect((await api.settled(uuid)).provision_state).toBe('available');
    expect(cuts(machine)).toEqual([]);
  }

  async function hangsOnce() {
    const machine = await newMachine({ selfTest: [180] });
    machine.faults.hangsIn = 'kernel';
    const uuid = await lab.makeManageable(api, machine);
    const began = wallNow();
    await api.start(uuid, 'provide');
    await expect.poll(() => lab.story(machine)).toContain('power-off');
    delete machine.faults.hangsIn;
    expect(wallNow() - began).toBeGreaterThan(13 * minute);
    expect((await api.settled(uuid)).provision_state).toBe('available');
    expect([powerStory(machine), cuts(machine)]).toEqual([`power-on power-off ${agent}`, []]);
  }

  async function withoutRamdisk() {
    const machine = await newMachine({ selfTest: [300] });
    const uuid = await lab.makeManageable(api, machine);
    await api.drive(uuid, 'clean', { ...outOfBand('').bios!.extra, disable_ramdisk: true });
    expect([machine.machine.isOn(), cuts(machine)]).toEqual([false, []]);
  }

  /** The power sync switches it off again, but not in its self-test. */
  async function startedByItself() {
    const machine = await newMachine({ selfTest: [900] });
    await lab.makeManageable(api, machine);
    await sleep(2 * minute);
    await machine.machine.powerOn(() => ({ device: 'setup', mode: 'uefi', medium: null }));
    await expect.poll(() => machine.machine.isOn()).toBe(false);
    expect(cuts(machine)).toEqual([]);
  }

  await Promise.all([
    tooSlow({}, /within 1800 s.*still in its self-test \(\w+Started\), and stays on/),
    tooSlow({ bmc: 'ipmi' }, /within 1800 s.*last thing seen was the machine powered on/),
    explained([], /in its self-test \(MemoryInitializationStarted\)\. It has been on for \d+ min/),
    explained(['progress-in-post-state'], /in its self-test \(InPost\)/),
    explained(['stale-boot-progress'], /^The machine is on\. It has been on for \d+ min/),
    hangsOnce(),
    withoutRamdisk(),
    startedByItself(),
  ]);
});

test("a model's usual time is learned, and outlives the service", async () => {
  const { service, api, newMachine, cause } = await siteForTest(120, { 'conductor.clean_callback_timeout': 7200 });
  const [first, second] = [await newMachine({ selfTest: [300] }), await newMachine({ selfTest: [3000] })];
  await lab.makeAvailable(api, first);
  await service.kill();
  await service.start();
  const uuid = await lab.makeManageable(api, second);
  await api.start(uuid, 'provide');
  await expect.poll(() => cause(uuid)).toMatch(/its agent usually calls after \d+ min/);
  expect(Number(/after (\d+) min/.exec((await cause(uuid))!)![1])).toBeGreaterThanOrEqual(7);

  // The check for cuts can fail.
  await second.machine.powerOff();
  expect(cuts(second)).toEqual([{ event: 'power-off', during: 'self-test' }]);
});

test('a power-on that the service did not live to store is not repeated', async () => {
  const { service, api, newMachine } = await siteForTest(120, { 'conductor.clean_callback_timeout': 0 });
  const machine = await newMachine({ selfTest: [180] });
  const uuid = await lab.makeManageable(api, machine);
  const [killed, back] = [lab.gate(), lab.gate()];
  machine.faults.selfTest = () => back.passed;
  machine.bmc.faults.intercept = async (request, pass) => {
    const reply = await pass(request);
    if (request.body?.ResetType !== 'On') return reply;
    delete machine.bmc.faults.intercept;
    await service.kill().then(killed.open);
    return reply;
  };
  await api.start(uuid, 'provide');
  await killed.passed;
  await service.start();
  await expect.poll(async () => (await api.node(uuid)).provision_state).toBe('clean wait');
  expect(powerStory(machine)).toBe('power-on');
  back.open();
  expect((await api.settled(uuid)).provision_state).toBe('available');
});
