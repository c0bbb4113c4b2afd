import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { run } from '../../base/spawn.ts';
import { openIso, readCpio, writeCpio, writeIso } from './index.ts';

const dir = await mkdtemp(join(tmpdir(), 'wrought-iso-'));
afterAll(() => rm(dir, { recursive: true, force: true }));

const files = [
  { path: 'openstack/latest/meta_data.json', data: Buffer.from('{"hostname":"web"}') },
  { path: 'openstack/latest/user_data', data: Buffer.alloc(5000, 'x') },
  { path: 'openstack/2012-08-10/Größe.a.b', data: Buffer.from('1') },
  { path: 'empty', data: Buffer.alloc(0) },
  // Enough names for a directory of several sectors.
  ...Array.from({ length: 90 }, (_, n) => ({ path: `many/a-rather-long-name-${n}`, data: Buffer.from(`${n}`) })),
];

const anyFiles = fc
  .uniqueArray(fc.tuple(fc.stringMatching(/^([a-c]\/){0,3}f[\w-]{0,63}$/), fc.uint8Array({ maxLength: 5000 })), {
    selector: ([path]) => path,
  })
  .map((pairs) => pairs.map(([path, data]) => ({ path, data: Buffer.from(data) })));

test('xorriso and blkid read a written image', async () => {
  const image = join(dir, 'ours.iso');
  await writeFile(image, writeIso('config-2', files));
  await run('xorriso', ['-osirrox', 'on:auto_chmod_on', '-indev', image, '-extract', '/', join(dir, 'out')]);
  await run('chmod', ['-R', 'u+w', join(dir, 'out')]);
  for (const { path, data } of files) expect(await readFile(join(dir, 'out', path))).toEqual(data);
  const { stdout } = await run('blkid', ['-p', '-o', 'export', image]);
  expect(stdout.split('\n')).toEqual(expect.arrayContaining(['LABEL=config-2', 'TYPE=iso9660']));
});

test.each([[['-J']], [[]]])("reads xorriso's image, made with %j", async (flags) => {
  await mkdir(join(dir, 'in/boot'), { recursive: true });
  await writeFile(join(dir, 'in/boot/a.img'), 'hello');
  const image = join(dir, 'theirs.iso');
  await run('xorriso', ['-as', 'mkisofs', '-r', ...flags, '-V', 'THEIRS', '-o', image, join(dir, 'in')]);
  const volume = await openIso(await readFile(image));
  expect(volume.label).toBe('THEIRS');
  expect(String(await volume.readFile('boot/a.img'))).toBe('hello');
  for (const absent of ['boot', 'boot/b.img', 'boot/a.img/x']) expect(await volume.find(absent)).toBeUndefined();
});

test('any set of files reads back from both formats', async () => {
  const property = fc.asyncProperty(anyFiles, async (given) => {
    const volume = await openIso(writeIso('X', given));
    for (const { path, data } of given) expect(await volume.readFile(path)).toEqual(data);
    expect((await volume.list()).sort()).toEqual(given.map(({ path }) => path).sort());
    expect(readCpio(writeCpio(given))).toEqual(new Map(given.map(({ path, data }) => [path, data])));
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test.each([[['../x']], [['/x']], [['a;1']], [['x'.repeat(65)]], [['a', 'a']], [['a', 'a/b']], [['a/b', 'a']]])(
  'the writer refuses %j',
  (paths) => {
    const given = paths.map((path) => ({ path, data: Buffer.alloc(1) }));
    expect(() => writeIso('X', given)).toThrow(/cannot hold|collides/);
  },
);

test('the readers refuse other bytes', async () => {
  await expect(openIso(Buffer.alloc(100_000))).rejects.toThrow('not an ISO 9660 image');
  expect(() => readCpio(writeCpio(files).subarray(0, 3000))).toThrow('cut short');
});

test('listing stops at its limits', async () => {
  const data = Buffer.alloc(0);
  const deep = [{ path: `${'a/'.repeat(17)}f`, data }];
  const wide = Array.from({ length: 4100 }, (_, n) => ({ path: `${n}`, data }));
  for (const given of [deep, wide])
    await expect((await openIso(writeIso('X', given))).list()).rejects.toThrow('more than');
});

test('GNU cpio unpacks a written archive', async () => {
  const cwd = await mkdtemp(join(dir, 'cpio-'));
  await run('cpio', ['-i', '--no-preserve-owner'], { cwd, input: writeCpio(files) });
  for (const { path, data } of files) expect(await readFile(join(cwd, path))).toEqual(data);
});
