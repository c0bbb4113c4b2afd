// Updates the disk record with what an agent or a BMC has seen or erased. See record.ts for the guarantees.
import { type JsonObject, objectsIn, omit } from '../../base/json.ts';
import { fitsHints, hasHints } from '../../wire/disk-choice.ts';
import { factsOf, findDisk, pairAcross, type SeenDisk } from '../../wire/disk-identity.ts';
import { readDiskFacts } from '../../wire/disk-reading.ts';
import type { DiskFacts, DiskResult } from '../../wire/disk-results.ts';
import { rootHintsOf } from '../../wire/hints.ts';
import { hasRunTenant, isErased, presentDisks, recordOf, sparedOn, strayDisks, unprotected } from '../disk-state.ts';
import type { DiskRecord, ListedDisk, RecordedDisk, Storage, VolumePlace } from '../disk-types.ts';
import type { Node } from '../node.ts';
import type { Settings } from '../settings/index.ts';
import { type DiskChange, strayReason, withEraseDue, withRecord } from './record.ts';

export interface Sighting {
  /** An `inspection` also drops disks that are gone. `raid` is right after one of our steps changed the RAID. */
  during: 'step' | 'inspection' | 'raid';
  /** Left out where the agent can't tell, or none runs. */
  seen?: readonly SeenDisk[];
  /** The same for the BMC. */
  storage?: Storage;
  /** The node's newest inventory before this sighting. */
  inventory?: JsonObject;
}

const isOwn = (disk: SeenDisk): boolean => disk.attachment === 'local' && !disk.array;

/** For each disk that the BMC lists, the matching one among the agent's `disks`. */
function matchesOf<Disk extends SeenDisk>(listed: readonly DiskFacts[], disks: readonly Disk[]): (Disk | undefined)[] {
  const own = disks.filter(isOwn);
  return pairAcross(listed, own.map(factsOf)).map((pair) => own[pair?.index ?? -1]);
}

const liesOnErased = ({ layout, drives }: VolumePlace, { erased_places: erased }: DiskRecord): boolean =>
  drives.length > 0 && (erased.includes(layout) || drives.every(({ id }) => erased.includes(id)));

function withStorage(record: DiskRecord, { drives, volumes }: Storage, during: Sighting['during']): DiskRecord {
  const before = record.listed ?? [];
  const direct = drives.filter(({ role }) => role === 'direct').map(({ disk }) => disk);
  const hidden = drives.filter(({ role }) => role === 'member' || role === 'unassigned').map(({ disk }) => disk);
  const now: ListedDisk[] = [...direct, ...volumes];
  const places = before.map((disk) => findDisk(disk, before, now));
  const listed = now.map((disk, index): ListedDisk => {
    const known = before[places.indexOf(index)];
    const fresh = disk.place && liesOnErased(disk.place, record) ? 'rebuilt' : 'new';
    const made = known ? known.made : during === 'raid' && disk.raid ? fresh : undefined;
    return made ? { ...disk, made } : disk;
  });
  const absent = before.filter((_, at) => places[at] === -1);
  // A deleted volume's data stays on its drives, so it can be dropped. A missing drive is dropped only by an
  // inspection.
  const gone = absent.filter((disk) => during === 'inspection' || disk.raid || findDisk(disk, before, hidden) >= 0);
  const matches = matchesOf(before, record.disks ?? []);
  const dropped = gone.map((disk) => matches[before.indexOf(disk)]);
  return {
    ...record,
    listed: [...listed, ...absent.filter((disk) => !gone.includes(disk))],
    disks: record.disks && record.disks.filter((disk) => !dropped.includes(disk)),
  };
}

function sparedOrNone(...args: Parameters<typeof sparedOn>): Map<string, string> {
  try {
    return sparedOn(...args);
  } catch {
    // The erase step reports what is wrong with skip_block_devices.
    return new Map();
  }
}

