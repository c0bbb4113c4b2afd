import { describe, expect, test } from 'vitest';
import { sampleNode } from '../../test/support/records.ts';
import type { Json, JsonObject } from '../base/json.ts';
import { mask } from '../base/redact.ts';
import type { ActionOptions } from '../model/action.ts';
import { configDriveFor, instanceInfoFor, sshKeysIn } from './instance.ts';

const [oldKey, newKey] = ['ssh-ed25519 AAAAold ann@desk', 'ssh-ed25519 AAAAnew bob@desk'];

describe('instance_info', () => {
  const hashes = { image_checksum: 'old', image_os_hash_algo: 'sha256', image_os_hash_value: 'old' };
  const rest = { image_source: 'https://images.test/a', image_disk_format: 'raw', root_gb: 10 };

  test.each<[string, ActionOptions, JsonObject | undefined]>([
    ['stays if no option is about it', { ssh_keys: [newKey] }, undefined],
    ['keeps all for the same image', { image: rest.image_source }, { ...rest, ...hashes }],
    ['keeps what --info does not name', { instance_info: { root_gb: 20 } }, { ...rest, ...hashes, root_gb: 20 }],
    ['has only the new checksum', { checksum: 'new' }, { ...rest, image_checksum: 'new' }],
    [
      "loses the old image's checksums and format",
      { image: 'https://images.test/b' },
      { image_source: 'https://images.test/b', root_gb: 10 },
    ],
    [
      'takes the format that comes with a new image',
      { image: 'https://images.test/b', checksum: 'new', instance_info: { image_disk_format: 'qcow2' } },
      { image_source: 'https://images.test/b', image_checksum: 'new', image_disk_format: 'qcow2', root_gb: 10 },
    ],
  ])('%s', (_name, options, expected) => {
    expect(instanceInfoFor(sampleNode({ instance_info: { ...rest, ...hashes } }), options)).toEqual(expected);
  });

  test.each<[ActionOptions, string | undefined]>([
    [{ image: 'oci://one.test/os:2' }, 'old'],
    [{ image: 'oci://two.test/os:1' }, undefined],
    [{ image: 'https://one.test/os' }, undefined],
    [{ instance_info: { kernel: 'oci://two.test/kernel:1' } }, undefined],
    [{ image: 'oci://two.test/os:1', instance_info: { image_pull_secret: 'new' } }, 'new'],
  ])('after %j, the pull secret is %s', (options, secret) => {
    const node = sampleNode({ instance_info: { image_source: 'oci://one.test/os:1', image_pull_secret: 'old' } });
    expect(instanceInfoFor(node, options)?.image_pull_secret).toBe(secret);
  });
});

describe('the config drive', () => {
  const node = sampleNode({ instance_info: { configdrive: mask } });
  const meta_data = { hostname: 'shop', public_keys: { ann: oldKey }, keys: [{ data: oldKey }] };
  const stored = { meta_data, user_data: 'old', network_data: { links: [] } };
  const public_keys = { 'wrought-0': newKey };
  const built = 'https://images.test/drive.iso';

  test.each<[string, ActionOptions, Json | undefined]>([
    ['sends none if none is named', {}, undefined],
    ['sends a built drive as it is', { config_drive: built }, built],
    [
      "makes one from keys and the node's name",
      { ssh_keys: [newKey] },
      { meta_data: { hostname: 'web-1', public_keys } },
    ],
    [
      'adds keys to the meta data that comes with them',
      { ssh_keys: [newKey], config_drive: { meta_data } },
      { meta_data: { ...meta_data, public_keys: { ann: oldKey, ...public_keys } } },
    ],
  ])('a deploy %s', (_name, options, expected) => {
    expect(configDriveFor(node, options)).toEqual(expected);
  });

  test("a deploy takes nothing from the last tenant's drive", () => {
    const used = sampleNode({ instance_info: { configdrive: stored } });
    expect(configDriveFor(used, { config_drive: { user_data: 'new' } })).toEqual({ user_data: 'new' });
  });

  test.each<[string, Json, ActionOptions, Json | undefined]>([
    ['keeps the stored one', stored, {}, undefined],
    [
      'keeps the keys and the host name',
      stored,
      { config_drive: { user_data: 'new' } },
      { ...stored, user_data: 'new' },
    ],
    ['replaces all keys', stored, { ssh_keys: [newKey] }, { ...stored, meta_data: { hostname: 'shop', public_keys } }],
    ['replaces it by a built one', stored, { config_drive: built }, built],
    [
      'replaces a built one by keys and user data',
      built,
      { ssh_keys: [newKey], config_drive: { user_data: 'new' } },
      { meta_data: { hostname: 'web-1', public_keys }, user_data: 'new' },
    ],
  ])('a rebuild %s', (_name, present, options, expected) => {
    expect(configDriveFor(node, options, { stored: present })).toEqual(expected);
  });

  test.each<ActionOptions>([{ ssh_keys: [newKey] }, { config_drive: { user_data: 'new' } }])(
    'a rebuild cannot change a built drive by %j alone',
    (options) => {
      expect(() => configDriveFor(node, options, { stored: built })).toThrow('built elsewhere');
    },
  );

  test.each<[string, Json | undefined, string[] | null]>([
    ['no drive', undefined, []],
    ['a built drive', built, null],
    ['meta data', { meta_data }, [oldKey]],
    ['a list in the meta data', { meta_data: { public_keys: [oldKey, newKey] } }, [oldKey, newKey]],
    ['cloud-config', { user_data: `#cloud-config\nssh_authorized_keys:\n  - ${newKey}\n` }, [newKey]],
    ['Ignition', { user_data: { passwd: { users: [{ sshAuthorizedKeys: [newKey] }] } } }, [newKey]],
    ['both parts', { meta_data, user_data: `${oldKey}\n${newKey}` }, [oldKey, newKey]],
  ])('the keys of %s', (_name, drive, keys) => {
    expect(sshKeysIn(drive)).toEqual(keys);
  });
});
