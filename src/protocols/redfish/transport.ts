// HTTP to one BMC, which is not trusted.
//
// Guarantees:
// - Every answer has a size limit and a time limit.
// - No link or redirect is followed to another origin.
import type { IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { unzip } from 'node:zlib';
import { spareTime } from '../../base/background.ts';
import { withDeadline } from '../../base/clock.ts';
import { collect } from '../../base/collect.ts';
import { type HttpAnswer, keepConnections, sendRequest } from '../../base/http-request.ts';
import { type JsonObject, parseJson } from '../../base/json.ts';
import type { Exchange, OnExchange } from '../../base/recording.ts';
import { clip, codeOf, formatBytes } from '../../base/text.ts';
import type { Turns } from '../turns.ts';
import { createConnector, type Place } from './connect.ts';
import { RedfishError } from './errors.ts';
import { refusals } from './quirks.ts';

/** A body that is too large to hold in memory. */
export interface Upload {
  type: string;
  length: number;
  chunks(): AsyncIterable<Buffer>;
}

export interface Request {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  headers?: Record<string, string>;
  body?: JsonObject;
  upload?: Upload;
  timeoutMs?: number;
  /** An error that is the answer to this GET, so that it is not asked again. */
  isFinal?: (error: unknown) => boolean;
  /** Runs when the request's turn has come, just before it is sent. */
  before?: () => Promise<void>;
}

export type RedfishAnswer = HttpAnswer;

export interface Transport {
  send(request: Request, signal: AbortSignal): Promise<RedfishAnswer>;
  close(): void;
}

export interface TransportOptions {
  turns: Turns;
  connectMs: number;
  readMs: number;
  observe(seconds: number, ok: boolean): void;
  onExchange?: OnExchange;
}

const largestAnswer = 8 * 1024 * 1024;
const mostRedirects = 5;
const idleConnectionMs = 2000;

async function readAnswer(response: IncomingMessage, url: URL): Promise<RedfishAnswer> {
  const bad = (what: string): RedfishError =>
    new RedfishError('bad-answer', `The answer of the BMC at ${url.origin} for ${url.pathname} ${what}.`);
  const tooLarge = `is larger than ${formatBytes(largestAnswer)}`;
  let bytes = await collect(response, largestAnswer, () => bad(tooLarge));
  if (bytes.length > 0 && /gzip|deflate/i.test(response.headers['content-encoding'] ?? '')) {
    bytes = await promisify(unzip)(bytes, { maxOutputLength: largestAnswer }).catch((error: unknown) => {
      throw bad(codeOf(error) === 'ERR_BUFFER_TOO_LARGE' ? tooLarge : 'cannot be unpacked');
    });
  }
  const text = bytes.toString('utf8');
  return {
    status: response.statusCode ?? 0,
    headers: response.headers,
    text,
    json: parseJson(text.replace(/^\uFEFF/, '')),
  };
}

function wireFailure(url: URL, error: unknown): RedfishError {
  if (error instanceof RedfishError) return error;
  const code = codeOf(error) ?? '';
  const hint = url.protocol === 'http:' ? ' If this port speaks TLS, its address must begin with https://.' : '';
  return code.startsWith('HPE_')
    ? new RedfishError('not-redfish', `The answer from ${url.origin} is not HTTP.${hint}`)
    : new RedfishError('dropped', `The BMC at ${url.origin} dropped the connection.${hint}`);
}

function exchangeOf({ method, body }: Request, url: URL, answer: RedfishAnswer | undefined): Exchange {
  const sent = { method, path: url.pathname + url.search, body };
  if (!answer) return { ...sent, status: 0 };
  const headers = Object.entries(answer.headers).filter(([name]) =>
    /^(allow|etag|location|retry-after|x-auth-token)$/.test(name),
  );
  return {
    ...sent,
    status: answer.status,
    headers: Object.fromEntries(headers.map(([name, value]) => [name, String(value)])),
    answer: answer.json ?? (clip(answer.text, 2000) || undefined),
  };
}

export function createTransport(place: Place, options: TransportOptions): Transport {
  const { origin } = place;
  const connect = createConnector(place, options.connectMs);
  // BMCs drop idle connections without warning. A read can be repeated then, but a write gets a new connection.
  const reads = keepConnections(idleConnectionMs);
  // A compressed answer can weaken the ETag, which the BMC then refuses.
  let askUncompressed = true;

  function resolve(link: string, base: string | URL): URL {
    const url = URL.canParse(link, String(base)) ? new URL(link, base) : undefined;
    if (url?.origin === origin) return url;
    const where = url ? clip(`${url.protocol}//${url.host}`, 200) : 'an address that cannot be read';
    throw new RedfishError(
      'other-origin',
      `The BMC at ${origin} points to ${where}. Credentials never go to another origin.`,
    );
  }

  /** The time for the answer begins once the connection is there. */
  function exchange(request: Request, url: URL, signal: AbortSignal, onConnect: () => void): Promise<RedfishAnswer> {
    const { method, body, upload } = request;
    return sendRequest(url, {
      method,
      headers: {
        Accept: 'application/json',
        'OData-Version': '4.0',
        'Accept-Encoding': askUncompressed ? 'identity' : undefined,
        // A user and password in the BMC's own link are ignored.
        Authorization: undefined,
        ...(upload && { 'Content-Type': upload.type, 'Content-Length': upload.length }),
        ...request.headers,
      },
      ...(upload ? { body: upload.chunks() } : { json: body }),
      connect: () => connect(signal).finally(onConnect),
      connections: method === 'GET' ? reads : undefined,
      signal,
    })
      .then((response) => readAnswer(response, url))
      .catch((error: unknown) => Promise.reject(wireFailure(url, error)));
  }

  function sendOnce(request: Request, url: URL, signal: AbortSignal): Promise<RedfishAnswer> {
    const timeoutMs = request.timeoutMs ?? options.readMs;
    const late = (): Error =>
      new RedfishError(
        'timeout',
        `The BMC at ${origin} did not answer ${request.method} ${url.pathname} within ${timeoutMs / 1000} s.`,
      );
    return options.turns(
      origin,
      async () => {
        await request.before?.();
        const started = performance.now();
        let answer: RedfishAnswer | undefined;
        try {
          answer = await withDeadline(timeoutMs, signal, late, (limited, restart) =>
            exchange(request, url, limited, restart),
          );
          return answer;
        } finally {
          if (!signal.aborted) {
            options.observe((performance.now() - started) / 1000, answer !== undefined && answer.status < 400);
            options.onExchange?.(exchangeOf(request, url, answer));
          }
        }
      },
      signal,
    );
  }

  async function send(request: Request, signal: AbortSignal): Promise<RedfishAnswer> {
    let url = resolve(request.path, origin);
    for (let hop = 0; hop <= mostRedirects; hop++) {
      const askedUncompressed = askUncompressed;
      const answer = await sendOnce(request, url, signal);
      await spareTime();
      const { status, headers } = answer;
      if ([301, 302, 307, 308].includes(status) && headers.location) url = resolve(headers.location, url);
      else if (askedUncompressed && refusals.uncompressed(answer)) askUncompressed = false;
      else return answer;
    }
    throw new RedfishError(
      'bad-answer',
      `The BMC at ${origin} redirects ${url.pathname} more than ${mostRedirects} times.`,
    );
  }

  return { send, close: () => reads.destroy() };
}
