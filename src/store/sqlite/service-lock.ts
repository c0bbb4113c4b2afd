import { existsSync, realpathSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { codeOf } from '../../base/text.ts';

/** Keeps a second service off a database file. The system drops the lock with the process, however that ends. */
export function lockForService(path: string): () => void {
  const lock = new Sqlite(`${existsSync(path) ? realpathSync(path) : path}.lock`, { timeout: 1000 });
  try {
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (codeOf(error) !== 'SQLITE_BUSY') throw error;
    throw new Error(
      `Another Wrought process is using ${path}. Stop it first, or give this one its own --data-dir. ` +
        'Several services can share only PostgreSQL (--database postgres://...).',
      { cause: error },
    );
  }
  return () => lock.close();
}
