// Which disks the agent may write to.
import { checkSkipList, chooseRootDisk, diskMatches, rootHintsOf } from '../../wire/hints.ts';
import { type AgentNode, objectsParam } from '../../wire/params.ts';
import { rootVolumeName } from '../../wire/raid-volumes.ts';
import type { Disk } from '../host.ts';

/** The disk as each of its paths shows it, since a hint may name any of them. */
const pathsTo = (disk: Disk): Disk[] => [disk, ...(disk.otherPaths ?? []).map((path) => ({ ...disk, ...path }))];

/** The disks and arrays that `properties.skip_block_devices` protects. An array and its members go together. */
export function protectedDisks(disks: Disk[], node: AgentNode): Set<Disk> {
  const hints = objectsParam(node.properties, 'skip_block_devices', []);
  const problems = checkSkipList(hints);
  if (problems.length > 0) throw new Error(problems.join(' '));
  const matches = (disk: Disk): boolean =>
    hints.some((hint) =>
      hint.volume_name
        ? hint.volume_name === disk.array?.volumeName
        : pathsTo(disk).some((path) => diskMatches(path, hint)),
    );
  const named = new Set(disks.filter(matches).map((disk) => disk.name));
  const names = disks
    .filter((disk) => named.has(disk.name) || disk.array?.members.some((member) => named.has(member)))
    .flatMap((disk) => [disk.name, ...(disk.array?.members ?? [])]);
  const holdsNamedVolume = (disk: Disk): boolean =>
    hints.some(({ volume_name }) => disk.memberOf?.some((name) => name === volume_name));
  return new Set(disks.filter((disk) => names.includes(disk.name) || holdsNamedVolume(disk)));
}

export function findRootDisk(disks: Disk[], node: AgentNode): Disk {
  const kept = protectedDisks(disks, node);
  const members = new Set(disks.flatMap((disk) => disk.array?.members ?? []));
  const writable = disks.filter(
    (disk) => disk.attachment !== 'virtual-media' && !disk.readOnly && !kept.has(disk) && !members.has(disk.name),
  );
  const hints = rootHintsOf(node);
  // A SAN volume may be another server's too, so it takes a hint to choose one over the machine's own disks.
  const local = writable.filter((disk) => disk.attachment === 'local');
  const hinted = Object.keys(hints ?? {}).length > 0;
  const rootVolume = writable.find((disk) => disk.array?.volumeName === rootVolumeName);
  if (rootVolume && !hinted) return rootVolume;
  if (!hinted) return chooseRootDisk(local.length > 0 ? local : writable, hints);
  return (
    writable.find((disk) => pathsTo(disk).some((path) => diskMatches(path, hints))) ?? chooseRootDisk(writable, hints)
  );
}

export const describeDisk = (disk: Disk): string => `${disk.name} (serial ${disk.serial ?? 'unknown'})`;
