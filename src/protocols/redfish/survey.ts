// Reads many resources for an inventory. An unreadable resource gives a warning. If the whole BMC stops answering it
// throws, so that an empty inventory can't replace a good one.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { entriesOf } from './collection.ts';
import { RedfishError } from './errors.ts';
import { at, linkAt, objectAt, pathKey, type Resource } from './resource.ts';
import { discoveryNotice, isNotReady } from './self-test.ts';
import type { Machine } from './system.ts';

export interface SurveyListing {
  items: Resource[];
  /** False when something could not be read. */
  complete: boolean;
}

export interface Survey {
  /** What a property leads to: a list of links, a link to a collection, or nothing. */
  list(owner: Resource | undefined, ...keys: string[]): Promise<SurveyListing>;
  /** The same for each of several owners, without repeats. */
  listEach(owners: readonly Resource[], ...keys: string[]): Promise<Resource[]>;
  warn(warning: string): void;
  warnings(): string[];
  /** Set if something could not be read because the BMC can't see it now. */
  notReady(): string | undefined;
}

const mostResources = 5000;
const mostWarnings = 50;
const mostSilences = 4;

/** Prefers `$expand=.`, the only form that HPE accepts. */
function expandQuery(root: JsonObject): string | undefined {
  const offer = objectAt(root, 'ProtocolFeaturesSupported', 'ExpandQuery');
  const what = offer.NoLinks === true ? '.' : offer.ExpandAll === true ? '*' : undefined;
  return what && `$expand=${what}${offer.Levels === true ? '($levels=1)' : ''}`;
}

/** A BMC may advertise `$expand` and ignore it, or fill in a member with no more than its name or an error. */
function isExpanded(entry: Json): entry is JsonObject {
  const bare = ['Id', 'Name', 'error'];
  return isObject(entry) && Object.keys(entry).some((key) => !key.startsWith('@') && !bare.includes(key));
}

const once = (items: Resource[]): Resource[] => [...new Map(items.map((item) => [pathKey(item.path), item])).values()];

export function createSurvey(machine: Machine): Survey {
  const { client, root } = machine;
  let notReady = discoveryNotice(machine);
  const readings = new Map<string, Promise<Resource | undefined>>();
  const warnings = new Set<string>();
  let expand = expandQuery(root);
  let silences = 0;

  function shrugOff(error: unknown): undefined {
    if (
      !(error instanceof RedfishError) ||
      ['unreachable', 'sign-in', 'password-change', 'certificate', 'busy'].includes(error.problem)
    )
      throw error;
    if (isNotReady(machine, error)) notReady ??= error.message;
    else if ((['timeout', 'dropped'].includes(error.problem) || error.status === 503) && ++silences > mostSilences)
      throw error;
    warnings.add(`${error.message} It is left out of the inventory.`);
    return undefined;
  }

  async function read(entry: Json): Promise<Resource | undefined> {
    const path = linkAt(entry) ?? '';
    if (isExpanded(entry)) return { path, body: entry };
    if (readings.size >= mostResources) {
      warnings.add(`The BMC has more than ${mostResources} resources. The rest are left out of the inventory.`);
      return undefined;
    }
    const reading = readings.get(pathKey(path)) ?? client.get(path).catch(shrugOff);
    readings.set(pathKey(path), reading);
    return reading;
  }

  async function entries(path: string): Promise<Json[] | undefined> {
    const expanded = expand && !path.includes('?') ? `${path}?${expand}` : undefined;
    try {
      if (expanded) return await entriesOf(client, expanded);
    } catch (error) {
      if (!(error instanceof RedfishError)) throw error;
      if (error.status !== 404) expand = undefined;
    }
    return entriesOf(client, path).catch(shrugOff);
  }

  async function list(owner: Resource | undefined, ...keys: string[]): Promise<SurveyListing> {
    const value = at(owner?.body, ...keys);
    const collection = linkAt(value);
    const found = collection
      ? await entries(collection)
      : Array.isArray(value)
        ? value.filter((each) => linkAt(each))
        : [];
    const results = await Promise.all((found ?? []).slice(0, mostResources).map(read));
    const items = results.filter((each) => each !== undefined);
    return { items: once(items), complete: found !== undefined && items.length === results.length };
  }

  return {
    list,
    async listEach(owners, ...keys) {
      const listings = await Promise.all(owners.map((owner) => list(owner, ...keys)));
      return once(listings.flatMap((listing) => listing.items));
    },
    notReady: () => notReady,
    warn: (warning) => void warnings.add(warning),
    warnings() {
      const all = [...warnings].sort();
      return all.length > mostWarnings
        ? [...all.slice(0, mostWarnings), `There are ${all.length - mostWarnings} more warnings.`]
        : all;
    },
  };
}
