// A request with an Idempotency-Key is carried out once, whatever happens to its answer.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { routes } from '../../src/api/routes.ts';
import { timestamp } from '../../src/base/clock.ts';
import { createClient } from '../../src/client/index.ts';
import { prune } from '../../src/conductor/retention.ts';
import type { Receipt } from '../../src/model/receipt.ts';
import { loadSettings } from '../../src/server/settings.ts';
import type { Store } from '../../src/store/store.ts';
import { apiForSuite } from '../support/api.ts';
import { clusterForTest } from '../support/cluster.ts';
import { ask } from '../support/http.ts';
import { freePort } from '../support/ports.ts';
import { storeOf } from '../support/samples.ts';
import { serviceForTest, wrought } from '../support/service.ts';

const actions = '/wrought/v1/actions';
const keyed = (key: string) => ({ 'idempotency-key': key });
const rest = (node: string) => ({ verb: 'maintenance-on', nodes: [node] });

describe('in one process', () => {
  const api = apiForSuite();
  const count = async (path: string) => (Object.values(await api.ok('GET', path))[0] as unknown[]).length;
  const newNode = (name: string) => api.node({ name });

  async function withStore<T>(work: (store: Store) => Promise<T>) {
    const store = await storeOf(api.service());
    return work(store).finally(() => store.close());
  }
  const changeReceipts = (change: Partial<Receipt>) =>
    withStore((store) => store.transaction((tx) => tx.receipts.updateWhere({ changed: true }, change)));

  /** Passes everything on, but cuts the connection in place of the first `answers` that begin an action. */
  async function losing(answers: number) {
    const server = createServer((client) => {
      const upstream = connect(Number(new URL(api.service().url).port), '127.0.0.1');
      for (const socket of [client, upstream]) socket.on('error', () => {});
      client.on('close', () => upstream.destroy()).pipe(upstream);
      upstream.on('end', () => client.end());
      upstream.on('data', (chunk) =>
        chunk.includes('HTTP/1.1 202') && answers-- > 0 ? client.destroy() : client.write(chunk),
      );
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, left: () => answers };
  }

  it('gives a repeat the first answer, also at the same moment, and refuses another body or route', async () => {
    await newNode('a');
    const replies = await Promise.all(
      ['k1', '"k1"', 'k1'].map((key) => api.call('POST', actions, rest('a'), keyed(key))),
    );
    for (const reply of replies) expect(reply).toMatchObject({ status: 202, body: replies[0]!.body });
    expect(replies.filter(({ headers }) => headers.has('idempotent-replayed'))).toHaveLength(2);
    const other = await api.call('POST', actions, { ...rest('a'), verb: 'delete' }, keyed('k1'));
    expect(other).toMatchObject({ status: 422, fault: expect.stringContaining('needs a new key') });
    expect((await api.call('POST', '/wrought/v1/plans', rest('a'), keyed('k1'))).status).toBe(422);
    expect([await count(actions), await count('/v1/nodes')]).toEqual([1, 1]);
  });

  it('leaves the key of a refused request free, and refuses a bad key', async () => {
    expect((await api.call('POST', actions, rest('b'), keyed('k2'))).status).toBe(404);
    await newNode('b');
    expect((await api.call('POST', actions, rest('b'), keyed('k2'))).status).toBe(202);
    for (const key of ['', '""', 'k'.repeat(256), 'é'])
      expect((await api.call('POST', actions, rest('b'), keyed(key))).fault).toContain('Idempotency-Key must be');
  });

  it('replays a request that changes nothing, and a create in /v1 with its headers', async () => {
    const plan = () => api.call('POST', '/wrought/v1/plans', { verb: 'manage', nodes: ['c'] }, keyed('k3'));
    await newNode('c');
    const first = await plan();
    await api.ok('DELETE', '/v1/nodes/c');
    expect(await plan()).toMatchObject({ status: 200, body: first.body });

    // This answer is too large to keep, so it is worked out again.
    const rows = Array.from({ length: 600 }, (_, index) => ({ name: `row-${index}`, driver: 'fake-hardware' }));
    const preview = () => api.call('POST', '/wrought/v1/enrollments', { rows, dry_run: true }, keyed('large'));
    for (const reply of [await preview(), await preview()]) {
      expect(reply.body.rows).toHaveLength(600);
      expect(reply.headers.has('idempotent-replayed')).toBe(false);
    }

    const allocate = () => api.call('POST', '/v1/allocations', { resource_class: 'x' }, keyed('k4'));
    const [made, again] = [await allocate(), await allocate()];
    expect(again).toMatchObject({ status: 201, body: made.body });
    expect(again.headers.get('location')).toBe(`${api.service().url}/v1/allocations/${made.body.uuid}`);
    expect(await count('/v1/allocations')).toBe(1);
  });

  it('keeps neither a key nor an answer readable in the database', async () => {
    const rows = [{ name: 'd', driver: 'fake-hardware', 'a-heading-only-the-answer-has': '' }];
    const reply = await api.call('POST', '/wrought/v1/enrollments', { rows }, keyed('a-key-to-look-for'));
    expect(JSON.stringify(reply.body)).toContain('only-the-answer');
    const { dataDir } = api.service();
    const files = readdirSync(dataDir).filter((name) => name.startsWith('wrought.db'));
    const bytes = Buffer.concat(files.map((name) => readFileSync(join(dataDir, name))));
    expect(['fake-hardware', 'only-the-answer', 'to-look-for'].filter((text) => bytes.includes(text))).toEqual([
      'fake-hardware',
    ]);
  });

  it('does nothing twice after a crash between a change and its answer, until the key expires', async () => {
    const start = () => api.call('POST', actions, rest('a'), keyed('k5'));
    const allocate = () => api.call('POST', '/v1/allocations', { resource_class: 'y' }, keyed('k6'));
    const rows = [{ name: 'e', driver: 'fake-hardware' }];
    const enroll = () => api.call('POST', '/wrought/v1/enrollments', { rows }, keyed('k7'));
    const text = JSON.stringify({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { a: 'b' } });
    const apply = () => api.call('POST', '/wrought/v1/hosts', { files: [{ name: 's.json', text }] }, keyed('k-apply'));
    const [action, allocation] = [await start(), await allocate(), await enroll(), await apply()];
    await api.ok('DELETE', '/v1/nodes/e');
    await api.service().kill();
    await changeReceipts({ answer: null });
    await api.service().start();
    expect(await start()).toMatchObject({ status: 202, body: { uuid: action.body.uuid } });
    expect(await allocate()).toMatchObject({ status: 201, body: allocation.body });
    expect(await apply()).toMatchObject({ status: 200, body: { applied: true } });
    expect(await enroll()).toMatchObject({ status: 409, fault: expect.stringContaining('was carried out') });
    expect((await api.call('GET', '/v1/nodes/e')).status).toBe(404);

    await changeReceipts({ created_at: timestamp(Date.now() - 25 * 3_600_000) });
    expect((await start()).body.uuid).not.toBe(action.body.uuid);
    await withStore(async (store) => {
      await prune(store, loadSettings({ set: [] }, {}));
      expect(await store.receipts.count({ changed: true })).toBe(1);
    });
  });

  it('lets the client and the command line ask again for an answer that was lost', async () => {
    for (const name of ['f', 'g']) await newNode(name);
    const before = await count(actions);
    const [forClient, forCommand] = [await losing(2), await losing(1)];
    await createClient({ url: forClient.url }).actions.start({ verb: 'manage', nodes: ['f'] });
    expect(await wrought(['manage', 'g', '--url', forCommand.url])).toMatchObject({ status: 0 });
    expect([forClient.left(), forCommand.left()]).toEqual([-1, -1]);
    expect(await count(actions)).toBe(before + 2);
  });

  it('is not asked again by a client that could not connect', async () => {
    let tries = 0;
    const url = `http://127.0.0.1:${await freePort()}`;
    const client = createClient({ url, fetch: (target, init) => (tries++, fetch(target, init)) });
    await expect(client.actions.start({ verb: 'manage', nodes: ['f'] })).rejects.toThrow('Could not reach');
    expect(tries).toBe(1);
  });

  it('is in the OpenAPI document for every POST of our own that has a caller', async () => {
    const { paths } = await api.ok('GET', '/wrought/v1/openapi.json');
    const own = routes.filter(({ method, path }) => method === 'POST' && /^\/wrought\/v1\/(?!sign-in\/)/.test(path));
    expect(own.length).toBeGreaterThan(10);
    for (const { path } of own)
      expect(paths[path.replace(/:(\w+)/g, '{$1}')].post.parameters, path).toContainEqual(
        expect.objectContaining({ name: 'Idempotency-Key' }),
      );
  });
});

it('keeps each caller’s keys apart', async () => {
  const service = await serviceForTest({ set: { auth_strategy: 'token' } });
  const made: string[] = [];
  for (const name of ['alice', 'bob']) {
    const { stdout } = await wrought(['token', 'create', '--role', 'admin', '--name', name, ...service.dataFlags]);
    const headers = { ...keyed('same'), authorization: `Bearer ${stdout.trim()}` };
    made.push((await ask(service.url, 'POST', '/v1/chassis', {}, headers)).body.uuid);
  }
  expect(new Set(made).size).toBe(2);
});

it('makes one allocation of repeats that race through two processes on PostgreSQL', async () => {
  const { url } = await clusterForTest(2);
  for (let round = 0; round < 5; round++) {
    // Every other round has a name, so that the repeats also meet the first one's record.
    const body = { resource_class: 'x', name: round % 2 ? `named-${round}` : undefined };
    const replies = await Promise.all(
      [1, 2, 3, 4].map(() => ask(url, 'POST', '/v1/allocations', body, keyed(`r${round}`))),
    );
    for (const reply of replies) expect(reply).toMatchObject({ status: 201, body: { uuid: replies[0]!.body.uuid } });
  }
  expect((await ask(url, 'GET', '/v1/allocations')).body.allocations).toHaveLength(5);
});
