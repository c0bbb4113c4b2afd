import { randomBytes } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import type { BootEntry } from '../../src/agent/index.ts';
import { run } from '../../src/base/spawn.ts';
import { type AgentSetup, agentForTest, agentToken, diskFile, gib, mib, readAt, writeAt } from '../support/agent.ts';
import { pack, sha256, toQcow2 } from '../support/images.ts';
import { folderForTest } from '../support/service.ts';
import { filesForTest, webForTest } from '../support/web.ts';

const small = { properties: { root_device: { name: '/dev/sda' } } };
const infoOf = (url: string, bytes: Buffer, more = {}) => ({
  urls: [`${url}/image`],
  os_hash_algo: 'sha256',
  os_hash_value: sha256(bytes),
  ...more,
});
const isBlank = (bytes: Buffer) => bytes.equals(Buffer.alloc(bytes.length));

async function writer(setup?: AgentSetup) {
  const agent = await agentForTest(setup);
  const files: Parameters<typeof filesForTest>[0] = {};
  const web = await filesForTest(files);
  function write(bytes: Buffer, more = {}, configdrive?: string) {
    files['/image'] = bytes;
    return agent.step('deploy', 'deploy.write_image', { image_info: infoOf(web.url, bytes, more), configdrive }, small);
  }
  return { ...agent, web, files, write };
}

/** Data, holes of several lengths, and text that compresses. */
function patchyImage(): Buffer {
  const image = Buffer.alloc(12 * mib + 1536);
  for (const at of [0, 300_000, 6 * mib - 5, image.length - 70_000]) randomBytes(70_000).copy(image, at);
  image.write(randomBytes(400_000).toString('hex'), 7 * mib);
  return image;
}

async function partitioned(script: string, size = 8 * mib): Promise<string> {
  const path = diskFile(size);
  await run('sfdisk', ['--quiet', path], { input: script });
  return path;
}

async function tableOf(path: string, sectorSize = 512) {
  const { stdout } = await run('partx', ['-rgo', 'START,SECTORS', '--sector-size', `${sectorSize}`, path]);
  return stdout
    .trim()
    .split('\n')
    .map((line) => line.split(' ').map((sectors) => Number(sectors) * 512));
}

const blkid = async (path: string, offset: number, tag: string) =>
  (await run('blkid', ['-p', '-o', 'value', '-s', tag, '-O', `${offset}`, path], { accept: [0, 2] })).stdout.trim();

async function configDrive(sectorSize = 512) {
  const path = diskFile(2 * mib);
  await run('mkfs.vfat', ['-S', `${sectorSize}`, '-n', 'config-2', path]);
  return gzipSync(readFileSync(path)).toString('base64');
}

describe('every form of an image gives the same bytes, over old data', () => {
  const forms: Record<string, (raw: Buffer) => Promise<Buffer>> = {
    raw: async (raw) => raw,
    gzip: async (raw) => Buffer.concat([gzipSync(raw), Buffer.alloc(300_000)]),
    xz: (raw) => pack(raw, 'xz'),
    zstd: (raw) => pack(raw, 'zstd'),
    qcow2: (raw) => toQcow2(raw),
    'qcow2 version 2': (raw) => toQcow2(raw, '-o', 'compat=0.10'),
    'compressed qcow2': (raw) => toQcow2(raw, '-c'),
    'compressed qcow2 with many tables': (raw) => toQcow2(raw, '-c', '-o', 'cluster_size=1024'),
    'packed qcow2': async (raw) => pack(await toQcow2(raw), 'zstd'),
  };
  test.each(Object.keys(forms))('%s', async (form) => {
    const raw = patchyImage();
    const { write, disk, web } = await writer({ disks: [{ size: 32 * mib }] });
    writeAt(disk, 0, Buffer.alloc(16 * mib, 'old'));
    expect((await write(await forms[form]!(raw))).error).toBeUndefined();
    expect(sha256(readAt(disk, 0, raw.length))).toBe(sha256(raw));
    expect(web.gets('/image')).toBe(1);
  });
});

test('a qcow2 whose table comes last is read again', async () => {
  const raw = patchyImage();
  const plain = await toQcow2(raw);
  const l1 = Number(plain.readBigUInt64BE(40));
  const moved = Buffer.concat([plain, Buffer.alloc(-plain.length & 65_535), plain.subarray(l1, l1 + 65_536)]);
  moved.writeBigUInt64BE(BigInt(moved.length - 65_536), 40);
  const { write, disk, web } = await writer();
  expect((await write(moved)).error).toBeUndefined();
  expect(sha256(readAt(disk, 0, raw.length))).toBe(sha256(raw));
  expect(web.gets('/image')).toBe(2);
});

