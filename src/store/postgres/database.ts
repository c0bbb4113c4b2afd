import pg from 'pg';
import { waitAtMost } from '../../base/clock.ts';
import type { Logger } from '../../base/log.ts';
import { messageOf } from '../../base/text.ts';
import type { Database, Session, WriteSession } from '../sql/database.ts';
import { StoreUnavailable } from '../sql/errors.ts';
import { type Statement, sql } from '../sql/statement.ts';
import { explainPostgresError, isDeadlock } from './errors.ts';
import { addWakeupJob, runWakeups } from './wakeups.ts';

const explained = <T>(promise: Promise<T>): Promise<T> =>
  promise.catch((error: unknown) => Promise.reject(explainPostgresError(error)));

const longestTimerMs = 2 ** 31 - 1;

function queryOf({ text, values }: Statement): pg.QueryConfig {
  let count = 0;
  return {
    text: text.replaceAll('?', () => `$${++count}`),
    values: values.map((value) => (typeof value === 'string' ? value.replaceAll('\0', '\ufffd') : value)),
  };
}

function sessionOn(client: pg.Pool | pg.PoolClient): Session {
  return {
    kind: 'postgres',
    rowLock: sql`for no key update`,
    now: () => sql`(extract(epoch from clock_timestamp()) * 1000)::bigint`,
    rows: async <T>(query: Statement) => (await explained(client.query(queryOf(query)))).rows as T[],
    tuples: async (query) => (await explained(client.query({ ...queryOf(query), rowMode: 'array' }))).rows,
  };
}

function createPool(url: string, size: number, queryTimeoutMs: number, log: Logger): pg.Pool {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    max: size,
    types,
    application_name: 'wrought',
    connectionTimeoutMillis: Math.min(20_000, queryTimeoutMs || 20_000),
    // Enforced by the client: a frozen or unreachable server reports nothing, and TCP waits a quarter of an hour.
    query_timeout: Math.min(queryTimeoutMs, longestTimerMs),
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  });
  const report = (error: Error): void => log.debug({ part: 'postgres' }, messageOf(error));
  return pool.on('error', report).on('connect', (client) => client.on('error', report));
}

/**
 * A frozen conductor's row locks must be gone before its peers declare it dead. The limit is set in each transaction,
 * since PgBouncer refuses it at start-up, and may give the next transaction another connection.
 */
const begin = 'BEGIN; SET LOCAL idle_in_transaction_session_timeout = 8000';

async function transact<T>(pool: pg.Pool, work: (session: WriteSession) => Promise<T>, retries = 3): Promise<T> {
  const client = await explained(pool.connect());
  const base = sessionOn(client);
  const session: WriteSession = {
    ...base,
    script: async (text) => {
      // Migrations have no time limit.
      const unhurried = { text, query_timeout: longestTimerMs };
      await explained(client.query(unhurried));
    },
    exclusive: async (name) => {
      await base.rows(sql`select pg_advisory_xact_lock(hashtext(${`wrought ${name}`}))`);
    },
    scheduleWakeup: (node, group, delayMs) => addWakeupJob(base, node, group, delayMs),
  };
  let broken = false;
  try {
    await explained(client.query(begin));
    const result = await work(session);
    // After an error that `work` swallowed, COMMIT rolls back and reports no error.
    if ((await explained(client.query('COMMIT'))).command !== 'COMMIT')
      throw new Error('A statement failed, so the transaction was undone.');
    return result;
  } catch (error) {
    // Closing the connection undoes the transaction too, and needs no answer.
    broken = error instanceof StoreUnavailable;
    if (!broken) await client.query('ROLLBACK').catch(() => (broken = true));
    if (!isDeadlock(error) || retries === 0) throw error;
  } finally {
    client.release(broken);
  }
  return transact(pool, work, retries - 1);
}

export function openPostgres(url: string, poolSize: number, queryTimeoutMs: number, log: Logger): Database {
  if (!URL.canParse(url)) {
    throw new Error(
      '--database is not a valid URL. Write postgres://USER:PASSWORD@HOST:PORT/NAME, with special characters percent-encoded.',
    );
  }
  const { host, pathname } = new URL(url);
  const pool = createPool(url, poolSize, queryTimeoutMs, log);
  const urgentPool = createPool(url, 1, queryTimeoutMs, log);
  const enginePool = createPool(url, 4, queryTimeoutMs, log);
  const reader = sessionOn(pool);
  return {
    label: `postgres://${host}${pathname}`,
    reader,
    transaction: (work) => transact(pool, work),
    urgentTransaction: (work) => transact(urgentPool, work),
    async hasTable(name) {
      const query = sql`select 1 from pg_tables where tablename = ${name} and schemaname = any(current_schemas(false))`;
      return (await reader.rows(query)).length > 0;
    },
    // Migrations are one transaction here, and backups are the database server's business.
    beforeUpgrade: async () => {},
    deliverWakeups: (group, deliver) =>
      runWakeups(enginePool, log, group, deliver, (install) =>
        transact(pool, async (session) => {
          await session.script('SET LOCAL idle_in_transaction_session_timeout = 120000');
          await session.exclusive('wake-ups');
          await install();
        }),
      ),
    close: () => waitAtMost(2000, Promise.all([pool.end(), urgentPool.end(), enginePool.end()])),
  };
}
