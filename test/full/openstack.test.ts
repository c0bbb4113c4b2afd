// Runs test/full/cloud against a real Keystone and Glance. Those tests need a network of their own, and so a run of their own.
import { expect, it } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';

const isRoot = process.getuid?.() === 0;
if (!isRoot) console.warn('Skipped: scripts/cloud runs OpenStack in a chroot, which needs root.');

it.skipIf(!isRoot)('the tests with Keystone and Glance pass', async () => {
  const options = { accept: [0, 1], env: { NO_COLOR: '1' } };
  const { stdout, stderr } = await run(packagePath('scripts', 'cloud'), ['test', 'glance'], options);
  expect(stdout, stdout + stderr).toMatch(/^[1-9]\d* passed, 0 failed/m);
});
