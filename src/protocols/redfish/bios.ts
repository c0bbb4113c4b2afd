// BIOS attributes, the registry that describes them, and changes that apply at the next boot.
import type { JsonObject } from '../../base/json.ts';
import { memberPaths, unlessMissing } from './collection.ts';
import { RedfishError } from './errors.ts';
import { settingsPathOf } from './property.ts';
import { lastSegment, linkAt, listAt, objectAt, type Resource, targetOf, textAt, textsAt } from './resource.ts';
import type { Machine } from './system.ts';
import { ifNamed, propertyWaits, type RedfishWay, write } from './write.ts';

export async function biosOf({ client, system }: Machine): Promise<Resource> {
  const path = linkAt(system.body, 'Bios');
  const bios = path === undefined ? undefined : await unlessMissing(client.get(path));
  if (bios) return bios;
  throw new RedfishError('unsupported', `The BMC at ${client.origin} offers no BIOS settings.`);
}

const withoutVersion = (name: string): string => name.replace(/[._]?v?\d+([._]\d+)*$/i, '').toLowerCase();

/**
 * The registry's entries by attribute; empty if there is none. Its listed version often differs from the one in `Bios`.
 */
export async function registryOf({ client, root }: Machine, bios: Resource): Promise<Map<string, JsonObject>> {
  const name = textAt(bios.body, 'AttributeRegistry') ?? 'BiosAttributeRegistry';
  const listed = (await unlessMissing(memberPaths(client, linkAt(root, 'Registries')))) ?? [];
  const path =
    listed.find((each) => lastSegment(each) === name) ??
    listed.find((each) => withoutVersion(lastSegment(each)) === withoutVersion(name));
  const locations = listAt(path && (await unlessMissing(client.get(path)))?.body, 'Location');
  const location = locations.find((each) => textAt(each, 'Language')?.startsWith('en')) ?? locations[0];
  // iLO 4 wraps the address in an object.
  const uri = textAt(location, 'Uri') ?? textAt(location, 'Uri', 'extref');
  const registry = uri === undefined ? undefined : await unlessMissing(client.get(uri));
  return new Map(
    listAt(registry?.body, 'RegistryEntries', 'Attributes').map((each) => [
      textAt(each, 'AttributeName') ?? '',
      objectAt(each),
    ]),
  );
}

/** Where BMCs that link to no settings object keep one. */
const usualSettings = ({ path }: Resource): string[] =>
  ['SD', 'Settings', 'Pending'].map((name) => `${path.replace(/\/$/, '')}/${name}`);

/** The resource that takes changes: the settings object, linked or not, or else the resource itself. */
export async function pendingOf({ client }: Machine, resource: Resource): Promise<Resource> {
  const linked = settingsPathOf(resource);
  if (linked !== undefined) return (await unlessMissing(client.get(linked))) ?? { path: linked, body: {} };
  for (const path of usualSettings(resource)) {
    const found = await client.get(path).catch((error: unknown) => {
      if (error instanceof RedfishError && error.status >= 400 && error.status < 500) return undefined;
      throw error;
    });
    if (found) return found;
  }
  return resource;
}

export interface StagedChange {
  what: string;
  change: JsonObject;
  /** Whether the resource or its settings object has the change. Left out if that can't be read. */
  isIn?: (resource: Resource) => boolean;
}

/** Stages a change for the next start, and yields its job if the BMC makes one. The caller reads it back after that. */
export async function stageChange(
  machine: Machine,
  resource: Resource,
  { what, change, isIn }: StagedChange,
): Promise<string | null> {
  const { client, quirks } = machine;
  const pending = await pendingOf(machine, resource);
  const isListed = textsAt(resource.body, '@Redfish.Settings', 'SupportedApplyTimes').includes('OnReset');
  const timed = { ...change, '@Redfish.SettingsApplyTime': { ApplyTime: 'OnReset' } };
  const [usual, other] = isListed || quirks.needsApplyTime ? [timed, change] : [change, timed];
  const patch = (target: Resource, body: JsonObject): RedfishWay => ({
    name: `PATCH of ${lastSegment(target.path)}${body === timed ? ' with an apply time' : ''}`,
    send: () =>
      client.patch(target, body).catch((error: unknown) => {
        // Some BMCs hold this request open for minutes, and still apply it. Reading back will tell.
        if (error instanceof RedfishError && error.problem === 'timeout') return undefined;
        throw error;
      }),
  });
  // AMI's settings object exists only while it holds a change.
  const unlisted = pending === resource ? usualSettings(resource).map((path) => patch({ path, body: {} }, usual)) : [];
  const ways: RedfishWay[] = [
    patch(pending, usual),
    {
      ...patch(pending, other),
      fits: (failures) => (failures.at(-1)?.error ? ifNamed(/ApplyTime/)(failures) : other === timed),
    },
    ...unlisted,
  ];
  const check =
    isIn &&
    (async (): Promise<string | undefined> =>
      isIn(await pendingOf(machine, resource)) ? undefined : 'its pending settings do not show the change');
  const options = { ...propertyWaits(machine), mayShowLater: true, leavesJob: true };
  return (await write(machine, { what, ways, check, ...options })).job;
}

export async function stageDefaults(machine: Machine): Promise<string | null> {
  const { client } = machine;
  const bios = await biosOf(machine);
  const target = targetOf(bios, '#Bios.ResetBios');
  if (!target) throw new RedfishError('unsupported', `The BMC at ${client.origin} cannot reset the BIOS settings.`);
  const ways = [{ name: 'ResetBios', send: () => client.post(bios, target, {}) }];
  return (await write(machine, { what: 'reset the BIOS settings', ways, leavesJob: true })).job;
}
