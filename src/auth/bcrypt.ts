// One bcrypt check takes up to a third of a second, so they run in a thread of their own, one at a time.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { createLimiter } from '../base/limiter.ts';
import { packagePath } from '../base/package.ts';
import { Refusal } from '../model/errors.ts';

export interface Bcrypt {
  compare(password: string, hash: string): Promise<boolean>;
  close(): Promise<void>;
}

const maxWaiting = 100;

export function startBcrypt(): Bcrypt {
  const turns = createLimiter(1);
  const closing = new AbortController();
  const { signal } = closing;
  let worker: Worker | undefined;

  async function ask(password: string, hash: string): Promise<boolean> {
    worker ??= new Worker(packagePath('dist', 'bcrypt.worker.js'));
    worker.postMessage({ password, hash });
    try {
      const [matches]: unknown[] = await once(worker, 'message', { signal });
      return matches === true;
    } catch (error) {
      // A thread that has thrown is gone; the next check starts another.
      if (!signal.aborted) worker = undefined;
      throw error;
    }
  }

  return {
    async compare(password, hash) {
      if (turns.waiting >= maxWaiting)
        throw new Refusal('unavailable', 'Too many sign-ins are waiting. Try again shortly.', { retryAfterSeconds: 5 });
      return turns.run(() => ask(password, hash), signal);
    },
    async close() {
      closing.abort(new Refusal('unavailable', 'The service is stopping.'));
      await worker?.terminate();
    },
  };
}
