// Turns a request's credentials into a Caller, by the methods that auth_strategy names.
import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import type { Logger } from '../base/log.ts';
import type { KeystoneSignIn } from '../interfaces/openstack.ts';
import type { Credential } from '../model/caller.ts';
import { type Caller, unrestricted } from '../model/caller.ts';
import { Refusal } from '../model/errors.ts';
import type { Settings } from '../model/settings/index.ts';
import { signInMethods } from '../model/sign-in.ts';
import { type Credentials, readCredentials, unauthenticated } from './credentials.ts';
import { createFailureCounter, sourceOf } from './failures.ts';
import { localAdmin, ownUser } from './local.ts';
import { createOidcVerifier } from './oidc.ts';
import { openPasswordFile, type PasswordFile } from './passwords.ts';
import { requestIdOf } from './request-id.ts';
import { callerOfToken, type FindToken, hashOf, isApiToken, newToken } from './tokens.ts';

interface SignInRequest {
  id: string;
  method: string;
  originalUrl: string;
  headers: IncomingHttpHeaders;
  ip: string | undefined;
  socket: Socket;
}

export interface Authenticator {
  /** Throws a Refusal: `unauthenticated`, `rate-limited`, or `unavailable` if Keystone or the OIDC provider is down. */
  authenticate(request: SignInRequest): Promise<Caller>;
  keystone?: KeystoneSignIn | undefined;
  /** An admin token for clients inside this process, which the `local` method doesn't accept. */
  ownToken: string;
  /** The WWW-Authenticate header of a 401. */
  challenge: string;
  passwordHolds: (credential: Credential) => boolean;
  close(): Promise<void>;
}

export interface AuthenticatorOptions {
  settings: Settings;
  findToken: FindToken;
  log: Logger;
}

const howToSignIn = {
  local: "the request from this host, as the service's own user or root, and through no proxy",
  http_basic: 'a user name and password (HTTP basic)',
  token: 'a token from `wrought token create` (as a Bearer token or in X-Auth-Token)',
  oidc: 'a token from the OpenID Connect provider (as a Bearer token)',
  keystone: 'a token from Keystone (in X-Auth-Token)',
};

/** Throws if a method's settings are incomplete, so that the service does not start with nobody able to sign in. */
export async function createAuthenticator({ settings, findToken, log }: AuthenticatorOptions): Promise<Authenticator> {
  const methods = signInMethods(settings);
  const { token: ownToken, hash: ownHash } = newToken();
  const hasPolicy = settings['oslo_policy.policy_file'] || settings['oslo_policy.policy_dirs'].length > 0;
  if (hasPolicy && !methods.includes('keystone'))
    throw new Error("The policy of [oslo_policy] is for Keystone's users. Add keystone to auth_strategy, or unset it.");
  if (methods.length === 0)
    return {
      authenticate: async () => unrestricted,
      challenge: '',
      ownToken,
      passwordHolds: () => false,
      close: async () => {},
    };

  const verifyOidc = methods.includes('oidc') ? await createOidcVerifier(settings) : undefined;
  const keystone = methods.includes('keystone')
    ? await (await import('./keystone/index.ts')).openKeystoneMethod(settings, log)
    : undefined;
  const passwords = methods.includes('http_basic')
    ? await openPasswordFile(settings.http_basic_auth_user_file, log)
    : undefined;
  const failures = createFailureCounter(settings['auth.max_failures'], settings['auth.failure_window'] * 1000);
  const admitsLocal = methods.includes('local');
  const advice = `Send ${methods.map((method) => howToSignIn[method]).join(', or ')}.`;

  /** Tokens cannot be guessed, so a valid one works even from a rate-limited address. */
  async function byToken(token: string, source: string): Promise<Caller> {
    if (admitsLocal && hashOf(token) === ownHash) return ownUser;
    try {
      if (methods.includes('token') && isApiToken(token)) return await callerOfToken(token, findToken);
      if (verifyOidc && !isApiToken(token)) return await verifyOidc(token);
      throw unauthenticated(`The token is not valid. ${advice}`);
    } catch (error) {
      if (error instanceof Refusal && error.kind === 'unauthenticated') failures.charge(source);
      throw error;
    }
  }

  /** Each attempt counts as a failure until it succeeds, so parallel guesses can't exceed the limit. */
  async function byPassword(file: PasswordFile, user: string, password: string, source: string): Promise<Caller> {
    const account = `${source} ${user}`;
    await file.refresh();
    const credential = file.credentialOf(user);
    let verdict = file.recall(user, password);
    if (verdict) failures.refuseIfSpent(account);
    else {
      const refunds = [account, source].map(failures.charge);
      verdict = file.check(user, password);
      if (await verdict) for (const refund of refunds) refund();
    }
    if (!(await verdict)) throw unauthenticated('Incorrect username or password.');
    return { user, project: null, roles: ['admin'], credential };
  }

  /** Clients that expect no sign-in send placeholder credentials, which are ignored. Real ones are always checked. */
  function isForUs(credentials: Credentials | undefined): boolean {
    if (credentials?.kind === 'token') return isApiToken(credentials.token) || (verifyOidc ?? keystone) !== undefined;
    return credentials !== undefined && passwords !== undefined;
  }

  function verify(credentials: Credentials, request: SignInRequest): Promise<Caller> {
    // An OIDC token has dots, and Keystone's usual ones have none. Its clients get a new token on a 401, so their
    // failures are not counted.
    if (
      keystone &&
      credentials.kind === 'token' &&
      !isApiToken(credentials.token) &&
      !(verifyOidc && credentials.token.includes('.'))
    ) {
      const { method, originalUrl: url, headers } = request;
      const serviceToken = headers['x-service-token']?.toString();
      return keystone.verify({
        token: credentials.token,
        serviceToken,
        method,
        url,
        requestId: () => requestIdOf(request),
      });
    }
    const source = sourceOf(request.ip);
    if (credentials.kind === 'token') return byToken(credentials.token, source);
    if (passwords) return byPassword(passwords, credentials.user, credentials.password, source);
    throw unauthenticated(`This service takes no passwords. ${advice}`);
  }

  return {
    challenge:
      [keystone?.challenge, passwords && 'Basic realm="Baremetal API"'].filter(Boolean).join(', ') ||
      'Bearer realm="Baremetal API"',
    keystone: keystone && {
      tokenHolds: (...question) => keystone.tokenHolds(...question),
      async signIn(form, requestId, from) {
        const refund = failures.charge(sourceOf(from));
        const outcome = await keystone.signIn(form, requestId).catch((error: unknown) => {
          if (error instanceof Refusal && error.kind === 'unavailable') refund();
          throw error;
        });
        refund();
        return outcome;
      },
    },
    ownToken,
    async authenticate(request) {
      const { headers, socket } = request;
      const credentials = readCredentials(headers);
      const local = admitsLocal && !isForUs(credentials) && (await localAdmin(headers, socket));
      if (local) return local;
      if (!credentials) throw unauthenticated(`Authorization required. ${advice}`);
      try {
        return await verify(credentials, request);
      } catch (error) {
        if (error instanceof Refusal && error.kind !== 'rate-limited')
          log.warn({ from: request.ip, reason: error.message }, 'A sign-in failed');
        throw error;
      }
    },
    passwordHolds: (credential) => passwords?.holds(credential) ?? false,
    async close() {
      keystone?.close();
      await passwords?.close();
    },
  };
}
