// Follows a BMC's background work through tasks, task monitors, and the job queue, which outlives both.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { getEach, memberPaths, unlessMissing } from './collection.ts';
import { errorMessages, isRefusal, type RedfishError } from './errors.ts';
import { jobSigns, refusals } from './quirks.ts';
import { lastSegment, linkAt, objectAt, pathInLocation, textAt, textsAt } from './resource.ts';
import { type Machine, managersOf } from './system.ts';
import type { RedfishAnswer } from './transport.ts';

/** `staged` waits for the machine to restart, and `starting` may. `vanished` means that the result is unknown. */
export type Progress =
  { state: 'starting' | 'running' | 'staged' | 'done' | 'vanished' } | { state: 'failed'; reason: string };

const stateOf = (body: Json | undefined): string | undefined =>
  textAt(body, 'Oem', 'Dell', 'JobState') ?? textAt(body, 'JobState') ?? textAt(body, 'TaskState');

/** The path to follow after a write; null when the write is complete. */
export function jobOf({ status, headers, json }: RedfishAnswer): string | null {
  const isTask = (link: string | undefined): boolean => /(^|\/)(Task|Job)/i.test(link ?? '');
  const own = stateOf(json) !== undefined || (status === 202 && isTask(linkAt(json))) ? linkAt(json) : undefined;
  const located = status === 202 || isTask(headers.location) ? headers.location : undefined;
  const link = own ?? located ?? textAt(json, 'TaskMonitor');
  return (link && pathInLocation(link)) || null;
}

/** Huawei sends one message where the standard has a list. */
const messagesOf = (body: JsonObject): JsonObject[] => [body.Messages, body.Message && body].flat().filter(isObject);

const iloStates: Partial<Record<string, 'starting' | 'done'>> = { Idle: 'starting', Complete: 'done' };

/** An older iLO makes no task for an update. Its update service shows the progress instead. */
export function iloProgressOf(body: Json | undefined): Progress | undefined {
  const state = textAt(body, 'Oem', 'Hpe', 'State');
  if (state !== 'Error') return state === undefined ? undefined : { state: iloStates[state] ?? 'running' };
  return { state: 'failed', reason: textAt(body, 'Oem', 'Hpe', 'Result', 'MessageId') ?? 'Its state is Error.' };
}

/** Undefined if this is not a task or a job. */
export function progressOf(body: Json | undefined): Progress | undefined {
  const state = stateOf(body);
  if (!isObject(body) || state === undefined) return undefined;
  const messages = messagesOf(body);
  // The cause is usually the last message, after many on progress.
  const said = errorMessages({ '@Message.ExtendedInfo': messages.slice(-4) }, []);
  const isCritical = (textAt(body, 'TaskStatus') ?? textAt(body, 'JobStatus')) === 'Critical';
  if (jobSigns.failed.test(state) || (state === 'Completed' && (isCritical || jobSigns.failedAfterAll.test(said))))
    return { state: 'failed', reason: said || `Its state is ${state}.` };
  if (state === 'Completed') return { state: 'done' };
  if (jobSigns.staged.test(state) || jobSigns.awaitsRestart.test(textAt(messages.at(-1), 'MessageId') ?? ''))
    return { state: 'staged' };
  return { state: state === 'Starting' && !body.PercentComplete ? 'starting' : 'running' };
}

/** A task may end by handing its work to a job. */
function successorOf(body: Json | undefined): string | undefined {
  const handsOver = (message: Json): boolean =>
    (textAt(message, 'MessageId') ?? '').endsWith('OperationTransitionedToJob');
  return textsAt(messagesOf(objectAt(body)).find(handsOver), 'MessageArgs')[0];
}

async function readTask(machine: Machine, path: string, mayHandOver = true): Promise<Progress | undefined> {
  // A task monitor may give the result only once, and a 500 is among its results.
  const isMonitor = !/\/(Tasks|Jobs)\/[^/]+\/?$|\/UpdateService\/?$/i.test(path);
  const isFinal = (error: unknown): error is RedfishError =>
    !refusals.notNow(error) && (isRefusal(error, 400, 409, 422) || (isMonitor && refusals.withCause(error)));
  try {
    const answer = await unlessMissing(machine.client.send({ method: 'GET', path, isFinal }));
    if (!answer) return undefined;
    const successor = mayHandOver && successorOf(answer.json);
    if (successor) return await readTask(machine, successor, false);
    // Once the work is done, a task monitor returns the original request's answer.
    return (
      progressOf(answer.json) ?? iloProgressOf(answer.json) ?? { state: answer.status === 202 ? 'running' : 'done' }
    );
  } catch (error) {
    if (isFinal(error)) return { state: 'failed', reason: error.message };
    throw error;
  }
}

/** The paths of the BMC's job queues, Dell's own first. */
export async function queuesOf(machine: Machine): Promise<string[]> {
  const { client, root } = machine;
  const servicePath = linkAt(root, 'JobService');
  const service = servicePath === undefined ? undefined : await unlessMissing(client.get(servicePath));
  const dells = (await managersOf(machine)).map(({ body }) => linkAt(body, 'Links', 'Oem', 'Dell', 'Jobs'));
  return [...dells, linkAt(service?.body, 'Jobs')].filter((each) => each !== undefined);
}

async function readQueued(machine: Machine, id: string): Promise<Progress | undefined> {
  for (const queue of await queuesOf(machine)) {
    const path = (await unlessMissing(memberPaths(machine.client, queue)))?.find((each) => lastSegment(each) === id);
    if (path) return readTask(machine, path);
  }
  return undefined;
}

/** Undefined if the BMC does not list it now. */
export const findJob = async (machine: Machine, path: string): Promise<Progress | undefined> =>
  (await readTask(machine, path)) ?? readQueued(machine, lastSegment(path));

/** A new job may be missing for a moment, so this polls briefly before it reports `vanished`. */
export async function readJob(machine: Machine, path: string): Promise<Progress> {
  return (await machine.client.poll(() => findJob(machine, path), 0.25)) ?? { state: 'vanished' };
}

type OpenJob = { path: string; state: Progress['state'] };

/** An iDRAC that has just restarted links to services that are not there yet. That must not pass for an empty queue. */
export const unlessEarly = <T>(reading: Promise<T>): Promise<T> =>
  reading.catch((error: unknown) =>
    Promise.reject(isRefusal(error, 404) ? error.retold(error.message, 'busy') : error),
  );

/** The jobs that have not ended; undefined if the BMC has no queue. */
export async function openJobs(machine: Machine): Promise<OpenJob[] | undefined> {
  const [queue] = await queuesOf(machine);
  if (queue === undefined) return undefined;
  const paths = await unlessEarly(memberPaths(machine.client, queue));
  return (await getEach(machine.client, paths)).flatMap(({ path, body }) => {
    const state = progressOf(body)?.state ?? 'done';
    return state === 'done' || state === 'failed' ? [] : { path, state };
  });
}
