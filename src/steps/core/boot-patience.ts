// Decides when a boot that has fallen silent may have its power cut, to be tried again.
//
// Guarantees:
// - Never while the BMC reports a self-test.
// - Never before twice the machine's usual time.
// - Without a sign that the self-test is over, only if the machine's usual time is proven, the operator has set a limit,
//   or the phase's timeout has run out.
import type { UsualBoot } from '../../model/boot-time.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { SelfTest } from './self-test.ts';

/** Times are on the steady clock. */
export interface BootSigns {
  poweredOnAt: number;
  /** The latest request of the machine or its BMC. */
  progressAt: number;
  /** The first request that only a boot loader or the agent makes. A BMC may read a CD during the self-test. */
  loaderAt: number | null;
  selfTest: Pick<SelfTest, 'isRunning' | 'runningAt' | 'overAt'>;
  /** When the service was last away, so that a request of this boot may have failed. */
  cutOffAt: number | null;
  usual: UsualBoot | null;
  /** The firmware applies changes in this start, so usual times don't hold. */
  appliesChanges: boolean;
  /** When the phase's timeout runs out. */
  deadline: number;
}

export type Retry = { at: number; cause: 'cut off' | 'stall' };

type Limits = Pick<Settings, 'agent.boot_stall_timeout' | 'agent.boot_restart_grace'>;

const minute = 60_000;
const shortestGraceMs = 20_000;
/** For loading and starting the ramdisk. */
const afterSelfTestMs = 10 * minute;
/** Even a quick model takes a quarter of an hour now and then, as when it trains new memory. */
const withSelfTestMs = 20 * minute;

/** Null if the boot is not to be tried again. */
export function retryOf(signs: BootSigns, settings: Limits): Retry | null {
  const { poweredOnAt, progressAt, loaderAt, selfTest, cutOffAt, usual, appliesChanges, deadline } = signs;
  if (selfTest.isRunning) return null;
  const usualMs = (usual?.seconds ?? 0) * 1000;
  const firmwareMs = Math.min(loaderAt ?? Infinity, selfTest.overAt ?? Infinity) - poweredOnAt;
  const isPastFirmware = firmwareMs < Infinity;
  const quietSince = Math.max(progressAt, selfTest.overAt ?? 0);
  const after = (since: number, seconds: number | null, automaticMs: number): number =>
    !isPastFirmware && appliesChanges
      ? Infinity
      : Math.max(since + (seconds === null ? automaticMs : seconds * 1000), poweredOnAt + 2 * usualMs);
  const stallMs = isPastFirmware ? afterSelfTestMs : usual?.isProven ? withSelfTestMs : Infinity;

  // A machine that was still in its self-test when the service came back has missed nothing.
  if (cutOffAt !== null && cutOffAt >= (selfTest.runningAt ?? 0)) {
    // The wait grows with the machine's boot time, so it is short only for a quick one, such as a virtual machine.
    const paceMs = isPastFirmware ? 2 * firmwareMs : usual?.isProven ? 10 * usualMs : Infinity;
    const graceMs = Math.min(stallMs, Math.max(shortestGraceMs, paceMs));
    const at = after(Math.max(quietSince, cutOffAt), settings['agent.boot_restart_grace'], graceMs);
    return { cause: 'cut off', at: at < Infinity ? at : Math.max(deadline, poweredOnAt + 2 * usualMs) };
  }
  const limit = settings['agent.boot_stall_timeout'];
  const at = limit === 0 ? Infinity : after(quietSince, limit, stallMs);
  // A second boot is worth starting only while there is time for one.
  const neededMs = Math.max(usualMs, isPastFirmware ? firmwareMs : 0) + Math.min(at - quietSince, 2 * minute);
  return at < Infinity && at + neededMs <= deadline ? { cause: 'stall', at } : null;
}
