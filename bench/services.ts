// The two services, each as its users would start it, with durability on and its default log level.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../src/base/package.ts';
import { run } from '../src/base/spawn.ts';
import { type Operator, operate } from '../src/lab/operator.ts';
import { peerCommand } from '../test/support/peer.ts';
import { freePort } from '../test/support/ports.ts';
import { type Child, startChild } from './processes.ts';
import { type Bench, type Scope, secondsOf } from './row.ts';

export const executable = packagePath('dist', 'wrought.js');

export interface Service {
  url: string;
  /** Its data and its log. The peer sees it as /mnt. */
  folder: string;
  api: Operator;
  pid(): number;
  stop: Child['stop'];
  /** Starts it again on the same data. Yields the seconds until it lists a node. */
  start(): Promise<number>;
}

async function startService(url: string, folder: string, launch: () => Child): Promise<Service> {
  const api = operate(url);
  let child: Child;
  const service: Service = {
    url,
    folder,
    api,
    pid: () => child.pid,
    stop: (signal) => child.stop(signal),
    async start() {
      const seconds = await secondsOf(() => (child = launch()).until(() => api.call('GET', '/v1/nodes?limit=1'), 10));
      await child.until(async () => (await api.call<{ drivers: [] }>('GET', '/v1/drivers')).drivers.length > 0);
      return seconds;
    },
  };
  await service.start();
  return service;
}

export interface WroughtOptions {
  /** The data folder; by default a new one. */
  folder?: string;
  database?: string;
  set?: Record<string, string | number | boolean>;
}

export async function startWrought(scope: Scope, options: WroughtOptions = {}): Promise<Service> {
  const { folder = scope.folder(), database } = options;
  const listen = `127.0.0.1:${await freePort()}`;
  const set = { 'machines.listen': `127.0.0.1:${await freePort()}`, ...options.set };
  const args = [
    executable,
    'serve',
    '--listen',
    listen,
    '--data-dir',
    folder,
    ...(database ? ['--database', database] : []),
    ...Object.entries(set).flatMap(([name, value]) => ['--set', `${name}=${value}`]),
  ];
  const log = join(folder, 'wrought.log');
  return startService(`http://${listen}`, folder, () => startChild(scope, log, process.execPath, args));
}

/** Yields the address of an empty database. Commits are flushed, as MariaDB does by default. */
async function startMariaDb(scope: Scope): Promise<string> {
  const folder = scope.folder();
  const port = await freePort();
  const setup = join(folder, 'setup.sql');
  writeFileSync(setup, 'CREATE DATABASE ironic CHARACTER SET utf8mb4;\n');
  const common = ['--no-defaults', `--datadir=${join(folder, 'data')}`, '--user=root'];
  await run('mariadb-install-db', [...common, '--skip-test-db']);
  const server = startChild(scope, join(folder, 'mariadb.log'), '/usr/sbin/mariadbd', [
    ...common,
    '--bind-address=127.0.0.1',
    `--port=${port}`,
    `--socket=${join(folder, 'socket')}`,
    '--skip-name-resolve',
    '--skip-grant-tables',
    `--init-file=${setup}`,
    '--innodb-buffer-pool-size=512M',
    '--max-connections=500',
  ]);
  await server.until(async () => existsSync(join(folder, 'data', 'ironic')));
  return `mysql+pymysql://root@127.0.0.1:${port}/ironic?charset=utf8mb4`;
}

/** `settings` are lines of ironic.conf. `folder` may hold files for it already. */
export async function startPeer(bench: Bench, scope: Scope, settings = '', folder = scope.folder()): Promise<Service> {
  const database = bench.peerDatabase === 'mariadb' ? `[database]\nconnection = ${await startMariaDb(scope)}\n` : '';
  writeFileSync(join(folder, 'extra.conf'), database + settings);
  const port = await freePort();
  return startService(`http://127.0.0.1:${port}`, folder, () =>
    startChild(scope, join(folder, 'peer.log'), peerCommand, ['serve', String(port), folder]),
  );
}
