import type { StepDefinition } from '../interfaces/step.ts';
import type { Node } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import { warning } from './core/changes.ts';
import { confirmInBand, inBandDetails, offeredSteps } from './in-band.ts';

/** Inserts before the phase's first step of lower priority. Steps with priority 0 stay last. */
function inserted(steps: PlannedStep[], added: PlannedStep): PlannedStep[] {
  const index = steps.findIndex((step) => step.phase !== added.phase || step.priority < added.priority);
  return steps.toSpliced(index < 0 ? steps.length : index, 0, added);
}

/** A step that adds the agent's own steps to the stored plan. `placeBoots` is passed in to avoid an import cycle. */
export function mergeAgentSteps(
  placeBoots: (node: Node, steps: PlannedStep[], agentRuns: boolean) => PlannedStep[],
): StepDefinition {
  return {
    id: 'core.merge_agent_steps',
    summary: "Adds the agent's steps to the plan.",
    needsAgent: true,
    afterCrash: 'rerun',
    async run(context) {
      const { node, operation, step } = context;
      const { phase } = step;
      const { automatic, overrides } = step.args as { automatic: boolean; overrides: Record<string, number> };
      const offered = await offeredSteps(context);
      const remaining = operation.steps
        .slice(operation.cursor + 1)
        .filter((each) => stepId(each) !== 'core.boot_agent');
      // A step with priority 0 runs after the agent's steps, so it doesn't replace one of them.
      const planned = new Set(operation.steps.filter((each) => each.phase === phase && each.priority > 0).map(stepId));
      const added = (automatic ? offered : [])
        .map((each) => ({
          phase,
          interface: each.interface,
          step: each.step,
          args: {},
          priority: overrides[stepId(each)] ?? each.priority,
          inBand: inBandDetails(each),
        }))
        .filter((each) => each.priority > 0 && !planned.has(stepId(each)));
      for (const [id, priority] of Object.entries(overrides)) {
        if (priority === 0 || planned.has(id) || added.some((each) => stepId(each) === id)) continue;
        context.record(
          warning(`The step ${id} has a priority override, but neither this node nor its agent offers it.`),
        );
      }
      const steps = placeBoots(node, added.reduce(inserted, confirmInBand(remaining, phase, offered)), true);
      return { kind: 'done', replan: () => steps };
    },
  };
}
