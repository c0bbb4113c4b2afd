// Boots the ramdisk and waits for its agent. It is done only when that agent has shown itself to be on the right
// machine, so no later step can erase or write a wrong one.
import { withDeadline } from '../../base/clock.ts';
import { isTrue } from '../../base/json.ts';
import { TransientError } from '../../base/retry.ts';
import { randomSecret } from '../../base/secret.ts';
import { done, type Outcome, type StepContext, type StepDefinition, waitFor } from '../../interfaces/step.ts';
import { contradiction } from '../../model/machine-identity.ts';
import { type Node, wantedBootMode } from '../../model/node.ts';
import type { AgentBoot } from '../../model/operation.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { SystemIdentity } from '../../wire/protocol.ts';
import { setOnNode, warning } from './changes.ts';
import { switchPower } from './power.ts';
import { refuseSharedMachine } from './shared-machine.ts';
import { callbackTimeout } from './timeouts.ts';

const standInNote = 'No ramdisk is built, so only a simulated machine can boot this CD: run `wrought ramdisk build`.';

export function usesFastTrack(node: Node, settings: Settings): boolean {
  return isTrue(node.driver_info.fast_track ?? settings['deploy.fast_track']);
}

export async function applyBootMode({ node, driver: { management }, signal, record }: StepContext): Promise<void> {
  const wanted = wantedBootMode(node);
  if (!wanted || !management.setBootMode) return;
  if ((await management.readBootMode?.(signal)) !== wanted) await management.setBootMode(wanted, signal);
  record(setOnNode({ boot_mode: wanted }));
}

async function beginBoot(context: StepContext): Promise<Outcome> {
  const { driver, signal, step } = context;
  await refuseSharedMachine(context);
  await switchPower(context, 'power off');
  const token_given_by = driver.boot.carriesToken ? 'medium' : null;
  await context.save(
    { kind: 'begin-boot', boot: { token: randomSecret(), token_given_by, inspect: step.phase === 'inspect' } },
    { kind: 'facts', facts: { booted: true } },
  );
  await applyBootMode(context);
  await driver.boot.prepare(context.fileUrl('boot.iso'), false, signal);
  await switchPower(context, 'power on');
  context.record({ kind: 'update-boot', change: { powered_on_at: Date.now() } });
  return waitFor(
    'The machine is on, and booting the agent.',
    Math.min(callbackTimeout(context.settings, step.phase).seconds, 30) * 1000,
  );
}

async function lastSeen(context: StepContext, boot: AgentBoot): Promise<string> {
  if (boot.lookup_at)
    return 'The last thing seen was its lookup; no heartbeat followed. Look at the console of the machine.';
  const cause = (await context.ramdiskIsBuilt()) ? '' : ` ${standInNote}`;
  return boot.medium_fetched_at
    ? `The last thing seen was the medium fetched; no lookup followed. Can the machine get an address, and reach machines.url?${cause}`
    : `The last thing seen was the machine powered on; its medium was never fetched. Can the BMC reach machines.url?${cause}`;
}

async function awaitHeartbeat(context: StepContext, boot: AgentBoot, poweredOnAt: number): Promise<Outcome> {
  const { settings, step } = context;
  const { seconds, setting } = callbackTimeout(settings, step.phase);
  const now = Date.now();
  if (boot.cut_off_at !== null) {
    const grace =
      Math.max(boot.cut_off_at, boot.medium_fetched_at ?? 0) + settings['agent.boot_restart_grace'] * 1000 - now;
    if (grace > 0) return waitFor('The service restarted during this boot; waiting to see if it goes on.', grace);
    context.record(
      warning('The service restarted while the machine was booting, and its agent never called. Booting it again.'),
    );
    return beginBoot(context);
  }
  const left = poweredOnAt + seconds * 1000 - now;
  if (left <= 0)
    throw new Error(
      `Timeout: the agent did not call back within ${seconds} s (${setting}). ${await lastSeen(context, boot)}`,
    );
  const stage = boot.lookup_at
    ? 'The agent has started.'
    : boot.medium_fetched_at
      ? 'The machine is reading its boot medium.'
      : 'The machine is on.';
  const hint = (await context.ramdiskIsBuilt()) ? '' : ` ${standInNote}`;
  return waitFor(`${stage} Waiting for the agent's first heartbeat.${hint}`, Math.min(left, 30_000));
}

const identifyAgent = async (context: StepContext, boot: AgentBoot, signal: AbortSignal): Promise<SystemIdentity> =>
  (await context.agentOf(boot).call('system.identify', {}, signal)) as SystemIdentity;

/** An agent that an earlier operation left running, if it still answers. */
async function identifyLeftover(context: StepContext, boot: AgentBoot): Promise<SystemIdentity | undefined> {
  const { node, settings, step } = context;
  const wanted = wantedBootMode(node);
  const fits = usesFastTrack(node, settings) && step.phase !== 'rescue' && (node.boot_mode ?? wanted) === wanted;
  if (!fits || boot.heartbeat_at === null) return undefined;
  const late = (): Error => new TransientError('The agent is silent.');
  return withDeadline(10_000, context.signal, late, (signal) => identifyAgent(context, boot, signal)).catch(() => {
    context.signal.throwIfAborted();
    return undefined;
  });
}

async function acceptAgent(context: StepContext, agent: SystemIdentity): Promise<Outcome> {
  const bmc = await context.driver.management.identify?.(context.signal);
  const difference = bmc && contradiction(bmc, agent);
  if (difference) {
    throw new Error(
      `The agent runs on another machine than the one that the BMC controls: ${difference}. Nothing was erased or written. ` +
        "Check the BMC's address and system in driver_info, and the node's ports.",
    );
  }
  await refuseSharedMachine(context);
  context.record({ kind: 'facts', facts: { booted: true } });
  return done;
}

export const bootAgent: StepDefinition = {
  id: 'core.boot_agent',
  summary: 'Boots the agent, and checks that it runs on the right machine.',
  afterCrash: 'rerun',
  async run(context) {
    const boot = await context.records.boot();
    if (!boot) return beginBoot(context);
    if (!context.operation.facts.booted) {
      const identity = await identifyLeftover(context, boot);
      return identity ? acceptAgent(context, identity) : beginBoot(context);
    }
    if (boot.heartbeat_at !== null) return acceptAgent(context, await identifyAgent(context, boot, context.signal));
    return boot.powered_on_at === null ? beginBoot(context) : awaitHeartbeat(context, boot, boot.powered_on_at);
  },
};
