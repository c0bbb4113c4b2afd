import type { FastifyReply, FastifyRequest } from 'fastify';
import type { JsonObject } from '../../base/json.ts';
import type { Caller } from '../../model/caller.ts';
import type { PolicyName } from '../../model/policy.ts';
import type { App } from '../../services/app.ts';
import type { Kind, Params, Values } from './kinds.ts';

export type HttpMethod = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

type ParamNames<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamNames<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

/** A request that has been authenticated and validated. */
export interface Call<Path = string, Query = unknown, Body = unknown> {
  app: App;
  caller: Caller;
  params: Record<ParamNames<Path>, string>;
  query: Query;
  body: Body;
  /** The service's address as the client sees it, without a trailing slash. */
  base: string;
  request: FastifyRequest;
  reply: FastifyReply;
}

export interface RouteSpec<Path extends string, Query extends Params, Body, More = unknown> {
  method: HttpMethod;
  path: Path;
  summary: string;
  /** `public` needs no sign-in. */
  policy: PolicyName | 'public';
  /** Set if the policy depends on the record's owner, so that `handle` must check it. Otherwise it is checked first. */
  ownerAware?: boolean;
  /** With `ownerAware`: checks the policy for a request that is malformed, since a missing right is reported first. */
  checkRight?(this: void, call: Pick<Call<Path>, 'app' | 'caller' | 'params'>): Promise<unknown>;
  /** A write to an unknown path just below this one gets 405 instead of 404. */
  ownsPathsBelow?: boolean;
  /** Without the last part of its path, a request gets 400 instead of 405. */
  asksForLastPart?: boolean;
  query?: Query;
  /** An empty body is read as `{}`. */
  body?: Kind<Body>;
  bodyLimit?: number;
  /** Repairs text that can't be stored, instead of refusing it. */
  lenient?: boolean;
  /** 200 by default. */
  status?: number;
  /** The JSON Schema of the answer. */
  answer?: () => JsonObject;
  /** Returns what to send as JSON, or undefined for no body. */
  handle(call: Call<Path, Values<Query>, Body> & More): unknown;
  /**
   * Rebuilds the answer for a repeated request if a crash lost the first one. `made` is the UUID of what was created.
   */
  recover?(this: void, call: Call<Path, Values<Query>, Body> & More, made: string): unknown;
}

export interface Route extends RouteSpec<string, Params, unknown> {
  /** Picks the form of this route that a request asks for. */
  variant?(request: FastifyRequest, reply: FastifyReply): Route;
}

export function route<Path extends string, Query extends Params = Record<never, never>, Body = undefined>(
  spec: RouteSpec<Path, Query, Body>,
): Route {
  return spec as Route;
}
