// After a conductor is gone: its nodes are freed and woken, and boots that it may have been feeding are watched.
import type { Lease } from '../store/leases.ts';
import type { Store } from '../store/store.ts';
import { currentOperation } from './turn.ts';

export async function freeLeases(store: Store, leases: readonly Lease[]): Promise<void> {
  const free = (lease: Lease): Promise<void> =>
    store.transaction(async (tx) => {
      if (!(await tx.leases.release(lease, 0))) return;
      const operation = await currentOperation(tx, lease.node);
      if (operation)
        await tx.operations.update(operation.uuid, {
          attempt: { ...operation.attempt, crashes: operation.attempt.crashes + 1 },
        });
    });
  await Promise.all(leases.map(free));
}

/** Firmware gives up at the first failed read of its CD, so a boot that has not called back yet may be dead. */
export async function suspectBoots(store: Store): Promise<void> {
  const unfinished = { heartbeat_at: null, powered_on_at: { not: null } };
  const suspect = ({ node_uuid }: { node_uuid: string }): Promise<void> =>
    store.transaction(async (tx) => {
      await tx.leases.wake(node_uuid);
      await tx.agentBoots.updateWhere({ node_uuid, ...unfinished }, { cut_off_at: Date.now() });
    });
  await Promise.all((await store.agentBoots.list({ where: unfinished, columns: ['node_uuid'] })).map(suspect));
}
