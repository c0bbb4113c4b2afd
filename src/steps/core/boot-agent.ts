// Boots the ramdisk and waits for its agent.
//
// Guarantee: the step ends only after checking that the agent runs on the right machine, so no later step can erase or
// write to the wrong one.

import { steadyNow, withDeadline } from '../../base/clock.ts';
import { isTrue } from '../../base/json.ts';
import { TransientError } from '../../base/retry.ts';
import { randomSecret } from '../../base/secret.ts';
import { done, type Outcome, type StepContext, type StepDefinition, waitFor } from '../../interfaces/step.ts';
import { newNonce } from '../../model/boot-proof.ts';
import { type OwnRamdisk, ownRamdiskFiles, ownRamdiskOf } from '../../model/instance/own-ramdisk.ts';
import { contradiction } from '../../model/machine-identity.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { type Node, wantedBootMode } from '../../model/node.ts';
import { type AgentBoot, isStockAgent } from '../../model/operation.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { SystemIdentity } from '../../wire/protocol.ts';
import { defineMemo } from '../kit/memo.ts';
import { prepareBootFiles, prepareCdBoot, requireBootPort } from './boot-files.ts';
import { placeNonce } from './boot-proof.ts';
import { preparedSource } from './boot-source.ts';
import { describeTrail, noteTrail, stagesOf, trailOf } from './boot-trail.ts';
import { awaitHeartbeat, firstLookMs, forgetStall, stalledAtPowerOn } from './boot-wait.ts';
import { noteBootedMachine } from './booted-machine.ts';
import { noteBooted, setOnNode, warning } from './changes.ts';
import { isOnPhaseNetwork, noteNetworkData, verifyNetworks } from './network.ts';
import { switchPower } from './power.ts';
import { restoreSecureBoot } from './secure-boot.ts';
import { noteBootTime } from './self-test.ts';
import { refuseSharedMachine } from './shared-machine.ts';
import { identifyStockAgent } from './stock-agent.ts';

/** The boot for which the BMC has been asked for power. */
const memo = defineMemo<{ 'powering on': string }>();

export function usesFastTrack(node: Node, settings: Settings): boolean {
  return isTrue(node.driver_info.fast_track ?? settings['deploy.fast_track']);
}

export async function applyBootMode({ node, driver: { management }, signal, record }: StepContext): Promise<void> {
  const wanted = wantedBootMode(node);
  if (!wanted || !management.setBootMode) return;
  if ((await management.readBootMode?.(signal)) !== wanted) await management.setBootMode(wanted, signal);
  record(setOnNode({ boot_mode: wanted }));
}

/** Fails before the machine is touched if it cannot boot. */
async function checkBoot(context: StepContext): Promise<void> {
  const { node, drivers, settings, endpoint, step } = context;
  const { reason } = drivers.validate(node, 'boot');
  if (reason) throw new Error(reason);
  await requireBootPort(context);
  await verifyNetworks(context);
  await prepareBootFiles(context, ownRamdiskFiles(node, settings, endpoint.url, step.phase === 'inspect'));
}

/** Stores the boot and how its token will reach only this machine, then sets the boot device or medium. */
async function prepareBoot(context: StepContext, own: OwnRamdisk | undefined, persistent: boolean): Promise<void> {
  const { node, driver, step, operation } = context;
  // Someone else's CD may have no room for the agent's settings.
  const onCd = driver.boot.carriesToken && (!own || !('iso' in own) || (await context.cdHasRoom(own)));
  // Before the CD goes in, since a BMC may read it at once. A rescue system changes its network, so it uses DHCP.
  if (onCd && Object.keys(node.network_data).length === 0 && step.phase !== 'rescue')
    await noteNetworkData(context, 'agent');
  const placed = bootsFromNetwork(node) ? await placeNonce(context) : null;
  const before = (inClear: boolean): Promise<void> => {
    // A CD that anyone can read carries a nonce, which the agent trades for the token over TLS.
    const token_given_by = onCd && !inClear ? 'medium' : null;
    const nonce = onCd && inClear ? newNonce() : placed;
    const inspect = step.phase === 'inspect';
    return context.save({ kind: 'begin-boot', boot: { token: randomSecret(), token_given_by, nonce, inspect } });
  };
  const avoidsTls = stalledAtPowerOn(operation);
  await prepareCdBoot(context, { name: 'boot.iso', persistent, avoidsTls, before });
}

/** Leaves the machine off, and set to boot the agent: with `persistent`, also if its firmware restarts it first. */
export async function prepareAgentBoot(context: StepContext, persistent: boolean): Promise<void> {
  const { settings } = context;
  await checkBoot(context);
  await refuseSharedMachine(context);
  await switchPower(context, 'power off');
  const own = ownRamdiskOf(context.node, settings);
  await context.save(noteBooted());
  await applyBootMode(context);
  await prepareBoot(context, own, persistent);
  // Only Wrought's own CD is known to be signed.
  if (own || bootsFromNetwork(context.node)) await restoreSecureBoot(context);
}

