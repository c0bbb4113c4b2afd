import { realTimeout, steadyNow } from '../base/clock.ts';
import { messageOf } from '../base/text.ts';
import { stepId } from '../model/operation.ts';
import { publicText } from '../store/history.ts';
import { LeaseLost, StoreUnavailable } from '../store/sql/errors.ts';
import { announceFailure } from './checkpoint.ts';
import type { Environment } from './environment.ts';
import { runStep } from './run-step.ts';
import { claimTurn, during, type StepResult, settleTurn, type Turn } from './turn.ts';

/** The conductor's handle on a node that it is working on. */
export interface Run {
  /** The step that is running, and what interrupts it. */
  current: { turn: Turn; controller: AbortController } | null;
  /** Set to have the node released at the next checkpoint. */
  handOver: boolean;
  /** Frees this node's worker for the next node; this one continues outside the pool. */
  stepAside: () => void;
}

// How long a failure stays hidden while its clean-up runs, so that a failed node is usually idle too.
const cleanUpGraceMs = 3000;

function report(env: Environment, { node, operation, step }: Turn, startedAt: number, result: StepResult): void {
  const failed = result.kind === 'failed' || result.kind === 'transient';
  const ids = { node: node.uuid, operation: operation.uuid, step: stepId(step) };
  if (failed) env.log.warn(ids, publicText(node, result.message));
  else if (result.kind === 'outcome' && result.outcome.kind === 'done') env.log.info(ids, 'Step done');
  else return;
  env.observeStep(stepId(step), (steadyNow() - startedAt) / 1000, !failed);
}

async function takeTurn(env: Environment, turn: Turn, run: Run): Promise<Turn | null> {
  const { attempt, failure, verb } = turn.operation;
  const startedAt = attempt.startedAt ?? steadyNow();
  const controller = new AbortController();
  const announce = (): void => void during(env, turn, announceFailure).catch(() => {});
  // A certification holds its node until the machine is put back.
  const timer = failure && !failure.announced && verb !== 'certify' ? realTimeout(announce, cleanUpGraceMs) : undefined;
  let result: StepResult;
  try {
    run.current = { turn, controller };
    result = await runStep(env, turn, startedAt, controller.signal, run.stepAside);
  } finally {
    run.current = null;
    clearTimeout(timer);
  }
  report(env, turn, startedAt, result);
  try {
    return await settleTurn(env, turn, startedAt, result, !run.handOver);
  } catch (error) {
    if (error instanceof LeaseLost || error instanceof StoreUnavailable) throw error;
    // The store refused the step's changes, for example a name that another node has.
    return settleTurn(env, turn, startedAt, { kind: 'failed', message: messageOf(error) }, !run.handOver);
  }
}

/**
 * Takes the node's lease and runs its steps until one waits or none is left. If this throws, the lease stays held, and
 * the node is recovered as after a crash. Returns whether the node held or awaited a slot under a fleet limit.
 */
export async function advance(env: Environment, nodeUuid: string, run: Run): Promise<boolean> {
  let hadSlot = false;
  for (let turn = await claimTurn(env, nodeUuid); turn; ) {
    hadSlot ||= turn.operation.slot !== null;
    const lease = turn.lease;
    turn = run.handOver
      ? await env.store.transaction((tx) => tx.leases.release(lease, 0)).then(() => null)
      : await takeTurn(env, turn, run);
  }
  return hadSlot;
}
