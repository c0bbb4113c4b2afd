// The checks of boot sources, power, and what a BMC can show.

import { randomSecret } from '../../base/secret.ts';
import { messageOf } from '../../base/text.ts';
import { newNonce } from '../../model/boot-proof.ts';
import { isErased } from '../../model/disk-state.ts';
import { fileUrl, isHttps } from '../../model/machine-endpoint.ts';
import { runningNotice } from '../../model/spare.ts';
import { cdServers, clearBoot } from '../core/boot-files.ts';
import { setOnNode } from '../core/changes.ts';
import { leaveAgentNetwork } from '../core/network.ts';
import { switchPower } from '../core/power.ts';
import { refuseSharedMachine } from '../core/shared-machine.ts';
import {
  aim,
  answerOf,
  awaitSelfTest,
  type Check,
  ensureOff,
  ensureOn,
  factsOf,
  hasWorked,
  isOn,
  keepAim,
  offered,
  powerOn,
  Skipped,
  startsIntoSetup,
  type Trial,
  until,
} from './trial.ts';

const counted = ({ length }: readonly unknown[], noun: string): string => `${length} ${noun}${length === 1 ? '' : 's'}`;

/** No other check runs unless this one has noted how the machine was. */
export const firstLook: Check = {
  name: 'sign-in',
  async run(trial) {
    const { node, driver, signal } = trial;
    const { management } = driver;
    if ((await driver.power.read(signal)) !== 'power off' && !isErased(node))
      throw new Error(`Nothing was changed: ${runningNotice(node)}`);
    await refuseSharedMachine(trial);
    const slots = (await management.media?.list(signal)) ?? [];
    const device = await management.readBootDevice(signal);
    const before = { device: device && { ...device }, hasMedium: slots.some(({ inserted }) => inserted) };
    const identity = await management.identify?.(signal);
    await trial.save({ kind: 'facts', facts: { certification: { ...factsOf(trial), before } } });
    return identity?.vendor ?? '';
  },
};

const bootDevice = (device: string, persistent = false): Check => ({
  name: `boot device ${device}${persistent ? ', lasting' : ''}`,
  async prepare(trial) {
    const { node, driver, signal } = trial;
    const devices = node.management_interface === 'noop' ? [] : await driver.management.supportedBootDevices(signal);
    offered(devices.find((each) => each === device));
    await ensureOff(trial);
  },
  async run({ tested, signal }) {
    const set = await tested.management.setBootDevice({ device, persistent }, signal);
    if (set.persistent === persistent) return;
    return persistent ? 'It lasts for one boot, so it is set again before each.' : 'It lasts until it is changed.';
  },
});

function mediaOf(trial: Trial): NonNullable<Trial['driver']['management']['media']> {
  const media = offered(trial.tested.management.media);
  if (factsOf(trial).before?.hasMedium) throw new Skipped('A medium is mounted already. Eject it first.');
  return media;
}

const insertCd: Check = {
  name: 'insert CD',
  async prepare(trial) {
    const slots = await mediaOf(trial).list(trial.signal);
    offered(slots.find(({ media_types }) => media_types.some((type) => type === 'CD' || type === 'DVD')));
    // The agent's CD is served only during a boot.
    const boot = { token: randomSecret(), token_given_by: null, nonce: newNonce(), inspect: false };
    await trial.save({ kind: 'begin-boot', boot });
  },
  async run(trial) {
    const failures: unknown[] = [];
    for (const server of cdServers(trial)) {
      try {
        await mediaOf(trial).insert('cdrom', fileUrl(server, trial.operation, 'boot.iso'), trial.signal);
        return `By ${isHttps(server) ? 'HTTPS' : 'HTTP'}.`;
      } catch (error) {
        failures.push(error);
      }
    }
    throw failures[0];
  },
};

const ejectCd: Check = {
  name: 'eject CD',
  async run(trial) {
    const media = mediaOf(trial);
    if (!hasWorked(trial, insertCd.name)) throw new Skipped('No CD could be inserted.');
    await media.eject('cdrom', trial.signal);
  },
};

const onRunningMachine = (trial: Trial): Promise<void> => ensureOn(trial).then(() => keepAim(trial));

const switchOff = (name: string, how: 'hard' | 'soft', prepare: Check['prepare']): Check => ({
  name,
  prepare,
  async run(trial) {
    const { tested, settings, signal } = trial;
    const seconds = settings[how === 'soft' ? 'redfish.settle_timeout' : 'conductor.power_state_change_timeout'];
    const hint = how === 'soft' ? ' Firmware may ignore the power button where a running system would not.' : '';
    await tested.power.request('power off', how, signal, seconds * 1000).catch((error: unknown) => {
      throw hint && /did not reach/.test(messageOf(error)) ? new Error(messageOf(error) + hint) : error;
    });
    if (!(await until(trial, seconds, async () => (await tested.power.read(signal)) === 'power off')))
      throw new Error(`The BMC took the request, but the machine is still on after ${seconds} s.${hint}`);
    await trial.save(setOnNode({ power_state: 'power off' }), { kind: 'end-boot' });
  },
});

