import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { renameKeys } from '../../src/data-migrations/driver-info.ts';
import { decide, interfacesOf } from '../../src/data-migrations/hardware-types.ts';
import { dataMigrations, driversFor, parseOptions } from '../../src/data-migrations/index.ts';
import { classicDrivers } from '../../src/model/classic-drivers.ts';
import { defaultSettings } from '../../src/model/settings/index.ts';
import { lacksCounterpart, vendorDrivers, vendorOf } from '../../src/model/vendor-drivers.ts';
import { loadSettings } from '../../src/server/settings.ts';
import { onBothDatabases } from '../support/databases.ts';
import { add, ask } from '../support/http.ts';
import { database2018 } from '../support/ironic-2018.ts';
import { serviceForTest } from '../support/service.ts';
import { target } from './support.ts';

const reset = 'migrate_to_hardware_types.reset_unsupported_interfaces';
const decision = (driver: string, set: string[] = [], mayReset = false): any =>
  decide(driver, loadSettings({ set }, {}), mayReset);

describe('the rules of migrate_to_hardware_types', () => {
  test.each([
    ['agent_ipmitool', 'direct'],
    ['agent_ipmitool_socat', 'direct'],
    ['pxe_ipmitool', 'iscsi'],
    ['pxe_ipmitool_socat', 'iscsi'],
  ])('%s becomes ipmi with %s, and network and storage are not touched', (driver, deploy_interface) => {
    expect(decision(driver).change).toEqual({
      driver: 'ipmi',
      boot_interface: 'pxe',
      deploy_interface,
      management_interface: 'ipmitool',
      power_interface: 'ipmitool',
      vendor_interface: 'ipmitool',
      raid_interface: 'agent',
      console_interface: 'ipmitool-socat',
      inspect_interface: 'agent',
      bios_interface: 'no-bios',
      firmware_interface: 'no-firmware',
      rescue_interface: 'no-rescue',
    });
  });

  test('in-band inspection that is not enabled is no obstacle', () => {
    expect(decision('pxe_ipmitool', ['enabled_inspect_interfaces=no-inspect'])).toMatchObject({
      change: { inspect_interface: 'no-inspect' },
      reset: [],
    });
  });

  test('what the table leaves out becomes its no-*, and retired names become those of today', () => {
    expect(decision('pxe_snmp').change).toMatchObject({
      driver: 'snmp',
      management_interface: 'noop',
      inspect_interface: 'no-inspect',
      raid_interface: 'no-raid',
      vendor_interface: 'no-vendor',
      console_interface: 'no-console',
    });
    expect(decision('fake_inspector').change).toMatchObject({
      inspect_interface: 'agent',
      console_interface: 'ipmitool-socat',
    });
    expect(decision('pxe_drac').change).toMatchObject({ driver: 'idrac', power_interface: 'idrac-redfish' });
  });

  test('a hardware type that is not enabled is an obstacle', () => {
    expect(decision('pxe_ipmitool', ['enabled_hardware_types=redfish'], true).obstacles).toEqual([
      expect.stringMatching(/ipmi .* enabled_hardware_types/),
    ]);
  });

  test.each(['boot', 'deploy', 'management', 'power'])('%s is mandatory, even with the option', (kind) => {
    const setting = `enabled_${kind}_interfaces`;
    expect(decision('pxe_ipmitool', [`${setting}=fake`], true).obstacles).toEqual([expect.stringContaining(setting)]);
  });

  test.each(['console', 'raid', 'vendor'])('%s is reset only with the option, and only to an enabled no-*', (kind) => {
    const setting = `enabled_${kind}_interfaces`;
    expect(decision('pxe_ipmitool', [`${setting}=no-${kind}`]).obstacles).toEqual([
      expect.stringMatching(`${setting}.*${reset}=true`),
    ]);
    expect(decision('pxe_ipmitool', [`${setting}=no-${kind}`], true).change[`${kind}_interface`]).toBe(`no-${kind}`);
    expect(decision('pxe_ipmitool', [`${setting}=fake`], true).obstacles).toEqual([expect.stringContaining(setting)]);
  });

  test('a no-* that the table implies must be enabled too', () => {
    expect(decision('pxe_snmp', ['enabled_rescue_interfaces=agent'], true).obstacles).toEqual([
      expect.stringMatching(/no-rescue .* enabled_rescue_interfaces/),
    ]);
  });

  test('every driver ends as a node that the service accepts, or has a successor', () => {
    const drivers = driversFor(defaultSettings);
    for (const driver of classicDrivers.keys()) {
      const { change, obstacles } = decision(driver);
      if (lacksCounterpart(driver)) expect(obstacles[0]).toContain(`switch-driver --from ${driver}`);
      else expect(() => drivers.resolveInterfaces(change.driver, change), driver).not.toThrow();
    }
  });
});

