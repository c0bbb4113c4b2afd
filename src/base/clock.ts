import { setTimeout as delay } from 'node:timers/promises';

let latest = 0;
// Formatting a date takes microseconds, and a busy service stamps many records within one second.
const second = { number: Number.NaN, text: '' };

/** ISO 8601 in UTC, with microseconds and a numeric offset. Such texts sort in time order. */
export function timestamp(ms?: number): string {
  // "Now" never repeats within a process, so a record's time of change can stand for its version.
  const micros = ms === undefined ? (latest = Math.max(latest + 1, Date.now() * 1000)) : Math.floor(ms) * 1000;
  const number = Math.floor(micros / 1e6);
  if (number !== second.number)
    Object.assign(second, { number, text: new Date(number * 1000).toISOString().slice(0, -4) });
  return `${second.text}${String(micros - number * 1e6).padStart(6, '0')}+00:00`;
}

/** Rejects with the signal's own reason, so that the caller learns why it was cut short. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  try {
    await delay(ms, undefined, { signal });
  } catch (error) {
    throw signal?.reason ?? error;
  }
}

/** Waits for `work`, but no longer than `ms`. For a clean-up that can't be interrupted, and must not hold up an exit. */
export function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms);
    work.then(() => resolve(), reject).finally(() => clearTimeout(timer));
  });
}

/**
 * Runs `work` with a signal that fires when `signal` does, or with `late()` after `ms`.
 * AbortSignal.any() with AbortSignal.timeout() would be shorter, but Node 20 can collect the timer before it fires.
 */
export async function withDeadline<T>(
  ms: number,
  signal: AbortSignal | undefined,
  late: () => Error,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const controller = new AbortController();
  const forward = (): void => controller.abort(signal?.reason);
  const timer = setTimeout(() => controller.abort(late()), Math.min(ms, 2 ** 31 - 1));
  signal?.addEventListener('abort', forward, { once: true });
  try {
    return await work(controller.signal);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', forward);
  }
}
