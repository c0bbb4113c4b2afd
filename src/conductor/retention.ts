import { cutoff } from '../base/clock.ts';
import { receiptLimits } from '../model/receipt.ts';
import type { Settings } from '../model/settings/index.ts';
import { provisionStates, tenantStates } from '../model/states.ts';
import type { Stored } from '../model/stored.ts';
import type { Where } from '../store/filter.ts';
import type { JobHandler } from '../store/job-handler.ts';
import type { Reader } from '../store/repository.ts';
import type { Store } from '../store/store.ts';

const dayMs = 86_400_000;
const batch = 500;

async function deleteAll(store: Store, table: 'operations' | 'receipts', where: Where<Stored>): Promise<void> {
  const reader: Reader<Stored> = store[table];
  for (let deleted = batch; deleted === batch; ) {
    const ids = (await reader.list({ where, limit: batch, columns: ['id'] })).map(({ id }) => id);
    deleted = await store.transaction((tx) => tx[table].deleteWhere({ id: { in: ids } }));
  }
}

/** Deletes old records, in transactions small enough to hold nothing up. */
export async function prune(store: Store, settings: Settings): Promise<void> {
  const kept = settings['conductor.node_history_max_entries'];
  for (const [node_uuid, count] of kept > 0 ? await store.history.countBy('node_uuid') : []) {
    if (count <= kept) continue;
    const newest = await store.history.list({
      where: { node_uuid },
      sort: { key: 'id', direction: 'desc' },
      limit: kept,
      columns: ['id'],
    });
    await store.transaction((tx) => tx.history.deleteWhere({ node_uuid, id: { below: newest.at(-1)?.id ?? 0 } }));
  }
  const last = await store.events.lastBefore(cutoff(dayMs));
  while ((await store.transaction((tx) => tx.events.prune(last, batch))) === batch);
  await deleteAll(store, 'receipts', { created_at: { below: cutoff(receiptLimits.keptMs) } });
  await store.transaction((tx) => tx.actions.deleteWhere({ finished_at: { below: cutoff(30 * dayMs) } }));
  const days = settings['conductor.operation_retention_days'];
  if (days === 0) return;
  const old = { below: cutoff(days * dayMs) };
  // A tenant that runs from a CD reads it from its deploy's URL, so that operation stays while the tenant does.
  const vacant = provisionStates.filter((state) => !tenantStates.includes(state));
  const unused = { any: [{ deploy_interface: { not: 'ramdisk' } }, { provision_state: { in: vacant } }] };
  const expired = { finished_at: old, any: [{ goal: null }, { node: unused }] };
  await deleteAll(store, 'operations', expired);
  await store.transaction((tx) => tx.conductors.deleteWhere({ alive: false, updated_at: old }));
}

export const retentionJob = (store: Store, settings: Settings): JobHandler => ({
  kind: 'retention',
  find: { everyMs: settings['conductor.node_history_cleanup_interval'] * 1000, keys: async () => ['all'] },
  run: () => prune(store, settings),
});
