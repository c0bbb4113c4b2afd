// Out-of-band inspection: an inventory in the agent's shape, from the BMC alone.
import type { JsonObject } from '../../../base/json.ts';
import type { BmcInventory, Inspect } from '../../../interfaces/hardware.ts';
import { linkAt, type Resource, textAt } from '../../../protocols/redfish/resource.ts';
import { doubtAbout } from '../../../protocols/redfish/self-test.ts';
import { createSurvey } from '../../../protocols/redfish/survey.ts';
import { type Machine, serialsOf } from '../../../protocols/redfish/system.ts';
import type { Binding } from '../../kit/implementation.ts';
import { redfishAccess } from '../access.ts';
import { bootModeOf } from '../management.ts';
import { cpuOf, memoryOf, readBmcPciDevices } from './compute.ts';
import { disksOf } from './disks.ts';
import { networkOf, ownChassis } from './network.ts';
import { factOf, omitEmpty } from './values.ts';

function vendorOf(machine: Machine, chassis: Resource | undefined): JsonObject {
  const { system } = machine;
  const { body } = (textAt(system.body, 'Manufacturer') ?? textAt(system.body, 'Model')) ? system : (chassis ?? system);
  return omitEmpty({
    manufacturer: textAt(body, 'Manufacturer'),
    product_name: textAt(body, 'Model'),
    serial_number: serialsOf(machine)[0] ?? textAt(body, 'SerialNumber'),
    sku: factOf(system, 'SKU'),
    system_uuid: textAt(system.body, 'UUID')?.toLowerCase(),
    firmware: omitEmpty({ version: factOf(system, 'BiosVersion') }),
  });
}

async function collect(machine: Machine): Promise<BmcInventory> {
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
    system_vendor: vendorOf(machine, chassis),
    boot: omitEmpty({ current_boot_mode: bootModeOf(machine) }),
    hostname: factOf(system, 'HostName'),
  });
  const plugin_data = omitEmpty({ parsed_lldp: network.lldp, other_adapter_macs: network.otherMacs });
  const offers = (...keys: string[]): boolean => keys.some((key) => linkAt(system.body, key) !== undefined);
  const lacking = [
    ...(offers('Storage', 'SimpleStorage') && !disks?.length ? ['drives'] : []),
    ...(offers('EthernetInterfaces') && network.interfaces.length === 0 ? ['NICs'] : []),
  ];
  const doubt = lacking.length > 0 ? doubtAbout(machine) : undefined;
  const notYet = survey.notReady() ?? (doubt && `The BMC shows no ${lacking.join(' or ')}. ${doubt}`);
  // An empty list of disks is a result too, once the BMC can tell. So it bypasses omitEmpty().
  const noDisks = disks?.length === 0 && !notYet && { disks };
  return { inventory: { ...inventory, ...noDisks }, plugin_data, warnings: survey.warnings(), notYet };
}

export function redfishInspect(binding: Binding): Inspect {
  const access = redfishAccess(binding);
  return { collect: (signal) => access(signal, collect) };
}
