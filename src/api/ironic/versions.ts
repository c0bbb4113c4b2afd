// Microversions. A version is held as its minor number. These helpers declare whatever differs between versions.

import type { IncomingHttpHeaders } from 'node:http';
import * as v from 'valibot';
import { Refusal, type RefusalKind } from '../../model/errors.ts';
import { described, type Kind, Objection, oneOf, type Params, record, refine, type Values } from '../kit/kinds.ts';

export const oldest = 1;
export const newest = 115;
export const versionHeader = 'X-OpenStack-Ironic-API-Version';

/** From `1.87` or `latest`; undefined for a version that isn't offered. */
export function parseVersion(text: string): number | undefined {
  const minor = text.toLowerCase() === 'latest' ? newest : Number(/^1\.(\d{1,3})$/.exec(text)?.[1]);
  return minor >= oldest && minor <= newest ? minor : undefined;
}

/** `OpenStack-API-Version` takes precedence over Ironic's own header. */
export function requestedVersion(headers: IncomingHttpHeaders): number | undefined {
  const shared = headers['openstack-api-version'];
  const ours = typeof shared === 'string' ? /^(?:.*,)?\s*baremetal\s+([^\s,]+)/i.exec(shared)?.[1] : undefined;
  const text = ours ?? headers['x-openstack-ironic-api-version'];
  return text ? parseVersion(String(text)) : oldest;
}

export function needsVersion(what: string, first: number): string {
  return `${what} needs API version 1.${first} or newer. Send the header ${versionHeader}: 1.${first}.`;
}

export function tooNew(what: string, first: number, kind: RefusalKind = 'not-acceptable'): Refusal {
  return new Refusal(kind, `Request not acceptable. ${needsVersion(what, first)}`);
}

/** A kind that varies by version. Without `at`, it behaves as in the newest version. */
type Dated<T> = Kind<T> & { at?(version: number): Kind<T> };

export function dated<T>(at: (version: number) => Kind<T>): Kind<T> {
  const kind: Dated<T> = { ...at(newest), at };
  return kind;
}

export function kindAt<T>(kind: Dated<T>, version: number): Kind<T> {
  return kind.at ? { ...kindAt(kind.at(version), version), required: kind.required } : kind;
}

export function paramsAt<P extends Params>(params: P, version: number): P {
  return Object.fromEntries(Object.entries(params).map(([name, kind]) => [name, kindAt(kind, version)])) as P;
}

export function datedRecord<P extends Params>(params: P): Kind<Values<P>> {
  return dated((version) => record(paramsAt(params, version)));
}

/** Accepted from version `first` on. Older versions accept only null and `nothing`, the value that has no effect. */
export function since<T>(first: number, kind: Kind<T>, refusal?: RefusalKind, nothing: unknown = null): Kind<T> {
  const refused = refine(v.unknown(), (value) => {
    if (value !== null && value !== nothing) throw new Objection((name) => tooNew(`"${name}"`, first, refusal));
    return undefined as T;
  });
  const absent = { ...refused, hidden: true };
  return dated((version) => (version >= first ? kind : absent));
}

export function changed<T>(first: number, older: Kind<T>, newer: Kind<T>): Kind<T> {
  return dated((version) => (version >= first ? newer : older));
}

/** A choice of words, each with the version that brought it. */
export function choiceSince<T extends string>(firsts: Record<T, number>): Kind<T> {
  const words = Object.keys(firsts) as T[];
  const any = oneOf(words);
  return dated((version) => {
    const offered = refine(any, (word) => {
      if (firsts[word] > version) throw new Objection((name) => tooNew(`The ${name} "${word}"`, firsts[word]));
      return word;
    });
    return described(offered, { enum: words.filter((word) => firsts[word] <= version) });
  });
}

/** Works out a value once for each version that is asked for. */
export function perVersion<T>(make: (version: number) => T): (version: number) => T {
  const made: T[] = [];
  return (version) => (made[version] ??= make(version));
}
