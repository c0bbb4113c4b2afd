import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { decide } from '../../src/data-migrations/hardware-types.ts';
import { enabledTypes } from '../../src/drivers/enabled.ts';
import { expand, parseIni } from '../../src/import-ironic/ini.ts';
import { translateSettings } from '../../src/import-ironic/ironic-settings.ts';
import { loadSettings } from '../../src/server/settings.ts';
import { folderForTest, wrought } from '../support/service.ts';

const conf = `# From 2018
[DEFAULT]
auth_strategy = keystone
debug = True
my_ip = 192.0.2.10
enabled_drivers = pxe_ipmitool,agent_ilo
enabled_hardware_types = ipmi,
    irmc, oneview
enabled_deploy_interfaces = direct,ansible
enabled_inspect_interfaces = inspector,no-inspect
enabled_power_interfaces = ipmitool,irmc
default_network_interface = neutron
transport_url = rabbit://ironic:hunter2@192.0.2.11

[conductor]
clean_nodes: false  # The disks are slow.
sync_power_state_interval = 120
deploy_callback_timeout = soon
[database]
connection = mysql+pymysql://ironic:hunter2@192.0.2.11/ironic
[pxe]
pxe_append_params = "nofb syslog=$my_ip"
`;

test('ironic.conf becomes settings that the service starts with, and that migrate its drivers', async () => {
  const [file, config] = ['ironic.conf', 'wrought.toml'].map((name) => join(folderForTest(), name));
  writeFileSync(file!, `\ufeff${conf.replaceAll('\n', '\r\n')}`);
  const { stdout } = await wrought(['config', 'from-ironic', file!], { accept: [0] });
  writeFileSync(config!, stdout);
  const settings = loadSettings({ config }, {});
  expect(settings).toMatchObject({
    auth_strategy: ['token'],
    log_level: 'debug',
    enabled_hardware_types: ['ipmi', 'redfish'],
    enabled_deploy_interfaces: ['direct', 'iscsi'],
    enabled_inspect_interfaces: ['agent', 'no-inspect'],
    enabled_power_interfaces: ['ipmitool', 'redfish'],
    default_network_interface: null,
    'conductor.automated_clean': false,
    'conductor.sync_power_state_interval': 120,
    'database.connection': null,
    'pxe.kernel_append_params': 'nofb syslog=192.0.2.10',
  });
  expect(enabledTypes(settings)).toHaveLength(2);
  expect(decide('pxe_ipmitool', settings, false)).toHaveProperty('change');
  for (const line of [
    'transport_url: no counterpart',
    'deploy_callback_timeout: must be',
    'default_network_interface: Wrought has no',
    'without ansible, and with iscsi',
  ])
    expect(stdout).toContain(line);
  expect(stdout).not.toContain('hunter2');
});

test.each([
  ['', 'token'],
  ['auth_strategy =', 'token'],
  ['auth_strategy = Keystone', 'token'],
  ['auth_strategy = noauth', 'noauth'],
  ['auth_strategy = http_basic', 'http_basic'],
])('with "%s" the sign-in is %s', (line, method) => {
  expect(translateSettings(parseIni(`[DEFAULT]\n${line}`)).settings.get('auth_strategy')).toEqual([method]);
});

test('classic drivers inspect in band only where the inspector was switched on', () => {
  const inspect = (more: string) =>
    translateSettings(parseIni(`[DEFAULT]\nenabled_drivers=pxe_ipmitool\n${more}`)).settings.get(
      'enabled_inspect_interfaces',
    );
  expect(inspect('')).toEqual(expect.not.arrayContaining(['agent']));
  expect(inspect('enabled_inspect_interfaces=no-inspect\n[inspector]\nenabled=true')).toEqual(['no-inspect', 'agent']);
});

test('a file that is no ironic.conf is refused with its line, and variables cannot run away', () => {
  expect(() => parseIni('[api]\nport 6385')).toThrow('line 2 is neither');
  expect(() => parseIni('port = 6385')).toThrow('line 1 comes before any [section]');
  expect(() => expand(parseIni('[DEFAULT]\na = $b$b\nb = $a$a'), 'a')).toThrow('$variable');
  expect(expand(parseIni('[a]\nb = 1$$ ${c.d}\n[c]\nd = 2'), 'a.b')).toBe('1$ 2');
});
