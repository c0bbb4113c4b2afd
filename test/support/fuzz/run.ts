import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from 'undici';
import { expect, onTestFinished } from 'vitest';
import type { Route } from '../../../src/api/kit/route.ts';
import { routes } from '../../../src/api/routes.ts';
import { clip } from '../../../src/base/text.ts';
import { interfaceKinds } from '../../../src/model/node.ts';
import { createDice } from '../differential/dice.ts';
import { imageForTest } from '../lab.ts';
import { nameOf, plantRecords, type Records, storeOf } from '../samples.ts';
import { serviceForTest } from '../service.ts';
import { echoedSecret, hiddenSecret, requestFor } from './requests.ts';

/** With nothing but fakes, no made-up request can make the service contact anything. */
const onlyFakes = {
  enabled_hardware_types: 'fake-hardware',
  ...Object.fromEntries(
    interfaceKinds.map((kind) => [`enabled_${kind}_interfaces`, /network|storage/.test(kind) ? 'noop' : 'fake']),
  ),
};

const states = ['enroll', 'manageable', 'manageable', 'available', 'active', 'clean failed', 'deploy failed'] as const;

function faultIn(path: string, status: number, text: string, type: unknown): string | undefined {
  if (status >= 500) return 'a server error';
  const mayEcho = status < 300 && !/\/(history|events)/.test(path);
  if (text.includes(hiddenSecret) || (!mayEcho && text.includes(echoedSecret))) return 'a secret';
  if (status < 300 && type !== 'application/json') return undefined;
  try {
    const answer = JSON.parse(text || '{}');
    return status < 400 || JSON.parse(answer.error_message).faultstring ? undefined : 'no message';
  } catch {
    return 'no JSON';
  }
}

/** Each round tries every route on new records, those with a body more often. */
export async function expectToSurviveFuzz({
  seed,
  rounds,
  database,
}: {
  seed: number;
  rounds: number;
  database?: string;
}) {
  const service = await serviceForTest({ database, set: { ...onlyFakes, log_level: 'debug' } });
  const store = await storeOf(service, database);
  const client = new Client(service.url);
  onTestFinished(() => Promise.all([store.close(), client.close()]).then(() => {}));
  const { url } = await imageForTest();
  const faults = new Map<string, string>();
  const counts = { requests: 0, accepted: 0 };

  async function send(name: string, request: ReturnType<typeof requestFor>): Promise<number> {
    const answer = await client.request(request).catch((cause) => {
      throw new Error(`No answer to ${clip(JSON.stringify(request), 900)}`, { cause });
    });
    const text = await answer.body.text();
    const fault = faultIn(request.path, answer.statusCode, text, answer.headers['content-type']);
    const report = `${clip(JSON.stringify(request), 900)} -> ${answer.statusCode} ${clip(text, 300)}`;
    if (fault) faults.set(`${fault} from ${name}`, report);
    counts.requests++;
    if (answer.statusCode < 300) counts.accepted++;
    return answer.statusCode;
  }

  const isRich = (route: Route) => /^(POST|PATCH) (?!.*vendor)|provision$/.test(nameOf(route));
  const deck = routes.flatMap((route) => Array<Route>(isRich(route) ? 8 : 1).fill(route));
  for (let round = 0; round < rounds; round++) {
    const dice = createDice(seed + round);
    const shuffled = deck.map((route) => ({ route, rank: dice.below(2 ** 30) })).sort((a, b) => a.rank - b.rank);
    let records: Records | undefined;
    for (const [index, { route }] of shuffled.entries()) {
      if (!records || index % 50 === 0) {
        const { node } = (records = await plantRecords(store, { owner: null, lessee: null }));
        const provision_state = dice.pick(states);
        await store.transaction((tx) => tx.nodes.update(node, { provision_state }));
        // So that every route has a secret that it could leak.
        const body = JSON.stringify([{ op: 'add', path: '/driver_info/redfish_password', value: hiddenSecret }]);
        expect(await send('planting', { method: 'PATCH', path: `/v1/nodes/${node}`, headers: {}, body })).toBe(200);
      }
      await send(nameOf(route), requestFor(route, { dice, records, url }));
    }
  }

  // Whatever got in must come out again.
  const lists = routes.filter(
    ({ method, path, status }) => method === 'POST' && status === 201 && /^\/v1\/[^:]+$/.test(path),
  );
  for (const { path } of lists) {
    const query = path.endsWith('allocations') ? '' : '?detail=true';
    const headers = { 'x-openstack-ironic-api-version': 'latest' };
    expect(await send(path, { method: 'GET', path: path + query, headers, body: undefined }), path).toBe(200);
  }

  const lines = service.log().split('\n');
  const logged = lines.filter(
    (line) => /"level":"error"|TypeError/.test(line) || /(hidden|echoed)-\w+-secret/.test(line),
  );
  expect({ faults: Object.fromEntries(faults), logged: logged.slice(0, 10) }).toEqual({ faults: {}, logged: [] });
  const files = readdirSync(service.dataDir, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  const kept = files.map((file) => readFileSync(join(file.parentPath, file.name), 'latin1')).join();
  expect(kept.match(/.{0,80}(hidden|echoed)-\w+-secret/s)?.[0]).toBeUndefined();
  expect(counts.accepted).toBeGreaterThan(counts.requests / 5);
  return counts;
}
