// The table of hardware types, and what is checked without a BMC.
import { describe, expect, test } from 'vitest';
import { driversForTest, noAbort } from '../support/drivers.ts';

describe('interfaces', () => {
  test('each type has its defaults, and a choice is kept', () => {
    const drivers = driversForTest();
    expect(drivers.resolveInterfaces('redfish', { inspect_interface: 'agent', raid_interface: null })).toMatchObject({
      boot_interface: 'redfish-virtual-media',
      deploy_interface: 'direct',
      inspect_interface: 'agent',
      raid_interface: 'no-raid',
    });
    expect(() => drivers.resolveInterfaces('redfsh', {})).toThrow('Did you mean "redfish"?');
    expect(() => drivers.resolveInterfaces('ipmi', { power_interface: 'fake' })).toThrow(
      'Set power_interface to one of: ipmitool.',
    );
  });

  test('settings narrow them and choose the default', () => {
    const drivers = driversForTest({
      enabled_hardware_types: ['redfish'],
      enabled_deploy_interfaces: ['direct', 'ramdisk', 'fake'],
      default_deploy_interface: 'ramdisk',
    });
    expect(drivers.types.map(({ name, interfaces }) => [name, interfaces.deploy])).toEqual([
      ['redfish', ['ramdisk', 'direct']],
    ]);
    expect(drivers.resolveInterfaces('redfish', {}).deploy_interface).toBe('ramdisk');
  });

  test.each([
    [{ enabled_hardware_types: ['ilo'] }, 'enabled_hardware_types names "ilo"'],
    [{ enabled_boot_interfaces: ['fake'] }, 'redfish is left with no boot interface'],
    [{ enabled_raid_interfaces: ['no-raid'], default_raid_interface: 'agent' }, 'default_raid_interface names "agent"'],
  ])('%j is refused at the start', (settings, message) => {
    expect(() => driversForTest(settings)).toThrow(message);
  });

  test('a node of a type that was since disabled says so', async () => {
    const node = driversForTest().node('fake-hardware');
    const drivers = driversForTest({ enabled_hardware_types: ['redfish'] });
    expect(drivers.validate(node, 'power')).toEqual({
      result: false,
      reason: expect.stringContaining('enabled hardware types are: redfish'),
    });
    await expect(drivers.bind(node).power.read(noAbort)).rejects.toThrow('enabled hardware types');
  });

  test.each([
    [{ driver_info: { deploy_kernel: 'http://a/k' } }, 'Set both driver_info.deploy_kernel and deploy_ramdisk'],
    [
      { driver_info: { deploy_kernel: 'kernel-id', deploy_ramdisk: 'http://a/r' } },
      'deploy_kernel must be a URL that starts with http',
    ],
    [{ boot_interface: 'http-ipxe', properties: { capabilities: 'boot_mode:bios' } }, 'HTTP boot needs UEFI'],
    ...['a\nshell', 'a || shell', 'a && b', '; shell', 'x=${password}', 'a #b', 'a="b', 'a\\', 'ä', 7].map(
      (kernel_append_params) => [{ driver_info: { kernel_append_params } }, 'kernel_append_params must be'] as const,
    ),
  ])('network boot refuses %j', (fields, reason) => {
    const drivers = driversForTest();
    const node = drivers.node('ipmi', { kernel_append_params: '%default% ds=nocloud;s=a#b sshkey="a b"' });
    expect(drivers.validate(node, 'boot')).toEqual({ result: true });
    expect(drivers.validate({ ...node, ...fields }, 'boot').reason).toContain(reason);
  });
});

