// Our own token: it is fetched at the first call, shared by concurrent calls, and renewed before it ends.
import { unlessAborted } from '../base/abort.ts';
import type { CallContext } from '../interfaces/openstack.ts';
import { OpenStackError } from '../model/openstack-error.ts';
import type { Connection } from '../model/settings/openstack.ts';
import type { CatalogEntry } from './catalog.ts';
import { signInRequest } from './sign-in-request.ts';
import type { Transport } from './transport.ts';

interface Named {
  id: string;
  name: string;
}

/** What Keystone says of a token. */
export interface TokenDetails {
  issued_at: string;
  expires_at: string;
  user: Named & { domain: Named };
  project?: Named & { domain: Named };
  domain?: Named;
  system?: { all?: boolean };
  is_admin_project?: boolean;
  roles?: Named[];
  catalog?: CatalogEntry[];
  application_credential?: { access_rules?: { service: string; method: string; path: string }[] };
}

export interface Grant {
  headers: Record<string, string>;
  /** Absent without Keystone. */
  details?: TokenDetails;
}

export interface Session {
  grant(context: CallContext): Promise<Grant>;
  /** Makes the next call sign in again, unless another call has done so since it got this grant. */
  forget(grant: Grant): void;
}

/** Keystone has only version 3. Old settings still end in /v2.0. */
export const keystoneV3 = (url: string): string => `${url.replace(/(\/v[23](\.0)?)?\/*$/, '')}/v3`;

export function checkUrl(url: string | null, name: string): string {
  if (url && /^https?:\/\//i.test(url) && URL.canParse(url)) return url;
  throw new Error(`${name} must be an http or https URL.`);
}

function fixedSession({ auth_type, username, password }: Connection, where: string): Session {
  const grant: Grant = { headers: {} };
  if (auth_type === 'http_basic') {
    if (!username || !password) throw new Error(`${where}auth_type=http_basic needs ${where}username and password.`);
    grant.headers.authorization = `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  }
  return { grant: async () => grant, forget: () => {} };
}

/** Throws at once if the options are incomplete. */
export function createSession(options: Connection, where: string, transport: Transport, token?: string): Session {
  if (options.auth_type === '' && options.auth_url)
    throw new Error(`${where}auth_url needs ${where}auth_type: password or v3applicationcredential.`);
  if (['', 'none', 'http_basic'].includes(options.auth_type)) return fixedSession(options, where);
  const url = `${keystoneV3(checkUrl(options.auth_url, `${where}auth_url`))}/auth/tokens`;
  const body = JSON.stringify({ auth: signInRequest(options, where, token) });
  let held: { grant: Grant; renewAt: number; endsAt: number } | undefined;
  let pending: Promise<Grant> | undefined;

  async function signIn(requestId: string | undefined): Promise<Grant> {
    const asked = performance.now();
    // Other calls share this sign-in, so the first caller's signal must not end it.
    const { signal } = new AbortController();
    const headers = { 'content-type': 'application/json' };
    const answer = await transport
      .json<{ token?: TokenDetails } | undefined>({
        service: 'Keystone',
        method: 'POST',
        url,
        headers,
        body,
        signal,
        requestId,
      })
      .catch((error: unknown) => {
        // Not an OpenStackError, or the caller would take Keystone's 404 for that of its own service.
        throw error instanceof OpenStackError
          ? new Error(`${error.message} Check the sign-in options${where && ` ${where}*`}.`)
          : error;
      });
    const [issued, details] = [answer.headers['x-subject-token'], answer.body?.token];
    if (!issued || !details) throw new Error(`${url} gave no token. Check ${where}auth_url.`);
    // Both times are Keystone's, so it does not matter if our clock differs.
    const life = Date.parse(details.expires_at) - Date.parse(details.issued_at);
    const grant = { headers: { 'x-auth-token': issued }, details };
    held = { grant, renewAt: asked + life / 2, endsAt: asked + Math.max(life - 60_000, life / 2) };
    return grant;
  }

  return {
    async grant({ signal, requestId }) {
      if (held && performance.now() < held.renewAt) return held.grant;
      pending ??= signIn(requestId).finally(() => (pending = undefined));
      if (!held || performance.now() >= held.endsAt) return unlessAborted(pending, signal);
      // The old token serves until the new one is here, so a short outage of Keystone stops nothing.
      pending.catch(() => {});
      return held.grant;
    },
    forget(grant) {
      if (held?.grant === grant) held = undefined;
    },
  };
}
