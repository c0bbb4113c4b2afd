import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { imagesForTest, nodeWith, pack, sha256, toQcow2, transform } from '../../test/support/images.ts';
import { randomImage } from '../../test/support/lab.ts';
import { folderForTest } from '../../test/support/service.ts';
import { filesForTest, webForTest } from '../../test/support/web.ts';
import { sleep } from '../base/clock.ts';
import { TransientError } from '../base/retry.ts';
import { run } from '../base/spawn.ts';
import { defaultSettings } from '../model/settings/index.ts';
import { openIso } from '../protocols/iso/index.ts';
import { accessFor } from './sources/access.ts';
import { httpSource } from './sources/http.ts';

const mib = 2 ** 20;
const randomRaw = (size: number) => randomBytes(size).fill(0, 0, 8);
const raw = Buffer.concat([randomRaw(70_144), Buffer.alloc(5 * mib), randomRaw(1024)]);
const cacheFiles = (dataDir: string) => readdirSync(join(dataDir, 'image-cache'));

async function served(bytes: Buffer, more = {}) {
  const web = await filesForTest({ '/disk.img': bytes });
  const node = () => nodeWith({ image_source: `${web.url}/disk.img`, image_checksum: sha256(bytes), ...more });
  return { node, downloads: () => web.gets('/disk.img') };
}

describe('formats', () => {
  test.each(
    ['raw', 'qcow2'].flatMap((format) => ['none', 'gzip', 'xz', 'zstd', 'bzip2'].map((packing) => [format, packing])),
  )('%s packed with %s reaches a machine as raw', async (format, packing) => {
    const plain = format === 'raw' ? raw : await toQcow2(raw);
    const { node } = await served(packing === 'none' ? plain : await pack(plain, packing), {
      image_disk_format: format,
    });
    const { images, signal, bytesFor } = imagesForTest();
    expect(await images.prepare(node(), signal)).toMatchObject({
      format: 'raw',
      virtualSize: raw.length,
      checksum: { value: sha256(raw) },
    });
    expect(sha256(await bytesFor(node()))).toBe(sha256(raw));
  });

  test('a qcow2 stays as it is on request or for lack of room, unless only qemu-img can read it', async () => {
    const qcow2 = await toQcow2(raw);
    for (const settings of [{ force_raw_images: false }, { 'pxe.image_cache_size': 2 }])
      expect(sha256(await imagesForTest(settings).bytesFor((await served(qcow2)).node()))).toBe(sha256(qcow2));
    const { node } = await served(await toQcow2(raw, '-c', '-o', 'compression_type=zstd'), {
      image_download_source: 'http',
    });
    expect(sha256(await imagesForTest({ force_raw_images: false }).bytesFor(node()))).toBe(sha256(raw));
  });

  const create = (...args: string[]) => transform(raw, 'qemu-img', 'create', ...args, 'OUT', '1M');
  const ext4 = () => transform(raw, 'mkfs.ext4', '-q', 'OUT', '4M');
  const backed = () => create('-f', 'qcow2', '-b', 'IN', '-F', 'raw');
  describe.each(['local', 'http'])('from %s', (image_download_source) => {
    test.each([
      ['refers to a backing file', backed, undefined],
      ['refers to a backing file', async () => pack(await backed(), 'zstd'), undefined],
      ['external data file', () => create('-f', 'qcow2', '-o', 'data_file=data'), undefined],
      ['declared as raw, but its content is qcow2', () => toQcow2(raw), 'raw'],
      ['declared as qcow2, but its content is raw', async () => raw, 'qcow2'],
      ['VMDK', () => create('-f', 'vmdk'), undefined],
      ['packed twice', async () => pack(await pack(raw, 'gzip'), 'xz'), undefined],
      ['web page', async () => Buffer.from('<!DOCTYPE html>Sign in'), undefined],
      ['cut short: it has 1024 bytes, but its partitions end', async () => randomImage().subarray(0, 1024), undefined],
      ['its partitions end at byte 1114112', async () => randomImage().subarray(0, mib + 512), undefined],
      ['its file system ends at byte 4194304', async () => (await ext4()).subarray(0, mib), undefined],
      ['empty', async () => Buffer.alloc(0), undefined],
    ])('refused: %s', async (reason, make, image_disk_format) => {
      const { node } = await served(await make(), { image_disk_format, image_download_source });
      await expect(imagesForTest().bytesFor(node())).rejects.toThrow(reason);
    });
  });

  test('a wrong checksum gives both values, and nothing is kept', async () => {
    const { node } = await served(raw, { image_checksum: sha256('other') });
    const { bytesFor, dataDir } = imagesForTest();
    await expect(bytesFor(node())).rejects.toThrow(`is ${sha256(raw)}, but ${sha256('other')} was expected`);
    expect(cacheFiles(dataDir)).toEqual([]);
  });

  test('a checksum may be that of the unpacked content, and one of neither is refused', async () => {
    const qcow2 = await toQcow2(raw);
    const packed = await pack(qcow2, 'gzip');
    const fetch = async (bytes: Buffer, image_checksum: string) =>
      imagesForTest().bytesFor((await served(bytes, { image_checksum })).node());
    expect(sha256(await fetch(packed, sha256(qcow2)))).toBe(sha256(raw));
    for (const bytes of [packed, packed.subarray(0, 999)])
      await expect(fetch(bytes, sha256(raw))).rejects.toThrow(`is ${sha256(bytes)}, but ${sha256(raw)} was expected`);
  });

  test('bzip2 goes through the cache, even if the machine was to fetch it', async () => {
    const { node } = await served(await pack(raw, 'bzip2'), { image_download_source: 'http' });
    expect(sha256(await imagesForTest().bytesFor(node()))).toBe(sha256(raw));
  });

  test('a qcow2 that is cut short is refused, and an image that lacks only its backup GPT is not', async () => {
    const { node } = await served((await toQcow2(raw)).subarray(0, 5 * 65_536));
    await expect(imagesForTest().bytesFor(node())).rejects.toThrow('qcow2 image is cut short');
    const trimmed = randomImage().subarray(0, -33 * 512);
    expect(sha256(await imagesForTest().bytesFor((await served(trimmed)).node()))).toBe(sha256(trimmed));
  });

  test.each(['xz', 'bzip2'])('%s data that is cut short is refused, though its checksum is right', async (packing) => {
    const { node } = await served((await pack(raw, packing)).subarray(0, 50_000));
    const oneLine = new RegExp(`Unpacking the ${packing} data failed.*$`);
    await expect(imagesForTest().bytesFor(node())).rejects.toThrow(oneLine);
  });
});

