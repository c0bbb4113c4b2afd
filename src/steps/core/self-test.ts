// What is known of a machine's self-test: what its BMC says, and how long its model usually takes.
import { steadyNow, withDeadline } from '../../base/clock.ts';
import type { Effect, StepContext } from '../../interfaces/step.ts';
import { modelKey, type UsualBoot, usualBoot } from '../../model/boot-time.ts';
import type { AgentBoot } from '../../model/operation.ts';
import { defineMemo } from '../kit/memo.ts';

/** Times are on the steady clock. */
export type SelfTest = {
  isRunning: boolean;
  /** In the BMC's words; null if it says nothing that can be believed. */
  stage: string | null;
  /** When it was last seen running. */
  runningAt: number | null;
  /** Since when it is known to be over. */
  overAt: number | null;
};

const memo = defineMemo<{ 'self-test': SelfTest & { start: string }; model: string | null }>();

const nothingSeen: SelfTest = { isRunning: false, stage: null, runningAt: null, overAt: null };

/** Undefined if the BMC gives no answer. These reads must neither fail a boot nor hold it up. */
function askBriefly<T>(
  { signal, settings }: StepContext,
  read: (signal: AbortSignal) => Promise<T> | undefined,
): Promise<T | undefined> {
  const late = (): Error => new Error('The BMC is slow.');
  return withDeadline(settings['redfish.read_timeout'] * 1000, signal, late, async (brief) => read(brief)).catch(() => {
    signal.throwIfAborted();
    return undefined;
  });
}

/** Asks the BMC, and adds its answer to what this step has seen of the start that `start` names. */
export async function watchSelfTest(context: StepContext, start: string, wasRunning = false): Promise<SelfTest> {
  const kept = memo.read(context.operation)['self-test'];
  const before = kept?.start === start ? kept : nothingSeen;
  const progress = await askBriefly(context, (signal) => context.driver.management.readBootProgress?.(signal));
  if (progress === undefined) return before;
  const now = steadyNow();
  const isRunning = progress?.selfTest === 'running';
  // Some BMCs go on showing the end of the last boot.
  const isOver = progress?.selfTest === 'over' && (progress.isOfThisStart || wasRunning || before.runningAt !== null);
  const seen = {
    isRunning,
    stage: isRunning || isOver ? progress.stage : null,
    runningAt: isRunning ? now : before.runningAt,
    overAt: isOver ? (before.overAt ?? now) : null,
  };
  context.record(memo.set('self-test', { ...seen, start }));
  return seen;
}

/** The first request of a boot loader or the agent. DHCP does not count: firmware may use it in its self-test. */
export function loaderSeenAt({ trail, lookup_at, heartbeat_at }: AgentBoot): number | null {
  return trail.script ?? trail.kernel ?? trail.ramdisk ?? lookup_at ?? heartbeat_at;
}

/** For a node's first boot, the BMC is asked for the model, unless the boot has only just begun. */
export async function usualBootOf(context: StepContext, elapsedMs: number): Promise<UsualBoot | null> {
  const { records, driver } = context;
  const own = await records.bootTimes();
  const askModel = async (): Promise<string | null> =>
    modelKey(await askBriefly(context, (signal) => driver.management.readModel?.(signal)));
  const model = own ? own.model : elapsedMs < 10_000 ? null : await memo.once(context, 'model', askModel);
  return usualBoot(own?.seconds ?? [], model === null ? [] : await records.bootTimesOfOthers(model));
}

/** For a wait that is about to give up, `elapsedMs` after a start. */
export async function mayBeInSelfTest(context: StepContext, elapsedMs: number): Promise<boolean> {
  const { isRunning, overAt } = await watchSelfTest(context, context.key);
  if (isRunning) return elapsedMs < context.settings['redfish.job_timeout'] * 1000;
  return overAt === null && elapsedMs < 2000 * ((await usualBootOf(context, elapsedMs))?.seconds ?? 0);
}

export const noteBootTime = (model: unknown, ms: number): Effect => ({
  kind: 'boot-time',
  model: modelKey(model),
  seconds: Math.ceil(ms / 1000),
});

export const roughly = (ms: number): string =>
  ms < 120_000 ? `${Math.round(ms / 1000)} s` : `${Math.round(ms / 60_000)} min`;
