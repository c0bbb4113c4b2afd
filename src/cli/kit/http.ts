// The client's `fetch`, over our own HTTP client. Node's fetch is slow to load, and can't be given a CA file.
import type { IncomingMessage } from 'node:http';
import { collect } from '../../base/collect.ts';
import { keepConnections, sendRequest } from '../../base/http-request.ts';
import type { Fetch, Reply } from '../../client/connection.ts';

export interface TlsOptions {
  ca?: Buffer;
  rejectUnauthorized: boolean;
}

function replyOf(response: IncomingMessage): Reply {
  const whole = (): Promise<Buffer> => collect(response, Infinity, '');
  function getReader(): ReturnType<NonNullable<Reply['body']>['getReader']> {
    const chunks: AsyncIterator<Buffer, undefined> = response[Symbol.asyncIterator]();
    return {
      read: () => chunks.next().then(({ done = false, value }) => ({ done, value })),
      cancel: async () => void response.destroy(),
    };
  }
  return {
    status: response.statusCode ?? 0,
    headers: { get: (name) => response.headers[name.toLowerCase()]?.toString() ?? null },
    body: { getReader },
    text: async () => (await whole()).toString(),
    arrayBuffer: async () => new Uint8Array(await whole()).buffer,
  };
}

export function lightFetch({ ca, rejectUnauthorized }: TlsOptions): Fetch {
  const route = { ca: rejectUnauthorized && ca, connectMs: 10_000, connections: keepConnections(5000) };
  return async (url, init) => {
    const headers = { 'User-Agent': 'wrought-cli', ...init.headers };
    return replyOf(await sendRequest(new URL(url), { ...route, ...init, headers, rules: 'any host' }));
  };
}
