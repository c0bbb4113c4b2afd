// Drives bulk actions. An action runs no step itself: it makes ordinary requests, and watches the operations that they
// start.
import { createLimiter } from '../base/limiter.ts';
import type { ActionRecord } from '../model/action-records.ts';
import type { App } from '../services/app.ts';
import { whyCredentialEnded } from '../services/credentials.ts';
import type { JobHandler } from '../store/job-handler.ts';
import { begin, type OperationEnding, resume } from './advance.ts';
import { storedOrder } from './order.ts';
import { createPreflight, type Preflight } from './preflight.ts';
import { findSummary, lockAction } from './records.ts';
import { skipPending, stopIfSignedOut, stopQueued, stopReason } from './stop.ts';

const pauseMs = { shortest: 10, longest: 200 };

async function mapLimited<T, R>(items: readonly T[], atOnce: number, work: (item: T) => Promise<R>): Promise<R[]> {
  const limiter = createLimiter(atOnce);
  const runs = items.map((item) => limiter.run(() => work(item)));
  // Nothing may still be running when a failure ends the job.
  await Promise.allSettled(runs);
  return Promise.all(runs);
}

// A failure counts before its clean-up ends, since a dead BMC can delay that.
const hasEnded = (operation?: OperationEnding): boolean =>
  operation?.status !== 'running' || operation.failure?.announced === true;

/** Returns whether there was anything to do. */
async function advanceAction(app: App, record: ActionRecord, preflight: Preflight): Promise<boolean> {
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

/** The job is held until the action ends, because the results of its preflight are in memory. */
export const actionJob = (app: App): JobHandler => ({
  kind: 'action',
  async run(uuid, job) {
    // What an action asks never changes, and may be large, so it is read once.
    const record = await app.store.actions.find({ uuid, status: 'running' });
    if (!record) return;
    const preflight = createPreflight(app, storedOrder(record).caller, job);
    for (let ms = pauseMs.shortest; (await app.store.actions.count({ uuid, status: 'running' })) > 0; ) {
      ms = (await advanceAction(app, record, preflight)) ? pauseMs.shortest : Math.min(ms * 1.5, pauseMs.longest);
      await job.wait(ms);
    }
  },
});
