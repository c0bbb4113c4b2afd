// A client that costs less than the service that it measures, which fetch() does not.
import { Agent, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { sleep } from '../src/base/clock.ts';
import { createLimiter } from '../src/base/limiter.ts';
import { secondsOf } from './row.ts';
import type { Service } from './services.ts';

const agent = new Agent({ keepAlive: true });
const headers = { 'content-type': 'application/json', 'x-openstack-ironic-api-version': 'latest' };

/** Yields the answer's bytes, and throws unless it is a success. */
export function send(method: string, url: string, body?: object): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    request(url, { method, agent, headers }, (answer) => {
      const failed = (bytes: Buffer): void => reject(new Error(`${method} ${url}: ${bytes.toString()}`));
      buffer(answer).then((answer.statusCode ?? 500) < 300 ? resolve : failed, reject);
    })
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

/** Every page of a list of nodes. */
export async function listNodes<T>({ url }: Service, query: string): Promise<T[]> {
  const all: T[] = [];
  for (let next: string | undefined = `${url}/v1/nodes?${query}`; next; ) {
    const page = JSON.parse(String(await send('GET', next))) as { nodes: T[]; next?: string };
    all.push(...page.nodes);
    next = page.next;
  }
  return all;
}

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
