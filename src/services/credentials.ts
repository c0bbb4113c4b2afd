import { wallNow } from '../base/clock.ts';
import type { Caller } from '../model/caller.ts';
import { tokenState } from '../model/credential.ts';
import type { Readers } from '../store/store.ts';
import type { App } from './app.ts';

/**
 * Why the caller's credential is no longer valid; null if it is. It awaits only `readers`, so a transaction may call
 * it.
 */
export async function whyCredentialEnded(
  app: App,
  readers: Readers,
  { user, credential, expiresAt = Infinity }: Caller,
): Promise<string | null> {
  if (expiresAt <= wallNow()) return `The token of ${user} has expired.`;
  if (credential === undefined || credential === 'keystone') return null;
  if (credential.startsWith('password:'))
    return app.passwordHolds(credential) ? null : `The password of ${user} was changed or removed.`;
  const token = await readers.tokens.get(credential.slice('token:'.length));
  const state = token ? tokenState(token) : 'revoked';
  return state === 'active' ? null : `The token ${user} is ${state}.`;
}
