export interface Limiter {
  /**
   * Runs `work` once a slot is free, in order of arrival. An abort while waiting leaves the queue. Work that is waiting
   * for something slow can call `stepAside` to give up its slot and keep running.
   */
  run<T>(work: (stepAside: () => void) => Promise<T>, signal?: AbortSignal): Promise<T>;
  readonly waiting: number;
  /** Whether new work would have to wait. */
  readonly full: boolean;
}

/** How many jobs per slot may step aside. Further ones keep their slots, so the total stays bounded. */
const asidePerSlot = 10;

export function createLimiter(slots: number): Limiter {
  const queue = new Set<() => void>();
  let [busy, aside] = [0, 0];

  function passOn(): void {
    const [next] = queue;
    if (next) {
      queue.delete(next);
      next();
    } else busy--;
  }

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
      let holds: 'slot' | 'place aside' | 'nothing' = 'slot';
      try {
        return await work(() => {
          if (holds !== 'slot' || aside >= slots * asidePerSlot) return;
          holds = 'place aside';
          aside++;
          passOn();
        });
      } finally {
        if (holds === 'slot') passOn();
        else aside--;
        holds = 'nothing';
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

/** Like `Promise.all(items.map(work))`, with at most `slots` under way at once. */
export function mapAtMost<T, R>(slots: number, items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const limiter = createLimiter(slots);
  return Promise.all(items.map((item) => limiter.run(() => work(item))));
}
