// What the checks of a certification share: starting and stopping the machine, and making a change show.
//
// Guarantee: the machine is started only into its firmware's setup or the agent. A failed boot of the agent would
// fall back to the disks, so the agent is used only if that is unlikely, or the disks are erased.
import { sleep, steadyNow } from '../../base/clock.ts';
import type { Json } from '../../base/json.ts';
import type { Reading } from '../../base/reading.ts';
import { backoff, TransientError } from '../../base/retry.ts';
import type { BmcJob } from '../../interfaces/firmware.ts';
import type { BootDevice, Driver } from '../../interfaces/hardware.ts';
import type { StepContext } from '../../interfaces/step.ts';
import type { CertificationFacts } from '../../model/certification.ts';
import { isErased } from '../../model/disk-state.ts';
import { unsupported } from '../../model/errors.ts';
import { ownRamdiskOf } from '../../model/instance/own-ramdisk.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { powerOnIntoAgent, prepareAgentBoot } from '../core/boot-agent.ts';
import { confirmSource, preparedSource } from '../core/boot-source.ts';
import { switchPower } from '../core/power.ts';
import { watchSelfTest } from '../core/self-test.ts';
import { refuseSharedMachine } from '../core/shared-machine.ts';
import { jobState } from '../hardware/jobs.ts';
import { agentHasCalled, usesAgent } from '../hardware/restart.ts';
import { defineMemo } from '../kit/memo.ts';

export interface Trial extends StepContext {
  /** The driver whose writes are reported. `driver` is for what only prepares or undoes a check. */
  tested: Driver;
}

export interface Check {
  /** It is stored, so never rename one. */
  name: string;
  /** It is not timed. */
  prepare?(trial: Trial): Promise<unknown>;
  /** Returns what was found. */
  run(trial: Trial): Promise<string | void>;
  /** Runs after `run`, whatever its result, and must do nothing if nothing was changed. */
  undo?(trial: Trial): Promise<void>;
}

/** The check is not tried, for this reason. */
export class Skipped extends Error {}

export function offered<T>(feature: T | null | undefined): T {
  if (feature === undefined || feature === null) throw unsupported("The BMC or the node's driver does not offer it.");
  return feature;
}

export const factsOf = ({ operation }: StepContext): CertificationFacts =>
  operation.facts.certification ?? { raid: false, record: false, checks: [], not_put_back: [] };

export const hasWorked = (trial: Trial, check: string): boolean =>
  factsOf(trial).checks.some(({ name, result }) => name === check && result === 'works');

const memo = defineMemo<{
  original: Json;
  [change: `sent ${string}`]: BmcJob;
  [change: `restarted ${string}`]: number;
  [change: `booted ${string}`]: number;
  [change: `shown ${string}`]: boolean;
}>();

/** The value from before the check's change. It is read once, and survives a crash. */
export const rememberOriginal = <T extends Json>(trial: Trial, read: () => Promise<T>): Promise<T> =>
  memo.once(trial, 'original', read) as Promise<T>;

export const originalOf = <T extends Json>({ operation }: Trial): T | undefined =>
  memo.read(operation).original as T | undefined;

/** Polls until `isDone` or for `seconds`. A BMC may not answer while its machine starts. */
export async function until(trial: Trial, seconds: number, isDone: () => Promise<boolean>): Promise<boolean> {
  const deadline = steadyNow() + seconds * 1000;
  for (let round = 0; ; round++) {
    const isLast = steadyNow() >= deadline;
    const isThere = await isDone().catch((error: unknown) =>
      error instanceof TransientError && !isLast ? false : Promise.reject(error),
    );
    if (isThere || isLast) return isThere;
    await sleep(backoff(round, 100, trial.settings['redfish.job_poll_interval'] * 1000), trial.signal);
  }
}

export const isOn = async ({ driver, signal }: Trial): Promise<boolean> =>
  (await driver.power.read(signal)) === 'power on';

const setup: BootDevice = { device: 'bios', persistent: true };

export const startsIntoSetup = (trial: Trial): boolean => hasWorked(trial, 'boot device bios');

/** Firmware that can't boot the agent goes on to the disks. */
async function requireSafeAgent(trial: Trial): Promise<void> {
  const { node, settings } = trial;
  const skipped = (reason: string): Skipped =>
    new Skipped(`The machine can't be started into its firmware's setup, and ${reason}`);
  if (!usesAgent(trial) || ['noop', 'fake'].includes(node.management_interface))
    throw skipped("this node's interfaces can't choose the agent instead.");
  if (factsOf(trial).before?.hasMedium) throw skipped('its virtual CD drive is in use. Eject the medium.');
  if (isErased(node)) return;
  if (bootsFromNetwork(node) || ownRamdiskOf(node, settings) || node.properties.cpu_arch === 'aarch64')
    throw skipped('if the agent did not boot, a disk would. Clean the node first.');
  if (!(await trial.ramdiskIsBuilt()))
    throw skipped('without a ramdisk it would boot a disk. Run `wrought ramdisk build`, or clean the node first.');
}