test.each([false, true])('holes stay holes (alone: %s)', async (alone) => {
  const raw = patchyImage();
  const { write, disk } = await writer({ alone });
  await write(raw);
  expect(sha256(readAt(disk, 0, raw.length))).toBe(sha256(raw));
  expect(statSync(disk).blocks * 512).toBeLessThan(2 * mib);
});

describe("an image's data alone", () => {
  const extents = [
    { start: 0, end: mib },
    { start: 5 * mib, end: 8 * mib },
    { start: 13 * mib, end: 13 * mib + 512 },
  ];
  const image = Buffer.alloc(20 * mib + 1536);
  for (const { start, end } of extents) randomBytes(end - start).copy(image, start);
  const data = Buffer.concat(extents.map(({ start, end }) => image.subarray(start, end)));

  async function dataWriter(setup?: AgentSetup) {
    const { disk, web, files, write } = await writer(setup);
    writeAt(disk, 0, Buffer.alloc(image.length + 1, 'old'));
    function send(bytes: Buffer, more = {}) {
      files['/data'] = bytes;
      const data_only = { url: `${web.url}/data`, size: image.length, extents, sha256: sha256(data), ...more };
      return write(image, { data_only });
    }
    return { disk, web, send };
  }

  test.each([false, true])('gives the whole image, over old data (alone: %s)', async (alone) => {
    const { disk, web, send } = await dataWriter({ alone });
    expect((await send(data)).error).toBeUndefined();
    expect(sha256(readAt(disk, 0, image.length))).toBe(sha256(image));
    expect(isBlank(readAt(disk, image.length, 1))).toBe(false);
    expect(web.requests.map(({ url }) => url)).toEqual(['/data']);
  });

  test('is refused when it does not fit its map, its checksum or the disk', async () => {
    const { disk, send } = await dataWriter();
    expect((await send(data, { size: 5 * gib })).error).toMatch(/takes 5 GiB/);
    expect((await send(data, { extents: extents.toReversed() })).error).toMatch(/"extents" must start at 0/);
    expect(String(readAt(disk, 0, 3))).toBe('old');
    expect((await send(data.subarray(0, -1))).error).toMatch(/not as long as its map/);
    expect((await send(Buffer.from(data).fill(1, 2 * mib, 3 * mib))).error).toMatch(/checksum is/);
    expect(isBlank(readAt(disk, 0, mib))).toBe(true);
  });
});

test('a wrong checksum names both values, and nothing can boot', async () => {
  const image = readFileSync(await partitioned('label: gpt\n,2M\n'));
  const { write, disk } = await writer({ disks: [{ size: image.length }] });
  await write(image);
  const { error } = await write(image, { os_hash_value: 'ab'.repeat(32) });
  expect(error).toContain(sha256(image));
  expect(error).toContain('ab'.repeat(32));
  expect((await write(gzipSync(image), { os_hash_value: sha256(image) })).error).toContain('of its unpacked content');
  expect(isBlank(readFileSync(disk))).toBe(true);
});

test('what is refused by its start or its size leaves the disk as it was', async () => {
  const { write, disk } = await writer({ disks: [{ size: 8 * mib }] });
  writeAt(disk, 0, Buffer.from('earlier system'));
  const qcow2 = await toQcow2(Buffer.alloc(mib, 1));
  const backed = Buffer.from(qcow2);
  backed.writeBigUInt64BE(200n, 8);
  const bothSizes = /9437184 bytes.*8388608 bytes/;
  expect((await write(Buffer.alloc(9 * mib))).error).toMatch(bothSizes);
  expect((await write(await toQcow2(Buffer.alloc(9 * mib)))).error).toMatch(bothSizes);
  expect((await write(backed)).error).toContain('backing file');
  expect((await write(qcow2, { disk_format: 'raw' })).error).toContain('declared as raw');
  expect((await write(await toQcow2(qcow2.subarray(512), '-o', 'extended_l2=on'))).error).toContain(
    "can't be streamed",
  );
  expect((await write(gzipSync(gzipSync(qcow2)))).error).toContain('packed twice');
  expect((await write(Buffer.alloc(0))).error).toContain('empty');
  expect((await write(qcow2, {}, 'bm90IGd6aXA=')).error).toContain('config drive is not gzip');
  expect(readAt(disk, 0, 14).toString()).toBe('earlier system');
});

