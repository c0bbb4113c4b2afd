/**
 * Advances one node of a bulk action.
 *
 * Guarantees:
 * - A request and the note that it was made are stored in one transaction, so no crash or second process repeats it.
 * - That transaction plans the node again, and makes no request that differs from what was shown or confirmed.
 * - After a cancel, or once the caller's token is revoked or expired, no further request is made.
 */
import { messageOf } from '../base/text.ts';
import type { ActionSummary } from '../model/action.ts';
import type { ActionRecord, ActionResultRecord, SubRequest } from '../model/action-records.ts';
import { conflict, Refusal } from '../model/errors.ts';
import { undoableRebuilds } from '../model/failed-rebuild.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import type { Operation } from '../model/operation.ts';
import { allowed } from '../model/policy.ts';
import type { App } from '../services/app.ts';
import { signOutOfBmc } from '../services/nodes.ts';
import { lockNode } from '../services/operations.ts';
import { publicText } from '../store/history.ts';
import type { Transaction } from '../store/store.ts';
import { isWhole, sameTenancy, stepDigest, tenancyOf } from './fingerprint.ts';
import { hasWantedPower, storedOrder } from './order.ts';
import { type Course, planNode, planSubRequest } from './plan-node.ts';
import { needsPreflight, type Preflight } from './preflight.ts';
import { lockAction, saveAction, saveResult } from './records.ts';
import { type ActionSnapshot, readActionSnapshot } from './snapshot.ts';
import { giveBack, stopIfSignedOut, stoppedAfter, stopReason } from './stop.ts';
import { make, requestOf } from './sub-request.ts';
import { hasTenant } from './tenant-data.ts';

type Change = Parameters<typeof saveResult>[3];
export type OperationEnding = Pick<Operation, 'status' | 'failure' | 'abort_requested'>;

/** These verbs need no confirmation, but must not reach a tenant who arrived after the node was selected. */
const meantForTenant = ['deploy', 'power-off', 'soft-power-off', 'reboot', 'soft-reboot', 'service', 'rescue'];

const leftAlone = (message: string): Change => ({ status: 'failed', plan_changed: true, message });
const newTenant = (node: Node): Change =>
  leftAlone(`Node ${nodeLabel(node)} has got a tenant since this action was planned, so it was left alone.`);
const newPlan = (node: Node): Change =>
  leftAlone(`The plan for node ${nodeLabel(node)} is not the one that was shown or confirmed, so it was left alone.`);

/** Runs `decide` unless another process has changed the result since it was `seen`. Returns whether it changed. */
async function transact(
  app: App,
  record: ActionRecord,
  seen: ActionResultRecord,
  decide: (tx: Transaction, action: ActionSummary) => Promise<Change | undefined>,
): Promise<boolean> {
  const moved = await app.store.transaction(async (tx) => {
    const action = await lockAction(tx, seen.action_uuid);
    const { uuid, status, operation_uuid } = seen;
    if ((await tx.actionResults.count({ uuid, status, operation_uuid })) === 0) return false;
    await stopIfSignedOut(app, tx, record, action);
    const change = await decide(tx, action);
    if (!change) return false;
    if (status === 'pending' && change.status === 'failed') await giveBack(app, tx, record, seen);
    await saveResult(tx, action, seen, change);
    await saveAction(tx, action);
    return true;
  });
  const { node_uuid: uuid } = seen;
  if (moved && record.verb === 'delete' && uuid && (await app.store.nodes.count({ uuid })) === 0)
    signOutOfBmc(app, uuid);
  return moved;
}

/** Format 1 stored no fingerprint, so there the tenant must be older than the action. */
const isSameTenancy = ({ created_at }: ActionRecord, { fingerprint }: ActionResultRecord, node: Node): boolean =>
  fingerprint === null ? (node.tenant_since ?? '') <= created_at : sameTenancy(fingerprint, node);

/** Refuses to start on a node whose tenant or plan has changed; undefined if it may start. */
function refusalToStart(
  record: ActionRecord,
  result: ActionResultRecord,
  node: Node,
  { plan }: Course,
): Change | undefined {
  const { fingerprint, confirmed } = result;
  const whole = fingerprint !== null && isWhole(fingerprint);
  const taken = hasTenant(node) || node.instance_uuid !== null || node.lessee !== null;
  const matters =
    whole || confirmed || plan.destroys_tenant_data || plan.verbs.some((verb) => meantForTenant.includes(verb));
  if (!isSameTenancy(record, result, node) && matters && (taken || confirmed))
    return taken ? newTenant(node) : newPlan(node);
  if (whole && fingerprint !== plan.fingerprint) return newPlan(node);
  return plan.destroys_tenant_data && !confirmed ? newPlan(node) : undefined;
}

/** Makes requests until one starts an operation. `first` is the snapshot, if the first request was just planned. */
async function makeRequests(
  app: App,
  tx: Transaction,
  record: ActionRecord,
  result: ActionResultRecord,
  subRequests: readonly SubRequest[],
  first?: ActionSnapshot,
): Promise<Change> {
  const [order, begun, uuid] = [storedOrder(record), [...result.begun], result.node_uuid ?? ''];
  for (const [index, subRequest] of subRequests.entries()) {
    const planned = index === 0 ? first : undefined;
    const snapshot = planned ?? (await readActionSnapshot(app, tx, await lockNode(tx, uuid), order));
    if (!planned) {
      const { steps, loss } = planSubRequest(app, snapshot, subRequest, order);
      const unplanned = steps.some((step) => subRequest.planned?.includes(stepDigest(step)) === false);
      if (unplanned || (loss && !result.confirmed)) {
        const message = `After ${begun.join(' and ')}, ${subRequest.verb} would do more than the plan said, so it was not begun.`;
        return {
          ...leftAlone(`${message} Node ${nodeLabel(snapshot.node)} is ${snapshot.node.provision_state}.`),
          begun,
        };
      }
    }
    const operation = await make(app, tx, snapshot.node, requestOf(app, snapshot, subRequest, order), order);
    begun.push(subRequest.verb);
    if (!operation) continue;
    const rest = subRequests.slice(index + 1);
    const fingerprint = rest.length > 0 ? tenancyOf(await lockNode(tx, uuid)) : undefined;
    return { status: 'running', operation_uuid: operation.uuid, legs: rest, begun, fingerprint };
  }
  return { status: 'succeeded', begun };
}

