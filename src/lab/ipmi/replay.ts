// A recorded BMC, over IPMI 1.5 with no authentication (chapters 13 and 22 of the specification). It has no console.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { objectIn } from '../../base/json.ts';
import type { Player } from '../kit/player.ts';
import type { IpmiPort } from './index.ts';

const sessionId = [1, 0, 0, 0];

/** The answers that open and close a session, by command. */
const sessionAnswers = new Map([
  [0x38, [1, 0x01, 0x04, 0, 0, 0, 0, 0]],
  [0x39, [...sessionId, ...Buffer.alloc(16)]],
  [0x3a, [0, ...sessionId, 1, 0, 0, 0, 4]],
  [0x3b, [4]],
  [0x3c, []],
]);

const [unknownCommand, invalidData] = [0xc1, 0xcc];
const completionCodes: Partial<Record<string, number>> = { unsupported: unknownCommand, busy: 0xc0, privilege: 0xd4 };

/** The completion code and the data; undefined for silence. */
function answerTo(play: Player, request: number[]): number[] | undefined {
  const ofSession = request[0] === 0x06 && sessionAnswers.get(request[1] ?? 0);
  if (ofSession) return [0, ...ofSession];
  const path = ['raw', ...request.map((byte) => `0x${byte.toString(16)}`)].join(' ');
  const recorded = play({ method: 'IPMI write', path }) ?? play({ method: 'IPMI read', path });
  if (!recorded) return [unknownCommand];
  const { status, answer } = recorded;
  if (status === 200) return [0, ...(Array.isArray(answer) ? answer.map(Number) : [])];
  const { problem, message } = objectIn(answer) as Partial<Record<string, string>>;
  if (problem === 'silent' || problem === 'unknown') return undefined;
  return [completionCodes[problem ?? ''] ?? Number(/rsp=(0x\w\w)/.exec(message ?? '')?.[1] ?? invalidData)];
}

const withChecksum = (bytes: number[]): number[] => [...bytes, -bytes.reduce((sum, byte) => sum + byte, 0) & 0xff];

function replyTo(play: Player, packet: Buffer): Buffer | undefined {
  const isPing = packet[3] === 0x06;
  if (isPing) return Buffer.from('0600ff06000011be40000010000011be000000008100000000000000', 'hex');
  if (packet.length < 21) return undefined;
  const [responder = 0, netFn = 0, , requester = 0, sequence = 0, command = 0] = packet.subarray(14);
  const answer = answerTo(play, [netFn >> 2, command, ...packet.subarray(20, 13 + (packet[13] ?? 0))]);
  if (!answer) return undefined;
  const message = [
    ...withChecksum([requester, netFn | 0x04]),
    ...withChecksum([responder, sequence, command, ...answer]),
  ];
  return Buffer.from([...packet.subarray(0, 13), message.length, ...message]);
}

export async function startIpmiReplay(play: Player): Promise<IpmiPort> {
  const socket = createSocket('udp4');
  socket.on('message', (packet, { port, address }) => {
    const reply = replyTo(play, packet);
    if (reply) socket.send(reply, port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return {
    driverInfo: {
      ipmi_address: '127.0.0.1',
      ipmi_port: socket.address().port,
      ipmi_protocol_version: '1.5',
      ipmi_username: 'admin',
      ipmi_password: 'anything',
    },
    close: () => new Promise((resolve) => socket.close(resolve)),
  };
}
