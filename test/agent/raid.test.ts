import { expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { agentForTest } from '../support/agent.ts';

const target_raid_config = { logical_disks: [{ controller: 'software', raid_level: '1', size_gb: 'MAX' }] };

/** A simulated machine runs no arrays, so this one notes which it is asked for. */
async function machine() {
  const created: string[] = [];
  const agent = await agentForTest({
    disks: [{}, {}],
    adapt: (host) => ({
      ...host,
      createArray: async ({ name, members }) => void created.push(`${name} on ${members.length}`),
    }),
  });
  const types = async (path: string) => (await run('sgdisk', ['--print', path])).stdout.match(/\b[EF][FD]0[02]\b/g);
  return { ...agent, created, types: () => Promise.all(agent.paths.map(types)) };
}

test('the recorded RAID outlasts erasing, until it is deleted', async () => {
  const { step, created, types } = await machine();
  const { node } = await step('clean', 'raid.create_configuration', {}, { target_raid_config });
  for (const erase of ['deploy.erase_devices_metadata', 'deploy.erase_devices']) {
    expect((await step('clean', erase, {}, node)).history.at(-1)).toContain('Created the RAID 1 volume root');
    expect(await types()).toEqual([0, 1].map(() => ['EF02', 'EF00', 'FD00']));
  }
  const deleted = await step('clean', 'raid.delete_configuration', {}, node);
  await step('clean', 'deploy.erase_devices_metadata', {}, { target_raid_config, ...deleted.node });
  expect(await types()).toEqual([null, null]);
  expect(created).toEqual(['root on 2', 'root on 2', 'root on 2']);
});

test('a disk with other partitions is refused before any disk is changed', async () => {
  const { step, paths, types } = await machine();
  await run('sfdisk', ['--quiet', paths[1]!], { input: ',1M\n' });
  expect((await step('clean', 'raid.create_configuration', {}, { target_raid_config })).error).toMatch(
    /DISK1.*other partitions/,
  );
  expect(await types()).toEqual([null, null]);
});
