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
  ['[keystone_authtoken]\nauth_plugin = password', 'keystone'],
  ['auth_strategy = noauth', 'noauth'],
  ['auth_strategy = http_basic', 'http_basic'],
])('with "%s" the sign-in is %s', (line, method) => {
  expect(translateSettings(parseIni(`[DEFAULT]\n${line}`)).settings.get('auth_strategy')).toEqual([method]);
});

test("the cloud's sections and the policy beside ironic.conf are carried over", async () => {
  const [old, config] = [folderForTest(), join(folderForTest(), 'wrought.toml')];
  writeFileSync(join(old, 'policy.yaml'), '"baremetal:node:delete": "!"');
  writeFileSync(
    join(old, 'ironic.conf'),
    `[keystone_authtoken]
auth_uri = https://keystone.example.org
auth_section = shared
memcached_servers = 192.0.2.1:11211
[glance]
auth_section = shared
valid_interfaces = public
[shared]
auth_type = password
tenant_name = service
password = hunter2 #1
[conductor]
automatic_lessee = False
[oslo_policy]
enforce_new_defaults = False`,
  );
  const { stdout, stderr } = await wrought(['config', 'from-ironic', join(old, 'ironic.conf')], { accept: [0] });
  writeFileSync(config, stdout);
  expect(loadSettings({ config }, {})).toMatchObject({
    auth_strategy: ['keystone'],
    'keystone_authtoken.www_authenticate_uri': 'https://keystone.example.org',
    'keystone_authtoken.password': 'hunter2 #1',
    'glance.project_name': 'service',
    'glance.valid_interfaces': ['public'],
    'oslo_policy.policy_file': join(old, 'policy.yaml'),
    'conductor.automatic_lessee_source': 'none',
  });
  expect(stdout).toMatch(/Not carried over:[^]*memcached_servers[^]*enforce_new_defaults/);
  expect(stderr).toContain('They include passwords');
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

test("Glance's and Swift's settings are carried over, or left out with the reason", () => {
  const same = {
    ignore_project_check_for_admin_tasks: false,
    'glance.swift_temp_url_key': 'hunter2',
    'glance.swift_store_multiple_containers_seed': 2,
    'agent.image_download_source': 'swift',
    'agent.deploy_logs_storage_backend': 'swift',
    'inventory.data_backend': 'swift',
    'deploy.configdrive_use_object_store': true,
  };
  const given = Object.entries({ ...same, 'glance.num_retries': 3 });
  const { settings, leftOut } = translateSettings(new Map(given.map(([name, value]) => [name, String(value)])));
  expect(Object.fromEntries(settings)).toMatchObject(same);
  expect(leftOut).toEqual([expect.stringContaining('glance.num_retries: work waits for Glance')]);
});

test("Neutron's settings are carried over, with Ironic's defaults where ours differ", () => {
  const { settings } = translateSettings(
    parseIni(`[DEFAULT]
my_ip = 192.0.2.10
enabled_network_interfaces = neutron,noop
[dhcp]
dhcp_provider = neutron
[neutron]
auth_type = password
cleaning_network_uuid = cleaning
provisioning_network_security_groups = a,b
port_setup_delay = 15
request_timeout = 90`),
  );
  expect(Object.fromEntries(settings)).toMatchObject({
    enabled_network_interfaces: ['neutron', 'noop'],
    default_network_interface: 'neutron',
    'dhcp.dhcp_provider': 'neutron',
    'neutron.cleaning_network': 'cleaning',
    'neutron.provisioning_network_security_groups': ['a', 'b'],
    'neutron.port_setup_delay': 15,
    'neutron.timeout': 90,
    'pxe.tftp_server': '192.0.2.10',
  });
});

test.each([
  ['auth_strategy = http-basic', 'http_basic'],
  ['auth_strategy = none', 'noauth'],
  ['auth_strategy = keystoen', 'keystone'],
  ['debug = ture', 'true'],
  ['[conductor]\nautomated_clean = flase', 'false'],
  ['[conductor]\nclean_nodes = Fals', 'false'],
  ['enabled_hardware_types = ipmi,redfsh', 'redfish'],
  ['default_deploy_interface = driect', 'direct'],
  ['[keystone_authtoken]\nauth_type = pasword', 'password'],
  ['enabled_hardware_types = ilo,ilo5,ibmc,irmc,staging-wol', undefined],
  ['enabled_boot_interfaces = ilo-ipxe,ilo-pxe,irmc-pxe\nenabled_network_interfaces = flat,neutron', undefined],
  ['[keystone_authtoken]\nauth_type = v2password', undefined],
  ['method = noauth\nauth_strategy = $method', undefined],
])('for %j the nearest value is %s', (line, nearest) => {
  const { mistakes } = translateSettings(parseIni(`[DEFAULT]\n${line}`));
  expect(mistakes).toEqual(nearest ? [expect.stringContaining(`Did you mean "${nearest}"?`)] : []);
});

test('a misspelt value is refused, and no settings are printed', async () => {
  const file = join(folderForTest(), 'ironic.conf');
  writeFileSync(file, '[DEFAULT]\nauth_strategy = noath');
  expect(await wrought(['config', 'from-ironic', file], { accept: [2] })).toMatchObject({
    stdout: '',
    stderr: expect.stringContaining('auth_strategy cannot be "noath". Did you mean "noauth"?'),
  });
});
