// Turns the steps that a user names into planned ones, and refuses what is wrong before the node changes state.

import { distance } from 'fastest-levenshtein';
import type { JsonObject } from '../base/json.ts';
import { clip, messageOf } from '../base/text.ts';
import type { StepDefinition, StepPhase } from '../interfaces/step.ts';
import { invalid } from '../model/errors.ts';
import { didYouMean } from '../model/nearest.ts';
import { type InterfaceFields, type Node, nodeLabel } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import type { StepRequest } from '../model/resources.ts';
import type { Settings } from '../model/settings/index.ts';
import { builtInAgentSteps, siteStepPrefix } from '../wire/agent-steps.ts';
import type { AgentStep } from '../wire/protocol.ts';
import { checkAgentArguments } from '../wire/step-arguments.ts';
import { catalogue, findStep, fullName, stepsFor } from './catalogue.ts';
import { pauseSteps } from './core/pause.ts';
import { hookSteps, isHookStep } from './hook.ts';
import { inBandDetails } from './in-band.ts';
import { agentCapableDeploys } from './kit/agent-based.ts';

export const stepPhases: readonly StepPhase[] = ['verify', 'clean', 'deploy', 'service'];

export const builtIn = (phase: StepPhase): readonly AgentStep[] => (phase === 'verify' ? [] : builtInAgentSteps[phase]);

/** The steps of our own agent that this node can run. */
export function agentStepsFor(node: Node, phase: StepPhase): readonly AgentStep[] {
  if (!agentCapableDeploys.includes(node.deploy_interface)) return [];
  return builtIn(phase).filter((step) => step.interface !== 'raid' || node.raid_interface === 'agent');
}

type Arguments = NonNullable<StepDefinition['args']>;

/** The steps that some node can run in this phase, with their arguments. */
function stepsOfAnyNode(phase: StepPhase): [string, Arguments][] {
  return [
    ...stepsFor(null, phase).map((each): [string, Arguments] => [each.id, each.args ?? {}]),
    ...builtIn(phase).map((each): [string, Arguments] => [stepId(each), each.argsinfo ?? {}]),
  ];
}

const namesIn = (phases: readonly StepPhase[]): string[] => phases.flatMap(stepsOfAnyNode).map(([id]) => id);

/** Another agent may have any step, but a name within two letters of a known one is taken for a typo. */
const isNearKnown = (id: string): boolean =>
  namesIn(stepPhases).some((known) => distance(id.slice(0, 200), known) <= 2);

function checkNames(id: string, args: JsonObject, known: Arguments): void {
  const names = Object.keys(known);
  const unknown = Object.keys(args).find((each) => !names.includes(each));
  if (unknown !== undefined) {
    throw invalid(
      `The step ${id} has no argument "${clip(unknown, 100)}".${didYouMean(unknown, names) || ' It takes none.'}`,
    );
  }
  for (const [name, { required, description }] of Object.entries(known)) {
    if (required && args[name] === undefined)
      throw invalid(`The step ${id} is missing the required argument "${name}": ${description}`);
  }
}

function checkValues(id: string, args: JsonObject, node: Node): void {
  try {
    checkAgentArguments(id, { args, node });
  } catch (error) {
    throw invalid(`The step ${id} cannot run: ${messageOf(error)}`);
  }
}

const hasOwnRamdisk = ({ driver_info }: Node): boolean => Boolean(driver_info.deploy_iso || driver_info.deploy_ramdisk);

/** Whether the agent may have this step although we don't know it. Only the running agent can confirm that. */
function agentMayHave(node: Node, phase: StepPhase, request: StepRequest): boolean {
  if (agentStepsFor(node, phase).length === 0) return false;
  if (request.step.startsWith(siteStepPrefix)) return true;
  return (
    (node.deploy_interface === 'custom-agent' || hasOwnRamdisk(node)) &&
    request.interface !== 'inspect' &&
    !isNearKnown(stepId(request))
  );
}

/** What to do about a step that the node doesn't have. */
function advice(node: Node, phase: StepPhase, request: StepRequest): string {
  const id = stepId(request);
  const phases = stepPhases.filter((each) => namesIn([each]).includes(id));
  if (phases.length === 0) {
    const own = [...stepsFor(node, phase).map((each) => each.id), ...agentStepsFor(node, phase).map(stepId)];
    return didYouMean(id, isNearKnown(id) ? namesIn(stepPhases) : own);
  }
  if (!phases.includes(phase)) return ` It is a ${phases.join(' or ')} step.`;
  const field = `${request.interface}_interface` as keyof InterfaceFields;
  const offerers = catalogue
    .filter((each) => each.id === id && each.priority?.[phase] !== undefined)
    .flatMap((each) => each.offeredBy ?? []);
  if (!builtIn(phase).some((each) => stepId(each) === id))
    return ` It needs the ${field} ${offerers.join(' or ')}, and the node has ${node[field]}.`;
  return ` The agent runs it, which needs a deploy_interface that boots the agent${request.interface === 'raid' ? ', and the raid_interface agent' : ''}.`;
}

