// Moves one node of an action on. Each request is stored in one transaction with the note that it was made, so
// neither a crash nor a second process makes it twice.
import { messageOf } from '../../base/text.ts';
import type { ActionSummary, ActionVerb } from '../../model/action.ts';
import type { ActionRecord, ActionResultRecord, Leg } from '../../model/action-records.ts';
import { conflict, Refusal } from '../../model/errors.ts';
import { type Node, nodeLabel } from '../../model/node.ts';
import type { Operation } from '../../model/operation.ts';
import { allowed } from '../../model/policy.ts';
import { publicText } from '../../store/history.ts';
import type { Transaction } from '../../store/store.ts';
import { allocations } from '../allocations.ts';
import type { App } from '../app.ts';
import { type Order, powerTargets, takeLeg, within } from './legs.ts';
import { lockAction, saveAction, saveResult } from './records.ts';
import { lockNode, rehearse } from './rehearsal.ts';
import { routeOf } from './route.ts';
import { destroysTenantData, hasNewTenant, stopsTenant } from './tenant-data.ts';

type Change = Parameters<typeof saveResult>[3];
export type Ending = Pick<Operation, 'status' | 'failure' | 'abort_requested'>;

const orderOf = ({ user, project, roles, verb, options }: ActionRecord): Order => ({
  caller: { user, project, roles },
  verb,
  options,
});

/** Why no further node is begun; null while they are. */
export function stopReason({ cancel_requested, max_failures, counts }: ActionSummary): string | null {
  if (cancel_requested) return 'The action was cancelled.';
  if (max_failures === null || counts.failed < max_failures) return null;
  return `The action stopped after ${max_failures} failure${max_failures === 1 ? '' : 's'}.`;
}

/** Runs `decide` unless another process has moved the result since it was `seen`. */
function transact(
  { store }: App,
  seen: ActionResultRecord,
  decide: (tx: Transaction, action: ActionSummary) => Promise<Change | undefined>,
): Promise<void> {
  return store.transaction(async (tx) => {
    const action = await lockAction(tx, seen.action_uuid);
    const { uuid, status, operation_uuid } = seen;
    if ((await tx.actionResults.count({ uuid, status, operation_uuid })) === 0) return;
    const change = await decide(tx, action);
    if (!change) return;
    await saveResult(tx, action, seen, change);
    await saveAction(tx, action);
  });
}

/** Makes requests until one has to be waited for. */
async function travel(
  app: App,
  tx: Transaction,
  record: ActionRecord,
  result: ActionResultRecord,
  legs: readonly Leg[],
): Promise<Change> {
  const order = orderOf(record);
  for (const [index, leg] of legs.entries()) {
    const node = await lockNode(tx, result.node_uuid ?? '');
    const isNew = (result.confirmed || stopsTenant(leg)) && (await hasNewTenant(tx, node, record.created_at));
    const covered = result.confirmed && !isNew;
    if ((isNew && stopsTenant(leg)) || (!covered && (await destroysTenantData(app, tx, node, [leg], order))))
      throw conflict(`Node ${nodeLabel(node)} has got a tenant since this action was made, so it was left alone.`);
    const operation = await takeLeg(app, tx, node, leg, order);
    if (operation) return { status: 'running', operation_uuid: operation.uuid, legs: legs.slice(index + 1) };
  }
  return { status: 'succeeded' };
}

async function giveBack(app: App, tx: Transaction, record: ActionRecord, result: ActionResultRecord): Promise<void> {
  const { allocation_uuid, node_uuid } = result;
  const node = allocation_uuid && node_uuid ? await tx.nodes.lock(node_uuid) : undefined;
  if (allocation_uuid && node?.allocation_uuid === allocation_uuid && node.provision_state === 'available')
    await allocations.delete(within(app, tx), orderOf(record).caller, allocation_uuid);
}

/** A node that may not be switched, as while it is cleaned or locked, can still be as the action wants it. */
export const hasWantedPower = (verb: ActionVerb, node: Node): boolean =>
  node.target_power_state === null && powerTargets[verb]?.replace('soft ', '') === node.power_state;

async function fail(app: App, record: ActionRecord, result: ActionResultRecord, error: unknown): Promise<void> {
  if (error instanceof Refusal && error.kind === 'unavailable') throw error;
  if (!(error instanceof Refusal)) app.log.error({ err: error, action: record.uuid }, 'A request of an action failed');
  await transact(app, result, async (tx) => {
    const node = await tx.nodes.get(result.node_uuid ?? '');
    if (!node) return { status: record.verb === 'delete' ? 'unchanged' : 'failed', message: 'The node was deleted.' };
    if (hasWantedPower(record.verb, node))
      return { status: 'unchanged', message: `It is in ${node.power_state} already.` };
    if (result.status === 'pending') await giveBack(app, tx, record, result);
    const message = error instanceof Refusal ? messageOf(error) : 'The service failed. Its log has the cause.';
    return { status: 'failed', message: publicText(node, message) };
  });
}

export async function begin(app: App, record: ActionRecord, result: ActionResultRecord): Promise<void> {
  const { verb, options } = record;
  try {
    const seen = await app.store.nodes.get(result.node_uuid ?? '');
    const way = seen && (await routeOf(app.store, seen, verb, options));
    if (seen && way?.kind === 'legs' && way.legs.length > 1) await rehearse(app, seen.uuid, way.legs, orderOf(record));
    await transact(app, result, async (tx, action) => {
      if (stopReason(action) || action.counts.running >= action.concurrency) return undefined;
      const node = await lockNode(tx, result.node_uuid ?? '');
      if (result.allocation_uuid && result.allocation_uuid !== node.allocation_uuid)
        throw conflict(`The allocation of node ${nodeLabel(node)} was deleted before its turn came.`);
      const route = await routeOf(tx, node, verb, options);
      if (route.kind === 'unchanged') return { status: 'unchanged', message: route.message };
      if (route.kind === 'join') return { status: 'running', operation_uuid: route.operation.uuid };
      return travel(app, tx, record, result, route.legs);
    });
  } catch (error) {
    await fail(app, record, result, error);
  }
}

/** For a node whose operation has ended, or is gone. */
export async function resume(
  app: App,
  record: ActionRecord,
  result: ActionResultRecord,
  ending?: Ending,
): Promise<void> {
  await transact(app, result, async (tx) => {
    const node = await lockNode(tx, result.node_uuid ?? '');
    if (ending?.status === 'succeeded') return travel(app, tx, record, result, result.legs);
    if (record.verb === 'abort' && ending?.abort_requested) return { status: 'succeeded' };
    const told = allowed(orderOf(record).caller, 'baremetal:node:get:last_error', node);
    const cause = ending?.failure?.message ?? 'It was ended before it finished, by another request.';
    return { status: 'failed', message: told ? cause : "It failed. The node's owner can see why." };
  }).catch((error: unknown) => fail(app, record, result, error));
}

/** Gives a batch of the nodes that were never begun their result. */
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
