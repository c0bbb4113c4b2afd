// An inventory in the shape of Metal³'s status.hardware.
import { isObject, type Json, type JsonObject } from '../base/json.ts';
import { objectsAt, positiveAt, textAt } from '../inspection/kit/values.ts';

function storage(disk: JsonObject): JsonObject {
  const name = textAt(disk, 'name');
  const path = textAt(disk, 'by_path');
  return {
    name,
    alternateNames: path ? [path] : undefined,
    rotational: disk.rotational === true,
    type: disk.rotational ? 'HDD' : name?.startsWith('/dev/nvme') ? 'NVME' : 'SSD',
    sizeBytes: positiveAt(disk, 'size'),
    vendor: textAt(disk, 'vendor'),
    model: textAt(disk, 'model'),
    serialNumber: textAt(disk, 'serial'),
    wwn: textAt(disk, 'wwn'),
    wwnWithExtension: textAt(disk, 'wwn_with_extension'),
    wwnVendorExtension: textAt(disk, 'wwn_vendor_extension'),
    hctl: textAt(disk, 'hctl'),
  };
}

function nic(card: JsonObject): JsonObject {
  const speed = positiveAt(card, 'speed_mbps');
  return {
    name: textAt(card, 'name'),
    mac: textAt(card, 'mac_address'),
    ip: textAt(card, 'ipv4_address') ?? textAt(card, 'ipv6_address'),
    model: [textAt(card, 'vendor'), textAt(card, 'product')].filter(Boolean).join(' ') || undefined,
    speedGbps: speed && Math.floor(speed / 1000),
    pciAddress: textAt(card, 'pci_address'),
  };
}

export function hardwareDetails(inventory: JsonObject): JsonObject {
  const maker = (...path: string[]): Json | undefined => textAt(inventory, 'system_vendor', ...path);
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
      arch: textAt(inventory, 'cpu', 'architecture'),
      model: textAt(inventory, 'cpu', 'model_name'),
      clockMegahertz: positiveAt(inventory, 'cpu', 'frequency'),
      count: positiveAt(inventory, 'cpu', 'count'),
      flags: isObject(inventory.cpu) ? inventory.cpu.flags : undefined,
    },
    nics: objectsAt(inventory, 'interfaces').map(nic),
    storage: objectsAt(inventory, 'disks').map(storage),
    hostname: textAt(inventory, 'hostname'),
  };
}
