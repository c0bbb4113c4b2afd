// Serial over LAN, through ipmitool.
import { spawn } from 'node:child_process';
import { Duplex } from 'node:stream';
import { realTimeout, withDeadline } from '../../base/clock.ts';
import { programPath } from '../../base/spawn.ts';
import { IpmiError, ipmiErrorOf, nameOf } from './errors.ts';
import { type IpmiEndpoint, invocation, runIpmitool } from './ipmitool.ts';

// ipmitool always has an escape character, with which it can be suspended. This one is Ctrl-^, and is never passed on.
const escapeByte = 0x1e;
const greeting = /\[SOL Session operational[^\n]*\n/;

/** A BMC allows one SOL session, so any existing one is ended first. */
export async function openSol(endpoint: IpmiEndpoint, timeoutMs: number, signal: AbortSignal): Promise<Duplex> {
  await runIpmitool(endpoint, { words: ['sol', 'deactivate'], timeoutMs, signal }).catch((error: unknown) => {
    if (!(error instanceof IpmiError) || error.problem !== 'refused') throw error;
  });
  const { args, env } = invocation(endpoint, ['-e', String.fromCharCode(escapeByte), 'sol', 'activate']);
  // Without stdbuf, ipmitool would buffer its greeting until the machine's first output.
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
      // ipmitool closes the SOL session when its input ends.
      child.stdin.end();
      child.stdout.resume();
      realTimeout(() => child.kill('SIGKILL'), 5000).unref();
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
      reject(ipmiErrorOf(endpoint, complaints));
      line.push(null);
    });
  });
  const late = (): Error => new IpmiError('silent', `The BMC at ${nameOf(endpoint)} opened no serial session.`);
  await withDeadline(timeoutMs, signal, late, (limited) => {
    limited.addEventListener('abort', () => child.kill('SIGKILL'));
    return greeted;
  });
  return line;
}
