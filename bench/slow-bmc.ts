// BMCs that take their time, and count what they are asked: the recordings of real ones if they are there, else the lab's.
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gunzipSync } from 'node:zlib';
import { sleep } from '../src/base/clock.ts';
import type { JsonObject } from '../src/base/json.ts';
import { startLab } from '../src/lab/index.ts';
import { sharedPath } from '../test/support/shared.ts';
import type { Scope } from './row.ts';

type Replays = { startReplay(file: string): Promise<{ url: string; close(): Promise<void> }> };
type Recording = Record<string, { Members?: { '@odata.id': string }[] }>;
type Contents = { machines: Record<string, { systems: { path: string; reset_types: unknown }[] }> };

export interface SlowBmc {
  name: string;
  driverInfo: JsonObject;
  traffic: { delayMs: number; requests: number; atOnce: number; mostAtOnce: number };
}

export const hasRecordings = existsSync(sharedPath('redfish'));

/** A collection with its members in place of the links to them; undefined for anything else. */
function expanded(recording: Recording, path: string): string | undefined {
  const read = (link: string) => recording[link.replace(/\/*(\?.*)?$/, '')];
  const Members = read(path)?.Members?.map((member) => read(member['@odata.id']) ?? member);
  return Members && JSON.stringify({ ...read(path), Members });
}

/** Stands in front of the BMC in `driverInfo`, and answers `$expand` from `recording`. */
async function slowDown(
  scope: Scope,
  name: string,
  driverInfo: JsonObject,
  recording: Recording = {},
): Promise<SlowBmc> {
  const traffic = { delayMs: 0, requests: 0, atOnce: 0, mostAtOnce: 0 };
  const server = createServer(async (request, response) => {
    const { method, headers, url = '' } = request;
    traffic.requests++;
    traffic.mostAtOnce = Math.max(traffic.mostAtOnce, ++traffic.atOnce);
    await sleep(traffic.delayMs);
    traffic.atOnce--;
    const whole = url.includes('$expand') && expanded(recording, url);
    if (whole) return void response.writeHead(200, { 'content-type': 'application/json' }).end(whole);
    const passed = forward((driverInfo.redfish_address as string) + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    request.pipe(passed.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => server.close().closeAllConnections());
  const redfish_address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { name, driverInfo: { ...driverInfo, redfish_address }, traffic };
}

/** A replay ignores `$expand`, which most of the real BMCs offer. With `expands`, it is honoured. */
export async function startSlowBmcs(scope: Scope, expands: boolean): Promise<SlowBmc[]> {
  if (!hasRecordings) {
    const lab = await startLab({ dir: scope.folder(), machines: 4 });
    scope.defer(() => lab.close());
    return Promise.all(lab.machines.map(({ node }) => slowDown(scope, node.name, node.driver_info)));
  }
  const replays = (await import(sharedPath('redfish', 'replay.mjs'))) as Replays;
  const { machines } = JSON.parse(readFileSync(sharedPath('redfish', 'expected.json'), 'utf8')) as Contents;
  return Promise.all(
    Object.entries(machines).map(async ([file, { systems }]) => {
      const path = sharedPath('redfish', file);
      const replay = await replays.startReplay(path);
      scope.defer(() => replay.close());
      const driverInfo = {
        redfish_address: replay.url,
        redfish_system_id: systems.find((system) => system.reset_types)?.path ?? null,
        redfish_username: 'root',
        redfish_password: 'recorded',
      };
      const recording = expands ? (JSON.parse(String(gunzipSync(readFileSync(path)))) as Recording) : {};
      return slowDown(scope, file.replace('.json.gz', ''), driverInfo, recording);
    }),
  );
}
