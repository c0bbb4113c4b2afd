// What an agent reports about its machine, in ironic-python-agent's shape.
import type { BootMode } from './layout.ts';

export type InventoryDisk = {
  name: string;
  model: string;
  /** In bytes. */
  size: number;
  rotational: boolean;
  wwn: string | null;
  wwn_with_extension: string | null;
  wwn_vendor_extension: string | null;
  serial: string | null;
  vendor: string | null;
  hctl: string | null;
  by_path: string | null;
  logical_sectors: number;
  physical_sectors: number;
  tran: string | null;
};

/** The fields of an LLDP frame: each one's type, and its value in hex. */
export type LldpFields = [number, string][];

export type InventoryInterface = {
  name: string;
  mac_address: string;
  ipv4_address: string | null;
  ipv6_address: string | null;
  has_carrier: boolean;
  lldp: LldpFields | null;
  vendor: string | null;
  product: string | null;
  client_id: string | null;
  biosdevname: string | null;
  speed_mbps: number | null;
  pci_address: string | null;
  driver: string | null;
};

export type MemoryModule = {
  slot: string;
  size_mb: number;
  serial?: string;
  part_number?: string;
  manufacturer?: string;
};

export type Inventory = {
  interfaces: InventoryInterface[];
  cpu: {
    model_name: string;
    frequency: string;
    count: number;
    architecture: string;
    flags: string[];
    socket_count: number;
  };
  disks: InventoryDisk[];
  /** `total` is what the kernel can use, in bytes; `physical_mb` is what is fitted. */
  memory: { total: number; physical_mb: number; modules?: MemoryModule[] };
  bmc_address: string | null;
  bmc_v6address: string | null;
  bmc_mac?: string;
  system_vendor: {
    product_name: string;
    serial_number: string;
    manufacturer: string;
    system_uuid: string | null;
    firmware: { vendor: string; version: string; build_date: string };
  };
  boot: { current_boot_mode: BootMode; pxe_interface: string | null };
  hostname: string;
};

/** Numbers are in hex, without `0x`. A GPU is a device whose class starts with `03`. */
export type PciDevice = {
  vendor_id: string;
  product_id: string;
  class: string;
  revision: string | null;
  bus: string;
  numa_node_id: string | null;
};

export type NumaTopology = {
  ram: { numa_node: number; size_kb: number }[];
  cpus: { cpu: number; numa_node: number; thread_siblings: number[] }[];
  nics: { name: string; numa_node: number }[];
};

/** The body of POST /v1/continue_inspection, and the result of `inventory.collect`. */
export type InspectionReport = {
  inventory: Inventory;
  root_disk?: InventoryDisk;
  boot_interface: string | null;
  pci_devices: PciDevice[];
  numa_topology?: NumaTopology;
  lldp_raw?: Record<string, LldpFields>;
  configuration: { collectors: string[]; managers: { name: string; version: string }[] };
  error: string | null;
  /** Ours: what could not be read. */
  warnings: string[];
};
