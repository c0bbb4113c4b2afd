// Gathers the stored things that a plan depends on: templates, runbooks and child nodes.

import { messageOf } from '../base/text.ts';
import { expectsVolume } from '../interfaces/instance.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { volumeBootOf } from '../model/iscsi-volume.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import type { StepRequest } from '../model/resources.ts';
import { cleansAutomatically, type PlanRequest, plan, plannedStep } from '../steps/planner.ts';
import type { Readers } from '../store/store.ts';
import { volumesOf } from '../store/volumes.ts';
import { cleaningRunbook } from './cleaning-runbook.ts';

export async function templateSteps(tx: Readers, node: Node): Promise<StepRequest[]> {
  const traits = node.instance_info.traits ?? [];
  if (!Array.isArray(traits) || !traits.every((trait) => typeof trait === 'string'))
    throw invalid('instance_info.traits must be a list of trait names.');
  const missing = traits.filter((trait) => !node.traits.includes(trait));
  if (missing.length > 0) {
    throw invalid(
      `instance_info.traits names ${missing.join(', ')}, which node ${nodeLabel(node)} lacks. Add the trait to the node, or take it out.`,
    );
  }
  if (traits.length === 0) return [];
  return (await tx.deployTemplates.list({ where: { name: { in: traits } } })).flatMap((template) => template.steps);
}

/** The user's steps replace the templates' steps of the same name. */
async function deploySteps(tx: Readers, node: Node, own: readonly StepRequest[]): Promise<StepRequest[]> {
  const named = new Set(own.map(stepId));
  return [...(await templateSteps(tx, node)).filter((step) => !named.has(stepId(step))), ...own];
}

export async function checkBootVolume(tx: Readers, node: Node): Promise<void> {
  if (expectsVolume(node)) volumeBootOf(await volumesOf(tx, node));
}

/** `remarks` are for the node's history. */
export type Plan = { steps: PlannedStep[]; remarks: string[] };

async function planWithCleaning(tx: Readers, request: PlanRequest): Promise<Plan> {
  const { node, settings, transition } = request;
  try {
    const runbook = await cleaningRunbook(tx, node, settings);
    const chosen = runbook && { steps: runbook.steps, disableRamdisk: runbook.disable_ramdisk };
    return {
      steps: plan({ ...request, ...chosen }),
      remarks: runbook ? [`Automated cleaning uses the runbook ${runbook.name}.`] : [],
    };
  } catch (error) {
    if (!(error instanceof Refusal) || transition.verb !== 'undeploy') throw error;
    // The operator's mistake must not keep a tenant from leaving, nor let the node come back uncleaned.
    const teardown = plan({ ...request, transition: { ...transition, run: ['teardown'] } });
    return { steps: [...teardown, plannedStep('clean', 'core.fail', { message: messageOf(error) })], remarks: [] };
  }
}

export async function planTransition(tx: Readers, given: Omit<PlanRequest, 'children'>): Promise<Plan> {
  const { node, transition, steps } = given;
  const reachesChildren = steps.some((step) => step.execute_on_child_nodes);
  const request = {
    ...given,
    children: reachesChildren ? await tx.nodes.list({ where: { parent_node: node.uuid } }) : [],
  };
  if (transition.run.includes('deploy')) {
    await checkBootVolume(tx, node);
    const named = await deploySteps(tx, node, steps);
    const remarks = named
      .filter((step) => step.priority === 0)
      .map((step) => `The step ${stepId(step)} has priority 0, so it does not run.`);
    return { steps: plan({ ...request, steps: named }), remarks };
  }
  if (cleansAutomatically(request)) return planWithCleaning(tx, request);
  const spared = cleansAutomatically({ ...request, node: { ...node, disk_state: 'unerased' } });
  const remarks = spared ? ['Automated cleaning is skipped: no tenant has had the disks since they were erased.'] : [];
  return { steps: plan(request), remarks };
}
