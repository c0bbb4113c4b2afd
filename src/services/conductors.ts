import { invalid, notFound } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import { drives, type NodePlacement } from '../model/placement.ts';
import type { Conductor } from '../model/resources.ts';
import type { Where } from '../store/filter.ts';
import { withinReach } from '../store/leases.ts';
import type { Readers } from '../store/store.ts';
import type { App } from './app.ts';

const recent = new WeakMap<App, { until: number; live: Conductor[] }>();

/** Up to a second old, because every answer about a node needs it. */
export async function liveConductors(app: App): Promise<Conductor[]> {
  const known = recent.get(app);
  if (known && known.until > performance.now()) return known.live;
  const live = await app.store.conductors.list({ where: { alive: true } });
  if (live.length > 0) recent.set(app, { until: performance.now() + 1000, live });
  return live;
}

/** The oldest of the conductors that may drive the node. */
export function conductorOf(live: readonly Conductor[], node: NodePlacement): string | null {
  return live.find((each) => drives(each, node))?.hostname ?? null;
}

export async function nodesDrivenBy(app: App, hostname: string): Promise<Where<Node>> {
  const conductor = (await liveConductors(app)).find((each) => each.hostname === hostname);
  return conductor ? withinReach(conductor) : { any: [] };
}

/** Refuses a group that no conductor serves, such as a typo. A conductor that is temporarily down still counts. */
export async function checkServed(
  { app, tx }: { app: App; tx: Readers },
  { conductor_group, driver }: Omit<NodePlacement, 'shard'>,
): Promise<void> {
  if (app.conductor.conductor_group === conductor_group && app.conductor.drivers.includes(driver)) return;
  const group = await tx.conductors.list({ where: { conductor_group } });
  if (group.some((each) => each.drivers.includes(driver))) return;
  throw invalid(
    `No valid host was found. No conductor in conductor_group "${conductor_group}" has the driver ${driver}. ` +
      'Start one, or choose another group.',
  );
}

export async function conductorNamed({ store }: App, hostname: string): Promise<Conductor> {
  const conductor = await store.conductors.find({ hostname });
  if (!conductor) throw notFound('Conductor', hostname);
  return conductor;
}

export async function shardSizes({ store }: App): Promise<{ name: string; count: number }[]> {
  const counts = [...(await store.nodes.countBy('shard'))];
  return counts.map(([name, count]) => ({ name: name ?? 'None', count })).sort((a, b) => b.count - a.count);
}
