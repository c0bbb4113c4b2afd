// Jobs are all background work other than a node's steps. A job is named `kind:key`. Like a node it has a due time and a
// holder, but it has a row only while it is due later, running, or failing. conductor/jobs.ts runs them.
//
// Guarantees:
// - A wake-up is stored with the transaction that asks for it, and the job then runs at least once after that time.
// - One conductor at a time holds a job. The job of a dead conductor is free.
import { steadyNow, timestamp } from '../base/clock.ts';
import { dueBy } from './leases.ts';
import type { Session, WriteSession } from './sql/database.ts';
import { LeaseLost } from './sql/errors.ts';
import { type Statement, sql } from './sql/statement.ts';

export interface JobReader {
  /** The jobs that this conductor could claim, and those that it holds. */
  due(conductor: string): Promise<string[]>;
}

export interface JobWriter {
  /** Makes the job due in `inMs` at the latest. */
  wake(kind: string, key: string, inMs?: number): Promise<void>;
  /** Returns its failures in a row, or undefined if it isn't due or free. `found` makes it due, unless it is failing. */
  claim(job: string, conductor: string, found: boolean): Promise<number | undefined>;
  /** Throws LeaseLost unless the conductor holds the job. Nobody can take it until the transaction ends. */
  check(job: string, conductor: string): Promise<void>;
  /** `inMs` is the time until its next run, unless a wake-up asks for an earlier one. */
  release(job: string, conductor: string, inMs: number | undefined, failures: number): Promise<void>;
}

const freeFor = (conductor: string): Statement =>
  sql`(holder is null or holder = ${conductor} or holder not in (select uuid from conductors where alive = 1))`;

/** A job whose holder never released it is due too. */
const isDue = (): Statement => sql`(due_at <= ${dueBy()} or holder is not null)`;

export const jobReader = (session: Session): JobReader => ({
  due: async (conductor) =>
    (await session.tuples(sql`select uuid from jobs where ${isDue()} and ${freeFor(conductor)}`)).map(String),
});

export function jobWriter(session: WriteSession): JobWriter {
  async function wake(job: string, inMs: number): Promise<void> {
    const at = steadyNow() + Math.ceil(inMs);
    const [row] = await session.rows<{ due_at: number }>(
      sql`insert into jobs (uuid, created_at, due_at) values (${job}, ${timestamp()}, ${at}) on conflict (uuid)
        do update set due_at = case when jobs.due_at < ${at} then jobs.due_at else ${at} end returning due_at`,
    );
    await session.scheduleWakeup(job, null, Math.max(0, (row?.due_at ?? at) - steadyNow()));
  }

  return {
    wake: (kind, key, inMs = 0) => wake(`${kind}:${key}`, inMs),
    async claim(job, conductor, found) {
      if (found)
        await session.rows(
          sql`insert into jobs (uuid, created_at) values (${job}, ${timestamp()}) on conflict do nothing`,
        );
      const wanted = found ? sql`(failures = 0 or ${isDue()})` : isDue();
      const [row] = await session.rows<{ failures: number }>(
        sql`update jobs set holder = ${conductor}, due_at = null
          where uuid = ${job} and ${wanted} and ${freeFor(conductor)} returning failures`,
      );
      return row?.failures;
    },
    async check(job, conductor) {
      const query = sql`select 1 from jobs where uuid = ${job} and holder = ${conductor} ${session.rowLock}`;
      if ((await session.tuples(query)).length === 0) throw new LeaseLost(job);
    },
    async release(job, conductor, inMs, failures) {
      const [row] = await session.rows<{ due_at: number | null }>(
        sql`update jobs set holder = null, failures = ${failures} where uuid = ${job} and holder = ${conductor} returning due_at`,
      );
      if (!row) return;
      const next = inMs ?? (row.due_at === null ? undefined : row.due_at - steadyNow());
      await (next === undefined ? session.rows(sql`delete from jobs where uuid = ${job}`) : wake(job, next));
    },
  };
}
