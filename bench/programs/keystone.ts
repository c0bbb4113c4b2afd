// Measures the row `keystone` inside the cloud's network, and prints its figures. Its argument is a round's requests.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { forEach, send } from '../client.ts';
import { cpuSeconds } from '../processes.ts';
import { type Figure, type Scope, secondsOf, withScope } from '../row.ts';
import { startWrought } from '../services.ts';
import { median } from '../table.ts';

const requests = Array.from({ length: Number(process.argv[2]) });
const [warmUps, rounds] = [2, 7];

async function measure(scope: Scope): Promise<Figure[]> {
  const flags = readFileSync(join(process.env.WROUGHT_CLOUD ?? '', 'seat.flags'), 'utf8');
  const seat = Object.fromEntries(
    [...flags.matchAll(/--set=(.+?)=(.*)/g)].map(([, name = '', value = '']) => [name, value]),
  );
  // `local` lets the benchmark see that the service is up. A request with a token goes to Keystone all the same.
  const sets = [{ ...seat, auth_strategy: 'local,keystone' }, { auth_strategy: 'noauth' }];
  const sides = [];
  for (const set of sets) {
    const service = await startWrought(scope, { set });
    const { url } = service;
    const signIn = { username: 'ironic', password: 'password' };
    const answer = set === sets[0] ? String(await send('POST', `${url}/wrought/v1/sign-in/keystone`, signIn)) : '{}';
    const { token } = JSON.parse(answer) as { token?: string };
    await send('POST', `${url}/v1/nodes`, { name: 'one', driver: 'fake-hardware' });
    sides.push({ url, pid: service.pid(), token, cpu: [] as number[], time: [] as number[] });
  }
  // The sides take turns, so that a busy moment hits both.
  for (let round = -warmUps; round < rounds; round++) {
    for (const { url, pid, token, cpu, time } of sides) {
      const before = cpuSeconds(pid);
      const took = await secondsOf(() => forEach(requests, () => send('GET', `${url}/v1/nodes/one`, undefined, token)));
      if (round < 0) continue;
      cpu.push(((cpuSeconds(pid) - before) * 1000) / requests.length);
      time.push((took * 1000) / requests.length);
    }
  }
  const [signedIn, open] = sides;
  const figureOf = (work: string, key: 'cpu' | 'time'): Figure => ({
    work,
    unit: 'ms',
    wrought: median(signedIn?.[key] ?? []),
    other: median(open?.[key] ?? []),
    against: 'without sign-in',
    target: { atMost: 1.2 },
  });
  return [figureOf('CPU for each GET', 'cpu'), figureOf('time for each GET, with 16 clients', 'time')];
}

console.log(JSON.stringify(await withScope(measure)));
process.exit();
