import { expect, test } from 'vitest';
import type { JsonObject } from '../base/json.ts';
import { checkSkipList, notSkipped } from './hints.ts';
import { nodeParam } from './params.ts';
import { checkAgentArguments } from './step-arguments.ts';

const raid = (more: JsonObject) => ({
  logical_disks: [{ controller: 'software', raid_level: '1', size_gb: 1, ...more }],
});

test.each<[string, JsonObject, JsonObject, string]>([
  ['deploy.inject_files', { files: [{ pth: '/etc/motd' }] }, {}, 'no field "pth"'],
  ['deploy.inject_files', {}, { properties: { inject_files: [{ path: '/etc/motd', content: 'Hi!' }] } }, 'base64'],
  ['deploy.burnin_disk', {}, { driver_info: { agent_burnin_fio_disk_loops: 0 } }, 'at least 1'],
  ['raid.create_configuration', {}, {}, 'no target_raid_config'],
  ['raid.create_configuration', {}, { target_raid_config: raid({ raid_level: '5+0' }) }, '"raid_level"'],
  ['raid.apply_configuration', { raid_config: raid({ physical_disks: [{ sereal: 'x' }] }) }, {}, 'sereal'],
])('%s with %j on %j is refused without a machine', (id, args, node, reason) => {
  expect(() => checkAgentArguments(id, { args, node: nodeParam({ node }) })).toThrow(reason);
});

test('a list of disks to skip may name a volume, but may not be misspelt or match everything', () => {
  const skip_block_devices = [{ volume_name: 'data' }, { name: '/dev/sda' }];
  const disks = ['/dev/sda', '/dev/sdb'].map((name) => ({ name, size: 1 }));
  expect([checkSkipList(skip_block_devices), notSkipped(disks, { skip_block_devices })]).toEqual([[], [disks[1]]]);
  for (const wrong of [[{}], [{ sereal: 'x' }], { serial: 'x' }, ['/dev/sda']])
    expect(checkSkipList(wrong)).toHaveLength(1);
});
