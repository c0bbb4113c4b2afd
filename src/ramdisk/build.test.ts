import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ensureRamdisk } from './build.ts';
import { cached } from './debian.ts';
import { requireTools } from './tools.ts';

let dir: string;
beforeEach(async () => {
  dir = await mkdtemp(join(tmpdir(), 'wrought-cache-'));
  vi.stubEnv('XDG_CACHE_HOME', dir);
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(dir, { recursive: true });
});

const fill = (text: string) => (folder: string) => writeFile(join(folder, 'file'), text);
const fail = () => Promise.reject(new Error('no mirror'));
const content = async (folder: Promise<string>) => readFile(join(await folder, 'file'), 'utf8');

test('a cached folder is made again only for other inputs, or on request', async () => {
  expect(await content(cached('x', ['a', 'b'], false, fill('first')))).toBe('first');
  expect(await content(cached('x', ['a', 'b'], false, fill('second')))).toBe('first');
  expect(await content(cached('x', ['ab'], false, fill('third')))).toBe('third');
  expect(await content(cached('x', ['a', 'b'], true, fill('fourth')))).toBe('fourth');
});

test('a failed build leaves nothing, and a failed refresh keeps what there was', async () => {
  await expect(cached('x', [], false, fail)).rejects.toThrow('no mirror');
  expect(await readdir(join(dir, 'wrought'))).toEqual([]);
  await cached('x', [], false, fill('good'));
  await expect(cached('x', [], true, fail)).rejects.toThrow('no mirror');
  expect(await content(cached('x', [], false, fail))).toBe('good');
});

test('two builds at once end with one folder', async () => {
  const [a, b] = await Promise.all(['a', 'b'].map((text) => cached('x', [], false, fill(text))));
  expect(a).toBe(b);
  expect(await readdir(join(dir, 'wrought'))).toHaveLength(1);
});

test.each([
  [{ kernelArgs: 'a; halt' }, '--kernel-args may hold only'],
  [{ kernelArgs: 'a\nhalt' }, '--kernel-args may hold only'],
  [{ sshKey: '/no/such/key' }, 'cannot be read'],
  [{ sshKey: 'package.json' }, '--ssh-key takes a file of public keys'],
  [{ overlay: '/no/such/folder' }, '--overlay must be a folder'],
])('%j is refused before anything is built', async (options, message) => {
  await expect(ensureRamdisk(join(dir, 'data'), options)).rejects.toThrow(message);
  expect([existsSync(join(dir, 'data')), existsSync(join(dir, 'wrought'))]).toEqual([false, false]);
});

test('missing tools are named together, with their packages', () => {
  expect(() => requireTools('This', { sh: 'dash', 'no-such-tool': 'one', '/no/such/file': 'two' })).toThrow(
    /^This needs no-such-tool, \/no\/such\/file\. .* one two$/,
  );
});
