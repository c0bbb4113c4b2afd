// A boot whose timeout has run out fails on time. But the machine may be healthy, and in the middle of a long self-test
// or of writing its flash, so the clean-up leaves its power alone until that is over.
//
// Guarantee: meanwhile the agent's boot files stay available, so that the machine doesn't fall back to its disk.
import { steadyNow } from '../../base/clock.ts';
import { type Effect, type StepContext, type Wait, waitFor } from '../../interfaces/step.ts';
import type { Settings } from '../../model/settings/index.ts';
import { loaderSeenAt, type SelfTest, watchSelfTest } from './self-test.ts';
import { otherTenant } from './shared-machine.ts';

/** `silentMs` is how much longer a machine is given whose BMC says nothing of its self-test. */
export function spareLateBoot(settings: Settings, { runningAt }: SelfTest, silentMs: number): Effect {
  const now = steadyNow();
  const late_boot = {
    silent_until: now + silentMs,
    running_until: now + Math.max(silentMs, settings['redfish.job_timeout'] * 1000),
    seen_running: runningAt !== null,
  };
  return { kind: 'facts', facts: { late_boot } };
}

/** Time to load the ramdisk, for a machine that the clean-up leaves on. */
const loadingMs = 5 * 60_000;

/** Undefined once the power may be cut. */
export async function awaitLateBoot(context: StepContext): Promise<Wait | undefined> {
  const { late_boot } = context.operation.facts;
  const boot = late_boot && (await context.records.boot());
  if (!boot || boot.lookup_at || boot.heartbeat_at) return undefined;
  const { isRunning, overAt } = await watchSelfTest(context, boot.uuid, late_boot.seen_running);
  const endedAt = overAt ?? loaderSeenAt(boot);
  const until = isRunning ? late_boot.running_until : endedAt === null ? late_boot.silent_until : endedAt + loadingMs;
  const left = Math.min(until, late_boot.running_until) - steadyNow();
  return left > 0 ? waitFor('The machine stays on until its self-test is over.', Math.min(left, 30_000)) : undefined;
}

/** Cuts the power before the boot's files go. A machine that is still loading them would turn to its disk. */
export async function stopLateBoot(context: StepContext): Promise<void> {
  const { node, operation, driver, signal } = context;
  if (operation.facts.late_boot && !node.disable_power_off && !(await otherTenant(context)))
    await driver.power.request('power off', 'hard', signal);
}