describe('driver_info', () => {
  const pdu = {
    snmp_driver: 'apc',
    snmp_address: 'pdu.example',
    snmp_outlet: 7,
    snmp_version: 3,
    snmp_user: 'me',
    snmp_auth_key: 'long enough',
  };

  test.each([
    ['snmp', pdu, 'pdu.example:161/7'],
    ['manual-management', {}, null],
    ['redfish', { redfish_address: 'BMC.example.' }, 'bmc.example:443'],
    ['redfish', { redfish_address: 'http://bmc.example/redfish/v1/Systems/1' }, 'bmc.example:80'],
    ['redfish', { redfish_address: 'fd00:0::5' }, '[fd00::5]:443'],
    ['ipmi', { ipmi_address: '[FD00:0::5]', ipmi_port: '6230' }, '[fd00::5]:6230'],
    [
      'ipmi',
      { ipmi_address: 'BMC.example', ipmi_bridging: 'single', ipmi_target_channel: 7, ipmi_target_address: '0x72' },
      'bmc.example:623',
    ],
  ])('%s %j is valid, at %s', (driver, info, address) => {
    const drivers = driversForTest();
    const node = drivers.node(driver, info);
    expect(drivers.bmcAddress(node)).toBe(address);
    expect(drivers.validate(node, 'power')).toEqual({ result: true });
  });

  test.each([
    ['redfish_address', null],
    ['redfish_address', 'ftp://bmc.example'],
    ['redfish_address', 'https://u:planted-secret@bmc.example'],
    ['redfish_address', 'https://bmc.example/login.html'],
    ['redfish_address', 'bmc.example:99999'],
    ['redfish_address', 'https://bmc.example/redfish/v1/Systems/2'],
    ['redfish_system_id', 'https://other.example/redfish/v1/Systems/1'],
    ['redfish_password', ['planted-secret']],
    ['redfish_username', 'a\nb'],
    ['redfish_verify_ca', 'maybe'],
    ['redfish_fingerprint', 'abc'],
    ['redfish_auth_type', 'token'],
    ['force_persistent_boot_device', 'sometimes'],
    ['ipmi_address', '-oops'],
    ['ipmi_address', 'bmc.example:623'],
    ['ipmi_port', 0],
    ['ipmi_password', 'planted-secret-that-is-too-long'],
    ['ipmi_priv_level', 'root'],
    ['ipmi_bridging', 'dual'],
    ['ipmi_hex_kg_key', 'planted-secret'],
    ['snmp_driver', 'acme'],
    ['snmp_outlet', 0],
    ['snmp_outlet', '1.2'],
    ['snmp_user', null],
    ['snmp_auth_key', 'short'],
    ['snmp_priv_protocol', 'des'],
    ['snmp_priv_key', 'planted-secret'],
  ])('%s = %j is refused by name', (key, value) => {
    const drivers = driversForTest();
    const info = {
      redfish_address: 'bmc.example',
      redfish_system_id: '1',
      ipmi_address: 'bmc.example',
      ...pdu,
      [key]: value,
    };
    const { result, reason } = drivers.validate(
      drivers.node(/^(ipmi|snmp)/.exec(key)?.[0] ?? 'redfish', info),
      'power',
    );
    expect({ result, reason }).toEqual({ result: false, reason: expect.stringContaining(key) });
    expect(reason).not.toContain('planted-secret');
  });
});

describe('fake-hardware', () => {
  test('remembers what it is told until its node is deleted', async () => {
    const drivers = driversForTest();
    const node = drivers.node('fake-hardware');
    const management = () => drivers.bind(node).management;
    await management().media!.insert('cdrom', 'http://127.0.0.1:1/a.iso', noAbort);
    await management().indicators!.set('system', 'led', 'blinking', noAbort);
    expect((await management().media!.list(noAbort)).map((slot) => slot.inserted)).toEqual([true, false, false]);
    expect(await management().indicators!.read('system', 'led', noAbort)).toBe('blinking');
    await drivers.forget(node.uuid);
    expect(await management().indicators!.read('system', 'led', noAbort)).toBe('on');
  });

  test('its delay ends with an abort', async () => {
    const drivers = driversForTest({ 'fake.power_delay': [3600, 3600] });
    const abort = new AbortController();
    const call = drivers.bind(drivers.node('fake-hardware')).power.read(abort.signal);
    abort.abort(new Error('Aborted by request.'));
    await expect(call).rejects.toThrow('Aborted by request.');
  });
});
