// The serial console, as a WebSocket. Binary frames carry its bytes; one text frame says why it ends.
import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';
import { realInterval, realTimeout, toRealMs } from '../../base/clock.ts';
import { messageOf } from '../../base/text.ts';
import { invalid, Refusal } from '../../model/errors.ts';
import {
  consoleLimits,
  consolePolicy,
  issueTicket,
  redeemTicket,
  requireConsoleRight,
  type Seat,
  watchConsole,
} from '../../services/consoles.ts';
import type { NodeRequest } from '../../services/management.ts';
import { required, text } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

const recheckMs = 1000;
const lifetimeHours = 4;

function serveViewer(request: NodeRequest, socket: WebSocket): void {
  const { app, caller, node } = request;
  let seat: Seat | undefined;
  function end(reason: string): void {
    seat?.leave();
    seat = undefined;
    if (socket.readyState !== socket.OPEN) return;
    socket.send(reason);
    socket.close(1011);
    realTimeout(() => socket.terminate(), consoleLimits.farewellMs).unref();
  }
  function show(bytes: Buffer): number {
    socket.send(bytes);
    return socket.bufferedAmount;
  }
  // Check in the database, so that a revoked token or a new owner takes effect in every process.
  const recheck = realInterval(() => {
    socket.ping();
    requireConsoleRight(app, caller, node.uuid).catch((error: unknown) => {
      if (error instanceof Refusal && error.kind !== 'unavailable') end(error.message);
    });
  }, recheckMs);
  const expiry = realTimeout(
    () => end(`A console stays open for ${lifetimeHours} hours. Open it again.`),
    toRealMs(lifetimeHours * 3_600_000),
  );
  socket.on('error', () => {}).on('message', (bytes: Buffer) => seat?.type(bytes));
  // Drop a viewer that pings but reads nothing, or our pongs would pile up.
  socket.on('ping', () => socket.bufferedAmount > consoleLimits.unsentBytes && socket.terminate());
  socket.on('close', () => {
    clearInterval(recheck);
    clearTimeout(expiry);
    seat?.leave();
  });
  try {
    seat = watchConsole(request, { show, end });
  } catch (error) {
    end(messageOf(error));
  }
}

/** The server has no `upgrade` listener: that would also take the requests of clients that offer HTTP/2. */
async function upgrade(raw: IncomingMessage, use: (socket: WebSocket) => void): Promise<void> {
  const { WebSocketServer } = await import('ws');
  const server = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: 64 * 1024 });
  server.handleUpgrade(raw, raw.socket.removeAllListeners('data'), Buffer.alloc(0), use);
}

export const consoleRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/wrought/v1/nodes/:node/console-tickets',
    summary: "Get a ticket for a node's serial console, good for 30 seconds",
    policy: consolePolicy,
    ownerAware: true,
    handle: async ({ app, caller, params }) => ({ ticket: await issueTicket(app, caller, params.node) }),
  }),
  route({
    method: 'GET',
    path: '/wrought/v1/nodes/:node/console',
    summary: "Open a node's serial console as a WebSocket; the ticket stands for sign-in",
    policy: 'public',
    query: { ticket: required(text(4096)) },
    async handle({ app, params, query, request, reply }) {
      const holder = await redeemTicket(app, query.ticket, params.node);
      if (request.headers.upgrade?.toLowerCase() !== 'websocket')
        throw invalid('The console is a WebSocket. Open it with `wrought console`, or on the web page.');
      reply.hijack();
      await upgrade(request.raw, (socket) => serveViewer(holder, socket));
    },
  }),
];
