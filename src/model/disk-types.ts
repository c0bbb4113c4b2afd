// What is stored about a node's disks. disks/record.ts says what may be relied on.
import type { Json, JsonObject } from '../base/json.ts';
import type { SeenDisk } from '../wire/disk-identity.ts';
import type { DiskFacts, PhysicalDrive } from '../wire/disk-results.ts';

/**
 * What is known of a node's disks. `in use`: they hold data that nobody has given up. `unerased`: given up or never
 * seen, and not erased since. `rearranged`: erased, but RAID has changed since. `clean`: erased, and unused since.
 */
export type DiskState = 'in use' | 'unerased' | 'rearranged' | 'clean';

/** A disk that an agent has seen. */
export type RecordedDisk = SeenDisk & {
  /** `used`: a tenant has had it since its last erase. */
  content: 'erased' | 'used' | 'unknown';
  /** The last agent did not see it. */
  missing?: true;
  /** Why an erase left it alone, when it was last seen. */
  spared?: string;
};

/** Where a RAID volume lies. `drives` is empty where the BMC does not say. */
export type VolumePlace = {
  /** Its level, size and drives, as one text. */
  layout: string;
  /** Each with the fraction of the drive that the volume uses, from 0 to 1. */
  drives: { id: string; share: number }[];
};

/** A drive or RAID volume that the BMC lists, and that an agent should therefore see. */
export type ListedDisk = DiskFacts & {
  /** Only for a volume. */
  place?: VolumePlace;
  /** Only for a volume that one of our steps made. A `rebuilt` one lies entirely on erased space. */
  made?: 'new' | 'rebuilt';
};

/** The disk that the last image was written to. */
export type RootDisk = {
  disk: DiskFacts;
  /** Fits this disk alone. */
  hint: JsonObject;
  /** The node's root device hints at that time. */
  chosen_by: Json;
  /** RAID has been changed since, so the disk may no longer exist. */
  rearranged?: true;
};

export type DiskRecord = {
  /** Null until an agent has listed them. */
  disks: RecordedDisk[] | null;
  /** Null until the BMC has listed them. */
  listed: ListedDisk[] | null;
  root: RootDisk | null;
  /** What has been erased behind RAID controllers since the last tenant: layouts, and the ids of whole drives. */
  erased_places: string[];
  /** The last erase listed every disk, so any other disk was added since. */
  itemized: boolean;
  /** The node's deploy has not yet succeeded, so nothing on the disks is of use to its tenant. */
  starting: boolean;
  /** The BMC was changed under a tenant, and no agent has seen that tenant's disks since. */
  moved: boolean;
  /** The machine or its disks have changed since the last cleaning began. */
  changed: boolean;
  /** A sheet has given its MACs, and its BMC has not been asked about them. */
  macs_unchecked?: boolean;
  /** The serial numbers that a sheet has given, until its BMC is asked. */
  serials_unchecked?: string[];
};

/** A machine's drives and RAID volumes, as its BMC lists them. */
export type Storage = { drives: PhysicalDrive[]; volumes: (DiskFacts & { place: VolumePlace })[] };
