import type { StepDefinition, StepPhase } from '../interfaces/step.ts';
import type { InterfaceFields, Node } from '../model/node.ts';
import { coreInterface, type PlannedStep, stepId } from '../model/operation.ts';
import type { Settings } from '../model/settings/index.ts';
import { certifyStep } from './certification/index.ts';
import { bootAgent } from './core/boot-agent.ts';
import { bootSettingSteps } from './core/boot-settings.ts';
import { childStep } from './core/child.ts';
import { fakeSteps } from './core/fakes.ts';
import { tidyNetwork } from './core/network.ts';
import { pauseSteps } from './core/pause.ts';
import { powerSteps } from './core/power.ts';
import { recordDisks } from './core/record-disks.ts';
import { claimMachine } from './core/shared-machine.ts';
import { agentEndSteps } from './core/stop-agent.ts';
import { tearDownSteps } from './core/tear-down.ts';
import { deploySteps } from './deploy/index.ts';
import { eraseNewDisks } from './disks/erase.ts';
import { startDeploy } from './disks/root.ts';
import { hardwareSteps } from './hardware/index.ts';
import { hookStep, hookSteps, isHookStep } from './hook.ts';
import { inBandStep } from './in-band.ts';
import { inspectSteps } from './inspect/index.ts';
import { mergeAgentSteps } from './merge-agent-steps.ts';
import { verify } from './verify.ts';

/** Replaces a phase that could not be planned, so that the phases before it still run. */
const fail: StepDefinition = {
  id: 'core.fail',
  summary: 'Fails with its message.',
  afterCrash: 'rerun',
  run: ({ step }) => Promise.reject(new Error(step.args.message as string)),
};

/** Every step that the service runs itself. One id can have several definitions, for different implementations. */
export const catalogue: readonly StepDefinition[] = [
  verify,
  fail,
  claimMachine,
  recordDisks,
  tidyNetwork,
  bootAgent,
  mergeAgentSteps(placeBoots),
  startDeploy,
  eraseNewDisks,
  certifyStep,
  ...agentEndSteps,
  ...powerSteps,
  ...bootSettingSteps,
  ...pauseSteps,
  ...tearDownSteps,
  ...fakeSteps,
  ...hardwareSteps,
  ...deploySteps,
  ...inspectSteps,
];

/** Ironic accepts these steps under any interface's name. */
const universal = new Map(
  ['deploy.hold', 'deploy.wait', 'power.power_on', 'power.power_off', 'power.reboot'].map((id) => [
    id.slice(id.indexOf('.') + 1),
    id,
  ]),
);

/** The id of the step's definition, whichever interface the step was requested under. */
export const fullName = (step: Pick<PlannedStep, 'interface' | 'step'>): string =>
  universal.get(step.step) ?? stepId(step);

function offers(node: InterfaceFields, { id, offeredBy }: StepDefinition): boolean {
  return !offeredBy || offeredBy.includes(node[`${id.slice(0, id.indexOf('.'))}_interface` as keyof InterfaceFields]);
}

export function findStep(
  node: InterfaceFields,
  step: Pick<PlannedStep, 'interface' | 'step' | 'inBand' | 'child'>,
): StepDefinition | undefined {
  if (step.child) return childStep;
  if (step.inBand) return inBandStep;
  const id = fullName(step);
  if (isHookStep(id)) return hookStep;
  return catalogue.find((definition) => definition.id === id && offers(node, definition));
}

/** The steps that a user can name for this node (with null, any node) in this phase, without the agent's. */
export function stepsFor(node: InterfaceFields | null, phase: StepPhase, settings?: Settings): StepDefinition[] {
  return [...catalogue, ...(settings ? hookSteps(settings) : [])].filter(
    (definition) => definition.priority?.[phase] !== undefined && (!node || offers(node, definition)),
  );
}

export function isAbortable(node: InterfaceFields, step: PlannedStep): boolean {
  return step.inBand?.abortable ?? findStep(node, step)?.abortable ?? true;
}

/**
 * Inserts a boot before each step that needs the agent, where it may not be running. If it is, the boot does nothing.
 */
export function placeBoots(node: Node, steps: PlannedStep[], agentRuns: boolean): PlannedStep[] {
  let running = agentRuns;
  return steps.flatMap((step) => {
    const needsAgent = findStep(node, step)?.needsAgent === true;
    const boot =
      needsAgent && !running
        ? [{ phase: step.phase, interface: coreInterface, step: 'boot_agent', args: {}, priority: 0 }]
        : [];
    running = needsAgent && !step.inBand?.rebootAfter;
    return [...boot, step];
  });
}
