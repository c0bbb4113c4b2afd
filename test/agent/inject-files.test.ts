import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { agentForTest, mib } from '../support/agent.ts';
import { folderForTest } from '../support/service.ts';
import { filesForTest } from '../support/web.ts';

/** A simulated machine can't mount, so a folder stands for each of its two file systems. */
async function deployed() {
  const [first, root] = [folderForTest(), folderForTest()];
  mkdirSync(join(root, 'etc'));
  const agent = await agentForTest({
    adapt: (host) => ({
      ...host,
      withMounted: (_disk, { number }, _signal, work) => work(number === 1 ? first : root),
    }),
  });
  await run('sfdisk', ['--quiet', agent.disk], { input: 'start=1M,size=2M\nstart=3M,size=2M\n' });
  for (const start of [1, 3])
    await run('mkfs.ext2', ['-qF', '-E', `offset=${start * mib},nodiscard`, agent.disk, '2M']);
  const inject = (files: object[], inject_files?: object[]) =>
    agent.step('deploy', 'deploy.inject_files', { files }, { properties: { inject_files } });
  return { first, root, inject };
}

test("puts each file on the file system that has its folder, the node's own files too", async () => {
  const { first, root, inject } = await deployed();
  const web = await filesForTest({ '/motd': 'welcome' });
  writeFileSync(join(root, 'etc/old'), '');
  const files = [
    { path: '/etc/site/key', content: btoa('secret'), mode: 0o600, dirmode: 0o700 },
    { path: '/note', partition: 1, content: '' },
    { path: '/etc/old', deleted: true },
  ];
  expect((await inject(files, [{ path: '/etc/motd', content: `${web.url}/motd` }])).error).toBeUndefined();
  expect(['etc/site/key', 'etc/motd'].map((path) => readFileSync(join(root, path), 'utf8'))).toEqual([
    'secret',
    'welcome',
  ]);
  expect(['etc/site/key', 'etc/site'].map((path) => statSync(join(root, path)).mode & 0o777)).toEqual([0o600, 0o700]);
  expect(readdirSync(first)).toEqual(['note']);
  expect(existsSync(join(root, 'etc/old'))).toBe(false);
});

test("the image's links are followed within the image", async () => {
  const { root, inject } = await deployed();
  const outside = folderForTest();
  symlinkSync(outside, join(root, 'etc/linked'));
  expect((await inject([{ path: '/etc/linked/file', content: '' }])).error).toBeUndefined();
  expect(readdirSync(outside)).toEqual([]);
  expect(readdirSync(join(root, outside))).toEqual(['file']);
});

test('one wrong file stops all before any is written', async () => {
  const { root, inject } = await deployed();
  const good = { path: '/etc/good', content: '' };
  expect((await inject([good, { path: '/etc/a', contnet: '' }])).error).toContain('no field "contnet"');
  expect((await inject([good, { path: '/etc/a', content: 'plain text!' }])).error).toContain('base64');
  expect((await inject([good, { path: '/a', content: '' }])).error).toContain('"partition"');
  expect(readdirSync(join(root, 'etc'))).toEqual([]);
  expect((await inject([{ path: '/opt/a', content: '' }])).error).toContain('holds the folder /opt');
});

test('a file is not fetched from a denied host', async () => {
  const web = await filesForTest({ '/motd': 'welcome' });
  const files = [{ path: '/etc/motd', content: `${web.url}/motd` }];
  const node = { driver_internal_info: { denied_hosts: ['127.0.0.0/8'] } };
  const { error } = await (await agentForTest({})).step('deploy', 'deploy.inject_files', { files }, node);
  expect([error, web.requests]).toEqual([expect.stringContaining('images.denied_hosts'), []]);
});
