import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { HostRefused } from './host-rules.ts';
import { fetchAnswer, type HttpRequest, keepConnections } from './http-request.ts';

const server = createServer(async (request, response) => {
  const { method, url, headers, socket } = request;
  if (url === '/silent') return;
  if (url === '/moved') return void response.writeHead(302, { location: '/' }).end('moved');
  response.end(JSON.stringify({ method, url, headers, body: await text(request), port: socket.remotePort }));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
const at = (path: string) => new URL(path, `http://${host}`);
afterAll(() => server.close().closeAllConnections());

test("sends JSON and the URL's credentials, and leaves out a header that is undefined", async () => {
  const request = { method: 'DELETE', json: { a: 'ä' }, headers: { 'Accept-Encoding': undefined } };
  const { json } = await fetchAnswer(new URL(`http://user:p%40ss@${host}/x?y`), request);
  const headers = { authorization: `Basic ${btoa('user:p@ss')}`, 'content-type': 'application/json' };
  expect(json).toMatchObject({ method: 'DELETE', url: '/x?y', body: '{"a":"ä"}', headers });
  expect(json).not.toHaveProperty('headers.accept-encoding');
});

test('follows no redirect', async () => {
  expect(await fetchAnswer(at('/moved'))).toMatchObject({ status: 302, text: 'moved', json: undefined });
});

test('limits the time and the size of an answer', async () => {
  await expect(fetchAnswer(at('/silent'), { timeoutMs: 50 })).rejects.toThrow('no answer within 0.05 s');
  await expect(fetchAnswer(at('/'), { maxBytes: 10 })).rejects.toThrow('its answer is larger than 10 bytes');
});

test('checks the addresses that a name resolves to', async () => {
  const rules = { allowed: [], denied: ['127.0.0.0/8', '::1'] };
  await expect(fetchAnswer(new URL(`http://localhost:${at('/').port}`), { rules })).rejects.toThrow(HostRefused);
});

test('gives a proxy the whole URL and its own credentials', async () => {
  const proxies = { http: `http://u:p@${host}`, trusted: true } as const;
  expect((await fetchAnswer(new URL('http://files.invalid/x'), { proxies, rules: 'any host' })).json).toMatchObject({
    url: 'http://files.invalid/x',
    headers: { host: 'files.invalid', 'proxy-authorization': `Basic ${btoa('u:p')}` },
  });
});

test('reuses a kept connection only under the same key', async () => {
  const connections = keepConnections(60_000);
  const portOf = async (request: HttpRequest) => ((await fetchAnswer(at('/'), request)).json as { port: number }).port;
  const first = await portOf({ connections, connectionKey: 'a' });
  expect(await portOf({ connections, connectionKey: 'b' })).not.toBe(first);
  expect(await portOf({ connections, connectionKey: 'a' })).toBe(first);
  connections.destroy();
});
