/**
 * An answer that may not be available yet. `known([])` means that there are none; `unknown` means that nobody can tell
 * now, for example because the machine is off.
 */
export type Reading<T> = { kind: 'known'; value: T } | { kind: 'unknown'; reason: string };

export const known = <T>(value: T): Reading<T> => ({ kind: 'known', value });

export const unknown = (reason: string): Reading<never> => ({ kind: 'unknown', reason });

/** For a caller that can do without the answer. */
export const valueIfKnown = <T>(reading: Reading<T> | null | undefined): T | undefined =>
  reading?.kind === 'known' ? reading.value : undefined;
