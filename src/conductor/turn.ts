// The runner's transactions.
//
// Guarantees:
// - Each checks the lease first, so a conductor that has lost its node stores nothing.
// - Each reads the node again, so an edit that was made during a step is kept.
import { steadyNow } from '../base/clock.ts';
import { backoff } from '../base/retry.ts';
import type { Effect, Outcome } from '../interfaces/step.ts';
import type { Node } from '../model/node.ts';
import { type Operation, type PlannedStep, stepId } from '../model/operation.ts';
import { isVisible } from '../model/progress.ts';
import { stateOf } from '../model/states.ts';
import { isAbortable } from '../steps/catalogue.ts';
import type { Lease } from '../store/leases.ts';
import { LeaseLost } from '../store/sql/errors.ts';
import type { Transaction } from '../store/store.ts';
import { abort, announceFailure, completeStep, fail, wait } from './checkpoint.ts';
import { type OperationWork, type PendingRecord, pendingRecord } from './draft.ts';
import { applyEffects } from './effects.ts';
import type { Environment } from './environment.ts';
import { admitUnderLimit } from './fleet-limits.ts';
import { leaveLine } from './worker-queue.ts';

/** A step that is due. */
export interface Turn {
  lease: Lease;
  node: Node;
  operation: Operation;
  step: PlannedStep;
}

export type StepResult =
  | { kind: 'outcome'; outcome: Outcome; effects: Effect[] }
  | { kind: 'transient'; message: string; patienceSeconds: number }
  | { kind: 'failed'; message: string }
  /** Cut short by an abort or a newer operation. */
  | { kind: 'interrupted' };

async function leasedNode(tx: Transaction, lease: Lease): Promise<PendingRecord<Node>> {
  await tx.leases.check(lease);
  const node = await tx.nodes.get(lease.node);
  if (!node) throw new LeaseLost(lease.node);
  return pendingRecord(node, tx.nodes);
}

/** Changes such as power come before the provisioning operation; each kind runs in order of arrival. */
async function currentOperation(tx: Transaction, node: string): Promise<Operation | undefined> {
  const running = await tx.operations.list({ where: { node_uuid: node, status: 'running' } });
  return running.find((operation) => operation.goal === null) ?? running[0];
}

export function mustStop({ node, operation, step }: Omit<Turn, 'lease'>): boolean {
  const interruptible = isAbortable(node, step) || operation.attempt.startedAt === null;
  return operation.status !== 'running' || (operation.abort_requested && !operation.failure && interruptible);
}

async function release(
  tx: Transaction,
  lease: Lease,
  node: PendingRecord<Node>,
  wakeInMs: number | null,
): Promise<null> {
  await node.flush();
  await tx.leases.release(lease, wakeInMs);
  return null;
}

/** The next step to run, or null with the lease released. */
async function nextTurn(
  env: Environment,
  tx: Transaction,
  lease: Lease,
  node: PendingRecord<Node>,
): Promise<Turn | null> {
  for (;;) {
    const found = await currentOperation(tx, lease.node);
    if (!found) return release(tx, lease, node, null);
    const work = { tx, node, operation: pendingRecord(found, tx.operations) };
    const step = found.steps[found.cursor];
    const due = step && !mustStop({ node: node.value, operation: found, step });
    if (!step) await completeStep(work, { kind: 'done' });
    else if (!due) await abort(work, 'during');
    const admitted = due && (await admitUnderLimit(work, env.settings));
    await work.operation.flush();
    if (!due) continue;
    if (!admitted) return release(tx, lease, node, null);
    await node.flush();
    return { lease, node: node.value, operation: work.operation.value, step };
  }
}

export function claimTurn(env: Environment, nodeUuid: string): Promise<Turn | null> {
  return env.store.transaction(async (tx) => {
    const lease = await tx.leases.claim(nodeUuid, env.self);
    if (!lease) return null;
    const node = await leasedNode(tx, lease);
    leaveLine(node);
    return nextTurn(env, tx, lease, node);
  });
}

