// Drives bulk actions. Every process watches every running action. An action runs no step itself: it makes ordinary
// requests, and watches the operations that they start.
import { cutoff, sleep, steadyNow } from '../base/clock.ts';
import { createLimiter } from '../base/limiter.ts';
import { messageOf } from '../base/text.ts';
import type { ActionRecord } from '../model/action-records.ts';
import type { App } from '../services/app.ts';
import { whyCredentialEnded } from '../services/credentials.ts';
import { begin, type OperationEnding, resume } from './advance.ts';
import { storedOrder } from './order.ts';
import { createPreflight, type Preflight } from './preflight.ts';
import { findSummary, lockAction } from './records.ts';
import { skipPending, stopIfSignedOut, stopQueued, stopReason } from './stop.ts';

const pauseMs = { shortest: 10, whileRunning: 200, idle: 1000 };
const keptMs = 30 * 86_400_000;
const pruneEveryMs = 3_600_000;

const pauses = new WeakMap<App['conductor'], AbortController>();

/** Wakes the loop, so that a new action doesn't wait for the next poll. */
export function nudgeActions({ conductor }: App): void {
  pauses.get(conductor)?.abort();
}

async function mapLimited<T, R>(items: readonly T[], atOnce: number, work: (item: T) => Promise<R>): Promise<R[]> {
  const limiter = createLimiter(atOnce);
  const outcomes = await Promise.allSettled(items.map((item) => limiter.run(() => work(item))));
  return outcomes.map((outcome) => {
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  });
}

/** What an action asks never changes, and may be large, so it is read once. */
type TrackedAction = { record: ActionRecord; preflight: Preflight };

// A failure counts before its clean-up ends, since a dead BMC can delay that.
const hasEnded = (operation?: OperationEnding): boolean =>
  operation?.status !== 'running' || operation.failure?.announced === true;

/** Returns whether there was anything to do. */
async function advanceAction(app: App, { record, preflight }: TrackedAction): Promise<boolean> {
  const { store } = app;
  const running = await store.actionResults.list({ where: { action_uuid: record.uuid, status: 'running' } });
  const operations = await store.operations.list({
    where: { uuid: { in: running.flatMap(({ operation_uuid }) => operation_uuid ?? []) } },
    columns: ['uuid', 'status', 'failure', 'abort_requested', 'slot'],
  });
  const endings = new Map<string | null, (typeof operations)[number]>(
    operations.map((operation) => [operation.uuid, operation]),
  );
  const ended = running.filter(({ operation_uuid }) => hasEnded(endings.get(operation_uuid)));
  await mapLimited(ended, 8, (result) => resume(app, record, result, endings.get(result.operation_uuid)));

  const action = await findSummary(store, record.uuid);
  if (!action) return false;
  if (!action.cancel_requested && (await whyCredentialEnded(app, store, storedOrder(record).caller))) {
    await store.transaction(async (tx) => stopIfSignedOut(app, tx, record, await lockAction(tx, record.uuid)));
    return true;
  }
  if (action.cancel_requested) {
    // Never abort an operation that the action only joined: somebody else started it.
    const own = running.filter(({ begun, message }) => begun.length > 0 && message === null);
    const queued = own.filter(({ operation_uuid }) => endings.get(operation_uuid)?.slot?.startsWith('queued'));
    await mapLimited(queued, 8, (result) => stopQueued(app, result));
  }
  if (action.counts.pending === 0) return ended.length > 0;
  if (stopReason(action)) return skipPending(app, record).then(() => true);
  const limit = Math.max(0, Math.min(100, action.concurrency - action.counts.running));
  const next = await store.actionResults.list({ where: { action_uuid: record.uuid, status: 'pending' }, limit });
  // With max_failures, start one at a time, so that a refusal is counted before the next node starts.
  const begun = await mapLimited(next, action.max_failures === null ? 8 : 1, (result) =>
    begin(app, record, result, preflight),
  );
  return ended.length > 0 || begun.includes(true);
}

/** Resolves when the signal has fired. */
export async function runActions(app: App, signal: AbortSignal): Promise<void> {
  const { store } = app;
  let known = new Map<string, TrackedAction>();
  let pruneAt = steadyNow() + 60_000;
  const report = (error: unknown): false => {
    if (!signal.aborted) app.log.warn({}, `Bulk actions wait: ${messageOf(error)}`);
    return false;
  };

  async function track(uuid: string): Promise<TrackedAction | undefined> {
    const record = await store.actions.get(uuid);
    return record && { record, preflight: createPreflight(app, storedOrder(record).caller, () => nudgeActions(app)) };
  }

  async function poll(): Promise<boolean> {
    const current = new Map<string, TrackedAction>();
    for (const { uuid } of await store.actions.list({ where: { status: 'running' }, columns: ['uuid'] })) {
      const tracked = known.get(uuid) ?? (await track(uuid));
      if (tracked) current.set(uuid, tracked);
    }
    for (const [uuid, { preflight }] of known) if (!current.has(uuid)) preflight.stop();
    known = current;
    let moved = false;
    for (const tracked of current.values()) moved = (await advanceAction(app, tracked).catch(report)) || moved;
    if (steadyNow() < pruneAt) return moved;
    pruneAt = steadyNow() + pruneEveryMs;
    await store.transaction((tx) => tx.actions.deleteWhere({ finished_at: { below: cutoff(keptMs) } }));
    return moved;
  }

  signal.addEventListener('abort', () => nudgeActions(app));
  for (let ms = pauseMs.idle; !signal.aborted; ) {
    const pause = new AbortController();
    pauses.set(app.conductor, pause);
    const moved = await poll().catch(report);
    ms = moved ? pauseMs.shortest : known.size > 0 ? Math.min(ms * 1.5, pauseMs.whileRunning) : pauseMs.idle;
    await sleep(ms, pause.signal).catch(() => {});
  }
  for (const { preflight } of known.values()) preflight.stop();
}
