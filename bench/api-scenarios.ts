// What clients do all day, through the public API alone. Every answer is checked, so a wrong one can't be a quick one.
import assert from 'node:assert/strict';
import { sleep } from '../src/base/clock.ts';
import type { JsonObject } from '../src/base/json.ts';
import { ApiRefused } from '../src/lab/operator.ts';
import { forEach, listAll, send } from './client.ts';
import { familyCpuSeconds } from './processes.ts';
import { secondsOf } from './row.ts';
import type { Service } from './services.ts';

export interface Timing {
  perSecond: number;
  cpuMsEach: number;
}

interface ShownNode extends JsonObject {
  uuid: string;
  properties: JsonObject;
  driver_info: JsonObject;
  extra: JsonObject;
}

const clients = 16;
const mostTries = 100;
const longestStallMs = 60_000;
const upTo = (count: number): number[] => Array.from({ length: count }, (_, i) => i);

const serverOf = (i: number, resource_class: string): JsonObject => ({
  name: `server-${i}`,
  driver: 'fake-hardware',
  deploy_interface: 'fake',
  network_interface: 'noop',
  resource_class,
  description: `Server ${i} in hall 2`,
  driver_info: {
    redfish_address: `https://bmc${i}.invalid`,
    redfish_system_id: '/redfish/v1/Systems/System.Embedded.1',
    redfish_username: 'operator',
    redfish_password: `secret of ${i}`,
  },
  properties: {
    vendor: 'Example',
    cpu_arch: 'x86_64',
    cpus: 96,
    memory_mb: 393_216,
    local_gb: 893,
    root_device: { wwn: `0x5000${i}` },
    capabilities: 'boot_mode:uefi,secure_boot:false,cpu_vt:true,cpu_txt:true',
  },
  extra: { hall: 2, rack: `rack-${Math.floor(i / 40)}`, order: `2026-${i}` },
});

const macOf = (number: number): string => `52:54${number.toString(16).padStart(8, '0').replace(/../g, ':$&')}`;

