// Sends the same requests to Ironic and to Wrought. Set DIFFERENTIAL_SEEDS=1,2,3 to try other sequences.
import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { comparable, send } from '../support/differential/answers.ts';
import { createDice } from '../support/differential/dice.ts';
import { differences, type Observed } from '../support/differential/differences.ts';
import { nextRequest, peerVersion, type Request } from '../support/differential/requests.ts';
import { collections, type World } from '../support/differential/shapes.ts';
import { lacksPeer, openPeer } from '../support/peer.ts';
import { openService, type TestService } from '../support/service.ts';

const seeds = (process.env.DIFFERENTIAL_SEEDS ?? '1').split(',').map(Number);
const requestsPerSeed = 600;
const documented = readFileSync(packagePath('docs', 'compatibility.md'), 'utf8')
  .split('\n')
  .map((row) => row.split('|')[1]?.trim());

const call = (url: string, method: string, path: string, body?: unknown) =>
  send(url, { version: peerVersion, method, path, body });

async function listAll(url: string, collection: string): Promise<any[]> {
  const { body } = await call(
    url,
    'GET',
    `/v1/${collection}?${{ allocations: '', nodes: 'detail=true&include_children=true' }[collection] ?? 'detail=true'}`,
  );
  return Object.values<any[]>(body)[0]!;
}

/** Waits for what a request has started in the background. */
async function settle(url: string, { method, path }: Request) {
  if (method === 'GET' || !/states|allocations|passthru/.test(path)) return;
  const busy = async () => {
    const { nodes } = (await call(url, 'GET', '/v1/nodes?fields=reservation,target_power_state,provision_state')).body;
    const { allocations } = (await call(url, 'GET', '/v1/allocations?state=allocating')).body;
    return [
      ...allocations,
      ...nodes.filter(
        (node: any) => node.reservation || node.target_power_state || /ing$|wait/.test(node.provision_state),
      ),
    ];
  };
  await expect.poll(busy, { interval: 20 }).toEqual([]);
}

async function empty(url: string) {
  for (const { uuid } of await listAll(url, 'nodes')) {
    await call(url, 'PUT', `/v1/nodes/${uuid}/maintenance`);
    await call(url, 'PATCH', `/v1/nodes/${uuid}`, [{ op: 'add', path: '/protected', value: false }]);
    await call(url, 'DELETE', `/v1/nodes/${uuid}`);
  }
  for (const collection of collections) {
    for (const { uuid } of await listAll(url, collection)) await call(url, 'DELETE', `/v1/${collection}/${uuid}`);
  }
}

describe.skipIf(lacksPeer())('against Ironic', () => {
  let peer: Awaited<ReturnType<typeof openPeer>>;
  let service: TestService;

  beforeAll(async () => {
    // Nothing may change a node but the requests. Ironic's own periodic writes also make SQLite fail its allocations.
    const quiet = '[conductor]\nsync_power_state_interval = 0\nheartbeat_interval = 3000\nheartbeat_timeout = 9000\n';
    peer = await openPeer(quiet);
    service = await openService({ set: { 'conductor.sync_power_state_interval': 0 } });
  });
  afterEach(async () => {
    await Promise.all([empty(peer.url), empty(service.url)]);
  });
  afterAll(async () => {
    await Promise.all([peer?.close(), service?.close()]);
  });

  test.for(seeds)('the requests of seed %i get the same answers', async (seed) => {
    const dice = createDice(seed);
    const world = Object.fromEntries(collections.map((each) => [each, new Map()])) as World;
    const statuses = new Set<number>();
    for (let count = 0; count < requestsPerSeed; count++) {
      const request = nextRequest(dice, world);
      const [theirs, ours] = await Promise.all([send(peer.url, request), send(service.url, request)]);
      await Promise.all([settle(peer.url, request), settle(service.url, request)]);
      expect(
        comparable(ours, request.version),
        `request ${count}: ${JSON.stringify({ request, theirs, ours }).slice(0, 3000)}`,
      ).toEqual(comparable(theirs, request.version));
      statuses.add(ours.status);
      if (request.method === 'GET') continue;
      for (const collection of collections) {
        world[collection] = new Map((await listAll(service.url, collection)).map((record) => [record.uuid, record]));
      }
    }
    expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 202, 204, 400, 404, 406, 409]));
  });

  test.for(differences)('differs as documented: $what', async ({ what, requests, look, ironic, wrought }) => {
    async function observe(url: string): Promise<Observed> {
      let last;
      for (const request of requests) {
        last = await send(url, request);
        if (request !== requests.at(-1)) expect(last.status, JSON.stringify(last)).toBeLessThan(300);
        await settle(url, request);
      }
      return look ? look(last!.body) : last!.status;
    }
    expect({ ironic: await observe(peer.url), wrought: await observe(service.url) }).toEqual({ ironic, wrought });
    expect(documented).toContain(what);
  });
});
