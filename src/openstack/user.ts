// Signs a user of the command line in, and finds the bare-metal service in the catalogue.
import type { Connection } from '../model/settings/openstack.ts';
import { serviceKinds } from './catalog.ts';
import { createService } from './service.ts';
import { createSession } from './session.ts';
import { createTransport } from './transport.ts';

/** `token` is one that the user already has, in place of a password. The result renews its token when needed. */
export async function signInUser(
  connection: Connection,
  token: string | undefined,
): Promise<{ url: string; token: () => Promise<string | undefined> }> {
  const transport = createTransport(connection, '');
  const session = createSession(connection, '', transport, token);
  const service = createService({ kind: serviceKinds.ironic, connection, where: '', session, transport });
  const context = { signal: new AbortController().signal };
  return {
    url: (await service.access(context)).url,
    token: async () => (await session.grant(context)).headers['x-auth-token'],
  };
}
