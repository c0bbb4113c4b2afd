import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';
import { serviceForTest } from '../support/service.ts';

const rules = packagePath('packaging/alerts.yml');

test('promtool accepts the alert rules, and they fire when they should', async () => {
  expect((await run('promtool', ['check', 'rules', rules])).stdout).toContain('SUCCESS');
  const { stdout } = await run('promtool', ['test', 'rules', packagePath('test/fixtures/alerts.test.yml')]);
  expect(stdout).toContain('SUCCESS');
});

test('the rules name only metrics that the service has', async () => {
  const metrics = await (await fetch(`${(await serviceForTest()).url}/metrics`)).text();
  const named = readFileSync(rules, 'utf8').match(/wrought_\w+/g) ?? [];
  expect(named.length).toBeGreaterThan(0);
  for (const name of named) expect(metrics).toContain(`# TYPE ${name} `);
});

test.skipIf(!existsSync('/usr/bin/systemd-analyze'))('systemd reads the unit, and rates it as hardened', async () => {
  const unit = packagePath('packaging/wrought.service');
  expect((await run('systemd-analyze', ['verify', unit])).stderr).not.toContain('wrought.service');
  const { stdout } = await run('systemd-analyze', ['security', '--offline=true', unit]);
  expect(Number(/exposure level for wrought.service: ([\d.]+)/.exec(stdout)?.[1])).toBeLessThan(2);
});
