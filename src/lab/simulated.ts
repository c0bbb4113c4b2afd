// A machine without a processor: its firmware is this file, and its ramdisk is the real agent working on disk files.
import { sleep } from '../base/clock.ts';
import { messageOf } from '../base/text.ts';
import type { Journal } from './journal.ts';
import type { BootChoice, Hardware, Machine } from './machine.ts';
import { holdsPartitionTable } from './partition-table.ts';

/** Ways to misbehave, read at each start. */
export interface MachineFaults {
  /** How long the firmware's self-test takes. */
  selfTestMs?: number;
}

export function createSimulatedMachine(hardware: Hardware, journal: Journal, faults: MachineFaults = {}): Machine {
  let running: { power: AbortController; stopped: Promise<void> } | undefined;

  async function boot(_choice: BootChoice, signal: AbortSignal): Promise<void> {
    if (faults.selfTestMs) await sleep(faults.selfTestMs, signal);
    const bootable = await Promise.all(hardware.disks.map((disk) => holdsPartitionTable(disk.path)));
    signal.throwIfAborted();
    if (!bootable.includes(true)) throw new Error('No disk holds a partition table.');
    journal({ event: 'boot', into: 'disk' });
  }

  async function powerOff(): Promise<void> {
    if (!running) return;
    running.power.abort();
    await running.stopped;
    running = undefined;
    journal({ event: 'power-off' });
  }

  return {
    isOn: () => running !== undefined,
    async powerOn(nextBoot) {
      journal({ event: 'power-on' });
      const power = new AbortController();
      const stopped = boot(nextBoot(), power.signal).catch((error) => {
        if (!power.signal.aborted) journal({ event: 'boot-failed', reason: messageOf(error) });
      });
      running = { power, stopped };
    },
    powerOff,
    shutDown: powerOff,
    // The agent lists `hardware.disks` anew each time, so there is nothing to announce.
    plugDisk: async () => {},
  };
}
