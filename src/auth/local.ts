// The method `local`: the service's own user and root need no credentials.
import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import { userInfo } from 'node:os';
import { ownUserAgent } from '../base/http-request.ts';
import { isOwnUserOrRoot, peerUid } from '../base/local-peer.ts';
import { type Caller, unrestricted } from '../model/caller.ts';

const relayHeaders = ['via', 'forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip'];

/** A proxy or another Wrought process may run as a trusted user, but its requests come from other people. */
const isRelayed = (headers: IncomingHttpHeaders): boolean =>
  headers['user-agent'] === ownUserAgent || relayHeaders.some((name) => name in headers);

function ownName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return `uid ${process.geteuid?.()}`;
  }
}

/** Named, so that history and erase certificates say who asked. */
export const ownUser: Caller = { ...unrestricted, user: ownName() };
const root: Caller = { ...unrestricted, user: 'root' };

export async function localAdmin(headers: IncomingHttpHeaders, socket: Socket): Promise<Caller | undefined> {
  const uid = isRelayed(headers) ? undefined : await peerUid(socket);
  if (!isOwnUserOrRoot(uid)) return undefined;
  return uid === 0 ? root : ownUser;
}
