// Ends an action early: after a cancel, too many failures, or when its caller's token or password stops being valid.
import type { ActionSummary } from '../model/action.ts';
import type { ActionRecord, ActionResultRecord } from '../model/action-records.ts';
import type { Node } from '../model/node.ts';
import { allocations } from '../services/allocations.ts';
import { type App, within } from '../services/app.ts';
import { whyCredentialEnded } from '../services/credentials.ts';
import type { Transaction } from '../store/store.ts';
import { storedOrder } from './order.ts';
import { lockAction, saveAction, saveResult } from './records.ts';

/** Why the action starts no more nodes; null while it does. */
export function stopReason({ cancel_requested, stop_reason, max_failures, counts }: ActionSummary): string | null {
  if (cancel_requested) return stop_reason ?? 'The action was cancelled.';
  if (max_failures === null || counts.failed < max_failures) return null;
  return `The action stopped after ${max_failures} failure${max_failures === 1 ? '' : 's'}.`;
}

export function stoppedAfter(action: ActionSummary, { begun, legs }: ActionResultRecord, node: Node): string {
  const [done, left] = [begun.join(', '), legs.map(({ verb }) => verb).join(', ')];
  return `${stopReason(action)}${done && ` Done: ${done}.`} Not begun: ${left}. The node is ${node.provision_state}.`;
}

/** Cancels the locked action if its caller can no longer sign in. Updates `action` in place. */
export async function stopIfSignedOut(
  app: App,
  tx: Transaction,
  record: ActionRecord,
  action: ActionSummary,
): Promise<void> {
  const reason = action.cancel_requested ? null : await whyCredentialEnded(app, tx, storedOrder(record).caller);
  if (reason === null) return;
  Object.assign(action, { cancel_requested: true, stop_reason: `${reason} So its action was cancelled.` });
  await saveAction(tx, action);
}

/** Deletes the allocation that the action made for a node that it never started on. */
export async function giveBack(
  app: App,
  tx: Transaction,
  record: ActionRecord,
  result: ActionResultRecord,
): Promise<void> {
  const { allocation_uuid, node_uuid } = result;
  const node = allocation_uuid && node_uuid ? await tx.nodes.lock(node_uuid) : undefined;
  if (allocation_uuid && node?.allocation_uuid === allocation_uuid && node.provision_state === 'available')
    await allocations.delete(within(app, tx), storedOrder(record).caller, allocation_uuid);
}

/** Marks a batch of pending nodes as skipped. */
export function skipPending(app: App, record: ActionRecord): Promise<void> {
  return app.store.transaction(async (tx) => {
    const action = await lockAction(tx, record.uuid);
    const pending = await tx.actionResults.list({ where: { action_uuid: record.uuid, status: 'pending' }, limit: 200 });
    for (const result of pending) {
      await giveBack(app, tx, record, result);
      await saveResult(tx, action, result, { status: 'skipped', message: stopReason(action) });
    }
    if (pending.length > 0) await saveAction(tx, action);
  });
}

/** Aborts a cancelled action's request while it waits for a place under the fleet's limit on deploys or cleanings. */
export function stopQueued(app: App, result: ActionResultRecord): Promise<void> {
  return app.store.transaction(async (tx) => {
    const action = await lockAction(tx, result.action_uuid);
    const node = await tx.nodes.lock(result.node_uuid ?? '');
    const operation = await tx.operations.get(result.operation_uuid ?? '');
    if (!node || !operation?.slot?.startsWith('queued') || operation.abort_requested) return;
    await tx.operations.update(operation.uuid, { abort_requested: true });
    await tx.leases.wake(node.uuid);
    const work = operation.slot.endsWith('clean') ? 'cleaning' : 'deploy';
    const message = `${stopReason(action)} Begun: ${result.begun.join(', ')}. Its ${work} was still waiting for its turn, and was aborted.`;
    await tx.actionResults.update(result.uuid, { message });
  });
}
