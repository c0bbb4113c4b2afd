// Finds the local user at the other end of a TCP connection, from the kernel's tables in /proc.
//
// Guarantee: a connection counts as a user's only if another process of that user, on this host, holds it open. In any
// doubt it counts as nobody's.
import { closeSync, fstatSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs';
import { isIPv4, type Socket } from 'node:net';
import { endianness, networkInterfaces } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import ipaddr from 'ipaddr.js';
import { plainHost } from './host-rules.ts';
import { isLoopback } from './loopback.ts';

/** As tcp6 prints it: words in the host's byte order, then the port. */
function procAddress(address: string, port: number): string {
  const parsed = ipaddr.IPv6.parse(isIPv4(address) ? `::ffff:${address}` : address.replace(/%.*/, ''));
  const bytes = Buffer.from(parsed.toByteArray());
  const words = endianness() === 'LE' ? bytes.swap32() : bytes;
  return `${words.toString('hex')}:${port.toString(16).padStart(4, '0')}`.toUpperCase();
}

// An IPv4 client may use a socket of either family, so rows of both tables are compared in the mapped form.
const printedPrefix = procAddress('0.0.0.0', 0).slice(0, 24);

export interface SocketRow {
  /** The local and the remote end. */
  ends: string;
  uid: number;
  inode: string;
}

export const endsOf = (address: string, port: number, toAddress: string, toPort: number): string =>
  `${procAddress(address, port)} ${procAddress(toAddress, toPort)}`;

/** Parses a row if its socket is connected and held by a process. A closed socket shows inode 0 and uid 0. */
export function parseRow(line: string): SocketRow | undefined {
  const [, local = '', remote = '', state = '', , , , uid, , inode = '0'] = line.trim().split(/ +/);
  // Established, or done with sending.
  if (!['01', '04', '05'].includes(state) || inode === '0') return undefined;
  const prefix = local.length < printedPrefix.length ? printedPrefix : '';
  return { ends: `${prefix}${local} ${prefix}${remote}`, uid: Number(uid), inode };
}

/** The inodes of this process's sockets. */
function ownSockets(): Set<number> {
  const inodes = new Set<number>();
  for (const fd of readdirSync('/proc/self/fd')) {
    try {
      const stats = fstatSync(Number(fd));
      if (stats.isSocket()) inodes.add(stats.ino);
    } catch {
      // Closed since it was listed.
    }
  }
  return inodes;
}

const localPortIn = (ends: string): string => ends.slice(ends.indexOf(':'), ends.indexOf(':') + 5);

const chunk = Buffer.allocUnsafe(64 * 1024);
const readsPerTurn = 32;

/** Reads on this thread, a little at a time: the thread pool may be busy with images for seconds. */
async function findRows(path: string, wanted: ReadonlySet<string>, found: Map<string, SocketRow>): Promise<void> {
  // A busy host has thousands of rows, so only those with a wanted local port are parsed.
  const ports = [...new Set([...wanted].map(localPortIn))].join('|');
  const candidates = new RegExp(`(?:${ports}) [\\dA-F]+:`, 'g');
  const fd = openSync(path, 'r');
  try {
    for (let reads = 1, rest = ''; found.size < wanted.size; reads++) {
      const length = readSync(fd, chunk);
      if (length === 0) return;
      const text = rest + chunk.toString('latin1', 0, length);
      const lines = text.slice(0, text.lastIndexOf('\n') + 1);
      rest = text.slice(lines.length);
      for (const { index } of lines.matchAll(candidates)) {
        const row = parseRow(lines.slice(lines.lastIndexOf('\n', index) + 1, lines.indexOf('\n', index)));
        if (row && wanted.has(row.ends)) found.set(row.ends, row);
      }
      if (reads % readsPerTurn === 0) await nextTurn();
    }
  } finally {
    closeSync(fd);
  }
}

async function findUsers(wanted: ReadonlySet<string>): Promise<Map<string, number>> {
  // List our own sockets first: any of ours that the table then shows was already open here.
  const own = ownSockets();
  const found = new Map<string, SocketRow>();
  // The kernel walks its whole hash table for each file, so `tcp` is read only for an IPv4 client.
  const tables = [...wanted].some((ends) => ends.startsWith(printedPrefix)) ? ['tcp', 'tcp6'] : ['tcp6'];
  // Read twice, since a table that changes during a read can skip a row. Without IPv6 there is no tcp6.
  for (const table of [...tables, ...tables])
    if (found.size < wanted.size) await findRows(`/proc/self/net/${table}`, wanted, found).catch(() => {});
  const others = [...found.values()].filter(({ inode }) => !own.has(Number(inode)));
  return new Map(others.map(({ ends, uid }) => [ends, uid]));
}

let nextSearch: { wanted: Set<string>; users: Promise<Map<string, number>> } | undefined;
let lastSearch: Promise<unknown> = Promise.resolve();

/** Connections that arrive together share one reading of the tables. */
async function userAt(ends: string): Promise<number | undefined> {
  if (!nextSearch) {
    const wanted = new Set<string>();
    const users = lastSearch.then(async () => {
      await nextTurn();
      nextSearch = undefined;
      return findUsers(wanted).catch(() => new Map<string, number>());
    });
    nextSearch = { wanted, users };
    lastSearch = users;
  }
  nextSearch.wanted.add(ends);
  return (await nextSearch.users).get(ends);
}

/**
 * After a reset, the row may belong to a new connection from the same port. Node caches the peer, so ask the kernel.
 */
function isStillConnected(socket: Socket): boolean {
  const { _handle: handle } = socket as { _handle?: { getpeername?(out: object): number } | null };
  return handle?.getpeername?.({}) === 0;
}

/** In a user namespace, every user from outside it shows as 65534. */
const isAmbiguous = (uid: number): boolean =>
  uid === 65_534 && !readFileSync('/proc/self/uid_map', 'latin1').includes('4294967295');

const isOfThisHost = (address: string): boolean =>
  isLoopback(address) ||
  Object.values(networkInterfaces()).some((all) => all?.some((each) => plainHost(each.address) === plainHost(address)));

async function lookUp(socket: Socket): Promise<number | undefined> {
  const { remoteAddress, remotePort, localAddress, localPort } = socket;
  if (!remoteAddress || !remotePort || !localAddress || !localPort) return undefined;
  // A search that finds nothing costs the most, so strangers on the network must not be able to start one.
  if (!isOfThisHost(remoteAddress)) return undefined;
  const uid = await userAt(endsOf(remoteAddress, remotePort, localAddress, localPort));
  return uid !== undefined && isStillConnected(socket) && !isAmbiguous(uid) ? uid : undefined;
}

const users = new WeakMap<Socket, Promise<number | undefined>>();

/** The user of the process that made this accepted connection. It is looked up once. */
export function peerUid(socket: Socket): Promise<number | undefined> {
  const known = users.get(socket) ?? lookUp(socket);
  users.set(socket, known);
  return known;
}

const ownUid = process.geteuid?.();

/** These users can read the data folder anyway, so trusting them gives nothing away. */
export const isOwnUserOrRoot = (uid: number | undefined): boolean => uid !== undefined && (uid === 0 || uid === ownUid);
