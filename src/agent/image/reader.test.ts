import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { webForTest } from '../../../test/support/web.ts';
import { sleep } from '../../base/clock.ts';
import { openReader } from './reader.ts';

const bytes = randomBytes(3_000_000);
const open = (url: string, more = {}) => openReader(url, { signal: new AbortController().signal, retryMs: 0, ...more });

/** Into one buffer that is used again, in pieces of many sizes, with pauses in which bytes pile up. */
async function readAll(url: string) {
  const reader = await open(url);
  const buffer = Buffer.alloc(700_000);
  const parts = [];
  for (let turn = 0, more = true; more; turn++) {
    if (turn % 3 === 0) await sleep(10);
    const wanted = buffer.subarray(0, [1, 700_000, 4096, 65_536, 65_537, 300_000][turn % 6]);
    parts.push(Buffer.from(await reader.readInto(wanted)));
    more = parts.at(-1)!.length === wanted.length;
  }
  return Buffer.concat(parts);
}

test.each([
  ['a length', { 'content-length': bytes.length }],
  ['chunks', { 'transfer-encoding': 'chunked' }],
])('a body with %s arrives whole', async (_, headers) => {
  const web = await webForTest((_, response) => response.writeHead(200, headers).end(bytes));
  expect((await readAll(web.url)).equals(bytes)).toBe(true);
  expect(web.requests).toHaveLength(1);
});

test.each([true, false])('a body that is cut again and again goes on (ranges: %s)', async (ranges) => {
  const web = await webForTest((request, response) => {
    const from = ranges ? Number(/\d+/.exec(request.headers.range ?? '0')) : 0;
    const range = { 'content-range': `bytes ${from}-${bytes.length - 1}/${bytes.length}` };
    response.writeHead(from ? 206 : 200, { etag: '"1"', 'content-length': bytes.length - from, ...(from && range) });
    if (web.requests.length > 3) response.end(bytes.subarray(from));
    else response.write(bytes.subarray(from, web.requests.length * 800_001), () => response.socket?.end());
  });
  expect((await readAll(web.url)).equals(bytes)).toBe(true);
  expect(web.requests).toHaveLength(4);
});

test('a body that stalls ends with its signal, or after the longest silence', async () => {
  const web = await webForTest((_, response) => response.writeHead(200, { 'content-length': 9 }).flushHeaders());
  const stop = new AbortController();
  const reading = (await open(web.url, { signal: stop.signal })).readInto(Buffer.alloc(9));
  stop.abort(new Error('Stopped.'));
  await expect(reading).rejects.toThrow('Stopped.');
  const silent = open(web.url, { stallMs: 100 }).then((reader) => reader.readInto(Buffer.alloc(9)));
  await expect(silent).rejects.toThrow('stayed silent');
});

test('a host that is denied is not connected to', async () => {
  const web = await webForTest((_, response) => response.end(bytes));
  const rules = { allowed: [], denied: ['127.0.0.0/8', '::1'] };
  for (const url of [web.url, web.url.replace('127.0.0.1', 'localhost')])
    await expect(open(url, { rules })).rejects.toThrow('denied_hosts');
  expect(web.requests).toEqual([]);
});
