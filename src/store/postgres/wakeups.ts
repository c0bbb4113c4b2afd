// graphile-worker only delivers wake-ups: its task ends as soon as the name is handed to the conductor. It would keep a
// dead worker's tasks locked for four hours, so our own leases decide who is alive and who holds a node or job.
import { createHash } from 'node:crypto';
import type pg from 'pg';
import { toRealMs } from '../../base/clock.ts';
import type { Logger } from '../../base/log.ts';
import { repeat } from '../../base/repeat.ts';
import { messageOf } from '../../base/text.ts';
import type { Session } from '../sql/database.ts';
import { sql } from '../sql/statement.ts';

/** Hashed, since a task name allows few characters and a group's name allows any. */
const taskOf = (group: string | null): string =>
  group === null ? 'job' : `advance_${createHash('sha256').update(group).digest('hex').slice(0, 16)}`;

/** One for each node or job: a newer wake-up replaces the one before. */
export async function addWakeupJob(
  session: Session,
  node: string,
  group: string | null,
  delayMs: number,
): Promise<void> {
  await session.rows(
    sql`select 1 from graphile_worker.add_job(${taskOf(group)}, to_json(${node}::text), max_attempts => 1, job_key => ${node},
            run_at => now() + ${toRealMs(delayMs)}::float8 * interval '1 millisecond')`,
  );
}

/** Removes jobs that a dead worker left locked. The conductors' sweep has already delivered their nodes. */
const pruneDeadJobs = `
  select graphile_worker.force_unlock_workers(array(select distinct locked_by from graphile_worker.jobs where locked_at < now() - interval '1 minute'));
  select 1 from graphile_worker.complete_jobs(array(select id from graphile_worker.jobs where attempts >= max_attempts and locked_at is null))`;

export async function runWakeups(
  pool: pg.Pool,
  log: Logger,
  group: string,
  deliver: (name: string) => void,
  /** Runs the queue's migrations in one process at a time. */
  alone: (work: () => Promise<void>) => Promise<void>,
): Promise<() => Promise<void>> {
  const worker = await import('graphile-worker');
  const logger = new worker.Logger(
    () => (level, message) =>
      log[['error', 'warning'].includes(level) ? 'warn' : 'debug']({ part: 'wake-ups' }, message),
  );
  await alone(() => worker.runMigrations({ pgPool: pool, logger }));
  const report = (error: unknown): void => log.warn({ part: 'wake-ups' }, messageOf(error));
  const task = (name: unknown): void => deliver(name as string);
  let runner: Awaited<ReturnType<typeof worker.run>> | null = null;

  async function start(): Promise<void> {
    const started = await worker.run({
      pgPool: pool,
      logger,
      concurrency: 2,
      pollInterval: 500,
      noHandleSignals: true,
      parsedCronItems: [],
      // A named statement lives in one connection, which PgBouncer may hand to another client.
      noPreparedStatements: true,
      // Without batching, nothing awaits a job's completion, so a database error at that moment would end the process.
      preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
      taskList: { [taskOf(group)]: task, [taskOf(null)]: task },
    });
    runner = started;
    void started.promise.catch(report).finally(() => (runner = null));
  }

  await start();
  const stop = new AbortController();
  // A long outage of the database can stop the runner.
  const restarts = repeat(2000, stop.signal, report, async () => runner ?? start());
  void repeat(60_000, stop.signal, report, () => pool.query(pruneDeadJobs));
  return async () => {
    stop.abort();
    await restarts;
    await runner?.stop().catch(report);
  };
}
