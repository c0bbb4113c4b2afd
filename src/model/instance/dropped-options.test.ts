import { expect, test } from 'vitest';
import { nodeWith, sha256 } from '../../../test/support/images.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Node } from '../node.ts';
import { leftOutOptions, refusedOptions } from './dropped-options.ts';

const url = 'http://images.test/a';
const checksum = { image_checksum: sha256('a') };
const ramdisk = { deploy_interface: 'ramdisk', boot_interface: 'redfish-virtual-media' };
const kinds: Record<string, [JsonObject, Partial<Node>]> = {
  whole: [{ image_source: url, ...checksum }, {}],
  ipmi: [{ image_source: url, ...checksum }, { management_interface: 'ipmitool' }],
  partition: [{ image_source: url, ...checksum, image_type: 'partition', root_gb: 2 }, {}],
  iso: [{ boot_iso: url }, ramdisk],
  kernel: [{ kernel: url, ramdisk: url }, ramdisk],
  volume: [{}, { storage_interface: 'external' }],
  custom: [{}, { deploy_interface: 'custom-agent' }],
};
const drive = { configdrive: '******' };
const secure = { capabilities: { secure_boot: 'true' } };
const fromNova = { root_gb: '10', swap_mb: '0', preserve_ephemeral: 'False', capabilities: { boot_option: 'local' } };

test.each<[string, JsonObject, 'refused' | 'left out' | 'used']>([
  ['iso', drive, 'refused'],
  ['iso', checksum, 'used'],
  ['iso', secure, 'used'],
  ['iso', { kernel_append_params: 'quiet' }, 'left out'],
  ['iso', { root_device: { size: 4 } }, 'left out'],
  ['kernel', drive, 'refused'],
  ['kernel', checksum, 'refused'],
  ['kernel', secure, 'refused'],
  ['kernel', { image_source: url }, 'left out'],
  ['kernel', { kernel_append_params: 'quiet' }, 'used'],
  ['volume', drive, 'left out'],
  ['volume', { image_os_hash_value: sha256('a') }, 'refused'],
  ['volume', { ephemeral_gb: 5 }, 'left out'],
  ['volume', fromNova, 'used'],
  ['ipmi', secure, 'refused'],
  ['whole', { ...secure, ...drive }, 'used'],
  ['whole', fromNova, 'used'],
  ['whole', { capabilities: 'secure_boot:true,boot_mode:bios' }, 'refused'],
  ['whole', { capabilities: { boot_option: 'netboot' } }, 'left out'],
  ['whole', { capabilities: { disk_label: 'gpt' } }, 'left out'],
  ['whole', { capabilities: { trusted_boot: true } }, 'left out'],
  ['whole', { preserve_ephemeral: true }, 'left out'],
  ['whole', { root_devise: { size: 4 } }, 'left out'],
  ['whole', { capabilities: 'secure-boot:true' }, 'left out'],
  ['whole', { local_gb: 10, vcpus: 4, memory_mb: 8, image_url: url, image_tags: ['a'], display_name: 'a' }, 'used'],
  ['partition', { root_mb: 2048, ephemeral_mb: 0 }, 'used'],
  ['partition', { kernel_append_params: 'quiet' }, 'left out'],
  ['partition', { kernel_append_params: 'quiet', capabilities: { boot_option: 'netboot' } }, 'used'],
  ['partition', { preserve_ephemeral: true }, 'left out'],
  ['partition', { preserve_ephemeral: true, ephemeral_gb: 1 }, 'used'],
  ['custom', { ...drive, ...checksum }, 'used'],
])('with %s, %j is %s', (kind, more, verdict) => {
  const [info, fields] = kinds[kind]!;
  const node = nodeWith({ ...info, ...more }, fields);
  expect([refusedOptions(node).length, leftOutOptions(node).length]).toEqual(
    { refused: [1, 0], 'left out': [0, 1], used: [0, 0] }[verdict],
  );
});

test("secure_boot among a machine's properties is not the tenant's demand", () => {
  const node = nodeWith(kinds.ipmi![0], { ...kinds.ipmi![1], properties: { capabilities: 'secure_boot:true' } });
  expect([refusedOptions(node), leftOutOptions(node)]).toEqual([[], [expect.stringContaining('cannot set Secure')]]);
});
