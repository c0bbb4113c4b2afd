// Steps that the agent runs: how they get into a plan, and how one is run.
import { isObject } from '../base/json.ts';
import { done, type Outcome, type StepContext, type StepDefinition } from '../interfaces/step.ts';
import { erases } from '../model/disk-state.ts';
import { afterUnseenRaid } from '../model/disks/sighting.ts';
import { didYouMean } from '../model/nearest.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import type { AgentStep } from '../wire/protocol.ts';
import { agentParams, agentPhase, executeOnAgent, runningAgent } from './core/agent-command.ts';
import { runsStockAgent } from './core/stock-agent.ts';
import { eraseOnAgent } from './disks/erase.ts';
import { agentDisks, bmcStorage, noteSighting } from './disks/look.ts';
import { settleRoot } from './disks/root.ts';
import { erasePriorities } from './kit/erasing.ts';

async function noteRaid(context: StepContext): Promise<void> {
  if (!(await runsStockAgent(context))) {
    await noteSighting(context, { during: 'raid', seen: await agentDisks(context) });
    return;
  }
  // ironic-python-agent can build hardware RAID too, but lists its disks only at start-up, so ask the BMC.
  const storage = await bmcStorage(context);
  if (storage) await noteSighting(context, { during: 'raid', storage });
  else context.record({ kind: 'node', change: afterUnseenRaid });
  context.record({ kind: 'update-boot', change: { inspection: null } });
}

async function runInBand(context: StepContext): Promise<Outcome> {
  const { interface: owner, step, args } = context.step;
  const call = { interface: owner, step, args };
  if (erases(context.step) || stepId(call) === 'deploy.burnin_disk') return eraseOnAgent(context, call);
  const answer = await executeOnAgent(context, async () => {
    if (stepId(call) === 'deploy.write_image') await settleRoot(context);
    return call;
  });
  if (answer.kind === 'wait') return answer;
  if (owner === 'raid') await noteRaid(context);
  return done;
}

/** The one definition that runs all of the agent's steps. */
export const inBandStep: StepDefinition = {
  id: 'core.in_band',
  summary: "Runs one of the agent's steps.",
  needsAgent: true,
  afterCrash: 'rerun',
  async run(context) {
    const answer = await runInBand(context);
    if (answer.kind === 'wait') return answer;
    // The next step that needs the agent then boots it anew.
    if (context.step.inBand?.rebootAfter) context.record({ kind: 'end-boot' });
    return done;
  },
};

export function inBandDetails(step: AgentStep): NonNullable<PlannedStep['inBand']> {
  return { abortable: step.abortable ?? true, rebootAfter: step.reboot_requested ?? false };
}

const isAgentStep = (value: unknown): value is AgentStep =>
  isObject(value) &&
  typeof value.interface === 'string' &&
  typeof value.step === 'string' &&
  typeof value.priority === 'number';

/** The steps that the running agent offers in this phase. A step that is listed twice gets its highest priority. */
export async function offeredSteps(context: StepContext): Promise<AgentStep[]> {
  const phase = agentPhase(context.step);
  const agent = await runningAgent(context);
  const result = await agent.call(`${phase}.get_${phase}_steps`, await agentParams(context), context.signal);
  const groups = isObject(result) ? result[`${phase}_steps`] : undefined;
  if (!isObject(groups))
    throw new Error(`The agent's list of ${phase} steps is not in the form that its protocol prescribes.`);
  const steps = Object.values(groups)
    .flat()
    .filter(isAgentStep)
    .sort((a, b) => a.priority - b.priority);
  const offered = [...new Map(steps.map((step) => [stepId(step), step])).values()];
  // Our own agent applies these settings itself, from the node that it is sent.
  const chosen = phase === 'clean' && (await runsStockAgent(context)) ? erasePriorities(context.settings) : {};
  return offered.map((step) => ({ ...step, priority: chosen[stepId(step)] ?? step.priority }));
}

/**
 * Adds the agent's details to the planned in-band steps. Throws if the agent lacks one: no step is silently dropped.
 */
export function confirmInBand(steps: PlannedStep[], phase: PlannedStep['phase'], offered: AgentStep[]): PlannedStep[] {
  return steps.map((step) => {
    if (!step.inBand || step.phase !== phase) return step;
    const found = offered.find((each) => stepId(each) === stepId(step));
    if (found) return { ...step, inBand: inBandDetails(found) };
    throw new Error(`The agent has no ${phase} step ${stepId(step)}.${didYouMean(stepId(step), offered.map(stepId))}`);
  });
}