async function fail(app: App, record: ActionRecord, result: ActionResultRecord, error: unknown): Promise<boolean> {
  if (error instanceof Refusal && error.kind === 'unavailable') throw error;
  if (!(error instanceof Refusal)) app.log.error({ err: error, action: record.uuid }, 'A request of an action failed');
  return transact(app, record, result, async (tx) => {
    const node = await tx.nodes.get(result.node_uuid ?? '');
    if (!node) return { status: record.verb === 'delete' ? 'unchanged' : 'failed', message: 'The node was deleted.' };
    if (hasWantedPower(record.verb, node))
      return { status: 'unchanged', message: `It is in ${node.power_state} already.` };
    const message = error instanceof Refusal ? messageOf(error) : 'The service failed. Its log has the cause.';
    return { status: 'failed', message: publicText(node, message) };
  });
}

/** Starts work on a pending node. Returns whether its result changed. */
export async function begin(
  app: App,
  record: ActionRecord,
  result: ActionResultRecord,
  preflight: Preflight,
): Promise<boolean> {
  const [order, failures] = [storedOrder(record), preflight.failures(result.uuid)];
  if (failures === 'running') return false;
  let toCheck: Course['work'];
  const moved = await transact(app, record, result, async (tx, action) => {
    if (stopReason(action) || action.counts.running >= action.concurrency) return undefined;
    const locked = await lockNode(tx, result.node_uuid ?? '');
    if (result.allocation_uuid && result.allocation_uuid !== locked.allocation_uuid)
      throw conflict(`The allocation of node ${nodeLabel(locked)} was deleted before its turn came.`);
    // The action's own allocation is no new tenant.
    const node = result.allocation_uuid ? { ...locked, instance_uuid: null } : locked;
    const snapshot = await readActionSnapshot(app, tx, node, order);
    const course = planNode(app, snapshot, order);
    const { outcome, message, checks } = course.plan;
    if (course.join) return { status: 'running', operation_uuid: course.join.uuid };
    if (outcome !== 'change') return { status: outcome === 'refused' ? 'failed' : outcome, message };
    const refusal = refusalToStart(record, result, node, course);
    if (refusal) return refusal;
    if (needsPreflight(course)) {
      const problem = checks.find(({ ok }) => !ok)?.message ?? failures?.join(' ');
      if (problem)
        throw conflict(`${problem} Nothing was changed: node ${nodeLabel(node)} is still ${node.provision_state}.`);
      toCheck = failures ? undefined : course.work;
      if (toCheck) return undefined;
    }
    return makeRequests(app, tx, record, result, course.subRequests, snapshot);
  }).catch((error: unknown) => fail(app, record, result, error));
  if (toCheck) preflight.start(result.uuid, toCheck);
  return moved;
}

/** Undoes this action's rebuild if it failed before it touched the machine. Returns text to add to the message. */
async function undoRebuild(
  app: App,
  tx: Transaction,
  record: ActionRecord,
  result: ActionResultRecord,
  node: Node,
): Promise<string> {
  if (record.verb !== 'rebuild' || result.begun.length === 0) return '';
  const order = { ...storedOrder(record), verb: 'abort' } as const;
  const snapshot = await readActionSnapshot(app, tx, node, order);
  const attempts = undoableRebuilds(node, snapshot.earlier);
  if (attempts[0]?.uuid !== result.operation_uuid) return '';
  const { plan } = planNode(app, snapshot, order);
  if (plan.outcome !== 'change' || plan.steps.length > 0)
    return ` Nothing was written. To go back to the old system, run: wrought abort ${nodeLabel(node)}`;
  await make(app, tx, node, requestOf(app, snapshot, { verb: 'abort' }, order), order);
  return ' Nothing was changed: the node is still active.';
}

/** Continues with a node whose operation has ended, or no longer exists. */
export async function resume(
  app: App,
  record: ActionRecord,
  result: ActionResultRecord,
  ending?: OperationEnding,
): Promise<void> {
  await transact(app, record, result, async (tx, action) => {
    const node = await lockNode(tx, result.node_uuid ?? '');
    if (ending?.status === 'succeeded') {
      if (result.legs.length === 0) return { status: 'succeeded' };
      if (action.cancel_requested) return { status: 'skipped', message: stoppedAfter(action, result, node) };
      return isSameTenancy(record, result, node) ? makeRequests(app, tx, record, result, result.legs) : newTenant(node);
    }
    if (record.verb === 'abort' && ending?.abort_requested) return { status: 'succeeded' };
    const undone = await undoRebuild(app, tx, record, result, node);
    // stopQueued() has left its message.
    if (result.message && ending?.abort_requested) return { status: 'skipped', message: result.message + undone };
    const told = allowed(storedOrder(record).caller, 'baremetal:node:get:last_error', node);
    const cause = ending?.failure?.message ?? 'It was ended before it finished, by another request.';
    return { status: 'failed', message: (told ? cause : "It failed. The node's owner can see why.") + undone };
  }).catch((error: unknown) => fail(app, record, result, error));
}
