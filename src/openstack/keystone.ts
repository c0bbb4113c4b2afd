// What Wrought asks Keystone about its callers.
import { Refusal } from '../model/errors.ts';
import type { Settings } from '../model/settings/index.ts';
import { tokenCheckerOf } from '../model/settings/openstack.ts';
import type { KeystoneForm, KeystoneOutcome } from '../model/sign-in.ts';
import { linkTo } from './index.ts';
import type { TokenDetails } from './session.ts';

export interface Keystone {
  /** Undefined if Keystone does not accept the token. */
  validate(token: string, allowExpired: boolean, requestId: string): Promise<TokenDetails | undefined>;
  /** Signs a user in for the web page, which can't reach Keystone itself. */
  signIn(form: KeystoneForm, requestId: string): Promise<KeystoneOutcome>;
  close(): void;
}

type Project = { id: string; name: string; enabled?: boolean };

export function openKeystone(settings: Settings): Keystone {
  const own = tokenCheckerOf(settings);
  if (!/password|credential/.test(own.auth_type))
    throw new Error(
      'auth_strategy=keystone needs a user of its own: set keystone_authtoken.auth_type to password or v3applicationcredential.',
    );
  const link = linkTo(settings, 'keystone_authtoken');
  const { signal } = new AbortController();

  return {
    async validate(token, allowExpired, requestId) {
      const { status, body } = await link.call<{ token: TokenDetails }>(
        'GET',
        '/auth/tokens',
        { signal, requestId },
        {
          query: { nocatalog: 1, allow_expired: allowExpired ? 1 : undefined },
          // Keystone accepts a token with access rules only from a service that says that it enforces them.
          headers: { 'x-subject-token': token, 'openstack-identity-access-rules': '1.0' },
          accept: [404],
        },
      );
      return status === 404 ? undefined : body.token;
    },

    async signIn({ username, password, domain, scope }, requestId) {
      const context = { signal, requestId };
      async function issue(wanted: string | undefined): Promise<string> {
        const identity = {
          methods: ['password'],
          password: { user: { name: username, password, domain: { name: domain } } },
        };
        const scoped =
          wanted === 'system' ? { system: { all: true } } : wanted ? { project: { id: wanted } } : 'unscoped';
        const options = {
          query: { nocatalog: 1 },
          json: { auth: { identity, scope: scoped } },
          accept: [400, 401],
          headers: { 'x-auth-token': '' },
        };
        const { headers } = await link.call('POST', '/auth/tokens', context, options);
        if (headers['x-subject-token']) return headers['x-subject-token'];
        throw new Refusal(
          'unauthenticated',
          headers['openstack-auth-receipt']
            ? 'Keystone wants a second factor. Get a token with `openstack token issue`, and sign in with that.'
            : 'Keystone refuses this user name, domain and password.',
        );
      }
      const token = await issue(scope);
      if (scope) return { token };
      const asUser = { headers: { 'x-auth-token': token } };
      const system = await link.list('/auth/system', 'system', context, asUser);
      const projects = await link.list<Project>('/auth/projects', 'projects', context, asUser);
      const scopes = [
        ...(system.length > 0 ? [{ id: 'system', name: 'The whole system' }] : []),
        ...projects.filter(({ enabled }) => enabled !== false).map(({ id, name }) => ({ id, name })),
      ];
      if (scopes.length === 0) throw new Refusal('forbidden', 'This user has no role in any project.');
      return scopes.length === 1 ? { token: await issue(scopes[0]?.id) } : { scopes };
    },
    close: () => link.close(),
  };
}
