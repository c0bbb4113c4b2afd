import type { AddressInfo } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { realInterval, realTimeout } from '../base/clock.ts';
import { codeOf, messageOf } from '../base/text.ts';
import type { Address } from './address.ts';

const reasons: Record<string, string> = {
  EADDRINUSE: 'another program is using that port',
  EADDRNOTAVAIL: 'this host has no such address',
  EACCES: 'this user may not use that port',
  ENOTFOUND: 'that host name is unknown',
};

/** Resolves with the address that was bound. `what` names the flag or setting to change. */
export async function listen(server: FastifyInstance, address: Address, what: string): Promise<Address> {
  try {
    // A large backlog, since a fleet that boots together connects together.
    await server.listen({ ...address, backlog: 4096 });
  } catch (error) {
    const reason = reasons[codeOf(error) ?? ''] ?? messageOf(error);
    throw new Error(
      `Cannot listen on ${address.host}:${address.port}: ${reason}. Choose another address with ${what}.`,
      { cause: error },
    );
  }
  return { host: address.host, port: (server.server.address() as AddressInfo).port };
}

const graceMs = 2000;

/** Lets running requests finish. A long stream is cut, and its reader reconnects. */
export async function stopListening(server: FastifyInstance, dropOthers?: () => void): Promise<void> {
  const timer = realTimeout(() => {
    server.server.closeAllConnections();
    dropOthers?.();
  }, graceMs);
  const idle = realInterval(() => server.server.closeIdleConnections(), 50);
  await server.close();
  clearTimeout(timer);
  clearInterval(idle);
}
