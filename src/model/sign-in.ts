import type { Caller } from './caller.ts';
import type { SignInMethod } from './settings/auth.ts';
import type { Settings } from './settings/index.ts';

/** Whether the operator has chosen a way for people on other hosts to sign in. */
export const hasRemoteSignIn = ({ auth_strategy }: Settings): boolean =>
  auth_strategy.some((method) => method !== 'noauth' && method !== 'local');

/** The ways to sign in that are in force. With none, every caller is an admin. */
export function signInMethods(settings: Settings): SignInMethod[] {
  const admitsOthers =
    settings['api.client_ca_file'] !== null || settings['api.allow_anyone_on_the_network_without_sign_in'];
  if (admitsOthers && !hasRemoteSignIn(settings)) return [];
  const named = settings.auth_strategy.filter((method) => method !== 'noauth');
  return named.includes('local') && !named.includes('token') ? [...named, 'token'] : named;
}

/** The answer of `GET /wrought/v1/sign-in`: what a client must know before it has credentials. */
export interface SignInOffer {
  /** Empty when nobody has to sign in. */
  methods: SignInMethod[];
  /** Set when a browser can get its token from the provider by itself. */
  oidc: { issuer: string; client_id: string; audience: string; scope: string } | null;
}

/** The answer of `GET /wrought/v1/whoami`. `allowed()` of policy.ts says what follows from it. */
export interface Identity extends Pick<Caller, 'user' | 'project' | 'roles' | 'rights'> {
  /** The service's. */
  version: string;
}

/** The body of `POST /wrought/v1/sign-in/keystone`. */
export interface KeystoneForm {
  username: string;
  password: string;
  /** The name of the user's domain. */
  domain: string;
  /** A project's ID, or `system`. It may be left out by a user who has only one. */
  scope?: string | undefined;
}

/** Its answer: a token, or the scopes to choose from. */
export type KeystoneOutcome = { token: string } | { scopes: { id: string; name: string }[] };
