// A lab machine that is a QEMU guest. Each boot is a process of its own, so the BMC is asked what to boot each time.

import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { untilAborted } from '../../base/abort.ts';
import { withDeadline } from '../../base/clock.ts';
import { hostOf, portOf } from '../../base/http-request.ts';
import { messageOf } from '../../base/text.ts';
import { readBootSettingsFromCd, requireTools } from '../../ramdisk/index.ts';
import { fittedDisks } from '../kit/hardware.ts';
import type { Journal } from '../kit/journal.ts';
import type { BootChoice, Hardware, Machine } from '../kit/machine.ts';
import {
  addressOf,
  type Endpoint,
  firmware,
  forwardedPorts,
  qemuArguments,
  secureFirmware,
  variablesOf,
} from './arguments.ts';
import { watchBoot } from './boot-events.ts';
import { asCommands, cdDrive, diskDrive, mostNvmeDisks, type QemuDrive } from './drives.ts';
import { type Qemu, type QemuEnding, qemuProgram, startQemu } from './process.ts';

export { addressOf, forwardedPorts, serialLogOf } from './arguments.ts';

/** The service that this CD tells its agent to call. Any other CD boots too, with no way out of its network. */
async function serviceOf(cd: string, signal: AbortSignal): Promise<Endpoint | undefined> {
  try {
    const late = (): Error => new Error('The CD does not answer.');
    const settings = await withDeadline(30_000, signal, late, (inTime) => readBootSettingsFromCd(cd, inTime));
    const url = new URL(settings.api_url);
    return { host: hostOf(url), port: portOf(url) };
  } catch {
    return undefined;
  }
}

export function createQemuMachine(
  hardware: Hardware,
  journal: Journal,
  { kvm = false, tap }: { kvm?: boolean; tap?: string } = {},
): Machine {
  requireTools('A QEMU machine', { [qemuProgram]: 'qemu-system-x86', [firmware.code]: 'ovmf', setpriv: 'util-linux' });
  let power: { cut: AbortController; gone: Promise<void> } | undefined;
  let running: Qemu | undefined;
  let hasBooted = false;
  const nvmeDisks = Math.min(hardware.disks.length, mostNvmeDisks);

  async function connect(qemu: Qemu, cd: string | null): Promise<void> {
    await qemu.send(['qmp_capabilities']);
    if (cd)
      await qemu.send(...asCommands(cdDrive(cd))).catch((error: unknown) => {
        journal({
          event: 'boot-failed',
          reason: `The CD cannot be read: ${messageOf(error).replaceAll(cd, 'its URL')}`,
        });
      });
    for (const { host, guest } of hardware.macs.length > 0 && !tap ? Object.values(forwardedPorts) : []) {
      const from = `${addressOf(hardware)}:${host}`;
      const command = { 'command-line': `hostfwd_add net0 tcp:${from}-:${guest}` };
      if (await qemu.send(['human-monitor-command', command]))
        process.emitWarning(`${from} is in use, so port ${guest} of ${hardware.name} cannot be reached.`);
    }
    // The firmware's boot order is read at a reset.
    await qemu.send(['system_reset'], ['cont']);
  }

  async function boot(
    { device, mode, medium, secureBoot, assetTag }: BootChoice,
    signal: AbortSignal,
  ): Promise<QemuEnding> {
    // A machine in its firmware's setup runs nothing, so it needs no guest.
    if (device === 'setup') return untilAborted(signal).then(() => ({ cause: 'power-off' }));
    const cd = device === 'cd' ? medium : null;
    const service = cd ? await serviceOf(cd, signal) : undefined;
    const secure = mode === 'uefi' && secureBoot;
    if (mode === 'uefi' && !existsSync(variablesOf(hardware, secure)))
      await writeFile(variablesOf(hardware, secure), await readFile((secure ? secureFirmware : firmware).variables));
    const drives: QemuDrive[] = [];
    for (const [index, disk] of fittedDisks(hardware).entries())
      drives.push(await diskDrive(disk, index, index < nvmeDisks ? 'nvme' : 'scsi'));
    signal.throwIfAborted();
    hasBooted = false;
    const onLine = watchBoot((entry) => {
      hasBooted = entry.event === 'boot';
      journal(entry);
    });
    const qemu = startQemu(
      qemuArguments({ hardware, mode, kvm, secure, drives, service, tap, assetTag, fromNetwork: device === 'network' }),
      hardware,
      onLine,
    );
    running = qemu;
    const kill = (): void => qemu.kill();
    signal.addEventListener('abort', kill);
    try {
      await connect(qemu, cd);
      return await qemu.ended;
    } finally {
      running = undefined;
      signal.removeEventListener('abort', kill);
      kill();
      await qemu.ended;
    }
  }

  async function live(nextBoot: () => BootChoice, signal: AbortSignal): Promise<void> {
    let ending: QemuEnding;
    do {
      ending = await boot(nextBoot(), signal).catch(
        (error): QemuEnding => ({ cause: 'failure', reason: messageOf(error) }),
      );
    } while (ending.cause === 'reboot' && !signal.aborted);
    if (ending.cause === 'failure' && !signal.aborted) {
      journal({ event: 'boot-failed', reason: ending.reason });
      await once(signal, 'abort');
    }
    power = undefined;
    journal({ event: 'power-off' });
  }

  async function powerOff(): Promise<void> {
    const gone = power?.gone;
    power?.cut.abort();
    await gone;
  }

  return {
    isOn: () => power !== undefined,
    async powerOn(nextBoot) {
      const cut = new AbortController();
      journal({ event: 'power-on' });
      power = { cut, gone: live(nextBoot, cut.signal) };
    },
    powerOff,
    async shutDown() {
      // Before a system has booted, the power button turns the machine off at once, as firmware does.
      if (running && hasBooted) await running.send(['system_powerdown']).catch(() => {});
      else await powerOff();
    },
    async plugDisk(disk) {
      // A QEMU that starts from now on has the disk anyway.
      const qemu = running;
      await qemu?.send(...asCommands(await diskDrive(disk, hardware.disks.indexOf(disk), 'scsi')));
    },
  };
}