test('what goes wrong half way says why, and leaves no head', async () => {
  const { write, disk } = await writer({ disks: [{ size: 8 * mib }] });
  const noise = randomBytes(3 * mib);
  const cases: [Buffer, RegExp][] = [
    [gzipSync(Buffer.alloc(40 * mib, 1)), /takes at least .* has only 8 MiB/],
    [await pack(Buffer.alloc(40 * mib, 1), 'xz'), /takes at least/],
    [gzipSync(noise).subarray(0, 2 * mib), /gzip/],
    [(await pack(noise, 'zstd')).subarray(0, 2 * mib), /zstd/],
    [(await toQcow2(noise)).subarray(0, 2 * mib), /past its own end/],
  ];
  for (const [bytes, reason] of cases) {
    expect((await write(bytes)).error).toMatch(reason);
    expect(isBlank(readAt(disk, 0, mib))).toBe(true);
  }
});

test.each(['raw', 'zstd'])('a power cut in the middle of a %s image leaves no head', async (form) => {
  const raw = randomBytes(4 * mib);
  const image = form === 'raw' ? raw : await pack(raw, form);
  const web = await webForTest((_, response) => response.write(image.subarray(0, 3 * mib)));
  const agent = await agentForTest();
  const params = agent.stepParams('deploy.write_image', { image_info: infoOf(web.url, image) });
  await agent.post({ name: 'deploy.execute_deploy_step', params }, `agent_token=${agentToken}`);
  await expect.poll(() => readAt(agent.disk, 2 * mib, 16)).toEqual(raw.subarray(2 * mib, 2 * mib + 16));
  await agent.stop();
  expect(isBlank(readAt(agent.disk, 0, 65_536))).toBe(true);
});

test('a GPT is fitted to the disk and gains the config drive; two deploys leave one boot entry', async () => {
  const path = await partitioned('label: gpt\nstart=2048,size=4M,type=uefi\n');
  await run('mkfs.vfat', ['--offset', '2048', path, '4096']);
  await run('mmd', ['-i', `${path}@@1M`, '::/EFI', '::/EFI/BOOT', '::/EFI/debian']);
  for (const name of ['BOOT/BOOTX64.EFI', 'debian/grubx64.efi', 'debian/shimx64.efi'])
    await run('mcopy', ['-i', `${path}@@1M`, diskFile(10), `::/EFI/${name}`]);
  const nvram: BootEntry[] = [{ id: '0000', label: 'UEFI PXEv4', devicePath: 'PciRoot(0x0)/MAC(525400000001,1)' }];
  const { write, disk, command, step } = await writer({ nvram });
  for (let deploys = 0; deploys < 2; deploys++) {
    expect((await write(readFileSync(path), {}, await configDrive())).error).toBeUndefined();
    expect((await command('image.install_bootloader')).command_error).toBeNull();
  }
  expect((await run('sgdisk', ['--verify', disk])).stdout).toContain('No problems found');
  expect(await tableOf(disk)).toEqual([
    [mib, 4 * mib],
    [4 * gib - 3 * mib, 2 * mib],
  ]);
  expect(await blkid(disk, 4 * gib - 3 * mib, 'LABEL')).toBe('config-2');
  expect((await command('standby.get_partition_uuids')).command_result['root uuid']).toBe(
    await blkid(path, 0, 'PTUUID'),
  );
  expect(nvram.map(({ label }) => label)).toEqual(['Wrought', 'UEFI PXEv4']);
  expect(nvram[0]!.devicePath.toLowerCase()).toContain('\\efi\\debian\\shimx64.efi');

  await step('clean', 'deploy.clean_uefi_nvram');
  expect(nvram.map(({ label }) => label)).toEqual(['UEFI PXEv4']);
});

test('an MBR keeps its boot code, and its config drive stays below 2 TiB', async () => {
  const path = await partitioned('label: dos\nstart=2048,size=4M,bootable\n');
  writeAt(path, 0, randomBytes(440));
  const { write, disk } = await writer({ disks: [{ size: 3072 * gib }] });
  expect((await write(readFileSync(path), {}, await configDrive())).error).toBeUndefined();
  expect(readAt(disk, 0, 462)).toEqual(readAt(path, 0, 462));
  expect((await tableOf(disk))[1]).toEqual([2048 * gib - 3 * mib, 2 * mib]);
});

test('a config drive with no place fails the deploy, and nothing can boot', async () => {
  const { write, disk } = await writer({ disks: [{ size: 8 * mib }] });
  const cases = { 'label: gpt\n,\n': 'no room', 'label: dos\n,1M\n,1M\n,1M\n,1M\n': 'table is full' };
  for (const [script, reason] of Object.entries(cases)) {
    expect((await write(readFileSync(await partitioned(script)), {}, await configDrive())).error).toContain(reason);
    expect(await blkid(disk, 0, 'PTTYPE')).toBe('');
  }
});

