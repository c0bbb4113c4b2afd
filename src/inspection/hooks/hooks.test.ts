import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { disk, nic, nodeWith, serverReport } from '../../../test/support/inventories.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Node } from '../../model/node.ts';
import type { Port } from '../../model/resources.ts';
import { defaultSettings, type Settings, settingTable } from '../../model/settings/index.ts';
import { newPort } from '../kit/draft.ts';
import { editedFields } from '../kit/values.ts';
import { processFindings } from '../process.ts';
import { readAgentReport } from '../report.ts';
import { essentials } from './essentials.ts';
import type { HookInput } from './hook.ts';
import { hookNames, resolveHooks } from './index.ts';

interface Given extends Partial<Omit<HookInput, 'settings'>> {
  report?: JsonObject;
  node?: Partial<Node>;
  ports?: Port[];
  settings?: Partial<Settings>;
}

async function run(names: string, given: Given = {}) {
  const settings = { ...defaultSettings, ...given.settings };
  const node = nodeWith(given.node);
  const listed = resolveHooks(names.split(',').filter(Boolean), settings, 'the test');
  const changes = await processFindings({
    node,
    settings,
    ports: given.ports ?? [],
    findings: readAgentReport(given.report ?? serverReport()),
    hooks: {
      chosen: given.source === 'bmc' ? [essentials, ...listed] : listed,
      input: { source: 'agent', incomplete: false, previous: undefined, accelerators: undefined, ...given },
    },
  });
  const properties = editedFields(node, changes.node).properties ?? node.properties;
  return {
    ...changes,
    properties,
    added: changes.addedPorts.map((port) => [port.address.slice(-2), port.pxe_enabled]),
  };
}

const withInventory = (change: JsonObject) => ({
  ...serverReport(),
  inventory: { ...serverReport().inventory, ...change },
});
const stored = (last: string, more: Partial<Port> = {}) =>
  ({ ...newPort(`52:54:00:10:00:${last}`, true), uuid: `port-${last}`, ...more }) as Port;
const portHooks = 'validate-interfaces,ports';

describe('the list of hooks', () => {
  test('has 16, and refuses a typo with the nearest name', async () => {
    expect(hookNames).toHaveLength(16);
    await expect(run('memroy')).rejects.toThrow('Unknown hook "memroy" in the test. Did you mean "memory"?');
  });

  test('refuses a hook that comes before one it needs', async () => {
    await expect(run('ports,validate-interfaces')).rejects.toThrow('needs "validate-interfaces"');
  });

  test('$default_hooks stands for the defaults', async () => {
    expect(await run('$default_hooks,cpus')).toMatchObject({
      properties: { cpu_arch: 'x86_64', cpus: 16 },
      added: [['01', true]],
    });
  });

  test('an error of the ramdisk fails before any other hook', async () => {
    const given = {
      report: { ...serverReport(), error: 'no disks' },
      node: { properties: { root_device: { serial: 'x' } } },
    };
    await expect(run('root-device,ramdisk-error', given)).rejects.toThrow('Ramdisk reported error: no disks');
  });
});