/** Runs `change` on the turn's operation, unless that has been ended from outside. */
async function onOperation<T>(
  tx: Transaction,
  turn: Turn,
  node: PendingRecord<Node>,
  change: (work: OperationWork) => Promise<T>,
): Promise<T | undefined> {
  const stored = await tx.operations.get(turn.operation.uuid);
  if (stored?.status !== 'running' || stored.cursor !== turn.operation.cursor) return undefined;
  const operation = pendingRecord(stored, tx.operations);
  const result = await change({ tx, node, operation });
  await operation.flush();
  return result;
}

/** Stores a change in the middle of a step. undefined when the operation has been ended from outside. */
export function during(
  env: Environment,
  turn: Turn,
  change: (work: OperationWork) => Promise<void>,
): Promise<Pick<Turn, 'node' | 'operation'> | undefined> {
  return env.store.transaction(async (tx) => {
    const node = await leasedNode(tx, turn.lease);
    const work = await onOperation(tx, turn, node, async (each) => {
      await change(each);
      return each;
    });
    await node.flush();
    return work && { node: node.value, operation: work.operation.value };
  });
}

export function markStarted({ operation }: OperationWork, startedAt: number): void {
  operation.set({ attempt: { ...operation.value.attempt, startedAt } });
}

function failureMessage({ step }: Turn, message: string): string {
  return isVisible(step) ? `Step ${stepId(step)} failed: ${message}` : message;
}

/** Stores a step's result. Returns how long to wait, or undefined if the operation can continue at once. */
async function store(
  env: Environment,
  work: OperationWork,
  turn: Turn,
  result: StepResult,
): Promise<{ ms: number | null } | void> {
  const { node, operation } = work;
  if (result.kind === 'interrupted') return;
  const mayHold = turn.step.phase !== 'service' || env.settings['conductor.maintenance_on_service_failure'];
  if (result.kind === 'failed') return fail(work, failureMessage(turn, result.message), { mayHold });
  if (result.kind === 'transient') {
    const { attempt } = operation.value;
    const failingSince = attempt.failingSince ?? steadyNow();
    if (steadyNow() - failingSince >= result.patienceSeconds * 1000) {
      const tried = result.patienceSeconds > 0 ? ` Gave up after ${result.patienceSeconds} s.` : '';
      return fail(work, failureMessage(turn, result.message + tried), { mayHold });
    }
    operation.set({ attempt: { ...attempt, retries: attempt.retries + 1, failingSince } });
    const waiting = turn.step.phase !== null && node.value.provision_state === stateOf(turn.step.phase, 'waiting');
    wait(work, { shows: waiting ? 'waiting' : 'running', note: `${result.message} Trying again.` });
    return { ms: backoff(attempt.retries, 500, 10_000) };
  }
  await applyEffects(work, result.effects, env.settings);
  if (result.outcome.kind === 'done') return completeStep(work, result.outcome);
  operation.set({ attempt: { ...operation.value.attempt, retries: 0, failingSince: null } });
  // A clean-up that waits must not hide the failure.
  await announceFailure(work);
  wait(work, result.outcome);
  return result.outcome;
}

/** The checkpoint: stores a step's result, and in the same transaction takes the next step or releases the node. */
export function settleTurn(
  env: Environment,
  turn: Turn,
  startedAt: number,
  result: StepResult,
  goOn: boolean,
): Promise<Turn | null> {
  const { lease } = turn;
  return env.store.transaction(async (tx) => {
    const node = await leasedNode(tx, lease);
    const pause = await onOperation(tx, turn, node, (work) => {
      markStarted(work, startedAt);
      return store(env, work, turn, result);
    });
    if (pause) return release(tx, lease, node, pause.ms);
    return goOn ? nextTurn(env, tx, lease, node) : release(tx, lease, node, 0);
  });
}
