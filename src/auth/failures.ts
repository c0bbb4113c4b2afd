import { isIPv6 } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Refusal } from '../model/errors.ts';

export interface FailureCounter {
  refuseIfSpent(key: string): void;
  /**
   * Counts one failure, or throws `rate-limited` if the key is at its limit. Returns a function that undoes the count.
   */
  charge: (key: string) => () => void;
}

const maxKeys = 50_000;

/** Allows each key `limit` failures in a time window that starts at its first failure. */
export function createFailureCounter(limit: number, windowMs: number, now = () => performance.now()): FailureCounter {
  // Ordered by when they end.
  const windows = new Map<string, { count: number; endsAt: number }>();

  function refuseIfSpent(key: string): void {
    const window = windows.get(key);
    if (!window || window.count < limit || window.endsAt <= now()) return;
    const retryAfterSeconds = Math.ceil((window.endsAt - now()) / 1000);
    const message = `Too many failed sign-ins from this address. Try again in ${retryAfterSeconds} seconds.`;
    throw new Refusal('rate-limited', message, { retryAfterSeconds });
  }

  return {
    refuseIfSpent,
    charge(key) {
      refuseIfSpent(key);
      for (const [oldKey, { endsAt }] of windows) {
        if (endsAt > now() && windows.size < maxKeys) break;
        windows.delete(oldKey);
      }
      const window = windows.get(key) ?? { count: 0, endsAt: now() + windowMs };
      windows.set(key, window);
      window.count++;
      return () => {
        window.count--;
      };
    },
  };
}

/** The key that failures are counted under: an IPv4 address, or an IPv6 /64, since one host can use a whole /64. */
export function sourceOf(remoteAddress: string | undefined): string {
  const address = (remoteAddress ?? '').toLowerCase().replace(/^::ffff:(?=\d+\.)|%.*$/g, '');
  if (!isIPv6(address)) return address.slice(0, 64);
  const network = ipaddr.IPv6.parse(address).parts.slice(0, 4);
  return network.map((part) => part.toString(16).padStart(4, '0')).join(':');
}
