// Each service has BMCs of its own, and inspects them all at once: the time is spent waiting.
import { sleep } from '../../src/base/clock.ts';
import { clip } from '../../src/base/text.ts';
import type { NodeView } from '../../src/lab/operator.ts';
import { listNodes } from '../client.ts';
import { type Figure, type Row, type Scope, withScope } from '../row.ts';
import { type Service, startPeer, startWrought } from '../services.ts';
import { hasRecordings, type SlowBmc, startSlowBmcs } from '../slow-bmc.ts';

type Inspected = { seconds: number; requests: number; mostAtOnce: number };

/** The seconds that each node took, without those that failed. */
async function driveAll(service: Service, names: string[], target: string): Promise<Map<string, number>> {
  const began = new Map<string, number>();
  for (const name of names) {
    began.set(name, performance.now());
    await service.api.start(name, target).catch(() => began.delete(name));
  }
  const took = new Map<string, number>();
  // Looking rests four times as long as it takes, so as not to be the load itself.
  for (let asked = 0; began.size > 0; await sleep(Math.max(50, 4 * (performance.now() - asked)))) {
    asked = performance.now();
    const nodes = await listNodes<NodeView>(service, 'fields=name,provision_state,reservation,last_error');
    for (const { name, provision_state: state, last_error } of nodes.filter((node) => !node.reservation)) {
      const start = began.get(name);
      if (start === undefined || /(ing|wait)$/.test(state)) continue;
      began.delete(name);
      if (state === 'manageable') took.set(name, (performance.now() - start) / 1000);
      else console.error(`${service.url} could not ${target} ${name}: ${clip(last_error ?? state, 300)}`);
    }
  }
  return took;
}

async function inspectAll(
  scope: Scope,
  service: Service,
  delayMs: number,
  expands: boolean,
): Promise<Map<string, Inspected>> {
  const traffics = new Map<string, SlowBmc['traffic']>();
  for (const { name, driverInfo: driver_info, traffic } of await startSlowBmcs(scope, expands)) {
    traffics.set(name, traffic);
    await service.api.call('POST', '/v1/nodes', { name, driver: 'redfish', inspect_interface: 'redfish', driver_info });
  }
  const managed = await driveAll(service, [...traffics.keys()], 'manage');
  for (const traffic of traffics.values()) Object.assign(traffic, { delayMs, requests: 0, mostAtOnce: 0 });
  const took = await driveAll(service, [...managed.keys()], 'inspect');
  return new Map(
    [...traffics].flatMap(([name, traffic]) =>
      took.has(name) ? [[name, { ...traffic, seconds: took.get(name) ?? 0 }]] : [],
    ),
  );
}

export const inspection: Row = {
  name: 'inspection',
  summary: `Out-of-band inspection of ${hasRecordings ? 'recorded' : "the lab's"} BMCs, at 200 ms a request`,
  peer: 'compared',
  run: (bench) =>
    bench.repeat(async () => {
      const inspectWith = (
        start: (scope: Scope) => Promise<Service>,
        expands = false,
      ): Promise<Map<string, Inspected>> =>
        withScope(async (scope) => inspectAll(scope, await start(scope), bench.small ? 20 : 200, expands));
      const start = (scope: Scope): Promise<Service> =>
        startWrought(scope, { set: { 'conductor.sync_power_state_interval': 0 } });
      const [ours, expanding] = [await inspectWith(start), await inspectWith(start, true)];
      const peer = bench.withPeer
        ? await inspectWith((scope) => startPeer(bench, scope, '[conductor]\nsync_power_state_interval = 0\n'))
        : undefined;
      const common = [...ours.keys()].filter((name) => peer?.has(name) ?? true);
      const both = (figure: (results: Map<string, Inspected>) => number) => ({
        wrought: figure(ours),
        other: peer && figure(peer),
      });
      const total =
        (key: keyof Inspected, names = common) =>
        (results: Map<string, Inspected>) =>
          names.reduce((sum, name) => sum + (results.get(name)?.[key] ?? Number.NaN), 0);
      const atOnce = both((results) => Math.max(...[...results.values()].map(({ mostAtOnce }) => mostAtOnce)));
      return [
        {
          work: 'the BMCs that both read, added up',
          unit: 's',
          ...both(total('seconds')),
          target: { atMost: 1 / 3 },
        },
        // The peer never asks for $expand, so its figure stands.
        {
          work: 'the same, if the BMCs honour $expand',
          unit: 's',
          ...both(total('seconds')),
          wrought: total('seconds')(expanding),
        },
        { work: 'most requests at once to one BMC', unit: '', ...atOnce, target: { atMost: 4, absolute: true } },
        { work: 'requests', unit: '', ...both(total('requests')) },
        { work: 'BMCs read', unit: '', ...both((results) => results.size) },
        ...common.map((name): Figure => ({ work: name, unit: 's', ...both(total('seconds', [name])) })),
      ];
    }),
};
