// How long a real server takes, for `wrought lab --real-time`. The times are on the clock, which a test can make fast.
import { sleep } from '../../base/clock.ts';
import type { BootPhase, StagedChanges } from './machine.ts';

export const usualSelfTestSeconds = [180, 540, 900];
const flashMs = 8 * 60_000;
/** From reading the ramdisk to starting its agent. */
export const loadMs = 2 * 60_000;
export const shutdownMs = 45_000;

const shares = [
  ['processors', 0.1],
  ['memory', 0.6],
  ['devices', 0.3],
] as const;

/** A self-test. Firmware that finds staged changes writes them, and then starts over. */
export async function runFirmware(
  seconds: number,
  staged: StagedChanges | undefined,
  enter: (phase: BootPhase) => void,
  signal: AbortSignal,
): Promise<void> {
  for (;;) {
    for (const [phase, share] of shares) {
      enter(phase);
      await sleep(seconds * 1000 * share, signal);
    }
    if (!staged?.exist()) return;
    enter('flash');
    await sleep(flashMs, signal);
    staged.apply();
  }
}

export function workIn(phase: BootPhase): 'self-test' | 'flash' | undefined {
  if (phase === 'flash') return phase;
  return shares.some(([each]) => each === phase) ? 'self-test' : undefined;
}
