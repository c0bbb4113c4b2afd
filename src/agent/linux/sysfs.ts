// Reads files in /sys and /proc. They are in memory, so reads are synchronous. A missing file reads as empty.
import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';

function attempt<T>(read: () => T, fallback: T): T {
  try {
    return read();
  } catch {
    return fallback;
  }
}

export const readSysText = (...path: string[]): string => attempt(() => readFileSync(join(...path), 'utf8').trim(), '');

export const targetOf = (...path: string[]): string => attempt(() => realpathSync.native(join(...path)), '');

/** Sorted by length first, so that sdz comes before sdaa, and cpu2 before cpu10. */
export const namesIn = (...path: string[]): string[] =>
  attempt(() => readdirSync(join(...path)), []).sort((a, b) => a.length - b.length || (a < b ? -1 : 1));

/** The lines that match, by key. The pattern's two groups are the key and the value. */
export function fieldsOf(text: string, pattern: RegExp): Map<string, string> {
  return new Map([...text.matchAll(pattern)].map(([, key = '', value = '']) => [key.trim(), value.trim()]));
}

/** Lines such as `Some key : value`, by key. */
export const colonFields = (text: string): Map<string, string> => fieldsOf(text, /^([^:\n]+):(.*)$/gm);
