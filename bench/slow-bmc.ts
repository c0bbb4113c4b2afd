// A recorded BMC that takes its time, and counts what it is asked.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gunzipSync } from 'node:zlib';
import { sleep } from '../src/base/clock.ts';
import { sharedPath } from '../test/support/shared.ts';
import type { Scope } from './row.ts';

type Replays = { startReplay(file: string): Promise<{ url: string; close(): Promise<void> }> };
type Recording = Record<string, { Members?: { '@odata.id': string }[] }>;

export interface SlowBmc {
  url: string;
  traffic: { delayMs: number; requests: number; atOnce: number; mostAtOnce: number };
}

/** A collection with its members in place of the links to them; undefined for anything else. */
function expanded(recording: Recording, path: string): string | undefined {
  const read = (link: string) => recording[link.replace(/\/*(\?.*)?$/, '')];
  const Members = read(path)?.Members?.map((member) => read(member['@odata.id']) ?? member);
  return Members && JSON.stringify({ ...read(path), Members });
}

/** The replay ignores `$expand`, which most of the real BMCs offer. With `expands`, it is honoured. */
export async function startSlowBmc(scope: Scope, file: string, expands: boolean): Promise<SlowBmc> {
  const replays = (await import(sharedPath('redfish', 'replay.mjs'))) as Replays;
  const replay = await replays.startReplay(sharedPath('redfish', file));
  const recording = (
    expands ? JSON.parse(String(gunzipSync(readFileSync(sharedPath('redfish', file))))) : {}
  ) as Recording;
  const traffic = { delayMs: 0, requests: 0, atOnce: 0, mostAtOnce: 0 };
  const server = createServer(async (request, response) => {
    const { method, headers, url = '' } = request;
    traffic.requests++;
    traffic.mostAtOnce = Math.max(traffic.mostAtOnce, ++traffic.atOnce);
    await sleep(traffic.delayMs);
    traffic.atOnce--;
    const whole = url.includes('$expand') && expanded(recording, url);
    if (whole) return void response.writeHead(200, { 'content-type': 'application/json' }).end(whole);
    const passed = forward(replay.url + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    request.pipe(passed.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => replay.close());
  scope.defer(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, traffic };
}
