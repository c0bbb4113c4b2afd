// What an answer shows of a record, and the columns to read for it.

import type { JsonObject } from '../../base/json.ts';
import { maskForReaders, maskSettings } from '../../base/masking.ts';
import { objectMaker } from '../../base/object-maker.ts';
import { maskSecrets } from '../../base/redact.ts';
import { clip } from '../../base/text.ts';
import { isSystemAdmin } from '../../model/caller.ts';
import { invalid } from '../../model/errors.ts';
import { didYouMean } from '../../model/nearest.ts';
import { type Showing, type TableKey, tableColumns } from '../../services/lists.ts';
import { jsonSchemaOf } from '../kit/json-schema.ts';
import { commaList, described, type Kind, refine, text } from '../kit/kinds.ts';
import { type Concealer, isFreeText } from './conceal.ts';
import type { ApiField, Fields, Show } from './fields.ts';
import type { IronicCall } from './route.ts';
import { linksAsJson } from './urls.ts';
import { dated, kindAt, perVersion, tooNew } from './versions.ts';

export interface View<T> {
  /** The view that this caller gets. A system admin's is the fastest, as it has nothing to conceal. */
  seenBy(call: IronicCall): View<T>;
  render(rows: readonly T[], call: IronicCall): Promise<object[]>;
  /** What `write` needs the store to read. */
  showing: Showing<T>;
  /** The same as `render`, as JSON text. A long list costs half as much this way. */
  write(rows: readonly (Partial<T> & { verbatim: string })[], call: IronicCall): Promise<string[]>;
}

export interface Views<T> {
  full: (version: number) => View<T>;
  brief: (version: number) => View<T>;
  /** The `fields` parameter. */
  chosen: Kind<View<T>>;
  schema: (version: number) => JsonObject;
}

type Entry<T> = [name: string, field: ApiField<T>];

function showOf<T>([name, { show, secrets }]: Entry<T>): Show<T> | undefined {
  return show ?? (secrets && ((row) => maskSecrets(row[name as keyof T])));
}

/** Most fields are shown in the same way in every call, so their functions are made once. */
function showsOf<T>(entries: Entry<T>[]): (call: IronicCall) => Promise<Show<T>[]> {
  const fixed = entries.map((entry): Show<T> => showOf(entry) ?? ((row) => row[entry[0] as keyof T]));
  const prepared = entries.flatMap(([, { prepare }], at) => (prepare ? { at, prepare } : []));
  return async (call) => {
    const shows = prepared.length > 0 ? [...fixed] : fixed;
    for (const { at, prepare } of prepared) shows[at] = await prepare(call);
    return shows;
  };
}

function viewOf<T>(table: TableKey | null, entries: Entry<T>[], concealer?: Concealer<T>): View<T> {
  const columns = tableColumns(table);
  const stored = (names: string[]) => [...new Set(names)].filter((name) => name in columns) as (keyof T)[];
  const isConcealed = ([name]: Entry<T>): boolean =>
    concealer !== undefined && (/json|secret/.test(columns[name]?.encoding ?? '') || isFreeText(name));
  async function concealed(
    places: [at: number, Entry<T>][],
    shows: Show<T>[],
    rows: readonly T[],
    call: IronicCall,
  ): Promise<unknown[][]> {
    const all = rows.map((row) => shows.map((show) => show(row, call)));
    if (!concealer) return all;
    for (const [index, values] of all.entries())
      for (const [at, [, field]] of places) {
        // Most values hold no secret, and then nothing has to be awaited.
        const masked = maskForReaders(maskSettings(values[at]));
        if (masked !== values[at] && !(await concealer.mayChange(field, (rows[index] as { uuid: string }).uuid, call)))
          values[at] = masked;
      }
    return all;
  }
  const isVerbatim = (entry: Entry<T>): boolean =>
    !isConcealed(entry) &&
    !showOf(entry) &&
    !entry[1].prepare &&
    (columns[entry[0]]?.encoding ?? 'secret') !== 'secret';
  const computed = entries.filter((entry) => !isVerbatim(entry));
  const linked = computed.flatMap(([name, { linkPath }]) =>
    linkPath ? { key: `${JSON.stringify(name)}:`, linkPath } : [],
  );
  const unlinked = computed.filter(([, { linkPath }]) => !linkPath);
  const read = computed.flatMap(([, { reads = [] }]): readonly string[] => reads);
  const make = objectMaker(entries.map(([name]) => name));
  const makeUnlinked = objectMaker(unlinked.map(([name]) => name));
  const [allShows, unlinkedShows] = [showsOf(entries), showsOf(unlinked)];
  const placesIn = (chosen: Entry<T>[]) => [...chosen.entries()].filter(([, entry]) => isConcealed(entry));
  const [allPlaces, unlinkedPlaces] = [placesIn(entries), placesIn(unlinked)];
  const view: View<T> = {
    seenBy: () => view,
    async render(rows, call) {
      const shows = await allShows(call);
      return (await concealed(allPlaces, shows, rows, call)).map((values) => make(values));
    },
    showing: {
      columns: stored(['uuid', ...computed.map(([name]) => name), ...read]),
      masked: stored(computed.flatMap(([name, { secrets }]) => (secrets && !read.includes(name) ? name : []))),
      verbatim: stored(entries.filter(isVerbatim).map(([name]) => name)),
    },
    async write(rows, call) {
      const shows = await unlinkedShows(call);
      const linksTo = linksAsJson(call.base);
      const values = await concealed(unlinkedPlaces, shows, rows as unknown as T[], call);
      return rows.map((partial, index) => {
        const row = partial as T;
        let text = partial.verbatim;
        for (const { key, linkPath } of linked) text += (text && ',') + key + linksTo(linkPath(row));
        if (shows.length === 0) return `{${text}}`;
        return `{${text}${text && ','}${JSON.stringify(makeUnlinked(values[index] ?? [])).slice(1)}`;
      });
    },
  };
  return view;
}

