// Hardware RAID: a controller is a `Storage` resource that has volumes.
import type { Json, JsonObject } from '../../base/json.ts';
import type { Reading } from '../../base/reading.ts';
import type { Controller, Raid, RaidChange, RaidControllerDrive, Volume } from '../../interfaces/raid.ts';
import { unsupported } from '../../model/errors.ts';
import { stageChange } from '../../protocols/redfish/bios.ts';
import { getEach, memberPaths, membersOf, unlessMissing } from '../../protocols/redfish/collection.ts';
import { dellAction } from '../../protocols/redfish/job-queue.ts';
import { dellRaid } from '../../protocols/redfish/quirks.ts';
import {
  at,
  lastSegment,
  linkAt,
  linksAt,
  listAt,
  type Resource,
  textAt,
  textsAt,
} from '../../protocols/redfish/resource.ts';
import { doubtAbout, readDevices } from '../../protocols/redfish/self-test.ts';
import type { Machine } from '../../protocols/redfish/system.ts';
import { ifNamed, type RedfishWay, write } from '../../protocols/redfish/write.ts';
import type { Binding } from '../kit/implementation.ts';
import { followingJobs, redfishAccess } from './access.ts';

/** `RAID10` is `1+0`. */
const levelOf = (type: string): string => type.replace(/^RAID/, '').replace(/^([156])0$/, '$1+0');

/** Older BMCs give only a volume type. */
const levelsByType = new Map([
  ['NonRedundant', '0'],
  ['Mirrored', '1'],
  ['StripedWithParity', '5'],
  ['SpannedMirrors', '1+0'],
  ['SpannedStripesWithParity', '5+0'],
]);

const bytesOf = ({ body }: Resource): number => (typeof body.CapacityBytes === 'number' ? body.CapacityBytes : 0);

/** Empty for a plain disk, which Dell and HPE also list as a volume. */
export function volumeOf(resource: Resource): Volume[] {
  const { body, path } = resource;
  const [type, kind = ''] = [textAt(body, 'RAIDType'), textAt(body, 'VolumeType')];
  const level = type ? levelOf(type) : levelsByType.get(kind);
  if (!level || level === 'None' || kind === 'RawDevice') return [];
  const naa = listAt(body, 'Identifiers').find((each) => textAt(each, 'DurableNameFormat') === 'NAA');
  const wwn = textAt(naa, 'DurableName')?.toLowerCase();
  return [
    {
      id: path,
      name: textAt(body, 'DisplayName') ?? textAt(body, 'Name') ?? lastSegment(path),
      level,
      bytes: bytesOf(resource),
      drives: linksAt(body, 'Links', 'Drives').map(lastSegment),
      wwn: wwn && /^[\da-f]{16,32}$/.test(wwn) ? `0x${wwn}` : null,
    },
  ];
}

function driveOf(resource: Resource): RaidControllerDrive {
  const { body, path } = resource;
  return {
    id: lastSegment(path),
    bytes: bytesOf(resource),
    type: textAt(body, 'MediaType')?.toLowerCase() ?? null,
    protocol: textAt(body, 'Protocol')?.toLowerCase() ?? null,
    state: textAt(body, 'Status', 'Health') === 'Critical' ? 'failed' : dellRaid.driveState(body),
  };
}

const storagesOf = ({ client, system }: Machine): Promise<Resource[]> =>
  membersOf(client, linkAt(system.body, 'Storage'));

const chipsOf = ({ client }: Machine, storage: Resource): Promise<Resource[]> =>
  membersOf(client, linkAt(storage.body, 'Controllers'));

async function controllerOf(machine: Machine, storage: Resource): Promise<Controller[]> {
  const { client } = machine;
  const volumesPath = linkAt(storage.body, 'Volumes');
  if (volumesPath === undefined) return [];
  const chips: Json[] = [
    ...listAt(storage.body, 'StorageControllers'),
    ...(await chipsOf(machine, storage)).map(({ body }) => body),
  ];
  const types = chips.flatMap((chip) => textsAt(chip, 'SupportedRAIDTypes')).filter((type) => type !== 'None');
  const isHba = chips.some(dellRaid.isHba);
  // Many controllers don't list their RAID levels. One that gives an empty list has no RAID.
  if (types.length === 0 && !isHba && chips.some((chip) => Array.isArray(at(chip, 'SupportedRAIDTypes')))) return [];
  const drives = await getEach(client, linksAt(storage.body, 'Drives'));
  return [
    {
      id: lastSegment(storage.path),
      levels: types.length > 0 && !isHba ? [...new Set(types.map(levelOf))] : null,
      isHba,
      drives: drives.filter(({ body }) => textAt(body, 'Status', 'State') !== 'Absent').map(driveOf),
      volumes: (await membersOf(client, volumesPath)).flatMap(volumeOf),
    },
  ];
}