describe('properties', () => {
  test.each<[string, JsonObject]>([
    ['architecture', { cpu_arch: 'x86_64' }],
    ['memory', { memory_mb: 65536 }],
    ['cpus', { cpus: 16 }],
    ['root-device', { local_gb: 239 }],
    ['boot-mode', { capabilities: 'boot_mode:uefi' }],
    ['cpu-capabilities', { capabilities: 'cpu_vt:true,cpu_aes:true,cpu_hugepages_1g:true' }],
  ])('%s', async (hook, properties) => expect((await run(hook)).properties).toEqual(properties));

  test('other capabilities stay', async () => {
    const node = { properties: { capabilities: 'rack:4,boot_mode:bios' } };
    expect((await run('boot-mode', { node })).properties.capabilities).toBe('rack:4,boot_mode:uefi');
  });

  test('pci-devices counts the devices that have an alias', async () => {
    const alias = settingTable['inspector.pci_device_alias'].parse(
      '{"vendor_id": "10de", "product_id": "1eb8", "name": "t4"}',
    );
    expect(
      (await run('pci-devices', { settings: { 'inspector.pci_device_alias': alias } })).properties.capabilities,
    ).toBe('t4:2');
  });

  test('accelerators uses the built-in list, or the one given', async () => {
    expect((await run('accelerators')).properties.accelerators).toMatchObject([
      { type: 'GPU', device_info: 'NVIDIA Corporation Tesla T4', pci_address: '0000:3b:00.0' },
      { pci_address: '0000:5e:00.0' },
    ]);
    const accelerators = [{ vendor_id: '8086', device_id: '1572', type: 'NIC' }];
    expect((await run('accelerators', { accelerators })).properties.accelerators).toEqual([
      { ...accelerators[0], pci_address: '0000:18:00.0' },
    ]);
  });

  test('root-device follows hints, and leaves out skipped disks', async () => {
    const hinted = (properties: JsonObject) => run('root-device', { node: { properties } });
    expect((await hinted({ root_device: { rotational: true } })).plugin_data).toMatchObject({
      local_gb: 959,
      root_disk: { serial: 'BIG1' },
    });
    expect(
      (await hinted({ root_device: { size: '>= 100' }, skip_block_devices: [{ serial: 'BIG1' }] })).properties.local_gb,
    ).toBe(239);
    await expect(hinted({ root_device: { serial: 'GONE' } })).rejects.toThrow('No disk matches the root device hints');
  });

  test('raid-device takes the one new disk', async () => {
    const after = async (...disks: JsonObject[]) =>
      (await run('raid-device', { previous: { disks } })).properties.root_device;
    expect(await after(disk('/dev/sda', 1, 'BIG1'))).toEqual({ serial: 'FAST1' });
    expect(await after()).toBeUndefined();
  });

  test('a missing value costs a warning and keeps the property', async () => {
    const result = await run('memory', {
      report: withInventory({ memory: 'lots' }),
      node: { properties: { memory_mb: 512 } },
    });
    expect(result.properties).toEqual({ memory_mb: 512 });
    expect(result.warnings).toEqual(['The inventory has no memory size, so memory_mb is not set.']);
  });

  test("a BMC's report sets the essentials with no hook listed", async () => {
    const node = { properties: { capabilities: 'boot_mode:bios', root_device: { name: '/dev/unknown-to-a-bmc' } } };
    expect((await run('', { source: 'bmc', node })).properties).toMatchObject({
      memory_mb: 65536,
      local_gb: 239,
      cpu_arch: 'x86_64',
      capabilities: 'boot_mode:bios',
    });
  });
});

describe('ports', () => {
  test.each([
    ['pxe', ['01']],
    ['active', ['01', '02']],
    ['all', ['01', '02', '03']],
    ['disabled', []],
  ] as const)('add_ports=%s', async (policy, expected) => {
    const { added } = await run(portHooks, { settings: { 'inspector.add_ports': policy } });
    expect(added).toEqual(expected.map((last) => [last, last === '01']));
  });

  test.each([
    ['all', []],
    ['present', ['port-99']],
    ['added', ['port-02', 'port-99']],
  ] as const)('keep_ports=%s', async (policy, expected) => {
    const given = {
      ports: ['01', '02', '99'].map((last) => stored(last)),
      settings: { 'inspector.keep_ports': policy },
    };
    expect((await run(portHooks, given)).removedPorts.map((port) => port.uuid)).toEqual(expected);
  });

  test.each<[string, Given]>([
    ['under a tenant', { node: { provision_state: 'servicing' } }],
    ['when the source missed something', { incomplete: true }],
    ['when no NIC was found', { report: withInventory({ interfaces: [] }) }],
  ])('none is deleted %s', async (_, given) => {
    const settings = { 'inspector.keep_ports': 'present' } as const;
    expect((await run(portHooks, { ...given, ports: [stored('99')], settings })).removedPorts).toEqual([]);
  });

  test('a BMC that does not know the boot NIC leaves pxe_enabled alone', async () => {
    const result = await run(portHooks, { source: 'bmc', report: withInventory({ boot: {} }), ports: [stored('01')] });
    expect(result.changedPorts).toEqual([]);
    expect(result.added).toEqual([
      ['02', false],
      ['03', false],
    ]);
  });

  test("odd addresses, repeats and the BMC's USB NIC get none", async () => {
    const interfaces = [
      nic('fc0', '20:00:00:25:b5:00:00:0f'),
      nic('eno1', '00:00:00:00:00:00'),
      nic('usb0', '02:00:00:00:00:aa', { driver: 'cdc_ether' }),
      nic('eno2', '52:54:00:AB:CD:EF'),
      nic('eno2.100', '52:54:00:ab:cd:ef'),
    ];
    const result = await run(portHooks, { report: withInventory({ interfaces, boot: {} }) });
    expect(result.addedPorts.map((port) => port.address)).toEqual(['52:54:00:ab:cd:ef']);
    expect(result.warnings).toEqual([expect.stringContaining('NIC fc0'), expect.stringContaining('NIC eno1')]);
  });

  test('the switch, the physical network and the client id are noted', async () => {
    const map = settingTable['inspector.physical_network_cidr_map'].parse('192.0.2.0/24:front,2001:db8:1::/64:back');
    const result = await run(`${portHooks},local-link-connection,physical-network`, {
      ports: [stored('01', { local_link_connection: { port_id: 'set by hand' } })],
      settings: { 'inspector.add_ports': 'active', 'inspector.physical_network_cidr_map': map },
    });
    expect(result.changedPorts[0]?.change).toEqual({
      physical_network: 'front',
      local_link_connection: { port_id: 'set by hand', switch_id: 'aa:bb:cc:00:11:22', switch_info: 'leaf-4a' },
    });
    expect(result.addedPorts).toMatchObject([{ physical_network: 'back', extra: { 'client-id': 'ff:00:00:02' } }]);
  });
});

