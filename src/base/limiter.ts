export interface Limiter {
  /** Runs `work` once a slot is free, first come first served. An abort while waiting leaves the queue. */
  run<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T>;
  readonly waiting: number;
  /** Whether new work would have to wait. */
  readonly full: boolean;
}

export function createLimiter(slots: number): Limiter {
  const queue = new Set<() => void>();
  let busy = 0;

  function turn(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        queue.delete(enter);
        reject(signal?.reason);
      };
      const enter = (): void => {
        signal?.removeEventListener('abort', leave);
        resolve();
      };
      signal?.addEventListener('abort', leave, { once: true });
      queue.add(enter);
    });
  }

  return {
    async run(work, signal) {
      signal?.throwIfAborted();
      if (busy < slots) busy++;
      else await turn(signal);
      try {
        return await work();
      } finally {
        const [next] = queue;
        if (next) {
          queue.delete(next);
          next();
        } else busy--;
      }
    },
    get waiting() {
      return queue.size;
    },
    get full() {
      return busy >= slots;
    },
  };
}
