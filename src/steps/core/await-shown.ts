// Waits for a setting that the firmware applies as it starts.
import { sleep, steadyNow } from '../../base/clock.ts';
import { backoff, TransientError } from '../../base/retry.ts';
import type { StepContext } from '../../interfaces/step.ts';
import { mayBeInSelfTest } from './self-test.ts';

/** Call it after a start. */
export async function awaitShown<T>(
  context: StepContext,
  what: string,
  wanted: T,
  read: () => Promise<T | null> | undefined,
): Promise<void> {
  const { settings, signal } = context;
  const seconds = settings['redfish.boot_mode_config_timeout'];
  const began = steadyNow();
  let deadline = began + seconds * 1000;
  const ignoreTransient = (error: unknown): null => {
    if (error instanceof TransientError) return null;
    throw error;
  };
  for (let attempt = 0; (await read()?.catch(ignoreTransient)) !== wanted; attempt++) {
    // The firmware makes the change in its self-test, so it is not late while that goes on.
    if (steadyNow() > deadline && (await mayBeInSelfTest(context, steadyNow() - began)))
      deadline = steadyNow() + settings['redfish.settle_timeout'] * 1000;
    if (steadyNow() > deadline) {
      throw new Error(
        `The new ${what} did not show within ${seconds} s of a restart. Look at the BMC's log, or raise redfish.boot_mode_config_timeout.`,
      );
    }
    await sleep(backoff(attempt, 500, 10_000), signal);
  }
}
