// The parts of a machine, as out-of-band inspection finds them.
import { fittedDisks } from '../kit/hardware.ts';
import type { Hardware } from '../kit/machine.ts';
import { type BmcResource, collection, healthy, link, resource } from './schema.ts';
import { paths } from './state.ts';

export const componentPaths = {
  Processors: `${paths.system}/Processors`,
  Memory: `${paths.system}/Memory`,
  EthernetInterfaces: `${paths.system}/EthernetInterfaces`,
  Storage: `${paths.system}/Storage`,
};

export function components(hardware: Hardware, otherStorage: BmcResource[]): BmcResource[] {
  const { Processors, Memory, EthernetInterfaces, Storage } = componentPaths;
  const processor = resource(`${Processors}/CPU1`, 'Processor.v1_7_0', 'Processor 1', {
    Socket: 'CPU 1',
    ProcessorType: 'CPU',
    ProcessorArchitecture: 'x86',
    InstructionSet: 'x86-64',
    Manufacturer: hardware.manufacturer,
    Model: 'Lab processor',
    MaxSpeedMHz: 2000,
    TotalCores: hardware.cpus,
    TotalThreads: hardware.cpus,
    Status: healthy,
  });
  const dimm = resource(`${Memory}/DIMM1`, 'Memory.v1_9_0', 'DIMM 1', {
    DeviceLocator: 'DIMM 1',
    MemoryType: 'DRAM',
    CapacityMiB: hardware.memoryMib,
    Status: healthy,
  });
  const nics = hardware.macs.map((mac, index) =>
    resource(`${EthernetInterfaces}/NIC${index + 1}`, 'EthernetInterface.v1_6_0', `NIC ${index + 1}`, {
      MACAddress: mac,
      PermanentMACAddress: mac,
      InterfaceEnabled: true,
      LinkStatus: 'LinkUp',
      SpeedMbps: 1000,
      Status: healthy,
    }),
  );
  const own = fittedDisks(hardware).filter(({ attachment, isVolume }) => !attachment && !isVolume);
  const drives = own.map((disk, index) =>
    resource(`${Storage}/1/Drives/${index + 1}`, 'Drive.v1_9_0', `Disk ${index + 1}`, {
      CapacityBytes: disk.bytes,
      BlockSizeBytes: 512,
      SerialNumber: disk.serial,
      Manufacturer: hardware.manufacturer,
      Model: 'Lab disk',
      MediaType: 'SSD',
      Protocol: 'SATA',
      Status: healthy,
    }),
  );
  const storage = resource(`${Storage}/1`, 'Storage.v1_8_0', 'Storage 1', {
    'Drives@odata.count': drives.length,
    Drives: drives.map((drive) => link(drive['@odata.id'])),
    Status: healthy,
  });
  return [
    ...collection(Processors, 'Processor', [processor]),
    ...collection(Memory, 'Memory', [dimm]),
    ...collection(EthernetInterfaces, 'EthernetInterface', nics),
    ...collection(Storage, 'Storage', [storage, ...otherStorage]),
    ...drives,
  ];
}
