import { deployAll } from '../deploys.ts';
import { offerImage } from '../images.ts';
import type { Row } from '../row.ts';

export const fleet: Row = {
  name: 'fleet',
  summary: '1,000 simulated machines deployed at once, with an image of 2 MiB',
  async run(bench, scope) {
    const image = await offerImage(scope, 2);
    const count = bench.small ? 50 : 1000;
    await bench.repeat(async (each) => {
      const { failures, seconds, p99, cpuSeconds, peakMib } = await deployAll(each, image, count);
      return [
        { work: 'deploys that failed', unit: '', wrought: failures, target: { atMost: 0, absolute: true } },
        {
          work: '99th percentile of GET one node',
          unit: 'ms',
          wrought: p99.busy,
          other: p99.idle,
          against: 'idle',
          target: { atMost: 10 },
        },
        { work: 'all deployed', unit: 's', wrought: seconds },
        { work: "the service's CPU for each", unit: 'ms', wrought: (cpuSeconds * 1000) / count },
        { work: "the service's peak memory", unit: 'MiB', wrought: peakMib },
      ];
    });
  },
};