test('the tables in docs/migrating.md are those of the code', async () => {
  const row = (cells: unknown[]) => `| ${cells.join(' | ')} |\n`;
  const table = (head: string[], rows: unknown[][]) => [head, head.map(() => '---'), ...rows].map(row).join('');
  const code = (names: readonly string[], between = ', ') => names.map((name) => `\`${name}\``).join(between);
  const classics = [...classicDrivers].filter(([name]) => !lacksCounterpart(name));
  const classic = table(
    ['Classic driver', 'Hardware type', 'Boot', 'Deploy', 'Management', 'Power', 'Others'],
    classics.map(([name, { type }]) => {
      const { boot, deploy, management, power, ...others } = Object.fromEntries(interfacesOf(name, true));
      const present = Object.entries(others).filter(([kind, value]) => value !== `no-${kind}`);
      return [
        ...[name, type, boot!, deploy!, management!, power!].map((each) => code([each])),
        present.map(([kind, value]) => `${kind} \`${value}\``).join(', '),
      ];
    }),
  );
  const vendor = table(
    ['Hardware type', 'Its classic drivers', 'Switch to', 'Keys that are renamed'],
    [...vendorDrivers].map(([name, each]) => [
      code([name]),
      code([...classicDrivers.keys()].filter((driver) => vendorOf(driver) === each && lacksCounterpart(driver))),
      code(each.successors, ' or '),
      each.prefix ? code([`${each.prefix}_*`]) : 'none',
    ]),
  );
  const path = packagePath('docs', 'migrating.md');
  const page = readFileSync(path, 'utf8')
    .replace(/^\| Classic driver \|.*\n(\|.*\n)*/m, classic)
    .replace(/^\| Hardware type \| Its classic.*\n(\|.*\n)*/m, vendor);
  expect(page).toContain(classic);
  expect(page).toContain(vendor);
  await expect(page).toMatchFileSnapshot(path);
});

test.each([
  [
    'ilo',
    'redfish',
    { ilo_address: 'bmc1', client_port: 8443, ca_file: '/ca.pem' },
    { redfish_address: 'https://bmc1:8443', client_port: 8443, redfish_verify_ca: '/ca.pem' },
  ],
  [
    'irmc',
    'redfish',
    { irmc_address: 'fd00::5', irmc_port: '443' },
    { redfish_address: 'https://[fd00::5]', irmc_port: '443' },
  ],
  [
    'ibmc',
    'ipmi',
    { ibmc_address: 'https://[fd00::5]:8443', ibmc_username: 'a' },
    { ipmi_address: 'fd00::5', ipmi_username: 'a' },
  ],
  ['ipmi', 'redfish', { ipmi_address: 'bmc1', ipmi_port: 623 }, { redfish_address: 'https://bmc1', ipmi_port: 623 }],
  [
    'drac',
    'redfish',
    { drac_host: 'old', redfish_address: 'https://new' },
    { drac_host: 'old', redfish_address: 'https://new' },
  ],
] as const)('keys of %s are renamed for %s', (prefix, to, before, after) => {
  expect(renameKeys(before, prefix, to)).toEqual(after);
});

