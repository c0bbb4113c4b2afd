// Callers sign in through a real Keystone.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { packagePath } from '../../../src/base/package.ts';
import { barriersIn, launchBrowser, openTab } from '../../support/browser.ts';
import { fileForTest } from '../../support/cli.ts';
import {
  as,
  cloudFacts,
  cloudPath,
  lacksCloud,
  openSeat,
  openstack,
  seatForTest,
  signIn,
  whileOff,
} from '../../support/cloud.ts';
import { add, ask } from '../../support/http.ts';
import { machineForTest } from '../../support/lab.ts';
import { freePort } from '../../support/ports.ts';
import { folderForTest, type ServiceOptions, type TestService, wrought } from '../../support/service.ts';

type Headers = Record<string, string>;
const withToken = (token: string): Headers => ({ 'x-auth-token': token });
const revoke = (token: string) =>
  openstack('keystone', 'DELETE', '/auth/tokens', undefined, { ...withToken(token), 'x-subject-token': token });

async function newUser(role: string, on: string) {
  const user = { name: randomUUID(), password: 'password' };
  const { id } = (await openstack('keystone', 'POST', '/users', { user })).user;
  const [{ id: roleId }] = (await openstack('keystone', 'GET', `/roles?name=${role}`)).roles;
  await openstack('keystone', 'PUT', `${on}/users/${id}/roles/${roleId}`);
  return { username: user.name, password: user.password, user_id: id };
}

/** An application credential of alice's, and a token from it. */
async function credential(more: object = {}) {
  const path = `/users/${cloudFacts().tenants[0].user_id}/application_credentials`;
  const wanted = { application_credential: { name: randomUUID(), ...more } };
  const { id, secret } = (await openstack('keystone', 'POST', path, wanted, await as('alice'))).application_credential;
  const identity = { methods: ['application_credential'], application_credential: { id, secret } };
  const answer = await fetch(`${cloudFacts().auth_url}/auth/tokens`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ auth: { identity } }),
  });
  return { id, secret, headers: withToken(answer.headers.get('x-subject-token')!) };
}

const another = async (options: ServiceOptions) => seatForTest({ listen: `127.0.0.1:${await freePort()}`, ...options });

