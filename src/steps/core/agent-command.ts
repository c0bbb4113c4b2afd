import { isObject, type Json, type JsonObject, objectIn, omit, pick } from '../../base/json.ts';
import { maskSecrets } from '../../base/redact.ts';
import { type Agent, CommandFailed } from '../../interfaces/agent.ts';
import { type StepContext, type Wait, waitFor } from '../../interfaces/step.ts';
import { isTenantUrl, urlsIn } from '../../model/instance/tenant-urls.ts';
import type { PlannedStep } from '../../model/operation.ts';
import { agentOptions } from '../../model/settings/disks.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { AgentPhase } from '../../wire/agent-steps.ts';
import type { DiskFacts } from '../../wire/disk-results.ts';
import { setOnNode } from './changes.ts';
import { configDriveOf, configDriveUrl } from './config-drive.ts';
import { refuseUnheededSkips, runsStockAgent, stockCommand, stockOutcome, stockPollMs } from './stock-agent.ts';

export type AgentAnswer = { kind: 'result'; result: Json } | Wait;

// The agent sends a heartbeat when a command ends; this timer only covers a lost heartbeat.
const pollMs = 10_000;

export async function runningAgent(context: StepContext): Promise<Agent> {
  const boot = await context.records.boot();
  if (!boot?.callback_url)
    throw new Error('The agent is not running any more. Was the machine switched off meanwhile?');
  return context.agentOf(boot);
}

const stepOutcome = (phase: string, result: Json): Json => objectIn(result)[`${phase}_result`] ?? null;

/** Records the history lines and the RAID layout that a step reports. */
function recordOutcome({ record }: StepContext, outcome: Json): void {
  if (!isObject(outcome)) return;
  for (const event of Array.isArray(outcome.history) ? outcome.history.slice(0, 1000) : []) {
    if (typeof event === 'string') record({ kind: 'history', severity: 'INFO', event });
  }
  const { raid_config, root_device } = objectIn(outcome.node);
  if (isObject(raid_config)) record(setOnNode({ raid_config }));
  if (isObject(root_device))
    record({ kind: 'node', change: ({ properties }) => ({ properties: { root_device, ...properties } }) });
}

/** Starts the step's one command, unless the agent has it already: a conductor that has since died may have sent it. */
export async function runOnAgent(
  context: StepContext,
  name: string,
  params: JsonObject | (() => Promise<JsonObject>),
): Promise<AgentAnswer> {
  const { key, signal } = context;
  const agent = await runningAgent(context);
  const isStock = await runsStockAgent(context);
  const resolveParams = async (): Promise<JsonObject> => (typeof params === 'function' ? params() : params);
  const command = isStock
    ? await stockCommand(context, agent, name, resolveParams)
    : ((await agent.find(key, signal)) ?? (await agent.start(key, name, await resolveParams(), signal)));
  const outcome = stepOutcome(name.slice(0, name.indexOf('.')), command.command_result);
  if (command.command_status !== 'RUNNING')
    recordOutcome(context, isStock ? stockOutcome(context, outcome, command.command_status === 'SUCCEEDED') : outcome);
  if (command.command_status === 'SUCCEEDED') return { kind: 'result', result: command.command_result };
  if (command.command_status !== 'RUNNING') {
    // Store the partial results too: some disks may have been erased before the failure.
    await context.save();
    const { message, details } = command.command_error ?? {};
    throw new CommandFailed(
      details && details !== message
        ? `${message} ${details}`
        : (message ?? `The agent answered ${command.command_status}.`),
      outcome,
    );
  }
  const { message = 'The agent is working.', fraction } = command.progress ?? {};
  return waitFor(
    fraction === undefined ? message : `${message} (${Math.floor(fraction * 100)}%)`,
    isStock ? Math.min(pollMs, stockPollMs(context)) : pollMs,
  );
}

