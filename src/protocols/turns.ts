import { createLimiter, type Limiter } from '../base/limiter.ts';

/** Runs `work` when that BMC has room for another request. Each BMC has its own queue, so a dead one delays no other. */
export type Turns = <T>(bmc: string, work: () => Promise<T>, signal: AbortSignal) => Promise<T>;

export function createTurns(requestsPerBmc: number): Turns {
  const queues = new Map<string, { limiter: Limiter; users: number }>();
  return async (bmc, work, signal) => {
    const queue = queues.get(bmc) ?? { limiter: createLimiter(requestsPerBmc), users: 0 };
    queues.set(bmc, queue);
    queue.users++;
    try {
      return await queue.limiter.run(work, signal);
    } finally {
      if (--queue.users === 0) queues.delete(bmc);
    }
  };
}
