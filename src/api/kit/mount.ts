// Puts routes on a server.
//
// Guarantee: a request is authenticated before its body is read, and validated before its handler runs.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Authenticator } from '../../auth/index.ts';
import { requestIdOf } from '../../auth/request-id.ts';
import { clip } from '../../base/text.ts';
import type { Caller } from '../../model/caller.ts';
import { Refusal } from '../../model/errors.ts';
import { allowed, authorize, isPolicyName } from '../../model/policy.ts';
import type { App } from '../../services/app.ts';
import { HttpError, sendError, sendJson } from './errors.ts';
import { handleOnce } from './idempotency.ts';
import { readBody } from './incoming.ts';
import { checkJson, parseBody } from './json-body.ts';
import { type Kind, readQuery, readValue, record } from './kinds.ts';
import type { Call, Route } from './route.ts';

const anonymous: Caller = { user: null, project: null, roles: [] };
const queries = new WeakMap<Route, Kind<object>>();

function queryOf(route: Route): Kind<object> {
  const known = queries.get(route) ?? record(route.query ?? {});
  queries.set(route, known);
  return known;
}

function bodyOf(request: FastifyRequest): Promise<Buffer> {
  const sender = request.getDecorator<Caller | null>('caller') ? 'users' : 'strangers';
  return readBody(request.raw, request.routeOptions.bodyLimit, sender);
}

export function needsSignIn({ policy }: Route): boolean {
  return policy !== 'public' && !allowed(anonymous, policy);
}

/** An Idempotency-Key belongs to its caller, so only routes that need sign-in take one. */
export const takesKey = (route: Route): boolean => route.method === 'POST' && needsSignIn(route);

function mountRoute(server: FastifyInstance, app: App, authenticator: Authenticator, declared: Route): void {
  const { method, path, policy, bodyLimit } = declared;
  if (policy !== 'public' && !isPolicyName(policy)) throw new Error(`The route ${method} ${path} has no policy.`);
  const endpoint = app.settings['api.public_endpoint']?.replace(/\/+$/, '');
  const callsCloud = Object.keys(app.cloud).length > 0;
  const mayHaveKey = takesKey(declared);

  async function signIn(request: FastifyRequest): Promise<void> {
    const caller = await authenticator.authenticate(request);
    request.setDecorator('caller', callsCloud ? { requestId: requestIdOf(request), ...caller } : caller);
  }

  async function readCall(
    request: FastifyRequest,
    reply: FastifyReply,
    caller: Caller,
  ): Promise<[Route, Call<string, object>]> {
    const route = declared.variant?.(request, reply) ?? declared;
    if (policy !== 'public' && !route.ownerAware) authorize(caller, policy);
    // A URL can hold an unstorable character only as a percent escape.
    if (request.url.includes('%')) for (const part of [request.params, request.query]) checkJson(part);
    // Fastify reads no body for a GET, but Ironic's vendor methods take their arguments in one.
    const bytes = method === 'GET' && route.body ? await bodyOf(request) : request.body;
    const sent = Buffer.isBuffer(bytes) ? parseBody(bytes, route.lenient ?? false) : undefined;
    const call: Call<string, object> = {
      app,
      caller,
      params: request.params as object,
      query: readQuery(queryOf(route), request.query),
      body: route.body && readValue(route.body, sent ?? {}, method === 'PATCH' && Array.isArray(sent) ? 'patch' : ''),
      base: endpoint ?? `${request.protocol}://${request.host}`,
      request,
      reply: reply.code(route.status ?? 200),
    };
    return [route, call];
  }

  async function answer(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const caller = request.getDecorator<Caller | null>('caller') ?? anonymous;
    const [route, call] = await readCall(request, reply, caller).catch(async (error: unknown) => {
      if (policy !== 'public' && !allowed(caller, policy))
        await declared.checkRight?.({ app, caller, params: request.params as object });
      throw error;
    });
    const keyed = mayHaveKey && request.headers['idempotency-key'] !== undefined;
    const result = await (keyed ? handleOnce(route, call) : route.handle(call));
    // A handler may have sent a stream of its own.
    if (!reply.sent && result !== reply) {
      if (result === undefined) reply.send();
      else sendJson(reply, result);
    }
    return reply;
  }

  server.route({ method, url: path, bodyLimit, onRequest: needsSignIn(declared) ? signIn : [], handler: answer });
}

function hasPath({ path }: Route, segments: readonly string[]): boolean {
  const pattern = path.split('/').filter(Boolean);
  return (
    pattern.length === segments.length && pattern.every((part, at) => part === segments[at] || part.startsWith(':'))
  );
}

/** Answers 405 if the path exists in the requested version, and 404 otherwise. */
function refuseUnrouted(routes: readonly Route[], request: FastifyRequest, reply: FastifyReply): never {
  const [url = ''] = request.url.split('?');
  const segments = url.split('/').filter(Boolean);
  const siblings = routes.filter((route) => hasPath(route, segments));
  const isOwned = (route: Route): boolean => route.ownsPathsBelow === true && hasPath(route, segments.slice(0, -1));
  if (siblings.length === 0 && request.method !== 'GET' && routes.some(isOwned))
    throw new HttpError(405, `There is nothing to ${request.method} at ${clip(url, 200)}.`);
  if (siblings.length === 0) throw new Refusal('not-found', `There is nothing at ${clip(url, 200)}.`);
  const methods = [...new Set(siblings.map((route) => route.method))].sort();
  reply.header('allow', methods.join(', '));
  siblings.at(-1)?.variant?.(request, reply);
  const longer = routes.find(
    (route) => route.asksForLastPart && route.method === request.method && hasPath(route, [...segments, '']),
  );
  if (longer) throw new HttpError(400, `The URL lacks its last part. Use ${longer.path}.`);
  throw new HttpError(405, `${clip(url, 200)} does not take ${request.method}. Use ${methods.join(' or ')}.`);
}

export function mount(server: FastifyInstance, app: App, authenticator: Authenticator, routes: readonly Route[]): void {
  server.decorateRequest('caller', null);
  // Clients label their JSON in many ways, or not at all.
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('*', bodyOf);
  server.setErrorHandler((error, request, reply) => {
    // Send no challenge to our web page: the browser would open its own sign-in dialog over the form.
    if (error instanceof Refusal && error.kind === 'unauthenticated' && !request.headers['x-requested-with']) {
      reply.header('www-authenticate', authenticator.challenge);
    }
    sendError(error, request, reply, app.log);
  });
  server.setNotFoundHandler((request, reply) => refuseUnrouted(routes, request, reply));
  for (const route of routes) mountRoute(server, app, authenticator, route);
}