onBothDatabases((newDatabase) => {
  test('classic nodes can be read, and are driven once they are migrated beside the service', async () => {
    const ipmi = { driver_info: { ipmi_address: '127.0.0.1', ipmi_password: 'secret' }, provision_state: 'enroll' };
    const source = database2018({
      a: { resource_class: 'small' },
      b: { storage_interface: 'fake' },
      c: {},
      agent: { driver: 'agent_ipmitool', ...ipmi },
      dell: {
        driver: 'pxe_drac',
        provision_state: 'enroll',
        driver_info: { drac_address: '127.0.0.1', drac_password: 'calvin' },
      },
      modern: { driver: 'fake-hardware', resource_class: 'large' },
    });
    const here = target(await newDatabase());
    await here.run('import-ironic', source.path);
    const imported = await here.nodes();
    const service = await serviceForTest(here);
    const call = (method: string, path: string, body?: unknown) => ask(service.url, method, path, body);
    await expect.poll(service.log).toMatch(/3 nodes have the classic driver fake.*online-data-migrations/);
    expect((await call('GET', '/v1/nodes/agent')).body).toMatchObject({
      driver: 'agent_ipmitool',
      power_interface: null,
      maintenance: false,
    });
    for (const path of [
      'states',
      'validate',
      'states/console',
      'management/boot_device',
      'management/indicators',
      'vendor_passthru/methods',
      'vifs',
      'bios',
      'firmware',
      'vmedia',
    ])
      expect((await call('GET', `/v1/nodes/a/${path}`)).status, path).toBeLessThan(500);
    for (const path of ['nodes/a/steps', 'nodes/a/operations', 'nodes/a/explanation', 'fleet'])
      expect((await call('GET', `/wrought/v1/${path}`)).status, path).toBeLessThan(500);
    for (const refused of [
      await call('PUT', '/v1/nodes/agent/states/power', { target: 'power on' }),
      await call('PUT', '/v1/nodes/agent/states/provision', { target: 'manage' }),
      await call('GET', '/v1/nodes/agent/management/boot_device'),
      await call('POST', '/v1/nodes', { driver: 'agent_ipmitool' }),
      await call('PATCH', '/v1/nodes/modern', [add('/driver', 'agent_ipmitool')]),
    ])
      expect(refused).toMatchObject({
        status: 400,
        fault: expect.stringMatching(/classic driver.*hardware type ipmi/),
      });
    expect((await call('GET', '/v1/drivers?type=classic')).body).toEqual({ drivers: [] });
    await call('POST', '/v1/allocations', { name: 'one', resource_class: 'small' });
    await expect
      .poll(async () => (await call('GET', '/v1/allocations/one')).body.last_error)
      .toContain('1 with a classic driver');
    expect(await here.run('db', 'check')).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/agent_ipmitool.*online-data-migrations\n.* agent\n/),
    });

    const without = ['--set', 'enabled_hardware_types=fake-hardware,idrac'];
    expect(await here.run('db', 'online_data_migrations', '--max-count', '2', ...without)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('migrated 2 of 5'),
    });
    expect(await here.run('db', 'online-data-migrations', '--max-count', '3', ...without)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('migrated 2 of 3'),
      stderr: expect.stringMatching(/Skipped the node with driver agent_ipmitool.*enabled_hardware_types/),
    });
    const first = await here.nodes();
    expect(first.agent).toEqual(imported.agent);
    expect(first.modern).toEqual(imported.modern);
    expect(first.b).toMatchObject({ driver: 'fake-hardware', power_interface: 'fake', storage_interface: 'fake' });
    expect(first.dell!.driver_info).toEqual({ redfish_address: 'https://127.0.0.1', redfish_password: 'calvin' });
    expect(first.dell!.bmc_address).toBe('127.0.0.1:443');

    await here.run(
      'db',
      'online-data-migrations',
      '--set',
      'enabled_raid_interfaces=no-raid',
      '--option',
      `${reset}=True`,
    );
    const second = await here.nodes();
    expect(second.agent).toMatchObject({ driver: 'ipmi', raid_interface: 'no-raid', driver_info: ipmi.driver_info });
    expect(second.dell).toEqual(first.dell);
    expect((await here.run('db', 'check')).status).toBe(0);
    expect((await call('PUT', '/v1/nodes/a/states/provision', { target: 'active' })).status).toBe(202);
    await expect.poll(async () => (await call('GET', '/v1/nodes/a')).body.provision_state).toBe('active');
  });
});

