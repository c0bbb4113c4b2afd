// Reads another program's database, as one snapshot where possible, and never writes to it. Table and column names come
// from our code and numbers are checked, so the statements need no parameters and work on every database.
import { resolve } from 'node:path';
import { codeOf, messageOf } from '../../base/text.ts';
import type { Row } from '../sql/database.ts';
import { connectionLabel, type ForeignConnection } from './connection.ts';

export interface ForeignDatabase {
  label: string;
  /** The columns of each table. */
  schema: ReadonlyMap<string, ReadonlySet<string>>;
  count(table: string): Promise<number>;
  all(table: string): Promise<Row[]>;
  /** In order of id. */
  pages(table: string, size: number): AsyncGenerator<Row[]>;
  whereIn(table: string, column: string, ids: readonly unknown[]): Promise<Row[]>;
  /** How many rows refer, in that column, to no row of `parent`. */
  countOrphans(table: string, column: string, parent: string): Promise<number>;
  close(): Promise<void>;
}

const reasonOf = (error: unknown): string => (messageOf(error) || (codeOf(error) ?? 'no reason')).replace(/\.$/, '');

async function connect(address: URL | string): Promise<ForeignConnection> {
  try {
    if (typeof address === 'string') return (await import('./sqlite.ts')).connectSqlite(resolve(address));
    if (address.protocol === 'mysql:') return await (await import('./mysql.ts')).connectMysql(address);
    return await (await import('./postgres.ts')).connectPostgres(address);
  } catch (error) {
    throw new Error(
      `${typeof address === 'string' ? address : connectionLabel(address)} can't be opened: ${reasonOf(error)}.`,
    );
  }
}

/** `address` is the path of a SQLite file, or a `mysql:` or `postgres:` URL. */
export async function openForeignDatabase(address: URL | string): Promise<ForeignDatabase> {
  const connection = await connect(address);
  const { label } = connection;
  const read = (what: string, text: string): Promise<Row[]> =>
    connection.query(text).catch((error: unknown) => {
      throw new Error(`Reading ${what} of ${label} failed: ${reasonOf(error)}.`);
    });
  const count = async (table: string, where = ''): Promise<number> =>
    Number((await read(`the table ${table}`, `select count(*) as n from ${table} ${where}`))[0]?.n);

  const schema = new Map<string, Set<string>>();
  try {
    for (const row of await read('the list of tables', connection.catalogue)) {
      const table = String(row.table_name);
      schema.set(table, (schema.get(table) ?? new Set<string>()).add(String(row.column_name)));
    }
  } catch (error) {
    await connection.close();
    throw error;
  }

  return {
    label,
    schema,
    count: async (table) => (schema.has(table) ? count(table) : 0),
    all: async (table) => (schema.has(table) ? read(`the table ${table}`, `select * from ${table}`) : []),
    async *pages(table, size) {
      for (let after = -1; schema.has(table); ) {
        const what = `the table ${table}${after < 0 ? '' : ` after row ${after}`}`;
        const rows = await read(what, `select * from ${table} where id > ${after} order by id limit ${size}`);
        if (rows.length === 0) return;
        after = Number(rows.at(-1)?.id);
        yield rows;
      }
    },
    async whereIn(table, column, ids) {
      const numbers = [...new Set(ids)].filter(Number.isSafeInteger);
      if (!schema.has(table) || numbers.length === 0) return [];
      const order = schema.get(table)?.has('id') ? 'order by id' : '';
      return read(`the table ${table}`, `select * from ${table} where ${column} in (${numbers.join(', ')}) ${order}`);
    },
    countOrphans: async (table, column, parent) =>
      schema.has(table) ? count(table, `where ${column} is null or ${column} not in (select id from ${parent})`) : 0,
    close: () => connection.close(),
  };
}
