import { statSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import type { Row } from '../sql/database.ts';
import type { ForeignConnection } from './connection.ts';

export function connectSqlite(path: string): ForeignConnection {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error('there is no such file');
  const database = new Sqlite(path, { readonly: true, fileMustExist: true, timeout: 30_000 });
  try {
    // Take a snapshot only in WAL mode: otherwise a long read would block the program that owns the file.
    if (database.pragma('journal_mode', { simple: true }) === 'wal') database.exec('BEGIN');
  } catch (error) {
    database.close();
    throw error;
  }
  return {
    label: path,
    catalogue:
      'select t.name as table_name, c.name as column_name ' +
      "from sqlite_master t, pragma_table_info(t.name) c where t.type = 'table'",
    query: async (text) => database.prepare(text).all() as Row[],
    close: async () => void database.close(),
  };
}
