// Redfish on the one write path of protocols/write.ts: tasks, retries, and which answers are refusals.
import { steadyNow } from '../../base/clock.ts';
import { redactText } from '../../base/redact.ts';
import { type Receipt, type Way, type Write, WriteFailed, writeAndCheck } from '../write.ts';
import { errorMessages, isFlaky, isRefusal, RedfishError } from './errors.ts';
import { findJob, jobOf, openJobs, type Progress, progressOf } from './jobs.ts';
import { jobInTheWay } from './quirks.ts';
import type { Machine } from './system.ts';
import type { RedfishAnswer } from './transport.ts';

export interface RedfishWay extends Omit<Way, 'send'> {
  /** Yields nothing if there was nothing to send. */
  send(): Promise<RedfishAnswer | undefined>;
}

export interface RedfishWrite extends Omit<Write, 'ways'> {
  ways: Iterable<RedfishWay> | AsyncIterable<RedfishWay>;
  /** Whether a refusal is temporary, so that the same way is tried again. */
  isEarly?: (error: unknown) => boolean;
  /** The change can be read back while its task still runs. */
  showsDuringTask?: boolean;
  /** The caller follows the job, which may take a restart. A job then counts as the BMC's acceptance. */
  leavesJob?: boolean;
}

/** A task may take this many times as long as a busy BMC is waited for. */
const taskPatience = 5;

function taskOf(machine: Machine, write: RedfishWrite, answer: RedfishAnswer, path: string): Receipt['task'] {
  const { origin, busyMs } = machine.client;
  const began = steadyNow();
  const limitMs = Math.max(taskPatience * busyMs, write.limitMs ?? 0);
  let first = progressOf(answer.json);
  return async () => {
    const progress: Progress | undefined = first?.state === 'failed' ? first : await findJob(machine, path);
    first = undefined;
    const start = `The task of the BMC at ${origin} to ${write.what}`;
    if (progress?.state === 'failed') throw new RedfishError('task', `${start} failed: ${redactText(progress.reason)}`);
    const waitedMs = steadyNow() - began;
    // A new task may be missing for a moment. One that stays missing has ended, and only its result counts.
    if (progress ? progress.state === 'done' : waitedMs > busyMs / 4) return 'ended';
    if (progress?.state === 'staged' && write.mayShowLater) return 'ended';
    if (waitedMs > limitMs)
      throw new RedfishError('busy', `${start} has not ended within ${limitMs / 1000} s (${path}).`);
    const isRunning = progress !== undefined && progress.state !== 'staged';
    const isBelieved = write.check !== undefined && (!isRunning || write.showsDuringTask || waitedMs > busyMs);
    return isBelieved ? 'waiting' : 'running';
  };
}

/** Prefers the first refusal of the request itself. A missing resource only shows that the BMC lacks that way. */
function explained(machine: Machine, failed: WriteFailed): RedfishError {
  const errors = failed.failures.flatMap(({ error }) => (error instanceof RedfishError ? error : []));
  const telling = failed.failures.filter(({ error }) => !isRefusal(error, 404, 405, 501));
  const { message } = telling.length > 0 ? new WriteFailed(failed.what, telling) : failed;
  if (errors.length < failed.failures.length)
    return new RedfishError('ignored', message.replace('The BMC', `The BMC at ${machine.client.origin}`));
  const cause = errors.find((error) => !isRefusal(error, 404, 405, 501)) ?? errors[0];
  return cause?.retold(message) ?? new RedfishError('unsupported', `${message} It offers no way to do that.`);
}

/** Yields the job that the BMC began for it, if any, and whether the change was read back. */
export async function write(machine: Machine, change: RedfishWrite): Promise<{ job: string | null; shown: boolean }> {
  const { client } = machine;
  const { check, isEarly, leavesJob } = change;
  const canRepeat = check !== undefined && !change.once;
  let job: string | null = null;

  async function passes(error: RedfishError): Promise<boolean> {
    if (!error.mentions(jobInTheWay)) return error.problem === 'not-ready' || Boolean(isEarly?.(error));
    // A running job ends by itself. One that waits for a restart doesn't, so its refusal stands.
    return !(await openJobs(machine))?.some(({ state }) => state === 'staged');
  }

  async function send(way: RedfishWay): Promise<Receipt> {
    let tries = 0;
    const attempt = async (): Promise<RedfishAnswer | undefined> =>
      tries++ > 0 && check && (await check()) === undefined ? undefined : way.send();
    const answer = await (canRepeat ? client.persist(attempt, passes) : client.insist(attempt, passes));
    if (!answer) return {};
    job = jobOf(answer);
    const said = redactText(errorMessages(answer.json, []));
    if (job === null) return { said };
    return { said, task: leavesJob ? undefined : taskOf(machine, change, answer, job), isQueued: true };
  }

  async function* ways(): AsyncIterable<Way> {
    for await (const way of change.ways) yield { ...way, send: () => send(way) };
  }

  try {
    const { result } = await writeAndCheck(
      { ...change, ways: ways() },
      {
        signal: client.call.signal,
        // Some BMCs answer 500 to what they don't understand. But it may also have been done.
        isRefusal: (error) =>
          isRefusal(error) && (!isFlaky(error) || error.mentions(jobInTheWay) || (canRepeat && error.status === 500)),
        report: client.call.onWrite,
      },
    );
    return { job, shown: result === 'confirmed' };
  } catch (error) {
    throw error instanceof WriteFailed ? explained(machine, error) : error;
  }
}

/** For a way that is tried only if the last refusal names `pattern`. */
export const ifNamed =
  (pattern: RegExp): NonNullable<RedfishWay['fits']> =>
  (failures) => {
    const error = failures.at(-1)?.error;
    return error instanceof RedfishError && error.mentions(pattern);
  };

/** How long a property may take to show its new value: before the next way is tried, and in all. */
export const propertyWaits = ({ client }: Machine): Pick<Write, 'settleMs' | 'limitMs'> => ({
  settleMs: client.busyMs / 120,
  limitMs: client.busyMs / 6,
});
