// Child processes, and what /proc says of them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { sleep } from '../src/base/clock.ts';
import type { Scope } from './row.ts';

export interface Child {
  pid: number;
  /** Resolves once `isReady` is true, asking every `everyMs`. Fails, with the end of its log, if the child ends first. */
  until(isReady: () => Promise<unknown>, everyMs?: number): Promise<void>;
  /** Signals it and all that it has started. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

const longestStartMs = 600_000;

/** Starts a program that ends with the scope. What it prints is added to the file `log`. */
export function startChild(scope: Scope, log: string, program: string, args: string[]): Child {
  const file = openSync(log, 'a');
  const child = spawn(program, args, { detached: true, stdio: ['ignore', file, file] });
  closeSync(file);
  const { pid } = child.on('error', () => {});
  if (pid === undefined) throw new Error(`${program} could not be started. Is it installed?`);
  const running = (): boolean => child.exitCode === null && child.signalCode === null;
  const send = (signal: NodeJS.Signals): boolean => running() && process.kill(-pid, signal);
  const kill = (): void => void send('SIGKILL');
  process.prependOnceListener('exit', kill);

  async function stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    if (send(signal)) await once(child, 'exit');
    process.off('exit', kill);
  }
  scope.defer(() => stop());
  return {
    pid,
    stop,
    async until(isReady, everyMs = 100) {
      for (const deadline = Date.now() + longestStartMs; !(await isReady().catch(() => false)); await sleep(everyMs))
        if (!running() || Date.now() > deadline)
          throw new Error(`${program} did not start:\n${readFileSync(log, 'utf8').slice(-2000)}`);
    },
  };
}

const procText = (pid: number | string, name: string): string => readFileSync(`/proc/${pid}/${name}`, 'utf8');
const mibIn = (text: string, name: string): number =>
  Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(text)?.[1]) / 1024;

function family(pid: number): number[] {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => procText(pid, `task/${task}/children`).match(/\d+/g) ?? [],
  );
  return [pid, ...children.map(Number).flatMap(family)];
}

/** The proportional set size of a process and its descendants. */
export const pssMib = (pid: number): number =>
  family(pid).reduce((sum, each) => sum + mibIn(procText(each, 'smaps_rollup'), 'Pss'), 0);

export const peakMib = (pid: number): number => mibIn(procText(pid, 'status'), 'VmHWM');

/** The CPU time of all its present threads, to the nanosecond. */
export const cpuSeconds = (pid: number): number =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, task) => sum + Number.parseInt(procText(pid, `task/${task}/schedstat`), 10) / 1e9,
    0,
  );

/** The CPU time of a process and its descendants, ended threads included, to a hundredth of a second. */
export const familyCpuSeconds = (pid: number): number =>
  family(pid)
    .flatMap((each) =>
      procText(each, 'stat')
        .replace(/^.*\) /s, '')
        .split(' ')
        .slice(11, 15),
    )
    .reduce((sum, ticks) => sum + Number(ticks) / 100, 0);
