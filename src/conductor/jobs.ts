// Runs the jobs of store/jobs.ts in this process: claim, run the handler, release.
import { pause } from '../base/clock.ts';
import { createLimiter, type Limiter } from '../base/limiter.ts';
import { backoff } from '../base/retry.ts';
import { messageOf } from '../base/text.ts';
import type { HeldJob, JobHandler } from '../store/job-handler.ts';
import { LeaseLost } from '../store/sql/errors.ts';
import type { Environment } from './environment.ts';

export interface Jobs {
  /** `found`: a handler's `find` named the job, so it need not be due in the database. */
  deliver(job: string, found?: boolean): void;
  /** Delivers what was missed: after a crash or an outage, or from a dead conductor. */
  sweep(): Promise<void>;
  /** Stops all handlers, because other conductors may have taken their jobs. */
  dropAll(): void;
  /** Stops all handlers and releases their jobs. */
  handOver(): Promise<unknown>;
}

type Kind = { handler: JobHandler; slots: Limiter };

interface Entry {
  found: boolean;
  /** Aborted if a wake-up came since the handler last looked. */
  woken: AbortController;
  stop: AbortController;
  ended?: Promise<void>;
}

/** For each kind. It exceeds the limit on webhooks, so that silent receivers delay no other. */
const jobsAtOnce = 64;
const afterOutageMs = 2000;

export function createJobs({ store, self, log }: Environment, handlers: readonly JobHandler[]): Jobs {
  const kinds = new Map(handlers.map((handler) => [handler.kind, { handler, slots: createLimiter(jobsAtOnce) }]));
  const entries = new Map<string, Entry>();
  let stopping = false;

  async function runOnce(job: string, handler: JobHandler, entry: Entry, freeSlot: () => void): Promise<void> {
    if (stopping) return;
    const { found } = entry;
    Object.assign(entry, { found: false, woken: new AbortController(), stop: new AbortController() });
    let failures = await store
      .transaction((tx) => tx.jobs.claim(job, self.uuid, found))
      .catch((error: unknown) => {
        entry.found ||= found;
        throw error;
      });
    if (failures === undefined) return;
    const { signal } = entry.stop;
    const held: HeldJob = {
      signal,
      transaction: (work) => store.transaction((tx) => tx.jobs.check(job, self.uuid).then(() => work(tx))),
      async wait(ms = Number.POSITIVE_INFINITY) {
        freeSlot();
        await pause(ms, entry.woken.signal);
        signal.throwIfAborted();
        entry.woken = new AbortController();
      },
      wake: () => entry.woken.abort(),
    };
    let inMs: number | undefined = 0;
    try {
      inMs = (await handler.run(job.slice(handler.kind.length + 1), held)) ?? undefined;
      failures = 0;
    } catch (error) {
      if (!signal.aborted) {
        log.warn({ job }, `A job failed, and is tried again: ${messageOf(error)}`);
        inMs = backoff(failures++, 1000, 60_000);
      }
    }
    entry.stop.abort();
    await store.transaction((tx) => tx.jobs.release(job, self.uuid, inMs, failures));
  }

  async function work(job: string, { handler, slots }: Kind, entry: Entry): Promise<void> {
    while (entry.woken.signal.aborted && !stopping) {
      // The slot is given up at the handler's first wait(), so waiting jobs never block others.
      const freeSlot = await new Promise<() => void>((got) => void slots.run(() => new Promise<void>(got)));
      try {
        await runOnce(job, handler, entry, freeSlot).finally(freeSlot);
      } catch (error) {
        log.warn({ job }, messageOf(error));
        entry.woken.abort();
        if (!stopping) await pause(afterOutageMs);
      }
    }
    entries.delete(job);
  }

  function deliver(job: string, found = false): void {
    const kind = kinds.get(job.slice(0, job.indexOf(':')));
    if (!kind || stopping) return;
    const entry = entries.get(job) ?? { found, woken: new AbortController(), stop: new AbortController() };
    entries.set(job, entry);
    entry.found ||= found;
    entry.woken.abort();
    entry.ended ??= work(job, kind, entry);
  }

  function dropAll(): void {
    for (const [job, { stop, woken }] of entries) {
      stop.abort(new LeaseLost(job));
      woken.abort();
    }
  }

  return {
    deliver,
    dropAll,
    async sweep() {
      for (const job of await store.jobs.due(self.uuid)) if (!entries.has(job)) deliver(job);
    },
    handOver() {
      stopping = true;
      dropAll();
      return Promise.all([...entries.values()].flatMap(({ ended }) => ended ?? []));
    },
  };
}
