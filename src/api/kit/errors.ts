// The one place where errors become HTTP.
import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from '../../base/log.ts';
import { redactText } from '../../base/redact.ts';
import { Outage } from '../../base/retry.ts';
import { clip, codeOf, messageOf } from '../../base/text.ts';
import { Refusal, type RefusalKind } from '../../model/errors.ts';
import { discardRest, isStillSending } from './incoming.ts';
import { sendBytes } from './outgoing.ts';

const statuses: Record<RefusalKind, number> = {
  invalid: 400,
  unsupported: 400,
  unauthenticated: 401,
  forbidden: 403,
  'not-found': 404,
  'not-acceptable': 406,
  'too-slow': 408,
  conflict: 409,
  stale: 412,
  'too-large': 413,
  'rate-limited': 429,
  unavailable: 503,
};

/** An error whose HTTP status has no matching RefusalKind. */
export class HttpError extends Error {
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}

function classify(error: unknown): [status: number, message: string] | undefined {
  if (error instanceof Refusal) return [statuses[error.kind], error.message];
  if (error instanceof Outage) return [503, error.message];
  const status = error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
  return status >= 400 && status < 500 ? [status, messageOf(error)] : undefined;
}

/** Ironic's error body, which holds JSON text inside JSON. */
function envelope(status: number, message: string): object {
  const faultcode = status < 500 ? 'Client' : 'Server';
  return {
    error_message: JSON.stringify({ faultcode, faultstring: redactText(clip(message, 4096)), debuginfo: null }),
  };
}

export function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply, log: Logger): void {
  const known = classify(error);
  if (!known) log.error({ err: error, request: request.id, route: request.routeOptions.url }, 'A request failed');
  const [status, message] = known ?? [500, `The service failed. Its log has the cause, under ${request.id}.`];
  if (error instanceof Refusal && error.retryAfterSeconds) reply.header('retry-after', error.retryAfterSeconds);
  if (error instanceof Outage) reply.header('retry-after', 5);
  reply.code(status);
  if (!isStillSending(request.raw)) return sendJson(reply, envelope(status, message));
  // Send the whole answer now, but keep the connection open until the client has stopped sending.
  const bytes = Buffer.from(JSON.stringify(envelope(status, message)));
  async function* lingering(): AsyncGenerator<Buffer> {
    yield bytes;
    await discardRest(request.raw);
  }
  reply
    .headers({ 'content-type': 'application/json', 'content-length': bytes.length })
    .send(Readable.from(lingering()));
}

/** Answers 422 with a report, plus the usual error body. */
export function refuseWithReport(reply: FastifyReply, report: object, message: string): object {
  reply.code(422);
  return { ...report, ...envelope(422, message) };
}

const brokenRequests: Record<string, [status: number, message: string]> = {
  HPE_HEADER_OVERFLOW: [431, 'The URL and headers are longer than 16 KiB.'],
  ERR_HTTP_REQUEST_TIMEOUT: [408, 'The request did not arrive in time.'],
};

/**
 * Answers a request that could not be parsed. It says that the connection closes, or the client's next call would fail.
 */
export function refuseConnection(error: Error, socket: Socket): void {
  // The parser reports each further chunk of a request that was refused already.
  if (socket.writableEnded) return;
  if (!socket.writable) return void socket.destroy();
  const [status, message] = brokenRequests[codeOf(error) ?? ''] ?? [400, 'This is not a valid HTTP request.'];
  const body = JSON.stringify(envelope(status, message));
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    'Connection: close',
    'Content-Type: application/json',
    `Content-Length: ${Buffer.byteLength(body)}`,
  ];
  socket.end(`${head.join('\r\n')}\r\n\r\n${body}`);
  void discardRest(socket);
}

/**
 * Sends bytes, because Fastify adds a charset to a string's content type, and some clients compare that exactly. A
 * Buffer or a stream is taken to be JSON already.
 */
export function sendJson(reply: FastifyReply, body: unknown): void {
  const isWritten = Buffer.isBuffer(body) || body instanceof Readable;
  reply.header('content-type', 'application/json');
  // Node sends text in one write with the headers. With a serializer set, Fastify adds no charset to the type.
  if (isWritten) sendBytes(reply, body);
  else sendBytes(reply.serializer(String), JSON.stringify(body));
}
