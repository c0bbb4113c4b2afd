import { deployAll } from '../deploys.ts';
import { offerImage } from '../images.ts';
import type { Row } from '../row.ts';

const cases = [
  { machines: 1, mibs: 2048, how: 'direct' },
  { machines: 50, mibs: 16, how: 'direct' },
  { machines: 1, mibs: 512, how: 'iscsi' },
];

export const streams: Row = {
  name: 'streams',
  summary: 'The service while it fetches, hashes and sends images',
  async run(bench, scope) {
    for (const { machines, mibs, how } of cases) {
      const image = await offerImage(scope, bench.small ? mibs / 8 : mibs);
      const name = `${machines} × ${mibs} MiB, ${how}`;
      await bench.repeat(async (each) => {
        const { failures, downloads, peakMib, p99 } = await deployAll(each, image, machines, how);
        if (failures > 0) throw new Error(`${name}: ${failures} failed.`);
        return [
          { work: `${name}: downloads`, unit: '', wrought: downloads, target: { atMost: 1, absolute: true } },
          { work: `${name}: peak memory`, unit: 'MiB', wrought: peakMib },
          { work: `${name}: 99th percentile of GET`, unit: 'ms', wrought: p99.busy, other: p99.idle, against: 'idle' },
        ];
      });
    }
  },
};
