// The one place where errors become HTTP.
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from '../../base/log.ts';
import { redactText } from '../../base/redact.ts';
import { clip, codeOf, formatBytes, messageOf } from '../../base/text.ts';
import { Refusal, type RefusalKind } from '../../model/errors.ts';

const statuses: Record<RefusalKind, number> = {
  invalid: 400,
  unsupported: 400,
  unauthenticated: 401,
  forbidden: 403,
  'not-found': 404,
  'not-acceptable': 406,
  conflict: 409,
  stale: 412,
  'too-large': 413,
  'rate-limited': 429,
  unavailable: 503,
};

/** A refusal that only HTTP has a word for. */
export class HttpError extends Error {
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}

function classify(error: unknown, request: FastifyRequest): [status: number, message: string] | undefined {
  if (error instanceof Refusal) return [statuses[error.kind], error.message];
  if (codeOf(error) === 'FST_ERR_CTP_BODY_TOO_LARGE') {
    return [413, `The body is larger than ${formatBytes(request.routeOptions.bodyLimit)}, the limit of this route.`];
  }
  const status = error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
  return status >= 400 && status < 500 ? [status, messageOf(error)] : undefined;
}

/** Ironic's envelope: JSON text inside JSON. */
export function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply, log: Logger): void {
  const known = classify(error, request);
  if (!known) log.error({ err: error, request: request.id, route: request.routeOptions.url }, 'A request failed');
  const [status, message] = known ?? [500, `The service failed. Its log has the cause, under ${request.id}.`];
  if (error instanceof Refusal && error.retryAfterSeconds) reply.header('retry-after', error.retryAfterSeconds);
  const fault = {
    faultcode: status < 500 ? 'Client' : 'Server',
    faultstring: redactText(clip(message, 4096)),
    debuginfo: null,
  };
  sendJson(reply.code(status), { error_message: JSON.stringify(fault) });
}

/** As bytes, because Fastify adds a charset to the type of a string, and some clients compare the type whole. */
export function sendJson(reply: FastifyReply, body: unknown): void {
  reply.header('content-type', 'application/json').send(Buffer.from(JSON.stringify(body)));
}
