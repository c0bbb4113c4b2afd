// The built service, as a child process. Run `node scripts/build.mjs` first.
//
//   const service = await serviceForTest({ set: { 'conductor.automated_clean': false } });
//   await service.kill();   // kill -9
//   await service.start();  // same ports, same data
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFailed, onTestFinished } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { type RunOptions, run } from '../../src/base/spawn.ts';
import { freePort } from './ports.ts';

export const executable = packagePath('dist', 'wrought.js');

/** Runs one command to its end; a status of 1 is returned, not thrown. */
export const wrought = (args: string[], options: RunOptions = {}) =>
  run(process.execPath, [executable, ...args], { accept: [0, 1], ...options });

export function folderForTest(): string {
  const folder = mkdtempSync(join(tmpdir(), 'wrought-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export interface ServiceOptions {
  /** By default a new folder, which close() removes. */
  dataDir?: string;
  database?: string;
  /** A settings file. */
  config?: string;
  /** HOST:PORT; by default a free port on loopback. */
  listen?: string;
  set?: Record<string, string | number | boolean>;
  env?: Record<string, string>;
  /** For the first start only: the command of another release. */
  release?: string;
}

export type TestService = Awaited<ReturnType<typeof openService>>;

/** For `beforeAll`. */
export async function openService(options: ServiceOptions = {}) {
  const dataDir = options.dataDir ?? mkdtempSync(join(tmpdir(), 'wrought-service-'));
  const listen = options.listen ?? `127.0.0.1:${await freePort()}`;
  const set = { 'machines.listen': `127.0.0.1:${await freePort()}`, ...options.set };
  let child: ChildProcess;
  let output = '';

  async function end(signal: NodeJS.Signals) {
    if (child.exitCode !== null || child.signalCode !== null) return child.exitCode;
    const ended = once(child, 'close');
    child.kill(signal);
    await ended;
    return child.exitCode;
  }

  const service = {
    url: '',
    machinesUrl: '',
    dataDir,
    /** The flags that `wrought db` and `wrought token` need to find its data. */
    dataFlags: [
      '--data-dir',
      dataDir,
      ...(options.database ? ['--database', options.database] : []),
      ...(options.config ? ['--config', options.config] : []),
    ],
    /** Everything that it has printed and logged, over all its starts. */
    log: () => output,
    /** Settings given here stay for later starts. */
    async start(more: ServiceOptions['set'] = {}) {
      const settings = Object.entries(Object.assign(set, more)).flatMap(([name, value]) => [
        '--set',
        `${name}=${value}`,
      ]);
      const from = output.length;
      const program = (from === 0 && options.release) || executable;
      child = spawn(process.execPath, [program, 'serve', '--listen', listen, ...service.dataFlags, ...settings], {
        env: { ...process.env, ...options.env },
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      const started = child;
      const reap = () => started.kill('SIGKILL');
      process.once('exit', reap);
      await new Promise<void>((resolve, reject) => {
        started.stderr!.on('data', (chunk) => (output += chunk));
        started.stdout!.on('data', (chunk) => {
          output += chunk;
          const [, url, machinesUrl] = /listening on (\S+), and for machines on (\S+)/.exec(String(chunk)) ?? [];
          if (url) resolve(void Object.assign(service, { url, machinesUrl }));
        });
        started.on('close', () => {
          process.off('exit', reap);
          reject(new Error(`The service ended before it listened:\n${output.slice(from)}`));
        });
      });
    },
    /** SIGTERM; resolves with the exit status. */
    stop: () => end('SIGTERM'),
    kill: () => end('SIGKILL'),
    signal: (signal: 'SIGSTOP' | 'SIGCONT') => child.kill(signal),
    pid: () => child.pid!,
    async close() {
      await end('SIGKILL');
      if (!options.dataDir) rmSync(dataDir, { recursive: true, force: true });
    },
  };
  await service.start().catch(async (error) => {
    await service.close();
    throw error;
  });
  return service;
}

/** A service that ends with the running test. */
export async function serviceForTest(options: ServiceOptions = {}) {
  const service = await openService(options);
  onTestFinished(() => service.close());
  onTestFailed(() => console.error(`The end of the service's log:\n${service.log().slice(-3000)}`));
  return service;
}
