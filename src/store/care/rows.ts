// Whole tables as stored, without decoding: copying and backing up need no key.
import type { Database, Row, Session, WriteSession } from '../sql/database.ts';
import { joined, limitTo, named, type Statement, sql, valueList } from '../sql/statement.ts';
import { tables } from '../tables.ts';

export const tableNames: readonly string[] = [...Object.values(tables).map(({ name }) => name), 'labels', 'jobs'];
const largeRows = new Set(
  [tables.configDrives, tables.agentLogs, tables.inventories, tables.recordings].map(({ name }) => name),
);

/** A table's rows in order of creation, a few at a time. */
export async function* batchesOf(session: Session, table: string): AsyncGenerator<Row[]> {
  for (let after = 0; ; ) {
    const limit = largeRows.has(table) ? 1 : 200;
    const rows = await session.rows(
      sql`select * from ${named(table)} where id > ${after} order by id ${limitTo(limit)}`,
    );
    if (rows.length === 0) return;
    after = Number(rows.at(-1)?.id);
    yield rows;
  }
}

export async function countRows(session: Session, table: string): Promise<number> {
  const [row] = await session.rows<{ count: number }>(sql`select count(*) as count from ${named(table)}`);
  return row?.count ?? 0;
}

/** Tables that get rows as soon as a service starts. */
const fromStarting = [tables.conductors.name, tables.signingKeys.name, 'jobs'];

export async function holdsRecords(session: Session): Promise<boolean> {
  for (const table of tableNames)
    if (!fromStarting.includes(table) && (await countRows(session, table)) > 0) return true;
  return false;
}

export function insertion(table: string, rows: readonly Row[]): Statement {
  const columns = Object.keys(rows[0] ?? {});
  const values = rows.map((row) => sql`(${valueList(columns.map((column) => row[column]))})`);
  return sql`insert into ${named(table)} (${joined(columns.map(named))}) values ${joined(values)}`;
}

/** Makes the target hold exactly the source's rows, apart from its events. Both must have the same format. */
export async function replaceRows(source: Session, target: WriteSession, names = tableNames): Promise<void> {
  for (const table of ['wrought_meta', 'events', ...names].reverse())
    await target.rows(sql`delete from ${named(table)}`);
  await target.rows(
    insertion('wrought_meta', await source.rows(sql`select * from wrought_meta where name <> 'origin'`)),
  );
  for (const table of names) {
    for await (const rows of batchesOf(source, table)) await target.rows(insertion(table, rows));
    if (target.kind === 'postgres') {
      await target.rows(
        sql`select setval(pg_get_serial_sequence(${table}, 'id'), coalesce(max(id), 0) + 1, false) from ${named(table)}`,
      );
    }
  }
  // Conductors are copied only because their last heartbeats hold the steady clock.
  await target.rows(sql`update conductors set alive = 0`);
}

/** A consistent view of a database that others may be writing. On SQLite the caller must be its only user. */
export function withSnapshot<T>(database: Database, work: (session: Session) => Promise<T>): Promise<T> {
  if (database.reader.kind === 'sqlite') return work(database.reader);
  return database.transaction(async (session) => {
    await session.script(
      'SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0',
    );
    return work(session);
  });
}
