// One table of fields describes a resource. The view, the SELECT list, the create schema, the patch allow-list, the
// checks on `fields`, filters and sorting, and the OpenAPI document are all derived from it.

import * as v from 'valibot';
import type { JsonObject } from '../../base/json.ts';
import type { PolicyName } from '../../model/policy.ts';
import { described, type Kind, nullable, object, orElse, text, uuid } from '../kit/kinds.ts';
import type { IronicCall } from './route.ts';
import { links } from './urls.ts';
import { oldest } from './versions.ts';

export type Show<T> = (row: T, call: IronicCall) => unknown;

export interface FieldOptions<T> {
  since?: number;
  create?: true | 'required';
  /** Whether a patch may change it. A policy name here replaces the resource's update policy. */
  patch?: true | PolicyName | ((value: unknown) => PolicyName);
  /** For a field that is changed through its own route: that route's policy. */
  writtenWith?: PolicyName;
  /** Whether the caller can read it in every record of a list. Only then does sorting by it reveal nothing. */
  seenInAll?: (call: IronicCall) => Promise<boolean>;
  /** The first version in which a patch may remove it. */
  removableSince?: number;
  /**
   * It is shown before `since` too, and refused only in a patch's first operation. Ironic 29 does so, and the
   * conformance suite of that release relies on it.
   */
  looselyDated?: boolean;
  /** Whether lists can be filtered by it, or the first version in which they can. */
  filter?: true | number;
  /** `brief` is in a list without detail; `always` is also there whatever `fields` says; `never` is only input. */
  shown?: 'brief' | 'always' | 'never';
  /** Secrets in it are shown masked, and a mask that is written back leaves the secret as it is. */
  secrets?: true;
  /** By default, the column of the same name. */
  show?: Show<T>;
  /** For a `show` that gives the links to a path: that path. */
  linkPath?: (row: T) => string;
  /** For a `show` that must look something up first, once for a whole list. */
  prepare?: (call: IronicCall) => Promise<Show<T>>;
  /** The columns that `show` reads, besides its own and `uuid`. */
  reads?: readonly (keyof T & string)[];
}

export type ApiField<T> = FieldOptions<T> & { kind: Kind<unknown>; since: number };
export type Fields<T> = Record<string, ApiField<T>>;

export function field<T>(kind: Kind<unknown>, options: FieldOptions<T> = {}): ApiField<T> {
  return { kind, since: oldest, ...options };
}

export const editable = { create: true, patch: true } as const;
export const mandatory = { create: 'required', patch: true } as const;

/** An object that is empty, never null. */
export const dictionary = orElse(object, {});
export const optionalText = (maxLength = 255): Kind<string | null> => nullable(text(maxLength));

/** The schema of a value that is only shown. */
export const output = (schema: JsonObject): Kind<unknown> => described(v.unknown(), schema);

export const time = nullable(output({ type: 'string', format: 'date-time' }));
export const linkList = output({
  type: 'array',
  items: { type: 'object', properties: { href: { type: 'string' }, rel: { type: 'string' } } },
});

export function linksTo<T>(path: (row: T) => string, options: FieldOptions<T> = {}): ApiField<T> {
  return field(linkList, { ...options, linkPath: path, show: (row, { base }) => links(base, path(row)) });
}

/** The fields of every resource that has a UUID. */
export function identityFields<T extends { uuid: string }>(collection: string): Fields<T> {
  return {
    uuid: field(nullable(uuid), { create: true, shown: 'brief' }),
    created_at: field(time),
    updated_at: field(time),
    links: linksTo((row) => `${collection}/${row.uuid}`, { shown: 'always' }),
  };
}
