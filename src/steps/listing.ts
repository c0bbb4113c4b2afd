import type { StepDefinition, StepPhase } from '../interfaces/step.ts';
import type { Node } from '../model/node.ts';
import { stepId } from '../model/operation.ts';
import type { StepOffer } from '../model/operation-view.ts';
import type { Settings } from '../model/settings/index.ts';
import type { BuiltInStepId } from '../wire/agent-steps.ts';
import { stepsFor } from './catalogue.ts';
import { erasePriorities } from './kit/erasing.ts';
import { agentStepsFor, builtIn, stepPhases } from './requested-steps.ts';

export const agentSummaries: Partial<Record<BuiltInStepId, string>> = {
  'deploy.erase_devices_metadata': 'Erases the partition tables and signatures of every disk.',
  'deploy.erase_devices': 'Erases every disk whole.',
  'deploy.erase_devices_express': 'Erases every disk as well as can be done quickly.',
  'deploy.erase_pstore': "Erases the kernel's crash records from the firmware.",
  'deploy.clean_uefi_nvram': 'Removes UEFI boot entries.',
  'deploy.burnin_cpu': 'Tests the CPUs under load.',
  'deploy.burnin_memory': 'Tests the memory.',
  'deploy.burnin_disk': 'Overwrites every disk and reads it back.',
  'deploy.write_image': 'Writes an image to the root disk.',
  'deploy.inject_files': 'Writes files into the installed system.',
  'raid.create_configuration': "Builds the software RAID of the node's target_raid_config.",
  'raid.apply_configuration': 'Builds the software RAID that it is given.',
  'raid.delete_configuration': 'Deletes all software RAID.',
};

type Offer = Pick<StepDefinition, 'summary' | 'needsAgent' | 'abortable' | 'args'> & { id: string; priority: number };

function offersIn(node: Node | null, phase: StepPhase, settings: Settings): Offer[] {
  // If an id has several definitions, the first is shown, so sort the fake one last.
  const pretends = ({ offeredBy }: StepDefinition): number => Number(offeredBy?.join() === 'fake');
  const own = stepsFor(node, phase, settings)
    .toSorted((a, b) => pretends(a) - pretends(b))
    .map((each) => ({ ...each, priority: each.priority?.[phase] ?? 0 }));
  const agents = (node ? agentStepsFor(node, phase) : builtIn(phase)).map((each) => ({
    ...each,
    id: stepId(each),
    summary: agentSummaries[stepId(each) as BuiltInStepId] ?? 'A step of the agent.',
    needsAgent: true,
    args: each.argsinfo,
  }));
  return [...own, ...agents.filter(({ id }) => !own.some((each) => each.id === id))];
}

function overridesIn(phase: StepPhase, settings: Settings): Readonly<Record<string, number | null>> {
  if (phase === 'verify') return settings['conductor.verify_step_priority_override'];
  return phase === 'clean'
    ? { ...erasePriorities(settings), ...settings['conductor.clean_step_priority_override'] }
    : {};
}

/** The steps that the node (with null, any node) can run. Only an agent knows its `site_` steps. */
export function listSteps(
  node: Node | null,
  settings: Settings,
  phases: readonly StepPhase[] = stepPhases,
): StepOffer[] {
  const listed = new Map<string, StepOffer>();
  for (const phase of phases) {
    for (const offer of offersIn(node, phase, settings)) {
      const { id, priority, summary, needsAgent = false, abortable = true, args = {} } = offer;
      const [owner = '', step = ''] = id.split('.');
      const entry = listed.get(id) ?? {
        interface: owner,
        step,
        summary,
        requires_ramdisk: needsAgent,
        abortable,
        priorities: {},
        args: Object.fromEntries(Object.entries(args).map(([name, each]) => [name, { required: false, ...each }])),
      };
      entry.priorities[phase] ||= overridesIn(phase, settings)[id] ?? priority;
      listed.set(id, entry);
    }
  }
  return [...listed.values()].sort((a, b) => stepId(a).localeCompare(stepId(b)));
}
