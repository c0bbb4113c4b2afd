// A client that costs less than the service that it measures, which fetch() does not.
import { Agent, request } from 'node:http';
import { sleep } from '../src/base/clock.ts';
import { createLimiter } from '../src/base/limiter.ts';
import { ApiRefused } from '../src/lab/operator.ts';
import { secondsOf } from './row.ts';
import type { Service } from './services.ts';

// Idle connections are closed before a server would close them, so none is closed just as it is used again.
const agent = new Agent({ keepAlive: true, timeout: 2000 });
const headers = { 'content-type': 'application/json', 'x-openstack-ironic-api-version': 'latest' };

/** Yields the answer's bytes, and throws unless it is a success. */
export function send(method: string, url: string, body?: object, token?: string): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    request(url, { method, agent, headers: token ? { ...headers, 'x-auth-token': token } : headers }, (answer) => {
      const status = answer.statusCode ?? 500;
      const chunks: Buffer[] = [];
      answer.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
      answer.on('end', () => {
        const bytes = Buffer.concat(chunks);
        if (status < 300) resolve(bytes);
        else reject(new ApiRefused(status, `${method} ${url}: ${bytes.toString()}`));
      });
    })
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

/** Every page of a list, such as `ports`. */
export async function listAll<T>({ url }: Service, kind: string, query: string): Promise<T[]> {
  const all: T[] = [];
  for (let next: string | undefined = `${url}/v1/${kind}?${query}`; next; ) {
    const page = JSON.parse(String(await send('GET', next))) as Record<string, T[]> & { next?: string };
    all.push(...(page[kind] as T[]));
    next = page.next;
  }
  return all;
}

export const listNodes = <T>(service: Service, query: string): Promise<T[]> => listAll(service, 'nodes', query);

/** With 16 clients. */
export function forEach<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const clients = createLimiter(16);
  return Promise.all(items.map((item) => clients.run(() => work(item))));
}

/** The 99th percentile, in ms, of a GET that is sent every 10 ms for as long as `work` lasts, answered or not. */
export async function p99During(url: string, work: () => Promise<unknown>): Promise<number> {
  const timings: Promise<number>[] = [];
  const timer = setInterval(() => timings.push(secondsOf(() => send('GET', url)).catch(() => Infinity)), 10);
  await Promise.all([work(), sleep(20)]).finally(() => clearInterval(timer));
  const sorted = (await Promise.all(timings)).sort((a, b) => a - b);
  return (sorted[Math.ceil(sorted.length * 0.99) - 1] as number) * 1000;
}
