// The package as a user installs it, outside the checkout. The git URL gives what is committed.

import { spawn } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';
import { freePort } from '../support/ports.ts';
import { folderForTest } from '../support/service.ts';

/** better-sqlite3 takes a built copy from a folder, which saves compiling it for each install. */
async function prebuiltSqlite(work: string) {
  const library = packagePath('node_modules/better-sqlite3');
  const { version } = JSON.parse(readFileSync(join(library, 'package.json'), 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  await run('tar', ['-czf', join(work, name), '-C', library, 'build/Release/better_sqlite3.node']);
  return { npm_config_better_sqlite3_local_prebuilds: work };
}

const asNobody = process.getuid?.() === 0 ? ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'] : [];

async function expectWorking(work: string, source: string[]) {
  const prefix = join(work, 'prefix');
  const options = { cwd: work, env: await prebuiltSqlite(work) };
  await run(
    'npm',
    ['install', '--global', '--engine-strict', '--prefer-offline', '--prefix', prefix, ...source],
    options,
  );
  const wrought = join(prefix, 'bin/wrought');

  const home = join(work, 'home');
  mkdirSync(home);
  chmodSync(work, 0o755);
  chmodSync(home, 0o777);
  const [program, ...asUser] = [...asNobody, 'env', `HOME=${home}`, wrought] as [string, ...string[]];
  expect((await run(program, [...asUser, 'demo', '--exit'], { cwd: home })).stdout).toContain(
    '3 of 3 booted the image',
  );

  const listen = `127.0.0.1:${await freePort()}`;
  const service = spawn(program, [...asUser, 'serve', '--listen', listen], { cwd: home, stdio: 'ignore' });
  onTestFinished(() => void service.kill('SIGKILL'));
  const page = async () => (await fetch(`http://${listen}/ui/`)).text();
  await expect.poll(page).toContain('<script');
  const script = await fetch(new URL(/<script[^>]* src="([^"]+)"/.exec(await page())![1]!, `http://${listen}/ui/`));
  expect([script.status, script.headers.get('content-type')]).toEqual([200, expect.stringContaining('javascript')]);

  const userProgram = `import { createClient } from 'wrought';
    console.log(JSON.stringify(await createClient({ url: 'http://${listen}' }).request('GET', '/v1/nodes')));`;
  const answer = await run(process.execPath, ['--input-type=module', '-e', userProgram], { cwd: join(prefix, 'lib') });
  expect(JSON.parse(answer.stdout)).toEqual({ nodes: [] });

  await run(wrought, ['ramdisk', 'build', '--data-dir', join(work, 'data')], { cwd: work });
  expect(existsSync(join(work, 'data/ramdisk/agent.iso'))).toBe(true);
}

test('from the tarball of npm pack', async () => {
  const work = folderForTest();
  const { stdout } = await run('npm', ['pack', '--pack-destination', work], { cwd: packagePath() });
  await expectWorking(work, [join(work, stdout.trim().split('\n').at(-1)!)]);
});

test.skipIf(!existsSync(packagePath('.git')))('from a git URL', async () => {
  await expectWorking(folderForTest(), ['--install-links', `git+file://${packagePath()}`]);
});
