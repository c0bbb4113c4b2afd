import { readFileSync } from 'node:fs';
import { createConnection } from 'mysql2/promise';
import type { Row } from '../sql/database.ts';
import { connectionLabel, connectMs, type ForeignConnection, queryMs } from './connection.ts';

/** The query takes the options that ironic.conf has there: unix_socket, ssl_ca, ssl_cert and ssl_key. */
export async function connectMysql(url: URL): Promise<ForeignConnection> {
  const file = (option: string): Buffer | undefined => {
    const path = url.searchParams.get(option);
    return path ? readFileSync(path) : undefined;
  };
  const ssl = { ca: file('ssl_ca'), cert: file('ssl_cert'), key: file('ssl_key') };
  const wantsTls = [...url.searchParams.keys()].some((option) => option.startsWith('ssl'));
  const connection = await createConnection({
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || 3306),
    socketPath: url.searchParams.get('unix_socket') ?? undefined,
    user: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
    database: decodeURIComponent(url.pathname.slice(1)),
    ssl: wantsTls ? { ...ssl, verifyIdentity: true } : undefined,
    charset: 'utf8mb4',
    dateStrings: true,
    connectTimeout: connectMs,
    flags: ['-LOCAL_FILES'],
  });
  // The next query reports it.
  connection.on('error', () => {});
  const query = async (sql: string): Promise<Row[]> => (await connection.query({ sql, timeout: queryMs }))[0] as Row[];
  const close = async (): Promise<void> => connection.destroy();
  try {
    await query('SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ');
    await query('START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY');
  } catch (error) {
    await close();
    throw error;
  }
  const catalogue =
    'select table_name as `table_name`, column_name as `column_name` ' +
    'from information_schema.columns where table_schema = database()';
  return { label: connectionLabel(url), catalogue, query, close };
}
