import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { expect, onTestFinished, test } from 'vitest';
import { imagesForTest, nodeWith, pack, sha256 } from '../../../test/support/images.ts';
import { freePort } from '../../../test/support/ports.ts';
import { folderForTest } from '../../../test/support/service.ts';
import { webForTest } from '../../../test/support/web.ts';

const authorization = `Basic ${btoa('user:right')}`;
const manifestType = 'application/vnd.oci.image.manifest.v1+json';
const describeBlob = (bytes: Buffer, mediaType: string) => ({
  mediaType,
  size: bytes.length,
  digest: `sha256:${sha256(bytes)}`,
});

/** Debian's registry, with a password. */
async function registryForTest() {
  const folder = folderForTest();
  const host = `127.0.0.1:${await freePort()}`;
  writeFileSync(join(folder, 'users'), `user:${hashSync('right', 4)}\n`);
  const config = {
    version: 0.1,
    storage: { filesystem: { rootdirectory: folder } },
    http: { addr: host },
    auth: { htpasswd: { realm: 'test', path: join(folder, 'users') } },
  };
  writeFileSync(join(folder, 'config.yml'), JSON.stringify(config));
  const child = spawn('docker-registry', ['serve', join(folder, 'config.yml')], { stdio: 'ignore' });
  await once(child, 'spawn');
  onTestFinished(async () => {
    if (child.kill('SIGKILL')) await once(child, 'close');
  });
  await expect.poll(async () => (await fetch(`http://${host}/v2/`)).status).toBe(401);

  async function send(method: string, path: string, body?: Buffer, type = 'application/octet-stream') {
    const answer = await fetch(new URL(path, `http://${host}/v2/os/disk/`), {
      method,
      body,
      headers: { authorization, 'content-type': type },
    });
    expect(answer.ok, await answer.text()).toBe(true);
    return answer;
  }
  async function pushBlob(bytes: Buffer, mediaType: string) {
    const location = (await send('POST', 'blobs/uploads/')).headers.get('location');
    await send('PUT', `${location}&digest=sha256:${sha256(bytes)}`, bytes);
    return describeBlob(bytes, mediaType);
  }
  async function pushManifest(tag: string, mediaType: string, fields: object) {
    const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType, ...fields }));
    await send('PUT', `manifests/${tag}`, bytes, mediaType);
    return describeBlob(bytes, mediaType);
  }
  async function push(tag: string, ...files: Buffer[]) {
    const layers = await Promise.all(files.map((bytes) => pushBlob(bytes, 'application/octet-stream')));
    return pushManifest(tag, manifestType, {
      config: await pushBlob(Buffer.from('{}'), 'application/vnd.oci.image.config.v1+json'),
      layers,
    });
  }
  return { host, push, pushManifest };
}

test('images come from a registry by tag, digest or index, to those who have its password', async () => {
  const { host, push, pushManifest } = await registryForTest();
  const [one, two] = [0, 1].map(() => Buffer.from(randomBytes(5000).toString('hex'))) as [Buffer, Buffer];
  const { bytesFor } = imagesForTest();
  const pull = (reference: string, image_pull_secret: string | null = 'user:right', properties = {}) =>
    bytesFor(nodeWith({ image_source: `oci://${host}/os/disk${reference}`, image_pull_secret }, { properties }));

  const first = await push('latest', await pack(one, 'zstd'));
  expect(await pull('')).toEqual(one);
  const second = await push('latest', two);
  expect(await pull(':latest', btoa('user:right'))).toEqual(two);
  expect(await pull(`@${first.digest}`)).toEqual(one);

  const entry = (manifest: object, architecture: string, disktype: string) => ({
    ...manifest,
    platform: { architecture, os: 'linux' },
    annotations: { disktype },
  });
  const manifests = [entry(second, 'amd64', 'hyperv'), entry(first, 'amd64', 'raw'), entry(second, 'arm64', 'raw')];
  await pushManifest('all', 'application/vnd.oci.image.index.v1+json', { manifests });
  expect(await pull(':all')).toEqual(one);
  expect(await pull(':all', undefined, { cpu_arch: 'aarch64' })).toEqual(two);
  await expect(pull(':all', undefined, { cpu_arch: 's390x' })).rejects.toThrow(
    'no single raw or qcow2 disk image for s390x',
  );

  await push('container', one, two);
  await expect(pull(':container')).rejects.toThrow('has 2 layers');
  await expect(pull(':absent')).rejects.toThrow('404');
  await expect(pull('', null)).rejects.toThrow('image_pull_secret');
  await expect(pull('', 'user:wrong')).rejects.toThrow('401');

  const config = join(folderForTest(), 'config.json');
  writeFileSync(config, JSON.stringify({ auths: { [host]: { auth: btoa('user:right') } } }));
  expect(
    await imagesForTest({ 'oci.authentication_config': config }).bytesFor(
      nodeWith({ image_source: `oci://${host}/os/disk` }),
    ),
  ).toEqual(two);
});

test('a registry may ask for a token, and send its blobs from elsewhere, where they are verified', async () => {
  const image = Buffer.from('the image');
  let stored = Buffer.from('not the image');
  const storage = await webForTest((_, response) => response.end(stored));
  const tokens = await webForTest((request, response) =>
    response.end(JSON.stringify({ token: request.headers.authorization === authorization ? 'good' : 'bad' })),
  );
  const registry = await webForTest(({ url, headers }, response) => {
    if (headers.authorization !== 'Bearer good')
      response.writeHead(401, { 'www-authenticate': `Bearer realm="${tokens.url}/t",service="s"` }).end();
    else if (url!.includes('/blobs/')) response.writeHead(307, { location: storage.url }).end();
    else response.end(JSON.stringify({ layers: [describeBlob(image, 'x')] }));
  });
  const pull = (version = '') =>
    imagesForTest().bytesFor(
      nodeWith({ image_source: `oci://127.0.0.1:${registry.port}/os${version}`, image_pull_secret: 'user:right' }),
    );
  await expect(pull()).rejects.toThrow(`${sha256(image)} was expected`);
  stored = image;
  expect(await pull()).toEqual(image);
  await expect(pull(`@sha256:${sha256('other')}`)).rejects.toThrow('does not have the digest');
  expect(tokens.requests[0]!.url).toBe('/t?service=s&scope=repository%3Aos%3Apull');
  expect(storage.requests.map((each) => each.headers.authorization)).toEqual([undefined, undefined]);
});