function guardedViewOf<T>(table: TableKey | null, entries: Entry<T>[], concealer?: Concealer<T>): View<T> {
  const open = viewOf(table, entries);
  if (!concealer) return open;
  let guarded: View<T> | undefined;
  const seenBy = ({ caller }: IronicCall): View<T> =>
    isSystemAdmin(caller) ? open : (guarded ??= viewOf(table, entries, concealer));
  return { ...open, seenBy, render: (rows, call) => seenBy(call).render(rows, call) };
}

/** The field of this name, for a parameter that names one. */
export function fieldNamed<T>(entries: Entry<T>[], wanted: string, parameter: string, version: number): Entry<T> {
  const entry = entries.find(([name]) => name === wanted);
  if (!entry) {
    const names = entries.map(([name]) => name);
    throw invalid(`"${clip(wanted, 100)}" is not a valid field for ${parameter}.${didYouMean(wanted, names)}`);
  }
  if (entry[1].since > version) throw tooNew(`The field "${wanted}"`, entry[1].since);
  return entry;
}

/** `table` is null for what is not stored. */
export function viewsOf<T>(table: TableKey | null, fields: Fields<T>, concealer?: Concealer<T>): Views<T> {
  const shown = Object.entries(fields).filter(([, each]) => each.shown !== 'never');
  const at = (version: number): Entry<T>[] => shown.filter(([, each]) => each.since <= version || each.looselyDated);
  const always = shown.filter(([, each]) => each.shown === 'always');
  return {
    full: perVersion((version) => guardedViewOf(table, at(version), concealer)),
    brief: perVersion((version) =>
      guardedViewOf(
        table,
        at(version).filter(([, each]) => each.shown),
        concealer,
      ),
    ),
    chosen: dated((version) => {
      const name = described(text(), { enum: at(version).map(([each]) => each) });
      return refine(commaList(name, 0), (names) => {
        const named = names.map((each) => fieldNamed(shown, each.toLowerCase(), 'fields', version));
        return guardedViewOf(table, [...new Map([...named, ...always])], concealer);
      });
    }),
    schema: (version) => ({
      type: 'object',
      properties: Object.fromEntries(
        at(version).map(([name, each]) => [name, jsonSchemaOf(kindAt(each.kind, version))]),
      ),
    }),
  };
}

export function listSchema<T>(key: string, views: Views<T>, version: number): JsonObject {
  const list = { type: 'array', items: views.schema(version) };
  return { type: 'object', properties: { [key]: list, next: { type: 'string', description: 'The next page.' } } };
}

export async function renderOne<T>(view: View<T>, row: T, call: IronicCall): Promise<object | undefined> {
  return (await view.render([row], call))[0];
}

/** The view that `fields` and `detail` ask for. */
export function listView<T>(views: Views<T>, call: IronicCall<{ fields?: View<T>; detail?: boolean }>): View<T> {
  const { fields, detail } = call.query;
  if (fields && detail) throw invalid('Can not specify ?detail=True and fields in the same request.');
  return fields ?? (detail ? views.full(call.version) : views.brief(call.version));
}