describe('plugin data', () => {
  test('parse-lldp', async () => {
    expect((await run('parse-lldp')).plugin_data.parsed_lldp).toMatchObject({
      eno1: {
        switch_chassis_id: 'aa:bb:cc:00:11:22',
        switch_port_id: 'Ethernet1/7',
        switch_capabilities_support: ['Bridge', 'Router'],
        switch_mgmt_addresses: ['192.0.2.1', '2001:db8::1'],
        switch_port_untagged_vlan_id: 100,
        switch_port_vlans: [
          { id: 100, name: 'prod' },
          { id: 200, name: 'storage' },
        ],
        switch_port_link_aggregation_id: 500,
        switch_port_mau_type: '1000BASE-T full duplex',
        switch_port_mtu: 9216,
      },
    });
  });

  test('a broken LLDP field costs only itself', async () => {
    const result = await run('parse-lldp', {
      report: {
        ...serverReport(),
        lldp_raw: {
          eno1: [
            [1, '04aa'],
            [5, 'zz'],
            [4, 'ff'],
            [5, '6f6b'],
          ],
        },
      },
    });
    expect(result.plugin_data.parsed_lldp).toEqual({ eno1: { switch_system_name: 'ok' } });
    expect(result.warnings).toEqual(['3 LLDP fields of NIC eno1 could not be read.']);
  });

  test('extra-hardware', async () => {
    const { plugin_data } = await run('extra-hardware');
    expect(plugin_data.extra).toEqual({ cpu: { physical: { number: 2 } }, disk: { sda: { vendor: 'ATA' } } });
    expect(plugin_data).not.toHaveProperty('data');
  });

  test('names from a machine reach no prototype', async () => {
    const report = {
      ...withInventory({ interfaces: [nic('__proto__', '52:54:00:00:00:01', { lldp: [[5, '6f6b']] })] }),
      data: [['__proto__', 'a', 'b', 1]],
    };
    await run('validate-interfaces,parse-lldp,extra-hardware', { report });
    expect(Object.keys(Object.prototype)).toEqual([]);
  });
});

test('no shape of inventory makes a hook throw, and none changes its input', async () => {
  const part = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.array(
      fc.dictionary(
        fc.constantFrom('name', 'mac_address', 'size', 'lldp', 'ipv4_address', 'serial'),
        fc.jsonValue({ maxDepth: 2 }),
      ),
    ),
  );
  const inventory = fc.dictionary(fc.constantFrom('interfaces', 'cpu', 'disks', 'memory', 'boot'), part);
  const rest = fc.dictionary(fc.constantFrom('pci_devices', 'lldp_raw', 'root_disk', 'data', 'parsed_lldp'), part);
  const all = ['validate-interfaces', ...hookNames].join(',');
  await fc.assert(
    fc.asyncProperty(inventory, rest, fc.constantFrom('agent', 'bmc'), async (inventory, rest, source) => {
      const report = { ...rest, inventory } as JsonObject;
      const before = JSON.stringify(report);
      await run(all, { report, source, previous: report.inventory as JsonObject });
      return JSON.stringify(report) === before;
    }),
    { seed: 6, numRuns: 100 },
  );
});
