// Detects calls to a slow BMC, agent or image server, so that the waiting step can free its worker for other nodes.
import { realTimeout } from '../base/clock.ts';
import type { Driver } from '../interfaces/hardware.ts';

const slowMs = 250;

/** The same methods, which also call `onSlow` when one of them is slow to finish. */
export function watchingCalls<T extends object>(methods: T, onSlow: () => void): T {
  return new Proxy(methods, {
    get(target, name) {
      const member: unknown = Reflect.get(target, name);
      if (name === 'vifs' && member) return watchingCalls(member as object, onSlow);
      if (typeof member !== 'function') return member;
      return (...args: unknown[]): unknown => {
        const result: unknown = member.apply(target, args);
        // A network's move is a function that the step calls later.
        if (typeof result === 'function') return watchingCalls({ result }, onSlow).result;
        if (!(result instanceof Promise)) return result;
        const timer = realTimeout(onSlow, slowMs);
        return result.finally(() => clearTimeout(timer));
      };
    },
  });
}

export function watchingBmc(driver: Driver, onSlow: () => void): Driver {
  const parts = Object.entries(driver).map(([name, part]: [string, object | undefined]) => [
    name,
    part && watchingCalls(part, onSlow),
  ]);
  return Object.fromEntries(parts) as Driver;
}
