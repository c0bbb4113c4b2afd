// An emulated Redfish BMC for one machine, on a loopback port of its own.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { sleep } from '../../base/clock.ts';
import { randomSecret } from '../../base/secret.ts';
import { messageOf } from '../../base/text.ts';
import type { BootMode, Hardware, Machine } from '../kit/machine.ts';
import type { BmcCertificate } from './certificate.ts';
import { addConsole } from './console.ts';
import { type BmcReply, type BmcRequest, problem, readRequest, sendReply } from './exchange.ts';
import { type QuirkName, withQuirks } from './quirks/index.ts';
import { createRedfish } from './redfish.ts';
import { type Account, createSessions, type Sessions } from './sessions.ts';
import { type BmcFaults, type BmcState, initialState, paths } from './state.ts';

export interface LabBmcOptions {
  bootMode?: BootMode;
  sessionSlots?: number;
  tls?: BmcCertificate;
  quirks?: readonly string[];
  raid?: boolean;
  qemu?: boolean;
}

export interface Bmc {
  url: string;
  systemPath: string;
  account: Account;
  state: BmcState;
  faults: BmcFaults;
  sessions: Pick<Sessions, 'open' | 'opened' | 'expire'>;
  /** The latest requests, oldest first, as `METHOD /path`. */
  requests: string[];
  /** Replaces the quirks that it was started with. */
  setQuirks(quirks: readonly QuirkName[]): void;
  close(): Promise<void>;
}

const requestsKept = 1000;

export async function startBmc(hardware: Hardware, machine: Machine, options: LabBmcOptions = {}): Promise<Bmc> {
  const { bootMode = 'uefi', sessionSlots = 16, tls } = options;
  const account = { username: 'admin', password: randomSecret().slice(0, 16) };
  const state = initialState(hardware, machine, bootMode);
  if (options.raid) state.raid = { volumes: [], made: 0, lendsDisks: !options.qemu };
  const { faults } = state;
  const sessions = createSessions(account, sessionSlots);
  const standard = createRedfish(state, sessions);
  let redfish = withQuirks(standard, state, options.quirks ?? []);
  const requests: string[] = [];

  async function answer(request: BmcRequest): Promise<BmcReply> {
    if (faults.latencyMs) await sleep(faults.latencyMs);
    if (faults.condition === 'failing') return problem(503, 'ServiceTemporarilyUnavailable', 'The BMC is busy.');
    return faults.intercept ? faults.intercept(request, redfish) : redfish(request);
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const request = await readRequest(incoming);
    if ('status' in request) return sendReply(response, request);
    if (requests.push(`${request.method} ${request.path}`) > requestsKept) requests.shift();
    if (faults.condition === 'dead') incoming.socket.destroy();
    else if (faults.condition !== 'hung') sendReply(response, await answer(request));
  }

  const server = tls ? createTlsServer({ key: tls.key, cert: tls.cert }) : createServer();
  server.on('request', (incoming: IncomingMessage, response: ServerResponse) => {
    serve(incoming, response).catch((error) => sendReply(response, problem(500, 'InternalError', messageOf(error))));
  });
  const closeConsoles = addConsole(server, hardware.serialPort, sessions, faults);
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    systemPath: paths.system,
    account,
    state,
    faults,
    sessions,
    requests,
    setQuirks(quirks) {
      redfish = withQuirks(standard, state, quirks);
    },
    async close() {
      server.close();
      server.closeAllConnections();
      closeConsoles();
      await once(server, 'close');
    },
  };
}
