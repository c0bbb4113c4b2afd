// Delivers the event log to each webhook.
//
// Guarantees:
// - A webhook's cursor is stored only after the receiver answers, so a crash may repeat an event but never drops one.
// - A receiver that is down delays no other.
import { steadyNow, timestamp, wallNow } from '../base/clock.ts';
import type { JsonObject } from '../base/json.ts';
import { backoff } from '../base/retry.ts';
import type { Webhook } from '../model/webhook.ts';
import type { HeldJob, JobHandler } from '../store/job-handler.ts';
import type { App } from './app.ts';
import { post } from './webhook-post.ts';

const pageSize = 200;
const longestPauseMs = 300_000;
const dayMs = 86_400_000;
const beforeAll = '0-0';

type Progress = Pick<Webhook, 'cursor' | 'created_at' | 'retry_at'>;

/** Events are kept for a day, and are not copied to another database. After such a gap, all remaining events are new. */
async function hasGap({ store }: App, { cursor, created_at }: Progress): Promise<boolean> {
  const isNew = cursor === beforeAll && wallNow() - Date.parse(created_at) < dayMs;
  return !isNew && !(await store.events.canResume(cursor));
}

/** Delivers until no event is left or one fails. */
async function deliverDue(app: App, first: Webhook, job: HeldJob): Promise<void> {
  const { uuid, name } = first;
  let hook = first;

  /** False if the webhook was paused or deleted meanwhile. */
  async function record(change: Partial<Webhook>): Promise<boolean> {
    const stored = await job.transaction(
      async (tx) => (await tx.webhooks.lock(uuid)) && tx.webhooks.update(uuid, change),
    );
    hook = stored ?? hook;
    return stored?.enabled === true;
  }

  /** False ends this round. */
  async function deliver(id: string, payload: JsonObject, cursor: string): Promise<boolean> {
    const error = await post(hook, id, payload, job.signal);
    if (!error) return record({ cursor, failures: 0, last_error: null, retry_at: null, delivered_at: timestamp() });
    const { failures } = hook;
    if (failures === 0) app.log.warn({ webhook: name }, `A webhook failed, and is tried again. ${error}`);
    const retry_at = timestamp(steadyNow() + backoff(failures, 1000, longestPauseMs));
    await record({ failures: failures + 1, last_error: error, retry_at });
    return false;
  }

  let place = hook.cursor;
  if (await hasGap(app, hook)) {
    const reset = { kind: 'reset', created_at: timestamp(), node_uuid: null, data: {} };
    if (!(await deliver(`reset_${hook.cursor}`, reset, hook.cursor))) return;
    place = beforeAll;
  }
  for (;;) {
    const page = await app.store.events.after(place, pageSize);
    for (const { cursor, kind, created_at, node_uuid, data } of page) {
      const id = `event_${Date.parse(created_at)}_${cursor}`;
      const isWanted = hook.kinds.length === 0 || hook.kinds.includes(kind);
      if (isWanted && !(await deliver(id, { kind, created_at, node_uuid, data }, cursor))) return;
      place = cursor;
    }
    if (page.length === 0 || (hook.cursor !== place && !(await record({ cursor: place })))) return;
  }
}

export function webhookJob(app: App): JobHandler {
  const { webhooks, events } = app.store;
  const isDue = async (hook: Progress): Promise<boolean> =>
    (hook.retry_at ?? '') <= timestamp(steadyNow()) &&
    (await events.after((await hasGap(app, hook)) ? beforeAll : hook.cursor, 1)).length > 0;

  async function keys(): Promise<string[]> {
    const due: string[] = [];
    for (const hook of await webhooks.list({
      where: { enabled: true },
      columns: ['uuid', 'cursor', 'created_at', 'retry_at'],
    }))
      if (await isDue(hook)) due.push(hook.uuid);
    return due;
  }

  return {
    kind: 'webhook',
    // A wake-up with each event would slow every write.
    find: { everyMs: 500, keys },
    async run(uuid, job) {
      const hook = await webhooks.get(uuid);
      if (hook?.enabled && (await isDue(hook))) await deliverDue(app, hook, job);
    },
  };
}
