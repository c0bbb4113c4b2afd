// The body of Keystone's POST /v3/auth/tokens, from keystoneauth's options.
import type { JsonObject } from '../base/json.ts';
import type { Connection } from '../model/settings/openstack.ts';

/** `where` comes before an option's name in errors, such as `glance.`. A `token` takes the password's place. */
export function signInRequest(options: Connection, where: string, token?: string): JsonObject {
  const lacks = (...names: string[]): never => {
    throw new Error(`${where}auth_type=${options.auth_type} needs ${names.map((name) => where + name).join(' or ')}.`);
  };
  const byIdOrName = (id: string | null, name: string | null): JsonObject | undefined =>
    id ? { id } : name ? { name } : undefined;
  const domainOf = (whose: 'user' | 'project'): JsonObject =>
    byIdOrName(options[`${whose}_domain_id`], options[`${whose}_domain_name`]) ??
    byIdOrName(options.default_domain_id, options.default_domain_name) ??
    lacks(`${whose}_domain_name`, `${whose}_domain_id`);
  const user = (): JsonObject =>
    options.user_id
      ? { id: options.user_id }
      : { name: options.username ?? lacks('username', 'user_id'), domain: domainOf('user') };

  if (options.auth_type === 'v3applicationcredential') {
    const { application_credential_id: id, application_credential_name: name } = options;
    const secret = options.application_credential_secret ?? lacks('application_credential_secret');
    const which = id ? { id } : { name: name ?? lacks('application_credential_id'), user: user() };
    // An application credential has its own scope.
    return { identity: { methods: ['application_credential'], application_credential: { ...which, secret } } };
  }

  const domain = byIdOrName(options.domain_id, options.domain_name);
  const scopes = [
    options.project_id
      ? { project: { id: options.project_id } }
      : options.project_name && { project: { name: options.project_name, domain: domainOf('project') } },
    domain && { domain },
    options.system_scope && { system: { all: true } },
    options.trust_id && { 'OS-TRUST:trust': { id: options.trust_id } },
  ].filter((scope) => typeof scope === 'object' && scope !== null);
  if (options.system_scope && options.system_scope !== 'all') throw new Error(`${where}system_scope must be all.`);
  if (scopes.length > 1)
    throw new Error(`Set only one of ${where}project_name, domain_name, system_scope and trust_id.`);
  if (token) return { identity: { methods: ['token'], token: { id: token } }, scope: scopes[0] };
  const password = { user: { ...user(), password: options.password ?? lacks('password') } };
  return { identity: { methods: ['password'], password }, scope: scopes[0] };
}
