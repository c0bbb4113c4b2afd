import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { freePort } from '../../test/support/ports.ts';
import { folderForTest } from '../../test/support/service.ts';
import { webForTest } from '../../test/support/web.ts';
import { selfSignedCertificate } from '../lab/bmc/certificate.ts';
import { collect } from './collect.ts';
import { type DownloadOptions, openDownload, showUrl } from './download.ts';

const bytes = randomBytes(300_000);

async function fetchAll(url: string, options: Partial<DownloadOptions> = {}) {
  const download = await openDownload(url, { signal: new AbortController().signal, retryMs: 0, ...options });
  return collect(download.chunks, Infinity, '');
}

test('redirects are followed within a bound, and credentials stay with their origin', async () => {
  const other = await webForTest((_, response) => response.end('moved'));
  const places: Record<string, string> = { '/a': '/b', '/b': `${other.url}/c`, '/loop': '/loop', '/file': 'file:///x' };
  const first = await webForTest((request, response) =>
    response.writeHead(302, { location: places[request.url!] }).end(),
  );
  expect(String(await fetchAll(`${first.url.replace('//', '//u:p%40ss@')}/a`))).toBe('moved');
  const sent = `Basic ${btoa('u:p@ss')}`;
  expect([...first.requests, ...other.requests].map((each) => each.headers.authorization)).toEqual([
    sent,
    sent,
    undefined,
  ]);
  await expect(fetchAll(`${first.url}/loop`)).rejects.toThrow('more than 10 times');
  await expect(fetchAll(`${first.url}/file`)).rejects.toThrow('not an HTTP or HTTPS URL');
});

test.each([true, false])('a download that is cut again and again goes on (ranges: %s)', async (ranges) => {
  const web = await webForTest((request, response) => {
    const from = ranges ? Number(/\d+/.exec(request.headers.range ?? '0')) : 0;
    const range = { 'content-range': `bytes ${from}-${bytes.length - 1}/${bytes.length}` };
    response.writeHead(from ? 206 : 200, { etag: '"1"', 'content-length': bytes.length - from, ...(from && range) });
    if (web.requests.length > 3) response.end(bytes.subarray(from));
    else response.write(bytes.subarray(from, web.requests.length * 70_000), () => response.socket?.end());
  });
  expect((await fetchAll(web.url)).equals(bytes)).toBe(true);
  expect(web.requests.at(-1)!.headers).toMatchObject({
    range: expect.stringMatching(/^bytes=[1-9]\d+-$/),
    'if-range': '"1"',
  });
});

test.each([
  [() => '"1"', 'cut short'],
  [(count: number) => `"${count}"`, 'changed on the server'],
])('a download that gets no further ends', async (etag, reason) => {
  const web = await webForTest((_, response) => {
    response
      .writeHead(200, { etag: etag(web.requests.length), 'content-length': 9 })
      .write('x', () => response.socket?.end());
  });
  await expect(fetchAll(web.url)).rejects.toThrow(reason);
});

test('errors hold no secret of the URL and no text of the server', async () => {
  const web = await webForTest((_, response) => response.writeHead(404, 'private reason').end('private body'));
  await expect(fetchAll(`${web.url.replace('//', '//u:s3cret@')}/x?sig=abc`)).rejects.toThrow(
    new RegExp(`^Could not download ${web.url}/x: the server answered with HTTP status 404.$`),
  );
  expect(web.requests).toHaveLength(1);
  await expect(fetchAll(`http://127.0.0.1:${await freePort()}/`)).rejects.toThrow('refused');
  for (const url of [
    'http://u:s3/cret@host/x?sig=abc',
    'http://u:1/s3cret@host/x',
    'http://u:s3?cret@host/x',
    'oci://u:s3cret@host/x',
  ])
    expect(showUrl(url)).not.toMatch(/s3|cret|abc/);
});

test('silence and an abort each end a download', async () => {
  const web = await webForTest((request, response) => request.url === '/body' && response.write('x'));
  await expect(fetchAll(`${web.url}/head`, { stallMs: 30 })).rejects.toThrow('silent');
  const controller = new AbortController();
  const download = await openDownload(`${web.url}/body`, { signal: controller.signal });
  const reading = collect(download.chunks, 9, '');
  controller.abort(new Error('stop'));
  await expect(reading).rejects.toThrow(/^stop$/);
});

test('a denied host is not reached by address, by name or through a redirect', async () => {
  const denied = await webForTest((_, response) => response.end());
  const hop = await webForTest(
    (_, response) => response.writeHead(307, { location: denied.url }).end(),
    undefined,
    '127.0.0.2',
  );
  for (const url of [denied.url, `http://localhost:${denied.port}`, hop.url])
    await expect(fetchAll(url, { rules: { allowed: [], denied: ['127.0.0.1'] } })).rejects.toThrow(
      'images.denied_hosts',
    );
  expect([hop.requests.length, denied.requests.length]).toEqual([1, 0]);
});

test('a private CA is trusted only when it is given, also through a proxy', async () => {
  const tls = await selfSignedCertificate(folderForTest());
  const secure = await webForTest((_, response) => response.end('secure'), tls);
  const plain = await webForTest((_, response) => response.end('plain'));
  const proxy = await webForTest((request, response) => response.end(`proxied ${request.url}`));
  const tunnels: unknown[] = [];
  proxy.server.on('connect', (request, client) => {
    tunnels.push(request.headers['proxy-authorization']);
    client.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(connect(secure.port, '127.0.0.1').on('error', () => {})).pipe(client);
  });
  const proxies = { http: proxy.url, https: proxy.url.replace('//', '//p:w@') };
  for (const route of [{}, { proxies }]) {
    await expect(fetchAll(secure.url, route)).rejects.toThrow('webserver_verify_ca');
    expect(String(await fetchAll(secure.url, { ...route, ca: tls.cert }))).toBe('secure');
  }
  expect(tunnels).toEqual([`Basic ${btoa('p:w')}`, `Basic ${btoa('p:w')}`]);
  expect(String(await fetchAll(`${plain.url}/x`, { proxies }))).toBe(`proxied ${plain.url}/x`);
  expect(String(await fetchAll(plain.url, { proxies: { ...proxies, noProxy: 'a.test, 127.0.0.0/8' } }))).toBe('plain');
  // That address leads to loopback, and is refused by the same rule as a link-local one.
  const refused = `http://0.0.0.0:${proxy.port}`;
  for (const { url } of [plain, secure])
    await expect(fetchAll(url, { proxies: { http: refused, https: refused } })).rejects.toThrow('never fetched');
  await expect(fetchAll(plain.url.replace('http', 'https'))).rejects.toThrow('does not speak TLS');
});

test('a server that only drips is given up', async () => {
  const web = await webForTest((_, response) => {
    response.writeHead(200, { etag: '"1"' });
    const drip = setInterval(() => response.write('x'), 5);
    response.on('close', () => clearInterval(drip));
  });
  // On a busy host the drops can be late enough to count as silence.
  await expect(fetchAll(web.url, { stallMs: 100 })).rejects.toThrow(/less than 1 MiB in 0.5 s|silent|cut short/);
});
