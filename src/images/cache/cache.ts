// A cache of files by key, within a size limit.
//
// Guarantees:
// - Concurrent requests for a key share one job, which is cancelled when the last caller leaves.
// - An entry's record is written after its data is flushed. A crash leaves only whole entries and leftovers, which the
//   next start removes.

import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessAborted } from '../../base/abort.ts';
import { steadyNow, toSteadyTime, wallNow } from '../../base/clock.ts';
import { roomForCache } from '../../base/disk-space.ts';
import { withOpenFile } from '../../base/files.ts';
import { createLimiter } from '../../base/limiter.ts';
import type { Logger } from '../../base/log.ts';
import { TransientError } from '../../base/retry.ts';
import { codeOf, formatBytes, messageOf } from '../../base/text.ts';
import type { ReportActivity } from '../../interfaces/images.ts';

export interface CacheJob {
  /** An empty folder, removed afterwards. */
  folder: string;
  signal: AbortSignal;
  /**
   * Throws if this many bytes could never fit. It evicts nothing, so it is safe to call with a size that is only
   * claimed.
   */
  checkFit(bytes: number): void;
  /** Says how many bytes of data the folder is about to hold in all. Throws when there is no room. */
  reserve(bytes: number): Promise<void>;
  /** Lets the next job start. Call it when the source is slow. */
  stepAside(): void;
}

export type Make<Facts> = (cacheJob: CacheJob) => Promise<{ path: string; facts: Facts }>;

export interface BorrowedFile<Facts> {
  path: string;
  facts: Facts;
  giveBack(): void;
}

export interface Cache<Facts> {
  limit: number;
  find(key: string): Promise<BorrowedFile<Facts> | undefined>;
  obtain(
    key: string,
    name: string,
    make: Make<Facts>,
    signal: AbortSignal,
    tell?: ReportActivity,
  ): Promise<BorrowedFile<Facts>>;
  list(): Promise<(Entry<Facts> & { key: string })[]>;
  /** Removes expired entries. */
  sweep(): Promise<void>;
  /** Removes idle entries while their disk is nearly full. */
  relieveDisk(): Promise<void>;
  close(): Promise<void>;
}

export interface CacheOptions {
  folder: string;
  limit: number;
  lifetimeMs: number;
  concurrency: number;
  log: Logger;
}

type Entry<Facts> = { name: string; facts: Facts; bytes: number; usedAt: number; borrowers: number };
type Job = {
  name: string;
  ended: Promise<void>;
  controller: AbortController;
  waiters: Set<{ tell?: ReportActivity }>;
  activity: string;
  reserved: number;
};

/** Holes take up no room. */
async function bytesTaken(path: string): Promise<number> {
  const { size, blocks } = await stat(path);
  return Math.min(size, blocks * 512);
}