export const bootChecks: readonly Check[] = [
  ...['pxe', 'cdrom', 'uefihttp', 'disk', 'bios'].map((device) => bootDevice(device)),
  bootDevice('pxe', true),
  insertCd,
  ejectCd,
];

export const powerOnChecks: readonly Check[] = [
  {
    name: 'power on',
    prepare: (trial) => ensureOff(trial).then(() => aim(trial)),
    async run(trial) {
      await powerOn(trial, trial.tested.power);
      return `Into ${startsIntoSetup(trial) ? "the firmware's setup" : 'the agent'}.`;
    },
  },
  {
    name: 'boot progress',
    async run(trial) {
      if (!(await isOn(trial))) throw new Skipped('The machine is off.');
      if (!(await awaitSelfTest(trial))) throw new Error('The self-test has not ended (redfish.self_test_timeout).');
      offered(await trial.driver.management.readSelfTest?.(trial.signal));
      return 'The self-test has ended.';
    },
  },
];

export const readingChecks: readonly Check[] = [
  {
    name: 'inventory',
    async run(trial) {
      const { inventory, warnings } = await answerOf(trial, async () => {
        const value = offered(await trial.driver.inspect.collect?.(trial.signal));
        return value.notYet ? { kind: 'unknown', reason: value.notYet } : { kind: 'known', value };
      });
      const listed = (key: string): unknown[] => (Array.isArray(inventory[key]) ? inventory[key] : []);
      return [`${counted(listed('disks'), 'disk')}, ${counted(listed('interfaces'), 'NIC')}.`, ...warnings].join(' ');
    },
  },
  {
    name: 'firmware versions',
    async run({ driver, signal }) {
      const { onBoard, cards } = await offered(driver.firmware).read(signal);
      const versions = onBoard.map(({ name, version }) => `${name} ${version ?? 'unknown'}`).join(', ');
      return `${versions}. ${cards.kind === 'known' ? `${counted(cards.value, 'card')}.` : cards.reason}`;
    },
  },
  {
    name: 'firmware update',
    async run({ driver, signal }) {
      const { url, push } = await offered(driver.firmware).readWays(signal);
      const way = offered([url && 'from a URL', push && 'by upload'].filter(Boolean).join(' and ') || null);
      throw new Skipped(`It could not be put back. The BMC takes firmware ${way}.`);
    },
  },
  {
    name: 'BIOS settings',
    async run(trial) {
      const bios = offered(trial.driver.bios);
      return `${counted(await answerOf(trial, () => bios.read(trial.signal)), 'setting')}.`;
    },
  },
  {
    name: 'RAID volumes',
    async run(trial) {
      const raid = offered(trial.driver.raid);
      const controllers = await answerOf(trial, () => raid.read(trial.signal));
      const volumes = controllers.flatMap((each) => each.volumes);
      return `${counted(controllers, 'controller')}, ${counted(volumes, 'volume')}.`;
    },
  },
  {
    name: 'console',
    async run({ node, drivers, signal }) {
      (await drivers.openSerial(node, signal)).destroy();
      return 'It opens.';
    },
  },
];

export const powerOffChecks: readonly Check[] = [
  {
    name: 'NMI',
    prepare: (trial) => offered(trial.driver.management.injectNmi && onRunningMachine(trial)),
    run: async ({ tested, signal }) => tested.management.injectNmi?.(signal),
  },
  {
    name: 'restart',
    prepare: (trial) => offered(trial.driver.power.reset && onRunningMachine(trial)),
    async run(trial) {
      const { tested, settings, signal } = trial;
      await tested.power.reset?.(signal);
      // Some BMCs take the machine off for a while. Nothing may touch its boot source until it is back.
      await until(trial, settings['redfish.settle_timeout'] / 20, async () => !(await isOn(trial)));
      if (!(await until(trial, settings['conductor.power_state_change_timeout'], () => isOn(trial))))
        throw new Error('The BMC took the request, but the machine went off and stayed off.');
    },
  },
  switchOff('shut down', 'soft', onRunningMachine),
  switchOff('power off', 'hard', ensureOn),
];

/** Also the clean-up after an abort. The boot source stays safe unless the machine is known to be off. */
export const putBack: Check = {
  name: 'put back',
  async run(trial) {
    const { node, driver, signal } = trial;
    const { management } = driver;
    const { before, checks } = factsOf(trial);
    if (!before || checks.length < 2) throw new Skipped('Nothing was changed.');
    await awaitSelfTest(trial);
    await switchPower(trial, 'power off');
    if (!before.hasMedium) {
      await clearBoot(trial);
      await management.media?.eject('cdrom', signal);
    }
    await leaveAgentNetwork(trial);
    if (node.management_interface === 'noop') return;
    if (before.device) await management.setBootDevice(before.device, signal);
    else await management.clearBootDevice?.(signal);
  },
};
