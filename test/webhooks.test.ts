import { createHmac, randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import type { IncomingHttpHeaders } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { type Client, createClient } from '../src/client/index.ts';
import { withStore } from '../src/server/open.ts';
import { apiForSuite } from './support/api.ts';
import { fastClock } from './support/clock.ts';
import { openPostgres } from './support/postgres.ts';
import { serviceForTest, wrought } from './support/service.ts';
import { webForTest } from './support/web.ts';

const suite = apiForSuite(() => ({ env: fastClock(5) }));
const newSecret = () => `whsec_${randomBytes(32).toString('base64')}`;
const addNodes = (client: Client, ...names: string[]) =>
  client.enroll({ rows: names.map((name) => ({ name, driver: 'fake' })) });

interface Delivery {
  headers: IncomingHttpHeaders;
  body: string;
  status: number | null;
}

/** With a status of null it never answers. */
async function receiverForTest() {
  const deliveries: Delivery[] = [];
  const state = { status: 204 as number | null };
  const { url } = await webForTest(async (request, response) => {
    const { status } = state;
    deliveries.push({ headers: request.headers, body: await text(request), status });
    if (status !== null) response.writeHead(status, { location: '/elsewhere' }).end();
  });
  const taken = () =>
    deliveries
      .filter(({ status }) => status === 204)
      .map(({ body }) => JSON.parse(body))
      .map(({ kind, data }) => data.name ?? kind);
  return { url, deliveries, state, taken };
}

function isSignedWith(secret: string, { headers, body }: Delivery) {
  const signed = `${String(headers['webhook-id'])}.${String(headers['webhook-timestamp'])}.${body}`;
  const signature = createHmac('sha256', Buffer.from(secret.slice(6), 'base64'))
    .update(signed)
    .digest('base64');
  return String(headers['webhook-signature']).split(' ').includes(`v1,${signature}`);
}

test('events arrive signed and in order, and no secret is stored or shown in the clear', async () => {
  const { url, dataDir, log } = suite.service();
  const [client, receiver] = [createClient({ url }), await receiverForTest()];
  const command = (...args: string[]) => wrought(['webhook', ...args, '--url', url], { accept: [0, 1, 2] });
  await addNodes(client, 'before');
  const secret = (
    await command('add', 'chat', `${receiver.url}/hooks/T0KEN123?key=hunter2`, '--kinds', 'node')
  ).stdout.trim();
  await addNodes(client, 'a', 'b', 'c');
  await suite.ok('DELETE', '/v1/nodes/a');
  await expect.poll(receiver.taken).toEqual(['a', 'b', 'c']);
  expect(receiver.deliveries.every((each) => isSignedWith(secret, each))).toBe(true);
  expect(Number(receiver.deliveries[0]!.headers['webhook-timestamp']) / (Date.now() / 1000)).toBeCloseTo(1, 6);

  const next = (await command('rotate', 'chat')).stdout.trim();
  await client.webhooks.test('chat');
  expect([secret, next, newSecret()].map((each) => isSignedWith(each, receiver.deliveries.at(-1)!))).toEqual([
    true,
    true,
    false,
  ]);
  receiver.state.status = 302;
  expect(await command('test', 'chat')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/302. Redirects are not followed/),
  });

  const files = readdirSync(dataDir).filter((name) => name.startsWith('wrought.db'));
  const everything = [
    (await command('list')).stdout,
    log(),
    ...files.map((name) => readFileSync(join(dataDir, name), 'latin1')),
  ].join();
  expect(everything).toContain('/hooks/******');
  for (const each of [secret.slice(6), next.slice(6), 'T0KEN123', 'hunter2']) expect(everything).not.toContain(each);
  await client.webhooks.delete('chat');
});

test('a failure is tried again with the same id, a pause holds events back, and a gap is announced', async () => {
  const client = createClient({ url: suite.service().url });
  const [down, up] = [await receiverForTest(), await receiverForTest()];
  down.state.status = 503;
  for (const [name, { url }] of Object.entries({ down, up }))
    await client.webhooks.create({ name, url, secret: newSecret(), kinds: ['node'] });
  await addNodes(client, 'd', 'e');
  await expect.poll(up.taken).toEqual(['d', 'e']);
  await expect.poll(async () => (await client.webhooks.list())[0]?.last_error).toMatch(/503/);
  down.state.status = 204;
  await expect.poll(down.taken).toEqual(['d', 'e']);
  expect(new Set(down.deliveries.map(({ headers }) => headers['webhook-id'])).size).toBe(2);

  await client.webhooks.update('down', { enabled: false });
  await addNodes(client, 'f', 'g');
  await expect.poll(up.taken).toContain('g');
  expect(down.taken()).toHaveLength(2);
  await withStore({ dataDir: suite.service().dataDir }, (store) =>
    store.transaction((tx) => tx.events.prune('9999', 1000)),
  );
  await client.webhooks.update('down', { enabled: true });
  await expect.poll(down.taken).toEqual(['d', 'e', 'reset', 'g']);
  for (const name of ['down', 'up']) await client.webhooks.delete(name);
});

test.each([
  [{ url: 'ftp://127.0.0.1/' }, /http:\/\/ or https:/],
  [{ secret: 'hunter2' }, /whsec_/],
  [{ kinds: ['nodes'] }, /one of "node"/],
  [{ name: 'a b' }, /a name/],
])('refuses %j', async (fields, message) => {
  const body = { name: 'bad', url: suite.service().url, secret: newSecret(), ...fields };
  expect(await suite.call('POST', '/wrought/v1/webhooks', body)).toMatchObject({
    status: 400,
    fault: expect.stringMatching(message),
  });
});

test('a delivery that kill -9 cuts off is repeated after the restart', async () => {
  const [service, receiver] = [await serviceForTest({ env: fastClock(5) }), await receiverForTest()];
  const client = createClient({ url: service.url });
  await client.webhooks.create({ name: 'w', url: receiver.url, secret: newSecret() });
  receiver.state.status = null;
  await addNodes(client, 'a', 'b');
  await expect.poll(() => receiver.deliveries).toHaveLength(1);
  await service.kill();
  receiver.state.status = 204;
  await service.start();
  await expect.poll(receiver.taken).toEqual(['a', 'b']);
  expect(receiver.deliveries[1]!.headers['webhook-id']).toBe(receiver.deliveries[0]!.headers['webhook-id']);
});

test('on PostgreSQL one process delivers, and another takes over when it dies', async () => {
  const postgres = await openPostgres();
  onTestFinished(() => postgres.close());
  const [database, receiver] = [await postgres.createDatabase(), await receiverForTest()];
  const set = { 'conductor.heartbeat_interval': 1, 'conductor.heartbeat_timeout': 4 };
  const first = await serviceForTest({ database, set });
  await createClient({ url: first.url }).webhooks.create({ name: 'w', url: receiver.url, secret: newSecret() });
  const second = await serviceForTest({
    database,
    set: { ...set, 'secrets.key_file': join(first.dataDir, 'secret.key') },
  });
  const client = createClient({ url: second.url });
  await addNodes(client, 'a', 'b');
  await expect.poll(receiver.taken).toEqual(['a', 'b']);
  await first.kill();
  await addNodes(client, 'c');
  await expect.poll(() => [...new Set(receiver.taken())], { timeout: 30_000 }).toEqual(['a', 'b', 'c']);
});
