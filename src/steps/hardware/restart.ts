// Restarts the machine so that its firmware applies staged changes. It boots the agent where possible: that keeps an
// earlier tenant's system from running, and the agent's heartbeat is the only sure sign that the firmware has finished.

import { steadyNow } from '../../base/clock.ts';
import { done, type Outcome, type StepContext } from '../../interfaces/step.ts';
import { isErased } from '../../model/disk-state.ts';
import { stepId } from '../../model/operation.ts';
import { bootAndAwaitAgent, powerOnIntoAgent, prepareAgentBoot } from '../core/boot-agent.ts';
import { noteBooted } from '../core/changes.ts';
import { leaveAgentNetwork } from '../core/network.ts';
import { switchPower } from '../core/power.ts';
import { type SelfTest, usualBootOf, watchSelfTest } from '../core/self-test.ts';
import { refuseSharedMachine } from '../core/shared-machine.ts';
import { agentCapableDeploys } from '../kit/agent-based.ts';
import { defineMemo } from '../kit/memo.ts';
import { lookAgain } from './jobs.ts';

const memo = defineMemo<{
  [restart: `stopped ${string}`]: boolean;
  /** When the machine was powered on. */
  [restart: `started ${string}`]: number;
  /** When its agent was first seen to have called. */
  [restart: `called ${string}`]: number;
  /** The agent's boot was set up ahead of a job. */
  [restart: `prepared ${string}`]: boolean;
  restarted: boolean;
  /** The last start went into the firmware's setup, so no agent will call. */
  inSetup: boolean;
  /** When the wait for the last start's end began. The firmware's work before that counts against no timeout. */
  'awaiting since': number | null;
  /** finish() has begun to power the machine off. */
  leaving: boolean;
}>();

export const usesAgent = ({ node, step }: StepContext): boolean =>
  agentCapableDeploys.includes(node.deploy_interface) && !step.withoutRamdisk && step.phase !== 'verify';

/** `firmware setup` stops in the firmware's menu, and boots nothing. */
export type Destination = 'usual' | 'firmware setup';

async function stopOnce(context: StepContext, name: string): Promise<void> {
  await memo.once(context, `stopped ${name}`, async () => {
    await switchPower(context, 'power off');
    await context.save(memo.set('restarted', true), memo.set('awaiting since', null));
    return true;
  });
}

/**
 * Call it before staging a change that restartOnce() will apply. If the change's job would keep the agent's boot from
 * being set up, this does that first. Returns whether it did: the machine is then off until restartOnce().
 */
export function prepareRestart(context: StepContext, name: string): Promise<boolean> {
  return memo.once(context, `prepared ${name}`, async () => {
    // A BMC that showed its devices only once the machine was on would not take the change with it off.
    if (restartHasBegun(context, 'discovery')) return false;
    if (!usesAgent(context) || !(await context.driver.boot.isBlockedByJobs?.(context.signal))) return false;
    await stopOnce(context, name);
    await prepareAgentBoot(context, true);
    return true;
  });
}

export const isPrepared = ({ operation }: StepContext, name: string): boolean =>
  memo.read(operation)[`prepared ${name}`] === true;

/** Without the agent, cleaning would start the disk, which may hold an earlier tenant's system. */
async function needsSetup(context: StepContext): Promise<boolean> {
  const { node, step, driver, signal } = context;
  if (usesAgent(context) || step.phase !== 'clean' || isErased(node)) return false;
  return (await driver.management.supportedBootDevices(signal)).includes('bios');
}

async function startIntoSetup(context: StepContext, persistent: boolean): Promise<void> {
  await refuseSharedMachine(context);
  await context.save(noteBooted());
  const from = await context.driver.management.setBootDevice({ device: 'bios', persistent }, context.signal);
  await switchPower(context, 'power on', { into: 'setup', from });
}

/** The override is persistent, since firmware that has applied a change often restarts once more. */
async function startIntoAgent(context: StepContext, name: string): Promise<void> {
  const { driver, records, signal } = context;
  const isReady = isPrepared(context, name) && (await records.boot()) && (await driver.boot.holdsMedium?.(signal));
  if (!isReady) await prepareAgentBoot(context, true);
  await powerOnIntoAgent(context, true);
}

