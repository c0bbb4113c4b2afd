import { once } from 'node:events';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { writeIso } from '../protocols/iso/index.ts';
import { settingsRegion } from '../wire/kernel-line.ts';
import { builtCdPath, openBaseCd, readBootSettingsFromCd, serveVirtualCd } from './cd.ts';

const { signal } = new AbortController();
const settingsFor = (token: string) => ({ api_url: 'http://127.0.0.1:7385', token });

/** Serves the CD with the request's path as the token. */
async function serve() {
  const dataDir = await mkdtemp(join(tmpdir(), 'wrought-cd-'));
  const server = createServer(async (request, response) => {
    const cd = await openBaseCd(dataDir);
    await serveVirtualCd({ request, response, cd, settings: settingsFor(request.url?.slice(1) ?? '') });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await rm(dataDir, { recursive: true });
  });
  return { dataDir, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

async function build(dataDir: string, kernelSize: number): Promise<Buffer> {
  const image = writeIso('X', [
    { path: 'kernel', data: Buffer.alloc(kernelSize, 'kernel') },
    { path: settingsRegion.path, data: Buffer.alloc(settingsRegion.size) },
  ]);
  await mkdir(dirname(builtCdPath(dataDir)), { recursive: true });
  await writeFile(builtCdPath(dataDir), image);
  return image;
}

const body = async (url: string, range?: string) =>
  Buffer.from(await (await fetch(url, { headers: range ? { range } : {} })).arrayBuffer());

test('each node reads its own settings, from the stand-in and from every later build', async () => {
  const { dataDir, url } = await serve();
  for (const kernelSize of [0, 600_000, 900_000]) {
    if (kernelSize) await build(dataDir, kernelSize);
    expect((await openBaseCd(dataDir)).standIn).toBe(!kernelSize);
    for (const token of ['a-longer-token', 'b'])
      expect(await readBootSettingsFromCd(`${url}/${token}`, signal)).toEqual(settingsFor(token));
  }
  await rm(builtCdPath(dataDir));
  expect((await body(`${url}/b`)).includes('a-longer-token')).toBe(false);
});

test('any range is that part of the whole, which differs from the base only in the region', async () => {
  const { dataDir, url } = await serve();
  const base = await build(dataDir, 700_000);
  const { offset, size } = (await openBaseCd(dataDir)).region;
  const whole = await body(`${url}/t`);
  expect(
    Buffer.from(whole)
      .fill(0, offset, offset + size)
      .equals(base),
  ).toBe(true);
  const position = fc.oneof(fc.nat(base.length - 1), fc.integer({ min: offset - 5, max: offset + 600 }));
  const property = fc.asyncProperty(position, position, async (a, b) => {
    const [first, last] = [Math.min(a, b), Math.max(a, b)];
    expect((await body(`${url}/t`, `bytes=${first}-${last}`)).equals(whole.subarray(first, last + 1))).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test('HEAD and the forms of Range', async () => {
  const { dataDir, url } = await serve();
  const { size } = await openBaseCd(dataDir);
  const ask = async (headers: Record<string, string>) => {
    const answer = await fetch(url, { method: 'HEAD', headers });
    return [answer.status, Number(answer.headers.get('content-length')), answer.headers.get('content-range')];
  };
  const tail = [206, 10, `bytes ${size - 10}-${size - 1}/${size}`];
  for (const range of ['-10', `${size - 10}-`, `${size - 10}-${size + 99}`])
    expect(await ask({ range: `bytes=${range}` })).toEqual(tail);
  for (const range of [`${size}-`, '-0'])
    expect(await ask({ range: `bytes=${range}` })).toEqual([416, 0, `bytes */${size}`]);
  for (const range of ['bytes=9-1', 'bytes=0-1,5-6', 'lines=1-2'])
    expect(await ask({ range })).toEqual([200, size, null]);
  expect(await ask({ range: 'bytes=-10', 'if-range': '"another"' })).toEqual([200, size, null]);
});

test('a damaged build is an error, and never the stand-in', async () => {
  const { dataDir } = await serve();
  await build(dataDir, 1);
  await writeFile(builtCdPath(dataDir), 'junk');
  await expect(openBaseCd(dataDir)).rejects.toThrow('wrought ramdisk build');
});
