// One QEMU process, and its monitor (QMP).

import { spawn } from 'node:child_process';
import { createWriteStream } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Duplex, Readable } from 'node:stream';
import { programPath } from '../../base/spawn.ts';
import { clip } from '../../base/text.ts';
import type { Hardware } from '../kit/machine.ts';
import { channels, serialLogOf } from './arguments.ts';
import type { MonitorCommand } from './drives.ts';

export const qemuProgram = 'qemu-system-x86_64';

export type QemuEnding = { cause: 'reboot' | 'power-off' } | { cause: 'failure'; reason: string };

export interface Qemu {
  send(...commands: MonitorCommand[]): Promise<unknown>;
  kill(): void;
  ended: Promise<QemuEnding>;
}

interface Message {
  return?: unknown;
  error?: { desc: string };
  event?: string;
  data?: { guest?: boolean };
}

/** `onLine` gets what the guest's serial port and the BIOS print. */
export function startQemu(args: readonly string[], hardware: Hardware, onLine: (line: string) => void): Qemu {
  // setpriv ends QEMU when this process dies, even by SIGKILL. Its own process group shields it from Ctrl-C.
  const child = spawn('setpriv', ['--pdeathsig', 'KILL', qemuProgram, ...args], {
    stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe'],
    env: { PATH: programPath },
    detached: true,
  });
  const readLines = (descriptor: number, take: (line: string) => void): void => {
    createInterface({ input: child.stdio[descriptor] as Readable })
      .on('line', take)
      .on('error', () => {});
  };
  const waiting: { resolve(value: unknown): void; reject(error: Error): void }[] = [];
  let ending: QemuEnding | undefined;
  let complaints = '';
  let failure: Error | undefined;

  // QEMU's own log file repeats bytes when its reader is slow. A full disk must not end the lab.
  const log = createWriteStream(serialLogOf(hardware), { flags: 'a' }).on('error', () => {});
  const serial = child.stdio[channels.serial] as Duplex;
  serial.on('error', () => {}).on('close', () => log.end());
  serial.on('data', (bytes: Buffer) => {
    log.write(bytes);
    hardware.serialPort.print(bytes);
  });
  hardware.serialPort.keyboard = (bytes) => void serial.write(bytes);
  for (const descriptor of Object.values(channels)) readLines(descriptor, onLine);
  readLines(2, (line) => (complaints = clip(`${complaints} ${line}`, 1000)));
  readLines(1, (line) => {
    // A killed process may leave half a message.
    if (child.killed || !line.endsWith('}')) return;
    const message = JSON.parse(line) as Message;
    if (message.event === 'RESET' && message.data?.guest) {
      ending = { cause: 'reboot' };
      child.kill('SIGKILL');
    } else if (message.event === 'SHUTDOWN') ending = { cause: 'power-off' };
    else if (message.error) waiting.shift()?.reject(new Error(message.error.desc));
    else if ('return' in message) waiting.shift()?.resolve(message.return);
  });
  child.stdin.on('error', () => {});
  child.on('error', (error) => (complaints = error.message));

  function sendOne([execute, values]: MonitorCommand): Promise<unknown> {
    if (failure) return Promise.reject(failure);
    child.stdin.write(`${JSON.stringify({ execute, arguments: values })}\n`);
    return new Promise((resolve, reject) => waiting.push({ resolve, reject }));
  }

  return {
    async send(...commands) {
      let answer: unknown;
      for (const command of commands) answer = await sendOne(command);
      return answer;
    },
    kill: () => void child.kill('SIGKILL'),
    ended: new Promise((resolve) => {
      child.on('close', (status, signal) => {
        failure = new Error(`QEMU ended (${signal ?? `status ${status}`}).${complaints}`);
        for (const each of waiting.splice(0)) each.reject(failure);
        resolve(ending ?? { cause: 'failure', reason: failure.message });
      });
    }),
  };
}
