import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';
import { startChild } from '../processes.ts';
import type { Figure, Row } from '../row.ts';

const cloud = packagePath('scripts', 'cloud');

export const keystone: Row = {
  name: 'keystone',
  summary: 'A GET of a node with a cached token from a real Keystone, against one without sign-in. It needs root',
  async run(bench, scope) {
    const folder = scope.folder();
    const child = startChild(scope, join(folder, 'cloud.log'), cloud, ['up', folder, 'glance']);
    await child.until(async () => existsSync(join(folder, 'cloud.json')));
    // Only a process in the cloud's network reaches Keystone.
    const measure = [
      'net',
      folder,
      process.execPath,
      packagePath('.bench', 'keystone.js'),
      bench.small ? '100' : '5000',
    ];
    await bench.repeat(async () => JSON.parse((await run(cloud, measure)).stdout) as Figure[]);
  },
};
