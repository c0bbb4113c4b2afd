// What the BIOS, RAID and firmware steps share: sending requests to the BMC, and waiting for its jobs.

import { NotDoneYet, TransientError } from '../../base/retry.ts';
import type { BmcJob, JobProgress } from '../../interfaces/firmware.ts';
import type { Driver } from '../../interfaces/hardware.ts';
import { type StepContext, type Wait, waitFor } from '../../interfaces/step.ts';
import { defineMemo } from '../kit/memo.ts';

export const onRequest = { clean: 0, deploy: 0, service: 0 };
export const outOfBand = {
  offeredBy: ['redfish', 'idrac-redfish'],
  afterCrash: 'rerun',
  // A BMC can be unreachable for minutes while its machine restarts.
  patience: 900,
} as const;

type Part = 'bios' | 'raid' | 'firmware';

export function driverPart<K extends Part>({ driver }: StepContext, kind: K): Driver[K] & object {
  const part = driver[kind];
  if (part) return part;
  throw new Error(`This node's ${kind}_interface is not enabled. Add it to enabled_${kind}_interfaces.`);
}

const memo = defineMemo<{
  [request: `sending ${string}`]: boolean;
  /** When the job was first seen unfinished. */
  [job: `began ${string}`]: number;
  /** When it was first seen to be starting. */
  [job: `starting ${string}`]: number;
  [job: `ended ${string}`]: JobState;
}>();

export const lookAgain = ({ settings }: StepContext, note: string): Wait =>
  waitFor(note, settings['redfish.job_poll_interval'] * 1000);

/** For a request that must not be sent twice. If it is unknown whether the request arrived, the step fails. */
export async function sendOnce(context: StepContext, name: string, send: () => Promise<BmcJob>): Promise<BmcJob> {
  const doubt = 'It is unknown whether the BMC took the request, which is not safe to repeat. Look at its jobs first.';
  if (memo.read(context.operation)[`sending ${name}`]) throw new Error(doubt);
  await context.save(memo.set(`sending ${name}`, true));
  return send().catch(async (error: unknown) => {
    if (error instanceof NotDoneYet) {
      await context.save(memo.set(`sending ${name}`, false));
      throw error;
    }
    throw error instanceof TransientError ? new Error(`${error.message} ${doubt}`) : error;
  });
}

export type JobState = Exclude<JobProgress['state'], 'failed' | 'starting'>;

/**
 * Throws if the job failed or takes too long. Its final state is stored, since a BMC soon forgets a finished job. A job
 * that stays at "starting" waits for the machine to restart, unless it is the BMC's `own`.
 */
export async function jobState(context: StepContext, job: BmcJob, what: string, own = false): Promise<JobState> {
  const { step, settings, signal } = context;
  if (job === null) return 'done';
  const ended = memo.read(context.operation)[`ended ${what}`];
  if (ended) return ended;
  const progress = await driverPart(context, step.interface as Part).readJob(job, signal);
  if (progress.state === 'failed') throw new Error(`The BMC could not ${what}: ${progress.reason}`);
  const limit = settings['redfish.job_timeout'];
  if (progress.state === 'done' || progress.state === 'vanished')
    await context.save(memo.set(`ended ${what}`, progress.state));
  else if ((await memo.secondsSince(context, `began ${what}`)) > limit)
    throw new Error(`The BMC did not ${what} within ${limit} s (redfish.job_timeout). Its job ${job} may still run.`);
  if (progress.state !== 'starting') return progress.state;
  const waited = await memo.secondsSince(context, `starting ${what}`);
  return !own && waited >= settings['redfish.firmware_update_nic_starting_wait'] ? 'staged' : 'running';
}

export const hasEnded = (state: JobState): boolean => state === 'done' || state === 'vanished';
