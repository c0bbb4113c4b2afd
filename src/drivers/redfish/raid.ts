// Hardware RAID: a controller is a `Storage` resource that has volumes.
import type { Json } from '../../base/json.ts';
import type { Controller, Raid, RaidChange, RaidControllerDrive, Volume } from '../../interfaces/raid.ts';
import { unsupported } from '../../model/errors.ts';
import { stageChange } from '../../protocols/redfish/bios.ts';
import { getEach, membersOf, unlessMissing } from '../../protocols/redfish/collection.ts';
import { jobOf } from '../../protocols/redfish/jobs.ts';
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
import type { Machine } from '../../protocols/redfish/system.ts';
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

async function create(machine: Machine, storage: Resource, change: RaidChange & { kind: 'create' }) {
  const { client } = machine;
  const path = linkAt(storage.body, 'Volumes') ?? '';
  const times = textsAt((await client.get(path)).body, '@Redfish.OperationApplyTimeSupport', 'SupportedValues');
  const links = linksAt(storage.body, 'Drives');
  const linkTo = (id: string): Json => ({ '@odata.id': links.find((each) => lastSegment(each) === id) });
  return client.post(path, {
    Name: change.name ?? undefined,
    RAIDType: `RAID${change.level.replace('+', '')}`,
    CapacityBytes: change.bytes ?? undefined,
    Links: { Drives: change.drives.map(linkTo) },
    '@Redfish.OperationApplyTime': ['Immediate', 'OnReset'].find((each) => times.includes(each)),
  });
}

async function askDell({ client, system }: Machine, action: string, body: Record<string, Json>) {
  const path = linkAt(system.body, 'Links', 'Oem', 'Dell', 'DellRaidService');
  const service = path === undefined ? undefined : await unlessMissing(client.get(path));
  const target = textAt(service?.body, 'Actions', `#DellRaidService.${action}`, 'target');
  if (!target) throw unsupported(`The BMC at ${client.origin} has no action ${action}. Do that in its own interface.`);
  return client.post(target, body);
}

async function apply(machine: Machine, change: RaidChange): Promise<string | null> {
  const storage = (await storagesOf(machine)).find(({ path }) => lastSegment(path) === change.controller);
  if (!storage) throw new Error(`The controller ${change.controller} is no longer there.`);
  switch (change.kind) {
    case 'create':
      return jobOf(await create(machine, storage, change));
    // Send no apply time: iDRAC 6.00.02 and later refuse one here.
    case 'delete':
      return jobOf(await machine.client.send({ method: 'DELETE', path: change.volume }));
    case 'clear-foreign':
      return jobOf(await askDell(machine, 'ClearForeignConfig', { TargetFQDD: change.controller }));
    case 'convert':
      return jobOf(await askDell(machine, 'ConvertToRAID', { PDArray: change.drives }));
    case 'raid-mode': {
      const chip = (await chipsOf(machine, storage)).find(({ body }) => dellRaid.isHba(body));
      if (!chip) throw unsupported(`Set the controller ${change.controller} to RAID mode in the BMC's own interface.`);
      return stageChange(machine, chip, dellRaid.raidMode);
    }
  }
}

export function redfishRaid(binding: Binding): Raid {
  const access = redfishAccess(binding);
  return {
    ...followingJobs(access),
    read: (signal) =>
      access(signal, async (machine) => {
        const storages = await storagesOf(machine);
        return (await Promise.all(storages.map((storage) => controllerOf(machine, storage)))).flat();
      }),
    apply: (change, signal) => access(signal, (machine) => apply(machine, change)),
  };
}
