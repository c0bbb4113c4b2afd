// How a node shows its operation. The step fields, and the step keys of driver_internal_info, are only for display.

import { timestamp } from '../base/clock.ts';
import { type JsonObject, omit } from '../base/json.ts';
import { maskSettings } from '../base/masking.ts';
import type { InternalInfo } from './internal-info.ts';
import type { Node } from './node.ts';
import { coreInterface, type Operation, type PlannedStep } from './operation.ts';
import type { OperationFacts } from './operation-facts.ts';
import { type Phase, type PhaseActivity, type ProvisionState, stateOf } from './states.ts';

const shownPhases = ['clean', 'deploy', 'service'] as const;
const viewKeys = ['activity', ...shownPhases.flatMap((phase) => [`${phase}_steps`, `${phase}_step_index`])];

export const isVisible = (step: PlannedStep): boolean => step.interface !== coreInterface;

/** A step's arguments without what may be a BIOS password. The fake interface has no registry, and no real ones. */
export const shownArgs = (
  node: Pick<Node, 'bios_interface'>,
  facts: OperationFacts | undefined,
  step: PlannedStep,
): JsonObject =>
  step.interface !== 'bios' || node.bios_interface === 'fake'
    ? step.args
    : maskSettings(step.args, facts?.plain_settings);

function stepView(step: PlannedStep, args: JsonObject): JsonObject {
  const abortable = step.inBand && { abortable: step.inBand.abortable };
  return { interface: step.interface, step: step.step, priority: step.priority, args, ...abortable };
}

function entering(node: Node, state: ProvisionState): Partial<Node> {
  return state === node.provision_state ? {} : { provision_state: state, provision_updated_at: timestamp() };
}

/** A deploy that erases first shows as a deploy throughout: clients don't expect `cleaning` to lead to `active`. */
export const shownPhase = ({ goal }: Pick<Operation, 'goal'>, phase: Phase): Phase =>
  phase === 'clean' && goal === 'active' ? 'deploy' : phase;

/** The node with no step under way. */
export function atRest(node: Node, state: ProvisionState, target: ProvisionState | null): Partial<Node> {
  return {
    ...entering(node, state),
    target_provision_state: target,
    clean_step: {},
    deploy_step: {},
    service_step: {},
    driver_internal_info: omit(node.driver_internal_info, viewKeys),
  };
}

/** The node while the step under the cursor runs, waits or holds. */
export function inProgress(
  node: Node,
  operation: Pick<Operation, 'steps' | 'cursor' | 'goal' | 'attempt'> & { facts?: OperationFacts },
  activity: PhaseActivity,
): Partial<Node> {
  const current = operation.steps[operation.cursor];
  if (!current?.phase) return {};
  const ownPhase = shownPhase(operation, current.phase);
  const view = atRest(node, stateOf(ownPhase, activity), operation.goal);
  const info: InternalInfo = { ...view.driver_internal_info, activity: operation.attempt.note ?? undefined };
  const phase = shownPhases.find((each) => each === ownPhase);
  if (phase) {
    const visible = operation.steps.filter(
      (step) => step.phase && shownPhase(operation, step.phase) === phase && isVisible(step),
    );
    // Clients expect a deploy to name a step from its start, so the boot counts towards the step that needs it.
    const shown = phase === 'deploy' ? operation.steps.slice(operation.cursor).find(isVisible) : current;
    const index = shown ? visible.indexOf(shown) : -1;
    const viewOf = (step: PlannedStep): JsonObject => stepView(step, shownArgs(node, operation.facts, step));
    info[`${phase}_steps`] = visible.map(viewOf);
    info[`${phase}_step_index`] = index < 0 ? null : index;
    if (shown && index >= 0) view[`${phase}_step`] = viewOf(shown);
  }
  return { ...view, driver_internal_info: info };
}