function withSeen(
  node: Node,
  settings: Settings,
  record: DiskRecord,
  all: readonly SeenDisk[],
  during: Sighting['during'],
): DiskRecord {
  const seen = all.filter(({ attachment }) => attachment !== 'virtual-media');
  const [before, listed] = [record.disks ?? [], record.listed ?? []];
  const [earlier, now] = [before.map(factsOf), seen.map(factsOf)];
  const places = earlier.map((disk) => findDisk(disk, earlier, now));
  const [matches, spared] = [matchesOf(listed, seen), sparedOrNone(node, seen, settings)];
  const present = seen.map((disk, index): RecordedDisk => {
    const made = listed.find((each, at) => each.made && matches[at] === disk)?.made;
    const fresh = made === 'rebuilt' ? 'erased' : hasRunTenant(node) && !made ? 'used' : 'unknown';
    return { ...disk, content: before[places.indexOf(index)]?.content ?? fresh, spared: spared.get(disk.name) };
  });
  const moved = record.moved && places.every((place) => place === -1);
  // The ramdisk may just lack a driver, so a disk with a tenant's data stays on record even if it isn't seen.
  const isKept = (disk: RecordedDisk): boolean =>
    isOwn(disk) && (during !== 'inspection' || (disk.content === 'used' && !moved));
  const missing = before
    .filter((disk, at) => places[at] === -1 && isKept(disk))
    // It may come back with anything on it.
    .map((disk): RecordedDisk => ({ ...disk, missing: true, content: disk.content === 'used' ? 'used' : 'unknown' }));
  return { ...record, disks: [...present, ...missing], moved: false };
}

/** The disks in the BMC's list that were not there when the machine was last looked at. */
function newlyListed(before: DiskRecord, { listed }: DiskRecord, inventory: JsonObject | undefined): ListedDisk[] {
  const [known, now] = [before.listed, listed ?? []];
  if (known) return now.filter((disk) => findDisk(disk, now, known) < 0);
  const inspected = objectsIn(inventory?.disks).map(readDiskFacts);
  const pairs = pairAcross(now, before.disks?.map(factsOf) ?? inspected);
  return now.filter((disk, at) => !pairs[at] && !(disk.raid && !before.disks));
}

export function afterSighting(node: Node, settings: Settings, sighting: Sighting): DiskChange {
  const { during, seen, storage, inventory } = sighting;
  const before = recordOf(node, inventory);
  const listed = storage ? withStorage(before, storage, during) : before;
  const record = seen ? withSeen(node, settings, listed, seen, during) : listed;
  const root = during === 'raid' && record.root ? { ...record.root, rearranged: true as const } : record.root;
  const after = { ...node, disk_record: { ...record, root } };
  if (during !== 'inspection' || !isErased(node)) return { disk_record: after.disk_record };
  const added = seen
    ? strayDisks({ ...after, disk_record: { ...record, itemized: true } })
    : unprotected(node, newlyListed(before, record, inventory));
  return { disk_record: after.disk_record, ...(added.length > 0 && withEraseDue(after, strayReason(added))) };
}

/** A RAID step ran whose result neither our agent nor the BMC can show, so any recorded disk may be gone. */
export const afterUnseenRaid = (node: Node): DiskChange => withRecord(node, { disks: [], itemized: false, root: null });

/** The machine's own disks. For a tenant from format 1 that was never inspected, only the root disk is known. */
export const knownDisks = ({ disks, root }: DiskRecord): DiskFacts[] =>
  disks?.filter(isOwn).map(factsOf) ?? (root ? [root.disk] : []);

/** Whether the agent's disks show that the node's new BMC leads to another machine than its tenant's. */
export function isOtherMachine(record: DiskRecord, seen: readonly SeenDisk[]): boolean {
  const { moved, disks, root } = record;
  if (!disks) return moved && root !== null && !seen.some((disk) => fitsHints(disk, root.hint));
  const [known, now] = [knownDisks(record), seen.map(factsOf)];
  return moved && known.length > 0 && known.every((disk) => findDisk(disk, known, now) < 0);
}

/** The disks that the BMC lists and no agent has seen. */
export function listedOnly(record: DiskRecord): DiskFacts[] {
  const [disks, listed] = [record.disks ?? [], record.listed ?? []];
  const matches = matchesOf(listed, disks);
  // Some BMCs list drives without the volume that hides them. They seldom list what is on USB or NVMe.
  const hasUnlistedVolume = presentDisks(record).some(
    (disk) => isOwn(disk) && !matches.includes(disk) && disk.tran !== 'usb' && !disk.name.includes('nvme'),
  );
  return hasUnlistedVolume ? [] : listed.filter((_, at) => !matches[at]).map((disk) => omit(disk, ['place', 'made']));
}