/** Which hosts the agent may fetch from, where a user has chosen the address. */
export function hostLists(settings: Settings): { allowed_hosts: string[]; denied_hosts: string[] } {
  return { allowed_hosts: [...settings['images.allowed_hosts']], denied_hosts: [...settings['images.denied_hosts']] };
}

/** The node and its ports, as the agent's step commands take them. No BMC password is in it. */
export async function agentParams(
  context: StepContext,
  forInstaller = false,
  skips: JsonObject[] = [],
): Promise<JsonObject> {
  const { node, records, settings } = context;
  const { uuid, raid_config, target_raid_config } = node;
  const skip_block_devices = [node.properties.skip_block_devices ?? [], skips].flat();
  const properties = skips.length > 0 ? { ...node.properties, skip_block_devices } : node.properties;
  const ports = (await records.ports()).map((port) => pick(port, ['uuid', 'address', 'pxe_enabled']));
  const driver_internal_info = { ...node.driver_internal_info, ...agentOptions(settings), ...hostLists(settings) };
  const driver_info = Object.fromEntries(
    Object.entries(node.driver_info).filter(([key]) => key.startsWith('agent_burnin_')),
  );
  // The agent gets an image's credentials with the image, and only if it fetches that itself.
  const own = omit(maskSecrets(node.instance_info), ['image_source', 'image_checksum']);
  const { root_disk } = context.operation.facts;
  const shown = root_disk ? { ...own, root_device: root_disk.hint } : own;
  const { image_source, image_checksum } = node.instance_info;
  const instance_info = forInstaller
    ? { ...shown, image_source, image_checksum, configdrive: await configDriveOf(context) }
    : shown;
  const tenantUrls = forInstaller ? urlsIn(instance_info).filter((url) => isTenantUrl(node, url)) : [];
  if (tenantUrls.length > 0) await context.images.checkTenantUrls(node, tenantUrls, context.signal);
  return {
    node: { uuid, properties, driver_info, instance_info, raid_config, target_raid_config, driver_internal_info },
    ports,
  };
}

export function agentPhase({ phase }: PlannedStep): AgentPhase {
  return phase === 'deploy' || phase === 'service' ? phase : 'clean';
}

export type StepCall = {
  interface: string;
  step: string;
  args: JsonObject;
  /** Defaults to the phase of the planned step. */
  phase?: AgentPhase;
  /** For our agent: the only disks that it may erase. */
  disks?: DiskFacts[];
  /** For ironic-python-agent: hints for more disks to leave alone. */
  skips?: JsonObject[];
};

async function completeWriteImage(context: StepContext, args: JsonObject): Promise<JsonObject> {
  const image_info = isObject(args.image_info) ? { ...args.image_info, ...hostLists(context.settings) } : null;
  return { configdrive: await configDriveUrl(context), ...args, image_info };
}

/** Runs one of the agent's steps. */
export async function executeOnAgent(
  context: StepContext,
  call: StepCall | (() => Promise<StepCall>),
): Promise<AgentAnswer> {
  const phase = (typeof call === 'object' && call.phase) || agentPhase(context.step);
  const answer = await runOnAgent(context, `${phase}.execute_${phase}_step`, async () => {
    const { interface: owner, step, args, disks, skips } = typeof call === 'function' ? await call() : call;
    if (step === 'write_image' && (await runsStockAgent(context))) refuseUnheededSkips(context);
    // With custom-agent the user's own steps install the system, so they need the image and the config drive.
    const installs = phase === 'deploy' && context.node.deploy_interface === 'custom-agent';
    const completed = installs && step === 'write_image' ? await completeWriteImage(context, args) : args;
    return {
      step: { interface: owner, step, args: completed, priority: context.step.priority },
      ...(await agentParams(context, installs, skips)),
      disks,
    };
  });
  return answer.kind === 'wait' ? answer : { kind: 'result', result: stepOutcome(phase, answer.result) };
}
