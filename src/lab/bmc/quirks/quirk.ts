import { isObject, type JsonObject } from '../../../base/json.ts';
import type { BmcReply, BmcRequest } from '../exchange.ts';
import { type BmcState, paths } from '../state.ts';

export type Answer = (request: BmcRequest) => Promise<BmcReply>;

/** Stands in front of one BMC. Quirks count requests and never read the clock, so a run can be repeated. */
export type Quirk = (pass: Answer, state: BmcState) => Answer;

/** Changes what GET shows of one resource. */
export function showing(pass: Answer, path: string, change: (body: JsonObject) => JsonObject): Answer {
  return async (request) => {
    const reply = await pass(request);
    const fits = request.method === 'GET' && request.path === path && reply.status === 200;
    return fits && reply.body ? { ...reply, body: change(reply.body) } : reply;
  };
}

/** Answers by itself whenever `refusal` yields a reply. */
export function refusing(pass: Answer, refusal: (request: BmcRequest) => BmcReply | false | undefined): Answer {
  return async (request) => refusal(request) || pass(request);
}

export const bootIn = (body: JsonObject | undefined): JsonObject => (isObject(body?.Boot) ? body.Boot : {});

/** Undefined for a request that changes nothing about booting. */
export function bootChange({ method, path, body }: BmcRequest): JsonObject | undefined {
  return method === 'PATCH' && path === paths.system && isObject(body?.Boot) ? body.Boot : undefined;
}

/** After `start()`, the next `count` calls of `holds()` are true. */
export function spell(count: number): { start(): void; holds(): boolean } {
  let left = 0;
  return { start: () => void (left = count), holds: () => left > 0 && left-- > 0 };
}
