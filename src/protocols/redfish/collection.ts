import type { Json, JsonObject } from '../../base/json.ts';
import type { RedfishClient } from './client.ts';
import { RedfishError } from './errors.ts';
import { linkAt, listAt, pathKey, type Resource, textAt, textsAt } from './resource.ts';

const mostMembers = 2000;
const mostPages = 100;

/** The entries of a collection over all its pages, each once. The stated count is not trusted. */
export async function entriesOf(client: RedfishClient, path: string): Promise<Json[]> {
  const entries = new Map<string, Json>();
  const pages = new Set<string>();
  for (let next: string | undefined = path; next !== undefined && !pages.has(next); ) {
    pages.add(next);
    const page: Resource = await client.get(next);
    for (const entry of listAt(page.body, 'Members')) {
      const link = linkAt(entry);
      if (link) entries.set(pathKey(link), entry);
    }
    if (entries.size > mostMembers || pages.size > mostPages) {
      const limits = `${mostMembers} members or ${mostPages} pages`;
      throw new RedfishError(
        'bad-answer',
        `The collection ${path} of the BMC at ${client.origin} has more than ${limits}.`,
      );
    }
    next = textAt(page.body, 'Members@odata.nextLink');
  }
  return [...entries.values()];
}

export async function memberPaths(client: RedfishClient, path: string | undefined): Promise<string[]> {
  return path === undefined ? [] : (await entriesOf(client, path)).flatMap((entry) => linkAt(entry) ?? []);
}

/** Undefined for a broken link. Most BMCs have some. */
export async function unlessMissing<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof RedfishError && [404, 405, 410, 501].includes(error.status)) return undefined;
    throw error;
  }
}

/** Those of the paths that exist. */
export async function getEach(client: RedfishClient, paths: readonly string[]): Promise<Resource[]> {
  const found = await Promise.all(paths.map((path) => unlessMissing(client.get(path))));
  return found.filter((each) => each !== undefined);
}

export async function membersOf(client: RedfishClient, path: string | undefined): Promise<Resource[]> {
  return getEach(client, (await unlessMissing(memberPaths(client, path))) ?? []);
}

/** The values that an action's parameter may have. Empty when the BMC does not say. */
export async function allowedValues(client: RedfishClient, action: JsonObject, name: string): Promise<string[]> {
  const inline = textsAt(action, `${name}@Redfish.AllowableValues`);
  const infoPath = textAt(action, '@Redfish.ActionInfo');
  if (inline.length > 0 || infoPath === undefined) return inline;
  const info = await unlessMissing(client.get(infoPath));
  const parameter = listAt(info?.body, 'Parameters').find((each) => textAt(each, 'Name') === name);
  return textsAt(parameter, 'AllowableValues');
}
