import { omit } from '../base/json.ts';
import { findRootDisk } from '../wire/disk-choice.ts';
import type { InspectionReport, InventoryDisk } from '../wire/inventory.ts';
import { nodeParam } from '../wire/params.ts';
import type { BootState } from './kit/context.ts';
import type { Disk } from './kit/host.ts';
import { agentVersion, managerName } from './kit/version.ts';

const listed = (disk: Disk): InventoryDisk =>
  omit(disk, ['path', 'attachment', 'readOnly', 'otherPaths', 'memberOf', 'array']);

export async function collectInventory({ host, node, log }: BootState, signal: AbortSignal): Promise<InspectionReport> {
  const [facts, disks] = await Promise.all([host.describe(signal), host.disks(signal)]);
  let rootDisk: InventoryDisk | undefined;
  try {
    rootDisk = listed(findRootDisk(disks, node ?? nodeParam({})));
  } catch {
    log.info({}, 'No disk is fit to be the root disk');
  }
  return {
    ...facts,
    inventory: { ...facts.inventory, disks: disks.filter((disk) => disk.attachment !== 'virtual-media').map(listed) },
    root_disk: rootDisk,
    boot_interface: facts.inventory.boot.pxe_interface,
    configuration: {
      collectors: ['default', 'pci-devices', 'numa-topology', 'lldp'],
      managers: [{ name: managerName, version: agentVersion }],
    },
    error: null,
  };
}
