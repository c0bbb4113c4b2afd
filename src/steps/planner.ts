// Turns a node, the settings and a request into the list of steps. Pure: nothing here contacts a machine.

import { isTrue } from '../base/json.ts';
import type { StepPhase } from '../interfaces/step.ts';
import { erases, isErased, newDisksStep } from '../model/disk-state.ts';
import type { DiskState } from '../model/disk-types.ts';
import { invalid, unsupported } from '../model/errors.ts';
import { expectsVolume, keepsEphemeral } from '../model/instance/instance.ts';
import type { Node } from '../model/node.ts';
import { type Operation, type PlannedStep, plannedStep, stepId } from '../model/operation.ts';
import type { StepRequest } from '../model/resources.ts';
import type { Settings } from '../model/settings/index.ts';
import type { Phase, Transition } from '../model/states.ts';
import { findStep, isAbortable, placeBoots, stepsFor } from './catalogue.ts';
import { certificationCleanUp } from './certification/index.ts';
import { rescuePlan, unrescuePlan } from './deploy/rescue.ts';
import { inspectPlan } from './inspect/index.ts';
import { agentBasedDeploys, agentCapableDeploys } from './kit/agent-based.ts';
import { canErase, cleansItself, erasesWholly } from './kit/erasing.ts';
import { resolveOnChildren, resolveStep } from './requested-steps.ts';

/**
 * The BIOS and RAID changes that a declared host needs. They run on the way to `available`, in the boot that erases.
 */
export interface Preparation {
  bios: readonly StepRequest[];
  /** Each names its raid_interface, since one plan can delete one kind of RAID and build the other. */
  raid: readonly (StepRequest & { raid_interface: string })[];
}

export interface PlanRequest {
  node: Node;
  settings: Settings;
  transition: Transition;
  /** The node's children, if a step is meant for them. */
  children: readonly Node[];
  /** For manual cleaning, servicing and a runbook of automated cleaning, in order. For a deploy, the templates' and then the user's. */
  steps: readonly StepRequest[];
  disableRamdisk: boolean;
  preparation?: Preparation;
}

const byPriority = (steps: PlannedStep[]): PlannedStep[] =>
  steps.filter((step) => step.priority > 0).sort((a, b) => b.priority - a.priority);

function defaults(request: PlanRequest, phase: StepPhase, overrides: Record<string, number> = {}): PlannedStep[] {
  const steps = stepsFor(request.node, phase, request.settings);
  return byPriority(steps.map(({ id, priority }) => plannedStep(phase, id, {}, overrides[id] ?? priority?.[phase])));
}

const needsAgent = (node: Node, step: PlannedStep): boolean => findStep(node, step)?.needsAgent === true;

const merge = (phase: Phase, automatic: boolean, overrides: Readonly<Record<string, number>> = {}): PlannedStep =>
  plannedStep(phase, 'core.merge_agent_steps', { automatic, overrides });

/** Plans steps that were requested by name, in order. The agent confirms its steps before the first of them runs. */
function manual(request: PlanRequest, phase: 'clean' | 'service'): PlannedStep[] {
  const { node, settings, steps, disableRamdisk } = request;
  const resolved = steps.flatMap((step) => {
    if (step.execute_on_child_nodes) return resolveOnChildren(request, phase, step);
    if (step.limit_child_node_execution?.length) {
      throw invalid(
        `The step ${stepId(step)} has limit_child_node_execution, so it also needs execute_on_child_nodes.`,
      );
    }
    const planned = resolveStep(node, settings, phase, step);
    return disableRamdisk && findStep(node, planned)?.restarts ? { ...planned, withoutRamdisk: true } : planned;
  });
  const onAgent = resolved.find((step) => needsAgent(node, step));
  if (onAgent && disableRamdisk)
    throw invalid(`The step ${stepId(onAgent)} requires a ramdisk, so it cannot run with disable_ramdisk.`);
  const first = resolved.findIndex((step) => step.inBand);
  return first < 0 ? resolved : resolved.toSpliced(first, 0, merge(phase, false));
}

/** Whether the transition runs automated cleaning. */
export function cleansAutomatically(request: Omit<PlanRequest, 'children'>): boolean {
  const { node, settings, transition, preparation } = request;
  if (!transition.run.includes('clean') || transition.verb === 'clean' || !cleansItself(node, settings)) return false;
  if (preparation) return !isErased(node);
  return node.disk_state !== 'clean' || !settings['conductor.skip_cleaning_when_clean'];
}

function automatedCleaning(request: PlanRequest): PlannedStep[] {
  const { node, settings } = request;
  if (!cleansAutomatically(request)) return [];
  const overrides = settings['conductor.clean_step_priority_override'];
  const own = defaults(request, 'clean', overrides);
  return agentCapableDeploys.includes(node.deploy_interface) ? [merge('clean', true, overrides), ...own] : own;
}