describe('the cache', () => {
  test('one download serves all, also when the first to ask gives up', async () => {
    let flow!: () => void;
    const flowing = new Promise<void>((resolve) => (flow = resolve));
    const web = await webForTest((_, response) => void flowing.then(() => response.end(raw)));
    const node = () => nodeWith({ image_source: web.url, image_checksum: sha256(raw) });
    const { images, signal } = imagesForTest();
    const quitter = new AbortController();
    const first = images.prepare(node(), quitter.signal);
    const others = Array.from({ length: 9 }, () => images.prepare(node(), signal));
    await expect.poll(() => web.requests.length).toBe(1);
    quitter.abort(new Error('gave up'));
    await expect(first).rejects.toThrow('gave up');
    flow();
    expect(new Set((await Promise.all(others)).map((image) => image.key)).size).toBe(1);
    expect(web.requests).toHaveLength(1);
  });

  test('a download that nobody waits for ends, and leaves nothing', async () => {
    const web = await webForTest((_, response) => response.write(raw));
    const { images, dataDir } = imagesForTest();
    const controller = new AbortController();
    const preparing = images.prepare(
      nodeWith({ image_source: web.url, image_checksum: sha256(raw) }),
      controller.signal,
    );
    await expect.poll(() => web.requests.length).toBe(1);
    controller.abort(new Error('aborted'));
    await expect(preparing).rejects.toThrow('aborted');
    await expect.poll(() => [web.requests[0]!.socket.destroyed, cacheFiles(dataDir)]).toEqual([true, []]);
  });

  test('the least recently used image goes first, and never one in use', async () => {
    const [a, b, c] = await Promise.all([0, 1, 2].map(() => served(randomRaw(mib))));
    const { images, signal, bytesFor } = imagesForTest({ 'pxe.image_cache_size': 2 });
    for (const each of [a, b, a, c, a, b]) await sleep(2).then(() => bytesFor(each!.node()));
    expect([a, b, c].map((each) => each!.downloads())).toEqual([1, 2, 1]);

    const held = [a!.node(), b!.node()];
    for (const node of held) await images.prepare(node, signal);
    await expect(bytesFor(c!.node())).rejects.toThrow(TransientError);
    images.release(held[1]!);
    await bytesFor(c!.node());
    await bytesFor(a!.node());
    expect(a!.downloads()).toBe(1);
  });

  test.each([
    ['packed zeros', (bytes: Buffer) => pack(bytes, 'gzip')],
    ["a qcow2's virtual size", (bytes: Buffer) => toQcow2(bytes)],
  ])('no room is made for %s', async (_, shrink) => {
    const kept = await served(randomRaw(4 * mib));
    const empty = await served(await shrink(Buffer.concat([randomRaw(1024), Buffer.alloc(7 * mib)])));
    const { bytesFor } = imagesForTest({ 'pxe.image_cache_size': 8 });
    for (const each of [kept, empty, kept]) await bytesFor(each.node());
    expect(kept.downloads()).toBe(1);
  });

  test('of two downloads that do not fit together, the later one gives way', async () => {
    const bytes = randomRaw(4 * mib);
    const finishers: (() => void)[] = [];
    const web = await webForTest((_, response) => {
      response.write(bytes.subarray(0, 3 * mib));
      finishers.push(() => response.end(bytes.subarray(3 * mib)));
    });
    const { images, signal, dataDir } = imagesForTest({ 'pxe.image_cache_size': 6 });
    const fetch = (name: string) =>
      images.prepare(nodeWith({ image_source: `${web.url}/${name}`, image_checksum: sha256(bytes) }), signal);
    const arrived = () =>
      cacheFiles(dataDir).map((name) => statSync(join(dataDir, 'image-cache', name, 'download')).size);
    const first = fetch('first');
    await expect.poll(arrived).toEqual([3 * mib]);
    const second = fetch('second').catch((error: unknown) => error);
    await expect.poll(arrived).toEqual([3 * mib, 3 * mib]);
    finishers[0]!();
    expect(await first).toMatchObject({ virtualSize: 4 * mib });
    expect(await second).toBeInstanceOf(TransientError);
  });

  test('a download or an unpacking that outgrows it stops with that reason', async () => {
    const endless = await webForTest((_, response) => {
      const more = () => response.write(raw, (error) => error || more());
      more();
    });
    const { bytesFor, dataDir } = imagesForTest({ 'pxe.image_cache_size': 3 });
    const nodes = [
      (await served(raw)).node(),
      (await served(await pack(raw, 'zstd'))).node(),
      nodeWith({ image_source: endless.url, image_checksum: sha256('') }),
    ];
    for (const node of nodes)
      await expect(bytesFor(node)).rejects.toThrow(/outgrows the image cache.*3 MiB \(pxe.image_cache_size\)/);
    expect(cacheFiles(dataDir)).toEqual([]);
  });

  test('an image outlives a restart, but not its lifetime or damage', async () => {
    const { node, downloads } = await served(raw);
    const dataDir = folderForTest();
    async function useOnce(settings = {}) {
      await sleep(2);
      const { images, bytesFor } = imagesForTest(settings, dataDir);
      expect(sha256(await bytesFor(node()))).toBe(sha256(raw));
      await images.close();
      return downloads();
    }
    expect([await useOnce(), await useOnce(), await useOnce({ 'pxe.image_cache_ttl': 0 })]).toEqual([1, 1, 2]);
    const kept = cacheFiles(dataDir);
    for (const ending of ['.image', '.json']) {
      truncateSync(join(dataDir, 'image-cache', kept.find((name) => name.endsWith(ending))!), 20);
      mkdirSync(join(dataDir, 'image-cache', `work-${process.pid}-left`));
      await useOnce();
    }
    expect([downloads(), cacheFiles(dataDir)]).toEqual([4, kept]);
  });

  test('a changed checksum file brings the new image, and another conductor refuses to swap it in mid-deploy', async () => {
    const files: Parameters<typeof filesForTest>[0] = {};
    const publish = (bytes: Buffer) =>
      Object.assign(files, {
        '/a%20b.raw': bytes,
        '/SUMS': `${createHash('sha512').update(bytes).digest('hex')} *a b.raw\r\n`,
      });
    const web = await filesForTest(files);
    const node = nodeWith({ image_source: `${web.url}/a b.raw`, image_checksum: `${web.url}/SUMS` });
    const { images, signal, bytesFor } = imagesForTest();
    const elsewhere = () => imagesForTest().images.withFile(node, old, signal, (path) => readFile(path));
    publish(raw);
    const old = await images.prepare(node, signal);
    expect(sha256(await elsewhere())).toBe(sha256(raw));
    publish(Buffer.from('newer'));
    expect(String(await bytesFor(node))).toBe('newer');
    await expect(elsewhere()).rejects.toThrow('changed at its source');
  });

  test('an image fetched with credentials is not there for someone without them', async () => {
    const web = await webForTest((request, response) =>
      response.writeHead(request.headers.authorization === `Basic ${btoa('u:right')}` ? 200 : 401).end(raw),
    );
    const as = (user: string) =>
      nodeWith({
        image_source: web.url.replace('//', `//${user}`),
        image_checksum: sha256(raw),
        image_download_source: 'http',
      });
    const { bytesFor } = imagesForTest();
    expect(await bytesFor(as('u:right@'))).toHaveLength(raw.length);
    for (const user of ['', 'u:wrong@']) await expect(bytesFor(as(user))).rejects.toThrow('401');

    const operator = {
      'deploy.image_server_auth_strategy': 'http_basic',
      'deploy.image_server_user': 'u',
      'deploy.image_server_password': 'right',
    } as const;
    expect(await imagesForTest(operator).bytesFor(as(''))).toHaveLength(raw.length);
    await expect(
      imagesForTest({ ...operator, 'deploy.image_server_auth_hosts': ['other.test'] }).bytesFor(as('')),
    ).rejects.toThrow(/401.*deploy.image_server_auth_hosts/);
  });

  test("the operator's password goes to no host and no proxy of a tenant's choice", async () => {
    // Nothing is fetched: a source's identity holds what it would send.
    async function isSent(address: string, hosts: string[], driver_info = {}) {
      const settings = {
        ...defaultSettings,
        'deploy.image_server_auth_strategy': 'http_basic',
        'deploy.image_server_user': 'u',
        'deploy.image_server_password': 'right',
        'deploy.image_server_auth_hosts': hosts,
      } as const;
      const access = await accessFor(nodeWith({}, { driver_info }), settings, '', async () => () => undefined);
      return httpSource(address, access).identity.includes(`Basic ${btoa('u:right')}`);
    }
    const proxies = { image_http_proxy: 'http://proxy.test', image_https_proxy: 'http://proxy.test' };
    expect(await isSent('https://tenant.test/x', [])).toBe(false);
    expect(await isSent('https://tenant.test/x', ['images.test'])).toBe(false);
    expect(await isSent('http://images.test/x', ['images.test'])).toBe(true);
    expect(await isSent('http://images.test/x', ['images.test'], proxies)).toBe(false);
    expect(await isSent('https://images.test/x', ['images.test'], proxies)).toBe(true);
  });

  test('a download that waits its turn says so', async () => {
    const endless = await webForTest((_, response) => response.write(raw));
    const { images, signal } = imagesForTest({ image_download_concurrency: 1 });
    const first = new AbortController();
    const blocking = images.prepare(nodeWith({ image_source: endless.url, image_checksum: sha256(raw) }), first.signal);
    await expect.poll(() => endless.requests.length).toBe(1);
    const told: string[] = [];
    const waiting = images.prepare((await served(raw)).node(), signal, (activity) => told.push(activity));
    await expect.poll(() => told).toEqual([expect.stringContaining('waits its turn')]);
    first.abort();
    await Promise.allSettled([blocking, waiting]);
    expect(told.slice(1)).toEqual([expect.stringContaining('is being fetched')]);
  });
});

