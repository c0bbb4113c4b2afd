import { done, type StepDefinition } from '../../interfaces/step.ts';
import { erases } from '../../model/disk-state.ts';
import { afterCleaning } from '../../model/disks/record.ts';
import { type PlannedStep, plannedStep } from '../../model/operation.ts';

const metadataErase: PlannedStep = {
  ...plannedStep('clean', 'deploy.erase_devices_metadata'),
  inBand: { abortable: true, rebootAfter: false },
};

/** Runs in the middle of a plan, so that a later failure doesn't cause a second erase. */
export const recordDisks: StepDefinition = {
  id: 'core.record_disks',
  summary: 'Records that the disks have been erased.',
  afterCrash: 'rerun',
  async run({ step, operation, record }) {
    const earlier = operation.steps.slice(0, operation.cursor).filter(({ child }) => !child);
    // Settings and runbooks can turn every erase off, which only shows once the agent's steps are merged in.
    if (step.args.after_erase && !earlier.some(erases)) {
      const boot = { ...step, step: 'boot_agent', args: {} };
      return { kind: 'done', replan: (rest) => [boot, metadataErase, step, ...rest] };
    }
    const state = step.args.state === 'rearranged' ? 'rearranged' : 'clean';
    // Cleaning before a deploy follows the operator's settings, which may include no erase.
    const erased = operation.goal !== 'active' || earlier.some(erases);
    record({ kind: 'node', change: (node) => afterCleaning(node, erased, state) });
    return done;
  },
};
