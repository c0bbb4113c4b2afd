// Redfish reads and writes for one driver call. It retries only where that is safe for any request.
import { sleep, steadyNow } from '../../base/clock.ts';
import { isObject, type JsonObject } from '../../base/json.ts';
import { backoff } from '../../base/retry.ts';
import type { OnWrite } from '../../base/write-report.ts';
import { isFlaky, isRefusal, RedfishError } from './errors.ts';
import { refusals } from './quirks.ts';
import { type Resource, textAt } from './resource.ts';
import type { RedfishSession } from './session.ts';
import type { RedfishAnswer, Request } from './transport.ts';

export interface RetryLimits {
  /** How often to try a request after a dropped connection or a 500. */
  attempts: number;
  /** How long to wait for a BMC that says "not now". */
  busyMs: number;
}

export interface CallContext {
  signal: AbortSignal;
  beforeWrite: () => Promise<void>;
  onWrite: OnWrite;
}

type IsEarly = (error: RedfishError) => boolean | Promise<boolean>;

/** Bound to one call: every method ends when its signal fires. */
export interface RedfishClient {
  origin: string;
  call: CallContext;
  /** How long a busy BMC is waited for. Shorter waits are shares of it. */
  busyMs: number;
  root(): Promise<JsonObject>;
  get(path: string): Promise<Resource>;
  patch(resource: Resource, change: JsonObject): Promise<RedfishAnswer>;
  /**
   * A failed action may still have run, so it is retried only if the BMC clearly said "not now". `owner` is the resource
   * that has the action, since some BMCs want its ETag.
   */
  post(owner: Resource, path: string, body: JsonObject): Promise<RedfishAnswer>;
  /** Any other request. Writes are retried only as post() is. */
  send(request: Request, ownerPath?: string): Promise<RedfishAnswer>;
  /**
   * Retries work that checks the state before acting: after a flaky failure, and while `isEarly` says it came too soon.
   */
  persist<T>(work: () => Promise<T>, isEarly: IsEarly): Promise<T>;
  /** Retries only while `isEarly`, for work that must not be done twice. */
  insist<T>(work: () => Promise<T>, isEarly: IsEarly): Promise<T>;
  /** Polls until `look` finds something. Undefined once `share` of `busyMs` has passed. */
  poll<T>(look: () => Promise<T | undefined>, share?: number): Promise<T | undefined>;
}

const usableTag = (tag: string | undefined): string | undefined =>
  tag && /^[ -~]+$/.test(tag) && !/^(W\/)?""$/.test(tag) ? tag : undefined;

/** A web server may have weakened the ETag or added `-gzip` to it, and the one in the body may differ. */
function tagsToTry(owner: Resource | undefined): Set<string | undefined> {
  const inBody = owner?.body['@odata.etag'];
  const given = [owner?.etag, typeof inBody === 'number' ? String(inBody) : usableTag(textAt(inBody))];
  const forms = given.flatMap((tag) => (tag ? [tag, tag.replace(/^W\//, ''), tag.replace(/-gzip(?="?$)/, '')] : []));
  return new Set([...forms, undefined, '*']);
}

export function createRedfishClient(
  origin: string,
  session: RedfishSession,
  limits: RetryLimits,
  call: CallContext,
): RedfishClient {
  const { signal, beforeWrite } = call;
  const pause = (round: number): Promise<void> => sleep(backoff(round, 200, 5000), signal);
  // Errors whose retries are used up, so that nested retry loops don't multiply the attempts.
  const exhausted = new WeakSet<RedfishError>();

  async function repeat<T>(
    work: () => Promise<T>,
    isEarly: IsEarly,
    attempts: number,
    isFinal?: Request['isFinal'],
  ): Promise<T> {
    const until = steadyNow() + limits.busyMs;
    for (let round = 0, failures = 0; ; round++) {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof RedfishError) || exhausted.has(error) || isFinal?.(error)) throw error;
        if (await isEarly(error)) {
          if (steadyNow() >= until)
            throw error.retold(`${error.message} It stayed busy for ${limits.busyMs / 1000} s.`, 'busy');
        } else if (!isFlaky(error) || attempts === 1) throw error;
        else if (++failures >= attempts) {
          exhausted.add(error);
          throw error;
        }
        await pause(round);
      }
    }
  }

  const send = (request: Request, attempts: number): Promise<RedfishAnswer> =>
    repeat(() => session.send(request, signal), refusals.notNow, attempts, request.isFinal);
  const root = (): Promise<JsonObject> => repeat(() => session.root(signal), refusals.notNow, limits.attempts);

  async function get(path: string): Promise<Resource> {
    const { json, headers } = await send({ method: 'GET', path }, limits.attempts);
    if (!isObject(json))
      throw new RedfishError('bad-answer', `The answer of the BMC at ${origin} for ${path} is not a JSON object.`);
    return { path, body: json, etag: usableTag(headers.etag || textAt(json, '@odata.etag')) };
  }

  /** Sends `first` as If-Match. If that is refused, tries each form of the owner's present ETag. */
  async function change(
    request: Request,
    ownerPath: string,
    first: string | undefined,
    attempts: number,
  ): Promise<RedfishAnswer> {
    const attempt = (tag: string | undefined): Promise<RedfishError | RedfishAnswer> =>
      send({ ...request, headers: tag ? { 'If-Match': tag } : {}, before: beforeWrite }, attempts).catch(
        (error: unknown) => (error instanceof RedfishError && refusals.etag(error) ? error : Promise.reject(error)),
      );
    const refused = await attempt(first);
    if (!(refused instanceof RedfishError)) return refused;
    const owner = await get(ownerPath).catch((error: unknown) =>
      isRefusal(error) ? undefined : Promise.reject(error),
    );
    for (const tag of tagsToTry(owner)) {
      const answer = tag === first ? refused : await attempt(tag);
      if (!(answer instanceof RedfishError)) return answer;
    }
    throw refused;
  }

  return {
    origin,
    call,
    busyMs: limits.busyMs,
    root,
    get,
    patch: ({ path, etag }, body) => change({ method: 'PATCH', path, body }, path, etag, limits.attempts),
    // An action gets no ETag at first: Dell refuses one.
    post: (owner, path, body) => change({ method: 'POST', path, body }, owner.path, undefined, 1),
    send: (request, ownerPath = request.path) =>
      request.method === 'GET' ? send(request, limits.attempts) : change(request, ownerPath, undefined, 1),
    persist: (work, isEarly) => repeat(work, isEarly, limits.attempts),
    insist: (work, isEarly) => repeat(work, isEarly, 1),
    async poll(look, share = 1) {
      const until = steadyNow() + limits.busyMs * share;
      for (let round = 0; ; round++) {
        const found = await look();
        if (found !== undefined || steadyNow() >= until) return found;
        await pause(round);
      }
    },
  };
}
