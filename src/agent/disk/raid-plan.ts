// Plans software RAID: which partitions go on which disks, for a configuration in the form of target_raid_config.
// Each disk that is used starts with a place for a BIOS and a UEFI boot loader, since no firmware reads an array.
import type { JsonObject } from '../../base/json.ts';
import { formatBytes } from '../../base/text.ts';
import { diskMatches } from '../../wire/hints.ts';
import { type Partition, partitionTypes } from '../../wire/partition-table.ts';
import { type RequestedVolume, raidLevels, readVolumes } from '../../wire/raid-volumes.ts';
import { invalidParams } from '../../wire/refusal.ts';
import type { ArrayRequest, Disk } from '../kit/host.ts';
import { mib } from './access.ts';

export interface PlannedArray extends ArrayRequest {
  root: boolean;
  /** The usable size, without the array's own metadata. */
  bytes: number;
  logicalDisk: JsonObject;
}

export const bootPartitions: readonly Partition[] = [
  { number: 1, start: mib, size: 3 * mib, type: partitionTypes.biosBoot.gpt, name: 'bios-boot' },
  { number: 2, start: 4 * mib, size: 550 * mib, type: partitionTypes.efi.gpt, name: 'efi' },
];

/** Room for the RAID metadata at the start of each member. */
export const arrayDataOffset = 16 * mib;

/** The `model` that we report for an array, so that a hint can match it whichever device number it gets. */
export const arrayModel = (volumeName: string): string => `Software RAID ${volumeName}`;

function chooseMembers({ name, level, diskHints }: RequestedVolume, disks: Disk[]): Disk[] {
  const chosen: Disk[] = [];
  for (const hints of diskHints) {
    const disk = disks.find((each) => !chosen.includes(each) && diskMatches(each, hints));
    if (!disk) throw invalidParams(`No further disk for the volume ${name} matches ${JSON.stringify(hints)}.`);
    chosen.push(disk);
  }
  const members = chosen.length > 0 ? chosen : disks;
  const { fewest } = raidLevels[level];
  if (members.length < fewest)
    throw invalidParams(`RAID ${level} needs ${fewest} disks, but the volume ${name} has ${members.length}.`);
  return members;
}

/** The arrays, in the configuration's order. `disks` are those that may be used. */
export function planArrays(config: JsonObject, disks: Disk[]): PlannedArray[] {
  const volumes = readVolumes(config);
  const taken = new Map(disks.map((disk) => [disk, [...bootPartitions]]));
  const partitionsOf = (disk: Disk): Partition[] => taken.get(disk) ?? [];
  const firstFree = (disk: Disk): number => Math.max(...partitionsOf(disk).map(({ start, size }) => start + size));
  const roomOn = (disk: Disk): number => Math.floor(disk.size / mib - 1) * mib - firstFree(disk);

  function place(volume: RequestedVolume): PlannedArray {
    const { gib } = volume;
    const members = chooseMembers(volume, disks);
    const dataDisks = raidLevels[volume.level].dataDisks(members.length);
    const room = Math.min(...members.map(roomOn));
    const size = gib === null ? room : Math.ceil((gib * 1024) / dataDisks) * mib + arrayDataOffset;
    if (size > room || size <= arrayDataOffset)
      throw invalidParams(
        `The volume ${volume.name} needs ${gib === null ? 'space' : formatBytes(size)} on each of its disks, ` +
          `but one has only ${formatBytes(Math.max(0, room))} left.`,
      );
    const placed = members.map((disk) => {
      const number = partitionsOf(disk).length + 1;
      const partition = { number, start: firstFree(disk), size, type: partitionTypes.raid.gpt, name: volume.name };
      partitionsOf(disk).push(partition);
      return { disk, partition };
    });
    return { ...volume, members: placed, bytes: (size - arrayDataOffset) * dataDisks };
  }

  const fixedFirst = volumes.toSorted((a, b) => Number(a.gib === null) - Number(b.gib === null));
  const order = (array: PlannedArray): number => volumes.findIndex(({ name }) => name === array.name);
  return fixedFirst.map(place).sort((a, b) => order(a) - order(b));
}
