// How every call reaches the service. It uses nothing that a browser lacks.

import { faultIn } from '../base/json.ts';
import { delay } from './pause.ts';

export interface Reply {
  status: number;
  headers: { get(name: string): string | null };
  body: { getReader(): { read(): Promise<{ done: boolean; value?: Uint8Array }>; cancel(): Promise<void> } } | null;
  text(): Promise<string>;
  arrayBuffer(): Promise<ArrayBuffer>;
}

/** The part of `fetch` that the client uses. */
export type Fetch = (
  url: string,
  init: { method: string; headers: Record<string, string>; body?: string; signal?: AbortSignal },
) => Promise<Reply>;

export interface ClientOptions {
  /** The service's address, such as http://127.0.0.1:6385. A `/v1` at its end is ignored. */
  url: string;
  /** An API token or an OIDC access token. A function is called before each request. */
  token?: string | (() => string | undefined | Promise<string | undefined>);
  username?: string;
  password?: string;
  /** Sent with every request. */
  headers?: Record<string, string>;
  fetch?: Fetch;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** The service carries out a POST once for each key. By default each call gets a new one. */
  idempotencyKey?: string;
}

export interface RequestOptions extends CallOptions {
  /** A list is joined by commas, and what is undefined is left out. */
  query?: Record<string, string | number | boolean | readonly string[] | undefined>;
  /** Sent as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  /** Error statuses to return as answers instead of throwing. */
  accept?: readonly number[];
}

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export interface Connection {
  url: string;
  /** Calls any route by its full path, at the newest version for `/v1`. An empty answer gives undefined. */
  request<T = unknown>(this: void, method: Method, path: string, options?: RequestOptions): Promise<T>;
  /** The same, for an answer that is not JSON. */
  send(this: void, method: Method, path: string, options?: RequestOptions): Promise<Reply>;
}

/** An error from the service, with its message. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  /** The HTTP status; 0 when no answer came. */
  readonly status: number;
  readonly requestId: string | null;
  /** Whether the service said that asking again later will help. */
  readonly passing: boolean;

  constructor(
    status: number,
    message: string,
    options: { requestId?: string | null; passing?: boolean; cause?: unknown } = {},
  ) {
    super(message, options);
    this.status = status;
    this.requestId = options.requestId ?? null;
    this.passing = options.passing ?? false;
  }
}

/** Not randomUUID(), which browsers offer only to pages on https or localhost. */
export const newIdempotencyKey = (): string =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');

/** The pauses before a POST whose answer was lost is sent again. They outlast a restart of the service. */
const resendMs = [100, 400, 1000, 2000, 4000, 4000];

/** Whether the error shows that no connection was made, so that nothing can have reached the service. */
function neverSent(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code, syscall } = error as { code?: unknown; syscall?: unknown };
  if (syscall === 'connect' || syscall === 'getaddrinfo') return true;
  return (
    /^ECONNREFUSED$|CONNECT_TIMEOUT|CERT|SIGNATURE|^EPROTO$|^ERR_(SSL|TLS|INVALID)/.test(String(code)) ||
    neverSent(error.cause)
  );
}

/** A proxy answers 502 or 504 when it loses the service's answer. */
const isUnanswered = ({ status }: ApiError): boolean => [0, 502, 504].includes(status);

/** A template for paths, which escapes each value: path`/v1/nodes/${name}`. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  // URL parsing drops these segments, even when escaped, so the request would reach another record.
  const odd = values.find((value) => /^\.{0,2}$/.test(value));
  if (odd !== undefined) throw new ApiError(400, `"${odd}" cannot stand in an address. Give a name or a UUID.`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause ? reasonOf(error.cause) : error.message || ('code' in error ? String(error.code) : error.name);
}

async function authorization({ token, username, password = '' }: ClientOptions): Promise<Record<string, string>> {
  const bearer = typeof token === 'function' ? await token() : token;
  if (bearer) return { authorization: `Bearer ${bearer}` };
  if (username === undefined) return {};
  const bytes = new TextEncoder().encode(`${username}:${password}`);
  return { authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

function searchOf(query: RequestOptions['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${encodeURIComponent(String(value))}`,
  );
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

export function openConnection(options: ClientOptions): Connection {
  const url = options.url.replace(/(\/v1)?\/*$/, '');
  const transport: Fetch = options.fetch ?? ((target, init) => fetch(target, init));

  async function reaching<T>(signal: AbortSignal | undefined, work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (cause) {
      signal?.throwIfAborted();
      throw new ApiError(0, `Could not reach the service at ${url}: ${reasonOf(cause)}.`, { cause });
    }
  }

  async function send(method: Method, route: string, given: RequestOptions = {}): Promise<Reply> {
    const { query, signal } = given;
    const body = given.body === undefined ? undefined : JSON.stringify(given.body);
    const headers = {
      ...(route.startsWith('/v1') && { 'x-openstack-ironic-api-version': 'latest' }),
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...(method === 'POST' && { 'idempotency-key': JSON.stringify(given.idempotencyKey ?? newIdempotencyKey()) }),
      ...(await authorization(options)),
      ...options.headers,
      ...given.headers,
    };
    const reply = await reaching(signal, transport(url + route + searchOf(query), { method, headers, body, signal }));
    if (reply.status < 300 || given.accept?.includes(reply.status)) return reply;
    const fault = faultIn(await reaching(signal, reply.text()));
    throw new ApiError(reply.status, fault ?? `${url} answered ${reply.status}, and not as Wrought would.`, {
      requestId: reply.headers.get('x-openstack-request-id'),
      passing: reply.headers.get('retry-after') !== null,
    });
  }

  async function textOf(method: Method, route: string, given: RequestOptions): Promise<string> {
    return reaching(given.signal, (await send(method, route, given)).text());
  }

  /** If the answer is lost, resends the request with the same idempotency key, so the caller need not retry. */
  async function post(route: string, given: RequestOptions): Promise<string> {
    const keyed = { ...given, idempotencyKey: given.idempotencyKey ?? newIdempotencyKey() };
    for (let attempt = 0; ; attempt++) {
      try {
        return await textOf('POST', route, keyed);
      } catch (cause) {
        if (!(cause instanceof ApiError)) throw cause;
        const unknown =
          attempt === 0
            ? isUnanswered(cause) && !neverSent(cause)
            : isUnanswered(cause) || cause.status === 503 || (cause.status === 409 && cause.passing);
        if (!unknown) throw cause;
        const ms = resendMs[attempt];
        if (ms === undefined) {
          const message = `${cause.message} The request may have been carried out. Look before you repeat it.`;
          throw new ApiError(cause.status, message, { requestId: cause.requestId, cause });
        }
        await delay(ms, given.signal);
      }
    }
  }

  async function request<T>(method: Method, route: string, given: RequestOptions = {}): Promise<T> {
    const text = await (method === 'POST' ? post(route, given) : textOf(method, route, given));
    try {
      return (text === '' ? undefined : JSON.parse(text)) as T;
    } catch (cause) {
      throw new ApiError(0, `${url} did not answer in JSON. Check that it is Wrought's address.`, { cause });
    }
  }

  return { url, request, send };
}