/** Sets the source of the next start. The machine must be off. */
export async function aim(trial: Trial): Promise<void> {
  if (startsIntoSetup(trial)) {
    await refuseSharedMachine(trial);
    await trial.driver.management.setBootDevice(setup, trial.signal);
  } else {
    await requireSafeAgent(trial);
    await prepareAgentBoot(trial, true);
  }
}

/** Call it before anything that may restart a running machine, since its override may be used up. */
export async function keepAim(trial: Trial): Promise<void> {
  const source = startsIntoSetup(trial) ? setup : await preparedSource(trial, true);
  if (source) await confirmSource(trial, source);
}

/** Call it after aim(). */
export async function powerOn(trial: Trial, power = trial.driver.power): Promise<void> {
  const context = { ...trial, driver: { ...trial.driver, power } };
  await (startsIntoSetup(trial)
    ? switchPower(context, 'power on', { into: 'agent', from: setup })
    : powerOnIntoAgent(context, true));
}

/** Waits only where the BMC reports the self-test. */
export const awaitSelfTest = (trial: Trial): Promise<boolean> =>
  until(
    trial,
    trial.settings['redfish.self_test_timeout'],
    async () => (await trial.driver.management.readSelfTest?.(trial.signal)) !== 'running',
  );

export function requirePower(trial: Trial): void {
  if (!hasWorked(trial, 'power on')) throw new Skipped('It needs a machine that can be powered on.');
}

export async function ensureOn(trial: Trial): Promise<void> {
  requirePower(trial);
  if (!(await isOn(trial))) await aim(trial).then(() => powerOn(trial));
  await awaitSelfTest(trial);
}

export async function ensureOff(trial: Trial): Promise<void> {
  await awaitSelfTest(trial);
  await switchPower(trial, 'power off');
}

/** Gives a running machine's BMC time to find the answer. */
export async function answerOf<T>(trial: Trial, read: () => Promise<Reading<T>>): Promise<T> {
  let reading = await read();
  if (reading.kind === 'unknown' && (await isOn(trial)))
    await until(trial, trial.settings['redfish.settle_timeout'], async () => (reading = await read()).kind === 'known');
  if (reading.kind === 'known') return reading.value;
  throw new Skipped(`The BMC can't tell now. ${reading.reason}`);
}

export interface Change {
  /** Completes "The BMC did not ...". Each change of a check needs its own. */
  what: string;
  /** The part of the driver that follows its job. */
  part?: 'bios' | 'raid';
  write: () => Promise<BmcJob | void>;
  isShown: () => Promise<boolean>;
}

/** Whether the BMC has taken the change, and may yet apply it at the machine's next start. */
export function mayStillApply({ operation }: Trial, what: string): boolean {
  const kept = memo.read(operation);
  return kept[`sent ${what}`] !== undefined && !kept[`shown ${what}`] && !kept[`restarted ${what}`];
}

async function hasHadTime(trial: Trial, what: string): Promise<boolean> {
  const { settings } = trial;
  const { isRunning, overAt } = await watchSelfTest(trial, what);
  await trial.save();
  if (isRunning) return false;
  const hasBooted = overAt !== null || (await agentHasCalled(trial));
  if (hasBooted) return (await memo.secondsSince(trial, `booted ${what}`)) >= settings['redfish.settle_timeout'];
  return (await memo.secondsSince(trial, `restarted ${what}`)) >= settings['redfish.self_test_timeout'];
}

/** Writes once, and restarts the machine once if the change does not show without. Returns whether it restarted. */
export async function makeShow(trial: Trial, { what, part, write, isShown }: Change): Promise<boolean> {
  const hasRestarted = (): boolean => memo.read(trial.operation)[`restarted ${what}`] !== undefined;
  let isAimed = false;
  const job = await memo.once(trial, `sent ${what}`, async () => {
    // A pending job keeps some BMCs from taking a boot source.
    isAimed = part !== undefined && !(await isOn(trial));
    if (isAimed) await aim(trial);
    return (await write()) ?? null;
  });
  const following = { ...trial, step: { ...trial.step, interface: part ?? '' } };
  let shows = false;
  await until(trial, trial.settings['redfish.job_timeout'], async () => {
    const state = await jobState(following, job, what);
    if (state === 'running') return false;
    shows = await isShown();
    if (shows) return true;
    if (hasRestarted()) {
      // Firmware that has applied a change often restarts once more.
      await keepAim(trial).catch(() => {});
      return hasHadTime(trial, what);
    }
    if (!isAimed) await ensureOff(trial).then(() => aim(trial));
    await powerOn(trial);
    await memo.secondsSince(trial, `restarted ${what}`);
    return false;
  });
  if (!shows) throw new Error(`The BMC took the request, but did not ${what}, even in a restart.`);
  await trial.save(memo.set(`shown ${what}`, true));
  return hasRestarted();
}
