// The only module that reads the time or sets a timer; the linter refuses that elsewhere. It has two readings. The wall
// clock (`timestamp()`, `wallNow()`) says when something happened, for people; it can jump, so its times need not be in
// order. The steady clock (`steadyNow()`) measures every wait, timeout and back-off.
//
// Guarantees:
// - Setting the wall clock never moves the steady clock.
// - A service's steady times may be stored: store/clock.ts carries that clock over restarts and shares it in a cluster.
// - After setClock(), both readings and every wait run at the given speed. Limits on I/O (`withDeadline()`,
//   `realTimeout()`) stay in real time, because sockets and disks get no faster.
import { setTimeout as delay } from 'node:timers/promises';

export interface Clock {
  /** How many seconds pass in one real second. */
  speed: number;
  /** When this clock showed the true time, in milliseconds since 1970. Processes with the same values agree. */
  since?: number;
}

const longestTimerMs = 2 ** 31 - 1;
const wallAtStart = Date.now() - performance.now();
let steadyAtStart = wallAtStart;
let [speed, fastSince] = [1, 0];

/** Gives this process its clock. Call it before the service or the lab starts. */
export function setClock(clock: Clock): void {
  [speed, fastSince] = [clock.speed, (clock.since ?? Date.now()) - wallAtStart];
}

/** How far a fast clock has run ahead. */
const gained = (): number => (speed === 1 ? 0 : Math.floor((speed - 1) * (performance.now() - fastSince)));

/** How long `ms` on the clock really take, as a delay that a timer accepts. */
export const toRealMs = (ms: number): number => Math.min(ms / speed, longestTimerMs);

export const fromRealMs = (ms: number): number => Math.round(ms * speed);

/** Milliseconds since 1970. */
export const wallNow = (): number => Date.now() + gained();

/** Milliseconds on the steady clock. It starts out equal to `wallNow()`, but never compare the two. */
export const steadyNow = (): number => Math.floor(steadyAtStart + performance.now()) + gained();

/** Only for store/clock.ts. */
export function setSteadyClock(now: number): void {
  steadyAtStart = now - performance.now() - gained();
}

/** How far the wall clock is ahead of the steady one. The rounding keeps a converted time the same at every call. */
const wallLead = (): number => Math.round((Date.now() - steadyAtStart - performance.now()) / 100) * 100;

/** A steady time as milliseconds since 1970, to show it. */
export const toWallTime = (steady: number): number => steady + wallLead();

export const toSteadyTime = (wall: number): number => wall - wallLead();

/**
 * The wall time `ms` ago, as the cutoff for deleting old records. A forward jump of the clock since start-up is
 * ignored.
 */
export const cutoff = (ms: number): string =>
  timestamp(Math.max(0, Math.min(Date.now(), wallAtStart + performance.now()) + gained() - ms));

let latest = 0;
// Formatting a date takes microseconds, and a busy service stamps many records within one second.
const second = { number: Number.NaN, text: '' };

/** Unique at every call, so that `updated_at` can serve as a version. It does go back if the clock is set back. */
function wallMicros(): number {
  const now = wallNow() * 1000;
  latest = now <= latest && latest - now < 1e6 ? latest + 1 : now;
  return latest;
}

/** A wall time as ISO 8601 in UTC, with microseconds and a numeric offset. Such texts sort like the times they name. */
export function timestamp(ms?: number): string {
  const micros = ms === undefined ? wallMicros() : Math.floor(ms) * 1000;
  const number = Math.floor(micros / 1e6);
  if (number !== second.number)
    Object.assign(second, { number, text: new Date(number * 1000).toISOString().slice(0, -4) });
  return `${second.text}${String(micros - number * 1e6).padStart(6, '0')}+00:00`;
}

/** Rejects with the signal's own reason, so that the caller learns why it was cut short. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  try {
    await delay(toRealMs(ms), undefined, { signal });
  } catch (error) {
    throw signal?.reason ?? error;
  }
}

/** The pause between two polls. The signal only ends it early. A fast clock can't turn it into a busy loop. */
export const pause = (ms: number, signal?: AbortSignal): Promise<void> =>
  sleep(Math.max(ms, fromRealMs(Math.min(ms, 100))), signal).catch(() => {});

/** For what a fast clock must not hurry: sockets, other programs, and times that others issued or will check. */
export const [realNow, realTimeout, realInterval] = [Date.now, setTimeout, setInterval];

/** Waits for `work`, but no longer than `ms`. For a clean-up that can't be interrupted, and must not hold up an exit. */
export function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms);
    work.then(() => resolve(), reject).finally(() => clearTimeout(timer));
  });
}

/**
 * Runs `work` with a signal that fires when `signal` does, or with `late()` after `ms`. `restart` begins that anew.
 * AbortSignal.any() with AbortSignal.timeout() would be shorter, but Node 20 can collect the timer before it fires.
 */
export async function withDeadline<T>(
  ms: number,
  signal: AbortSignal | undefined,
  late: () => Error,
  work: (signal: AbortSignal, restart: () => void) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const controller = new AbortController();
  const forward = (): void => controller.abort(signal?.reason);
  const timer = setTimeout(() => controller.abort(late()), Math.min(ms, longestTimerMs));
  signal?.addEventListener('abort', forward, { once: true });
  try {
    return await work(controller.signal, () => timer.refresh());
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', forward);
  }
}
