// Reads the machine's hardware from /proc, /sys, SMBIOS and the BMC. A part that can't be read gives a warning.

import { machine, networkInterfaces } from 'node:os';
import { basename, join } from 'node:path';
import { groupBy } from '../../base/group-by.ts';
import { run } from '../../base/spawn.ts';
import type { Inventory, InventoryInterface, MemoryModule, NumaTopology, PciDevice } from '../../wire/inventory.ts';
import { colonFields, namesIn, readSysText, targetOf } from './sysfs.ts';

const pciAddress = /[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d/g;

export function readInterfaces(root: string): InventoryInterface[] {
  const addresses = networkInterfaces();
  const net = join(root, 'sys/class/net');
  return namesIn(net)
    .filter((name) => targetOf(net, name, 'device') && readSysText(net, name, 'address'))
    .map((name) => {
      const own = addresses[name] ?? [];
      const address = readSysText(net, name, 'address');
      const speed = Number(readSysText(net, name, 'speed'));
      // An InfiniBand address has 20 bytes. The last 8 are the port's GUID, which gives a MAC and a DHCP client id.
      const guid = address.split(':').length === 20 ? address.split(':').slice(12) : undefined;
      return {
        name,
        mac_address: guid ? guid.toSpliced(3, 2).join(':') : address,
        client_id: guid ? `ff:00:00:00:00:00:02:00:00:02:c9:00:${guid.join(':')}` : null,
        ipv4_address: own.find(({ family }) => family === 'IPv4')?.address ?? null,
        ipv6_address:
          own.filter(({ family }) => family === 'IPv6').sort((a, b) => (a.scopeid ?? 0) - (b.scopeid ?? 0))[0]
            ?.address ?? null,
        has_carrier: readSysText(net, name, 'carrier') === '1',
        lldp: null,
        vendor: readSysText(net, name, 'device/vendor') || null,
        product: readSysText(net, name, 'device/device') || null,
        biosdevname: null,
        speed_mbps: speed > 0 ? speed : null,
        pci_address: targetOf(net, name, 'device').match(pciAddress)?.pop() ?? null,
        driver: basename(targetOf(net, name, 'device/driver')) || null,
      };
    });
}

const numbered = (folder: string, stem: string): number[] =>
  namesIn(folder).flatMap((name) => (new RegExp(`^${stem}\\d+$`).test(name) ? Number(name.slice(stem.length)) : []));

export function readCpu(root: string): Inventory['cpu'] {
  const folder = join(root, 'sys/devices/system/cpu');
  const threads = numbered(folder, 'cpu');
  const first = colonFields(readSysText(root, 'proc/cpuinfo').split('\n\n')[0] ?? '');
  const fastestKhz = Number(readSysText(folder, 'cpu0/cpufreq/cpuinfo_max_freq'));
  const sockets = threads.map((cpu) => readSysText(folder, `cpu${cpu}/topology/physical_package_id`));
  return {
    model_name: first.get('model name') ?? '',
    frequency: fastestKhz ? (fastestKhz / 1000).toFixed(4) : (first.get('cpu MHz') ?? ''),
    count: threads.length,
    architecture: machine(),
    flags: (first.get('flags') ?? first.get('Features'))?.split(' ') ?? [],
    socket_count: new Set(sockets.filter(Boolean)).size,
  };
}

export const memoryFigure = (text: string, name: string): number =>
  Number(new RegExp(`${name}:\\s+(\\d+) kB`).exec(text)?.[1] ?? 0) * 1024;

/** From the output of `dmidecode --type 17`. */
export function parseMemoryModules(listing: string): MemoryModule[] {
  return listing.split('\n\n').flatMap((record) => {
    const fields = colonFields(record);
    const [, amount, unit = ''] = /^(\d+) ([MGT])i?B$/.exec(fields.get('Size') ?? '') ?? [];
    const known = (name: string): string | undefined =>
      /^(not specified|unknown|none|0*)$/i.test(fields.get(name) ?? '') ? undefined : fields.get(name);
    // Some boards list their firmware's flash chip here.
    if (!amount || fields.get('Type') === 'Flash') return [];
    return {
      slot: [known('Bank Locator'), known('Locator')].filter(Boolean).join(' '),
      size_mb: Number(amount) * 1024 ** 'MGT'.indexOf(unit),
      serial: known('Serial Number'),
      part_number: known('Part Number'),
      manufacturer: known('Manufacturer'),
    };
  });
}

export function readSystemVendor(root: string): Inventory['system_vendor'] {
  const dmi = (file: string): string => readSysText(root, 'sys/class/dmi/id', file);
  return {
    manufacturer: dmi('sys_vendor'),
    product_name: dmi('product_name'),
    serial_number: dmi('product_serial'),
    system_uuid: dmi('product_uuid') || null,
    firmware: { vendor: dmi('bios_vendor'), version: dmi('bios_version'), build_date: dmi('bios_date') },
  };
}

export function readPciDevices(root: string): PciDevice[] {
  const folder = join(root, 'sys/bus/pci/devices');
  return namesIn(folder).map((bus) => {
    const hex = (file: string): string => readSysText(folder, bus, file).replace(/^0x/, '');
    return {
      vendor_id: hex('vendor'),
      product_id: hex('device'),
      class: hex('class'),
      revision: hex('revision') || null,
      bus,
      numa_node_id: readSysText(folder, bus, 'numa_node') || null,
    };
  });
}

export function readNuma(root: string, interfaces: InventoryInterface[]): NumaTopology | undefined {
  const folder = join(root, 'sys/devices/system/node');
  const nodes = numbered(folder, 'node');
  if (nodes.length === 0) return undefined;
  const cpus = nodes.flatMap((numa_node) => {
    const own = join(folder, `node${numa_node}`);
    const cores = groupBy(numbered(own, 'cpu'), (id) => readSysText(own, `cpu${id}/topology/core_id`));
    return [...cores].map(([core, thread_siblings]) => ({ cpu: Number(core), numa_node, thread_siblings }));
  });
  const nodeOf = ({ pci_address }: InventoryInterface): number =>
    Math.max(0, Number(readSysText(root, 'sys/bus/pci/devices', pci_address ?? '', 'numa_node')));
  return {
    ram: nodes.map((numa_node) => ({
      numa_node,
      size_kb: memoryFigure(readSysText(folder, `node${numa_node}/meminfo`), 'MemTotal') / 1024,
    })),
    cpus,
    nics: interfaces.map((nic) => ({ name: nic.name, numa_node: nodeOf(nic) })),
  };
}

export type BmcFacts = Pick<Inventory, 'bmc_address' | 'bmc_v6address' | 'bmc_mac'>;

/** From the output of `ipmitool lan print` and `lan6 print`. */
export function parseBmcChannel(lan: string, lan6: string): BmcFacts {
  const fields = colonFields(lan);
  const set = (value: string | undefined): string | undefined => (value && /[1-9a-f]/i.test(value) ? value : undefined);
  const active = [...lan6.matchAll(/Address:\s+([0-9a-f:]+)\/\d+\s+Status:\s+active/gi)].map(([, address]) => address);
  return {
    bmc_address: set(fields.get('IP Address')) ?? null,
    bmc_v6address: active.find((address) => set(address) && !/^fe80/i.test(address ?? '')) ?? null,
    bmc_mac: set(fields.get('MAC Address')),
  };
}

/** The first of the BMC's channels that has an address. */
export async function readBmc(signal: AbortSignal): Promise<BmcFacts> {
  const print = async (kind: string, channel: number): Promise<string> =>
    (await run('ipmitool', [kind, 'print', `${channel}`], { signal, accept: [0, 1] })).stdout;
  for (let channel = 1; channel <= 11 && targetOf('/dev/ipmi0'); channel++) {
    const lan = await print('lan', channel);
    const facts = parseBmcChannel(lan, lan && (await print('lan6', channel)));
    if (facts.bmc_address || facts.bmc_v6address) return facts;
  }
  return parseBmcChannel('', '');
}
