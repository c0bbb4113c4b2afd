// Lists and runs the agent's steps: those of src/wire/agent-steps.ts, and the site's own.

import { type AgentPhase, type BuiltInStepId, builtInAgentSteps } from '../../wire/agent-steps.ts';
import { readDiskFacts } from '../../wire/disk-reading.ts';
import { type AgentNode, countParam, nodeParam, objectParam, objectsParam, textParam } from '../../wire/params.ts';
import type { AgentStep, StepOutcome } from '../../wire/protocol.ts';
import { invalidParams } from '../../wire/refusal.ts';
import { writeImage } from '../image/write-image.ts';
import type { Command, CommandContext, RunnableStep } from '../kit/context.ts';
import { agentVersion, managerName } from '../kit/version.ts';
import { burnInCpu, burnInDisk, burnInMemory } from './burn-in.ts';
import { eraseDevices, eraseExpress, eraseMetadata } from './erase.ts';
import { cleanUefiNvram, erasePstore } from './firmware.ts';
import { injectFiles } from './inject-files.ts';
import { applyRaid, createRaid, deleteRaid, keepingRaid } from './raid.ts';
import { loadSiteSteps } from './site.ts';

const implementations: Record<BuiltInStepId, RunnableStep['run']> = {
  'deploy.erase_devices_metadata': keepingRaid(eraseMetadata),
  'deploy.erase_devices': keepingRaid(eraseDevices),
  'deploy.erase_devices_express': keepingRaid(eraseExpress),
  'deploy.erase_pstore': erasePstore,
  'deploy.clean_uefi_nvram': cleanUefiNvram,
  'deploy.burnin_cpu': burnInCpu,
  'deploy.burnin_memory': burnInMemory,
  'deploy.burnin_disk': keepingRaid(burnInDisk),
  'deploy.write_image': writeImage,
  'deploy.inject_files': injectFiles,
  'raid.create_configuration': createRaid,
  'raid.delete_configuration': deleteRaid,
  'raid.apply_configuration': applyRaid,
};

const idOf = (step: AgentStep): string => `${step.interface}.${step.step}`;

async function stepsOf(phase: AgentPhase, node: AgentNode, { host, signal }: CommandContext): Promise<RunnableStep[]> {
  const options = phase === 'clean' ? node.driver_internal_info : {};
  const builtIn = builtInAgentSteps[phase].map((step) => ({
    listing: { ...step, priority: countParam(options, `agent_${step.step}_priority`, step.priority) },
    run: implementations[idOf(step) as BuiltInStepId],
  }));
  return [...builtIn, ...(await loadSiteSteps(host.siteSteps, phase, signal))];
}

export function listStepsCommand(phase: AgentPhase): Command['run'] {
  return async (params, context) => ({
    [`${phase}_steps`]: {
      [managerName]: (await stepsOf(phase, nodeParam(params), context)).map((step) => step.listing),
    },
    hardware_manager_version: { [managerName]: agentVersion },
  });
}

export function executeStepCommand(phase: AgentPhase): Command['run'] {
  return async (params, context) => {
    const wanted = objectParam(params, 'step');
    const id = `${textParam(wanted, 'interface', 'deploy')}.${textParam(wanted, 'step')}`;
    const node = nodeParam(params);
    const steps = await stepsOf(phase, node, context);
    const step = steps.find(({ listing }) => idOf(listing) === id);
    if (!step)
      throw invalidParams(
        `There is no ${phase} step ${id}. There are: ${steps.map(({ listing }) => idOf(listing)).join(', ')}.`,
      );

    const args = objectParam(wanted, 'args', {});
    const accepted = step.listing.argsinfo ?? {};
    const unknown = Object.keys(args).find((name) => !Object.hasOwn(accepted, name));
    if (unknown)
      throw invalidParams(`${id} has no argument "${unknown}". It has: ${Object.keys(accepted).join(', ') || 'none'}.`);
    const absent = Object.keys(accepted).find((name) => accepted[name]?.required && args[name] == null);
    if (absent) throw invalidParams(`${id} needs the argument "${absent}".`);

    const outcome: StepOutcome = { history: [] };
    context.keep({ [`${phase}_result`]: outcome, [`${phase}_step`]: wanted });
    const named = params.disks === undefined ? undefined : objectsParam(params, 'disks').map(readDiskFacts);
    await step.run({ ...context, node, args, named, outcome });
  };
}
