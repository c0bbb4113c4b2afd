// What becomes of an operation and its node when a step is done, waits or fails.
import { steadyNow, timestamp, toWallTime, wallNow } from '../base/clock.ts';
import { omit } from '../base/json.ts';
import type { Outcome, Wait } from '../interfaces/step.ts';
import { afterOperation } from '../model/disks/record.ts';
import { freshAttempt, type PlannedStep, stepId } from '../model/operation.ts';
import { atRest, inProgress, isVisible, shownPhase } from '../model/progress.ts';
import { stateOf } from '../model/states.ts';
import { interruptedErase } from '../steps/disks/erase.ts';
import { planCleanUp } from '../steps/planner.ts';
import { publicText } from '../store/history.ts';
import { certify } from './certify.ts';
import type { OperationWork } from './draft.ts';
import { addOperationHistory } from './effects.ts';

const faults = { clean: 'clean failure', service: 'service failure' } as const;

/** Shows the failure on the node. This may happen before the clean-up ends, so that a dead BMC doesn't delay it. */
export async function announceFailure(work: OperationWork): Promise<void> {
  const { node, operation } = work;
  const { failure, goal, verb } = operation.value;
  if (!failure || failure.announced) return;
  const { message, phase } = failure;
  // A certification puts the machine back, also when it is aborted.
  if (verb === 'certify' && goal) node.set(atRest(node.value, goal, null));
  else if (phase && goal) {
    const state = stateOf(phase, 'failed');
    node.set(atRest(node.value, state, state === 'enroll' || state === 'error' ? null : goal));
  }
  if (verb !== 'refresh' && verb !== 'certify') node.set({ last_error: message });
  if (failure.fault && (phase === 'clean' || phase === 'service')) {
    node.set({ maintenance: true, fault: faults[phase], maintenance_reason: node.value.maintenance_reason ?? message });
  }
  if (phase === 'inspect' && goal) node.set({ inspection_started_at: null });
  await addOperationHistory(work, { severity: verb === 'refresh' ? 'WARNING' : 'ERROR', event: message });
  operation.set({ failure: { ...failure, announced: true } });
}

async function succeed(work: OperationWork): Promise<void> {
  const { node, operation } = work;
  const { goal, verb, created_at } = operation.value;
  if (!goal) return;
  node.set(atRest(node.value, goal === 'available' && node.value.retired ? 'manageable' : goal, null));
  // An abandoned adoption leaves holds_tenant set.
  if (goal === 'available') node.set({ driver_internal_info: omit(node.value.driver_internal_info, ['holds_tenant']) });
  if (verb === 'inspect') node.set({ inspection_started_at: null, inspection_finished_at: timestamp() });
  const duration_seconds = Math.max(0, Math.round((wallNow() - Date.parse(created_at)) / 1000));
  await addOperationHistory(work, {
    severity: 'INFO',
    event: `${verb} is done; the node is ${node.value.provision_state}.`,
    duration_seconds,
  });
}

async function finish(work: OperationWork): Promise<void> {
  const { tx, node, operation } = work;
  const { uuid, failure, abort_requested, verb } = operation.value;
  await (failure ? announceFailure(work) : succeed(work));
  node.set(afterOperation(node.value, operation.value));
  if (verb === 'rescue') node.set({ instance_info: omit(node.value.instance_info, ['rescue_password']) });
  if (verb === 'power') {
    const queued = await tx.operations.count({
      node_uuid: node.value.uuid,
      status: 'running',
      verb,
      uuid: { not: uuid },
    });
    if (queued === 0) node.set({ target_power_state: null });
  }
  operation.set({
    status: failure ? (abort_requested ? 'aborted' : 'failed') : 'succeeded',
    slot: null,
    finished_at: timestamp(),
  });
}

function show({ node, operation }: OperationWork, activity: Wait['shows']): void {
  if (operation.value.goal && !operation.value.failure) node.set(inProgress(node.value, operation.value, activity));
}

/** Replaces what follows the cursor, and moves the cursor on. */
async function moveOn(work: OperationWork, outcome: 'done' | 'failed', following: PlannedStep[]): Promise<void> {
  const { steps, cursor, attempt } = work.operation.value;
  const ran = { from: toWallTime(attempt.startedAt ?? steadyNow()), to: toWallTime(steadyNow()), outcome };
  const ended = steps.slice(0, cursor + 1).map((step, index) => (index === cursor ? { ...step, ran } : step));
  work.operation.set({
    steps: [...ended, ...following.map((step) => ({ ...step, ran: undefined }))],
    cursor: cursor + 1,
    attempt: freshAttempt,
  });
  if (following.length === 0) await finish(work);
  else show(work, 'running');
}

interface FailOptions {
  /** False when the step under the cursor has run to its end, or has not begun. */
  midway?: boolean;
  /** False keeps the node out of maintenance. */
  mayHold?: boolean;
}

export async function fail(work: OperationWork, message: string, options: FailOptions): Promise<void> {
  const { midway = true, mayHold = true } = options;
  const { node, operation } = work;
  const { steps, cursor, failure, abort_requested, goal } = operation.value;
  if (failure) {
    await addOperationHistory(work, {
      severity: 'WARNING',
      event: `Cleaning up after the failure failed too: ${message}`,
    });
    return moveOn(work, 'failed', steps.slice(cursor + 1));
  }
  const step = steps[cursor];
  // An erase that was aborted, or whose agent died, has sent no report.
  if (midway) await certify(work, { error: message, ...interruptedErase(operation.value.attempt) });
  // After a failed step the machine may be in any condition, so it waits for a person.
  const fault = mayHold && goal !== null && step !== undefined && isVisible(step) && !abort_requested;
  const cleanUp = planCleanUp(node.value, operation.value, midway);
  operation.set({
    failure: {
      message: publicText(node.value, message),
      phase: step?.phase ? shownPhase(operation.value, step.phase) : null,
      fault,
      announced: false,
    },
  });
  return moveOn(work, 'failed', cleanUp);
}

export function abort(work: OperationWork, when: 'during' | 'after'): Promise<void> {
  const { verb, steps, cursor, attempt } = work.operation.value;
  const step = steps[cursor];
  return fail(
    work,
    `By request, ${verb} was aborted${step && isVisible(step) ? ` ${when} step ${stepId(step)}` : ''}.`,
    { midway: when === 'during' && attempt.startedAt !== null },
  );
}

export function completeStep(work: OperationWork, { replan }: Extract<Outcome, { kind: 'done' }>): Promise<void> {
  const { steps, cursor, abort_requested, failure } = work.operation.value;
  const remaining = steps.slice(cursor + 1);
  if (abort_requested && !failure && remaining.length > 0) return abort(work, 'after');
  return moveOn(work, 'done', replan ? replan(remaining) : remaining);
}

export function wait(work: OperationWork, { shows, note: text }: Pick<Wait, 'shows' | 'note'>): void {
  const { node, operation } = work;
  operation.set({ attempt: { ...operation.value.attempt, note: publicText(node.value, text), crashes: 0 } });
  show(work, shows);
}
