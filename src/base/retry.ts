import { sleep } from './clock.ts';

/** A failure that a retry may fix. Every other error is final. */
export class TransientError extends Error {}

/** The request is known to have had no effect, so even one that must not be done twice can be sent again. */
export class NotDoneYet extends TransientError {}

/** Another service is down. Steps wait longer for that than for other faults, and a request gets 503. */
export class Outage extends TransientError {}

/** Doubles from `firstMs` up to `longestMs`, with jitter so that a fleet does not retry in step. */
export function backoff(attempt: number, firstMs: number, longestMs: number): number {
  return Math.round(Math.min(longestMs, firstMs * 2 ** attempt) * (0.75 + Math.random() / 4));
}

export interface RetryOptions {
  attempts: number;
  firstMs: number;
  longestMs: number;
  signal?: AbortSignal;
}

/** Repeats `work` while it throws a TransientError, and rethrows the last one. */
export async function retry<T>(options: RetryOptions, work: (attempt: number) => Promise<T>): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await work(attempt);
    } catch (error) {
      if (!(error instanceof TransientError) || attempt + 1 >= options.attempts) throw error;
      await sleep(backoff(attempt, options.firstMs, options.longestMs), options.signal);
    }
  }
}
