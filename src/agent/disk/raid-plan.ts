// Plans software RAID: which partitions go on which disks, for a configuration in the form of target_raid_config.
// Each disk that is used starts with a place for a BIOS and a UEFI boot loader, since no firmware reads an array.
import type { JsonObject } from '../../base/json.ts';
import { formatBytes } from '../../base/text.ts';
import { checkHints, diskMatches } from '../../wire/hints.ts';
import { type Partition, partitionTypes } from '../../wire/partition-table.ts';
import { invalidParams } from '../errors.ts';
import type { ArrayRequest, Disk, RaidLevel } from '../host.ts';
import { choiceParam, countParam, flagParam, objectsParam, textParam } from '../params.ts';
import { mib } from './access.ts';
import { rootVolumeName } from './selection.ts';

export interface PlannedArray extends ArrayRequest {
  root: boolean;
  /** What it holds, to within the room that the array's own records take. */
  bytes: number;
  logicalDisk: JsonObject;
}

export const bootPartitions: readonly Partition[] = [
  { number: 1, start: mib, size: 3 * mib, type: partitionTypes.biosBoot.gpt, name: 'bios-boot' },
  { number: 2, start: 4 * mib, size: 550 * mib, type: partitionTypes.efi.gpt, name: 'efi' },
];

const levels: Record<RaidLevel, { fewest: number; dataDisks: (disks: number) => number }> = {
  '0': { fewest: 2, dataDisks: (disks) => disks },
  '1': { fewest: 2, dataDisks: () => 1 },
  '5': { fewest: 3, dataDisks: (disks) => disks - 1 },
  '6': { fewest: 4, dataDisks: (disks) => disks - 2 },
  '1+0': { fewest: 4, dataDisks: (disks) => disks / 2 },
};

/** The kernel's records at the start of each member. */
export const arrayDataOffset = 16 * mib;

/** What an array's `model` is, so that a hint can name it whichever device number it gets. */
export const arrayModel = (volumeName: string): string => `Software RAID ${volumeName}`;

function chooseMembers(logicalDisk: JsonObject, disks: Disk[], name: string): Disk[] {
  const chosen: Disk[] = [];
  for (const hints of objectsParam(logicalDisk, 'physical_disks', [])) {
    const [problem] = checkHints(hints, 'physical_disks');
    if (problem) throw invalidParams(problem);
    const disk = disks.find((each) => !chosen.includes(each) && diskMatches(each, hints));
    if (!disk) throw invalidParams(`No further disk for the volume ${name} matches ${JSON.stringify(hints)}.`);
    chosen.push(disk);
  }
  return chosen.length > 0 ? chosen : disks;
}

function readVolumes(config: JsonObject, disks: Disk[]) {
  const logicalDisks = objectsParam(config, 'logical_disks');
  const marked = logicalDisks.filter((each) => flagParam(each, 'is_root_volume', false));
  if (marked.length > 1) throw invalidParams('Only one logical disk can be the root volume.');
  return logicalDisks.map((logicalDisk, index) => {
    choiceParam(logicalDisk, 'controller', ['software']);
    const level = choiceParam(logicalDisk, 'raid_level', Object.keys(levels) as RaidLevel[]);
    const root =
      marked.length > 0
        ? marked.includes(logicalDisk)
        : index === 0 && level === '1' && logicalDisk.is_root_volume == null;
    if (root && level !== '1') throw invalidParams('The root volume must be RAID 1, so that each of its disks boots.');
    const name = textParam(logicalDisk, 'volume_name', root ? rootVolumeName : `volume${index + 1}`);
    if (!/^\w[\w.-]{0,23}$/.test(name))
      throw invalidParams('"volume_name" must be up to 24 letters, digits, _ . or -.');
    const gib = logicalDisk.size_gb === 'MAX' ? null : countParam(logicalDisk, 'size_gb');
    if (gib === 0) throw invalidParams('"size_gb" must be at least 1, or "MAX".');
    const members = chooseMembers(logicalDisk, disks, name);
    if (members.length < levels[level].fewest)
      throw invalidParams(
        `RAID ${level} needs ${levels[level].fewest} disks, but the volume ${name} has ${members.length}.`,
      );
    return { logicalDisk, level, root, name, gib, members };
  });
}

/** The arrays, in the configuration's order. `disks` are those that may be used. */
export function planArrays(config: JsonObject, disks: Disk[]): PlannedArray[] {
  const volumes = readVolumes(config, disks);
  if (new Set(volumes.map(({ name }) => name)).size < volumes.length)
    throw invalidParams('Two logical disks have the same volume_name.');
  const taken = new Map(disks.map((disk) => [disk, [...bootPartitions]]));
  const partitionsOf = (disk: Disk): Partition[] => taken.get(disk) ?? [];
  const firstFree = (disk: Disk): number => Math.max(...partitionsOf(disk).map(({ start, size }) => start + size));
  const roomOn = (disk: Disk): number => Math.floor(disk.size / mib - 1) * mib - firstFree(disk);

  function place({ gib, members, ...volume }: (typeof volumes)[number]): PlannedArray {
    const dataDisks = levels[volume.level].dataDisks(members.length);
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
