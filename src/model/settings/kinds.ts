// The kinds of value that a setting can have. Each reads text in the syntax of ironic.conf, or a TOML value.
import * as v from 'valibot';
import { isObject } from '../../base/json.ts';
import * as schema from '../../base/schema.ts';
import { converted, type Kind } from '../../base/schema.ts';

export interface Setting<T> {
  default: T;
  help: string;
  /** All the words that it takes, if it takes only words. */
  choices?: readonly string[];
  /** Throws an Error that says what the value must be. */
  parse(value: unknown): T;
}

const read = schema.createReader(({ expected }) => new Error(`must be ${expected}`));

export function setting<T, D>(kind: Kind<T>, fallback: D, help: string): Setting<T | D> {
  return { default: fallback, help, parse: (value) => read(kind, value) };
}

const trimmed = (value: unknown): string =>
  ['string', 'number', 'boolean'].includes(typeof value) ? String(value).trim() : '';
const fromText = <T>(kind: Kind<T>): Kind<T> => schema.prepared(trimmed, kind);

export const flagWords: readonly string[] = ['true', 'false', 'yes', 'no', 'on', 'off', '1', '0'];
const yesOrNo = fromText(schema.flagOf(/^(true|yes|on|1)$/i, /^(false|no|off|0)$/i));
export const flag = (fallback: boolean, help: string): Setting<boolean> => ({
  ...setting(yesOrNo, fallback, help),
  choices: flagWords,
});

export function integer<D extends number | null>(
  fallback: D,
  help: string,
  min = 0,
  max?: number,
): Setting<number | D> {
  return setting(fromText(schema.integer(min, max)), fallback, help);
}

const duration = fromText(
  schema.refine(schema.matching(/^\d{1,9}(\.\d+)?$/, 'a number of seconds, such as 30 or 0.5'), Number),
);
export const seconds = <D extends number | null>(fallback: D, help: string): Setting<number | D> =>
  setting(duration, fallback, help);

export type DelayRange = readonly [shortest: number, longest: number];

const times = v.pipe(v.array(duration), v.maxLength(2, 'a number of seconds, or two with a comma between them'));
const delayRange = schema.prepared(
  (value) => trimmed(value).split(','),
  schema.refine(times as Kind<number[]>, (each): DelayRange => [Math.min(...each), Math.max(...each)]),
);

export function fakeDelay(what: string): Setting<DelayRange> {
  const help = `Seconds that a fake ${what} call takes; "2,5" is a random time in that range.`;
  return setting(delayRange, [0, 0] as const, help);
}

export const drawDelayMs = ([shortest, longest]: DelayRange): number =>
  (shortest + Math.random() * (longest - shortest)) * 1000;

const anyText = schema.refine(schema.scalar('text'), trimmed);
const textOrNull = schema.refine(anyText, (value) => value || null);

/** Where the default is null, an empty value means "not set". */
export function text<D extends string | null>(fallback: D, help: string): Setting<string | D> {
  return setting((fallback === null ? textOrNull : anyText) as Kind<string | D>, fallback, help);
}

export function choice<const T extends string>(choices: readonly T[], fallback: NoInfer<T>, help: string): Setting<T> {
  return { ...setting(fromText(schema.oneOfAnyCase(choices)), fallback, help), choices };
}

export const items: Kind<string[]> = v.pipe(
  v.union([v.array(v.unknown()), anyText], 'a list, or text with commas'),
  v.transform((value) => (Array.isArray(value) ? value : value.split(',')).map(trimmed).filter(Boolean)),
);

export function list<D extends readonly string[] | null>(fallback: D, help: string): Setting<readonly string[] | D> {
  return setting(items, fallback, help);
}

/** A list, empty by default, each of whose entries must pass a check. */
export function checkedList(help: string, fits: (entry: string) => boolean, what: string): Setting<readonly string[]> {
  return setting(v.pipe(items, v.everyItem(fits, `a list of ${what}`)), [], help);
}

/** Entries that `form` divides into a key and a value. */
function table<T>(
  from: Kind<string[]>,
  form: RegExp,
  what: string,
  convert: (text: string) => T,
): Kind<Record<string, T>> {
  return converted(from, what, (texts) => {
    const entries = texts.flatMap((each): [string, T][] => {
      const [, key, value] = form.exec(each) ?? [];
      return key && value ? [[key.trim(), convert(value)]] : [];
    });
    return entries.length === texts.length ? Object.fromEntries(entries) : null;
  });
}

/** Entries such as `deploy.erase_devices:0`. */
export function stepPriorities(help: string): Setting<Readonly<Record<string, number>>> {
  const what = 'a list of interface.step:priority, such as deploy.erase_devices:0';
  return setting(table(items, /^(\w+\.\w+)\s*:\s*(\d+)$/, what, Number), {}, help);
}

const itemsOrTable = schema.prepared(
  (value) => (isObject(value) ? Object.entries(value).map(([key, each]) => `${key}:${trimmed(each)}`) : value),
  items,
);

/** Entries such as `vmx:cpu_vt`, or a TOML table. By default the last colon divides: a key may be an IPv6 network. */
export const pairTable = (form = /^(.+):([^:]+)$/): Kind<Record<string, string>> =>
  table(itemsOrTable, form, 'a list of key:value', trimmed);

export function pairs(fallback: Record<string, string>, help: string): Setting<Readonly<Record<string, string>>> {
  return setting(pairTable(), fallback, help);
}
