import { closeSync, existsSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { realNow, realTimeout, toRealMs } from '../../base/clock.ts';
import type { Database, Session, WriteSession } from '../sql/database.ts';
import { nothing, type Statement, sql } from '../sql/statement.ts';
import { dropStaleLog, markAsBackup } from './backup-file.ts';
import { explainSqliteError } from './errors.ts';
import { createCommitQueue } from './group-commit.ts';
import { lockForService } from './service-lock.ts';

const cachedStatements = 500;
/** The files that this process has open, with one entry for each opening. */
const openPaths: string[] = [];

function sessionOn(connection: Sqlite.Database): Session {
  const statements = new Map<string, Sqlite.Statement>();

  async function run({ text, values }: Statement, asTuples: boolean): Promise<unknown[]> {
    try {
      let statement = statements.get(text);
      if (!statement) {
        if (statements.size >= cachedStatements) statements.clear();
        statements.set(text, (statement = connection.prepare(text)));
      }
      if (statement.reader) return statement.raw(asTuples).all(values);
      statement.run(values);
      return [];
    } catch (error) {
      throw explainSqliteError(error);
    }
  }

  return {
    kind: 'sqlite',
    rowLock: nothing,
    now: () => sql`${realNow()}`,
    rows: <T>(query: Statement) => run(query, false) as Promise<T[]>,
    tuples: (query) => run(query, true) as Promise<unknown[][]>,
  };
}

function connect(path: string): Sqlite.Database {
  const connection = new Sqlite(path, { timeout: 2000 });
  try {
    // Checkpoints guard destructive steps, so a commit must survive a power cut.
    for (const pragma of ['synchronous = FULL', 'foreign_keys = ON', 'secure_delete = FAST', 'temp_store = MEMORY'])
      connection.pragma(pragma);
    return connection;
  } catch (error) {
    connection.close();
    throw explainSqliteError(error);
  }
}

/** `alone` refuses a file that a service is using, and stops a service from starting on it. */
export function openSqlite(path: string, alone: boolean): Database {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  if (!openPaths.includes(path)) dropStaleLog(path);
  const unlock = alone ? lockForService(path) : () => {};
  let writer: Sqlite.Database;
  try {
    // Closing a second descriptor of a file drops this process's locks on it, so only a new file is opened.
    if (!existsSync(path)) closeSync(openSync(path, 'a', 0o600));
    writer = connect(path);
  } catch (error) {
    unlock();
    throw error;
  }
  // Reads have their own connection, so they neither wait for a commit nor see uncommitted changes.
  const readerConnection = connect(path);
  openPaths.push(path);
  const reader = sessionOn(readerConnection);
  const writerSession = sessionOn(writer);
  const commits = createCommitQueue(writer);
  const timers = new Map<string, NodeJS.Timeout>();
  let deliver: ((node: string) => void) | null = null;

  function setTimer(node: string, delayMs: number): void {
    clearTimeout(timers.get(node));
    timers.delete(node);
    if (delayMs === 0) deliver?.(node);
    else if (deliver) timers.set(node, realTimeout(setTimer, toRealMs(delayMs), node, 0));
  }

  function enqueue<T>(work: (session: WriteSession) => Promise<T>, urgent: boolean): Promise<T> {
    return new Promise((resolve, reject) => {
      const wakeups = new Map<string, number>();
      const session: WriteSession = {
        ...writerSession,
        script: async (text) => void writer.exec(text),
        // There is one writer at a time anyway.
        exclusive: async () => {},
        scheduleWakeup: async (node, _group, delayMs) => void wakeups.set(node, delayMs),
      };
      const run = async (): Promise<() => void> => {
        const result = await work(session);
        return () => {
          resolve(result);
          for (const [node, delayMs] of wakeups) setTimer(node, delayMs);
        };
      };
      commits.add({ run, reject }, urgent);
    });
  }

  return {
    label: path,
    reader,
    transaction: (work) => enqueue(work, false),
    urgentTransaction: (work) => enqueue(work, true),
    hasTable: async (name) => (await reader.rows(sql`select 1 from sqlite_master where name = ${name}`)).length > 0,
    async beforeUpgrade(fromVersion) {
      const backup = `${path}.format-${fromVersion}.backup`;
      closeSync(openSync(backup, 'w', 0o600));
      try {
        await readerConnection.backup(backup);
        markAsBackup(backup);
      } catch (error) {
        // Half a copy is of no use, and may be what fills the disk.
        rmSync(backup, { force: true });
        throw explainSqliteError(error);
      }
    },
    async deliverWakeups(_group, to) {
      deliver = to;
      return async () => {
        deliver = null;
        for (const node of timers.keys()) setTimer(node, 0);
      };
    },
    async close() {
      await commits.drained();
      readerConnection.close();
      writer.close();
      openPaths.splice(openPaths.indexOf(path), 1);
      unlock();
    },
  };
}
