import { spawn } from 'node:child_process';
import { clip, codeOf } from './text.ts';

export interface RunOptions {
  signal?: AbortSignal;
  cwd?: string;
  /** Added to this process's environment. Secrets go here or into `input`, never into arguments. */
  env?: Record<string, string>;
  input?: string | Uint8Array;
  /** Exit statuses that count as success; only 0 by default. */
  accept?: readonly number[];
}

export interface RunResult {
  status: number;
  stdout: string;
  stderr: string;
}

export class ProgramFailed extends Error {
  readonly result: RunResult;
  constructor(program: string, result: RunResult) {
    super(`${program} ended with status ${result.status}: ${clip((result.stderr || result.stdout).trim(), 2000)}`);
    this.result = result;
  }
}

/** Debian keeps disk tools in sbin, which is not on an ordinary user's PATH. */
export const programPath = `${process.env.PATH ?? '/usr/bin:/bin'}:/usr/sbin:/sbin`;

/** Runs a program to its end, without a shell. */
export function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<RunResult> {
  const { signal, cwd, env, input, accept = [0] } = options;
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, {
      cwd,
      signal,
      killSignal: 'SIGKILL',
      env: { ...process.env, PATH: programPath, LC_ALL: 'C.UTF-8', ...env },
    });
    const output = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
    // A program that ends without reading its input reports that through its status.
    child.stdin.on('error', () => {}).end(input);
    child.on('error', (error) => {
      if (signal?.aborted) reject(signal.reason);
      else if (codeOf(error) === 'ENOENT')
        reject(new Error(`The program ${program} is not installed. Install it and try again.`, { cause: error }));
      else reject(error);
    });
    child.on('close', (status) => {
      const result = { status: status ?? -1, ...output };
      if (accept.includes(result.status)) resolve(result);
      else reject(new ProgramFailed(program, result));
    });
  });
}
