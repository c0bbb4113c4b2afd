import type { Store } from './store.ts';

/**
 * One kind of background work. List it in server/index.ts, and start it with `tx.jobs.wake(kind, key, inMs)`.
 *
 *   const endLoans = (app: App): JobHandler => ({ kind: 'loan', run: (uuid) => endIfOver(app, uuid) });
 */
export interface JobHandler {
  /** It is stored, so never rename it. */
  kind: string;
  /**
   * Looks at the records and does what is left to do: it may be called early, twice, or after a crash. A number that it
   * returns is the milliseconds until it must run again. If it throws, it runs again after a growing pause.
   */
  run(key: string, job: HeldJob): Promise<number | void>;
  /**
   * For work that no transaction wakes, because it is periodic or follows the event log. Every conductor calls `keys`,
   * which only reads, and the jobs that it names run at once. An interval of 0 is never.
   */
  find?: { everyMs: number; keys(): Promise<string[]> };
}

export interface HeldJob {
  /** Fires when run() has ended, the service stops, or the job may have gone to another conductor. */
  signal: AbortSignal;
  /** Like the store's, but it throws if the job has gone to another conductor. */
  transaction: Store['transaction'];
  /** Keeps the job and waits for a wake-up, or for `ms`. For a handler that has work going on in memory. */
  wait(ms?: number): Promise<void>;
  /** Ends the current or the next wait(). */
  wake: () => void;
}