/** The service must be empty. `seconds` is the time for each scenario that repeats. */
export async function runScenarios(
  service: Service,
  { nodes, seconds }: { nodes: number; seconds: number },
): Promise<{ timings: Map<string, Timing>; faults: number }> {
  const timings = new Map<string, Timing>();
  let faults = 0;

  /** A client would try again after these answers. So does this, and counts them. */
  async function call(method: string, path: string, body?: object): Promise<ShownNode> {
    for (let tries = 1; ; tries++) {
      try {
        return JSON.parse(String(await send(method, `${service.url}/v1/${path}`, body)) || '{}') as ShownNode;
      } catch (error) {
        if (!(error instanceof ApiRefused && [409, 500, 503].includes(error.status)) || tries === mostTries)
          throw error;
        faults++;
        await sleep(50 * tries);
      }
    }
  }

  /** `work` yields how many things it did. */
  async function time(name: string, work: () => Promise<number>): Promise<void> {
    const cpu = familyCpuSeconds(service.pid());
    let count = 0;
    const took = await secondsOf(async () => (count = await work()));
    timings.set(name, { perSecond: count / took, cpuMsEach: ((familyCpuSeconds(service.pid()) - cpu) * 1000) / count });
  }

  const repeat = (name: string, atOnce: number, once: (turn: number, client: number) => Promise<void>): Promise<void> =>
    time(name, async () => {
      const end = performance.now() + seconds * 1000;
      let turns = 0;
      await forEach(upTo(atOnce), async (client) => {
        while (performance.now() < end) await once(turns++, client);
      });
      return turns;
    });

  /** Yields the list once all are finished, or once none has finished for a minute. */
  async function awaitAll(
    kind: string,
    query: string,
    isFinished: (item: JsonObject) => boolean,
  ): Promise<JsonObject[]> {
    for (let most = -1, progressAt = 0; ; ) {
      const asked = performance.now();
      const items = await listAll<JsonObject>(service, kind, query);
      const finished = items.filter(isFinished).length;
      if (finished > most) [most, progressAt] = [finished, asked];
      if (finished === items.length || asked - progressAt > longestStallMs) return items;
      // Looking must not be most of the load.
      await sleep(Math.max(10, performance.now() - asked));
    }
  }

  const busy = Math.min(200, Math.floor(nodes / 2));
  const classes = upTo(nodes).map((i) => (i < busy ? 'busy' : i % 10 === 0 ? 'rare' : 'plain'));
  let uuids: string[] = [];

  await time('enroll a node with two ports', async () => {
    uuids = await forEach([...classes.entries()], async ([i, resourceClass]) => {
      const { uuid } = await call('POST', 'nodes', serverOf(i, resourceClass));
      for (const port of [2 * i, 2 * i + 1]) await call('POST', 'ports', { node_uuid: uuid, address: macOf(port) });
      return uuid;
    });
    return nodes;
  });
  assert.equal((await listAll(service, 'ports', 'fields=uuid')).length, 2 * nodes);

  await repeat('get a node', clients, async (turn) => {
    const { name, driver_info } = await call('GET', `nodes/${uuids[turn % nodes]}`);
    assert.equal(name, `server-${turn % nodes}`);
    assert.equal(driver_info.redfish_password, '******');
  });

  await repeat('patch a node', clients, async (turn, client) => {
    // No two clients share a node: Ironic would answer 409.
    const uuid = uuids[client + clients * (turn % Math.floor(nodes / clients))];
    const { extra } = await call('PATCH', `nodes/${uuid}`, [{ op: 'add', path: '/extra/count', value: turn }]);
    assert.equal(extra.count, turn);
  });

  const list = (name: string, query: string, count: number, isRight: (node: ShownNode) => boolean): Promise<void> =>
    repeat(name, 1, async () => {
      const found = await listAll<ShownNode>(service, 'nodes', `${query}&limit=1000`);
      assert.deepEqual([found.length, new Set(found.filter(isRight).map(({ uuid }) => uuid)).size], [count, count]);
    });
  await list('list all in detail', 'detail=true', nodes, ({ properties }) => properties.cpus === 96);
  await list(
    'list five fields of all',
    'fields=uuid,name,resource_class,provision_state,power_state',
    nodes,
    (node) => Object.hasOwn(node, 'power_state') && !Object.hasOwn(node, 'extra'),
  );
  await list(
    'list by filter, in detail',
    'detail=true&provision_state=enroll&resource_class=rare',
    classes.filter((name) => name === 'rare').length,
    (node) => node.resource_class === 'rare',
  );

  async function change(kind: 'provision' | 'power', targets: [target: string, state: string][]): Promise<number> {
    for (const [target, state] of targets) {
      await forEach(uuids.slice(0, busy), (uuid) => call('PUT', `nodes/${uuid}/states/${kind}`, { target }));
      const isThere = (node: JsonObject): boolean => node[`${kind}_state`] === state && !node[`target_${kind}_state`];
      const query = `resource_class=busy&fields=uuid,last_error,${kind}_state,target_${kind}_state`;
      assert.equal((await awaitAll('nodes', query, isThere)).filter(isThere).length, busy, target);
    }
    return busy;
  }
  await time('manage, provide, deploy and undeploy', () =>
    change('provision', [
      ['manage', 'manageable'],
      ['provide', 'available'],
      ['active', 'active'],
      ['deleted', 'available'],
    ]),
  );
  await time('power off', () => change('power', [['power off', 'power off']]));

  await time('allocate', async () => {
    const asked = await forEach(upTo(busy / 2), () => call('POST', 'allocations', { resource_class: 'busy' }));
    const made = await awaitAll('allocations', 'fields=uuid,state,node_uuid', ({ state }) => state !== 'allocating');
    const given = made.filter(({ state }) => state === 'active').map(({ node_uuid }) => node_uuid);
    assert.equal(new Set(given).size, given.length, 'A node was given twice.');
    faults += asked.length - given.length;
    return given.length;
  });
  return { timings, faults };
}
