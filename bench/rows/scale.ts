import { randomInt } from 'node:crypto';
import { sleep } from '../../src/base/clock.ts';
import { listNodes, send } from '../client.ts';
import { type Fleet, seedFleets, uuidOf, withStoreOf } from '../fleets.ts';
import { cpuSeconds, pssMib } from '../processes.ts';
import { type Figure, type Row, type Scope, secondsOf, withScope } from '../row.ts';
import { type Service, startWrought, type WroughtOptions } from '../services.ts';
import { median } from '../table.ts';

/** `grows` marks what may cost as much more as the fleet is larger. */
type Cost = { work: string; unit: string; value: number; grows?: true };

/** The median time of one client's calls, in ms. The first half only warms up. */
async function msOf(calls: number, call: () => Promise<unknown>): Promise<number> {
  const timings: number[] = [];
  while (timings.length < calls) timings.push((await secondsOf(call)) * 1000);
  return median(timings.slice(calls >> 1));
}

/** It ends in good order: a conductor that was killed would keep its share of power sync for some seconds. */
async function serve(scope: Scope, fleet: Fleet, set: WroughtOptions['set']): Promise<Service> {
  const service = await startWrought(scope, { ...fleet, set });
  scope.defer(() => service.stop('SIGTERM'));
  return service;
}

async function apiCosts(scope: Scope, fleet: Fleet): Promise<Cost[]> {
  const service = await serve(scope, fleet, { 'conductor.sync_power_state_interval': 0 });
  const nodes = `${service.url}/v1/nodes`;
  const anyNode = (): string => `${nodes}/${uuidOf(randomInt(fleet.size))}`;
  const page = (query: string) => () =>
    send('GET', `${nodes}?detail=true&limit=50&marker=${uuidOf(randomInt(fleet.size / 4))}${query}`);
  const patch = () => send('PATCH', anyNode(), [{ op: 'add', path: '/extra/turn', value: randomInt(2 ** 40) }]);
  async function wholeList(): Promise<void> {
    const { length } = await listNodes(service, 'fields=uuid,name,power_state,provision_state,resource_class');
    if (length !== fleet.size) throw new Error(`${length} of ${fleet.size} nodes were listed.`);
  }
  return [
    { work: 'get a node', unit: 'ms', value: await msOf(600, () => send('GET', anyNode())) },
    { work: 'patch a node', unit: 'ms', value: await msOf(200, patch) },
    { work: 'a page of 50 in detail', unit: 'ms', value: await msOf(60, page('')) },
    { work: 'a page, filtered', unit: 'ms', value: await msOf(60, page('&provision_state=available')) },
    { work: 'a page, sorted by name', unit: 'ms', value: await msOf(60, page('&sort_key=name')) },
    { work: 'the whole list', unit: 'ms', value: await msOf(2, wholeList), grows: true },
    { work: 'memory (PSS)', unit: 'MiB', value: pssMib(service.pid()), grows: true },
  ];
}

/** A round has ended when it records the power state of the last node, which is marked as never seen. */
async function powerSyncCost(scope: Scope, fleet: Fleet): Promise<Cost> {
  const last = uuidOf(fleet.size - 1);
  const marked = await withStoreOf(fleet, (store) =>
    store.transaction((tx) => tx.nodes.update(last, { power_observed: false })),
  );
  const set = { 'conductor.sync_power_state_interval': 0.5, 'conductor.force_power_state_during_sync': true };
  const service = await serve(scope, fleet, set);
  const before = cpuSeconds(service.pid());
  while ((await service.api.node(last)).updated_at === marked.updated_at) await sleep(50);
  return { work: 'CPU for a round of power sync', unit: 's', value: cpuSeconds(service.pid()) - before, grows: true };
}

export const scale: Row = {
  name: 'scale',
  summary: '10,000 nodes against 1,000, and 100,000 against 10,000, on SQLite and PostgreSQL',
  async run(bench, scope) {
    const fleets = await seedFleets(scope, bench.small ? [400, 4000] : [1000, 10_000, 100_000]);
    await bench.repeat(async () => {
      const figures: Figure[] = [];
      for (const kind of new Set(fleets.map((fleet) => fleet.kind))) {
        let smaller: { size: number; costs: Cost[] } | undefined;
        for (const fleet of fleets.filter((each) => each.kind === kind)) {
          const costs = [
            ...(await withScope((each) => apiCosts(each, fleet))),
            await withScope((each) => powerSyncCost(each, fleet)),
          ];
          for (const [index, { work, unit, value, grows }] of costs.entries()) {
            if (!smaller) break;
            figures.push({
              work: `${kind}, ${fleet.size.toLocaleString('en-US')}: ${work}`,
              unit,
              wrought: value,
              other: smaller.costs[index]?.value,
              against: smaller.size.toLocaleString('en-US'),
              target: { atMost: grows ? fleet.size / smaller.size : 1.5 },
            });
          }
          smaller = { size: fleet.size, costs };
        }
      }
      return figures;
    });
  },
};
