// Turns the steps that a user names into planned ones, and refuses what is wrong before the node changes state.
import type { JsonObject } from '../base/json.ts';
import type { StepPhase } from '../interfaces/step.ts';
import { invalid } from '../model/errors.ts';
import { didYouMean } from '../model/nearest.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import type { StepRequest } from '../model/resources.ts';
import type { Settings } from '../model/settings/index.ts';
import { builtInAgentSteps, siteStepPrefix } from '../wire/agent-steps.ts';
import type { AgentStep } from '../wire/protocol.ts';
import { agentCapableDeploys } from './agent-based.ts';
import { findStep, stepsFor } from './catalogue.ts';
import { inBandDetails } from './core/in-band.ts';

/** The steps of our own agent that this node can run. */
export function agentStepsFor(node: Node, phase: StepPhase): readonly AgentStep[] {
  if (phase === 'verify' || !agentCapableDeploys.includes(node.deploy_interface)) return [];
  return builtInAgentSteps[phase].filter((step) => step.interface !== 'raid' || node.raid_interface === 'agent');
}

function checkNames(
  id: string,
  args: JsonObject,
  known: Readonly<Record<string, { description: string; required?: boolean }>>,
): void {
  const names = Object.keys(known);
  for (const name of Object.keys(args).filter((each) => !names.includes(each))) {
    throw invalid(`The step ${id} has no argument "${name}".${didYouMean(name, names) || ' It takes none.'}`);
  }
  for (const [name, { required, description }] of Object.entries(known)) {
    if (required && args[name] === undefined)
      throw invalid(`The step ${id} is missing the required argument "${name}": ${description}`);
  }
}

export function resolveStep(node: Node, settings: Settings, phase: StepPhase, request: StepRequest): PlannedStep {
  const id = stepId(request);
  const planned = {
    phase,
    interface: request.interface,
    step: request.step,
    args: request.args ?? {},
    priority: request.priority ?? 0,
  };
  const definition = findStep(node, planned);
  if (definition?.priority?.[phase] !== undefined) {
    checkNames(id, planned.args, definition.args ?? {});
    definition.checkArgs?.(planned.args, node, settings);
    return planned;
  }
  const agentSteps = agentStepsFor(node, phase);
  const inBand = agentSteps.find((step) => stepId(step) === id);
  if (inBand) {
    checkNames(id, planned.args, inBand.argsinfo ?? {});
    return { ...planned, inBand: inBandDetails(inBand) };
  }
  if (agentSteps.length > 0 && request.step.startsWith(siteStepPrefix))
    return { ...planned, inBand: inBandDetails(planned) };
  const known = [...stepsFor(node, phase).map((each) => each.id), ...agentSteps.map(stepId)];
  throw invalid(`Node ${nodeLabel(node)} does not support the ${phase} step ${id}.${didYouMean(id, known)}`);
}
