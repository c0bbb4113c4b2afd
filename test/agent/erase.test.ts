import { readFileSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { AgentHost } from '../../src/agent/index.ts';
import { run } from '../../src/base/spawn.ts';
import { type AgentSetup, agentForTest, mib, readAt, writeAt } from '../support/agent.ts';

const size = 12 * mib;
const pattern = Buffer.alloc(size, 'SECRET');

async function filled(disks: NonNullable<AgentSetup['disks']>, adapt?: AgentSetup['adapt']) {
  const agent = await agentForTest({ disks: disks.map((disk) => ({ size, ...disk })), adapt });
  for (const path of agent.paths) writeAt(path, 0, pattern);
  const stateOf = (bytes: Buffer) =>
    bytes.equals(pattern) ? 'unchanged' : bytes.includes('SECRET') ? 'partly' : 'erased';
  return {
    ...agent,
    states: () => agent.paths.map((path) => stateOf(readFileSync(path))),
    erase: (driver_internal_info = {}, properties = {}, step = 'erase_devices') =>
      agent.step('clean', `deploy.${step}`, {}, { driver_internal_info, properties }),
  };
}

test('the pattern is found nowhere, skipped disks are unchanged, and each disk has its record', async () => {
  const { erase, states, paths } = await filled([
    {},
    { selfErase: 'unsupported' },
    {},
    { attachment: 'remote' },
    { attachment: 'virtual-media', readOnly: true },
  ]);
  const { error, history } = await erase({}, { skip_block_devices: [{ serial: 'DISK2' }] });
  expect(error).toBeUndefined();
  expect(states()).toEqual(['erased', 'erased', 'unchanged', 'unchanged', 'unchanged']);
  expect(statSync(paths[0]!).blocks).toBe(0);
  const record = (disk: number) => history.filter((line) => line.includes(`DISK${disk}`)).join('|');
  expect(record(0)).toMatch(/made sparse again, verified, in [\d.]+ s\.$/);
  expect(record(1)).toContain('overwritten with random data once, then zeros, verified');
  expect(record(2)).toContain('skip_block_devices');
  expect(record(3)).toContain('deploy.erase_remote_devices is off');
  expect(record(4)).toContain('virtual medium');
});

test.each([
  [0, false],
  [2, false],
  [0, true],
])('%i random passes, zeros %s: the data is gone', async (passes, zeros) => {
  const { erase, states } = await filled([{ selfErase: 'unsupported', attachment: 'remote' }]);
  const options = { agent_erase_devices_iterations: passes, agent_erase_devices_zeroize: zeros };
  expect((await erase({ ...options, agent_erase_remote_devices: true })).error).toBeUndefined();
  expect(states()).toEqual(['erased']);
});

test.each(['fails', 'pretends'] as const)(
  'a disk whose own erase %s fails the clean, or is overwritten',
  async (selfErase) => {
    const { erase, states } = await filled([{ selfErase }, {}]);
    const { error, history } = await erase();
    expect(error).toMatch(/DISK0.*continue_if_disk_secure_erase_fails/);
    expect(history).toHaveLength(2);
    expect(states()).toEqual(['partly', 'erased']);
    expect((await erase({ agent_continue_if_secure_erase_failed: true })).error).toBeUndefined();
    expect(states()).toEqual(['erased', 'erased']);
  },
);

test('a disk that drops a write is caught by reading back', async () => {
  const forgetful = (host: AgentHost): AgentHost => ({
    ...host,
    async open(disk, signal) {
      const open = await host.open(disk, signal);
      return { ...open, write: async (offset, bytes) => (offset === 6 * mib ? undefined : open.write(offset, bytes)) };
    },
  });
  const { erase, step } = await filled([{ selfErase: 'unsupported' }], forgetful);
  expect((await erase({ agent_erase_devices_zeroize: false })).error).toContain(`bytes ${6 * mib} to`);
  expect((await step('clean', 'deploy.burnin_disk')).error).toContain('did not read back');
});

test('a read-only fixed disk fails the clean, unless the setting skips it', async () => {
  const { erase } = await filled([{ readOnly: true }]);
  expect((await erase()).error).toContain('deploy.erase_skip_read_only');
  expect(await erase({ agent_erase_skip_read_only: true })).toMatchObject({ error: undefined });
});

test.each([[[{ sereal: 'DISK0' }]], [{ serial: 'DISK0' }], [['DISK0']]])(
  'the skip list %j erases nothing',
  async (list) => {
    const { erase, states } = await filled([{}]);
    expect((await erase({}, { skip_block_devices: list })).error).toContain('skip_block_devices');
    expect(states()).toEqual(['unchanged']);
  },
);

test('express falls back to the metadata', async () => {
  const { erase, states } = await filled([{}, { selfErase: 'unsupported' }, { selfErase: 'fails' }]);
  expect((await erase({}, {}, 'erase_devices_express')).error).toBeUndefined();
  expect(states()).toEqual(['erased', 'partly', 'partly']);
});

test.each([
  'label: gpt\nstart=8M,size=8M\n',
  'label: dos\nstart=2M,size=30M,type=5\nstart=3M,size=1M\nstart=8M,size=8M\n',
])('erasing metadata also takes the file system inside %j', async (input) => {
  const { step, disk } = await agentForTest();
  await run('sfdisk', ['--quiet', disk], { input });
  await run('mkfs.ext4', ['-qF', '-E', `offset=${8 * mib},nodiscard`, disk, '8M']);
  writeAt(disk, 40 * mib, Buffer.from('data'));
  expect((await step('clean', 'deploy.erase_devices_metadata')).error).toBeUndefined();
  expect((await run('wipefs', ['--no-act', disk])).stdout).toBe('');
  expect((await run('blkid', ['-p', '-O', `${8 * mib}`, disk], { accept: [0, 2] })).stdout).toBe('');
  expect(readAt(disk, 40 * mib, 4).toString()).toBe('data');
});

test('burn-in runs, and reads its options from driver_info too', async () => {
  const { step } = await agentForTest();
  const node = { driver_info: { agent_burnin_cpu_timeout: '0' } };
  expect((await step('service', 'deploy.burnin_cpu', {}, node)).history).toEqual([
    'CPU burn-in passed: 0 s, threads: 1.',
  ]);
  expect((await step('clean', 'deploy.burnin_memory', { timeout: 1, bytes: '50%' })).history[0]).toContain(
    '1 s on 8 MiB',
  );
  expect((await step('clean', 'deploy.burnin_disk', { loops: 2 })).history[0]).toContain('2 × 16 MiB');
});

test('finding no disk fails the erase of a node that is known to have one', async () => {
  const { erase } = await filled([{ attachment: 'virtual-media' }]);
  expect((await erase({}, { local_gb: 0 })).error).toBeUndefined();
  expect((await erase({}, { local_gb: 446 })).error).toContain('found no disk');
});
