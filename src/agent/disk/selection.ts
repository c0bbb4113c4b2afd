// Which disks the agent may write to.
import { checkHints, chooseRootDisk, diskMatches, rootHintsOf } from '../../wire/hints.ts';
import type { Disk } from '../host.ts';
import { type AgentNode, objectsParam } from '../params.ts';

/** The disks and arrays that `properties.skip_block_devices` protects. An array and its members go together. */
export function protectedDisks(disks: Disk[], node: AgentNode): Set<Disk> {
  const hints = objectsParam(node.properties, 'skip_block_devices', []);
  const problems = hints.flatMap((hint) => (hint.volume_name ? [] : checkHints(hint, 'properties.skip_block_devices')));
  if (problems.length > 0) throw new Error(problems.join(' '));
  const paths = (disk: Disk): Disk[] => [disk, ...(disk.otherNames ?? []).map((name) => ({ ...disk, name }))];
  const matches = (disk: Disk): boolean =>
    hints.some((hint) =>
      hint.volume_name
        ? hint.volume_name === disk.array?.volumeName
        : paths(disk).some((path) => diskMatches(path, hint)),
    );
  const named = new Set(disks.filter(matches).map((disk) => disk.name));
  const names = disks
    .filter((disk) => named.has(disk.name) || disk.array?.members.some((member) => named.has(member)))
    .flatMap((disk) => [disk.name, ...(disk.array?.members ?? [])]);
  return new Set(disks.filter((disk) => names.includes(disk.name)));
}

/** The name of the array that takes the image when no hint says otherwise. */
export const rootVolumeName = 'root';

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
  return chooseRootDisk(hinted || local.length === 0 ? writable : local, hints);
}

export const describeDisk = (disk: Disk): string => `${disk.name} (serial ${disk.serial ?? 'unknown'})`;