/** Conductors on one host may share a data folder, and must not remove each other's work. */
function belongsToAnotherProcess(name: string): boolean {
  const pid = Number(/^work-(\d+)-/.exec(name)?.[1]);
  try {
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch {
    return false;
  }
}

export function createCache<Facts>({ folder, limit, lifetimeMs, concurrency, log }: CacheOptions): Cache<Facts> {
  const entries = new Map<string, Entry<Facts>>();
  const jobs = new Map<string, Job>();
  const background = new Set<Promise<unknown>>();
  const makers = createLimiter(concurrency);
  // Files are added and removed one change at a time, so that a removal never hits a newer file of the same key.
  const changes = createLimiter(1);
  const dataOf = (key: string): string => join(folder, `${key}.image`);
  const recordOf = (key: string): string => join(folder, `${key}.json`);

  function inBackground(work: Promise<unknown>): void {
    const settled = work.catch(() => {}).finally(() => background.delete(settled));
    background.add(settled);
  }

  async function load(): Promise<void> {
    const names = await readdir(folder).catch(() => []);
    for (const key of names.filter((name) => name.endsWith('.json')).map((name) => name.slice(0, -5))) {
      try {
        const { name, facts, size } = JSON.parse(await readFile(recordOf(key), 'utf8')) as Entry<Facts> & {
          size: number;
        };
        if ((await stat(dataOf(key))).size !== size) continue;
        const usedAt = Math.min(steadyNow(), toSteadyTime((await stat(recordOf(key))).mtimeMs));
        entries.set(key, { name, facts, bytes: await bytesTaken(dataOf(key)), usedAt, borrowers: 0 });
      } catch (error) {
        log.warn({ key, error: messageOf(error) }, 'Dropping a damaged entry of the image cache');
      }
    }
    const leftovers = names.filter(
      (name) => !entries.has(name.replace(/\.\w+$/, '')) && !belongsToAnotherProcess(name),
    );
    await Promise.allSettled(leftovers.map((name) => rm(join(folder, name), { recursive: true, force: true })));
  }
  const loaded = load();

  function remove(keys: readonly string[]): Promise<void> {
    for (const key of keys) entries.delete(key);
    return changes.run(async () => {
      for (const path of keys.flatMap((key) => [recordOf(key), dataOf(key)])) await rm(path, { force: true });
    });
  }

  const idle = (): [string, Entry<Facts>][] =>
    [...entries]
      .filter(([key, entry]) => entry.borrowers === 0 && !jobs.has(key))
      .sort(([, a], [, b]) => a.usedAt - b.usedAt);

  const size = `its limit of ${formatBytes(limit)} (pxe.image_cache_size)`;
  const noRoom = (name: string): Error =>
    new TransientError(`The image cache has no room for ${name}: images in use fill ${size}.`);

  /** Removes idle entries, the least recently used first, until the disk has room for so much more. */
  async function freeDisk(bytes: number): Promise<boolean> {
    while (roomForCache(folder) < bytes) {
      const [key, entry] = idle()[0] ?? [];
      if (!key) return false;
      log.warn({ image: entry?.name }, 'The disk is nearly full, so an idle image is removed from the cache');
      await remove([key]);
    }
    return true;
  }

  const noDisk = (name: string): Error =>
    new Error(`${name} outgrows the disk that holds the image cache. Free some space, or lower pxe.image_cache_size.`);

  function checkFit(bytes: number, name: string): void {
    if (bytes > limit)
      throw new Error(
        `${name} outgrows the image cache: it needs at least ${formatBytes(bytes)}, more than ${size}. Raise that setting.`,
      );
  }

  async function reserve(job: Job, bytes: number, name: string): Promise<void> {
    job.controller.signal.throwIfAborted();
    checkFit(bytes, name);
    const taken = [
      ...[...entries.values()].map((entry) => entry.bytes),
      ...[...jobs.values()].map((each) => each.reserved),
    ];
    let lacking = taken.reduce((sum, each) => sum + each, bytes - job.reserved - limit);
    const victims: string[] = [];
    for (const [key, entry] of lacking > 0 ? idle() : []) {
      if (lacking <= 0) break;
      victims.push(key);
      lacking -= entry.bytes;
    }
    // Two downloads that don't fit together would keep failing each other, so the later one is stopped.
    const all = [...jobs.values()];
    const yielding: Job[] = [];
    for (const later of all.slice(all.indexOf(job) + 1).reverse()) {
      if (lacking <= 0 || later.reserved === 0) continue;
      yielding.push(later);
      lacking -= later.reserved;
    }
    if (lacking > 0) throw noRoom(name);
    for (const later of yielding) {
      later.reserved = 0;
      later.controller.abort(noRoom(later.name));
    }
    const growth = bytes - job.reserved;
    job.reserved = bytes;
    if (victims.length > 0) await remove(victims);
    if (!(await freeDisk(growth))) throw noDisk(name);
  }

  /** Flushing gigabytes takes long, so callers may use the entry meanwhile. */
  async function makeDurable(key: string, entry: Entry<Facts>): Promise<void> {
    await withOpenFile(dataOf(key), 'r', async (file) => {
      await file.sync();
      const record = JSON.stringify({ name: entry.name, facts: entry.facts, size: (await file.stat()).size });
      await changes.run(async () => {
        if (entries.get(key) === entry) await writeFile(recordOf(key), record);
      });
    });
  }

  async function build(key: string, name: string, make: Make<Facts>, job: Job, stepAside: () => void): Promise<void> {
    const { signal } = job.controller;
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const workFolder = await mkdtemp(join(folder, `work-${process.pid}-`));
    try {
      const { path, facts } = await make({
        folder: workFolder,
        signal,
        checkFit: (bytes) => checkFit(bytes, name),
        reserve: (bytes) => reserve(job, bytes, name),
        stepAside,
      });
      const entry = { name, facts, bytes: await bytesTaken(path), usedAt: steadyNow(), borrowers: 0 };
      await changes.run(async () => {
        signal.throwIfAborted();
        await rename(path, dataOf(key));
        entries.set(key, entry);
        job.reserved = 0;
      });
      inBackground(makeDurable(key, entry));
    } catch (error) {
      signal.throwIfAborted();
      if (!['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '')) throw error;
      throw noDisk(name);
    } finally {
      await rm(workFolder, { recursive: true, force: true });
    }
  }

  function start(key: string, name: string, make: Make<Facts>): Job {
    const activity = `${name} waits its turn: the cache fetches ${concurrency} at once (image_download_concurrency).`;
    const job: Job = {
      name,
      ended: Promise.resolve(),
      controller: new AbortController(),
      waiters: new Set(),
      activity,
      reserved: 0,
    };
    job.ended = makers.run((stepAside) => {
      job.activity = `${name} is being fetched into the cache and checked.`;
      for (const { tell } of job.waiters) tell?.(job.activity);
      return build(key, name, make, job, stepAside);
    }, job.controller.signal);
    inBackground(job.ended);
    jobs.set(key, job);
    return job;
  }

  function lend(key: string): BorrowedFile<Facts> | undefined {
    const entry = entries.get(key);
    if (!entry) return undefined;
    entry.borrowers++;
    inBackground(utimes(recordOf(key), new Date(wallNow()), new Date(wallNow())));
    const giveBack = (): void => {
      entry.borrowers--;
      entry.usedAt = steadyNow();
    };
    return { path: dataOf(key), facts: entry.facts, giveBack };
  }

  async function sweep(): Promise<void> {
    await loaded;
    const expired = idle().filter(([, entry]) => steadyNow() - entry.usedAt > lifetimeMs);
    if (expired.length > 0) await remove(expired.map(([key]) => key));
  }

  async function find(key: string): Promise<BorrowedFile<Facts> | undefined> {
    await sweep();
    const entry = entries.get(key);
    // Someone may have emptied the folder.
    const gone = entry && !(await stat(dataOf(key)).catch(() => null));
    if (gone && entries.get(key) === entry) await remove([key]);
    return lend(key);
  }

  async function obtain(
    key: string,
    name: string,
    make: Make<Facts>,
    signal: AbortSignal,
    tell?: ReportActivity,
  ): Promise<BorrowedFile<Facts>> {
    const found = (await find(key)) ?? lend(key);
    if (found) return found;
    signal.throwIfAborted();
    const job = jobs.get(key) ?? start(key, name, make);
    const waiter = { tell };
    job.waiters.add(waiter);
    tell?.(job.activity);
    try {
      await unlessAborted(job.ended, signal);
      const made = lend(key);
      if (!made) throw new TransientError(`${name} was removed from the image cache as it arrived.`);
      return made;
    } finally {
      job.waiters.delete(waiter);
      if (job.waiters.size === 0) {
        jobs.delete(key);
        job.controller.abort();
      }
    }
  }

  async function close(): Promise<void> {
    for (const job of jobs.values()) job.controller.abort(new TransientError('The service is stopping.'));
    await loaded;
    while (background.size > 0) await Promise.all(background);
  }

  const list: Cache<Facts>['list'] = () => sweep().then(() => [...entries].map(([key, entry]) => ({ key, ...entry })));

  async function relieveDisk(): Promise<void> {
    await loaded;
    if (entries.size > 0 && existsSync(folder)) await freeDisk(0);
  }

  return { limit, list, find, obtain, sweep, relieveDisk, close };
}
