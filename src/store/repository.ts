import { randomUUID } from 'node:crypto';
import { timestamp } from '../base/clock.ts';
import { notFound } from '../model/errors.ts';
import type { Stored } from '../model/stored.ts';
import { decoderOf, encode } from './codec.ts';
import { condition, following, ordering, type Query, type Where } from './filter.ts';
import { scan } from './scan.ts';
import { type ColumnSelection, selectColumns } from './selection.ts';
import type { Row, Session } from './sql/database.ts';
import { Duplicate } from './sql/errors.ts';
import { assignments, joined, limitTo, named, nothing, type Statement, sql, valueList } from './sql/statement.ts';
import type { ColumnDefinition, TableDefinition } from './tables.ts';
import type { Vault } from './vault.ts';

export interface Showing<T> {
  columns: readonly (keyof T)[];
  /** Columns in which values under a secret key are masked, without being decrypted. */
  masked: readonly (keyof T)[];
  /** Columns that are shown unchanged. The database returns them as JSON text: `"name":"a","retired":false`. */
  verbatim: readonly (keyof T)[];
}

export interface Reader<T> {
  get(uuid: string): Promise<T | undefined>;
  /** The oldest match. */
  find(where: Where<T>): Promise<T | undefined>;
  newest<K extends keyof T = keyof T>(where: Where<T>, columns?: readonly K[]): Promise<Pick<T, K> | undefined>;
  list<K extends keyof T = keyof T>(query?: Query<T, K>): Promise<Pick<T, K>[]>;
  /** Like list(), in batches of bounded size. Use it where the records may be many or large. */
  scan<K extends keyof T = keyof T>(query?: Query<T, K>): AsyncGenerator<Pick<T, K>[]>;
  /** Like scan(), at half the cost, for records that are only sent to a client. */
  scanToShow(query: Query<T> & Showing<T>): AsyncGenerator<(Partial<T> & { verbatim: string })[]>;
  count(where?: Where<T>): Promise<number>;
  countBy<K extends keyof T & string>(column: K, where?: Where<T>): Promise<Map<T[K], number>>;
}

export interface Writer<T> extends Reader<T> {
  /** Like get(), and no other transaction changes the record until this one ends. Lock a node before its other records. */
  lock(uuid: string): Promise<T | undefined>;
  /** Omitted fields get their defaults, including a new UUID. */
  insert(record: Partial<T>): Promise<T>;
  /** Writes the fields that are not undefined, and updated_at. */
  update(uuid: string, change: Partial<T>): Promise<T>;
  updateWhere(where: Where<T>, change: Partial<T>): Promise<number>;
  /** Deleting a node deletes everything that belongs to it. */
  delete(uuid: string): Promise<boolean>;
  deleteWhere(where: Where<T>): Promise<number>;
}

