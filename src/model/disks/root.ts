// Chooses the disk that the image is written to.
//
// Guarantee: a tenant's root disk stays its root disk, whatever is added to the machine.

import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../../base/json.ts';
import { siteStepPrefix } from '../../wire/agent-steps.ts';
import { findRootDisk, fitsHints, hasHints, writableDisks } from '../../wire/disk-choice.ts';
import { describeDisk, factsOf, findDisk, hintFor, type SeenDisk } from '../../wire/disk-identity.ts';
import { rootHintsOf, smallestRootDisk } from '../../wire/hints.ts';
import { hasRunTenant, presentDisks, recordOf } from '../disk-state.ts';
import type { RootDisk } from '../disk-types.ts';
import type { Node } from '../node.ts';
import type { PlannedStep } from '../operation.ts';
import type { InventoryRecord } from '../resources.ts';
import { type DiskChange, withRecord } from './record.ts';

const hintsOf = (node: Node): Json => (hasHints(rootHintsOf(node)) ? (rootHintsOf(node) as Json) : null);

/** Format 1 kept only the root disk's name and serial number: no size, no port, and not the hints that chose it. */
const isInherited = ({ disk }: RootDisk): boolean => disk.size === 0;

/** The recorded root disk, if no other may be written. New root device hints, or a RAID change, lift that. */
export function boundRoot(node: Node): RootDisk | undefined {
  const { root } = recordOf(node);
  const hints = hintsOf(node);
  if (!root || !hasRunTenant(node) || root.rearranged) return undefined;
  if (hints === null || isDeepStrictEqual(hints, root.chosen_by)) return root;
  return isInherited(root) && fitsHints(root.disk, hints) ? root : undefined;
}

/** True for an adopted or imported tenant whose root disk is neither remembered nor named by a hint. */
export const hasUnknownRoot = (node: Node): boolean =>
  hasRunTenant(node) && !recordOf(node).root && hintsOf(node) === null;

/** The disks that most look like a running tenant's root. All of them, if none does or the agent has not looked. */
function likeliestRoots<Disk extends SeenDisk>(node: Node, disks: readonly Disk[]): readonly Disk[] {
  const fit = writableDisks(disks, node).filter(({ size }) => size >= smallestRootDisk);
  // An array boots from partitions that lie outside it, so its own prove nothing.
  if (fit.some(({ array }) => array)) return disks;
  const ranks = (['system', 'partitions'] as const).map((kind) => fit.filter(({ holds }) => holds === kind));
  return ranks.find((rank) => rank.length > 0) ?? disks;
}

export function findRemembered<Disk extends SeenDisk>(root: RootDisk, disks: readonly Disk[]): Disk | undefined {
  const alike = disks.filter((disk) => fitsHints(disk, root.hint));
  if (isInherited(root)) return alike.length === 1 ? alike[0] : alike.find(({ name }) => name === root.disk.name);
  return alike[findDisk(root.disk, [], alike.map(factsOf))];
}

/** Throws where no disk may be written. */
export function chooseRoot<Disk extends SeenDisk>(node: Node, disks: readonly Disk[]): Disk {
  const [{ root }, hints] = [recordOf(node), hintsOf(node)];
  const last = root ? findRemembered(root, writableDisks(disks, node)) : undefined;
  const bound = boundRoot(node);
  if (last && (bound || hints === null || fitsHints(last, hints))) return last;
  if (!bound) return findRootDisk(hasUnknownRoot(node) ? likeliestRoots(node, disks) : disks, node);
  const fate = findRemembered(bound, disks) ? 'is protected or read-only now' : 'is gone';
  throw new Error(
    `The root disk ${describeDisk(bound.disk)} ${fate}, so nothing was written. ` +
      `To use another disk, name its serial number in instance_info.root_device. The machine has: ${disks.map(describeDisk).join(', ') || 'no disk'}.`,
  );
}

export const asRoot = (node: Node, disk: SeenDisk, all: readonly SeenDisk[]): RootDisk => ({
  disk: factsOf(disk),
  hint: hintFor(disk, all),
  chosen_by: hintsOf(node),
});

export const mayRearrange = (step: PlannedStep): boolean =>
  step.interface === 'raid' || step.step.startsWith(siteStepPrefix);

/**
 * The disk that these steps will write, as far as is known before the machine boots. `disk` is undefined if the
 * recorded root disk is no longer present. Throws if the agent's inspection showed that no disk fits.
 */
export function expectedRoot(
  node: Node,
  inventory: Pick<InventoryRecord, 'source' | 'inventory'> | undefined,
  steps: readonly PlannedStep[],
): { root: RootDisk; disk?: SeenDisk } | undefined {
  if (steps.some(mayRearrange)) return undefined;
  const record = recordOf(node, inventory?.inventory);
  const disks = presentDisks(record);
  const bound = boundRoot(node);
  if (bound) return { root: bound, disk: findRemembered(bound, disks) };
  // An inventory may be older than the RAID, and does not say which disks an array is on.
  const isOutdated = node.disk_record?.disks
    ? record.listed?.some(({ made }) => made === 'new')
    : Object.keys({ ...node.raid_config, ...node.target_raid_config }).length > 0 || disks.some(({ array }) => array);
  if (disks.length === 0 || isOutdated) return undefined;
  try {
    const disk = chooseRoot(node, disks);
    return { root: asRoot(node, disk, disks), disk };
  } catch (error) {
    if (inventory?.source === 'agent') throw error;
    return undefined;
  }
}

/** Null if it is unknown which disk the image goes to. */
export const withRoot = (node: Node, root: RootDisk | null): DiskChange => withRecord(node, { root });