test('a CD that has left the cache is fetched once for all its ranges, though its server shows no version', async () => {
  const web = await filesForTest({ '/cd': 'live' });
  const node = nodeWith({ boot_iso: `${web.url}/cd` }, { deploy_interface: 'ramdisk' });
  const { images, signal } = imagesForTest();
  const image = await imagesForTest().images.prepare(node, signal);
  for (let range = 0; range < 3; range++) await images.withFile(node, image, signal, (path) => readFile(path));
  expect(web.gets('/cd')).toBe(2);
});

test('xz data that asks for gigabytes of memory is refused', async () => {
  const packed = await pack(raw, 'xz -T1');
  // The block header's dictionary size, and its checksum.
  packed[16] = 38;
  packed.writeUInt32LE(crc32(packed.subarray(12, 20)), 20);
  await expect(imagesForTest().bytesFor((await served(packed)).node())).rejects.toThrow('Memory usage limit');
});

test('file:// reads regular files inside the allowed folders, afresh when they change', async () => {
  const root = folderForTest();
  const allowed = join(root, 'images');
  for (const folder of [allowed, `${allowed}-private`]) mkdirSync(folder);
  writeFileSync(`${allowed}-private/x`, 'private');
  symlinkSync(`${allowed}-private/x`, join(allowed, 'out'));
  symlinkSync('disk', join(allowed, 'latest'));
  await run('mkfifo', [join(allowed, 'pipe')]);
  const { bytesFor } = imagesForTest({ 'conductor.file_url_allowed_paths': [allowed] });
  const read = (path: string) => bytesFor(nodeWith({ image_source: `file://${allowed}${path}` }));
  for (const content of ['first', 'second']) {
    writeFileSync(join(allowed, 'disk'), content);
    expect(String(await read('/latest'))).toBe(content);
  }
  for (const path of ['/out', '-private/x', '-private/absent', '/%2e%2e/images-private/x'])
    await expect(read(path)).rejects.toThrow('lies outside');
  await expect(read('/pipe')).rejects.toThrow('not a regular file');
  await expect(read('/absent')).rejects.toThrow('does not exist');
});