/** Restarts the machine once for each name. After that its power is left alone, since it may be writing its flash. */
export async function restartOnce(context: StepContext, name: string, to: Destination = 'usual'): Promise<void> {
  const { driver, node, signal } = context;
  await stopOnce(context, name);
  await memo.once(context, `started ${name}`, async () => {
    const inSetup = to === 'firmware setup' || (await needsSetup(context));
    await context.save(memo.set('inSetup', inSetup));
    if (!node.disable_power_off && (await driver.power.read(signal)) === 'power on') return steadyNow();
    // Firmware that has applied a change often restarts once more.
    if (inSetup) await startIntoSetup(context, to === 'usual');
    else await (usesAgent(context) ? startIntoAgent(context, name) : switchPower(context, 'power on'));
    return steadyNow();
  });
}

export const restartHasBegun = ({ operation }: StepContext, name: string): boolean =>
  memo.read(operation)[`stopped ${name}`] !== undefined;

export const agentHasCalled = async ({ records }: StepContext): Promise<boolean> =>
  Boolean((await records.boot())?.heartbeat_at);

/** The self-test of the latest restart. */
export async function watchStart(context: StepContext): Promise<SelfTest> {
  const restarts = Object.keys(memo.read(context.operation)).filter((key) => key.startsWith('started '));
  return watchSelfTest(context, (await context.records.boot())?.uuid ?? restarts.join());
}

/** Whether the firmware has finished, or timed out. With `grace`, also waits for the BMC to show the result. */
export async function selfTestIsOver(context: StepContext, name: string, grace: boolean): Promise<boolean> {
  const { settings } = context;
  if (await agentHasCalled(context))
    return !grace || (await memo.secondsSince(context, `called ${name}`)) >= settings['redfish.settle_timeout'];
  const elapsed = await memo.secondsSince(context, `started ${name}`);
  const { isRunning, runningAt, overAt } = await watchStart(context);
  if (isRunning) return elapsed >= settings['redfish.job_timeout'];
  const hasSettled = overAt !== null && steadyNow() - overAt >= settings['redfish.settle_timeout'] * 1000;
  if (hasSettled && !(grace && usesAgent(context))) return true;
  if (overAt !== null && runningAt !== null && !hasSettled) return false;
  // Firmware that applies a change goes through its self-test twice.
  const usual = await usualBootOf(context, elapsed * 1000);
  return elapsed >= Math.max(settings['redfish.self_test_timeout'], 3 * (usual?.seconds ?? 0));
}

/**
 * Waits for the agent that a restart has booted, or else for a self-test that the BMC reports, so that nothing cuts the
 * power in the middle of a start.
 */
export async function awaitAgent(context: StepContext): Promise<Outcome> {
  const { restarted, leaving, inSetup, 'awaiting since': kept } = memo.read(context.operation);
  if (!restarted || leaving) return done;
  const since = kept ?? steadyNow();
  if (since !== kept) await context.save(memo.set('awaiting since', since));
  if (!inSetup && usesAgent(context)) return bootAndAwaitAgent(context, since);
  const { isRunning, stage } = await watchStart(context);
  const isLate = steadyNow() - since > context.settings['redfish.job_timeout'] * 1000;
  return isRunning && !isLate ? lookAgain(context, `The machine is in its self-test (${stage}).`) : done;
}

const stopsAgent = ['core.stop_agent', 'deploy.tear_down_agent', 'core.resume_instance'];
const startsTenant = ['deploy.boot_instance', 'deploy.boot_ramdisk'];

/** Ends a step, and leaves the machine as the rest of the plan expects it. */
export async function finish(context: StepContext): Promise<Outcome> {
  const { operation, step, driver, signal } = context;
  const agent = await awaitAgent(context);
  if (agent.kind === 'wait' || !memo.read(operation).restarted) return agent;
  const later = operation.steps.slice(operation.cursor + 1).filter(({ phase }) => phase === step.phase);
  const comes = (ids: string[]): boolean => later.some((each) => ids.includes(stepId(each)));
  if (comes(stopsAgent)) return done;
  if ((step.phase === 'deploy' || step.phase === 'service') && !comes(startsTenant)) {
    const resume = { ...step, interface: 'core', step: 'resume_instance', args: {} };
    return { kind: 'done', replan: (rest) => [resume, ...rest] };
  }
  await context.save(memo.set('leaving', true));
  await switchPower(context, 'power off');
  // Some BMCs keep an override that was meant for one start.
  if (memo.read(operation).inSetup) await driver.management.clearBootDevice?.(signal);
  else if (usesAgent(context)) await driver.boot.cleanUp(signal);
  await leaveAgentNetwork(context);
  return done;
}