test.each([
  ['reset=true', 'MIGRATION.KEY=VALUE'],
  ['migrate_to_hardware_types.constructor=1', 'has no option'],
  [`${reset}=perhaps`, 'true or false'],
])('the option %s is refused', (option, message) => {
  expect(() => parseOptions(dataMigrations, [option])).toThrow(message);
});

test('a bad argument is refused before anything runs, and so is a missing database', async () => {
  const here = target();
  expect(await here.run('db', 'online-data-migrations')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('no Wrought database'),
  });
  await here.run('import-ironic', database2018({ a: {} }).path);
  for (const [args, message] of [
    [['--max-count', '0'], '1 or more'],
    [['--option', 'migrate_to_hardware_type.x=1'], 'no migration'],
    [['--max'], 'unknown option'],
  ] as const)
    expect(await here.run('db', 'online-data-migrations', ...args)).toMatchObject({
      status: 127,
      stderr: expect.stringContaining(message),
    });
  expect((await here.nodes()).a!.driver).toBe('fake');
});

test("switch-driver moves a vendor's nodes, and leaves them in maintenance", async () => {
  const driver_info = { ilo_address: '192.0.2.7', ilo_username: 'admin', ilo_password: 'secret' };
  const source = database2018({
    hpe: { driver: 'agent_ilo', driver_info, provision_state: 'clean wait' },
    blank: { driver: 'agent_ilo' },
    dell: {
      driver: 'idrac',
      power_interface: 'idrac',
      boot_interface: 'pxe',
      deploy_interface: 'ansible',
      driver_info: { drac_address: '192.0.2.8' },
    },
  });
  const here = target();
  await here.run('import-ironic', source.path);
  const imported = await here.nodes();
  const command = ['db', 'switch-driver', '--from', 'agent_ilo', '--driver-info', 'redfish_verify_ca=false'];
  expect((await here.run(...command, '--node', 'hpe', '--dry-run')).stdout).toContain('Would switch 1 node');
  expect((await here.run(...command, '--to', 'snmp')).stderr).toContain('--to takes: redfish, ipmi');
  expect(await here.nodes()).toEqual(imported);

  expect(await here.run(...command)).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Skipped node blank: .*redfish_address/),
  });
  await here.run('db', 'switch-driver', '--from', 'idrac');
  const { hpe, blank, dell } = await here.nodes();
  expect(blank).toEqual(imported.blank);
  expect(hpe).toMatchObject({
    driver: 'redfish',
    boot_interface: 'redfish-virtual-media',
    deploy_interface: 'direct',
    power_interface: 'redfish',
    raid_interface: 'agent',
    maintenance: true,
    bmc_address: '192.0.2.7:443',
  });
  expect(hpe!.driver_info).toEqual({
    redfish_address: 'https://192.0.2.7',
    redfish_username: 'admin',
    redfish_password: 'secret',
    redfish_verify_ca: 'false',
  });
  expect(hpe!.maintenance_reason).toMatch(/switched from agent_ilo.*"clean wait"/);
  expect(hpe!.maintenance_reason).not.toContain('switch-driver');
  expect(dell).toMatchObject({
    power_interface: 'idrac-redfish',
    boot_interface: 'pxe',
    deploy_interface: 'ansible',
    maintenance_reason: expect.stringContaining('deploy_interface ansible'),
  });
});