describe('a partition image', () => {
  const layout = { image_type: 'partition', root_mb: 16, swap_mb: 4, ephemeral_mb: 16, disk_label: 'gpt' };
  async function fileSystem() {
    const path = diskFile(8 * mib);
    await run('mkfs.ext4', ['-q', path]);
    return { bytes: readFileSync(path), uuid: await blkid(path, 0, 'UUID') };
  }

  test.each([512, 4096] as const)('gets its neighbours, on %i-byte sectors', async (sectorSize) => {
    const { write, disk, command, files, web } = await writer({ disks: [{ sectorSize }] });
    const root = await fileSystem();
    files[sectorSize === 512 ? '/drive' : '/drive?sector_size=4096'] = await configDrive(sectorSize);
    expect((await write(root.bytes, layout, `${web.url}/drive`)).error).toBeUndefined();
    const starts = (await tableOf(disk, sectorSize)).map(([start]) => start!);
    const types = await Promise.all(starts.map((start) => blkid(disk, start, 'TYPE')));
    expect(types).toEqual(['vfat', 'ext4', 'swap', 'vfat', 'ext4']);
    expect((await command('standby.get_partition_uuids')).command_result).toEqual({
      'root uuid': root.uuid,
      'efi system partition uuid': await blkid(disk, mib, 'UUID'),
    });
  });

  test('keeps ephemeral data through a failed and a good rebuild, and refuses another layout', async () => {
    const { write, disk } = await writer({ bootMode: 'bios' });
    const msdos = { ...layout, disk_label: 'msdos' };
    const rebuild = { ...msdos, preserve_ephemeral: true, root_mb: 32 };
    await write((await fileSystem()).bytes, msdos);
    writeAt(disk, 9 * mib, Buffer.from("the tenant's data"));
    const before = sha256(readAt(disk, mib, 16 * mib));
    const next = await fileSystem();
    expect((await write(next.bytes, { ...rebuild, ephemeral_mb: 20 })).error).toContain("can't be kept");
    expect((await write(next.bytes, { ...rebuild, os_hash_value: '00' })).error).toContain('checksum');
    expect((await write(next.bytes, rebuild)).error).toBeUndefined();
    expect(sha256(readAt(disk, mib, 16 * mib))).toBe(before);
    expect(await blkid(disk, 21 * mib, 'UUID')).toBe(next.uuid);
  });
});

test('an image for 512-byte sectors is refused on a 4K disk', async () => {
  const { write } = await writer({ disks: [{ sectorSize: 4096 }] });
  expect((await write(readFileSync(await partitioned('label: gpt\n,2M\n')))).error).toContain('4096-byte sectors');
});

test('with no hint, the image goes to the smallest own, unprotected disk of at least 4 GiB', async () => {
  const sizes = [
    { size: gib },
    { attachment: 'remote' },
    { readOnly: true },
    {},
    { size: 9 * gib },
    { size: 5 * gib },
  ] as const;
  const { step, paths } = await agentForTest({ disks: [...sizes] });
  const image = Buffer.from('image');
  const { url } = await filesForTest({ '/image': image });
  const node = { properties: { skip_block_devices: [{ serial: 'DISK3' }] } };
  await step('deploy', 'deploy.write_image', { image_info: infoOf(url, image) }, node);
  expect(paths.findIndex((path) => readAt(path, 0, 5).equals(image))).toBe(5);
});

test('the iSCSI target takes only its CHAP secret, and is gone afterwards', async () => {
  const { command, disk } = await agentForTest();
  const iqn = 'iqn.2008-10.org.openstack:test';
  const chap = { chap_username: 'conductor', chap_password: 'a-one-time-secret' };
  const target = (await command('iscsi.start_iscsi_target', { iqn, ...chap, image_info: {} })).command_result;
  expect(target.region).toEqual({ start: 0, size: 4 * gib });
  const source = join(folderForTest(), 'image');
  writeFileSync(source, randomBytes(mib));
  const write = (login: string) =>
    run('qemu-img', ['convert', '-n', '-O', 'raw', source, `iscsi://${login}127.0.0.1:${target.portal_port}/${iqn}/1`]);
  await expect(write('')).rejects.toThrow('log in');
  await expect(write('conductor%not-the-secret@')).rejects.toThrow('log in');
  await write('conductor%a-one-time-secret@');
  expect((await command('iscsi.finish_iscsi_target')).command_error).toBeNull();
  expect(sha256(readAt(disk, 0, mib))).toBe(sha256(readFileSync(source)));
  await expect(write('conductor%a-one-time-secret@')).rejects.toThrow('connect');
});
