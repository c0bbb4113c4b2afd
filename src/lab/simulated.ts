// A simulated machine. This file plays its firmware, and its ramdisk is the real agent, working on disk files.

import { fileHost, startAgent } from '../agent/index.ts';
import { untilAborted } from '../base/abort.ts';
import { sleep, withDeadline } from '../base/clock.ts';
import { codeOf, messageOf } from '../base/text.ts';
import { readBootSettingsFromCd } from '../ramdisk/index.ts';
import type { BootSettings } from '../wire/protocol.ts';
import { bootByIpxe } from './ipxe.ts';
import { fittedDisks } from './kit/hardware.ts';
import type { Journal } from './kit/journal.ts';
import type { BootChoice, BootPhase, Hardware, Machine, StagedChanges } from './kit/machine.ts';
import { loadMs, runFirmware, shutdownMs, workIn } from './kit/real-time.ts';
import { holdsPartitionTable } from './partition-table.ts';

/** Ways to misbehave, read at each start. */
export interface MachineFaults {
  /** The firmware's self-test lasts until this resolves. */
  selfTest?: () => Promise<unknown>;
  /** Where the boot hangs: `self-test` never reads the medium, and `kernel` reads it but starts no agent. */
  hangsIn?: 'self-test' | 'kernel';
  /** In a boot from the network, this file cannot be fetched. */
  cannotFetch?: 'kernel' | 'initrd';
}

/** One start of the machine. It ends when its controller is aborted, with one of these reasons. */
type Ending = 'reboot' | 'power-off';

// Generous, since hundreds of machines may read at once on a busy host.
const longestMediumReadMs = 300_000;

/**
 * `machinesUrl` stands in for DHCP: it is the service that a boot from the network asks. With `selfTestSeconds`, the
 * machine takes as long as a real one for everything.
 */
export function createSimulatedMachine(
  hardware: Hardware,
  journal: Journal,
  faults: MachineFaults = {},
  machinesUrl?: string,
  selfTestSeconds?: number,
): Machine {
  const nvram: Parameters<typeof fileHost>[0]['nvram'] = [];
  let on = false;
  let cut = false;
  let phase: BootPhase = 'loading';
  let start = new AbortController();
  let life = Promise.resolve();

  /** The agent's settings, if the chosen device boots the agent. */
  async function loadAgent({ device, medium, mode, assetTag }: BootChoice, signal: AbortSignal) {
    if (device === 'cd') {
      if (medium === null) throw new Error('The drive is empty.');
      return readBootSettingsFromCd(medium, signal);
    }
    if (!machinesUrl) throw new Error('Start the lab with --netboot.');
    const script = `${machinesUrl.replace(/\/+$/, '')}/netboot/boot.ipxe`;
    return bootByIpxe({ script, mac: hardware.macs[0] ?? '', mode, assetTag, failsAt: faults.cannotFetch }, signal);
  }

  async function tryDevice(choice: BootChoice, signal: AbortSignal): Promise<BootSettings | undefined> {
    try {
      const late = (): Error => new Error('Its server does not answer.');
      return await withDeadline(longestMediumReadMs, signal, late, (timed) => loadAgent(choice, timed));
    } catch (error) {
      signal.throwIfAborted();
      const device = choice.device === 'cd' ? 'CD' : 'network';
      journal({ event: 'boot-failed', reason: `The ${device} cannot be booted. ${codeOf(error) ?? messageOf(error)}` });
      return undefined;
    }
  }

  async function runAgent(
    settings: BootSettings,
    { mode: bootMode, device }: BootChoice,
    control: AbortController,
  ): Promise<void> {
    const end = (ending: Ending) => (): void => control.abort(ending);
    const bootMac = device === 'network' ? hardware.macs[0] : undefined;
    const host = fileHost({
      ...hardware,
      get disks() {
        return fittedDisks(hardware).filter(({ lacksDriver }) => !lacksDriver);
      },
      bootMode,
      bootMac,
      nvram,
      onPowerOff: end('power-off'),
      onReboot: end('reboot'),
    });
    if (selfTestSeconds) await sleep(loadMs, control.signal);
    phase = 'running';
    journal({ event: 'boot', into: 'agent' });
    const agent = await startAgent({ settings, host, listen: { host: '127.0.0.1', port: 0 } });
    await untilAborted(control.signal);
    await agent.stop();
  }

  async function boot(choice: BootChoice, control: AbortController): Promise<void> {
    const { signal } = control;
    const { selfTest, hangsIn } = faults;
    phase = 'unreported';
    if (selfTest) await Promise.race([selfTest(), untilAborted(signal)]);
    signal.throwIfAborted();
    if (hangsIn === 'self-test') return;
    phase = choice.device === 'setup' ? 'setup' : 'loading';
    if (phase === 'setup') return;
    const settings = choice.device === 'disk' ? undefined : await tryDevice(choice, signal);
    const bootable = settings
      ? []
      : await Promise.all(fittedDisks(hardware).map((disk) => holdsPartitionTable(disk.path)));
    signal.throwIfAborted();
    if (hangsIn === 'kernel') return;
    if (settings) return runAgent(settings, choice, control);
    if (!bootable.includes(true)) throw new Error('No disk holds a partition table.');
    phase = 'running';
    journal({ event: 'boot', into: 'disk' });
  }

  async function startOnce(nextBoot: () => BootChoice, staged: StagedChanges | undefined): Promise<void> {
    if (selfTestSeconds) await runFirmware(selfTestSeconds, staged, (next) => (phase = next), start.signal);
    await boot(nextBoot(), start);
  }

  async function live(nextBoot: () => BootChoice, staged: StagedChanges | undefined): Promise<void> {
    do {
      start = new AbortController();
      await startOnce(nextBoot, staged).catch((error) => {
        if (!start.signal.aborted) journal({ event: 'boot-failed', reason: messageOf(error) });
      });
      await untilAborted(start.signal);
    } while (start.signal.reason === 'reboot' && !cut);
    const during = workIn(phase);
    journal({ event: 'power-off', ...(during && { during }) });
    on = false;
  }

  function powerOff(): Promise<void> {
    cut = true;
    start.abort('power-off');
    return life;
  }

  return {
    isOn: () => on,
    phase: () => phase,
    async powerOn(nextBoot, staged) {
      journal({ event: 'power-on' });
      [on, cut] = [true, false];
      life = live(nextBoot, staged);
    },
    powerOff,
    async shutDown() {
      if (!selfTestSeconds || phase !== 'running') return powerOff();
      sleep(shutdownMs, start.signal).then(powerOff, () => {});
    },
    // The agent lists `hardware.disks` anew each time, so there is nothing to announce.
    plugDisk: async () => {},
  };
}
