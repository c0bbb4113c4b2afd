// A MariaDB server of the test's own, from the system's package, on loopback.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { sleep } from '../../src/base/clock.ts';
import { freePort } from './ports.ts';

export type Mariadb = Awaited<ReturnType<typeof openMariadb>>;

export async function openMariadb() {
  const folder = mkdtempSync(join(tmpdir(), 'wrought-mariadb-'));
  const common = [
    '--no-defaults',
    `--datadir=${folder}/data`,
    `--user=${userInfo().username}`,
    '--innodb-log-file-size=8M',
  ];
  execFileSync('mariadb-install-db', [...common, '--auth-root-authentication-method=normal', '--skip-test-db'], {
    stdio: 'pipe',
  });
  const port = await freePort();
  const socketPath = join(folder, 'socket');
  const own = [
    `--port=${port}`,
    '--bind-address=127.0.0.1',
    `--socket=${socketPath}`,
    '--innodb-flush-log-at-trx-commit=0',
  ];
  const child = spawn('/usr/sbin/mariadbd', [...common, ...own], { stdio: 'ignore' });
  const ended = once(child, 'exit');
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);

  async function query(database: string | undefined, text: string) {
    const connection = await createConnection({ socketPath, user: 'root', database, multipleStatements: true });
    return (await connection.query(text).finally(() => connection.end()))[0] as any[];
  }

  while (!(await query(undefined, 'select 1').catch(() => null))) {
    if (child.exitCode !== null) throw new Error(`MariaDB ended with status ${child.exitCode}.`);
    await sleep(100);
  }
  return {
    query,
    /** Its address as ironic.conf has it. */
    async createDatabase(name: string) {
      await query(
        undefined,
        `create database ${name} character set utf8; grant all on ${name}.* to ironic@localhost identified by 'hunter2'`,
      );
      return `mysql+pymysql://ironic:hunter2@127.0.0.1:${port}/${name}?charset=utf8`;
    },
    async close() {
      process.off('exit', kill);
      kill();
      await ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
