// IPMI for a lab machine: OpenIPMI's simulator speaks the protocol, and asks this process about the chassis.
import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { pause } from '../../base/clock.ts';
import type { JsonObject } from '../../base/json.ts';
import { programPath } from '../../base/spawn.ts';
import { codeOf } from '../../base/text.ts';
import type { Bmc } from '../bmc/index.ts';
import { answerChassis } from './chassis.ts';
import { simulatorFiles } from './files.ts';
import { offerSerialPort } from './serial.ts';

export interface IpmiPort {
  driverInfo: JsonObject;
  close(): Promise<void>;
}

/** RMCP's "presence ping", which needs no session. */
const ping = Buffer.from('0600ff06000011be80000000', 'hex');

async function freePort(): Promise<number> {
  const socket = createSocket('udp4');
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  const { port } = socket.address();
  await once(socket.close(), 'close');
  return port;
}

async function untilAnswering(port: number, hasEnded: () => boolean): Promise<boolean> {
  const socket = createSocket('udp4');
  const heard: Buffer[] = [];
  socket.on('message', (packet) => heard.push(packet)).bind(0, '127.0.0.1');
  for (
    const until = performance.now() + 60_000;
    heard.length === 0 && !hasEnded() && performance.now() < until;
    await pause(50)
  )
    socket.send(ping, port, '127.0.0.1');
  socket.close();
  return heard.length > 0;
}

/** Adds IPMI access to the same BMC, with the same account. */
export async function startIpmi({ state, account }: Bmc): Promise<IpmiPort> {
  const dir = join(state.hardware.dir, 'ipmi');
  const port = await freePort();
  await mkdir(dir, { recursive: true });
  const serial = await offerSerialPort(state.hardware.serialPort);
  for (const [name, text] of Object.entries(simulatorFiles(state.hardware, account, port, serial.port)))
    await writeFile(join(dir, name), text, { mode: 0o700 });

  // It ends with its standard input, and so with this process.
  const simulator = spawn('ipmi_sim', ['-c', 'lan.conf', '-f', 'commands', '-s', '.'], {
    cwd: dir,
    env: { PATH: programPath },
    stdio: ['pipe', 'ignore', 'ignore', 'pipe'],
  });
  await once(simulator, 'spawn').catch((error: unknown) => {
    serial.close();
    throw codeOf(error) === 'ENOENT' ? new Error('An IPMI lab needs ipmi_sim. Install the package openipmi.') : error;
  });
  const ended = once(simulator, 'exit');
  const channel = simulator.stdio[3] as Duplex;
  createInterface({ input: channel })
    .on('error', () => {})
    .on('line', (line) => {
      void answerChassis(state, line.split(' '))
        .catch(() => 'failed')
        .then((answer) => channel.write(`${answer}\n`));
    });

  async function close(): Promise<void> {
    simulator.kill('SIGKILL');
    await ended;
    channel.destroy();
    serial.close();
  }
  if (!(await untilAnswering(port, () => simulator.exitCode !== null))) {
    await close();
    throw new Error(`ipmi_sim did not start with the files in ${dir}.`);
  }
  const driverInfo = {
    ipmi_address: '127.0.0.1',
    ipmi_port: port,
    ipmi_username: account.username,
    ipmi_password: account.password,
    ipmi_cipher_suite: 3,
  };
  return { driverInfo, close };
}
