// The service behind the system's PgBouncer, in each of its modes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { silentLogger } from '../src/base/log.ts';
import { programPath } from '../src/base/spawn.ts';
import { openPostgres as openDatabase } from '../src/store/postgres/database.ts';
import { sql } from '../src/store/sql/statement.ts';
import { fakeNode } from './support/fakes.ts';
import { operate } from './support/lab.ts';
import { freePort } from './support/ports.ts';
import { openPostgres, type Postgres } from './support/postgres.ts';
import { folderForTest, serviceForTest, wrought } from './support/service.ts';

let postgres: Postgres;
beforeAll(async () => {
  postgres = await openPostgres();
});
afterAll(() => postgres.close());

/** The address of a new database, by way of a PgBouncer of its own. */
async function pooled(mode: string, connections: number) {
  const url = new URL(await postgres.createDatabase());
  const [file, port] = [join(folderForTest(), 'pgbouncer.ini'), await freePort()];
  const lines = [
    '[databases]',
    `${url.pathname.slice(1)} = host=127.0.0.1 port=${url.port} user=wrought`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = trust',
    `auth_file = ${file}.users`,
    `pool_mode = ${mode}`,
    `default_pool_size = ${connections}`,
    // So that a client seldom gets the same connection twice.
    'server_round_robin = 1',
  ];
  writeFileSync(file, lines.join('\n'));
  writeFileSync(`${file}.users`, '"wrought" ""\n');
  chmodSync(dirname(file), 0o755);
  const asUser = process.getuid?.() === 0 ? ['-u', 'nobody'] : [];
  const child = spawn('pgbouncer', [...asUser, file], { stdio: 'ignore', env: { PATH: programPath } });
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await once(child, 'exit');
  });
  url.port = String(port);
  await vi.waitUntil(() => postgres.query(url.href, 'select 1').catch(() => null), 10_000);
  return url.href;
}

test.each([
  ['session', 20],
  ['transaction', 4],
])(
  'in %s mode, with %i connections, nodes are deployed and an idle transaction is still cut off',
  async (mode, size) => {
    const database = await pooled(mode, size);
    const service = await serviceForTest({ database });
    const api = operate(service.url);
    const uuids = await Promise.all([1, 2, 3, 4, 5, 6].map(() => fakeNode(api, ['manage', 'provide', 'active'])));
    for (const uuid of uuids) expect(await api.node(uuid)).toMatchObject({ provision_state: 'active' });
    expect(service.log()).not.toMatch(/prepared statement|wake-ups/);
    await service.stop();

    const direct = openDatabase(database, 1, 30_000, silentLogger);
    const limit = await direct.transaction((session) => session.tuples(sql`show idle_in_transaction_session_timeout`));
    await direct.close();
    expect(limit).toEqual([['8s']]);
  },
);

test('statement mode, and a database that it lacks, are refused with the fix', async () => {
  const database = await pooled('statement', 4);
  const serve = (url: string) =>
    wrought(['serve', '--database', url, '--data-dir', folderForTest(), '--listen', '127.0.0.1:0'], { accept: [1] });
  expect((await serve(database)).stderr).toContain('Set its pool_mode to session or transaction');
  expect((await serve(`${database}x`)).stderr).toMatch(/no such database.*Check the user, password and name/);
});