/** Erase first, while the RAID layout is still the one that the tenant's data was written to. */
function prepared(
  { node, settings }: PlanRequest,
  cleaning: PlannedStep[],
  { bios, raid }: Preparation,
): PlannedStep[] {
  const hasAgent = agentCapableDeploys.includes(node.deploy_interface);
  const keepsRecord = cleansItself(node, settings);
  const record = (state: DiskState, after_erase = false): PlannedStep[] =>
    keepsRecord ? [plannedStep('clean', 'core.record_disks', { state, after_erase })] : [];
  const layout = raid.map(({ raid_interface, ...step }) =>
    resolveStep({ ...node, raid_interface }, settings, 'clean', step),
  );
  const unerased = !isErased(node);
  const erased = unerased ? [...cleaning, ...record(layout.length > 0 ? 'rearranged' : 'clean', hasAgent)] : [];
  // The agent wipes the arrays that it builds, and a removal leaves no volume to wipe.
  const last = layout.at(-1);
  const newVolumes = last ? !last.inBand && last.step === 'create_configuration' : node.disk_state === 'rearranged';
  const thorough = erasesWholly(settings) ? [plannedStep('clean', newDisksStep)] : [];
  const wipe = { interface: 'deploy', step: 'erase_devices_metadata' };
  return [
    ...erased,
    ...bios.map((step) => resolveStep(node, settings, 'clean', step)),
    ...layout,
    ...(newVolumes && keepsRecord && hasAgent ? [...thorough, resolveStep(node, settings, 'clean', wipe)] : []),
    ...(last || newVolumes ? record('clean') : []),
  ];
}

const makesVolumes = (step: PlannedStep): boolean =>
  !step.inBand && !step.child && /^raid\.(create|apply)_configuration$/.test(stepId(step));

/** Adds an erase after new hardware RAID volumes: they expose old data from drives that no earlier erase could see. */
function erasingNewVolumes({ node, settings }: PlanRequest, steps: PlannedStep[]): PlannedStep[] {
  const at = steps.findLastIndex(makesVolumes);
  const last = steps[at];
  if (!last || last.withoutRamdisk || !canErase(node, settings)) return steps;
  if ((last.phase === 'clean' || !erasesWholly(settings)) && steps.slice(at).some(erases)) return steps;
  if (last.phase === 'deploy' && (last.priority < agentWindow.to || !agentBasedDeploys.includes(node.deploy_interface)))
    return steps;
  return steps.toSpliced(at + 1, 0, plannedStep(last.phase, newDisksStep, {}, last.priority));
}

// The agent runs from deploy.deploy to deploy.tear_down_agent.
const agentWindow = { from: 99, to: 41 };

function wipesDisks(step: PlannedStep): boolean {
  if (step.priority === 0) return false;
  if (stepId(step) === 'raid.apply_configuration') {
    // By default the agent deletes the present arrays, and a RAID controller keeps its volumes.
    const deletes = step.args.delete_existing;
    return step.inBand ? !/^"?false"?$/i.test(JSON.stringify(deletes ?? true)) : isTrue(deletes);
  }
  return ['deploy.erase_devices_metadata', 'raid.delete_configuration'].includes(stepId(step));
}

const imageSteps = ['deploy.check_image', 'deploy.tear_down_agent'];

/** A boot from a volume writes no image and boots no agent. */
function withoutAgent(node: Node, all: PlannedStep[], requested: PlannedStep[]): PlannedStep[] {
  const onAgent = requested.find((step) => step.priority > 0 && needsAgent(node, step));
  if (onAgent)
    throw invalid(`The step ${stepId(onAgent)} runs on the agent, and a node that boots from a volume boots none.`);
  const kept = all.filter((step) => !needsAgent(node, step) && !imageSteps.includes(stepId(step)));
  return byPriority([
    plannedStep('deploy', 'deploy.prepare_volume_boot', {}, 100),
    ...kept.map((step) => (findStep(node, step)?.restarts ? { ...step, withoutRamdisk: true } : step)),
  ]);
}

