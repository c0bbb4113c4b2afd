// Stores an action, with each node bound to the plan that was shown or confirmed.
import { timestamp } from '../base/clock.ts';
import { clip } from '../base/text.ts';
import { type Action, type ActionRequest, type ResultStatus, resultStatuses } from '../model/action.ts';
import type { ActionResultRecord } from '../model/action-records.ts';
import type { Caller } from '../model/caller.ts';
import { conflict, Refusal } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import type { NodePlan } from '../model/plan.ts';
import type { App } from '../services/app.ts';
import { searchNodes } from '../services/selection.ts';
import type { Readers } from '../store/store.ts';
import { allocateNodes } from './allocate.ts';
import { tenancyOf } from './fingerprint.ts';
import type { Order } from './order.ts';
import { planNode } from './plan-node.ts';
import { lockAction, saveAction, showAction } from './records.ts';
import { orderOf } from './request.ts';
import { readActionSnapshot } from './snapshot.ts';
import { type LeftOut, selectionInWords, targetsOf } from './targets.ts';
import { mayHoldTenantData } from './tenant-data.ts';

const defaultConcurrency = 50;
const mostRunning = 200;

type NewResult = Partial<ActionResultRecord> & { status: ResultStatus };

function demandConfirmation({ verb, confirm }: ActionRequest, plans: readonly NodePlan[]): void {
  const confirmed = new Set<string | null>(Array.isArray(confirm) ? confirm : []);
  const unconfirmed = confirm === true ? [] : plans.filter(({ node_uuid }) => !confirmed.has(node_uuid));
  if (unconfirmed.length === 0) return;
  const harm = unconfirmed.every(({ data_stays }) => data_stays)
    ? 'would leave the data of tenants to whoever comes next'
    : 'would destroy the data of the tenants';
  throw conflict(
    `${verb} ${harm} on: ${clip(unconfirmed.map(({ name, node_uuid }) => name ?? node_uuid).join(', '), 1000)}. ` +
      'Nothing was changed. To go ahead, list the UUIDs of those nodes in "confirm", or set it to true.',
  );
}

/** Gives each node its fingerprint: the one that was shown, if any. It is checked again when the node's turn comes. */
async function bind(
  app: App,
  source: Readers,
  request: ActionRequest,
  order: Order,
  nodes: readonly Node[],
): Promise<NewResult[]> {
  const { shown, verb, allocate } = request;
  const mayReachChildren = verb === 'clean' || verb === 'retry' || verb === 'deploy';
  const [results, losses]: [NewResult[], NodePlan[]] = [[], []];
  for (const node of nodes) {
    const snapshot =
      (mayReachChildren || mayHoldTenantData(node)) && (await readActionSnapshot(app, source, node, order));
    const plan = snapshot ? planNode(app, snapshot, order).plan : undefined;
    // A node that was not shown gets a fingerprint which fits no plan.
    const agreed = shown && (shown[node.uuid] ?? `${tenancyOf(node)}-`);
    const confirmed = plan?.destroys_tenant_data === true && (agreed ?? plan.fingerprint) === plan.fingerprint;
    if (confirmed) losses.push(plan);
    results.push({
      node_uuid: node.uuid,
      name: node.name,
      status: 'pending',
      confirmed,
      fingerprint: agreed ?? (confirmed ? plan.fingerprint : tenancyOf(node)),
      allocation_uuid: allocate && node.allocation_uuid,
    });
  }
  demandConfirmation(request, losses);
  return results;
}

/** Nodes that were shown in the plan, but that the selection no longer finds. */
async function dropped(
  app: App,
  caller: Caller,
  { shown = {}, allocate }: ActionRequest,
  found: readonly Partial<Node>[],
): Promise<LeftOut[]> {
  const present = new Set(found.map(({ uuid }) => uuid));
  const uuids = allocate ? [] : Object.keys(shown).filter((uuid) => !present.has(uuid));
  const { nodes } =
    uuids.length > 0 ? await searchNodes(app.store, caller, { nodes: uuids }, ['uuid', 'name']) : { nodes: [] };
  return nodes.map((node) => ({
    node,
    status: 'skipped',
    message: 'It was in the plan, but no longer fits the selection.',
  }));
}

export async function startAction(app: App, caller: Caller, request: ActionRequest): Promise<Action> {
  const { verb, allocate, shown, concurrency = defaultConcurrency, max_failures } = request;
  const { nodes, leftOut, inBulk } = await targetsOf(app, caller, request);
  const order = await orderOf(app, caller, request, inBulk);
  const selected = allocate ? [] : await bind(app, app.store, request, order, nodes);
  leftOut.push(...(await dropped(app, caller, request, [...nodes, ...leftOut.map(({ node }) => node)])));
  const ended = leftOut.map(({ node, ...rest }) => ({
    ...rest,
    node_uuid: node.uuid,
    name: node.name,
    finished_at: timestamp(),
  }));
  const candidates = shown && Object.keys(shown).length > 0 ? Object.keys(shown).map((uuid) => ({ uuid })) : nodes;
  const uuid = await app.store.transaction(async (tx) => {
    if ((await tx.actions.count({ status: 'running', project: caller.project })) >= mostRunning) {
      const message = `${mostRunning} actions are running already. Wait for one, or cancel it.`;
      throw new Refusal('rate-limited', message, { retryAfterSeconds: 5 });
    }
    const taken = allocate
      ? await bind(app, tx, request, order, await allocateNodes(app, tx, caller, allocate, candidates))
      : selected;
    const results: NewResult[] = [...taken, ...ended];
    const counts = resultStatuses.map((status) => [status, results.filter((each) => each.status === status).length]);
    const { uuid: action_uuid } = await tx.actions.insert({
      user: caller.user,
      project: caller.project,
      roles: [...caller.roles],
      rights: caller.rights,
      credential: caller.credential,
      verb,
      options: order.options,
      selection: selectionInWords(request),
      concurrency,
      max_failures,
      counts: Object.fromEntries(counts) as Action['counts'],
    });
    for (const result of results) await tx.actionResults.insert({ ...result, action_uuid });
    await saveAction(tx, await lockAction(tx, action_uuid));
    await tx.jobs.wake('action', action_uuid);
    return action_uuid;
  });
  return showAction(app, caller, uuid);
}
