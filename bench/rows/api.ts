// The peer's own script of scenarios, unchanged; then the memory that it leaves, and a restart on its data.
import { run } from '../../src/base/spawn.ts';
import { sharedPath } from '../../test/support/shared.ts';
import { pssMib } from '../processes.ts';
import { type Bench, type Figure, type Row, type Scope, withScope } from '../row.ts';
import { type Service, startPeer, startWrought } from '../services.ts';

type Scenarios = Record<string, { per_second: number; retries: number; errors: number; cpu_ms_per_op: number }>;

/** One service at a time, so that neither's chores are on the other's bill. */
const exercise = (bench: Bench, start: (scope: Scope) => Promise<Service>) =>
  withScope(async (scope) => {
    const service = await start(scope);
    const sizes = bench.small ? ['--nodes', '64', '--seconds', '0.5'] : ['--nodes', '1000', '--seconds', '3'];
    const script = [sharedPath('peer', 'api-bench.mjs'), service.url, '--pid', String(service.pid()), '--json'];
    const { stdout } = await run(process.execPath, [...script, ...sizes]);
    const scenarios = (JSON.parse(stdout) as { runs: [{ results: Scenarios }] }).runs[0].results;
    const memory = pssMib(service.pid());
    await service.stop();
    const faults = Object.values(scenarios).reduce((sum, { retries, errors }) => sum + retries + errors, 0);
    return { scenarios, faults, memory, start: await service.start() };
  });

export const api: Row = {
  name: 'api',
  summary: 'The API with 1,000 nodes and 16 clients, the memory after that, and a restart',
  peer: 'compared',
  run: (bench) =>
    bench.repeat(async () => {
      const ours = await exercise(bench, startWrought);
      const peer = bench.withPeer ? await exercise(bench, (scope) => startPeer(bench, scope)) : undefined;
      const scenarios = Object.entries(ours.scenarios);
      const both = (key: 'faults' | 'memory' | 'start') => ({ wrought: ours[key], other: peer?.[key] });
      return [
        ...scenarios.map(
          ([name, { per_second }]): Figure => ({
            work: name,
            unit: 'a second',
            wrought: per_second,
            other: peer?.scenarios[name]?.per_second,
            target: { atLeast: name.startsWith('list') ? 10 : 20 },
          }),
        ),
        { work: 'retries and errors', unit: '', ...both('faults'), target: { atMost: 0, absolute: true } },
        { work: 'start to first answer', unit: 's', ...both('start'), target: { atMost: 1 / 4 } },
        { work: 'memory (PSS)', unit: 'MiB', ...both('memory'), target: { atMost: 1 / 3 } },
        ...scenarios.map(([name, { cpu_ms_per_op }]) => ({
          work: `CPU for each: ${name}`,
          unit: 'ms',
          wrought: cpu_ms_per_op,
          other: peer?.scenarios[name]?.cpu_ms_per_op,
        })),
      ];
    }),
};