function deploying(request: PlanRequest): PlannedStep[] {
  const { node, settings, steps, transition } = request;
  const requested = steps.map((step) => resolveStep(node, settings, 'deploy', step));
  for (const step of requested) {
    if (stepId(step) === 'deploy.deploy' && step.priority !== 0)
      throw invalid('The step deploy.deploy is a core step: its priority can only be set to 0.');
    // A lower priority would boot the agent again, in place of the tenant's system.
    const late = needsAgent(node, step) && step.priority > 0 && step.priority < agentWindow.to;
    if (late || (step.inBand && step.priority > agentWindow.from)) {
      throw invalid(
        `The step ${stepId(step)} runs on the agent, so its priority must be from ${agentWindow.to} to ${agentWindow.from}.`,
      );
    }
  }
  const wiping = requested.find(wipesDisks);
  if (wiping && keepsEphemeral(node, settings, transition.verb)) {
    throw invalid(
      `The step ${stepId(wiping)} would destroy the data that preserve_ephemeral is to keep. Take it, or its template, out of this deploy.`,
    );
  }
  const named = new Set(requested.map(stepId));
  const all = byPriority([...defaults(request, 'deploy').filter((step) => !named.has(stepId(step))), ...requested]);
  if (expectsVolume(node)) return withoutAgent(node, all, requested);
  const first = all.findIndex((step) => step.priority <= agentWindow.from);
  if (first < 0 || !agentBasedDeploys.includes(node.deploy_interface)) return all;
  return all.toSpliced(first, 0, merge('deploy', true, Object.fromEntries([...named].map((id) => [id, 0]))));
}

function rescuing(node: Node, phase: 'rescue' | 'unrescue'): readonly string[] {
  if (node.rescue_interface === 'fake') return ['core.fake_rescue'];
  if (node.rescue_interface === 'agent') return phase === 'rescue' ? rescuePlan : unrescuePlan;
  throw unsupported(`Driver ${node.driver} does not support rescue with rescue_interface ${node.rescue_interface}.`);
}

function stepsOfPhase(request: PlanRequest, phase: Phase): PlannedStep[] {
  const { node, settings, transition } = request;
  const fixed = (...ids: readonly string[]): PlannedStep[] => ids.map((id) => plannedStep(phase, id));
  const thenStop = (steps: PlannedStep[]): PlannedStep[] =>
    steps.some((step) => needsAgent(node, step)) ? [...steps, ...fixed('core.stop_agent')] : steps;
  const claimed = (steps: PlannedStep[]): PlannedStep[] =>
    node.bmc_address !== null && steps.some((step) => !findStep(node, step)?.offline)
      ? [...fixed('core.claim_machine'), ...steps]
      : steps;
  switch (phase) {
    case 'verify':
      return [
        ...fixed('core.verify'),
        ...defaults(request, 'verify', settings['conductor.verify_step_priority_override']),
      ];
    case 'inspect':
      return thenStop(fixed(...inspectPlan(node)));
    case 'clean': {
      const named = transition.verb === 'clean' || request.steps.length > 0;
      const cleaning = named ? manual(request, 'clean') : automatedCleaning(request);
      if (transition.verb === 'clean') return claimed(thenStop(cleaning));
      if (!request.preparation) return claimed(thenStop(erasingNewVolumes(request, cleaning)));
      const steps = prepared(request, cleaning, request.preparation);
      const mayBoot = steps.some((step) => step.args.after_erase || needsAgent(node, step));
      return claimed([...steps, ...(mayBoot ? fixed('core.stop_agent') : [])]);
    }
    case 'deploy':
      return claimed(erasingNewVolumes(request, deploying(request)));
    case 'teardown':
      return fixed(
        node.deploy_interface === 'fake' ? 'core.fake_tear_down' : 'core.stop_instance',
        'core.forget_instance',
      );
    case 'service':
      return [...erasingNewVolumes(request, manual(request, 'service')), ...fixed('core.resume_instance')];
    case 'rescue':
    case 'unrescue':
      return fixed(...rescuing(node, phase));
    case 'adopt':
      return claimed(fixed('deploy.take_over'));
  }
}

export function plan(request: PlanRequest): PlannedStep[] {
  const steps = request.transition.run.flatMap((phase) => stepsOfPhase(request, phase));
  return placeBoots(request.node, steps, false);
}

export const commandKey = (operation: Pick<Operation, 'uuid' | 'cursor'>): string =>
  `${operation.uuid}:${operation.cursor}`;

/** What runs after the step under the cursor has failed. A machine that was never booted is left as it is. */
export function planCleanUp(node: Node, operation: Operation, midway: boolean): PlannedStep[] {
  const failed = operation.steps[operation.cursor];
  if (!failed) return [];
  if (operation.verb === 'certify') return certificationCleanUp();
  const imageRelease = plannedStep(failed.phase, 'deploy.release_image');
  const release = failed.phase === 'deploy' && findStep(node, imageRelease) ? [imageRelease] : [];
  if (!operation.facts.booted) return release;
  // Cutting the power could ruin a step that must not be interrupted. A serviced host waits for its operator.
  const delicate = !isAbortable(node, failed) || findStep(node, failed)?.afterCrash === 'fail';
  const power_off = failed.phase !== 'service' && !(midway && delicate);
  return [...release, plannedStep(failed.phase, 'core.clean_up', { failed_key: commandKey(operation), power_off })];
}
