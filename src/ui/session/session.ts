import { createContext, use } from 'react';
import { type Client, createClient } from '../../client/index.ts';
import { allowed, type PolicyName, type PolicyTarget } from '../../model/policy.ts';
import type { Identity, SignInOffer } from '../../model/sign-in.ts';
import { keepCredentials, type SignInCredentials } from './credentials.ts';
import { serviceUrl } from './place.ts';

export interface PageSession {
  client: Client;
  identity: Identity;
  /** Uses the service's own policy, so that no button leads to a refusal. */
  may(this: void, policy: PolicyName, target?: PolicyTarget): boolean;
  /** Whether the user signed in, and so can sign out. */
  signedIn: boolean;
}

export const SessionContext = createContext<PageSession | null>(null);

export function useSession(): PageSession {
  const session = use(SessionContext);
  if (!session) throw new Error('Nobody is signed in.');
  return session;
}

export const askHowToSignIn = (): Promise<SignInOffer> =>
  createClient({ url: serviceUrl }).request('GET', '/wrought/v1/sign-in');

/** Requests that come together share one renewal, as a provider may take each refresh token only once. */
function tokenSource(first: SignInCredentials, { oidc }: SignInOffer): () => Promise<string | undefined> {
  let current = Promise.resolve(first);
  async function renewed(known: SignInCredentials): Promise<SignInCredentials> {
    if (!oidc || !('renewal' in known) || !known.renewal || known.renewal.due > Date.now()) return known;
    try {
      const fresh = await (await import('./oidc.ts')).renew(oidc, known.renewal.token);
      keepCredentials(fresh);
      return fresh;
    } catch {
      // The old token may still be good. If not, the service's 401 leads to the sign-in form.
      return { ...known, renewal: { ...known.renewal, due: Date.now() + 10_000 } };
    }
  }
  return () => (current = current.then(renewed)).then((now) => ('token' in now ? now.token : undefined));
}

/** Throws if the service refuses the credentials. `onExpiry` is called if it refuses them later. */
export async function openSession(
  offer: SignInOffer,
  credentials: SignInCredentials | null,
  onExpiry: () => void,
): Promise<PageSession> {
  let identity: Identity | undefined = undefined;
  const client = createClient({
    url: serviceUrl,
    ...(credentials && ('token' in credentials ? { token: tokenSource(credentials, offer) } : credentials)),
    headers: { 'x-requested-with': 'fetch' },
    async fetch(url, init) {
      const reply = await fetch(url, init);
      if (reply.status === 401 && identity) onExpiry();
      return reply;
    },
  });
  const caller = await client.request<Identity>('GET', '/wrought/v1/whoami');
  identity = caller;
  keepCredentials(credentials);
  return { client, identity, may: (policy, target) => allowed(caller, policy, target), signedIn: credentials !== null };
}
