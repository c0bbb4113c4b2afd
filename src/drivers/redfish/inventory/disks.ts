import { isObject, type JsonObject } from '../../../base/json.ts';
import { known, type Reading, unknown } from '../../../base/reading.ts';
import type { Volume } from '../../../interfaces/raid.ts';
import type { Storage, VolumePlace } from '../../../model/disk-types.ts';
import { dellRaid } from '../../../protocols/redfish/quirks.ts';
import {
  lastSegment,
  linkAt,
  linksAt,
  listAt,
  type Resource,
  textAt,
  textsAt,
} from '../../../protocols/redfish/resource.ts';
import { readDevices } from '../../../protocols/redfish/self-test.ts';
import { createSurvey, type Survey } from '../../../protocols/redfish/survey.ts';
import type { Machine } from '../../../protocols/redfish/system.ts';
import { readDiskFacts } from '../../../wire/disk-reading.ts';
import type { DiskFacts, PhysicalDrive } from '../../../wire/disk-results.ts';
import { raidLevels } from '../../../wire/raid-volumes.ts';
import { volumeOf } from '../raid.ts';
import { amountOf, factOf, isFitted, omitEmpty, withUniqueNames } from './values.ts';

/** The WWN as Linux shows it, so that a root device hint matches both the BMC's and the agent's inventory. */
function wwnOf({ body }: Resource): string | undefined {
  for (const identifier of listAt(body, 'Identifiers')) {
    const digits =
      textAt(identifier, 'DurableName')
        ?.replace(/^0x|[:-]/gi, '')
        .toLowerCase() ?? '';
    const format = textAt(identifier, 'DurableNameFormat');
    if (!/^([0-9a-f]{16}){1,2}$/.test(digits) || /^0+$/.test(digits)) continue;
    if (format === 'NAA') return `0x${digits.slice(0, 16)}`;
    if (format === 'EUI' || format === 'NGUID') return `eui.${digits}`;
  }
  return undefined;
}

const transports = new Map(
  Object.entries({ NVMe: 'nvme', PCIe: 'nvme', SATA: 'sata', SAS: 'sas', USB: 'usb', FC: 'fc' }),
);
const rotates = new Map(Object.entries({ HDD: true, SMR: true, SSD: false }));

/** `known` is false where the BMC has no list of drives, or it could not be read. */
async function drivesOf(survey: Survey, system: Resource): Promise<{ drives: Resource[]; known: boolean }> {
  const storage = await survey.list(system, 'Storage');
  const drives = (await survey.listEach(storage.items, 'Drives')).filter(isFitted);
  if (drives.length > 0) return { drives, known: true };
  // `SimpleStorage` mostly repeats the drives with less detail, so it counts only where there are none.
  const simple = await survey.list(system, 'SimpleStorage');
  const devices = simple.items.flatMap(({ path, body }) =>
    listAt(body, 'Devices')
      .filter(isObject)
      .map((device) => ({ path, body: device })),
  );
  const lists = await Promise.all(storage.items.map((subsystem) => survey.list(subsystem, 'Drives')));
  const hasList =
    storage.items.some(({ body }) => Array.isArray(body.Drives)) ||
    simple.items.some(({ body }) => Array.isArray(body.Devices));
  const fitted = devices.slice(0, 2000).filter(isFitted);
  const isWhole = [storage, simple, ...lists].every(({ complete }) => complete);
  return { drives: fitted, known: fitted.length > 0 || (hasList && isWhole) };
}

const describe = (survey: Survey, drive: Resource): Described => ({
  name: textAt(drive.body, 'Name') ?? lastSegment(drive.path),
  size: amountOf(survey, drive, 'CapacityBytes'),
  model: factOf(drive, 'Model'),
  vendor: factOf(drive, 'Manufacturer'),
  serial: factOf(drive, 'SerialNumber'),
  wwn: wwnOf(drive),
  rotational: rotates.get(textAt(drive.body, 'MediaType') ?? ''),
  tran: transports.get(textAt(drive.body, 'Protocol') ?? ''),
  logical_sectors: amountOf(survey, drive, 'BlockSizeBytes'),
});

type Described = JsonObject & { name: string };

