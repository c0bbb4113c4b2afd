// Sign-in through Keystone, from the keys of clouds.yaml or the OS_* variables.
import { Outage } from '../../base/retry.ts';
import { messageOf } from '../../base/text.ts';
import type { Connection } from '../../model/settings/openstack.ts';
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
  // Most keys have the names of the service's options. Their table is not loaded, to keep every command's start short.
  const connection = {
    project_name: keys.tenant_name,
    default_domain_id: keys.default_domain,
    ...keys,
    auth_type: authTypes[type],
    endpoint_override: url,
    valid_interfaces: ['public'],
    service_type: keys.baremetal_service_type,
    service_name: keys.baremetal_service_name,
    cafile: caFile,
    certfile: keys.cert,
    keyfile: keys.key,
    insecure: insecure ?? false,
    timeout: 60,
  } as unknown as Connection;
  if (type.endsWith('token') && !keys.token)
    throw refused(`Sign-in by ${type} needs OS_TOKEN, or auth.token in clouds.yaml.`);
  return signInUser(connection, type.endsWith('token') ? keys.token : undefined).catch((error: unknown) => {
    throw error instanceof Outage ? new CommandError('unreachable', error.message) : refused(messageOf(error));
  });
}
