import type { InventoryInterface } from '../../wire/inventory.ts';
import type { MachineFacts } from '../kit/host.ts';
import type { FileMachine } from './machine.ts';

function networkCard(mac: string, index: number): InventoryInterface & { pci_address: string } {
  return {
    name: `eth${index}`,
    mac_address: mac,
    // An address reserved for documentation, because inspection skips a NIC with a loopback address.
    ipv4_address: index === 0 ? `192.0.2.${1 + (Number.parseInt(mac.slice(-2), 16) % 254)}` : null,
    ipv6_address: null,
    has_carrier: true,
    lldp: null,
    vendor: '0x1af4',
    product: '0x1041',
    client_id: null,
    biosdevname: null,
    speed_mbps: 10_000,
    pci_address: `0000:01:${index.toString(16).padStart(2, '0')}.0`,
    driver: 'virtio_net',
  };
}

/** The hardware that a simulated machine reports. */
export function describeMachine(machine: FileMachine): MachineFacts {
  const { cpus = 2, memoryMib = 4096 } = machine;
  const interfaces = machine.macs.map(networkCard);
  return {
    inventory: {
      interfaces,
      cpu: {
        model_name: 'Simulated CPU',
        frequency: '2000.0',
        count: cpus,
        architecture: 'x86_64',
        flags: ['aes', 'lm', 'pse', 'sse2', 'vmx'],
        socket_count: 1,
      },
      memory: { total: memoryMib * 2 ** 20, physical_mb: memoryMib },
      bmc_address: null,
      bmc_v6address: null,
      system_vendor: {
        manufacturer: machine.manufacturer ?? 'Wrought',
        product_name: machine.model ?? 'Simulated machine',
        serial_number: machine.serial,
        system_uuid: machine.uuid,
        firmware: { vendor: 'Wrought', version: '1.0', build_date: '' },
      },
      boot: { current_boot_mode: machine.bootMode, pxe_interface: machine.bootMac ?? null },
      hostname: machine.name ?? 'localhost',
    },
    pci_devices: interfaces.map(({ pci_address }) => ({
      vendor_id: '1af4',
      product_id: '1041',
      class: '020000',
      revision: '01',
      bus: pci_address,
      numa_node_id: '0',
    })),
    numa_topology: {
      ram: [{ numa_node: 0, size_kb: memoryMib * 1024 }],
      cpus: Array.from({ length: cpus }, (_, cpu) => ({ cpu, numa_node: 0, thread_siblings: [cpu] })),
      nics: interfaces.map(({ name }) => ({ name, numa_node: 0 })),
    },
    warnings: [],
  };
}
