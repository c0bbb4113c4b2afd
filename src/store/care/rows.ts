// Whole tables as stored, without decoding: copying and backing up need no key.
import { sql } from 'kysely';
import { type Database, type Row, raw, type Session, type WriteSession } from '../database.ts';
import { tables } from '../tables.ts';

export const tableNames: readonly string[] = Object.values(tables).map(({ name }) => name);
const largeRows = new Set([tables.configDrives.name, tables.agentLogs.name, tables.inventories.name]);

/** A table's rows in order of creation, a few at a time. */
export async function* batchesOf(session: Session, table: string): AsyncGenerator<Row[]> {
  for (let after = 0; ; ) {
    const rows = await session.rows(
      session.db
        .selectFrom(table)
        .selectAll()
        .where('id', '>', after)
        .orderBy('id')
        .limit(largeRows.has(table) ? 1 : 200),
    );
    if (rows.length === 0) return;
    after = Number(rows.at(-1)?.id);
    yield rows;
  }
}

export async function countRows(session: Session, table: string): Promise<number> {
  const [row] = await session.rows<{ count: number }>(
    session.db.selectFrom(table).select(session.db.fn.countAll().as('count')),
  );
  return row?.count ?? 0;
}

export async function holdsRecords(session: Session): Promise<boolean> {
  for (const table of tableNames)
    if (table !== tables.conductors.name && (await countRows(session, table)) > 0) return true;
  return false;
}

/** Makes the target hold exactly the source's rows, apart from its conductors and events. Both must have the same format. */
export async function replaceRows(source: Session, target: WriteSession, names = tableNames): Promise<void> {
  for (const table of ['wrought_meta', 'events', ...names].reverse()) await target.rows(target.db.deleteFrom(table));
  await target.rows(
    target.db
      .insertInto('wrought_meta')
      .values(await source.rows<Row>(source.db.selectFrom('wrought_meta').selectAll())),
  );
  for (const table of names.filter((name) => name !== tables.conductors.name)) {
    for await (const rows of batchesOf(source, table)) await target.rows(target.db.insertInto(table).values(rows));
    if (target.kind === 'postgres') {
      await target.rows(
        raw(
          target,
          sql`select setval(pg_get_serial_sequence(${table}, 'id'), coalesce(max(id), 0) + 1, false) from ${sql.table(table)}`,
        ),
      );
    }
  }
}

/** One unchanging view of a database that others may be writing. On SQLite the caller must be alone with it. */
export function withSnapshot<T>(database: Database, work: (session: Session) => Promise<T>): Promise<T> {
  if (database.reader.kind === 'sqlite') return work(database.reader);
  return database.transaction(async (session) => {
    await session.script(
      'SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0',
    );
    return work(session);
  });
}
