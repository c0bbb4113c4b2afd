// Sign-in, TLS and the safe defaults, through the running service.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { Agent, request } from 'undici';
import { describe, expect, it, onTestFinished } from 'vitest';
import { run } from '../src/base/spawn.ts';
import { selfSignedCertificate } from '../src/lab/bmc/certificate.ts';
import { deploy, expectPayload, imageForTest, machineForTest, makeAvailable, operate } from './support/lab.ts';
import { folderForTest, serviceForTest, wrought } from './support/service.ts';

type Headers = Record<string, string>;

async function get(url: string, headers: Headers = {}, dispatcher?: Agent) {
  const answer = await request(url, { headers, dispatcher });
  return { status: answer.statusCode, headers: answer.headers, text: await answer.body.text() };
}

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const basic = (user: string, password: string) => ({
  authorization: `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`,
});

describe('tokens', () => {
  it('are made, used, listed and revoked beside a running service', async () => {
    const service = await serviceForTest({ set: { auth_strategy: 'token', log_level: 'debug' } });
    const command = (...args: string[]) => wrought(['token', ...args, ...service.dataFlags]);
    const create = async (...args: string[]) => (await command('create', ...args)).stdout.trimEnd();
    const nodes = (headers?: Headers) => get(`${service.url}/v1/nodes`, headers);
    const brief = await create('--role', 'reader', '--project', 'p1', '--expires-in', '1s');
    const token = await create('--role', 'admin', '--name', 'ci');

    expect(await nodes()).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': expect.stringMatching(/^Bearer/) },
    });
    expect((await nodes(bearer(`${token}x`))).status).toBe(401);
    expect((await nodes(basic('ci', token))).text).toContain('takes no passwords');
    expect((await nodes({ 'x-auth-token': token })).status).toBe(200);
    expect((await get(`${service.url}/metrics`)).status).toBe(401);
    expect((await get(`${service.url}/metrics`, bearer(token))).status).toBe(200);
    await expect.poll(async () => (await nodes(bearer(brief))).text, { interval: 200 }).toContain('is expired');

    const api = operate(service.url, { headers: bearer(token) });
    await api.call('POST', '/v1/nodes', { driver: 'fake-hardware', name: 'n1' });
    await api.drive('n1', 'manage');
    const { history } = await api.call<{ history: { user: string }[] }>('GET', '/v1/nodes/n1/history?detail=true');
    expect(history.map((event) => event.user)).toContain('ci');

    expect((await command('create', '--role', 'reader', '--name', 'ci')).stderr).toContain('already a token named ci');
    expect((await command('revoke', 'cj')).stderr).toContain('no such token');
    expect((await command('revoke', 'ci')).stdout).toContain('is revoked');
    expect(await nodes(bearer(token))).toMatchObject({ status: 401, text: expect.stringContaining('ci is revoked') });
    expect((await command('revoke', token)).stdout).toContain('already revoked');
    expect(JSON.parse((await command('list', '--json')).stdout)).toMatchObject([
      { name: null, role: 'reader', project: 'p1', state: 'expired' },
      { name: 'ci', role: 'admin', project: null, state: 'revoked' },
    ]);
    expect((await command('list')).stdout).toMatch(/ ci +admin +system +revoked +never\n/);

    const files = readdirSync(service.dataDir).filter((name) => name.startsWith('wrought.db'));
    const kept = files.map((name) => readFileSync(join(service.dataDir, name), 'latin1')).join();
    expect(kept).toContain('p1');
    expect(kept + service.log()).not.toContain(token);
  });

  it.each([
    [['--role', 'root'], 'admin, manager, member, reader, service'],
    [['--role', 'admin', '--project', ''], '1 to 255'],
    [['--role', 'admin', '--expires-in', '90'], 'a unit'],
  ])('are not made from %j', async (args, message) => {
    const result = await wrought(['token', 'create', '--data-dir', folderForTest(), ...args]);
    expect(result).toMatchObject({ status: 1, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describe('passwords', () => {
  function passwordFile(users: Record<string, string>, file = join(folderForTest(), 'htpasswd')): string {
    // Apache's htpasswd writes $2y$.
    const lines = Object.entries(users).map(([user, password]) => `${user}:$2y${hashSync(password, 4).slice(3)}\r\n`);
    writeFileSync(file, `# users\n${lines.join('')}`);
    return file;
  }

  it('follow the file as it changes', async () => {
    const file = passwordFile({ ann: 'pä:ss' });
    const set = { auth_strategy: 'http_basic', http_basic_auth_user_file: file, 'auth.max_failures': 1000 };
    const service = await serviceForTest({ set });
    const status = async (headers: Headers) => (await get(`${service.url}/v1/nodes`, headers)).status;

    expect((await get(`${service.url}/v1/nodes`)).headers['www-authenticate']).toBe('Basic realm="Baremetal API"');
    expect(await status(basic('ann', 'pä:ss'))).toBe(200);
    const malformed = ['Basic', 'Basic !', 'Digest x', 'Bearer x'].map((authorization) => ({ authorization }));
    for (const wrong of [basic('ann', ''), basic('ann', 'pä'), basic('bob', 'pä:ss'), ...malformed])
      expect(await status(wrong)).toBe(401);

    passwordFile({ ann: 'second' }, file);
    await expect.poll(() => status(basic('ann', 'second')), { interval: 200 }).toBe(200);
    expect(await status(basic('ann', 'pä:ss'))).toBe(401);
    rmSync(file);
    await expect.poll(() => status(basic('ann', 'second')), { interval: 200 }).toBe(401);
    expect(await service.stop()).toBe(0);
  });

  it('cannot be guessed at speed, while others go on working', async () => {
    const set = {
      auth_strategy: 'http_basic',
      http_basic_auth_user_file: passwordFile({ ann: 'right', bob: 'right' }),
      'auth.max_failures': 3,
      'auth.failure_window': 3600,
    };
    const service = await serviceForTest({ set });
    const signIn = (user: string, password: string, from = '192.0.2.1') =>
      get(`${service.url}/v1/nodes`, { ...basic(user, password), 'x-forwarded-for': from });
    const statuses = async (passwords: string[], user: string) =>
      (await Promise.all(passwords.map((each) => signIn(user, each))))
        .map(({ status }) => status)
        .sort((a, b) => a - b);

    expect(await statuses(Array(20).fill('right'), 'bob')).toEqual(Array(20).fill(200));
    expect((await signIn('ann', 'right')).status).toBe(200);
    expect(await statuses(['a', 'b', 'c', 'd', 'e'], 'ann')).toEqual([401, 401, 401, 429, 429]);
    const held = { status: 429, headers: { 'retry-after': expect.stringMatching(/^3\d{3}$/) } };
    expect(await signIn('ann', 'right')).toMatchObject(held);
    expect(await signIn('ann', 'right', '192.0.2.2')).toMatchObject(held);
    expect((await signIn('bob', 'right')).status).toBe(200);

    await service.stop();
    await service.start({ 'oslo_middleware.enable_proxy_headers_parsing': true });
    expect(await statuses(['a', 'b', 'c', 'd'], 'ann')).toEqual([401, 401, 401, 429]);
    expect((await signIn('ann', 'right', '192.0.2.2')).status).toBe(200);
    const forwarded = { 'x-forwarded-host': 'localhost:8443', 'x-forwarded-proto': 'https' };
    expect((await get(`${service.url}/v1`, forwarded)).text).toContain('"https://localhost:8443/v1');
  });

  it('must be bcrypt hashes', async () => {
    const file = join(folderForTest(), 'htpasswd');
    writeFileSync(file, 'ann:$apr1$salt$hash\n');
    const start = serviceForTest({ set: { auth_strategy: 'http_basic', http_basic_auth_user_file: file } });
    await expect(start).rejects.toThrow(/line 1 .*`htpasswd -B`/);
  });
});

it('keeps web pages out of both listeners, and ignores proxy headers', async () => {
  const service = await serviceForTest();
  for (const url of [`${service.url}/v1/nodes`, `${service.machinesUrl}/v1/lookup`]) {
    expect(await get(url, { host: 'example.org' })).toMatchObject({
      status: 403,
      text: expect.stringContaining('Host'),
    });
    expect((await get(url, { origin: 'https://example.org' })).status).toBe(403);
  }
  expect((await get(`${service.url}/v1/nodes`, { origin: service.url })).status).toBe(200);
  const { text } = await get(`${service.url}/v1`, { 'x-forwarded-host': 'localhost:1', 'x-forwarded-proto': 'https' });
  expect(text).toContain(`"${service.url}/v1`);
});

it('does not listen beyond loopback without sign-in', async () => {
  // No host has this address, so nothing would be opened even without the guard.
  const result = await wrought(['serve', '--data-dir', folderForTest(), '--listen', '192.0.2.1:6385']);
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining('without sign-in') });
});

describe('TLS', () => {
  async function certificate() {
    const made = await selfSignedCertificate(folderForTest());
    return { ...made, keyFile: made.path.replace(/crt$/, 'key') };
  }

  it('covers both listeners, and can demand a client certificate', async () => {
    const [server, client, stranger] = await Promise.all([certificate(), certificate(), certificate()]);
    const set = {
      'api.enable_ssl_api': true,
      'api.cert_file': server.path,
      'api.key_file': server.keyFile,
      'api.client_ca_file': client.path,
      'machines.enable_tls': true,
    };
    const service = await serviceForTest({ set });
    const showing = (own?: { key: string; cert: string }) => {
      const agent = new Agent({ connect: { ca: server.cert, key: own?.key, cert: own?.cert } });
      onTestFinished(() => agent.destroy());
      return agent;
    };

    expect((await get(`${service.url}/v1`, {}, showing(client))).text).toContain('"https://127.0.0.1:');
    const ended = /certificate required|unknown ca|other side closed|ECONNRESET|EPIPE/;
    await expect(get(`${service.url}/v1`, {}, showing())).rejects.toThrow(ended);
    await expect(get(`${service.url}/v1`, {}, showing(stranger))).rejects.toThrow(ended);
    expect(service.machinesUrl).toMatch(/^https:/);
    expect((await get(`${service.machinesUrl}/v1/nodes`, {}, showing())).status).toBe(404);
  });

  it('takes up renewed files on both listeners, and never half of a pair', async () => {
    const [old, renewed] = await Promise.all([certificate(), certificate()]);
    const names = ['-subj', '/CN=New', '-addext', 'subjectAltName=IP:127.0.0.1,DNS:new.example'];
    const { stdout: cert } = await run('openssl', ['req', '-x509', '-key', renewed.keyFile, ...names]);
    const files = { 'api.cert_file': old.path, 'api.key_file': old.keyFile };
    const service = await serviceForTest({
      set: { 'api.enable_ssl_api': true, 'machines.enable_tls': true, ...files },
    });
    async function statuses(ca: string, headers = {}) {
      const agent = new Agent({ connect: { ca } });
      onTestFinished(() => agent.destroy());
      const urls = [`${service.url}/v1`, `${service.machinesUrl}/netboot/authority.pem`];
      return Promise.all(urls.map(async (url) => (await get(url, headers, agent)).status));
    }
    expect(await statuses(old.cert)).toEqual([200, 200]);

    writeFileSync(old.path, cert);
    await expect.poll(service.log).toContain('the earlier ones stay in use');
    expect(await statuses(old.cert)).toEqual([200, 200]);

    writeFileSync(old.keyFile, renewed.key);
    await expect.poll(() => statuses(cert, { host: 'new.example' })).toEqual([200, 200]);
    await expect(statuses(old.cert)).rejects.toThrow('self-signed');
  });

  it('lets a machine deploy, with sign-in on', async () => {
    const [server, machine, image] = await Promise.all([certificate(), machineForTest(), imageForTest()]);
    const tls = { 'machines.enable_tls': true, 'machines.cert_file': server.path, 'machines.key_file': server.keyFile };
    const service = await serviceForTest({
      set: { ...tls, 'agent.require_tls': true, auth_strategy: 'token', 'conductor.automated_clean': false },
    });
    const token = (await wrought(['token', 'create', '--role', 'admin', ...service.dataFlags])).stdout.trim();
    const api = operate(service.url, { headers: bearer(token), pollMs: 100 });
    await deploy(api, await makeAvailable(api, machine), image);
    expectPayload(machine, image);
  });

  it('names the setting that is wrong', async () => {
    const [one, other] = await Promise.all([certificate(), certificate()]);
    const on = { 'api.enable_ssl_api': true, 'api.cert_file': one.path };
    await expect(serviceForTest({ set: on })).rejects.toThrow('needs api.key_file');
    await expect(serviceForTest({ set: { ...on, 'api.key_file': other.keyFile } })).rejects.toThrow('mismatch');
    await expect(serviceForTest({ set: { 'api.client_ca_file': one.path } })).rejects.toThrow(
      'needs api.enable_ssl_api',
    );
  });
});
