// Steps on the BMC itself. They have the names of Ironic's steps for Dell, and work wherever the BMC offers the same.
import { steadyNow } from '../../base/clock.ts';
import { messageOf } from '../../base/text.ts';
import { done, type Outcome, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { Refusal } from '../../model/errors.ts';
import { warning } from '../core/changes.ts';
import { defineMemo } from '../kit/memo.ts';
import { lookAgain, outOfBand } from './jobs.ts';

const memo = defineMemo<{
  /** When the BMC accepted its restart. */
  'bmc restarting': number;
  'bmc was away': boolean;
  'bmc is back': boolean;
  /** How often in a row the restarted BMC has answered, and when it last did. */
  goodReads: number;
  goodReadAt: number;
}>();

/** Call it each time that a restarted BMC was asked. It is unreliable at first, so several answers in a row are needed. */
export async function awaitSteadyBmc(context: StepContext, hasAnswered: boolean): Promise<Outcome> {
  const { settings, operation } = context;
  if (!hasAnswered) {
    await context.save(memo.set('goodReads', 0), memo.set('bmc was away', true));
    return lookAgain(context, 'The BMC is restarting.');
  }
  // A heartbeat also wakes the step, so a read counts only if the interval has passed.
  const interval = settings['redfish.firmware_update_validation_interval'] * 1000;
  const { goodReads = 0, goodReadAt = 0 } = memo.read(operation);
  const counts = goodReads === 0 || steadyNow() - goodReadAt >= interval;
  if (counts) await context.save(memo.set('goodReads', goodReads + 1), memo.set('goodReadAt', steadyNow()));
  if (counts && goodReads + 1 >= settings['redfish.firmware_update_required_successes']) return done;
  return lookAgain(context, 'The BMC is back. Waiting to see that it stays.');
}

async function restartBmc(context: StepContext): Promise<Outcome> {
  const { driver, settings, operation, signal } = context;
  if (memo.read(operation)['bmc is back']) return done;
  await memo.once(context, 'bmc restarting', async () => {
    await driver.management.restartBmc?.(signal);
    return steadyNow();
  });
  const failure = await driver.power.read(signal).then(
    () => undefined,
    (error: unknown) => messageOf(error),
  );
  signal.throwIfAborted();
  const limit = settings['redfish.self_test_timeout'];
  if ((await memo.secondsSince(context, 'bmc restarting')) > limit)
    throw new Error(
      `The BMC was not steady within ${limit} s of its restart (redfish.self_test_timeout). ${failure ?? ''}`.trim(),
    );
  const outcome = await awaitSteadyBmc(context, failure === undefined);
  if (outcome.kind === 'wait') return outcome;
  if (!memo.read(context.operation)['bmc was away'])
    context.record(warning('The BMC accepted its restart, but was never seen to stop answering.'));
  await context.save(memo.set('bmc is back', true));
  return done;
}

async function clearJobs({ driver, signal }: StepContext): Promise<Outcome> {
  await driver.management.clearJobs?.(signal);
  return done;
}

function bmcStep(id: StepDefinition['id'], summary: string, ...parts: StepDefinition['run'][]): StepDefinition {
  return {
    ...outOfBand,
    id,
    summary,
    priority: { verify: 0, clean: 0, service: 0 },
    async run(context) {
      for (const part of parts) {
        const outcome = await part(context).catch((error: unknown) => {
          // As in Ironic: a setting turns these on for every node, and not every BMC has them.
          if (context.step.phase !== 'verify' || !(error instanceof Refusal) || error.kind !== 'unsupported')
            throw error;
          context.record(warning(error.message));
          return done;
        });
        if (outcome.kind === 'wait') return outcome;
      }
      return done;
    },
  };
}

export const bmcSteps: readonly StepDefinition[] = [
  bmcStep(
    'management.clear_job_queue',
    "Deletes the jobs in the BMC's queue, and checks that they are gone.",
    clearJobs,
  ),
  bmcStep('management.reset_idrac', 'Restarts the BMC, and waits until it answers steadily.', restartBmc),
  bmcStep('management.known_good_state', 'Restarts the BMC, then clears its job queue.', restartBmc, clearJobs),
];