/** Call it after prepareAgentBoot(). */
export async function powerOnIntoAgent(context: StepContext, persistent: boolean): Promise<void> {
  const from = await preparedSource(context, persistent);
  await context.save(memo.set('powering on', (await context.records.boot())?.uuid ?? ''));
  await switchPower(context, 'power on', { into: 'agent', from });
  context.record({ kind: 'update-boot', change: { powered_on_at: steadyNow(), cut_off_at: null } });
}

/** Whether the power came on although that was never stored: the conductor died, or the BMC's answer was lost. */
async function startedUnnoticed({ node, operation, driver, signal }: StepContext, boot: AgentBoot): Promise<boolean> {
  if (memo.read(operation)['powering on'] !== boot.uuid || node.disable_power_off) return false;
  return (await driver.power.read(signal)) === 'power on';
}

async function beginBoot(context: StepContext): Promise<Outcome> {
  await prepareAgentBoot(context, false);
  await powerOnIntoAgent(context, false);
  return waitFor('The machine is on, and booting the agent.', firstLookMs(context));
}

const identifyAgent = async (context: StepContext, boot: AgentBoot, signal: AbortSignal): Promise<SystemIdentity> =>
  isStockAgent(boot)
    ? identifyStockAgent(context, boot, signal)
    : ((await context.agentOf(boot).call('system.identify', {}, signal)) as SystemIdentity);

/** Undefined if the agent is silent. */
export async function askAgent(context: StepContext, boot: AgentBoot): Promise<SystemIdentity | undefined> {
  const late = (): Error => new TransientError('The agent is silent.');
  return withDeadline(10_000, context.signal, late, (signal) => identifyAgent(context, boot, signal)).catch(() => {
    context.signal.throwIfAborted();
    return undefined;
  });
}

/** Identifies an agent that an earlier operation left running; undefined if it is silent or can't be reused. */
async function identifyLeftover(context: StepContext, boot: AgentBoot): Promise<SystemIdentity | undefined> {
  const { node, settings, step } = context;
  const wanted = wantedBootMode(node);
  const fits = usesFastTrack(node, settings) && step.phase !== 'rescue' && (node.boot_mode ?? wanted) === wanted;
  if (!fits || boot.heartbeat_at === null || !isOnPhaseNetwork(context)) return undefined;
  // ironic-python-agent sends an inventory only at start-up, so an inspection needs a new boot.
  if (isStockAgent(boot) && context.operation.steps.some((each) => each.step === 'inspect_in_band')) return undefined;
  return askAgent(context, boot);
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
  context.record(noteBooted(), noteBootedMachine(agent, bmc));
  return done;
}

function recordTrail({ node, settings, record }: StepContext, boot: AgentBoot): void {
  const event = describeTrail([...stagesOf(node, boot, settings), { name: 'its heartbeat', at: boot.heartbeat_at }]);
  record(noteTrail(trailOf(node, boot, settings)));
  if (!boot.over_tls)
    record(warning("The agent does not use TLS. If the ramdisk is Wrought's, run `wrought ramdisk build` again."));
  if (bootsFromNetwork(node)) record({ kind: 'history', severity: 'INFO', event });
}

/**
 * Boots the agent unless that is under way, and waits for it. `changesEndedAt` is for a start in which the firmware has
 * applied changes: the timeout counts from then.
 */
export async function bootAndAwaitAgent(context: StepContext, changesEndedAt?: number): Promise<Outcome> {
  const boot = await context.records.boot();
  if (!boot) return beginBoot(context);
  if (!context.operation.facts.booted) {
    const identity = await identifyLeftover(context, boot);
    return identity ? acceptAgent(context, identity) : beginBoot(context);
  }
  const { powered_on_at, heartbeat_at, cut_off_at } = boot;
  if (heartbeat_at !== null) {
    recordTrail(context, boot);
    context.record(forgetStall());
    const agent = await identifyAgent(context, boot, context.signal);
    const isUsual = powered_on_at !== null && cut_off_at === null && changesEndedAt === undefined;
    if (isUsual && heartbeat_at > powered_on_at)
      context.record(noteBootTime(agent.model, heartbeat_at - powered_on_at));
    return acceptAgent(context, agent);
  }
  if (powered_on_at === null) {
    if (!(await startedUnnoticed(context, boot))) return beginBoot(context);
    await context.save(
      { kind: 'update-boot', change: { powered_on_at: steadyNow() } },
      setOnNode({ power_state: 'power on' }),
    );
  }
  return (await awaitHeartbeat(context, boot, changesEndedAt)) ?? beginBoot(context);
}

export const bootAgent: StepDefinition = {
  id: 'core.boot_agent',
  summary: 'Boots the agent, and checks that it runs on the right machine.',
  afterCrash: 'rerun',
  run: (context) => bootAndAwaitAgent(context),
};
