// Bearer tokens signed by an OpenID Connect provider. Its keys are fetched on first use, so it may start later.
import type { JWTPayload, JWTVerifyGetKey } from 'jose';
import { fetchAnswer } from '../base/http-request.ts';
import { isObject } from '../base/json.ts';
import { isLoopback } from '../base/loopback.ts';
import { codeOf, messageOf } from '../base/text.ts';
import { type Caller, isRole, type Role } from '../model/caller.ts';
import { Refusal } from '../model/errors.ts';
import type { Settings } from '../model/settings/index.ts';
import { unauthenticated } from './credentials.ts';

// Only signatures by public keys: with HS256, anyone who knows the key could make tokens.
const algorithms = [
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
];
const providerTimeoutMs = 10_000;
const clockTolerance = 30;

function isSafeUrl(url: unknown): url is string {
  if (typeof url !== 'string' || !URL.canParse(url)) return false;
  const { protocol, hostname } = new URL(url);
  return protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname));
}

async function discoverKeys(issuer: string): Promise<URL> {
  const url = new URL(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
  const { status, json: document } = await fetchAnswer(url, { rules: 'any host', timeoutMs: providerTimeoutMs });
  if (status !== 200) throw new Error(`${url.href} answered ${status}`);
  if (!isObject(document) || document.issuer !== issuer) throw new Error('it does not call itself oidc.issuer');
  if (!isSafeUrl(document.jwks_uri)) throw new Error('its jwks_uri is not an https URL');
  return new URL(document.jwks_uri);
}

/** A claim whose own name has dots, as URLs do, wins over a path. */
function claim(payload: JWTPayload, path: string): unknown {
  const step = (value: unknown, key: string): unknown =>
    isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return step(payload, path) ?? path.split('.').reduce(step, payload);
}

function callerOf(payload: JWTPayload, settings: Settings): Caller {
  const name = (setting: 'oidc.user_claim' | 'oidc.project_claim'): string => {
    const value = claim(payload, settings[setting]);
    if (typeof value === 'string' && /^[^\p{Cc}\p{Cs}]{1,255}$/u.test(value)) return value;
    throw unauthenticated(`The token needs a claim ${settings[setting]} (${setting}) of 1 to 255 characters.`);
  };
  const listed = claim(payload, settings['oidc.roles_claim']);
  const roles: Role[] = (typeof listed === 'string' ? listed.split(/[ ,]/) : [listed].flat()).filter(isRole);
  // A token without a project must not get system scope by accident.
  const systemScope =
    claim(payload, settings['oidc.project_claim']) === undefined &&
    (payload.system_scope === 'all' || settings['oidc.default_scope'] === 'system');
  const expiresAt = ((payload.exp ?? 0) + clockTolerance) * 1000;
  return { user: name('oidc.user_claim'), project: systemScope ? null : name('oidc.project_claim'), roles, expiresAt };
}

export async function createOidcVerifier(settings: Settings): Promise<(token: string) => Promise<Caller>> {
  const { 'oidc.issuer': issuer, 'oidc.audience': audience } = settings;
  if (!isSafeUrl(issuer)) throw new Error('auth_strategy=oidc needs oidc.issuer: an https URL, or http on loopback.');
  if (!audience) throw new Error('auth_strategy=oidc needs oidc.audience, so that tokens for other services fail.');
  const { createRemoteJWKSet, errors, jwtVerify } = await import('jose');
  let keySet: Promise<JWTVerifyGetKey> | undefined;

  const keyFor: JWTVerifyGetKey = async (header, token) => {
    try {
      keySet ??= discoverKeys(issuer).then(
        (url) => createRemoteJWKSet(url, { timeoutDuration: providerTimeoutMs, cooldownDuration: 5000 }),
        (error) => {
          keySet = undefined;
          throw error;
        },
      );
      return await (await keySet)(header, token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      const reason = error instanceof TypeError ? (codeOf(error) ?? error.message) : messageOf(error);
      throw new Refusal('unavailable', `The keys of the OpenID Connect provider ${issuer} cannot be read: ${reason}.`, {
        cause: error,
        retryAfterSeconds: 5,
      });
    }
  };

  return async (token) => {
    const checks = { issuer, audience, algorithms, requiredClaims: ['exp'], clockTolerance };
    const { payload } = await jwtVerify(token, keyFor, checks).catch((error) => {
      throw error instanceof Refusal ? error : unauthenticated(`The token is not valid: ${messageOf(error)}.`);
    });
    return callerOf(payload, settings);
  };
}
