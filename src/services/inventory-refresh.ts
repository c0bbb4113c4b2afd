// Reads every idle node's inventory from its BMC once an interval. Each node has a fixed moment within the interval,
// taken from its UUID, so a fleet is a steady trickle and a restart causes no rush.
import { createHash } from 'node:crypto';
import { steadyNow, timestamp, toWallTime, wallNow } from '../base/clock.ts';
import { unrestricted } from '../model/caller.ts';
import type { Node } from '../model/node.ts';
import { plannedStep } from '../model/operation.ts';
import { outOfBandInterfaces } from '../steps/inspect/index.ts';
import type { Where } from '../store/filter.ts';
import type { JobHandler } from '../store/job-handler.ts';
import { withinReach } from '../store/leases.ts';
import type { App } from './app.ts';
import { startOperation } from './operations.ts';

const refreshable: Where<Node> = {
  inspect_interface: { in: outOfBandInterfaces },
  provision_state: { in: ['manageable', 'available', 'active'] },
  maintenance: false,
};

/** The node's latest moment that is not after `now`. Times are in milliseconds. */
export function lastMoment(uuid: string, intervalMs: number, now: number): number {
  const offset = (createHash('sha256').update(uuid).digest().readUInt32BE() / 2 ** 32) * intervalMs;
  return Math.floor((now - offset) / intervalMs) * intervalMs + offset;
}

function refresh({ store, settings }: App, uuid: string, moment: number): Promise<void> {
  return store.transaction(async (tx) => {
    const node = await tx.nodes.lock(uuid);
    if (!node || (await tx.nodes.count({ ...refreshable, uuid })) === 0) return;
    // Skip a busy node, or one that another conductor has refreshed. Ignore future times: the clock was set back.
    const since = [
      { created_at: { above: timestamp(toWallTime(moment) - 1) } },
      { created_at: { below: timestamp(wallNow() + 1000) } },
    ];
    const any = [{ status: 'running' }, { verb: 'refresh', all: since }] as const;
    if ((await tx.operations.count({ node_uuid: uuid, any })) > 0) return;
    const step = plannedStep(null, 'inspect.inspect', {
      data_handling: settings['inventory.refresh_data_handling'],
      update_properties: settings['inventory.refresh_update_properties'],
    });
    await startOperation(tx, node, unrestricted, { verb: 'refresh', steps: [step] });
  });
}

export function inventoryJob(app: App): JobHandler {
  const intervalMs = app.settings['inventory.refresh_interval'] * 1000;
  let since = steadyNow();
  async function keys(): Promise<string[]> {
    const nodes = await app.store.nodes.list({
      where: { ...refreshable, ...withinReach(app.conductor) },
      columns: ['uuid'],
    });
    const from = since;
    since = steadyNow();
    return nodes.flatMap(({ uuid }) => (lastMoment(uuid, intervalMs, since) > from ? uuid : []));
  }
  return {
    kind: 'inventory',
    find: { everyMs: intervalMs && Math.min(30_000, Math.max(100, intervalMs / 100)), keys },
    run: async (uuid) => (intervalMs > 0 ? refresh(app, uuid, lastMoment(uuid, intervalMs, steadyNow())) : undefined),
  };
}
