import { randomUUID } from 'node:crypto';
import { type Compilable, sql } from 'kysely';
import { timestamp } from '../base/clock.ts';
import { notFound } from '../model/errors.ts';
import type { Stored } from '../model/stored.ts';
import { decodeRow, encode } from './codec.ts';
import type { Row, Session } from './database.ts';
import { Duplicate } from './errors.ts';
import { condition, following, ordering, type Sort, type Where } from './filter.ts';
import type { Column, Table } from './tables.ts';
import type { Vault } from './vault.ts';

export interface Query<T, K extends keyof T = keyof T> {
  where?: Where<T>;
  /** By default, in order of creation. */
  sort?: Sort<T>;
  /** The last record of the page before. It needs `id` and the sort key. */
  after?: Partial<T> & { id: number };
  limit?: number;
  /** By default, all. */
  columns?: readonly K[];
}

export interface Reader<T> {
  get(uuid: string): Promise<T | undefined>;
  /** The oldest match. */
  find(where: Where<T>): Promise<T | undefined>;
  list<K extends keyof T = keyof T>(query?: Query<T, K>): Promise<Pick<T, K>[]>;
  count(where?: Where<T>): Promise<number>;
  countBy<K extends keyof T & string>(column: K, where?: Where<T>): Promise<Map<T[K], number>>;
}

export interface Writer<T> extends Reader<T> {
  /** Like get(), and no other transaction changes the record until this one ends. Lock a node before its other records. */
  lock(uuid: string): Promise<T | undefined>;
  /** What is left out gets its default, a UUID included. */
  insert(record: Partial<T>): Promise<T>;
  /** Writes the fields that are not undefined, and updated_at. */
  update(uuid: string, change: Partial<T>): Promise<T>;
  updateWhere(where: Where<T>, change: Partial<T>): Promise<number>;
  /** Deleting a node deletes everything that belongs to it. */
  delete(uuid: string): Promise<boolean>;
  deleteWhere(where: Where<T>): Promise<number>;
}

const byCreation = { key: 'id', direction: 'asc' } as const;
const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Prepares what is the same for every session; the result binds it to one. */
export function repositoryOf<T extends Stored>(table: Table<T>, vault: Vault): (session: Session) => Writer<T> {
  const columns = Object.entries<Column>(table.columns);
  const encoded = columns.filter(([, column]) => column.encoding !== 'plain');
  const everything = sql.raw(columns.map(([name]) => `"${name}"`).join(', '));

  function toRow(change: Row): Row {
    const given = columns.filter(([name]) => change[name] !== undefined);
    return Object.fromEntries(given.map(([name, column]) => [name, encode(column, change[name], vault)]));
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
    const { db } = session;

    async function read<R = T>(query: Compilable, decoded = encoded): Promise<R[]> {
      const rows = await session.rows(query);
      for (const row of rows) decodeRow(row, decoded, vault);
      return rows as R[];
    }

    const write = (query: Compilable, change: Row): Promise<T[]> =>
      read(query).catch((error: unknown) => Promise.reject(explain(error, change)));
    const select = () => db.selectFrom(table.name).select(everything as never);
    const updating = (change: Row) => db.updateTable(table.name).set(toRow({ updated_at: timestamp(), ...change }));

    const repository: Writer<T> = {
      get: async (uuid) => (await read(select().where('uuid', '=', uuid)))[0],
      find: async (where) => (await repository.list({ where, limit: 1 }))[0],
      async lock(uuid) {
        const query = select().where('uuid', '=', uuid);
        return (await read(session.kind === 'postgres' ? query.forNoKeyUpdate() : query))[0];
      },
      list({ where = {}, sort = byCreation, after, limit, columns: wanted } = {}) {
        const names = wanted as readonly string[] | undefined;
        let query = (names ? db.selectFrom(table.name).select(names) : select())
          .where(condition(where))
          .orderBy(ordering(sort));
        if (after) query = query.where(condition(following(after, sort)));
        if (limit !== undefined) query = query.limit(limit);
        return read(query, names ? encoded.filter(([name]) => names.includes(name)) : encoded);
      },
      async count(where = {}) {
        const query = db.selectFrom(table.name).select(db.fn.countAll().as('count')).where(condition(where));
        return (await session.rows<{ count: number }>(query))[0]?.count ?? 0;
      },
      async countBy(column, where = {}) {
        const name: string = column;
        const query = db
          .selectFrom(table.name)
          .select([name, db.fn.countAll().as('count')])
          .where(condition(where))
          .groupBy(name);
        const rows = await read<T & { count: number }>(
          query,
          encoded.filter(([each]) => each === name),
        );
        return new Map(rows.map((row) => [row[column], row.count]));
      },
      async insert(record) {
        const given: Row = record;
        const whole = Object.fromEntries(columns.map(([name, column]) => [name, given[name] ?? column.fallback]));
        Object.assign(whole, {
          id: given.id,
          uuid: given.uuid ?? randomUUID(),
          created_at: given.created_at ?? timestamp(),
        });
        const [inserted] = await write(
          db
            .insertInto(table.name)
            .values(toRow(whole))
            .returning(everything as never),
          whole,
        );
        return inserted as T;
      },
      async update(uuid, change) {
        const [updated] = await write(
          updating(change)
            .where('uuid', '=', uuid)
            .returning(everything as never),
          change,
        );
        if (!updated) throw notFound(capitalised(table.noun), uuid);
        return updated;
      },
      updateWhere: async (where, change) =>
        (await session.rows(updating(change).where(condition(where)).returning('id'))).length,
      delete: async (uuid) => (await repository.deleteWhere({ uuid } as Where<T>)) > 0,
      deleteWhere: async (where) =>
        (await session.rows(db.deleteFrom(table.name).where(condition(where)).returning('id'))).length,
    };
    return repository;
  };
}
