import Fastify from 'fastify';
import { describe, expect, it } from 'vitest';
import { defaultSettings, type Settings } from '../../model/settings/index.ts';
import { checkListenAddress, guardHostAndOrigin, listenerOptions } from './index.ts';

describe('checkListenAddress', () => {
  const check =
    (host: string, settings: Partial<Settings> = {}) =>
    () =>
      checkListenAddress({ ...defaultSettings, ...settings }, host);

  it.each(['127.0.0.1', '127.8.9.10', '::1', '[::1]', '::ffff:127.0.0.1', 'localhost'])('allows %s', (host) =>
    expect(check(host)).not.toThrow(),
  );

  it.each(['0.0.0.0', '::', '', '0', '192.0.2.1', '127.0.0.1.example.org'])(
    'wants sign-in or consent for %j',
    (host) => {
      expect(check(host)).toThrow('without sign-in');
      expect(check(host, { auth_strategy: ['token'] })).not.toThrow();
      expect(check(host, { 'api.allow_anyone_on_the_network_without_sign_in': true })).not.toThrow();
    },
  );
});

describe('guardHostAndOrigin', () => {
  async function answer(headers: Record<string, string>, change: Partial<Settings> = {}, url = '/v1/lookup') {
    const settings = { ...defaultSettings, ...change };
    const app = Fastify({ trustProxy: listenerOptions(settings, 'api').trustProxy });
    app.addHook('onRequest', guardHostAndOrigin(settings));
    app.setErrorHandler((error: Error) => error.message);
    for (const path of ['/v1/lookup', '/ui/']) app.get(path, async () => 'passed');
    return (await app.inject({ url, headers: { host: '127.0.0.1:6385', ...headers } })).body;
  }

  it.each(['127.0.0.1:6385', '[::1]:6385', '192.0.2.1', 'LocalHost:80', 'localhost.'])(
    'knows the Host %s',
    async (host) => expect(await answer({ host })).toBe('passed'),
  );

  it.each(['example.org', '127.0.0.1.example.org', 'localhost@example.org', 'localhost/x', 'badlab.example', '[x]'])(
    'refuses the Host %s',
    async (host) =>
      expect(await answer({ host }, { 'api.allowed_hosts': ['*.lab.example'] })).toContain('api.allowed_hosts'),
  );

  it.each<Partial<Settings>>([
    { 'api.allowed_hosts': ['API.lab.example'] },
    { 'api.allowed_hosts': ['*.lab.example'] },
    { 'api.allowed_hosts': ['*'] },
    { 'api.public_endpoint': 'https://api.lab.example/baremetal' },
    { 'machines.url': 'http://api.lab.example:7385' },
  ])('learns a name from %j', async (settings) =>
    expect(await answer({ host: 'api.lab.example:1' }, settings)).toBe('passed'),
  );

  it('does not let a forwarded name stand in for the real one', async () => {
    const proxied = { 'oslo_middleware.enable_proxy_headers_parsing': true };
    expect(await answer({ host: 'example.org', 'x-forwarded-host': 'localhost' }, proxied)).toContain('"example.org"');
    expect(await answer({ 'x-forwarded-host': 'example.org' }, proxied)).toContain('"example.org"');
    expect(await answer({ 'x-forwarded-host': 'example.org' })).toBe('passed');
  });

  it.each(['https://example.org', 'http://127.0.0.1:3000', 'http://localhost:6385', 'null', 'file://'])(
    'refuses the Origin %s',
    async (origin) => expect(await answer({ origin })).toContain('another site'),
  );

  it('admits its own pages', async () => {
    expect(await answer({ origin: 'http://127.0.0.1:6385' })).toBe('passed');
    const origin = 'https://api.lab.example';
    expect(await answer({ origin }, { 'api.public_endpoint': `${origin}/baremetal` })).toBe('passed');
  });

  it('lets other sites link to pages, but not reach the API by an image or a link', async () => {
    const link = { 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'navigate' };
    expect(await answer(link, {}, '/ui/')).toBe('passed');
    expect(await answer(link)).toContain('another site');
    expect(await answer({ ...link, 'sec-fetch-mode': 'no-cors' })).toContain('another site');
  });
});