/** The disks that the machine is known to have, and that the last agent did not see. */
export function unseenDisks(node: Node): DiskFacts[] {
  const record = recordOf(node);
  const missing = (record.disks ?? []).filter((disk) => disk.missing);
  return [...unprotected(node, missing).map(factsOf), ...unprotected(node, listedOnly(record))];
}

/** Whether the last agent saw no disk of the machine's own, while nothing says that it has none. */
export function seemsBlind(node: Node, storage: Storage | undefined): boolean {
  const disks = presentDisks(recordOf(node));
  const { local_gb } = node.properties;
  if (disks.some(isOwn) || local_gb === 0 || local_gb === '0') return false;
  const showsNone = storage?.volumes.length === 0 && storage.drives.every(({ role }) => role === 'unassigned');
  // An empty list alone proves nothing: some BMCs return one whatever is installed.
  if (showsNone && storage.drives.length + disks.length > 0) return false;
  const hints = rootHintsOf(node);
  return !disks.some((disk) => !disk.spared || (hasHints(hints) && fitsHints(disk, hints)));
}

/** The volumes that our steps have made from drives which no erase had reached, each with its disk if that is seen. */
export function newVolumes(node: Node): { volume: ListedDisk; disk: RecordedDisk | undefined }[] {
  const record = recordOf(node);
  const [listed, own] = [record.listed ?? [], presentDisks(record).filter(isOwn)];
  const pairs = pairAcross(listed, own.map(factsOf));
  return listed.flatMap((volume, at) => {
    const disk = own[pairs[at]?.index ?? -1];
    // A match by size alone must not erase a disk that was there before.
    const isSure = pairs[at]?.by === 'identity' || disk?.content === 'unknown';
    return volume.made === 'new' ? { volume, disk: isSure ? disk : undefined } : [];
  });
}

/**
 * An erase step has ended. `whole`: it succeeded, and covered every disk that the agent listed. `enough`: it was as
 * thorough as automated cleaning.
 */
export function afterErase(
  node: Node,
  results: readonly DiskResult[],
  { whole, enough }: { whole: boolean; enough: boolean },
): DiskChange {
  const record = recordOf(node);
  const disks = presentDisks(record);
  const [facts, reported] = [disks.map(factsOf), results.map(({ disk }) => disk)];
  const erased = disks.filter((disk) => {
    const result = results[findDisk(factsOf(disk), facts, reported)];
    return result?.outcome === 'erased' && result.method.kind !== 'burn-in';
  });
  const matches = matchesOf(record.listed ?? [], disks);
  const content = hasRunTenant(node) ? 'used' : 'erased';
  return withRecord(node, {
    disks: record.disks && record.disks.map((disk) => (erased.includes(disk) ? { ...disk, content } : disk)),
    listed:
      record.listed &&
      record.listed.map((disk, at) =>
        enough && erased.some((each) => each === matches[at]) ? omit(disk, ['made']) : disk,
      ),
    itemized: !hasRunTenant(node) && (whole || (record.itemized && results.length > 0)),
  });
}

/**
 * A person says that the disk with this serial number, WWN or name was removed. Undefined if no such disk is recorded.
 */
export function afterRemoval(node: Node, inventory: JsonObject | undefined, identity: string): DiskChange | undefined {
  const record = recordOf(node, inventory);
  const [disks, listed] = [record.disks ?? [], record.listed ?? []];
  const isNamed = ({ serial, wwn, name }: DiskFacts): boolean =>
    [serial, wwn, name].some((each) => each?.toLowerCase() === identity.trim().toLowerCase());
  const named = disks.filter((disk) => isNamed(factsOf(disk)));
  // Prefer a missing disk, since another disk may have taken over its device name.
  const gone = named.some(({ missing }) => missing) ? named.filter(({ missing }) => missing) : named;
  const matches = matchesOf(listed, disks);
  const left = listed.filter((disk, at) => !isNamed(disk) && !gone.some((each) => each === matches[at]));
  if (gone.length === 0 && left.length === listed.length) return undefined;
  const kept = { disks: disks.filter((disk) => !gone.includes(disk)), listed: record.listed && left };
  return { disk_record: { ...record, ...kept } };
}
