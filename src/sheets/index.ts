// A file is parsed in a thread of its own, with bounds on time and memory, so that none can stall the service.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { withDeadline } from '../base/clock.ts';
import type { JsonObject } from '../base/json.ts';
import { createLimiter } from '../base/limiter.ts';
import { packagePath } from '../base/package.ts';
import { codeOf } from '../base/text.ts';
import { Refusal } from '../model/errors.ts';
import { emptySheet, type Sheet, unreadable, withinLimits } from './sheet.ts';
import { translated } from './tools/translate.ts';

const seconds = 60;
const memoryMib = 512;
const mostWaiting = 20;
const threads = createLimiter(2);

async function parseInThread(bytes: Buffer, sheetName: string | undefined): Promise<Sheet> {
  const worker = new Worker(packagePath('dist', 'sheet.worker.js'), {
    workerData: { bytes, sheetName },
    resourceLimits: { maxOldGenerationSizeMb: memoryMib },
  });
  const late = new Error('late');
  try {
    const [sheet]: unknown[] = await withDeadline(
      seconds * 1000,
      undefined,
      () => late,
      (signal) => once(worker, 'message', { signal }),
    );
    return sheet as Sheet;
  } catch (error) {
    if (error !== late && !(error instanceof RangeError) && codeOf(error) !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
    return unreadable(`It is too much to read in ${seconds} s and ${memoryMib} MiB. Split it, or save it as CSV.`);
  } finally {
    void worker.terminate();
  }
}

export function readSheet(bytes: Buffer, sheetName?: string): Promise<Sheet> {
  if (threads.waiting >= mostWaiting)
    throw new Refusal('rate-limited', 'Too many files are waiting to be read.', { retryAfterSeconds: 5 });
  return threads.run(() => parseInThread(bytes, sheetName));
}

/** Rows that come from a form, and not from a file. */
export function sheetOfObjects(rows: readonly JsonObject[]): Promise<Sheet> {
  const entries = rows.map((fields, index) => ({
    row: index + 1,
    headers: Object.keys(fields),
    values: Object.values(fields).map((value) => value ?? null),
  }));
  return withinLimits(() => translated({ ...emptySheet('row'), entries }));
}
