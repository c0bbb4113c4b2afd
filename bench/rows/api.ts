// The API's scenarios; then the memory that they leave, and a restart on their data.
import { runScenarios } from '../api-scenarios.ts';
import { pssMib } from '../processes.ts';
import { type Bench, type Figure, type Row, type Scope, withScope } from '../row.ts';
import { type Service, startPeer, startWrought } from '../services.ts';

/** One service at a time, so that neither's chores are on the other's bill. */
const exercise = (bench: Bench, start: (scope: Scope) => Promise<Service>) =>
  withScope(async (scope) => {
    const service = await start(scope);
    const sizes = bench.small ? { nodes: 64, seconds: 0.5 } : { nodes: 1000, seconds: 3 };
    const { timings, faults } = await runScenarios(service, sizes);
    const memory = pssMib(service.pid());
    await service.stop();
    return { timings, faults, memory, start: await service.start() };
  });

export const api: Row = {
  name: 'api',
  summary: 'The API with 1,000 nodes and 16 clients, the memory after that, and a restart',
  peer: 'compared',
  run: (bench) =>
    bench.repeat(async () => {
      const ours = await exercise(bench, startWrought);
      const peer = bench.withPeer ? await exercise(bench, (scope) => startPeer(bench, scope)) : undefined;
      const scenarios = [...ours.timings];
      const both = (key: 'faults' | 'memory' | 'start') => ({ wrought: ours[key], other: peer?.[key] });
      return [
        ...scenarios.map(
          ([name, { perSecond }]): Figure => ({
            work: name,
            unit: 'a second',
            wrought: perSecond,
            other: peer?.timings.get(name)?.perSecond,
            target: { atLeast: name.startsWith('list') ? 10 : 20 },
          }),
        ),
        { work: 'retries and errors', unit: '', ...both('faults'), target: { atMost: 0, absolute: true } },
        { work: 'start to first answer', unit: 's', ...both('start'), target: { atMost: 1 / 4 } },
        { work: 'memory (PSS)', unit: 'MiB', ...both('memory'), target: { atMost: 1 / 3 } },
        ...scenarios.map(([name, { cpuMsEach }]) => ({
          work: `CPU for each: ${name}`,
          unit: 'ms',
          wrought: cpuMsEach,
          other: peer?.timings.get(name)?.cpuMsEach,
        })),
      ];
    }),
};
