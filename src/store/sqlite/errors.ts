import { codeOf, messageOf } from '../../base/text.ts';
import { Duplicate, danglingReference, StoreUnavailable } from '../sql/errors.ts';

export function explainSqliteError(error: unknown): unknown {
  const code = codeOf(error) ?? '';
  if (code === 'SQLITE_CONSTRAINT_UNIQUE') {
    const [, table = '', column = ''] = /(\w+)\.(\w+)$/.exec(messageOf(error)) ?? [];
    return new Duplicate(table, column);
  }
  if (code === 'SQLITE_CONSTRAINT_FOREIGNKEY') return danglingReference();
  if (code === 'SQLITE_FULL') {
    return new StoreUnavailable(
      "The database's disk is full. Free some space; the service then goes on by itself.",
      error,
    );
  }
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) {
    const fix = 'Stop the service, and bring back a backup with `wrought db restore FILE`.';
    return new StoreUnavailable(`The database file is damaged (${messageOf(error)}). ${fix}`, error, false);
  }
  if (/^SQLITE_(BUSY|LOCKED)/.test(code)) {
    return new StoreUnavailable('Another program is writing to the database file. Try again when it is done.', error);
  }
  if (/^SQLITE_(IOERR|READONLY|CANTOPEN)/.test(code)) {
    return new StoreUnavailable(
      `The database file can't be used (${messageOf(error)}). Check its disk, free space and permissions.`,
      error,
    );
  }
  return error;
}
