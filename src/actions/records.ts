// Reads and cancels actions. saveResult() is the only way in which a result's status changes.
import { timestamp } from '../base/clock.ts';
import { pick } from '../base/json.ts';
import type { Action, ActionResult, ActionSummary } from '../model/action.ts';
import type { ActionRecord, ActionResultRecord } from '../model/action-records.ts';
import type { Caller } from '../model/caller.ts';
import { notFound } from '../model/errors.ts';
import { allowed, authorize } from '../model/policy.ts';
import type { App } from '../services/app.ts';
import { normalizeUuid } from '../services/identity.ts';
import type { Readers, Transaction } from '../store/store.ts';

const summaryColumns = [
  'uuid',
  'verb',
  'status',
  'selection',
  'concurrency',
  'max_failures',
  'cancel_requested',
  'stop_reason',
  'counts',
  'user',
  'project',
  'created_at',
  'finished_at',
] as const;
const resultColumns = [
  'node_uuid',
  'name',
  'status',
  'message',
  'plan_changed',
  'begun',
  'started_at',
  'finished_at',
] as const;

export async function findSummary(source: Readers, uuid: string): Promise<ActionSummary | undefined> {
  return (await source.actions.list({ where: { uuid }, columns: summaryColumns }))[0];
}

/** Every change to an action or its results begins here, so any number of processes can work on one. */
export async function lockAction(tx: Transaction, uuid: string): Promise<ActionSummary> {
  await tx.exclusive(`action ${uuid}`);
  const action = await findSummary(tx, uuid);
  if (!action) throw notFound('Action', uuid);
  return action;
}

/** Stores a change to a locked action, and ends the action once every node has its result. */
export async function saveAction(tx: Transaction, action: ActionSummary): Promise<void> {
  const { uuid, counts, cancel_requested, stop_reason } = action;
  const ending: Partial<ActionRecord> = {};
  if (counts.pending + counts.running === 0) {
    const failed = counts.failed > 0 || counts.succeeded + counts.unchanged === 0;
    ending.status = cancel_requested && counts.skipped > 0 ? 'cancelled' : failed ? 'failed' : 'succeeded';
    ending.finished_at = timestamp();
  }
  await tx.actions.updateWhere(
    { uuid },
    { counts, cancel_requested, stop_reason, ...ending, options: ending.status && {} },
  );
  await tx.events.add('action', { owner: action.project }, { ...action, ...(ending as Partial<ActionSummary>) });
}

/** Changes `action.counts` too; saveAction() must follow. */
export async function saveResult(
  tx: Transaction,
  action: ActionSummary,
  before: ActionResultRecord,
  change: Partial<ActionResultRecord> & Pick<ActionResult, 'status'>,
): Promise<void> {
  const { status } = change;
  const after = await tx.actionResults.update(before.uuid, {
    ...change,
    started_at: before.started_at ?? (status === 'skipped' ? null : timestamp()),
    ...(status !== 'running' && { finished_at: timestamp(), legs: [] }),
  });
  if (status === before.status) return;
  action.counts[before.status]--;
  action.counts[status]++;
  const data = { action_uuid: action.uuid, ...pick(after, resultColumns) };
  await tx.events.add('action-result', { uuid: after.node_uuid ?? undefined, owner: action.project }, data);
}

// An action belongs to the project that made it, as a node's history does to the node's owner.
async function open({ store }: App, caller: Caller, identity: string): Promise<ActionSummary> {
  const action = await findSummary(store, normalizeUuid(identity) ?? '');
  if (action && allowed(caller, 'baremetal:node:history:get', { owner: action.project })) return action;
  throw notFound('Action', identity);
}

export async function showAction(app: App, caller: Caller, identity: string): Promise<Action> {
  const action = await open(app, caller, identity);
  const results = await app.store.actionResults.list({ where: { action_uuid: action.uuid }, columns: resultColumns });
  return { ...action, results };
}

export function listActions(
  { store }: App,
  { project }: Caller,
  { status, limit = 50 }: { status?: Action['status']; limit?: number },
): Promise<ActionSummary[]> {
  const where = { status, project: project ?? undefined };
  return store.actions.list({ where, sort: { key: 'id', direction: 'desc' }, limit, columns: summaryColumns });
}

export async function cancelAction(app: App, caller: Caller, identity: string): Promise<Action> {
  const { uuid, project } = await open(app, caller, identity);
  authorize(caller, 'baremetal:node:set_provision_state', { owner: project });
  await app.store.transaction(async (tx) => {
    const action = await lockAction(tx, uuid);
    if (action.status !== 'running') return;
    await saveAction(tx, { ...action, cancel_requested: true });
    await tx.jobs.wake('action', uuid);
  });
  return showAction(app, caller, uuid);
}
