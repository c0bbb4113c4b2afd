import type { IncomingHttpHeaders } from 'node:http';
import { Refusal } from '../model/errors.ts';

export type Credentials = { kind: 'password'; user: string; password: string } | { kind: 'token'; token: string };

export const unauthenticated = (message: string): Refusal => new Refusal('unauthenticated', message);

/** Authorization wins over X-Auth-Token, which some clients fill with a placeholder. */
export function readCredentials(headers: IncomingHttpHeaders): Credentials | undefined {
  if (!headers.authorization) {
    const token = headers['x-auth-token'];
    return typeof token === 'string' && token !== '' ? { kind: 'token', token } : undefined;
  }
  const [, scheme, value = ''] = /^(basic|bearer) +(\S+)$/i.exec(headers.authorization) ?? [];
  if (!scheme) throw unauthenticated('The Authorization header must be "Basic CREDENTIALS" or "Bearer TOKEN".');
  if (scheme.toLowerCase() === 'bearer') return { kind: 'token', token: value };

  const pair = Buffer.from(value, 'base64').toString();
  const colon = pair.indexOf(':');
  // The longest name that htpasswd takes. It also bounds the keys under which failures are counted.
  if (colon < 0 || colon > 255) throw unauthenticated('Basic credentials must be USER:PASSWORD in base64.');
  return { kind: 'password', user: pair.slice(0, colon), password: pair.slice(colon + 1) };
}
