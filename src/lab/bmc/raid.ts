// A RAID controller with four drives. A new volume puts its WWN on one of the machine's disks, so that it can be
// deployed to. If no disk is free, the volume gets a new empty one.

import { isObject, type JsonObject } from '../../base/json.ts';
import { addDisk, removeDisk } from '../kit/hardware.ts';
import { type BmcReply, type BmcRequest, noContent, problem } from './exchange.ts';
import { type BmcResource, collection, healthy, link, resource } from './schema.ts';
import { type BmcState, paths } from './state.ts';

const driveBytes = 1000 * 1024 ** 3;
export const raidDrivePaths = [0, 1, 2, 3].map((bay) => `${paths.raid}/Drives/Bay.${bay}`);

/** How many of that many drives hold data; 0 if the level cannot be built from them. */
const dataDrives: Readonly<Record<string, (drives: number) => number>> = {
  RAID0: (drives) => drives,
  RAID1: (drives) => Number(drives === 2),
  RAID5: (drives) => (drives >= 3 ? drives - 1 : 0),
  RAID10: (drives) => (drives === 4 ? 2 : 0),
};

const durableName = (path: string): string => `6${path.split('/').at(-1)?.padStart(31, '0')}`;

const wwnOf = (path: string): string => `0x${durableName(path)}`;

function showVolume({ raid, hardware, machine }: BmcState, path: string, bytes: number): void {
  const lent = raid?.lendsDisks ? hardware.disks.find(({ wwn, attachment }) => !wwn && !attachment) : undefined;
  const disk = lent ?? Object.assign(addDisk(hardware, bytes), { isVolume: true });
  disk.wwn = wwnOf(path);
  // If the running guest refuses the disk, it finds it at its next boot.
  if (!lent) machine.plugDisk(disk).catch(() => {});
}

function hideVolume({ hardware }: BmcState, path: string): void {
  const disk = hardware.disks.find(({ wwn }) => wwn === wwnOf(path));
  if (disk?.isVolume) removeDisk(hardware, disk);
  else if (disk) disk.wwn = undefined;
}

/** The first is the controller. */
export function raidResources({ raid }: BmcState): BmcResource[] {
  if (!raid) return [];
  const volumes = raid.volumes.map(({ path, name, type, bytes, drives }) =>
    resource(path, 'Volume.v1_6_0', name, {
      RAIDType: type,
      CapacityBytes: bytes,
      Identifiers: [{ DurableNameFormat: 'NAA', DurableName: durableName(path) }],
      Links: { Drives: drives.map(link) },
    }),
  );
  return [
    resource(paths.raid, 'Storage.v1_8_0', 'RAID controller', {
      StorageControllers: [{ SupportedRAIDTypes: Object.keys(dataDrives) }],
      Drives: raidDrivePaths.map(link),
      Volumes: link(paths.volumes),
    }),
    ...raidDrivePaths.map((path) =>
      resource(path, 'Drive.v1_9_0', 'Drive', {
        CapacityBytes: driveBytes,
        MediaType: 'HDD',
        Protocol: 'SAS',
        Status: healthy,
      }),
    ),
    ...collection(paths.volumes, 'Volume', volumes),
  ];
}

export function createVolume(
  state: BmcState,
  { DisplayName, Name = DisplayName, RAIDType, CapacityBytes, Links }: JsonObject,
): BmcReply {
  const { raid } = state;
  if (!raid) return problem(404, 'ResourceMissingAtURI', 'There is no RAID controller.');
  const asked = isObject(Links) && Array.isArray(Links.Drives) ? Links.Drives.filter(isObject) : [];
  const drives = raidDrivePaths.filter((path) => asked.some((each) => each['@odata.id'] === path));
  const [type, data] = Object.entries(dataDrives).find(([each]) => each === RAIDType) ?? [];
  const neighbours = raid.volumes.filter((volume) => volume.drives.some((each) => drives.includes(each)));
  const room = (data?.(drives.length) ?? 0) * driveBytes - neighbours.reduce((sum, { bytes }) => sum + bytes, 0);
  const bytes = typeof CapacityBytes === 'number' ? CapacityBytes : room;
  if (!type || room <= 0 || bytes > room || neighbours.some((each) => each.type !== type))
    return problem(400, 'PropertyValueIncorrect', 'These drives cannot hold such a volume.');
  const path = `${paths.volumes}/${++raid.made}`;
  raid.volumes.push({ path, name: typeof Name === 'string' ? Name : 'Volume', type, bytes, drives });
  showVolume(state, path, bytes);
  return { status: 201, headers: { Location: path } };
}

export function deleteVolume(state: BmcState, _body: JsonObject, { path }: BmcRequest): BmcReply {
  const { raid } = state;
  if (raid) raid.volumes = raid.volumes.filter((volume) => volume.path !== path);
  hideVolume(state, path);
  return noContent;
}
