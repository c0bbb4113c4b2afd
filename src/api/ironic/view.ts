// What an answer shows of a record, and the columns to read for it.
import type { JsonObject } from '../../base/json.ts';
import { objectMaker } from '../../base/object-maker.ts';
import { maskSecrets } from '../../base/redact.ts';
import { clip } from '../../base/text.ts';
import { invalid } from '../../model/errors.ts';
import { didYouMean } from '../../model/nearest.ts';
import { type TableKey, tables } from '../../store/tables.ts';
import { commaList, type Kind, refine, text } from '../kit/kinds.ts';
import type { Field, Fields, Show } from './fields.ts';
import type { IronicCall } from './route.ts';
import { dated, kindAt, perVersion, tooNew } from './versions.ts';

export interface View<T> {
  columns: (keyof T & string)[];
  /** Those of them whose secrets it only masks. */
  masked: (keyof T & string)[];
  render(rows: readonly T[], call: IronicCall): Promise<object[]>;
}

export interface Views<T> {
  full: (version: number) => View<T>;
  brief: (version: number) => View<T>;
  /** The `fields` parameter. */
  chosen: Kind<View<T>>;
  schema: (version: number) => JsonObject;
}

type Entry<T> = [name: string, field: Field<T>];

function showOf<T>([name, { show, secrets }]: Entry<T>): Show<T> | undefined {
  return show ?? (secrets && ((row) => maskSecrets(row[name as keyof T])));
}

function viewOf<T>(table: TableKey | null, entries: Entry<T>[]): View<T> {
  const stored = (names: string[]) =>
    [...new Set(names)].filter((name) => table && name in tables[table].columns) as (keyof T & string)[];
  const read = entries.flatMap(([, { reads = [] }]): readonly string[] => reads);
  const make = objectMaker(entries.map(([name]) => name));
  const fixed = entries.map((entry): Show<T> => {
    const name = entry[0] as keyof T;
    return showOf(entry) ?? ((row) => row[name]);
  });
  const prepared = entries.flatMap(([, { prepare }], index) => (prepare ? { index, prepare } : []));
  return {
    columns: stored(['uuid', ...entries.map(([name]) => name), ...read]),
    masked: stored(entries.flatMap(([name, { secrets }]) => (secrets && !read.includes(name) ? name : []))),
    async render(rows, call) {
      const shows = [...fixed];
      for (const { index, prepare } of prepared) shows[index] = await prepare(call);
      return rows.map((row) => make(shows.map((show) => show(row, call))));
    },
  };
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
export function viewsOf<T>(table: TableKey | null, fields: Fields<T>): Views<T> {
  const shown = Object.entries(fields).filter(([, each]) => each.shown !== 'never');
  const at = (version: number): Entry<T>[] => shown.filter(([, each]) => each.since <= version);
  const always = shown.filter(([, each]) => each.shown === 'always');
  return {
    full: perVersion((version) => viewOf(table, at(version))),
    brief: perVersion((version) =>
      viewOf(
        table,
        at(version).filter(([, each]) => each.shown),
      ),
    ),
    chosen: dated((version) => {
      const name = { ...text(), schema: { enum: at(version).map(([each]) => each) } };
      return refine(commaList(name, 0), (names) => {
        const named = names.map((each) => fieldNamed(shown, each.toLowerCase(), 'fields', version));
        return viewOf(table, [...new Map([...named, ...always])]);
      });
    }),
    schema: (version) => ({
      type: 'object',
      properties: Object.fromEntries(at(version).map(([name, each]) => [name, kindAt(each.kind, version).schema])),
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
