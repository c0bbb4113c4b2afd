import pg from 'pg';
import type { Row } from '../sql/database.ts';
import { connectionLabel, connectMs, type ForeignConnection, queryMs } from './connection.ts';

export async function connectPostgres(url: URL): Promise<ForeignConnection> {
  const client = new pg.Client({
    connectionString: url.href,
    connectionTimeoutMillis: connectMs,
    query_timeout: queryMs,
  });
  client.setTypeParser(pg.types.builtins.TIMESTAMP, (text) => text);
  client.setTypeParser(pg.types.builtins.INT8, Number);
  // The next query reports it.
  client.on('error', () => {});
  const close = (): Promise<void> => client.end().catch(() => {});
  try {
    await client.connect();
    await client.query("SET datestyle = 'ISO'; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  } catch (error) {
    await close();
    throw error;
  }
  return {
    label: connectionLabel(url),
    catalogue:
      'select table_name, column_name from information_schema.columns where table_schema = any(current_schemas(false))',
    query: async (text) => (await client.query<Row>(text)).rows,
    close,
  };
}
