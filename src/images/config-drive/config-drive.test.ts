import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { imagesForTest, nodeWith } from '../../../test/support/images.ts';
import { folderForTest } from '../../../test/support/service.ts';
import { filesForTest } from '../../../test/support/web.ts';
import type { Json } from '../../base/json.ts';
import { run } from '../../base/spawn.ts';
import { checkConfigDrive } from '../../model/config-drive.ts';

const node = nodeWith({});
const encode = (bytes: Buffer) => gzipSync(bytes, { level: 1 }).toString('base64');

async function volumeOf(value: Json, sectorSize: number) {
  const { images, signal } = imagesForTest();
  return gunzipSync(Buffer.from(await images.encodeConfigDrive(node, value, sectorSize, signal), 'base64'));
}

/** Reads a volume with other people's programs. */
async function mount(volume: Buffer) {
  const cwd = folderForTest();
  writeFileSync(join(cwd, 'volume'), volume);
  const { stdout: found } = await run('blkid', ['-p', '-o', 'export', 'volume'], { cwd });
  if (found.includes('vfat')) {
    await run('fsck.fat', ['-n', 'volume'], { cwd });
    await run('mcopy', ['-s', '-i', 'volume', '::openstack', '.'], { cwd });
  } else
    await run('xorriso', ['-osirrox', 'on:auto_chmod_on', '-indev', 'volume', '-extract', '/openstack', 'openstack'], {
      cwd,
    });
  await run('chmod', ['-R', 'u+rwX', cwd]);
  return { found, read: (name: string) => readFileSync(join(cwd, 'openstack/latest', name), 'utf8') };
}

test.each([
  [512, 'TYPE=iso9660'],
  [4096, 'TYPE=vfat'],
])('JSON becomes a volume for %i-byte sectors', async (sectorSize, type) => {
  const user_data = `#cloud-config é\n${randomBytes(60_000).toString('hex')}`;
  const drive = {
    meta_data: { hostname: 'h' },
    user_data,
    network_data: { links: [{ id: 'e', mtu: null }] },
    vendor_data: { a: 1 },
  };
  const { found, read } = await mount(await volumeOf(drive, sectorSize));
  expect(found.split('\n')).toEqual(
    expect.arrayContaining([type, 'LABEL=config-2', `BLOCK_SIZE=${Math.max(2048, sectorSize)}`]),
  );
  expect(JSON.parse(read('meta_data.json'))).toEqual({ uuid: node.uuid, name: 'web-1', hostname: 'h' });
  expect(read('network_data.json')).toBe('{"links":[{"id":"e"}]}');
  expect(read('vendor_data2.json')).toBe('{"a":1}');
  expect(read('user_data')).toBe(user_data);
});

test("a tenant's own ISO is taken in every wrapping, and becomes FAT for large sectors", async () => {
  const cwd = folderForTest();
  mkdirSync(join(cwd, 'tree/openstack/latest'), { recursive: true });
  const names = Array.from({ length: 60 }, (_, index) => `A rather long name, number ${index}.json`);
  for (const name of [...names, 'thirteen.char', 'empty'])
    writeFileSync(join(cwd, 'tree/openstack/latest', name), name === 'empty' ? '' : name);
  await run('xorriso', ['-as', 'mkisofs', '-J', '-r', '-V', 'config-2', '-o', 'iso', 'tree'], { cwd });
  const iso = readFileSync(join(cwd, 'iso'));
  const web = await filesForTest({ '/bare': iso, '/gz': gzipSync(iso), '/b64': encode(iso) });
  for (const value of [encode(iso).replace(/.{76}/g, '$&\n'), `${web.url}/bare`, `${web.url}/gz`, `${web.url}/b64`])
    expect((await volumeOf(value, 512)).equals(iso)).toBe(true);
  const { read } = await mount(await volumeOf(encode(iso), 4096));
  expect([...names, 'thirteen.char', 'empty'].map(read)).toEqual([...names, 'thirteen.char', '']);
});

test('64 MiB is the limit, and a drive that cloud-init would miss is noticed', async () => {
  const { images, signal } = imagesForTest();
  const examine = (value: Json) => images.examineConfigDrive(node, value, signal);
  expect(await examine(encode(Buffer.alloc(64 * 2 ** 20)))).toEqual({ size: 64 * 2 ** 20, labelled: false });
  await expect(examine(encode(Buffer.alloc(64 * 2 ** 20 + 1)))).rejects.toThrow('larger than 64 MiB');
  await expect(examine(btoa('private'))).rejects.toThrow('not gzipped');
  expect(await examine({})).toMatchObject({ labelled: true });
});

test.each([
  [{ userdata: 'x' }, 'Did you mean "user_data"?'],
  [{ meta_data: 'x' }, 'must be an object'],
  ['{"a": 1}', 'base64'],
  ['file:///x', 'HTTP'],
  [[], 'JSON object'],
])('a request with the drive %j is refused', (value, reason) => expect(() => checkConfigDrive(value)).toThrow(reason));
