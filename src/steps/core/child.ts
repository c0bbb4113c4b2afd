import { randomUUID } from 'node:crypto';
import { steadyNow } from '../../base/clock.ts';
import { backoff } from '../../base/retry.ts';
import { done, type Outcome, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { type Node, nodeLabel } from '../../model/node.ts';
import { isRestored, restoreNotice } from '../../model/restore.ts';
import { busyStates } from '../../model/states.ts';
import { defineMemo } from '../kit/memo.ts';

/** The UUID of the child's operation. */
const memo = defineMemo<{ started: string }>();

function waitOn(child: Node, { startedAt }: StepContext): Outcome {
  const ms = backoff((steadyNow() - startedAt) / 1000, 100, 2000);
  return { kind: 'wait', shows: 'running', ms, note: `Running on child node ${nodeLabel(child)}.` };
}

function start(context: StepContext, child: Node): Outcome {
  const { node, step } = context;
  if (child.owner !== node.owner) throw new Error(`Child node ${nodeLabel(child)} has another owner than its parent.`);
  if (isRestored(child)) throw new Error(restoreNotice(child));
  if (busyStates.includes(child.provision_state)) {
    throw new Error(
      `Child node ${nodeLabel(child)} is in state "${child.provision_state}". Let that end, and try again.`,
    );
  }
  const uuid = randomUUID();
  const steps = [{ phase: null, interface: step.interface, step: step.step, args: step.args, priority: 0 }];
  context.record(
    { kind: 'start-on-child', operation: { uuid, node_uuid: child.uuid, steps } },
    memo.set('started', uuid),
  );
  return waitOn(child, context);
}

/** Runs a step on a child node. The child runs it under its own lease, and keeps its provision state. */
export const childStep: StepDefinition = {
  id: 'core.on_child',
  summary: 'Has a child node run a step.',
  afterCrash: 'rerun',
  async run(context) {
    const { records, step, operation } = context;
    const child = (await records.children()).find((each) => each.uuid === step.child);
    if (!child) throw new Error(`Node ${step.child} is no longer a child of this node.`);
    const { started } = memo.read(operation);
    if (typeof started !== 'string') return start(context, child);
    const childOperation = await records.operation(started);
    if (childOperation?.status === 'running') return waitOn(child, context);
    if (childOperation?.status === 'succeeded') return done;
    throw new Error(
      `On child node ${nodeLabel(child)}: ${childOperation?.failure?.message ?? 'The step was interrupted.'}`,
    );
  },
};
