// openstacksdk and the `baremetal` command, unmodified, each on every resource.
import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';
import { lacksPeer, peerCommand } from '../support/peer.ts';
import { folderForTest, serviceForTest, wrought } from '../support/service.ts';

test.skipIf(lacksPeer()).for(['sdk.py', 'cli.py'])('%s', async (script) => {
  const service = await serviceForTest({ set: { auth_strategy: 'token' } });
  const token = (await wrought(['token', 'create', '--role', 'admin', ...service.dataFlags])).stdout.trim();
  const cwd = folderForTest();
  cpSync(packagePath('test', 'full', 'clients'), cwd, { recursive: true });

  const env = { OS_AUTH_TYPE: 'admin_token', OS_ENDPOINT: service.url, OS_TOKEN: token };
  const { status, stdout, stderr } = await run(peerCommand, ['run', 'python3', script], { cwd, env, accept: [0, 1] });
  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: 'done\n' });
});
