// How long a machine usually takes from power-on to its agent's first heartbeat.
import type { Stored } from './stored.ts';

/** One node's latest boots. */
export interface BootTimes extends Stored {
  node_uuid: string;
  /** See modelKey(). */
  model: string | null;
  /** Oldest first. */
  seconds: number[];
}

export type UsualBoot = {
  seconds: number;
  /** Known from three boots or more. One must be this machine's own, since more memory can double a self-test. */
  isProven: boolean;
};

const keptBoots = 5;

/** Without the maker, whose name a BMC and SMBIOS often spell differently. */
export const modelKey = (name: unknown): string | null =>
  (typeof name === 'string' &&
    name
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim()
      .toLowerCase()
      .slice(0, 200)) ||
  null;

export const withBoot = (before: BootTimes | undefined, model: string | null, seconds: number): number[] =>
  [...(before?.model === model ? before.seconds : []), seconds].slice(-keptBoots);

/** Of two middle values, the longer. */
const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;

/** The longer of the machine's median and its model's, so one odd boot among three changes nothing. */
export function usualBoot(own: readonly number[], ofOthers: readonly number[]): UsualBoot | null {
  const all = [...own, ...ofOthers];
  if (all.length === 0) return null;
  return { seconds: Math.max(median(own), median(all)), isProven: own.length > 0 && all.length >= 3 };
}
