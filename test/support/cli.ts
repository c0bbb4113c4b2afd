// The client commands, as a person or a script runs them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { executable, folderForTest, wrought } from './service.ts';

export function fileForTest(name: string, content: string | Buffer): string {
  const file = join(folderForTest(), name);
  writeFileSync(file, content);
  return file;
}

/** A command is its words, and then any arguments that hold spaces. */
export function commandsFor(url: () => string) {
  const environment = (more = {}) => ({ WROUGHT_URL: url(), NODE_EXTRA_CA_CERTS: '', ...more });

  async function run(words: string, ...more: string[]) {
    const accept = [0, 1, 2, 3, 4, 5, 6];
    const result = await wrought([...words.split(' '), ...more], { accept, env: environment() });
    return { ...result, all: result.stdout + result.stderr };
  }

  async function ok(words: string, ...more: string[]) {
    const { status, stdout, all } = await run(words, ...more);
    if (status !== 0) throw new Error(`wrought ${words} ended with ${status}:\n${all}`);
    return stdout;
  }

  /** In the background; with `terminal`, on a pseudo-terminal. */
  function start(words: string, { terminal = false, env = {} } = {}) {
    const command = [process.execPath, executable, ...words.split(' ')];
    const quoted = command.map((word) => `'${word}'`).join(' ');
    const [program, ...args] = terminal ? ['script', '-qefc', quoted, '/dev/null'] : command;
    const child = spawn(program!, args, { env: { ...process.env, TERM: 'xterm', NO_COLOR: '', ...environment(env) } });
    onTestFinished(() => void child.kill('SIGKILL'));
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    return { child, output: () => output, status: once(child, 'close').then(([status]) => status as number) };
  }

  return {
    run,
    ok,
    start,
    json: async (words: string, ...more: string[]) => JSON.parse((await run(words, ...more, '--json')).stdout),
  };
}
