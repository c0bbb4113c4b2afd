// Serial over LAN, through ipmitool.
import { spawn } from 'node:child_process';
import { Duplex } from 'node:stream';
import { withDeadline } from '../../base/clock.ts';
import { programPath } from '../../base/spawn.ts';
import { diagnose, type Endpoint, IpmiError, invocation, nameOf, runIpmitool } from './ipmitool.ts';

// ipmitool always has an escape character, with which it can be suspended. This one is Ctrl-^, and is never passed on.
const escapeByte = 0x1e;
const greeting = /\[SOL Session operational[^\n]*\n/;

/** A BMC has one such session, so any other is ended first. */
export async function openSol(endpoint: Endpoint, timeoutMs: number, signal: AbortSignal): Promise<Duplex> {
  await runIpmitool(endpoint, ['sol', 'deactivate'], timeoutMs, signal).catch((error: unknown) => {
    if (!(error instanceof IpmiError) || error.problem !== 'refused') throw error;
  });
  const { args, env } = invocation(endpoint, ['-e', String.fromCharCode(escapeByte), 'sol', 'activate']);
  // Into a pipe, its greeting would wait for the machine's first output.
  const child = spawn('stdbuf', ['-o0', 'ipmitool', ...args], { env: { ...env, PATH: programPath } });
  let complaints = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (complaints = (complaints + text).slice(-4000)));
  child.stdin.on('error', () => {});
  const line = new Duplex({
    read: () => void child.stdout.resume(),
    write: (bytes: Buffer, _encoding, done) =>
      void child.stdin.write(
        bytes.filter((byte) => byte !== escapeByte),
        () => done(),
      ),
    destroy(error, done) {
      // At the end of its input it gives the session back.
      child.stdin.end();
      child.stdout.resume();
      setTimeout(() => child.kill('SIGKILL'), 5000).unref();
      done(error);
    },
  });
  const greeted = new Promise<void>((resolve, reject) => {
    let opening: string | undefined = '';
    child.stdout.on('data', (bytes: Buffer) => {
      if (opening === undefined) {
        if (!line.destroyed && !line.push(bytes)) child.stdout.pause();
        return;
      }
      opening += bytes.toString('latin1');
      const found = greeting.exec(opening);
      if (!found) return;
      line.push(Buffer.from(opening.slice(found.index + found[0].length), 'latin1'));
      opening = undefined;
      resolve();
    });
    child.on('error', reject).on('close', () => {
      reject(diagnose(endpoint, complaints));
      line.push(null);
    });
  });
  const late = (): Error => new IpmiError('unreachable', `The BMC at ${nameOf(endpoint)} opened no serial session.`);
  await withDeadline(timeoutMs, signal, late, (limited) => {
    limited.addEventListener('abort', () => child.kill('SIGKILL'));
    return greeted;
  });
  return line;
}
