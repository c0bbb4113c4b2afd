// Reads the record of a node's disks. Only disks/record.ts and disks/sighting.ts change it.

import type { JsonObject } from '../base/json.ts';
import { protectedDisks, sparedDisks } from '../wire/disk-choice.ts';
import type { SeenDisk } from '../wire/disk-identity.ts';
import { readSeenDisks } from '../wire/disk-reading.ts';
import type { DiskFacts } from '../wire/disk-results.ts';
import type { DiskRecord, RecordedDisk } from './disk-types.ts';
import type { Node } from './node.ts';
import { type PlannedStep, stepId } from './operation.ts';
import { agentOptions } from './settings/disks.ts';
import type { Settings } from './settings/index.ts';
import { tenantStates } from './states.ts';

type Disks = Pick<Node, 'disk_state' | 'provision_state'>;

/** Whether the disks may hold data that nobody agreed to lose. An imported tenant shows only in the provision state. */
export function holdsData({ disk_state, provision_state: state }: Disks): boolean {
  const occupied = tenantStates.includes(state) && state !== 'deleting' && state !== 'error';
  return disk_state === 'in use' || (occupied && disk_state === 'unerased');
}

export const isErased = ({ disk_state }: Pick<Node, 'disk_state'>): boolean =>
  disk_state === 'clean' || disk_state === 'rearranged';

/** Whether the disks belong to a tenant whose system has run. */
export const hasRunTenant = (node: Pick<Node, 'provision_state' | 'disk_record'>): boolean =>
  tenantStates.includes(node.provision_state) && !node.disk_record?.starting;

/** Why the disks must be erased before a deploy, as the end of a sentence. A rebuild never erases. */
export function reasonToErase(node: Node): string | null {
  if (hasRunTenant(node)) return null;
  const isLeftOver = node.disk_state === 'in use' && !tenantStates.includes(node.provision_state);
  return node.erase_due ?? (isLeftOver ? "they still hold an earlier tenant's data" : null);
}

export const erases = (step: PlannedStep): boolean => /^deploy\.erase_devices(_metadata|_express)?$/.test(stepId(step));

/** The step that erases only what the last cleaning did not reach. */
export const newDisksStep = 'deploy.erase_new_disks';

/** The node's disk record. If that lists no disks yet, as after an import, they are taken from `inventory`. */
export function recordOf(node: Pick<Node, 'disk_state' | 'disk_record'>, inventory?: JsonObject): DiskRecord {
  const flags = { itemized: false, starting: false, moved: false, changed: false };
  const record = { disks: null, listed: null, root: null, erased_places: [], ...flags, ...node.disk_record };
  // A BMC's drives have other names, and may be hidden in a RAID volume.
  const inspected = record.disks ? [] : readSeenDisks(inventory?.disks)?.filter(({ name }) => name.startsWith('/dev/'));
  if (!inspected?.length) return record;
  const content = isErased(node) ? 'erased' : node.disk_state === 'in use' ? 'used' : 'unknown';
  return { ...record, disks: inspected.map((disk) => ({ ...disk, content })) };
}

export const presentDisks = ({ disks }: DiskRecord): RecordedDisk[] => disks?.filter(({ missing }) => !missing) ?? [];

/** The disks that an erase leaves alone, by name, with the reasons. Throws if `skip_block_devices` can't be read. */
export const sparedOn = (node: Node, disks: readonly SeenDisk[], settings: Settings): Map<string, string> =>
  sparedDisks(disks, { properties: node.properties, driver_internal_info: agentOptions(settings) });

/** The disks that have been put in since the last erase. */
export function strayDisks(node: Node): RecordedDisk[] {
  const record = recordOf(node);
  if (!record.itemized || hasRunTenant(node)) return [];
  // Arrays don't count: one holds only what its disks hold, and the agent rebuilds it after each erase.
  const unerased = presentDisks(record).filter(
    ({ content, spared, array }) => content !== 'erased' && !spared && !array,
  );
  return unprotected(node, unerased);
}

/** The disks that `skip_block_devices` doesn't protect; all of them if it can't be read. */
export function unprotected<Disk extends DiskFacts | SeenDisk>(node: Node, disks: readonly Disk[]): Disk[] {
  try {
    const kept = protectedDisks(disks, node);
    return disks.filter((disk) => !kept.has(disk));
  } catch {
    return [...disks];
  }
}