/** Undefined where the BMC can't tell. */
export async function disksOf(survey: Survey, system: Resource): Promise<JsonObject[] | undefined> {
  const { drives, known: isListed } = await drivesOf(survey, system);
  return isListed ? withUniqueNames(drives.map((drive) => describe(survey, drive))).map(omitEmpty) : undefined;
}

function placeOf({ level, bytes }: Volume, members: readonly DiskFacts[]): VolumePlace {
  const dataDisks =
    Object.entries(raidLevels)
      .find(([each]) => each === level)?.[1]
      .dataDisks(members.length) ?? 0;
  const drives = members.map(({ serial, by_path, size }) => ({
    id: serial ?? by_path ?? '',
    share: dataDisks > 0 && size > 0 ? bytes / dataDisks / size : 0,
  }));
  return {
    layout: `RAID ${level} of ${bytes} bytes on ${drives
      .map(({ id }) => id)
      .sort()
      .join(' ')}`,
    drives,
  };
}

/** The drives of one `Storage` resource, each with its role in that resource's RAID volumes. */
async function subsystemOf(survey: Survey, subsystem: Resource): Promise<Storage> {
  const { items: chips } = await survey.list(subsystem, 'Controllers');
  const controllers = [...listAt(subsystem.body, 'StorageControllers'), ...chips.map(({ body }) => body)];
  const { items: all } = await survey.list(subsystem, 'Volumes');
  const volumes = all.flatMap(volumeOf);
  const plain = all.filter((each) => volumeOf(each).length === 0);
  const doesRaid = controllers.some((chip) => textsAt(chip, 'SupportedRAIDTypes').some((type) => type !== 'None'));
  const hidesDrives = volumes.length > 0 || (doesRaid && !controllers.some(dellRaid.isHba));
  const namesDrives = ({ body }: Resource): boolean => linksAt(body, 'Links', 'Drives').length > 0;

  const drives = (await survey.list(subsystem, 'Drives')).items.filter(isFitted).map((drive): PhysicalDrive => {
    const id = lastSegment(drive.path);
    const disk = readDiskFacts({ ...describe(survey, drive), by_path: drive.path });
    const own = volumes.filter((volume) => volume.drives.includes(id)).map(({ name, wwn }) => ({ name, wwn }));
    const isPlain = plain.some(({ body }) => linksAt(body, 'Links', 'Drives').map(lastSegment).includes(id));
    if (own.length > 0) return { disk, role: 'member', volumes: own };
    const unclaimed = !all.every(namesDrives) ? 'unknown' : hidesDrives ? 'unassigned' : 'direct';
    return { disk, role: isPlain ? 'direct' : unclaimed, volumes: [] };
  });
  return {
    drives,
    volumes: volumes.map((volume) => {
      const { id, name, bytes, wwn } = volume;
      const members = drives.filter(({ disk }) => volume.drives.includes(lastSegment(disk.by_path ?? '')));
      const facts = readDiskFacts({ name, wwn, size: bytes, by_path: id, raid: 'hardware' });
      return {
        ...facts,
        place: placeOf(
          volume,
          members.map(({ disk }) => disk),
        ),
      };
    }),
  };
}

/** Null where the BMC has no list of drives, or a part of it could not be read. */
export async function readStorage(machine: Machine): Promise<Reading<Storage | null>> {
  if (linkAt(machine.system.body, 'Storage') === undefined) return known(null);
  const survey = createSurvey(machine);
  const reading = await readDevices(
    machine,
    'drives',
    () => storageOf(survey, machine.system),
    (found) => !found?.drives.length,
  );
  const notReady = survey.notReady();
  return notReady ? unknown(notReady) : reading;
}

async function storageOf(survey: Survey, system: Resource): Promise<Storage | null> {
  const { items } = await survey.list(system, 'Storage');
  const parts = await Promise.all(items.map((subsystem) => subsystemOf(survey, subsystem)));
  if (survey.warnings().length > 0 || !items.some(({ body }) => Array.isArray(body.Drives))) return null;
  const drives = [...new Map(parts.flatMap((part) => part.drives).map((each) => [each.disk.by_path, each])).values()];
  const named = withUniqueNames(drives.map(({ disk }) => disk));
  return {
    drives: drives.map((drive, at) => ({ ...drive, disk: named[at] ?? drive.disk })),
    volumes: parts.flatMap((part) => part.volumes),
  };
}
