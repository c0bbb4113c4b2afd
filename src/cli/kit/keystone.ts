// Sign-in through Keystone, from the keys of clouds.yaml or the OS_* variables.
import { isTrue } from '../../base/json.ts';
import { Outage } from '../../base/retry.ts';
import { messageOf } from '../../base/text.ts';
import { type Connection, connectionOptions } from '../../model/settings/openstack.ts';
import { signInUser } from '../../openstack/user.ts';
import type { ServiceAccess } from './access.ts';
import { CommandError, refused } from './exit.ts';

const authTypes: Record<string, Connection['auth_type']> = {
  password: 'password',
  v3password: 'password',
  token: 'password',
  v3token: 'password',
  v3applicationcredential: 'v3applicationcredential',
};

/** Returns the service's address, unless `access` has one, and a source of tokens. */
export async function throughKeystone({
  keystone: keys = {},
  url,
  caFile,
  insecure,
}: ServiceAccess): Promise<{ url: string; token: () => Promise<string | undefined> }> {
  const guessed = keys.application_credential_secret
    ? 'v3applicationcredential'
    : keys.token && !keys.password
      ? 'token'
      : 'password';
  const type = keys.auth_type ?? guessed;
  if (!Object.hasOwn(authTypes, type))
    throw refused(
      `Wrought can't sign in by ${type}. Get a token with \`openstack token issue\`, and set OS_AUTH_TYPE=token and OS_TOKEN.`,
    );
  const texts = Object.entries(keys).filter(
    ([name]) => Object.hasOwn(connectionOptions, name) && connectionOptions[name as keyof Connection].default === null,
  );
  const connection: Partial<Connection> = {
    project_name: keys.tenant_name ?? null,
    default_domain_id: keys.default_domain ?? null,
    ...Object.fromEntries(texts),
    auth_type: authTypes[type],
    endpoint_override: url ?? null,
    cafile: caFile ?? null,
    certfile: keys.cert ?? null,
    keyfile: keys.key ?? null,
    insecure: isTrue(insecure),
  };
  if (type.endsWith('token') && !keys.token)
    throw refused(`Sign-in by ${type} needs OS_TOKEN, or auth.token in clouds.yaml.`);
  return signInUser(connection, type.endsWith('token') ? keys.token : undefined).catch((error: unknown) => {
    throw error instanceof Outage ? new CommandError('unreachable', error.message) : refused(messageOf(error));
  });
}
