import { isObject, type JsonObject } from '../../base/json.ts';
import { chooseRootDisk, type HintedDisk, notSkipped } from '../../wire/hints.ts';
import type { InspectionDraft } from '../kit/draft.ts';
import { objectsAt, positiveAt, stringAt } from '../kit/values.ts';
import type { Hook } from './hook.ts';

const gibibyte = 2 ** 30;

type Disk = JsonObject & HintedDisk;

/** The disks that the operator has not set aside. */
export function usableDisks({ inventory, node }: InspectionDraft): Disk[] {
  const disks = objectsAt(inventory, 'disks').map((disk) => ({
    ...disk,
    name: stringAt(disk, 'name') ?? '',
    size: positiveAt(disk, 'size') ?? 0,
  }));
  return notSkipped(disks, node.properties);
}

export function localGb(bytes: number, spacing: boolean): number {
  return Math.max(0, Math.floor(bytes / gibibyte) - (spacing ? 1 : 0));
}

export const rootDevice: Hook = {
  run(draft, { settings, source }) {
    const { node, plugin_data } = draft;
    const hints = node.properties.root_device;
    if (isObject(hints) && Object.keys(hints).length > 0)
      plugin_data.root_disk = chooseRootDisk(usableDisks(draft), hints);
    // An agent reports its root disk. A BMC does not, and that doesn't mean the machine has no disk.
    else if (source === 'bmc' && plugin_data.root_disk === undefined) return;
    const size = positiveAt(plugin_data, 'root_disk', 'size') ?? 0;
    plugin_data.local_gb = localGb(size, settings['inspector.disk_partitioning_spacing']);
    node.properties.local_gb = plugin_data.local_gb;
  },
};

const serialsIn = (inventory: JsonObject): string[] =>
  objectsAt(inventory, 'disks').flatMap((disk) => stringAt(disk, 'serial') ?? []);

/** The one disk that is new since the last inspection is the RAID volume that was built in between. */
export const raidDevice: Hook = {
  run({ node, inventory, warnings }, { previous }) {
    if (node.properties.root_device !== undefined || !previous) return;
    const known = new Set(serialsIn(previous));
    const [serial, ...others] = serialsIn(inventory).filter((each) => !known.has(each));
    if (others.length > 0) warnings.push('Several disks are new, so raid-device cannot tell which is the root device.');
    else if (serial) node.properties.root_device = { serial };
  },
};
