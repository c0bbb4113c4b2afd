// Out-of-band inspection: an inventory in the agent's shape, from the BMC alone.
import type { JsonObject } from '../../../base/json.ts';
import type { Inspect } from '../../../interfaces/hardware.ts';
import { type Resource, textAt } from '../../../protocols/redfish/resource.ts';
import { createSurvey } from '../../../protocols/redfish/survey.ts';
import type { Machine } from '../../../protocols/redfish/system.ts';
import type { Binding } from '../../kit/implementation.ts';
import { redfishAccess } from '../access.ts';
import { bootModeOf } from '../management.ts';
import { cpuOf, memoryOf, readBmcPciDevices } from './compute.ts';
import { disksOf } from './disks.ts';
import { networkOf, ownChassis } from './network.ts';
import { factOf, omitEmpty } from './values.ts';

function vendorOf(system: Resource, chassis: Resource | undefined): JsonObject {
  const { body } = (textAt(system.body, 'Manufacturer') ?? textAt(system.body, 'Model')) ? system : (chassis ?? system);
  return omitEmpty({
    manufacturer: textAt(body, 'Manufacturer'),
    product_name: textAt(body, 'Model'),
    serial_number: textAt(system.body, 'SerialNumber') ?? textAt(body, 'SerialNumber'),
    sku: factOf(system, 'SKU'),
    system_uuid: textAt(system.body, 'UUID')?.toLowerCase(),
    firmware: omitEmpty({ version: factOf(system, 'BiosVersion') }),
  });
}

async function collect(machine: Machine): ReturnType<NonNullable<Inspect['collect']>> {
  const { system } = machine;
  const survey = createSurvey(machine);
  const chassis = await ownChassis(survey, system);
  const [cpu, memory, disks, network, pci_devices] = await Promise.all([
    cpuOf(survey, system),
    memoryOf(survey, system),
    disksOf(survey, system),
    networkOf(survey, system, chassis),
    readBmcPciDevices(survey, system, chassis),
  ]);
  const inventory = omitEmpty({
    cpu,
    memory,
    disks,
    interfaces: network.interfaces,
    // Kept out of plugin_data, where a merge would replace the agent's list, which also has the bus addresses.
    pci_devices,
    system_vendor: vendorOf(system, chassis),
    boot: omitEmpty({ current_boot_mode: bootModeOf(machine) }),
    hostname: factOf(system, 'HostName'),
  });
  const plugin_data = omitEmpty({ parsed_lldp: network.lldp, other_adapter_macs: network.otherMacs });
  // An empty list of disks is a result too, so it bypasses omitEmpty().
  return { inventory: { ...inventory, ...(disks && { disks }) }, plugin_data, warnings: survey.warnings() };
}

export function redfishInspect(binding: Binding): Inspect {
  const access = redfishAccess(binding);
  return { collect: (signal) => access(signal, collect) };
}