const newestFirst = { key: 'id', direction: 'desc' } as const;
const byCreation = { key: 'id', direction: 'asc' } as const;
const mostSelections = 100;
const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Prepares what is the same for every session; the result binds it to one. */
export function repositoryOf<T extends Stored>(
  table: TableDefinition<T>,
  vault: Vault,
): (session: Session) => Writer<T> {
  const name = named(table.name);
  const columns = Object.entries<ColumnDefinition>(table.columns);
  const byName = new Map(columns);
  const everything = selectColumns(columns, vault);
  const selections = new Map<string, ColumnSelection>();
  // Without an id the database gives one.
  const inserted = [columns, columns.filter(([key]) => key !== 'id')].map((some) => ({
    columns: some,
    names: joined(some.map(([key]) => named(key))),
  }));

  function columnNamed(key: string): ColumnDefinition {
    const column = byName.get(key);
    if (!column) throw new TypeError(`The table ${table.name} has no column ${key}.`);
    return column;
  }

  function selectionFor({ columns: wanted, masked = [], verbatim }: Partial<Showing<Row>>): ColumnSelection {
    if (!wanted) return everything;
    const key = `${wanted.join()} ${masked.join()} ${verbatim?.join() ?? '-'}`;
    const described = (keys: readonly string[]) => keys.map((each) => [each, columnNamed(each)] as const);
    if (selections.size >= mostSelections) selections.clear();
    const selection =
      selections.get(key) ?? selectColumns(described(wanted), vault, masked, verbatim && described(verbatim));
    selections.set(key, selection);
    return selection;
  }

  function insertion(record: Row): Statement {
    const { columns: some, names } = inserted[record.id === undefined ? 1 : 0] as (typeof inserted)[number];
    const values = some.map(([key, column]) => encode(column, record[key] ?? column.fallback, vault));
    return sql`insert into ${name} (${names}) values (${valueList(values)})`;
  }

  function update(change: Row): Statement {
    const row: Row = {};
    for (const [key, value] of Object.entries({ updated_at: timestamp(), ...change })) {
      const column = byName.get(key);
      if (column && value !== undefined) row[key] = encode(column, value, vault);
    }
    return sql`update ${name} set ${assignments(row)}`;
  }

  function explain(error: unknown, change: Row): unknown {
    if (!(error instanceof Duplicate)) return error;
    const what = { uuid: 'UUID', address: 'MAC address' }[error.column] ?? error.column;
    const article = /^[aeiou]/.test(table.noun) ? 'An' : 'A';
    return new Duplicate(
      error.table,
      error.column,
      `${article} ${table.noun} with ${what} ${String(change[error.column])} already exists.`,
    );
  }

  return (session) => {
    const select = <R = T>(selection: ColumnSelection, rest: Statement): Promise<R[]> =>
      selection.read(session, (selected) => sql`select ${selected} from ${name} ${rest}`) as Promise<R[]>;

    async function write(statement: Statement, change: Row): Promise<T | undefined> {
      try {
        return (await everything.read(session, (selected) => sql`${statement} returning ${selected}`))[0] as
          | T
          | undefined;
      } catch (error) {
        throw explain(error, change);
      }
    }

    async function changed(statement: Statement, where: object): Promise<number> {
      // A filter ignores undefined entries, which here could widen the change to the whole table.
      const [unset] = Object.entries(where).find(([, match]) => match === undefined) ?? [];
      if (unset) throw new TypeError(`A change to ${table.name} has no value for its condition on ${unset}.`);
      return (await session.tuples(sql`${statement} where ${condition(where)} returning id`)).length;
    }

    function list<R>(query: Query<T> = {}): Promise<R[]> {
      const { where = {}, sort = byCreation, after, limit } = query;
      const matching = condition(after ? { all: [where, following(after, sort)] } : where);
      const most = limit === undefined ? nothing : limitTo(limit);
      return select(
        selectionFor(query as Partial<Showing<Row>>),
        sql`where ${matching} order by ${ordering(sort)} ${most}`,
      );
    }

    const inBatches = <R>(query: Query<T> = {}): AsyncGenerator<R[]> =>
      scan(session, name, selectionFor(query as Partial<Showing<Row>>), query as Query<Row>) as AsyncGenerator<R[]>;

    const repository: Writer<T> = {
      get: async (uuid) => (await select(everything, sql`where uuid = ${uuid}`))[0],
      find: async (where) => (await repository.list({ where, limit: 1 }))[0],
      newest: async (where, columns) => (await repository.list({ where, columns, sort: newestFirst, limit: 1 }))[0],
      lock: async (uuid) => (await select(everything, sql`where uuid = ${uuid} ${session.rowLock}`))[0],
      list,
      scan: inBatches,
      scanToShow: inBatches,
      count: async (where = {}) =>
        Number((await session.tuples(sql`select count(*) from ${name} where ${condition(where)}`))[0]?.[0]),
      async countBy(column, where = {}) {
        const [key, decode] = [named(column), decoderOf(columnNamed(column), vault)];
        const query = sql`select ${key}, count(*) from ${name} where ${condition(where)} group by ${key}`;
        const counts = (await session.tuples(query)).map(([value, count]) => [
          value === null ? null : decode(value),
          count,
        ]);
        return new Map(counts as [never, number][]);
      },
      async insert(record) {
        const whole = { ...record, uuid: record.uuid ?? randomUUID(), created_at: record.created_at ?? timestamp() };
        return (await write(insertion(whole), whole)) as T;
      },
      async update(uuid, change) {
        const updated = await write(sql`${update(change)} where uuid = ${uuid}`, change);
        if (!updated) throw notFound(capitalised(table.noun), uuid);
        return updated;
      },
      updateWhere: (where, change) => changed(update(change), where),
      delete: async (uuid) => (await repository.deleteWhere({ uuid } as Where<T>)) > 0,
      deleteWhere: (where) => changed(sql`delete from ${name}`, where),
    };
    return repository;
  };
}
