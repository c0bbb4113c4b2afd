import pg from 'pg';
import { messageOf } from '../../base/text.ts';
import { Duplicate, danglingReference, StoreUnavailable } from '../sql/errors.ts';

export const isDeadlock = (error: unknown): boolean => error instanceof pg.DatabaseError && error.code === '40P01';

export function explainPostgresError(error: unknown): unknown {
  const unreachable = (): Error =>
    new StoreUnavailable(
      `PostgreSQL can't be reached (${messageOf(error) || 'no connection'}). The service goes on by itself once it is back.`,
      error,
    );
  if (!(error instanceof pg.DatabaseError)) return unreachable();
  const code = error.code ?? '';
  if (code === '23505') {
    const [table = '', column = ''] = (error.constraint ?? '').split('__');
    return new Duplicate(table, column);
  }
  if (code === '23503') return danglingReference();
  if (code === '53100')
    return new StoreUnavailable(
      "PostgreSQL's disk is full. Free some space; the service then goes on by itself.",
      error,
    );
  // PgBouncer gives all its own errors one code, so only its words tell them apart.
  const ofPooler = code === '08P01' ? error.message : '';
  if (/statement pooling/.test(ofPooler)) {
    const fix = 'Set its pool_mode to session or transaction.';
    return new StoreUnavailable(`PgBouncer is in statement mode, which allows no transactions. ${fix}`, error, false);
  }
  if (/^(28|3D|42501)/.test(code) || /authentication failed|no such (database|user)/.test(ofPooler)) {
    return new StoreUnavailable(
      `PostgreSQL refused the service: ${error.message}. Check the user, password and name in --database.`,
      error,
      false,
    );
  }
  // Connection, resources, shutdown, system errors, a read-only standby, and a transaction that idled too long.
  return /^(08|53|57|58|25006|25P03|55P03)/.test(code) ? unreachable() : error;
}
