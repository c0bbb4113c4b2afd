// Transactions that arrive together share one commit, and so one flush to disk.
//
// Guarantees:
// - Each runs in its own savepoint, so one that fails undoes only itself.
// - None is answered before the commit.
import type Sqlite from 'better-sqlite3';
import { explainSqliteError } from './errors.ts';

interface Job {
  /** Resolves with what to do once the commit is on disk. */
  run(): Promise<() => void>;
  reject(error: unknown): void;
}

// A batch blocks the event loop, so it ends after a few milliseconds. On a slow disk it lasts a few times as long as a
// flush, so that the process doesn't spend all its time flushing.
const batch = { leastMs: 2, flushes: 3, mostMs: 20 };

export interface CommitQueue {
  add(job: Job, urgent: boolean): void;
  drained(): Promise<void> | null;
}

export function createCommitQueue(connection: Sqlite.Database): CommitQueue {
  const queue: Job[] = [];
  let inWalMode = false;
  let flushMs = 0;
  let working: Promise<void> | null = null;
  const commands = new Map<string, Sqlite.Statement>();

  function command(text: string): void {
    const statement = commands.get(text) ?? connection.prepare(text);
    commands.set(text, statement);
    statement.run();
  }

  async function commitBatch(): Promise<void> {
    const taken: Job[] = [];
    const answers: (() => void)[] = [];
    try {
      // Not done on opening, which could change a file that turns out not to be ours.
      inWalMode ||= connection.pragma('journal_mode = WAL', { simple: true }) === 'wal';
      command('BEGIN IMMEDIATE');
      const ends = performance.now() + Math.min(batch.mostMs, Math.max(batch.leastMs, batch.flushes * flushMs));
      const hasRoom = (): boolean => performance.now() < ends;
      for (let job = queue.shift(); job; job = hasRoom() ? queue.shift() : undefined) {
        taken.push(job);
        command('SAVEPOINT job');
        try {
          answers.push(await job.run());
        } catch (error) {
          // A full disk can roll back the whole transaction.
          if (!connection.inTransaction) throw error;
          command('ROLLBACK TO job');
          answers.push(job.reject.bind(job, error));
        }
        command('RELEASE job');
      }
      const flushing = performance.now();
      command('COMMIT');
      // The estimate falls at once but rises slowly, since an occasional flush includes a WAL checkpoint.
      flushMs = Math.min(performance.now() - flushing, flushMs + 0.1);
    } catch (error) {
      for (const job of taken.length > 0 ? taken : queue.splice(0)) job.reject(explainSqliteError(error));
      if (connection.inTransaction) command('ROLLBACK');
      return;
    }
    for (const answer of answers) answer();
  }

  async function drain(): Promise<void> {
    try {
      while (queue.length > 0) {
        await new Promise(setImmediate);
        await commitBatch();
      }
    } finally {
      working = null;
    }
  }

  return {
    add(job, urgent) {
      if (urgent) queue.unshift(job);
      else queue.push(job);
      working ??= drain();
    },
    drained: () => working,
  };
}
