// One HTTP request to an OpenStack service, and the errors that it can end in.
//
// Guarantees:
// - A redirect is never followed, so a token or a password goes only where the settings or the catalogue say.
// - No error holds a token, a password or a query.
import { readFileSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { collect } from '../base/collect.ts';
import { keepConnections, type RequestRoute, sendRequest } from '../base/http-request.ts';
import { isObject, parseJson } from '../base/json.ts';
import { redactText } from '../base/redact.ts';
import { Outage } from '../base/retry.ts';
import { clip, codeOf, messageOf } from '../base/text.ts';
import type { CallContext, Method, ServiceAccess, ServiceAnswer } from '../interfaces/openstack.ts';
import { OpenStackError } from '../model/openstack-error.ts';
import type { Connection } from '../model/settings/openstack.ts';

export interface Exchange extends CallContext {
  /** The service's name in errors, such as Glance. */
  service: string;
  method: Method;
  url: string;
  headers?: Record<string, string>;
  body?: string | Buffer | undefined;
  accept?: readonly number[] | undefined;
}

export interface Transport {
  open(exchange: Exchange): Promise<ServiceAnswer<Readable>>;
  json<Body>(exchange: Exchange): Promise<ServiceAnswer<Body>>;
  route: ServiceAccess['route'];
  close(): void;
}

const largestAnswer = 64 * 1024 * 1024;
/** 498 is how Swift limits a rate. */
export const isOutageStatus = (status: number): boolean =>
  [408, 429, 498].includes(status) || (status >= 500 && status !== 501);
const isTlsFault = (code: string): boolean => /CERT|SELF_SIGNED|UNABLE_TO_|^ERR_(SSL|TLS)_/.test(code);

function describe({ method, url, requestId }: Exchange, answer?: ServiceAnswer<unknown>): string {
  const theirs = answer?.headers['x-openstack-request-id'];
  const ids = [requestId && `request ${requestId}`, theirs && `its request ${clip(theirs, 80)}`].filter(Boolean);
  return `${method} ${url.split('?')[0]}${ids.length > 0 ? ` (${ids.join(', ')})` : ''}`;
}

/** The services wrap a fault in an object under a key of their own choice. Glance and Swift send HTML. */
export function faultIn(text: string): { message: string; type?: string } {
  const body = parseJson(text);
  const fault = [body, ...(isObject(body) ? Object.values(body) : [])].find(
    (each) => isObject(each) && typeof each.message === 'string',
  ) as { message: string; type?: string } | undefined;
  const words = (fault?.message ?? text).slice(0, 4096).replace(/<(title|h1)>[^<]*|<\/?[a-z][^<>]*>/gi, ' ');
  return { message: clip(words.replace(/\s+/g, ' ').trim(), 400), type: fault?.type };
}

export function createTransport(connection: Connection, where: string): Transport {
  const read = (name: 'cafile' | 'certfile' | 'keyfile'): string | undefined => {
    try {
      return connection[name] ? readFileSync(connection[name], 'utf8') : undefined;
    } catch (error) {
      throw new Error(`${where}${name} can't be read: ${messageOf(error)}.`);
    }
  };
  const cert = read('certfile');
  const route = {
    ca: connection.insecure ? false : read('cafile'),
    identity: cert === undefined ? undefined : { cert, key: read('keyfile') ?? cert },
    stallMs: Math.ceil(connection.timeout * 1000),
  } as const satisfies RequestRoute;
  // Shorter than servers keep an idle connection, so that none closes under a request.
  const connections = keepConnections(1000);

  function failureOf(error: unknown, exchange: Exchange): Error {
    exchange.signal.throwIfAborted();
    const code = codeOf(error) ?? messageOf(error);
    const call = describe(exchange);
    if (isTlsFault(code))
      return new Error(`TLS to ${exchange.service} failed: ${code}, for ${call}. Check ${where}cafile and certfile.`);
    const why = code === 'ETIMEDOUT' ? `did not answer within ${connection.timeout} s` : `can't be reached: ${code}`;
    return new Outage(`${exchange.service} ${why}, for ${call}.`);
  }

  function textOf(body: Readable, exchange: Exchange): Promise<string> {
    const tooLarge = new Error(`${exchange.service} sent more than 64 MiB for ${describe(exchange)}.`);
    return collect(body, largestAnswer, () => tooLarge).then(String, (error: unknown) => {
      throw error === tooLarge ? error : failureOf(error, exchange);
    });
  }

  async function open(exchange: Exchange): Promise<ServiceAnswer<Readable>> {
    const { service, method, url, body, signal, requestId } = exchange;
    const headers = {
      accept: 'application/json',
      ...(requestId && { 'x-openstack-request-id': requestId }),
      ...exchange.headers,
    };
    const request = { ...route, rules: 'any host', connections, method, headers, body, signal } as const;
    const response = await sendRequest(new URL(url), request).catch((error: unknown) => {
      throw failureOf(error, exchange);
    });
    const answer = {
      status: response.statusCode ?? 0,
      headers: Object.fromEntries(Object.entries(response.headers).map(([name, value]) => [name, value?.toString()])),
      body: response,
    };
    if (answer.status < 300 || exchange.accept?.includes(answer.status)) return answer;
    const fault = faultIn(await textOf(answer.body, exchange));
    const tokens = Object.entries(headers).flatMap(([name, value]) => (name.endsWith('-token') ? value : []));
    const said = redactText(fault.message, tokens).replace(/\.$/, '');
    const message = `${service} answered ${answer.status} to ${describe(exchange, answer)}${said && `: ${said}`}.`;
    throw isOutageStatus(answer.status) ? new Outage(message) : new OpenStackError(message, answer.status, fault.type);
  }

  return {
    open,
    async json<Body>(exchange: Exchange) {
      const answer = await open(exchange);
      const text = await textOf(answer.body, exchange);
      const body = parseJson(text);
      // Swift confirms some writes in HTML.
      if (body === undefined && text !== '' && answer.status === 200 && exchange.method === 'GET')
        throw new Error(`${exchange.service} sent no JSON for ${describe(exchange, answer)}. Is that the right URL?`);
      return { ...answer, body: body as Body };
    },
    route,
    close: () => connections.destroy(),
  };
}
