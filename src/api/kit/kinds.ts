// The kinds of value that a request can hold, and the API's words for a wrong one.

import * as v from 'valibot';
import { isObject } from '../../base/json.ts';
import {
  createReader,
  described,
  type Kind,
  type KindReader,
  listOf,
  object,
  prepared,
  shape,
  textual,
  type ValueOf,
} from '../../base/schema.ts';
import { clip } from '../../base/text.ts';
import { invalid } from '../../model/errors.ts';
import { normalizeMac } from '../../model/mac.ts';
import { didYouMean } from '../../model/nearest.ts';
import { isName, normalizeUuid } from '../../services/identity.ts';
import { limits } from './limits.ts';

export {
  described,
  flag,
  integer,
  type Kind,
  listOf,
  matching,
  nullable,
  Objection,
  object,
  orElse,
  refine,
  textual,
} from '../../base/schema.ts';

export type Params = Record<string, Kind<unknown>>;
export type Values<P extends Params> = {
  [N in keyof P as P[N] extends { required: true } ? N : never]: ValueOf<P[N]>;
} & { [N in keyof P as P[N] extends { required: true } ? never : N]?: ValueOf<P[N]> };

function readerOf(noun: string): KindReader {
  return createReader(({ name, expected, missing, unknown }) => {
    if (unknown) return invalid(`Unknown ${noun} "${clip(name, 200)}".${didYouMean(unknown.key, unknown.known)}`);
    return invalid(missing ? `The ${noun} "${name}" is required.` : `Expected ${expected} for ${name || 'the body'}.`);
  });
}

export const readValue = readerOf('field');
export const readQuery = readerOf('query parameter');

export function required<T>(kind: Kind<T>): Kind<T> & { required: true } {
  return { ...kind, required: true };
}

/** An object whose keys are optional unless they are `required()`. */
export function record<P extends Params>(params: P, others: 'keep' | 'refuse' = 'refuse'): Kind<Values<P>> {
  const optional = (kind: Kind<unknown>): Kind<unknown> => Object.assign(v.optional(kind), { hidden: kind.hidden });
  const entries = Object.entries(params).map(([key, kind]) => [key, kind.required ? kind : optional(kind)] as const);
  return shape(Object.fromEntries(entries), others) as Kind<Values<P>>;
}

export function text(maxLength = 255, minLength = 0): Kind<string> {
  const what = `a string of ${minLength > 0 ? `${minLength} to` : 'at most'} ${maxLength} characters`;
  return v.pipe(
    v.string(what),
    v.minLength(minLength, what),
    v.maxCodePoints(maxLength, what),
    v.metadata({ maxLength }),
  );
}

export function oneOf<const T extends string>(choices: readonly T[]): Kind<T> {
  return v.picklist(choices, `one of ${choices.map((each) => `"${each}"`).join(', ')}`);
}

export const uuid = textual('a UUID', { format: 'uuid' }, normalizeUuid);
export const mac = textual('a MAC address such as 52:54:00:12:34:56', { format: 'mac' }, normalizeMac);
export const uuidOrName = textual(
  'a UUID or a name',
  {},
  (value) => normalizeUuid(value) ?? (isName(value) ? value : null),
);
export const anyConfigDrive = v.union([v.string(), object], 'an object, a URL or base64 text');

/** An empty object, which clears a field, or else a value of `kind`. */
export function emptyOr<T>(kind: Kind<T>): Kind<T | Record<string, never>> {
  const empty = v.custom<Record<string, never>>((value) => isObject(value) && Object.keys(value).length === 0);
  return v.union([kind, described(empty, { type: 'object', maxProperties: 0 })], 'an object');
}

/** `a,b`, or the parameter given more than once. */
export function commaList<T>(item: Kind<T>, minItems = 1): Kind<T[]> {
  const split = (each: unknown): unknown[] =>
    typeof each === 'string' ? each.split(',').flatMap((part) => part.trim() || []) : [each];
  const distinct = (value: unknown): unknown[] => [...new Set([value].flat().flatMap(split))];
  return prepared(distinct, listOf(item, minItems, limits.filterItems));
}