/** Whether every controller, and its list of volumes, is there and has power. */
async function isWhole({ client, system }: Machine, storages: Resource[]): Promise<boolean> {
  const listed = await unlessMissing(memberPaths(client, linkAt(system.body, 'Storage')));
  const lists = await Promise.all(
    storages.map(({ body }) => unlessMissing(memberPaths(client, linkAt(body, 'Volumes')))),
  );
  const isAsleep = ({ body }: Resource): boolean => /Offline|Starting/.test(textAt(body, 'Status', 'State') ?? '');
  return listed?.length === storages.length && !lists.includes(undefined) && !storages.some(isAsleep);
}

function readControllers(machine: Machine): Promise<Reading<Controller[]>> {
  let isPartial = false;
  async function read(): Promise<Controller[]> {
    const storages = await storagesOf(machine);
    isPartial = doubtAbout(machine) !== undefined && !(await isWhole(machine, storages));
    return (await Promise.all(storages.map((storage) => controllerOf(machine, storage)))).flat();
  }
  const isBare = ({ drives, volumes }: Controller): boolean => drives.length + volumes.length === 0;
  const showsNone = (all: Controller[]): boolean => isPartial || all.length === 0 || all.some(isBare);
  return readDevices(machine, 'RAID controller with all of its drives and volumes', read, showsNone);
}

async function creations(
  { client, quirks }: Machine,
  storage: Resource,
  change: RaidChange & { kind: 'create' },
): Promise<RedfishWay[]> {
  const volumes = await client.get(linkAt(storage.body, 'Volumes') ?? '');
  const listed = textsAt(volumes.body, '@Redfish.OperationApplyTimeSupport', 'SupportedValues');
  const links = linksAt(storage.body, 'Drives');
  const Drives = change.drives.map((id) => ({ '@odata.id': links.find((each) => lastSegment(each) === id) }));
  const volume = {
    ...(quirks.needsDisplayName ? { DisplayName: change.name ?? 'Volume' } : { Name: change.name ?? undefined }),
    RAIDType: `RAID${change.level.replace('+', '')}`,
    CapacityBytes: change.bytes ?? undefined,
    Links: { Drives },
  };
  const times = ['Immediate', 'OnReset'].filter((each) => listed.includes(each));
  const post = (body: JsonObject) => () => client.post(volumes, volumes.path, body);
  return [
    ...(times.length > 0 ? times : [undefined]).map((time) => ({
      name: `POST of a volume${time ? `, applied ${time}` : ''}`,
      send: post({ ...volume, '@Redfish.OperationApplyTime': time }),
    })),
    {
      name: 'POST of a volume with a DisplayName',
      send: post({ ...volume, Name: undefined, DisplayName: change.name ?? undefined }),
      fits: ifNamed(/[ "/]Name\b/),
    },
  ];
}

async function askDell(
  machine: Machine,
  action: string,
  body: Record<string, string | string[]>,
): Promise<RedfishWay[]> {
  const way = await dellAction(machine, machine.system, `DellRaidService.${action}`, body);
  if (way) return [way];
  throw unsupported(`The BMC at ${machine.client.origin} has no action ${action}. Do that in its own interface.`);
}

/** The step follows the job and reads the controller back, since that may take a restart. */
async function apply(machine: Machine, change: RaidChange): Promise<string | null> {
  const storage = (await storagesOf(machine)).find(({ path }) => lastSegment(path) === change.controller);
  if (!storage) throw new Error(`The controller ${change.controller} is no longer there.`);
  const send = async (what: string, ways: RedfishWay[]): Promise<string | null> =>
    (await write(machine, { what, ways, leavesJob: true })).job;
  switch (change.kind) {
    case 'create':
      return send('create a volume', await creations(machine, storage, change));
    // Send no apply time: iDRAC 6.00.02 and later refuse one here.
    case 'delete':
      return send('delete a volume', [
        { name: 'DELETE of the volume', send: () => machine.client.send({ method: 'DELETE', path: change.volume }) },
      ]);
    case 'clear-foreign':
      return send(
        'clear a foreign configuration',
        await askDell(machine, 'ClearForeignConfig', { TargetFQDD: change.controller }),
      );
    case 'convert':
      return send('convert drives for RAID', await askDell(machine, 'ConvertToRAID', { PDArray: change.drives }));
    case 'raid-mode': {
      const chip = (await chipsOf(machine, storage)).find(({ body }) => dellRaid.isHba(body));
      if (!chip) throw unsupported(`Set the controller ${change.controller} to RAID mode in the BMC's own interface.`);
      return stageChange(machine, chip, { what: 'switch the controller to RAID mode', change: dellRaid.raidMode });
    }
  }
}

export function redfishRaid(binding: Binding): Raid {
  const access = redfishAccess(binding);
  return {
    ...followingJobs(access),
    read: (signal) => access(signal, readControllers),
    apply: (change, signal) => access(signal, (machine) => apply(machine, change)),
  };
}
