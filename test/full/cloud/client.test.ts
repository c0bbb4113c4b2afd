// Wrought's own calls, against a real Keystone and Glance.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createServer as createTlsServer } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Outage } from '../../../src/base/retry.ts';
import { run } from '../../../src/base/spawn.ts';
import { linkTo } from '../../../src/openstack/index.ts';
import { loadSettings } from '../../../src/server/settings.ts';
import { as, cloudFacts, cloudPath, lacksCloud, openstack, seatSettings } from '../../support/cloud.ts';
import { freePort } from '../../support/ports.ts';
import { folderForTest } from '../../support/service.ts';

const context = { signal: new AbortController().signal, requestId: `req-${randomUUID()}` };

function glance(more: Record<string, string> = {}) {
  const own = Object.entries(seatSettings()).filter(([name]) => /^(glance|keystone_authtoken)\./.test(name));
  const set = [...own, ...Object.entries(more).map(([name, value]) => [`glance.${name}`, value])];
  const link = linkTo(loadSettings({ set: set.map((pair) => pair.join('=')) }, {}), 'glance');
  onTestFinished(() => link.close());
  return link;
}

const image = (link: ReturnType<typeof glance>) => link.call<any>('GET', `/images/${cloudFacts().image}`, context);

describe.skipIf(lacksCloud('glance'))('the OpenStack client', () => {
  test.each<Record<string, string>>([
    {},
    { auth_url: 'http://127.0.0.1:5000', region_name: 'RegionOne', valid_interfaces: 'public' },
    { auth_section: 'keystone_authtoken', password: 'unused' },
    { endpoint_override: 'http://127.0.0.1:9292/v1' },
  ])('finds Glance and its version with %j', async (options) => {
    expect((await image(glance(options))).body.status).toBe('active');
  });

  test('passes the request id on', async () => {
    await image(glance());
    await expect.poll(() => readFileSync(cloudPath('log/glance.log'), 'utf8')).toContain(context.requestId);
  });

  test('signs in with an application credential, and renews its token before it ends', async () => {
    const path = `/users/${cloudFacts().service.user_id}/application_credentials`;
    const wanted = {
      application_credential: { name: randomUUID(), expires_at: new Date(Date.now() + 10_000).toISOString() },
    };
    const { id, secret } = (await openstack('keystone', 'POST', path, wanted, await as('service')))
      .application_credential;
    const options = { application_credential_id: id, application_credential_secret: secret, password: '' };
    const link = glance({ auth_type: 'v3applicationcredential', ...options });
    const token = async () => (await link.access(context)).headers['x-auth-token'];
    const first = await token();
    expect((await image(link)).status).toBe(200);
    // A token ends with its credential, and no new one is given after that.
    await expect.poll(token).not.toBe(first);
  });

  test('gets a new token when its own is revoked', async () => {
    const link = glance();
    const token = (await link.access(context)).headers['x-auth-token']!;
    await openstack('keystone', 'DELETE', '/auth/tokens', undefined, {
      'x-auth-token': token,
      'x-subject-token': token,
    });
    expect((await image(link)).status).toBe(200);
    expect((await link.access(context)).headers['x-auth-token']).not.toBe(token);
  });

  test('reads every page of a list, and streams a file', async () => {
    const [link, tag] = [glance(), randomUUID()];
    const made: string[] = [];
    for (const name of ['a', 'b', 'c']) {
      const json = { name, tags: [tag], disk_format: 'raw', container_format: 'bare' };
      made.push((await link.call<any>('POST', '/images', context, { json })).body.id);
    }
    const listed = await link.list<any>('/images', 'images', context, { query: { tag, limit: 1 } });
    expect(listed.map(({ id }) => id)).toEqual(expect.arrayContaining(made));
    expect(listed).toHaveLength(3);
    const headers = { 'content-type': 'application/octet-stream' };
    await link.call('PUT', `/images/${made[0]}/file`, context, { body: 'bytes', headers });
    expect(await text((await link.open(`/images/${made[0]}/file`, context)).body)).toBe('bytes');
    for (const id of made) await link.call('DELETE', `/images/${id}`, context);
  });

  test('a refusal names the service, the request and the reason', async () => {
    const path = `/images/${randomUUID()}`;
    await expect(glance().call('GET', path, context)).rejects.toMatchObject({
      status: 404,
      message: expect.stringMatching(
        `^Glance answered 404 to GET .*${context.requestId}, its request req-.*No image found`,
      ),
    });
    expect((await glance().call('GET', path, context, { accept: [404] })).status).toBe(404);
  });

  test.each([
    [{ password: 'hunter2' }, /^Keystone answered 401 .* Check the sign-in options glance\./],
    [{ region_name: 'Mars' }, /no internal or public endpoint of type image in region Mars/],
    [{ endpoint_override: 'http://127.0.0.1:5000' }, /offers v3, but Wrought needs v2/],
  ])('%j is a lasting error', async (options, message) => {
    const error = await image(glance(options)).catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('hunter2');
    expect(error).not.toBeInstanceOf(Outage);
  });

  test('checks a certificate, and shows its own', async () => {
    const file = join(folderForTest(), 'both.pem');
    const subject = ['-subj', '/CN=glance', '-addext', 'subjectAltName=IP:127.0.0.1'];
    await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', file, '-out', file, ...subject]);
    const [pem, port] = [readFileSync(file), await freePort()];
    const front = createTlsServer({ key: pem, cert: pem, ca: pem, requestCert: true }, (socket) => {
      const back = connect(9292, '127.0.0.1');
      pipeline(socket, back, socket, () => {});
    }).listen(port, '127.0.0.1');
    onTestFinished(() => void front.close());
    const through = (options: object) => image(glance({ endpoint_override: `https://127.0.0.1:${port}`, ...options }));
    expect((await through({ cafile: file, certfile: file })).status).toBe(200);
    expect((await through({ insecure: true, certfile: file, keyfile: file })).status).toBe(200);
    await expect(through({ certfile: file })).rejects.toThrow(/^TLS to Glance failed: .*SELF_SIGNED.*glance\.cafile/);
    await expect(through({ cafile: file })).rejects.toThrow(/^TLS to Glance failed: .*CERTIFICATE_REQUIRED/);
  });

  test('a closed or a silent port is an outage', async () => {
    const port = await freePort();
    const link = glance({ endpoint_override: `http://127.0.0.1:${port}/v2` });
    await expect(image(link)).rejects.toThrow(Outage);
    await expect(image(link)).rejects.toThrow(
      new RegExp(`^Glance can't be reached: ECONNREFUSED.*${context.requestId}`),
    );
    const silent = createServer((socket) => socket.resume()).listen(port, '127.0.0.1');
    onTestFinished(() => void silent.close());
    const slow = glance({ auth_url: `http://127.0.0.1:${port}`, timeout: '0.2' });
    await expect(image(slow)).rejects.toThrow(/^Keystone did not answer within 0.2 s/);
  });
});
