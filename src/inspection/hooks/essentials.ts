import { parseCapabilities } from '../../model/node.ts';
import { chooseRootDisk } from '../../wire/hints.ts';
import type { InspectionDraft } from '../kit/draft.ts';
import { localGb, usableDisks } from './disks.ts';
import type { Hook } from './hook.ts';
import { architecture, bootMode, memory } from './properties.ts';

/** Hints often use what only a running system knows, such as /dev/sda. If they match nothing, use the default rule. */
function rootDiskSize(draft: InspectionDraft): number | undefined {
  for (const hints of [draft.node.properties.root_device, undefined]) {
    try {
      return chooseRootDisk(usableDisks(draft), hints).size;
    } catch {
      // Try the default rule next. If that fails too, there is no root disk.
    }
  }
  return undefined;
}

/** What every out-of-band inspection sets, whichever hooks are listed. */
export const essentials: Hook = {
  early: true,
  run(draft, input) {
    const { properties } = draft.node;
    memory.run(draft, input);
    architecture.run(draft, input);
    if (!parseCapabilities(properties.capabilities).has('boot_mode')) bootMode.run(draft, input);
    const size = rootDiskSize(draft);
    if (size !== undefined) properties.local_gb = localGb(size, input.settings['inspector.disk_partitioning_spacing']);
    else if (!Array.isArray(draft.inventory.disks))
      draft.warnings.push('The BMC does not list its disks, so they and local_gb are unknown.');
    else {
      if (draft.inventory.disks.length === 0 || properties.local_gb == null) properties.local_gb = 0;
      draft.warnings.push('The BMC shows no disk of at least 4 GiB, so local_gb could not be worked out.');
    }
  },
};
