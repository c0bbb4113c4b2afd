// A real OpenStack, for the tests in test/full/cloud. They run inside its network, one file at a time:
//
//   scripts/cloud up DIR glance &
//   WROUGHT_CLOUD=DIR scripts/cloud net DIR npx vitest run test/full/cloud --maxWorkers=1
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { openService, type ServiceOptions, serviceForTest } from './service.ts';

export interface Account {
  username: string;
  password: string;
  user_id: string;
  project_name: string;
  project_id: string;
}

type ServiceName = 'keystone' | 'ironic' | 'glance' | 'swift' | 'neutron' | 'cinder' | 'nova' | 'placement';

/** DIR/cloud.json. Each service adds facts of its own, such as `image` and `networks`. */
export interface CloudFacts extends Record<string, any> {
  auth_url: string;
  region: string;
  endpoints: Partial<Record<ServiceName, string>>;
  admin: Account;
  /** The user that Wrought signs in as. */
  service: Account;
  /** alice and bob, each a member of a project with the same name. */
  tenants: [Account, Account];
}

export const cloudPath = (...parts: string[]) => join(process.env.WROUGHT_CLOUD ?? '', ...parts);
export const cloudFacts = (): CloudFacts => JSON.parse(readFileSync(cloudPath('cloud.json'), 'utf8'));

/** For `describe.skipIf(lacksCloud('glance'))`. Call the other functions only in tests and hooks. */
export function lacksCloud(...services: ServiceName[]) {
  const isUp = process.env.WROUGHT_CLOUD !== undefined && existsSync(cloudPath('cloud.json'));
  if (isUp && services.every((name) => name === 'keystone' || name in cloudFacts().endpoints)) return false;
  console.warn(
    `Skipped: these tests need a cloud with ${services.join(', ')}. Run: scripts/cloud test ${services.join(' ')}`,
  );
  return true;
}

/** The settings that tie Wrought to this cloud. */
export const seatSettings = (): Record<string, string> =>
  Object.fromEntries(
    [...readFileSync(cloudPath('seat.flags'), 'utf8').matchAll(/^--set=([^=]+)=(.*)$/gm)].map(([, name, value]) => [
      name!,
      value!,
    ]),
  );

const seated = (options: ServiceOptions): ServiceOptions => ({
  listen: '127.0.0.1:6385',
  ...options,
  set: { ...seatSettings(), ...options.set },
});

/** Wrought on the port that the catalogue names, for `beforeAll`. */
export const openSeat = (options: ServiceOptions = {}) => openService(seated(options));
export const seatForTest = (options: ServiceOptions = {}) => serviceForTest(seated(options));

/** A new token for a user of the default domain. The scope is as Keystone takes it; by default the user's project. */
export async function signIn(
  account: Pick<Account, 'username' | 'password'> & Partial<Account>,
  scope: object | 'unscoped' = { project: { id: account.project_id } },
): Promise<string> {
  const user = { name: account.username, password: account.password, domain: { id: 'default' } };
  const answer = await fetch(`${cloudFacts().auth_url}/auth/tokens?nocatalog`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ auth: { identity: { methods: ['password'], password: { user } }, scope } }),
  });
  expect(answer.status, await answer.text()).toBe(201);
  return answer.headers.get('x-subject-token')!;
}

type Who = 'system' | 'admin' | 'service' | 'alice' | 'bob';
const tokens = new Map<Who, Promise<string>>();

/** One token for each, for the whole file. `system` is the admin in system scope. */
export function tokenOf(who: Who): Promise<string> {
  const { admin, service, tenants } = cloudFacts();
  const account = { system: admin, admin, service, alice: tenants[0], bob: tenants[1] }[who];
  if (!tokens.has(who)) tokens.set(who, signIn(account, who === 'system' ? { system: { all: true } } : undefined));
  return tokens.get(who)!;
}

/** Headers for `ask()`. */
export const as = async (who: Who) => ({ 'x-auth-token': await tokenOf(who) });

const urlOf = (service: ServiceName, facts = cloudFacts()) =>
  service === 'keystone'
    ? facts.auth_url
    : facts.endpoints[service]!.replace('$(project_id)s', facts.service.project_id);

/**
 * Calls a service without Wrought's client, by default as the admin. Insists on success, and returns the body.
 * The path starts after the catalogue's URL: `/v2/images`, `/v2.0/ports`, `/servers`, or Keystone's `/users`.
 */
export async function openstack(
  service: ServiceName,
  method: string,
  path: string,
  body?: unknown,
  headers: Record<string, string> = {},
): Promise<any> {
  const isBytes = Buffer.isBuffer(body);
  const answer = await fetch(urlOf(service) + path, {
    method,
    headers: {
      ...(await as(service === 'swift' ? 'service' : 'admin')),
      ...(body !== undefined && { 'content-type': isBytes ? 'application/octet-stream' : 'application/json' }),
      ...headers,
    },
    body: isBytes || body === undefined ? body : JSON.stringify(body),
  });
  const text = await answer.text();
  expect(answer.status, `${method} ${path}: ${text}`).toBeLessThan(300);
  return text && answer.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text;
}

const processNames: Partial<Record<ServiceName, string>> = {
  swift: 'swift-proxy',
  cinder: 'cinder-api',
  nova: 'nova-api',
};

/** Kills a service's API for the time of `work`, and waits until it answers again. */
export async function whileOff<T>(service: ServiceName, work: () => Promise<T>): Promise<T> {
  const file = cloudPath(`${processNames[service] ?? service}.off`);
  const answers = () =>
    fetch(urlOf(service)).then(
      async (answer) => Boolean(await answer.arrayBuffer()),
      () => false,
    );
  writeFileSync(file, '');
  try {
    await expect.poll(answers).toBe(false);
    return await work();
  } finally {
    rmSync(file);
    await expect.poll(answers, { timeout: 180_000 }).toBe(true);
  }
}
