import { existsSync } from 'node:fs';
import { formatVersion } from '../migrate.ts';
import { type DatabaseOptions, openDatabase, sqlitePath } from '../open.ts';
import type { Database, Session } from '../sql/database.ts';
import { sql } from '../sql/statement.ts';

export async function withDatabase<T>(options: DatabaseOptions, work: (database: Database) => Promise<T>): Promise<T> {
  const database = await openDatabase(options);
  try {
    return await work(database);
  } finally {
    await database.close();
  }
}

/** Refuses a missing database, where a command would otherwise create an empty one and report success. */
export function withExisting<T>(
  options: DatabaseOptions,
  work: (database: Database, format: number) => Promise<T>,
): Promise<T> {
  const missing = (label: string): Error =>
    new Error(`There is no Wrought database at ${label}. Check --data-dir and --database.`);
  const path = sqlitePath(options.url);
  if (path !== null && !existsSync(path)) return Promise.reject(missing(path));
  return withDatabase(options, async (database) => {
    const format = await formatVersion(database);
    if (format === 0) throw missing(database.label);
    return work(database, format);
  });
}

/** Names of the conductors with a recent heartbeat. One far in the future dates from before the clock was set back. */
export async function runningConductors(session: Session, silentMs: number): Promise<string[]> {
  const query = sql`select hostname from conductors where alive = 1 and abs(${session.now()} - beat_at) < ${silentMs}`;
  return (await session.rows<{ hostname: string }>(query)).map(({ hostname }) => hostname);
}

/** On SQLite, opening the file with `alone` has already checked this. */
export async function requireStopped({ reader }: Database, silentMs: number): Promise<void> {
  if (reader.kind === 'sqlite') return;
  const names = await runningConductors(reader, silentMs);
  if (names.length > 0) throw new Error(`Stop every conductor first. Still running: ${names.join(', ')}.`);
}