describe.skipIf(lacksCloud('keystone'))('auth_strategy=keystone', () => {
  let service: TestService;
  const call = (headers: Headers, method: string, path: string, body?: unknown) =>
    ask(service.url, method, path, body, headers);
  const status = async (headers: Headers, path = '/v1/nodes') => (await call(headers, 'GET', path)).status;
  const names = async (headers: Headers, url = service.url) =>
    (await ask(url, 'GET', '/v1/nodes', undefined, headers)).body.nodes.map((node: any) => node.name);

  beforeAll(async () => {
    service = await openSeat({ set: { 'keystone_authtoken.token_cache_time': 1, 'conductor.automated_clean': false } });
    const [alice, bob] = cloudFacts().tenants;
    for (const node of [{ name: 'owned', owner: alice.project_id, lessee: bob.project_id }, { name: 'free' }])
      await call(await as('system'), 'POST', '/v1/nodes', { driver: 'fake-hardware', ...node });
  });
  afterAll(() => service?.close());

  test('a caller without a good token is sent to Keystone, however often', async () => {
    for (const headers of [
      {},
      withToken('a b'),
      withToken('a'.repeat(9000)),
      ...Array<Headers>(12).fill(withToken('gAAAAAB')),
    ]) {
      const reply = await call(headers, 'GET', '/v1/nodes');
      expect([reply.status, reply.headers.get('www-authenticate')]).toEqual([
        401,
        `Keystone uri="${cloudFacts().auth_url}"`,
      ]);
    }
    expect(await status({}, '/v1')).toBe(200);
  });

  test('each scope and role sees its own', async () => {
    expect(await names(await as('system'))).toEqual(['owned', 'free']);
    expect(await names(await as('service'))).toEqual(['owned', 'free']);
    expect(await names(await as('admin'))).toEqual([]);
    expect(await names(await as('alice'))).toEqual(['owned']);
    expect(await status(await as('alice'), '/v1/nodes/free')).toBe(404);
    expect((await call(await as('bob'), 'GET', '/v1/nodes/owned')).body.driver_info.content).toContain('Redacted');
    expect((await call(await as('bob'), 'PUT', '/v1/nodes/owned/maintenance', {})).status).toBe(403);
    expect((await call(await as('service'), 'DELETE', '/v1/nodes/free')).status).toBe(403);
    const reader = withToken(await signIn(await newUser('reader', '/system'), { system: { all: true } }));
    expect(await names(reader)).toEqual(['owned', 'free']);
    expect((await call(reader, 'PATCH', '/v1/nodes/free', [add('/extra/a', 1)])).status).toBe(403);
    // A missing right is reported before a bad value, as Ironic's conformance suite expects.
    const badPower = async (headers: Headers) =>
      (await call(headers, 'PUT', '/v1/nodes/free/states/power', { target: 'off' })).status;
    expect([await badPower(reader), await badPower(await as('alice')), await badPower(await as('system'))]).toEqual([
      403, 404, 400,
    ]);
    const ofDomain = await newUser('admin', '/domains/default');
    for (const scope of [{ domain: { id: 'default' } }, 'unscoped' as const])
      expect(await status(withToken(await signIn(ofDomain, scope)))).toBe(403);
  });

  test("Nova's user deploys any node, and the instance's project leases it until the end", async () => {
    const nova = await as('service');
    async function move(target: string, provision_state: string) {
      expect((await call(nova, 'PUT', '/v1/nodes/free/states/provision', { target })).status).toBe(202);
      await expect
        .poll(async () => (await call(nova, 'GET', '/v1/nodes/free')).body)
        .toMatchObject({ provision_state });
    }
    await move('manage', 'manageable');
    await move('provide', 'available');
    await call(nova, 'PATCH', '/v1/nodes/free', [add('/instance_info/project_id', cloudFacts().tenants[1].project_id)]);
    await move('active', 'active');
    expect(await names(await as('bob'))).toEqual(['owned', 'free']);
    await move('deleted', 'available');
    expect(await names(await as('bob'))).toEqual(['owned']);
    // A bulk action goes on in the background with the same rights.
    const asNova = { WROUGHT_URL: service.url, WROUGHT_TOKEN: nova['x-auth-token'] };
    await wrought(['power', 'on', 'free', '--yes'], { env: asNova, accept: [0] });
    expect((await call(nova, 'GET', '/v1/nodes/free')).body.power_state).toBe('power on');
  });

  test('a token ends with its revocation, or with its user', async () => {
    const project_id = cloudFacts().tenants[0].project_id;
    const user = { ...(await newUser('reader', `/projects/${project_id}`)), project_id };
    const [first, second] = [await signIn(user), await signIn(user)];
    expect([await status(withToken(first)), await status(withToken(second))]).toEqual([200, 200]);
    await revoke(first);
    await expect.poll(() => status(withToken(first))).toBe(401);
    await openstack('keystone', 'PATCH', `/users/${user.user_id}`, { user: { enabled: false } });
    await expect.poll(() => status(withToken(second))).toBe(401);
    expect(service.log()).not.toContain(first);
  });

  test('a cached token ends at its expiry, unless a service vouches for it', async () => {
    const { url } = await another({});
    const status = async (headers: Headers) => (await ask(url, 'GET', '/v1/nodes', undefined, headers)).status;
    const { headers } = await credential({ expires_at: new Date(Date.now() + 4000).toISOString() });
    expect(await status(headers)).toBe(200);
    await expect.poll(() => status(headers)).toBe(401);
    const vouched = async (who: 'service' | 'bob') => ({
      ...headers,
      'x-service-token': (await as(who))['x-auth-token'],
    });
    expect(await status(await vouched('service'))).toBe(200);
    // This service has not seen the token.
    expect(await names(await vouched('service'))).toEqual(['owned']);
    expect(await status(await vouched('bob'))).toBe(401);
    expect(await status(headers)).toBe(401);
    expect(await status({ ...(await as('alice')), 'x-service-token': 'gAAAAAB' })).toBe(401);
  });

  test("an application credential's access rules hold", async () => {
    const access_rules = [
      { service: 'baremetal', method: 'GET', path: '/v1/nodes/*' },
      { service: 'compute', method: 'GET', path: '/v1/ports' },
    ];
    const { headers } = await credential({ access_rules });
    expect(await status(headers, '/v1/nodes/owned?fields=name')).toBe(200);
    for (const path of ['/v1/nodes/owned/ports', '/v1/ports', '/wrought/v1/events?follow=false'])
      expect(await status(headers, path)).toBe(401);
    expect((await call(headers, 'PATCH', '/v1/nodes/owned', [])).status).toBe(401);
  });

  test("a tenant's events are its own, and its console closes when its token is revoked", async () => {
    const events = await fetch(`${service.url}/wrought/v1/events`, { headers: await as('alice') });
    for (const node of ['free', 'owned']) await call(await as('system'), 'PUT', `/v1/nodes/${node}/maintenance`, {});
    let seen = '';
    for await (const chunk of events.body!) if ((seen += Buffer.from(chunk).toString()).includes('"owned"')) break;
    expect(seen).not.toContain('"free"');

    const { driver, driver_info } = (await machineForTest()).node;
    const owner = cloudFacts().tenants[0].project_id;
    const { uuid } = (await call(await as('system'), 'POST', '/v1/nodes', { driver, driver_info, owner })).body;
    onTestFinished(async () => {
      await call(await as('system'), 'DELETE', `/v1/nodes/${uuid}`);
    });
    for (const account of [cloudFacts().tenants[0], cloudFacts().service]) {
      const token = await signIn(account);
      const { ticket } = (await call(withToken(token), 'POST', `/wrought/v1/nodes/${uuid}/console-tickets`)).body;
      const socket = new WebSocket(`ws://127.0.0.1:6385/wrought/v1/nodes/${uuid}/console?ticket=${ticket}`);
      let ending = '';
      socket.on('message', (bytes: Buffer, binary) => binary || (ending = String(bytes)));
      await once(socket, 'open');
      await revoke(token);
      await expect.poll(() => ending).toBe(`The token of ${account.username} was revoked.`);
    }
  });

  test('policy.yaml beside the settings is honoured, also after a change, or refused by the rule', async () => {
    const folder = folderForTest();
    const [config, policy] = [join(folder, 'wrought.toml'), join(folder, 'policy.yaml')];
    writeFileSync(config, '');
    writeFileSync(policy, '"baremetal:node:get": "http://policy.example.org"');
    await expect(another({ config })).rejects.toThrow(`The rule "baremetal:node:get" in ${policy} can't be honoured`);
    writeFileSync(policy, 'alices: project_name:alice\n"baremetal:node:list_all": rule:alices or system_scope:all');
    const { url, log } = await another({ config });
    await ask(url, 'POST', '/v1/nodes', { driver: 'fake-hardware', name: 'a' }, await as('system'));
    expect([await names(await as('alice'), url), await names(await as('bob'), url)]).toEqual([['a'], []]);
    writeFileSync(policy, '"baremetal:node:delete": "!"\n"baremetal:node:create": "role:member"');
    await expect.poll(async () => names(await as('alice'), url)).toEqual([]);
    const hosts = await ask(url, 'POST', '/wrought/v1/hosts', { files: [{ name: 'a', text: '' }] }, await as('alice'));
    expect(hosts.fault).toBe('Declared hosts need system scope.');
    writeFileSync(policy, '"baremetal:node:delete": "role:admin or"');
    await expect.poll(log).toContain('The earlier policy stays in force');
    expect((await ask(url, 'DELETE', '/v1/nodes/a', undefined, await as('system'))).fault).toContain(
      "This site's policy",
    );
  });

  test('the command line signs in from clouds.yaml and from variables', async () => {
    async function listed(env: Record<string, string>, ...flags: string[]) {
      const { stdout, stderr } = await wrought(['get', 'nodes', '--json', ...flags], { env, accept: [0, 2] });
      return stdout ? JSON.parse(stdout).map((node: any) => node.name) : stderr;
    }
    const OS_AUTH_URL = cloudFacts().auth_url;
    const user = { OS_AUTH_URL, OS_USERNAME: 'alice', OS_PASSWORD: 'password', OS_USER_DOMAIN_NAME: 'Default' };
    const project = { OS_PROJECT_NAME: 'alice', OS_PROJECT_DOMAIN_ID: 'default' };
    const { id, secret } = await credential();
    const auth = { auth_url: OS_AUTH_URL, application_credential_id: id, application_credential_secret: secret };
    const file = fileForTest(
      'clouds.yaml',
      JSON.stringify({ clouds: { a: { auth_type: 'v3applicationcredential', auth } } }),
    );
    const OS_TOKEN = (await as('alice'))['x-auth-token'];
    expect(await listed({ OS_CLIENT_CONFIG_FILE: cloudPath('clouds.yaml') }, '--os-cloud', 'system')).toHaveLength(2);
    expect(await listed({ OS_CLIENT_CONFIG_FILE: file, OS_CLOUD: 'a' })).toEqual(['owned']);
    expect(await listed({ ...user, ...project }, '--url', service.url)).toEqual(['owned']);
    expect(await listed({ OS_AUTH_URL, OS_AUTH_TYPE: 'token', OS_TOKEN, ...project })).toEqual(['owned']);
    expect(await listed({ ...user, ...project, OS_PASSWORD: 'wrong' })).toContain('Keystone answered 401');
  });

  test("the manual's settings work, and the doctor calls each service", async () => {
    const [, example] = /```toml\n([^`]*)/.exec(readFileSync(packagePath('docs', 'openstack.md'), 'utf8'))!;
    const ours = example!.replace(/https:[^"]*/, cloudFacts().auth_url);
    async function doctor(password: string) {
      const config = fileForTest('wrought.toml', ours.replace('PASSWORD', password));
      return (await wrought(['doctor', '--config', config, '--data-dir', folderForTest()])).stdout;
    }
    expect(await doctor('password')).toMatch(/keystone_authtoken +passed/);
    expect(await doctor('typo')).toMatch(/glance +failed +Keystone answered 401/);
  });

  test('the web page signs in, and asks a user with several scopes for one', async () => {
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const { page, button, field, sees } = await openTab(browser);
    async function enter(username: string, password = 'password') {
      await field('User name').fill(username);
      await field('Password').fill(password);
      await button('Sign in').click();
    }
    await page.goto(`${service.url}/ui/`);
    await enter('alice', 'wrong');
    await sees('Keystone refuses this user name');
    await enter('alice');
    await sees('owned');
    expect(await page.evaluate('sessionStorage.getItem("wrought.credentials")')).not.toContain('password');
    await button('Sign out').click();
    await enter('admin');
    await field('Work in').selectOption('The whole system');
    if (process.env.WROUGHT_PICTURES)
      await page.screenshot({ path: join(process.env.WROUGHT_PICTURES, 'keystone.png') });
    expect(await barriersIn(page)).toEqual([]);
    await button('Sign in').click();
    await sees('of the system');
  });

  test('with Keystone down, callers get 503 once their token has left the cache', async () => {
    const requestId = `req-${randomUUID()}`;
    const headers = { ...(await as('system')), 'x-openstack-request-id': requestId };
    await whileOff('keystone', async () => {
      await expect.poll(() => status(headers)).toBe(503);
      expect((await call(headers, 'GET', '/v1/nodes')).fault).toMatch(new RegExp(`^Keystone .*${requestId}`));
      expect(await status(withToken('gAAAAAB'))).toBe(503);
      expect(await status({})).toBe(401);
    });
    expect(await status(headers)).toBe(200);
  });
});
