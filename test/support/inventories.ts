// Reports as an agent sends them, for tests of hooks and rules.
import type { JsonObject } from '../../src/base/json.ts';
import type { Node } from '../../src/model/node.ts';

export const gibibyte = 2 ** 30;
const hex = (text: string) => Buffer.from(text).toString('hex');

export const lldpFrame: [number, string][] = [
  [1, '04aabbcc001122'],
  [2, `05${hex('Ethernet1/7')}`],
  [3, '0078'],
  [4, hex('rack 4, unit 7')],
  [5, hex('leaf-4a')],
  [6, hex('Switch OS 9.3')],
  [7, '00140004'],
  [8, '0501c0000201020000000100'],
  [8, '110220010db8000000000000000000000001020000000100'],
  [127, '0080c2010064'],
  [127, '0080c2020600c8'],
  [127, `0080c203006404${hex('prod')}`],
  [127, `0080c20300c807${hex('storage')}`],
  [127, '0080c204028137'],
  [127, '0080c206000a'],
  [127, '0080c20703000001f4'],
  [127, '00120f01036c01001e'],
  [127, '00120f042400'],
  [127, '00aabb0101'],
  [0, ''],
];

export const nic = (name: string, mac_address: string, more: JsonObject = {}): JsonObject => ({
  name,
  mac_address,
  ipv4_address: null,
  ipv6_address: null,
  has_carrier: true,
  lldp: null,
  client_id: null,
  ...more,
});

export const disk = (name: string, gib: number, serial: string, more: JsonObject = {}): JsonObject => ({
  name,
  size: gib * gibibyte,
  serial,
  model: 'Disk',
  rotational: false,
  ...more,
});

/** A server with three NICs, whose MACs are `${prefix}:01` to `:03`. The first booted; the last has no address. */
export function serverReport(prefix = '52:54:00:10:00'): JsonObject & { inventory: JsonObject } {
  const disks = [disk('/dev/sda', 960, 'BIG1', { rotational: true }), disk('/dev/nvme0n1', 240, 'FAST1')];
  return {
    inventory: {
      interfaces: [
        nic('eno1', `${prefix}:01`, { ipv4_address: '192.0.2.10', lldp: lldpFrame }),
        nic('eno2', `${prefix}:02`, { ipv6_address: '2001:db8:1::5%eno2', client_id: 'ff:00:00:02' }),
        nic('eno3', `${prefix}:03`),
      ],
      cpu: { model_name: 'Test CPU', count: 16, architecture: 'x86_64', flags: ['fpu', 'aes', 'vmx', 'pdpe1gb'] },
      memory: { total: 63 * gibibyte, physical_mb: 65536 },
      disks,
      system_vendor: { manufacturer: 'Dell Inc.', product_name: 'PowerEdge R650', serial_number: 'ABC123' },
      boot: { current_boot_mode: 'uefi', pxe_interface: `${prefix}:01` },
      bmc_address: null,
      hostname: 'localhost',
    },
    root_disk: disks[1],
    pci_devices: [
      { vendor_id: '10de', product_id: '1eb8', class: '030200', bus: '0000:3b:00.0' },
      { vendor_id: '10de', product_id: '1eb8', class: '030200', bus: '0000:5e:00.0' },
      { vendor_id: '8086', product_id: '1572', class: '020000', bus: '0000:18:00.0' },
    ],
    data: [
      ['cpu', 'physical', 'number', '2'],
      ['disk', 'sda', 'vendor', 'ATA'],
    ],
    error: null,
  };
}

/** As much of a node as hooks and rules read. */
export const nodeWith = (fields: Partial<Node> = {}) =>
  ({
    uuid: '5f3c51c9-5a7d-4c1e-9d0b-0d1f5d3f7a10',
    name: 'web1',
    driver: 'redfish',
    provision_state: 'inspecting',
    driver_info: {},
    properties: {},
    extra: {},
    traits: [],
    maintenance: false,
    ...fields,
  }) as Node;
