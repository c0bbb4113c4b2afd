// pyghmi's IPMI server, which VirtualBMC is built on, as the BMC of a lab machine. It has only cipher suite 3.
import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { answerChassis } from '../../src/lab/ipmi/chassis.ts';
import { freeUdpPort, udpForTest } from './ipmi-sim.ts';
import type { LabMachine } from './lab.ts';

export function lacksPyghmi() {
  if (existsSync('/usr/lib/python3/dist-packages/pyghmi')) return false;
  console.warn('Skipped: these tests need the package python3-pyghmi.');
  return true;
}

export interface Habits {
  /** Gets a chassis command and its data in hex. Returns `drop`, or a completion code and data in hex, to answer for pyghmi. */
  request?: (hex: string) => string | undefined | false;
  /** Gets each packet, and what kind it is. Returns `drop`, or a packet to send back in place of pyghmi's answer. */
  packet?: (kind: PacketKind, packet: Buffer) => Buffer | 'drop' | undefined | false;
}

type PacketKind = 'offer 17' | 'offer 3' | 'suite list' | 'user name' | 'other';

function kindOf(packet: Buffer): PacketKind {
  if (packet[4] !== 6) return 'other';
  if (packet[5] === 0x10) return packet[28] === 3 ? 'offer 17' : 'offer 3';
  if (packet[5] === 0x12) return 'user name';
  return packet[5] === 0 && packet[21] === 0x54 ? 'suite list' : 'other';
}

/** `habits` can be changed at any time. */
export async function pyghmiForTest({ bmc }: LabMachine, habits: Habits = {}) {
  const [port, relay] = [await freeUdpPort(), await udpForTest()];
  const script = fileURLToPath(new URL('pyghmi-bmc.py', import.meta.url));
  const server = spawn('/usr/bin/python3', [script, `${port}`, bmc.account.password], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  onTestFinished(() => void server.kill('SIGKILL'));
  const [requests, packets] = [[] as string[], [] as PacketKind[]];
  const lines = createInterface({ input: server.stdout });
  await once(lines, 'line');
  async function answer(words: string[]): Promise<string> {
    if (words[0] !== 'see') return answerChassis(bmc.state, words);
    requests.push(words[1]!);
    return habits.request?.(words[1]!) || 'pass';
  }
  server.stdin.on('error', () => {});
  lines.on('line', (line) => void answer(line.split(' ')).then((text) => server.stdin.write(`${text}\n`)));

  // pyghmi tells sessions apart by their source port, so each client gets a port of its own behind the relay.
  const behind = new Map<number, ReturnType<typeof udpBehind>>();
  relay.on('message', (packet, from) => {
    packets.push(kindOf(packet));
    const instead = habits.packet?.(kindOf(packet), packet);
    const reply = (bytes: Buffer) => relay.send(bytes, from.port, '127.0.0.1');
    if (instead) return instead === 'drop' ? undefined : reply(instead);
    if (!behind.has(from.port)) behind.set(from.port, udpBehind(reply));
    behind.get(from.port)!.send(packet, port, '127.0.0.1');
  });
  onTestFinished(() => {
    for (const socket of behind.values()) socket.close();
  });
  const info = {
    ipmi_address: '127.0.0.1',
    ipmi_port: relay.address().port,
    ipmi_username: 'admin',
    ipmi_password: bmc.account.password,
  };
  return { info, habits, requests, packets };
}

const udpBehind = (onPacket: (packet: Buffer) => void) => createSocket('udp4', onPacket).bind(0, '127.0.0.1');

const rmcpPlus = (type: number, payload: number[]) =>
  Buffer.from([6, 0, 0xff, 7, 6, type, ...Array<number>(8).fill(0), payload.length, 0, ...payload]);

/** The answer to Get Channel Cipher Suites that names 3 and 17. */
export function listOfBothSuites(request: Buffer): Buffer {
  const sealed = (bytes: number[]) => [...bytes, -bytes.reduce((sum, byte) => sum + byte) & 0xff];
  const suites = [0xc0, 3, 0x01, 0x41, 0x81, 0xc0, 17, 0x03, 0x44, 0x81];
  return rmcpPlus(0, [...sealed([0x81, 0x1c]), ...sealed([0x20, request[20]!, 0x54, 0, 1, ...suites])]);
}

/** An Open Session Response with an RMCP+ status code. */
export const refusalOfSession = (request: Buffer, status: number): Buffer =>
  rmcpPlus(0x11, [request[16]!, status, 0, 0, ...request.subarray(20, 24)]);
