// Gets an answer that a BMC has only while its machine is on, such as its list of RAID volumes.
//
// Guarantees:
// - "Can't tell now" is never taken for "there is none".
// - A machine that is started for this never boots a disk that may hold an earlier tenant's system.
// - A machine that is on is never restarted.
import type { Reading } from '../../base/reading.ts';
import type { StepContext, Wait } from '../../interfaces/step.ts';
import { isErased } from '../../model/disk-state.ts';
import { defineMemo } from '../kit/memo.ts';
import { lookAgain } from './jobs.ts';
import {
  agentHasCalled,
  awaitAgent,
  type Destination,
  restartHasBegun,
  restartOnce,
  usesAgent,
  watchStart,
} from './restart.ts';

const memo = defineMemo<{
  'discovery by': Destination;
  /** These three are times on the steady clock. */
  'discovery began': number;
  'discovery after self-test': number;
  'discovery after agent': number;
}>();

const name = 'discovery';

export const hasStartedMachine = (context: StepContext): boolean => restartHasBegun(context, name);

export interface Question<T> {
  /** Completes "The BMC can't show ...". */
  what: string;
  read(): Promise<Reading<T>>;
  /** An empty answer is believed only after the self-test, since not every BMC says that it is still looking. */
  isEmpty(value: T): boolean;
  /** For a step that needs no agent otherwise. */
  prefersSetup?: boolean;
  /** The step can go on without the answer, so it waits only briefly once the self-test is over. */
  isOptional?: boolean;
}

/** Where the machine can be started to; undefined if only its disk is left, and that is not safe. */
async function safeDestination(context: StepContext, prefersSetup = false): Promise<Destination | undefined> {
  const { node, step, driver, signal } = context;
  if (usesAgent(context) && !prefersSetup) return 'usual';
  if ((await driver.management.supportedBootDevices(signal)).includes('bios')) return 'firmware setup';
  // In servicing, the disk is the present tenant's own.
  return usesAgent(context) || isErased(node) || step.phase === 'service' ? 'usual' : undefined;
}

/** Seconds since the self-test was seen to be over; undefined before that. */
async function sinceSelfTest(context: StepContext): Promise<number | undefined> {
  const { records } = context;
  const selfTest = (await agentHasCalled(context)) ? undefined : await watchStart(context);
  const isStarting = hasStartedMachine(context) || (await records.boot()) !== undefined;
  const isOver = !selfTest || selfTest.overAt !== null || !(selfTest.isRunning || isStarting);
  return isOver ? memo.secondsSince(context, 'discovery after self-test') : undefined;
}

/**
 * Yields the answer, or a wait after which to call it again. It is `unknown` if the BMC never could tell. The step must
 * end with finish(), since the machine may have been started.
 */
export async function discover<T>(context: StepContext, question: Question<T>): Promise<Reading<T> | Wait> {
  const { driver, settings, operation, signal } = context;
  const started = memo.read(operation)['discovery by'];
  if (started) {
    await restartOnce(context, name, started);
    if (memo.read(operation)['discovery after agent'] === undefined) {
      const agent = await awaitAgent(context);
      if (agent.kind === 'wait') return agent;
      await memo.secondsSince(context, 'discovery after agent');
    }
  }
  const reading = await question.read();
  if (reading.kind === 'known' && !question.isEmpty(reading.value)) return reading;
  const waiting = lookAgain(context, `Waiting for the BMC to show ${question.what}.`);

  if (!started && (await driver.power.read(signal)) === 'power off') {
    if (reading.kind === 'known') return reading;
    if (context.node.power_lock) return { kind: 'unknown', reason: `${reading.reason} Its power is locked.` };
    const destination = await safeDestination(context, question.prefersSetup);
    if (!destination) {
      const reason = `${reading.reason} It was not started, since it could only boot a disk that is not erased.`;
      return { kind: 'unknown', reason: `${reason} Allow the ramdisk, or power the machine on yourself.` };
    }
    await context.save(memo.set('discovery by', destination));
    await restartOnce(context, name, destination);
    return waiting;
  }

  const settle = settings['redfish.settle_timeout'];
  const since = await sinceSelfTest(context);
  if (reading.kind === 'known' && since !== undefined && since >= settle / 4) return reading;
  if (question.isOptional && since !== undefined && since >= settle) return reading;
  const isLate = (await memo.secondsSince(context, 'discovery began')) > settings['redfish.self_test_timeout'];
  return isLate ? reading : waiting;
}

/** Like discover(), for a step that can't go on without the answer. */
export async function requireAnswer<T>(
  context: StepContext,
  question: Question<T>,
): Promise<{ kind: 'known'; value: T } | Wait> {
  const answer = await discover(context, question);
  if (answer.kind !== 'unknown') return answer;
  throw new Error(`The BMC can't show ${question.what}, so nothing was changed. ${answer.reason}`);
}
