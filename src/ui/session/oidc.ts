// Gets a token from the OpenID Connect provider, by the authorization code flow with PKCE.
import * as oauth from 'oauth4webapi';
import type { SignInOffer } from '../../model/sign-in.ts';
import type { SignInCredentials } from './credentials.ts';
import { pageUrl } from './place.ts';

type Provider = NonNullable<SignInOffer['oidc']>;
type PendingSignIn = { verifier: string; state: string; from: string };

const key = 'wrought.oidc';

/** The service takes an http issuer only on loopback. */
const optionsFor = ({ issuer }: Provider) => ({ [oauth.allowInsecureRequests]: issuer.startsWith('http:') });

async function discover(provider: Provider): Promise<oauth.AuthorizationServer> {
  const issuer = new URL(provider.issuer);
  const answer = await oauth.discoveryRequest(issuer, optionsFor(provider)).catch((cause: unknown) => {
    throw new Error(`${issuer.host} does not answer, or does not allow requests from ${pageUrl.origin}.`, { cause });
  });
  return oauth.processDiscoveryResponse(issuer, answer);
}

function credentialsOf(tokens: oauth.TokenEndpointResponse, earlier?: string): SignInCredentials {
  const { access_token: token, refresh_token: renewer = earlier, expires_in: seconds = 300 } = tokens;
  return { token, renewal: renewer ? { token: renewer, due: Date.now() + 0.75 * seconds * 1000 } : undefined };
}

export async function leaveForProvider(provider: Provider): Promise<void> {
  if (!isSecureContext) throw new Error('Browsers allow this kind of sign-in only on a page with https.');
  const address = new URL((await discover(provider)).authorization_endpoint ?? '');
  const [verifier, state] = [oauth.generateRandomCodeVerifier(), oauth.generateRandomState()];
  const query = {
    client_id: provider.client_id,
    audience: provider.audience,
    scope: provider.scope,
    redirect_uri: pageUrl.href,
    response_type: 'code',
    code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
    code_challenge_method: 'S256',
    state,
  };
  for (const [name, value] of Object.entries(query)) address.searchParams.set(name, value);
  sessionStorage.setItem(key, JSON.stringify({ verifier, state, from: location.href } satisfies PendingSignIn));
  location.assign(address);
}

/** Reads the provider's answer from the URL, and restores the URL that the user had left. */
export async function returnFromProvider(provider: Provider): Promise<SignInCredentials | null> {
  const departure = JSON.parse(sessionStorage.getItem(key) ?? 'null') as PendingSignIn | null;
  if (!departure) return null;
  const answer = new URLSearchParams(location.search);
  sessionStorage.removeItem(key);
  history.replaceState(null, '', departure.from);
  const refusal = answer.get('error_description') ?? answer.get('error');
  if (refusal) throw new Error(`The provider refused the sign-in: ${refusal}`);
  const [server, client] = [await discover(provider), { client_id: provider.client_id }];
  const reply = await oauth.authorizationCodeGrantRequest(
    server,
    client,
    oauth.None(),
    oauth.validateAuthResponse(server, client, answer, departure.state),
    pageUrl.href,
    departure.verifier,
    optionsFor(provider),
  );
  return credentialsOf(await oauth.processAuthorizationCodeResponse(server, client, reply));
}

export async function renew(provider: Provider, token: string): Promise<SignInCredentials> {
  const [server, client] = [await discover(provider), { client_id: provider.client_id }];
  const reply = await oauth.refreshTokenGrantRequest(server, client, oauth.None(), token, optionsFor(provider));
  return credentialsOf(await oauth.processRefreshTokenResponse(server, client, reply), token);
}
