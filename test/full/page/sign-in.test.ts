// The web page's sign-in, for each strategy of the service, and behind a proxy.
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { request as forward } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { hashSync } from 'bcryptjs';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { barriersIn, launchBrowser, openTab } from '../../support/browser.ts';
import { folderForTest, serviceForTest, wrought } from '../../support/service.ts';
import { webForTest } from '../../support/web.ts';

let browser: Awaited<ReturnType<typeof launchBrowser>>;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

it('takes a password or a token, and ends with the token', async () => {
  const file = join(folderForTest(), 'htpasswd');
  writeFileSync(file, `alice:${hashSync('pässword', 4)}\n`);
  const service = await serviceForTest({ set: { auth_strategy: 'http_basic,token', http_basic_auth_user_file: file } });
  const { page, button, field, link, sees } = await openTab(browser);
  await page.goto(`${service.url}/ui/runbooks`);
  await field('User name').fill('alice');
  await field('Password').fill('wrong');
  await button('Sign in').click();
  await sees('Incorrect username or password.');
  if (process.env.WROUGHT_PICTURES) await page.screenshot({ path: join(process.env.WROUGHT_PICTURES, 'sign-in.png') });
  expect(await barriersIn(page)).toEqual([]);
  await field('Password').fill('pässword');
  await page.keyboard.press('Enter');
  await sees('No runbooks');
  await page.reload();
  await sees('alice');
  await button('Sign out').click();

  const made = await wrought(['token', 'create', '--role', 'reader', '--name', 'bob', ...service.dataFlags]);
  await button('Token').click();
  await field('Token').fill(` ${/wrought_\S+/.exec(String(made.stdout))![0]} `);
  await button('Sign in').click();
  await link('Fleet').click();
  await sees('reader of the system');
  await link('Conductors').click();
  await wrought(['token', 'revoke', 'bob', ...service.dataFlags]);
  await sees('Your sign-in has expired or was revoked.');
  expect(await page.evaluate('sessionStorage.getItem("wrought.credentials")')).toBeNull();
});

/** A provider that signs everyone in as carol. Its first token is due for renewal at once. */
async function providerForTest() {
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const grants: string[] = [];
  let challenge: string | null = null;
  async function tokensFor(form: URLSearchParams) {
    const proof = createHash('sha256')
      .update(form.get('code_verifier') ?? '')
      .digest('base64url');
    const renews = form.get('refresh_token') === 'again';
    if (!renews && proof !== challenge) return { error: 'invalid_grant' };
    grants.push(form.get('grant_type')!);
    const claims = { iss: url, aud: 'wrought', sub: 'carol', roles: ['admin'], system_scope: 'all' };
    const token = await new SignJWT(claims)
      .setProtectedHeader({ alg: 'ES256' })
      .setExpirationTime('1h')
      .sign(privateKey);
    return { access_token: token, token_type: 'Bearer', refresh_token: 'again', expires_in: renews ? 3600 : 0 };
  }
  const { url }: { url: string } = await webForTest(async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url!, url);
    if (pathname === '/authorize') {
      challenge = query.get('code_challenge');
      return response
        .writeHead(302, { location: `${query.get('redirect_uri')}?code=1&state=${query.get('state')}` })
        .end();
    }
    const answer =
      pathname === '/token'
        ? await tokensFor(new URLSearchParams(await text(request)))
        : pathname === '/keys'
          ? { keys: [await exportJWK(publicKey)] }
          : {
              issuer: url,
              jwks_uri: `${url}/keys`,
              authorization_endpoint: `${url}/authorize`,
              token_endpoint: `${url}/token`,
            };
    response.writeHead(200, { 'content-type': 'application/json', 'access-control-allow-origin': '*' });
    return response.end(JSON.stringify(answer));
  });
  return { url, grants };
}

it('signs in at an OpenID Connect provider, renews the token, and returns to where it was', async () => {
  const provider = await providerForTest();
  const set = {
    auth_strategy: 'oidc',
    'oidc.issuer': provider.url,
    'oidc.audience': 'wrought',
    'oidc.client_id': 'page',
  };
  const service = await serviceForTest({ set });
  const { page, button, sees, errors } = await openTab(browser);
  await page.goto(`${service.url}/ui/add?from=sheet`);
  await button('Continue with 127.0.0.1').click();
  await sees('carol');
  await sees('Drop a sheet here');
  expect(page.url()).toBe(`${service.url}/ui/add?from=sheet`);
  expect(provider.grants).toEqual(['authorization_code', 'refresh_token']);
  expect(errors).toEqual([]);
});

it('works below a proxy’s path', async () => {
  const service = await serviceForTest();
  const proxy = await webForTest((request, response) => {
    const { method, headers, url } = request;
    const onward = forward(service.url + url!.replace(/^\/metal/, ''), { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    request.pipe(onward.on('error', () => response.destroy()));
  });
  const { page, link, sees, errors } = await openTab(browser);
  await page.goto(`${proxy.url}/metal/ui/nodes/web-1`);
  await sees('There is no such node');
  await link('Conductors').click();
  await sees('Alive');
  expect(page.url()).toBe(`${proxy.url}/metal/ui/conductors`);
  expect(proxy.requests.map(({ url }) => url).filter((url) => !url!.startsWith('/metal/'))).toEqual([]);
  expect(errors).toEqual([]);
});
