// Serial consoles. A BMC has one session, so all who watch a node through this process share one line.
import type { Duplex } from 'node:stream';
import { steadyNow } from '../base/clock.ts';
import { messageOf } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import { forbidden, Refusal } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import { newRequestId } from '../model/openstack-ids.ts';
import type { PolicyName } from '../model/policy.ts';
import { publicText } from '../store/history.ts';
import type { App } from './app.ts';
import { whyCredentialEnded } from './credentials.ts';
import { askBmc, type NodeRequest, recordInHistory } from './management.ts';
import { nodes } from './nodes.ts';

/** Whoever can type at a console can take the machine over. */
export const consolePolicy = 'baremetal:node:set_console_state';

export const consoleLimits = {
  ticketMs: 30_000,
  viewers: 16,
  lines: 200,
  backlogBytes: 64 * 1024,
  unsentBytes: 1024 * 1024,
  /** How long a disconnected viewer gets to read the reason, before its connection is cut. */
  farewellMs: 2000,
};

export interface Viewer {
  /** Takes output, and returns how many bytes now wait to be sent. */
  show(bytes: Buffer): number;
  end(reason: string): void;
}

export interface Seat {
  type(bytes: Buffer): void;
  leave(): void;
}

interface Line {
  opened: Promise<Duplex>;
  viewers: Set<Viewer>;
  backlog: Buffer;
}

const linesByApp = new WeakMap<App, Map<string, Line>>();

function leave(lines: Map<string, Line>, uuid: string, line: Line, viewer: Viewer): void {
  if (!line.viewers.delete(viewer) || line.viewers.size > 0) return;
  lines.delete(uuid);
  line.opened.then((stream) => stream.destroy()).catch(() => {});
}

function openLine(request: NodeRequest, lines: Map<string, Line>): Line {
  const { app, node } = request;
  if (lines.size >= consoleLimits.lines)
    throw new Refusal('rate-limited', `At most ${consoleLimits.lines} consoles can be open at once.`);
  const opened = askBmc(request, (_driver, signal) => app.drivers.openSerial(node, signal));
  const line: Line = { opened, viewers: new Set(), backlog: Buffer.alloc(0) };
  function dismiss(viewer: Viewer, reason: string): void {
    leave(lines, node.uuid, line, viewer);
    viewer.end(reason);
  }
  async function relay(): Promise<string> {
    for await (const bytes of (await opened) as AsyncIterable<Buffer>) {
      line.backlog = Buffer.concat([line.backlog, bytes]).subarray(-consoleLimits.backlogBytes);
      for (const viewer of line.viewers)
        if (viewer.show(bytes) > consoleLimits.unsentBytes) dismiss(viewer, 'The console printed more than was read.');
    }
    return 'The BMC closed the console. Someone else may have opened it.';
  }
  void relay()
    .catch((error: unknown) => publicText(node, messageOf(error)))
    .then((reason) => line.viewers.forEach((viewer) => dismiss(viewer, reason)));
  lines.set(node.uuid, line);
  return line;
}

/** A failure to reach the BMC comes through `viewer.end`. */
export function watchConsole(request: NodeRequest, viewer: Viewer): Seat {
  const { app, node } = request;
  const lines = linesByApp.get(app) ?? new Map<string, Line>();
  linesByApp.set(app, lines);
  const line = lines.get(node.uuid) ?? openLine(request, lines);
  if (line.viewers.size >= consoleLimits.viewers)
    throw new Refusal('rate-limited', `At most ${consoleLimits.viewers} can watch one console.`);
  line.viewers.add(viewer);
  if (line.backlog.length > 0) viewer.show(line.backlog);
  line.opened.then(() => recordInHistory(request, 'INFO', 'The serial console was opened.')).catch(() => {});
  return {
    type(bytes) {
      // A serial line drops what it has no room for.
      line.opened
        .then((stream) => stream.writableLength < consoleLimits.backlogBytes && stream.write(bytes))
        .catch(() => {});
    },
    leave: () => leave(lines, node.uuid, line, viewer),
  };
}

type Ticket = [purpose: 'console', node: string, until: number, caller: Caller];

/** A browser cannot put a header on a WebSocket. The ticket is sealed, so any process of a cluster can read it. */
export async function issueTicket(app: App, caller: Caller, identity: string): Promise<string> {
  const node = await nodes.open(app.store, caller, identity, consolePolicy);
  app.drivers.requireSerial(node);
  // The ticket must fit in a URL.
  const needed = Object.entries(caller.rights ?? {}).filter(([name]) =>
    [consolePolicy, nodes.policies.get].includes(name as PolicyName),
  );
  const holder = { ...caller, rights: Object.fromEntries(needed) };
  const ticket: Ticket = ['console', node.uuid, steadyNow() + consoleLimits.ticketMs, holder];
  return Buffer.from(app.store.vault.seal(ticket)).toString('base64url');
}

function unseal(app: App, text: string): Partial<Ticket> {
  try {
    const value = app.store.vault.open(Buffer.from(text, 'base64url').toString(), undefined);
    return Array.isArray(value) ? (value as Ticket) : [];
  } catch {
    return [];
  }
}

/** Throws a Refusal once the caller's credential has ended, or the node is no longer theirs. */
export async function requireConsoleRight(app: App, caller: Caller, identity: string): Promise<Node> {
  const ended = await whyCredentialEnded(app, app.store, caller);
  if (ended) throw forbidden(ended);
  if (
    caller.keystoneToken &&
    !(await app.keystone?.tokenHolds(caller.keystoneToken, caller.requestId ?? newRequestId()))
  )
    throw forbidden(`The token of ${caller.user} was revoked.`);
  return nodes.open(app.store, caller, identity, consolePolicy);
}

export async function redeemTicket(app: App, text: string, identity: string): Promise<NodeRequest> {
  const [purpose, uuid, until = 0, caller] = unseal(app, text);
  const refusal = forbidden("The ticket is not valid, or has expired. POST to the node's console-tickets for one.");
  if (purpose !== 'console' || !caller || until < steadyNow()) throw refusal;
  const node = await requireConsoleRight(app, caller, identity);
  if (node.uuid !== uuid) throw refusal;
  return { app, caller, node };
}
