import { expect, test } from 'vitest';
import { nodeWith, sha256 } from '../../../test/support/images.ts';
import { defaultSettings } from '../settings/index.ts';
import { diskInstanceOf, layoutRecord, validateInstance } from './instance.ts';

const whole = { image_source: 'http://images.test/a', image_checksum: sha256('a') };
const partition = { ...whole, image_type: 'partition', root_gb: '2', swap_mb: 64, ephemeral_gb: 1 };
const problems = (...args: Parameters<typeof nodeWith>) => validateInstance(nodeWith(...args), defaultSettings);

test.each([
  [{ image_source: null }, 'image_source is missing'],
  [{ image_source: 'ftp://u:s3cret@a/b' }, 'must be a URL that starts with http://'],
  [{ image_checksum: null }, 'image_checksum is missing'],
  [{ image_os_hash_algo: 'md5', image_os_hash_value: sha256('a') }, 'makes it sha256, but the algorithm given is md5'],
  [{ image_disk_format: 'vmdk' }, 'image_disk_format must be raw or qcow2'],
  [{ capabilities: { boot_mode: 'efi' } }, 'boot_mode must be uefi or bios'],
  [{ capabilities: '{"boot_option": "ramdisk"}' }, 'boot_option must be local or netboot'],
  [{ capabilities: 'disk_label:mbr' }, 'disk_label must be gpt or msdos'],
  [{ root_device: { sereal: 'x' } }, 'is not a hint'],
  [{ swap_mb: 1 }, 'whole-disk image has its own partitions'],
  [{ kernel: 'http://images.test/k' }, 'needs instance_info.root_gb'],
  [{ ...partition, swap_mb: -1 }, 'swap_mb must be a whole number'],
  [{ ...partition, ephemeral_format: 'ext4 -F' }, 'ephemeral_format must be'],
  [{ ...partition, preserve_ephemeral: 'perhaps' }, 'preserve_ephemeral must be true or false'],
])('%j fails validation', (change, reason) => {
  expect(problems({ ...whole, ...change })).toEqual([expect.stringContaining(reason)]);
});

test('each deploy interface asks only for what it uses', () => {
  for (const info of [whole, partition, { image_source: 'oci://r.test/a:1' }, { image_source: 'file:///a' }])
    expect(problems(info)).toEqual([]);
  expect(problems({}, { deploy_interface: 'custom-agent' })).toEqual([]);
  expect(problems({ boot_iso: 'http://images.test/a' }, { deploy_interface: 'ramdisk' })).toEqual([]);
  expect(problems({}, { deploy_interface: 'ramdisk' }).join()).toContain('boot_iso, or kernel and ramdisk');
});

test('keeping the ephemeral partition refuses any layout but the saved one', () => {
  const driver_internal_info = layoutRecord(diskInstanceOf(nodeWith(partition), defaultSettings));
  const rebuild = (change: object) =>
    problems({ ...partition, preserve_ephemeral: true, ...change }, { driver_internal_info }).join();
  expect(rebuild({})).toBe('');
  const afterWholeDisk = { driver_internal_info: { is_whole_disk_image: true } };
  expect(problems({ ...partition, preserve_ephemeral: true }, afterWholeDisk).join()).toContain(
    'no ephemeral partition',
  );
  expect(rebuild({ ephemeral_gb: 2, preserve_ephemeral: false })).toBe('');
  expect(rebuild({ ephemeral_gb: 0 })).toContain('ephemeral_gb was 1 and is now 0');
  expect(rebuild({ capabilities: { boot_mode: 'bios' } })).toContain('boot_mode was "uefi" and is now "bios"');
  expect(rebuild({ image_type: 'whole-disk', swap_mb: 0, ephemeral_gb: 0 })).toContain(
    'would overwrite the ephemeral partition',
  );
});
