// An inventory in the shape of Metal³'s status.hardware.
import { isObject, type Json, type JsonObject } from '../base/json.ts';
import { objectsAt, positiveAt, stringAt } from '../inspection/kit/values.ts';

function storage(disk: JsonObject): JsonObject {
  const name = stringAt(disk, 'name');
  const path = stringAt(disk, 'by_path');
  return {
    name,
    alternateNames: path ? [path] : undefined,
    rotational: disk.rotational === true,
    type: disk.rotational ? 'HDD' : name?.startsWith('/dev/nvme') ? 'NVME' : 'SSD',
    sizeBytes: positiveAt(disk, 'size'),
    vendor: stringAt(disk, 'vendor'),
    model: stringAt(disk, 'model'),
    serialNumber: stringAt(disk, 'serial'),
    wwn: stringAt(disk, 'wwn'),
    wwnWithExtension: stringAt(disk, 'wwn_with_extension'),
    wwnVendorExtension: stringAt(disk, 'wwn_vendor_extension'),
    hctl: stringAt(disk, 'hctl'),
  };
}

function nic(card: JsonObject): JsonObject {
  const speed = positiveAt(card, 'speed_mbps');
  return {
    name: stringAt(card, 'name'),
    mac: stringAt(card, 'mac_address'),
    ip: stringAt(card, 'ipv4_address') ?? stringAt(card, 'ipv6_address'),
    model: [stringAt(card, 'vendor'), stringAt(card, 'product')].filter(Boolean).join(' ') || undefined,
    speedGbps: speed && Math.floor(speed / 1000),
    pciAddress: stringAt(card, 'pci_address'),
  };
}

export function hardwareDetails(inventory: JsonObject): JsonObject {
  const maker = (...path: string[]): Json | undefined => stringAt(inventory, 'system_vendor', ...path);
  return {
    systemVendor: {
      manufacturer: maker('manufacturer'),
      productName: maker('product_name'),
      serialNumber: maker('serial_number'),
    },
    firmware: {
      bios: {
        vendor: maker('firmware', 'vendor'),
        version: maker('firmware', 'version'),
        date: maker('firmware', 'build_date'),
      },
    },
    ramMebibytes: positiveAt(inventory, 'memory', 'physical_mb'),
    cpu: {
      arch: stringAt(inventory, 'cpu', 'architecture'),
      model: stringAt(inventory, 'cpu', 'model_name'),
      clockMegahertz: positiveAt(inventory, 'cpu', 'frequency'),
      count: positiveAt(inventory, 'cpu', 'count'),
      flags: isObject(inventory.cpu) ? inventory.cpu.flags : undefined,
    },
    nics: objectsAt(inventory, 'interfaces').map(nic),
    storage: objectsAt(inventory, 'disks').map(storage),
    hostname: stringAt(inventory, 'hostname'),
  };
}