function requireHookStep(id: string, settings: Settings): void {
  const known: string[] = hookSteps(settings).map((each) => each.id);
  if (!known.includes(id)) throw invalid(`The step ${id} is not in step_hook.steps.${didYouMean(id, known)}`);
}

export function resolveStep(node: Node, settings: Settings, phase: StepPhase, request: StepRequest): PlannedStep {
  const id = stepId(request);
  const planned = {
    phase,
    interface: request.interface,
    step: request.step,
    args: request.args ?? {},
    priority: request.priority ?? 0,
    ...(request.fromTenant && { fromTenant: request.fromTenant }),
  };
  const definition = findStep(node, planned);
  if (definition?.priority?.[phase] !== undefined) {
    if (isHookStep(id)) requireHookStep(id, settings);
    else checkNames(id, planned.args, definition.args ?? {});
    definition.checkArgs?.(planned.args, node, settings);
    return planned;
  }
  const inBand = agentStepsFor(node, phase).find((step) => stepId(step) === id);
  if (inBand) {
    checkNames(id, planned.args, inBand.argsinfo ?? {});
    // Another agent may take other values.
    if (!hasOwnRamdisk(node)) checkValues(id, planned.args, node);
    return { ...planned, inBand: inBandDetails(inBand) };
  }
  if (agentMayHave(node, phase, request)) return { ...planned, inBand: inBandDetails(planned) };
  throw invalid(`Node ${nodeLabel(node)} does not support the ${phase} step ${id}.${advice(node, phase, request)}`);
}

/** Plans the step once for each child that the request selects. */
export function resolveOnChildren(
  { node, children, settings }: { node: Node; children: readonly Node[]; settings: Settings },
  phase: StepPhase,
  request: StepRequest,
): PlannedStep[] {
  const id = stepId(request);
  // A pause runs on the parent: the effect is the same, and only the parent's state can show it.
  if (pauseSteps.some((each) => each.id === fullName(request))) return [resolveStep(node, settings, phase, request)];
  const limit = request.limit_child_node_execution ?? [];
  const notAChild = limit.find((uuid) => !children.some((child) => child.uuid === uuid));
  if (notAChild)
    throw invalid(`limit_child_node_execution names ${notAChild}, which is no child of node ${nodeLabel(node)}.`);
  if (children.length === 0) {
    throw invalid(`The step ${id} has execute_on_child_nodes, but no node has ${nodeLabel(node)} as its parent_node.`);
  }
  return children
    .filter((child) => limit.length === 0 || limit.includes(child.uuid))
    .map((child) => {
      if (child.owner !== node.owner) throw invalid(`Child node ${child.uuid} has another owner than its parent.`);
      const step = resolveStep(child, settings, phase, request);
      if (findStep(child, step)?.needsAgent) {
        throw invalid(`The step ${id} needs the agent, so it cannot run on a child node. Clean that node by itself.`);
      }
      return { ...step, child: child.uuid };
    });
}

/** Checks a step that is saved without a node: some node must be able to run it in one of the phases. */
export function checkForAnyNode(request: StepRequest, phases: readonly StepPhase[]): void {
  const id = fullName(request);
  const forms = phases.flatMap(stepsOfAnyNode).filter(([each]) => each === id);
  if (forms.length > 0) {
    const everyArgument = Object.assign({}, ...forms.map(([, known]) => known)) as Arguments;
    checkNames(id, request.args ?? {}, everyArgument);
  } else if (!request.step.startsWith(siteStepPrefix) && !isHookStep(id)) {
    throw invalid(`There is no ${phases.join(' or ')} step ${id}.${didYouMean(id, namesIn(phases))}`);
  }
}

/** Run at start-up, since a typo in an override would silently leave a step on or off. */
export function checkStepSettings(settings: Settings): void {
  for (const phase of ['clean', 'verify'] as const) {
    const setting = `conductor.${phase}_step_priority_override` as const;
    for (const [id, priority] of Object.entries(settings[setting])) {
      if (isHookStep(id)) requireHookStep(id, settings);
      const known = stepsOfAnyNode(phase).find(([each]) => each === id)?.[1];
      if (!known && (phase === 'verify' || isNearKnown(id))) {
        throw new Error(`${setting} names ${id}, which is no ${phase} step.${didYouMean(id, namesIn([phase]))}`);
      }
      if (priority > 0 && Object.values(known ?? {}).some((each) => each.required)) {
        throw new Error(`${setting} turns on ${id}, which needs arguments. Put it into a runbook instead.`);
      }
    }
  }
}
