// Boots the ramdisk and waits for its agent.
//
// Guarantee: the step ends only after checking that the agent runs on the right machine, so no later step can erase or
// write to the wrong one.

import { steadyNow, withDeadline } from '../../base/clock.ts';
import { isTrue } from '../../base/json.ts';
import { TransientError } from '../../base/retry.ts';
import { randomSecret } from '../../base/secret.ts';
import {
  done,
  type Effect,
  type Outcome,
  type StepContext,
  type StepDefinition,
  waitFor,
} from '../../interfaces/step.ts';
import { newNonce } from '../../model/boot-proof.ts';
import { type OwnRamdisk, ownRamdiskFiles, ownRamdiskOf } from '../../model/instance/own-ramdisk.ts';
import { contradiction } from '../../model/machine-identity.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { type Node, wantedBootMode } from '../../model/node.ts';
import { type AgentBoot, isStockAgent } from '../../model/operation.ts';
import type { OperationFacts } from '../../model/operation-facts.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { SystemIdentity } from '../../wire/protocol.ts';
import { defineMemo } from '../kit/memo.ts';
import { prepareBootFiles, prepareCdBoot, requireBootPort } from './boot-files.ts';
import { placeNonce } from './boot-proof.ts';
import { preparedSource } from './boot-source.ts';
import { describeTrail, type Stage, stagesOf, trailOf } from './boot-trail.ts';
import { noteBootedMachine } from './booted-machine.ts';
import { noteBooted, setOnNode, warning } from './changes.ts';
import { isOnPhaseNetwork, noteNetworkData, verifyNetworks } from './network.ts';
import { switchPower } from './power.ts';
import { restoreSecureBoot } from './secure-boot.ts';
import { refuseSharedMachine } from './shared-machine.ts';
import { identifyStockAgent } from './stock-agent.ts';
import { callbackTimeout } from './timeouts.ts';

/** A boot that stalled and was started again. */
const memo = defineMemo<{ stalled: { poweredOnAt: number; reached: number; finding: string } | null }>();

const unprovenHint =
  " A machine asked for the token with another nonce than this boot's. If the firmware does not show the BMC's AssetTag in SMBIOS, set driver_info.boot_proof to once.";

/** A known problem with the ramdisk, as a sentence with a leading space; empty if there is none. */
async function ramdiskHint(context: StepContext): Promise<string> {
  const { node, settings } = context;
  if (ownRamdiskOf(node, settings)) return '';
  if (node.properties.cpu_arch === 'aarch64')
    return bootsFromNetwork(node)
      ? ''
      : " Wrought's CD is for x86-64: name a ramdisk for aarch64 in conductor.deploy_kernel_by_arch.";
  if (await context.ramdiskIsBuilt()) return '';
  return ' No ramdisk is built, so only a simulated machine can boot: run `wrought ramdisk build`.';
}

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
  const avoidsTls = memo.read(operation).stalled?.reached === 0;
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
  await switchPower(context, 'power on', { into: 'agent', from: await preparedSource(context, persistent) });
  context.record({ kind: 'update-boot', change: { powered_on_at: steadyNow(), cut_off_at: null } });
}

async function beginBoot(context: StepContext): Promise<Outcome> {
  const { step, settings } = context;
  await prepareAgentBoot(context, false);
  await powerOnIntoAgent(context, false);
  const { seconds } = callbackTimeout(settings, step.phase);
  return waitFor(
    'The machine is on, and booting the agent.',
    Math.min(seconds * 1000, stallMs(settings, seconds), 30_000),
  );
}

/** A short timeout must not make a healthy boot count as stalled. */
const shortestStallSeconds = 10;

function stallMs(settings: Settings, timeoutSeconds: number): number {
  const wanted = settings['agent.boot_stall_timeout'];
  return wanted ? Math.min(wanted, Math.max(shortestStallSeconds, timeoutSeconds / 3)) * 1000 : Infinity;
}

