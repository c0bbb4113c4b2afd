// Sets one property of a resource, and reads it back.
import type { Json } from '../../base/json.ts';
import { unlessMissing } from './collection.ts';
import { linkAt, type Resource } from './resource.ts';
import type { Machine } from './system.ts';
import { propertyWaits, type RedfishWay, type RedfishWrite, write } from './write.ts';

/** Where some BMCs take changes to a resource, which apply at the next start. */
export const settingsPathOf = ({ body }: Resource): string | undefined =>
  linkAt(body, '@Redfish.Settings', 'SettingsObject');

interface PropertyOptions extends Pick<RedfishWrite, 'what' | 'mayShowLater' | 'limitMs'> {
  /** For a property that may read back as another value than was written. */
  accepts?: (shown: Json | undefined) => boolean;
}

/** Returns whether the BMC shows the value. That can be false only with `mayShowLater`. */
export async function setProperty(
  machine: Machine,
  resource: Resource,
  [key, value]: [string, Json],
  { accepts, ...options }: PropertyOptions,
): Promise<boolean> {
  const { client } = machine;
  let now = resource;
  async function* ways(): AsyncIterable<RedfishWay> {
    yield { name: `PATCH of ${key}`, send: () => client.patch(now, { [key]: value }) };
    const path = options.mayShowLater && settingsPathOf(resource);
    const pending = path && (await unlessMissing(client.get(path)));
    if (pending)
      yield { name: `PATCH of ${key} in the settings object`, send: () => client.patch(pending, { [key]: value }) };
  }
  async function check(): Promise<string | undefined> {
    now = await client.get(resource.path);
    // An empty text may come back as null.
    return (accepts?.(now.body[key]) ?? (now.body[key] ?? '') === value) ? undefined : `${key} keeps another value`;
  }
  return (await write(machine, { ways: ways(), check, ...propertyWaits(machine), ...options })).shown;
}
