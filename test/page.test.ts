// How the web page is served. What it does in a browser is in test/full/page/.
import { expect, it } from 'vitest';
import { apiForSuite } from './support/api.ts';

const { service } = apiForSuite(() => ({ set: { auth_strategy: 'token' } }));
const get = (path: string, headers = {}) => fetch(service().url + path, { headers, redirect: 'manual' });

it('serves the page at any depth without a sign-in, with all that it loads', async () => {
  expect((await get('/ui?view=racks')).headers.get('location')).toBe('ui/?view=racks');
  for (const path of ['/ui/', '/ui/nodes/web-1?tab=a/b']) {
    const page = await get(path);
    const files = [...(await page.text()).matchAll(/(?:href|src)="(.*?)"/g)].map(
      ([, name]) => new URL(name!, page.url),
    );
    const types = await Promise.all(files.map(async (file) => (await fetch(file)).headers.get('content-type')));
    expect(types).toEqual(['image/svg+xml', 'text/css; charset=utf-8', 'text/javascript; charset=utf-8']);
  }
});

it('allows nothing inline, from elsewhere or in a frame', async () => {
  const policy = (await get('/ui/')).headers.get('content-security-policy')!;
  expect(policy).toMatch(/^default-src 'none'; script-src 'self';.* connect-src 'self';.* frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|https?:/);
});

it('hands out only its own files, and none to machines', async () => {
  for (const name of ['..%2Fwrought.js', 'manifest.json', '.stamp'])
    expect((await get(`/ui/assets/${name}`)).status).toBe(404);
  expect((await fetch(`${service().machinesUrl}/ui/`)).status).toBe(404);
});

it('refuses another site’s page', async () => {
  for (const path of ['/ui/', '/wrought/v1/sign-in'])
    expect((await get(path, { origin: 'https://example.com' })).status).toBe(403);
});

it('says how to sign in, and spares the page the browser’s own dialog', async () => {
  expect(await (await get('/wrought/v1/sign-in')).json()).toEqual({ methods: ['token'], oidc: null });
  const challengeFor = async (headers: object) =>
    (await get('/wrought/v1/whoami', headers)).headers.get('www-authenticate');
  expect(await challengeFor({})).toContain('Bearer');
  expect(await challengeFor({ 'x-requested-with': 'fetch' })).toBeNull();
});