test('a CD is fetched again only when its server shows a change', async () => {
  let version = 'one';
  const web = await webForTest((_, response) => response.writeHead(200, { etag: `"${version}"` }).end(version));
  const { bytesFor } = imagesForTest();
  const read = async () => String(await bytesFor(nodeWith({ boot_iso: web.url }, { deploy_interface: 'ramdisk' })));
  expect([await read(), await read(), web.gets('/')]).toEqual(['one', 'one', 1]);
  version = 'two';
  expect(await read()).toBe('two');
});

test("a kernel and ramdisk become a CD, on which the tenant's parameters are only text", async () => {
  const ramdisk = await pack(raw, 'gzip');
  const web = await filesForTest({ '/k': 'kernel', '/r': ramdisk });
  const info = {
    kernel: `${web.url}/k`,
    ramdisk: `${web.url}/r`,
    kernel_append_params: `ds=nocloud;s=$x a="b c" it's`,
  };
  const cd = await imagesForTest().bytesFor(nodeWith(info, { deploy_interface: 'ramdisk' }));
  const script = join(folderForTest(), 'grub.cfg');
  writeFileSync(
    script,
    await transform(cd, 'xorriso', '-osirrox', 'on', '-indev', 'IN', '-extract', '/boot/grub/grub.cfg', 'OUT'),
  );
  expect(readFileSync(script, 'utf8')).toContain(`linux /kernel 'ds=nocloud;s=$x' 'a=b c' 'it'\\''s'\n`);
  await run('grub-script-check', [script]);
  expect(sha256((await (await openIso(cd)).readFile('ramdisk'))!)).toBe(sha256(ramdisk));
});

test('an iSCSI write that waits its turn says so', async () => {
  const { images, signal } = imagesForTest({ 'iscsi.max_concurrent_writes': 1 });
  const node = (await served(raw)).node();
  const image = await images.prepare(node, signal);
  let giveUp!: (error: Error) => void;
  const noTarget = new Promise<never>((_, reject) => (giveUp = reject));
  const told: string[] = [];
  const write = () =>
    images.writeOverIscsi(
      node,
      image,
      () => noTarget,
      signal,
      (activity) => told.push(activity),
    );
  const writes = Promise.allSettled([write(), write()]);
  await expect
    .poll(() => told)
    .toEqual([expect.stringContaining('is writing'), expect.stringContaining('waits its turn')]);
  giveUp(new Error('no target'));
  await writes;
  expect(told[2]).toContain('is writing');
});
