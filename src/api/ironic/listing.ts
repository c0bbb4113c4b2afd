// A list of records: filters, sorting, paging and the choice of fields.
import type { Readable } from 'node:stream';
import { createLimiter } from '../../base/limiter.ts';
import { isSystemAdmin } from '../../model/caller.ts';
import { forbidden } from '../../model/errors.ts';
import type { Stored } from '../../model/stored.ts';
import { scanRecords, type TableKey, tableColumns, type Where } from '../../services/lists.ts';
import { described, type Kind, type Params, refine, text } from '../kit/kinds.ts';
import { bytesOfList, nextLink, pageParams, pageSize } from '../kit/paging.ts';
import { type Concealer, isFreeText } from './conceal.ts';
import type { Fields } from './fields.ts';
import type { IronicCall } from './route.ts';
import { dated, oldest, since } from './versions.ts';
import { fieldNamed, type View } from './view.ts';

export interface Filter<T> {
  kind: Kind<unknown>;
  where(value: never, call: IronicCall): Where<T> | Promise<Where<T>>;
}

export function filter<T, V>(
  kind: Kind<V>,
  where: (value: V, call: IronicCall) => NoInfer<Where<T> | Promise<Where<T>>>,
): Filter<T> {
  return { kind, where };
}

export interface ListQuery {
  limit?: number;
  marker?: string;
  sort_key?: string;
  sort_dir?: 'asc' | 'desc';
  [filter: string]: unknown;
}

export interface ListSpec<T> {
  table: TableKey;
  /** The key of the list in the answer. */
  key: string;
  fields: Fields<T>;
  /** Filters other than a plain match on a field. */
  filters?: Record<string, Filter<T>>;
  concealer?: Concealer<T>;
  /** The kind of value that `marker` takes, and how to find its record. */
  marker: { kind: Kind<string>; column: keyof T & string; open(marker: string, call: IronicCall): Promise<T> };
}

export interface Listing<T> {
  params: Params;
  /** Returns JSON. A large page is streamed, not shortened: without `limit`, Ironic's CLI follows no `next` link. */
  page(call: IronicCall<ListQuery>, view: View<T>, scope: Where<T>[]): Promise<Buffer | Readable>;
}

function sortKey<T>({ table, fields }: ListSpec<T>): Kind<string> {
  const columns = tableColumns(table);
  const sortable = Object.entries(fields).filter(([name]) => /plain|flag/.test(columns[name]?.encoding ?? ''));
  return dated((version) => {
    const names = sortable.filter(([, each]) => each.since <= version).map(([name]) => name);
    return refine(described(text(), { enum: ['id', ...names] }), (key) =>
      key === 'id' ? key : fieldNamed(sortable, key, 'sort_key', version)[0],
    );
  });
}

/** Refuses a sort order that would reveal a masked value, and makes a search match only the text that is shown. */
async function withoutLeaks<T>(
  { fields, concealer }: ListSpec<T>,
  call: IronicCall<ListQuery>,
  where: Where<T>,
): Promise<Where<T>> {
  if (!concealer || isSystemAdmin(call.caller)) return where;
  const { sort_key: key = 'id', description_contains: wanted } = call.query;
  const sorted = fields[key];
  const texts = sorted && isFreeText(key) ? await concealer.textsWithUrls(key, sorted, call, where) : [];
  if (texts.some(({ text, shown }) => text !== shown) || (await sorted?.seenInAll?.(call)) === false)
    throw forbidden(`You cannot see all of ${key}, so you cannot sort by it. Choose another sort_key.`);
  if (typeof wanted !== 'string' || !fields.description) return where;
  const found = await concealer.textsWithUrls('description', fields.description, call, where);
  const unseen = found.filter(({ shown }) => !shown.toLowerCase().includes(wanted.toLowerCase()));
  return { all: [where, { uuid: { notIn: unseen.map(({ uuid }) => uuid) } }] } as object;
}

// A first batch with JSON fields can take many megabytes before its size is known, so only a few are built at once.
const largeLists = createLimiter(8);

export function listing<T extends Stored>(spec: ListSpec<T>): Listing<T> {
  const { table, key, fields, marker } = spec;
  const definitions = Object.entries(tableColumns(table));
  const jsonColumns = new Set<unknown>(
    definitions.flatMap(([name, { encoding }]) => (encoding === 'json' ? name : [])),
  );
  const byField = Object.entries(fields).flatMap(([name, each]): [string, Filter<T>][] => {
    const first = each.filter === true ? each.since : (each.filter ?? oldest);
    return each.filter ? [[name, filter(since(first, each.kind), (value) => ({ [name]: value }) as Where<T>)]] : [];
  });
  const filters = new Map([...byField, ...Object.entries(spec.filters ?? {})]);
  const filterParams = Object.fromEntries([...filters].map(([name, { kind }]) => [name, kind]));
  return {
    params: { ...filterParams, ...pageParams, marker: marker.kind, sort_key: sortKey(spec) },
    async page(call, asked, scope) {
      const view = asked.seenBy(call);
      const { query } = call;
      const all = [...scope];
      for (const [name, value] of Object.entries(query)) {
        const each = filters.get(name);
        if (each) all.push(await each.where(value as never, call));
      }
      const limit = pageSize(call);
      const batches = scanRecords<T>(call.app, table, {
        where: await withoutLeaks(spec, call, { all } as object),
        sort: { key: (query.sort_key ?? 'id') as keyof T & string, direction: query.sort_dir ?? 'asc' },
        after: query.marker === undefined ? undefined : await marker.open(query.marker, call),
        limit,
        ...view.showing,
        columns: [...new Set([...view.showing.columns, marker.column])],
      });
      const build = (): ReturnType<typeof bytesOfList> =>
        bytesOfList(call, key, batches, {
          write: (rows) => view.write(rows, call),
          next: (last, count) => (count === limit ? nextLink(call, String(last[marker.column])) : undefined),
        });
      const { columns, verbatim } = view.showing;
      return [...columns, ...verbatim].some((name) => jsonColumns.has(name)) ? largeLists.run(build) : build();
    },
  };
}
