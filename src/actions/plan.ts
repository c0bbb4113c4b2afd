// The plan of a whole action. It only reads: no transaction is opened.
import { mapAtMost } from '../base/limiter.ts';
import type { ActionRequest } from '../model/action.ts';
import type { Caller } from '../model/caller.ts';
import type { Node } from '../model/node.ts';
import type { ActionPlan, NodePlan } from '../model/plan.ts';
import type { App } from '../services/app.ts';
import { previewAllocation } from './allocate.ts';
import { createChecker } from './plan-checks.ts';
import { planNode, untouched } from './plan-node.ts';
import { orderOf } from './request.ts';
import { readActionSnapshot } from './snapshot.ts';
import { targetsOf } from './targets.ts';

const nodesAtOnce = 32;

export async function planAction(
  app: App,
  caller: Caller,
  request: ActionRequest & { checks?: boolean },
  signal: AbortSignal,
): Promise<ActionPlan> {
  const { verb, allocate, checks = true } = request;
  const { nodes: selected, leftOut, inBulk } = await targetsOf(app, caller, request);
  const order = await orderOf(app, caller, request, inBulk);
  const nodes = allocate ? await previewAllocation(app, caller, allocate, selected) : selected;
  const check = checks ? createChecker(app, caller, signal) : undefined;

  async function planOf(node: Node): Promise<NodePlan> {
    signal.throwIfAborted();
    const { plan, work } = planNode(app, await readActionSnapshot(app, app.store, node, order), order);
    const found = work && check ? await check(work) : [];
    const isNew = ({ message }: { message: string }): boolean =>
      !plan.checks.some((own) => message.includes(own.message));
    return { ...plan, checks: [...found.filter(isNew), ...plan.checks] };
  }
  const plans = [
    ...(await mapAtMost(nodesAtOnce, nodes, (node) => planOf(node))),
    ...leftOut.map(({ node, status, message }) => untouched(node, status === 'failed' ? 'refused' : status, message)),
  ];
  return {
    verb,
    ok: plans.every((plan) => plan.outcome !== 'refused' && plan.checks.every(({ ok }) => ok)),
    nodes: plans,
  };
}
