// Lists the steps of a provision verb, with those of the deploy templates and the cleaning runbook. It is pure.

import { messageOf } from '../base/text.ts';
import { checkCinderVolumes } from '../model/cinder-volumes.ts';
import { withEraseDue } from '../model/disks/record.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { expectsVolume } from '../model/instance/instance.ts';
import { type NodeVolumes, requireBootVolume, volumeBootOf } from '../model/iscsi-volume.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { type PlannedStep, plannedStep, stepId } from '../model/operation.ts';
import type { DeployTemplate, StepRequest } from '../model/resources.ts';
import { erasesFirst } from '../steps/kit/erasing.ts';
import { cleansAutomatically, type PlanRequest, plan } from '../steps/planner.ts';
import { checkCleaningRunbook } from './cleaning-runbook.ts';
import type { Snapshot } from './snapshot.ts';

export function templateSteps(node: Node, templates: readonly DeployTemplate[]): StepRequest[] {
  const traits = node.instance_info.traits ?? [];
  if (!Array.isArray(traits) || !traits.every((trait) => typeof trait === 'string'))
    throw invalid('instance_info.traits must be a list of trait names.');
  const missing = traits.filter((trait) => !node.traits.includes(trait));
  if (missing.length > 0) {
    throw invalid(
      `instance_info.traits names ${missing.join(', ')}, which node ${nodeLabel(node)} lacks. Add the trait to the node, or take it out.`,
    );
  }
  return templates.filter(({ name }) => traits.includes(name)).flatMap(({ steps }) => steps);
}

export function checkBootVolume(node: Node, volumes: NodeVolumes): void {
  const inCinder = node.storage_interface === 'cinder';
  if (inCinder) checkCinderVolumes(node, volumes);
  // Cinder tells how a volume is reached only when it attaches it.
  if (expectsVolume(node)) (inCinder ? requireBootVolume : volumeBootOf)(volumes);
}

/** `remarks` are for the node's history. */
export type Plan = { steps: PlannedStep[]; remarks: string[] };

function planWithCleaning(snapshot: Snapshot, request: PlanRequest): Plan {
  const { node, settings, transition } = request;
  try {
    const runbook = checkCleaningRunbook(snapshot.cleaningRunbook, node, settings);
    const chosen = runbook && { steps: runbook.steps, disableRamdisk: runbook.disable_ramdisk };
    return {
      steps: plan({ ...request, ...chosen }),
      remarks: runbook ? [`Automated cleaning uses the runbook ${runbook.name}.`] : [],
    };
  } catch (error) {
    if (!(error instanceof Refusal) || transition.verb !== 'undeploy') throw error;
    // A broken runbook must neither block the undeploy nor let the node become available uncleaned.
    const teardown = plan({ ...request, transition: { ...transition, run: ['teardown'] } });
    return { steps: [...teardown, plannedStep('clean', 'core.fail', { message: messageOf(error) })], remarks: [] };
  }
}

const firstChecks = ['core.claim_machine', 'deploy.check_image'];

/** Adds automated cleaning to a deploy if an erase is due: after the checks, and before everything else. */
function cleaningFirst(snapshot: Snapshot, request: PlanRequest, deploy: Plan): Plan {
  const { node, settings, transition } = request;
  const reason = erasesFirst(node, settings);
  if (reason === null) return deploy;
  const cleaning = planWithCleaning(snapshot, {
    ...request,
    transition: { ...transition, run: ['clean'] },
    steps: [],
  });
  const checks = deploy.steps.filter((step) => firstChecks.includes(stepId(step)));
  return {
    steps: [
      ...checks,
      ...cleaning.steps.filter((step) => !firstChecks.includes(stepId(step))),
      plannedStep('clean', 'core.record_disks'),
      ...deploy.steps.filter((step) => !checks.includes(step)),
    ],
    remarks: [`The disks are erased first, because ${reason}.`, ...cleaning.remarks, ...deploy.remarks],
  };
}

export function planTransition(snapshot: Snapshot, given: Omit<PlanRequest, 'children'>): Plan {
  const { node, transition, steps } = given;
  const request = { ...given, children: snapshot.children };
  if (transition.run.includes('deploy')) {
    checkBootVolume(node, snapshot.volumes);
    // The user's steps replace the templates' steps of the same name.
    const own = new Set(steps.map(stepId));
    const named = [...templateSteps(node, snapshot.templates).filter((step) => !own.has(stepId(step))), ...steps];
    const remarks = named
      .filter((step) => step.priority === 0)
      .map((step) => `The step ${stepId(step)} has priority 0, so it does not run.`);
    return cleaningFirst(snapshot, request, { steps: plan({ ...request, steps: named }), remarks });
  }
  if (cleansAutomatically(request)) return planWithCleaning(snapshot, request);
  const spared = cleansAutomatically({ ...request, node: { ...node, ...withEraseDue(node, '') } });
  const remarks = spared ? ['Automated cleaning is skipped: no tenant has had the disks since they were erased.'] : [];
  return { steps: plan(request), remarks };
}