const noteTrail = (boot_trail: OperationFacts['boot_trail']): Effect => ({ kind: 'facts', facts: { boot_trail } });

async function awaitHeartbeat(context: StepContext, boot: AgentBoot, poweredOnAt: number): Promise<Outcome> {
  const { node, settings, step, operation } = context;
  const { seconds, setting } = callbackTimeout(settings, step.phase);
  const now = steadyNow();
  const stages = stagesOf(node, boot, settings);
  const progressAt = Math.max(...stages.map(({ at }) => at ?? 0));
  if (boot.cut_off_at !== null) {
    const grace = Math.max(boot.cut_off_at, progressAt) + settings['agent.boot_restart_grace'] * 1000 - now;
    if (grace > 0) return waitFor('The service restarted during this boot; waiting to see if it goes on.', grace);
    context.record(
      warning('The service restarted while the machine was booting, and its agent never called. Booting it again.'),
    );
    return beginBoot(context);
  }
  const reached = stages.findLastIndex(({ at }) => at);
  const { name, stall, doing } = stages[reached] as Stage;
  const hint = boot.lookup_at ? '' : boot.trail.unproven ? unprovenHint : await ramdiskHint(context);
  const finding = `The last thing seen was ${name}; ${stall}${hint} ${describeTrail(stages)}`;
  const { stalled } = memo.read(operation);
  const left = (stalled?.poweredOnAt ?? poweredOnAt) + seconds * 1000 - now;
  if (left <= 0) {
    const furthest = stalled && stalled.reached > reached ? stalled.finding : finding;
    const boots = stalled ? ', in two boots' : '';
    await context.save(noteTrail(trailOf(node, boot, settings)));
    throw new Error(`Timeout: the agent did not call back within ${seconds} s (${setting})${boots}. ${furthest}`);
  }
  const allowed = stalled ? Infinity : stallMs(settings, seconds);
  const untilStalled = progressAt + allowed - now;
  // A second boot is worth starting only while there is time for one.
  if (untilStalled <= 0 && left >= allowed) {
    await context.save(
      memo.set('stalled', { poweredOnAt, reached, finding }),
      warning(`The boot has made no progress for ${Math.round(allowed / 1000)} s, and is tried once more. ${finding}`),
    );
    return beginBoot(context);
  }
  const pause = Math.min(left, untilStalled > 0 ? untilStalled : Infinity, 30_000);
  return waitFor(`${doing} Waiting for the agent's first heartbeat.${hint}`, pause);
}

const identifyAgent = async (context: StepContext, boot: AgentBoot, signal: AbortSignal): Promise<SystemIdentity> =>
  isStockAgent(boot)
    ? identifyStockAgent(context, boot, signal)
    : ((await context.agentOf(boot).call('system.identify', {}, signal)) as SystemIdentity);

/** Identifies an agent that an earlier operation left running; undefined if it is silent or can't be reused. */
async function identifyLeftover(context: StepContext, boot: AgentBoot): Promise<SystemIdentity | undefined> {
  const { node, settings, step } = context;
  const wanted = wantedBootMode(node);
  const fits = usesFastTrack(node, settings) && step.phase !== 'rescue' && (node.boot_mode ?? wanted) === wanted;
  if (!fits || boot.heartbeat_at === null || !isOnPhaseNetwork(context)) return undefined;
  // ironic-python-agent sends an inventory only at start-up, so an inspection needs a new boot.
  if (isStockAgent(boot) && context.operation.steps.some((each) => each.step === 'inspect_in_band')) return undefined;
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
    if (boot.heartbeat_at !== null) {
      recordTrail(context, boot);
      // A step that boots several times gets one retry for each boot.
      context.record(memo.set('stalled', null));
      return acceptAgent(context, await identifyAgent(context, boot, context.signal));
    }
    return boot.powered_on_at === null ? beginBoot(context) : awaitHeartbeat(context, boot, boot.powered_on_at);
  },
};
