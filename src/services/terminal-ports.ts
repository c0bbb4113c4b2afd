// The `ipmitool-socat` console: while a node's console_enabled is set, its conductor offers the serial port over TCP.
import { once } from 'node:events';
import { createServer, isIPv6, type Socket } from 'node:net';
import { realTimeout } from '../base/clock.ts';
import { listsHost } from '../base/host-rules.ts';
import { type JsonObject, omit } from '../base/json.ts';
import { createLimiter, type Limiter } from '../base/limiter.ts';
import { isOwnUserOrRoot, peerUid } from '../base/local-peer.ts';
import { repeat } from '../base/repeat.ts';
import { codeOf, messageOf } from '../base/text.ts';
import { unrestricted } from '../model/caller.ts';
import { invalid } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import { addHistory } from '../store/history.ts';
import type { App } from './app.ts';
import { conductorOf, liveConductors } from './conductors.ts';
import { consoleLimits, watchConsole } from './consoles.ts';

interface Listener {
  port: number;
  close(): void;
}

const states = new WeakMap<App, { listeners: Map<string, Listener>; turns: Limiter }>();

function urlOf({ settings }: App, port: number): string {
  const host = settings['console.socat_address'];
  return `tcp://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Ironic's `console_info`. */
export function consoleInfo(app: App, node: Node): JsonObject {
  const port = app.drivers.bind(node).console?.terminalPort?.();
  return port === undefined ? {} : { type: 'socat', url: node.driver_internal_info.console_url ?? urlOf(app, port) };
}

/** The protocol has no sign-in, so the peer is admitted by its address or its user id. */
async function isAdmitted({ settings }: App, socket: Socket): Promise<boolean> {
  const proxies = settings['console.allowed_proxies'];
  if (listsHost(proxies, socket.remoteAddress ?? '')) return true;
  const uid = await peerUid(socket);
  return isOwnUserOrRoot(uid) || proxies.includes(`uid:${uid}`);
}

/** A web page or a webhook can make an admitted user's program post to the port, and so type at the console. */
const httpRequest = /^[A-Z]{3,7} (\/|\S+ HTTP\/)/;

function dismiss(socket: Socket, reason: string): void {
  // Unread input would turn the close into a TCP reset, which can discard the message.
  socket.resume().end(`${reason}\r\n`);
  realTimeout(() => socket.destroy(), consoleLimits.farewellMs).unref();
}

async function serve(app: App, uuid: string, socket: Socket): Promise<void> {
  if (!(await isAdmitted(app, socket))) {
    app.log.warn({ node: uuid, from: socket.remoteAddress }, 'A connection to a console was refused');
    const refusal =
      "This console is for the service's own user, root, and those in the setting console.allowed_proxies.";
    return dismiss(socket, refusal);
  }
  const node = await app.store.nodes.get(uuid);
  if (!node || socket.destroyed) return void socket.destroy();
  const seat = watchConsole(
    { app, caller: unrestricted, node },
    {
      show(bytes) {
        socket.write(bytes);
        return socket.writableLength;
      },
      end: (reason) => dismiss(socket, `\r\n${reason}`),
    },
  );
  socket.on('close', () => seat.leave());
  socket.once('data', (first) => {
    if (httpRequest.test(first.toString('latin1', 0, 512))) return void socket.destroy();
    seat.type(first);
    socket.on('data', (bytes) => seat.type(bytes));
  });
}

async function listen(app: App, uuid: string, port: number): Promise<Listener> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
    serve(app, uuid, socket).catch((error: unknown) => dismiss(socket, messageOf(error)));
  });
  await once(server.listen(port, app.settings['console.socat_address']), 'listening').catch((error: unknown) => {
    throw invalid(
      `The console cannot listen at ${urlOf(app, port)} (${codeOf(error)}). ` +
        'Change driver_info.ipmi_terminal_port, or the setting console.socat_address.',
    );
  });
  return {
    port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

function report(app: App, uuid: string, outcome: { url: string } | { failure: string }): Promise<void> {
  return app.store.transaction(async (tx) => {
    const node = await tx.nodes.lock(uuid);
    if (!node?.console_enabled) return;
    const info = omit(node.driver_internal_info, ['console_url']);
    if ('url' in outcome) {
      await tx.nodes.update(uuid, { driver_internal_info: { ...info, console_url: outcome.url } });
      return;
    }
    await tx.nodes.update(uuid, { console_enabled: false, last_error: outcome.failure, driver_internal_info: info });
    await addHistory(tx, node, { severity: 'ERROR', event_type: 'console', event: outcome.failure });
  });
}

async function match(app: App, listeners: Map<string, Listener>): Promise<void> {
  const enabled = await app.store.nodes.list({ where: { console_enabled: true, console_interface: 'ipmitool-socat' } });
  const live = enabled.length > 0 ? await liveConductors(app) : [];
  const ours = enabled.filter((node) => conductorOf(live, node) === app.conductor.hostname);
  const stop = (uuid: string): void => {
    listeners.get(uuid)?.close();
    listeners.delete(uuid);
  };
  for (const uuid of listeners.keys()) if (!ours.some((node) => node.uuid === uuid)) stop(uuid);
  for (const node of ours) {
    let outcome: Parameters<typeof report>[2];
    try {
      const port = app.drivers.bind(node).console?.terminalPort?.();
      if (listeners.get(node.uuid)?.port === port) continue;
      stop(node.uuid);
      if (port === undefined) continue;
      listeners.set(node.uuid, await listen(app, node.uuid, port));
      outcome = { url: urlOf(app, port) };
    } catch (error) {
      outcome = { failure: messageOf(error) };
    }
    await report(app, node.uuid, outcome);
  }
}

/** Opens and closes this conductor's ports to match the nodes. */
export async function syncTerminalPorts(app: App): Promise<void> {
  const state = states.get(app);
  await state?.turns.run(() => match(app, state.listeners));
}

export async function keepTerminalPorts(app: App, signal: AbortSignal): Promise<void> {
  const state = { listeners: new Map<string, Listener>(), turns: createLimiter(1) };
  states.set(app, state);
  const onError = (error: unknown): void => app.log.warn({ task: 'consoles' }, messageOf(error));
  await repeat(2000, signal, onError, () => syncTerminalPorts(app));
  states.delete(app);
  await state.turns.run(async () => state.listeners.forEach((listener) => listener.close()));
}
