// Finds a node's system on its BMC.
//
// Guarantee: it never guesses between two systems, because the next step may wipe the disks.
import type { JsonObject } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import type { RedfishClient } from './client.ts';
import { getEach, memberPaths, membersOf, unlessMissing } from './collection.ts';
import { isRefusal, RedfishError } from './errors.ts';
import { at, lastSegment, linkAt, linksAt, pathKey, type Resource, textAt } from './resource.ts';
import { type Quirks, quirksOf } from './vendors.ts';

export interface Machine {
  client: RedfishClient;
  root: JsonObject;
  /** As it was when the call began. */
  system: Resource;
  quirks: Quirks;
}

/** Above this many systems, we don't read each one to find the servers. */
const mostCandidates = 16;

function isSystem({ body }: Resource): boolean {
  const type = textAt(body, '@odata.type');
  return type ? /(^|#|\.)ComputerSystem(\.|$)/.test(type) : isServer(body);
}

/** A GPU board is a system too, but it cannot be booted. */
function isServer(body: JsonObject): boolean {
  return (body.Boot ?? at(body, 'Actions', '#ComputerSystem.Reset')) !== undefined;
}

async function getSystem(client: RedfishClient, path: string): Promise<Resource | undefined> {
  try {
    const found = await client.get(path);
    return isSystem(found) ? found : undefined;
  } catch (error) {
    if (isRefusal(error, 400, 404, 405, 410)) return undefined;
    throw error;
  }
}

async function findSystem(client: RedfishClient, root: JsonObject, wanted: string | undefined): Promise<Resource> {
  const named = wanted?.includes('/') ? await getSystem(client, wanted) : undefined;
  if (named) return named;

  const paths = await memberPaths(client, linkAt(root, 'Systems'));
  const fail = (what: string): never => {
    const listed = paths.length > 0 ? `Its systems are: ${clip(paths.join(', '), 2000)}.` : 'It lists no systems.';
    throw new RedfishError('system', `The BMC at ${client.origin} ${what}. ${listed}`);
  };
  if (wanted !== undefined) {
    const [path, another] = paths.filter((each) => lastSegment(each) === wanted || pathKey(each) === pathKey(wanted));
    const found = path !== undefined && another === undefined ? await getSystem(client, path) : undefined;
    return found ?? fail(`has no system ${clip(wanted, 200)}`);
  }
  if (paths.length > mostCandidates) fail('has several servers');
  // Fail if a system can't be read: it may be a second server.
  const systems = await Promise.all(paths.map((path) => client.get(path)));
  const [only, other] = systems.length === 1 ? systems : systems.filter(({ body }) => isServer(body));
  if (other) fail('has several servers');
  return only ?? fail('has no server');
}

/** `known` remembers what was found, so that later calls cost one request. */
export async function openMachine(
  client: RedfishClient,
  wanted: string | undefined,
  known: Map<string, string>,
): Promise<Machine> {
  const root = await client.root();
  const remembered = known.get(wanted ?? '');
  const system =
    (remembered ? await getSystem(client, remembered) : undefined) ?? (await findSystem(client, root, wanted));
  known.set(wanted ?? '', system.path);
  return { client, root, system, quirks: quirksOf(root, system.body) };
}

export async function reread(machine: Machine): Promise<Machine> {
  return { ...machine, system: await machine.client.get(machine.system.path) };
}

export async function managersOf({ client, root, system }: Machine): Promise<Resource[]> {
  // Huawei calls the link `Managers`.
  const linked = ['ManagedBy', 'Managers']
    .map((key) => linksAt(system.body, 'Links', key))
    .find(({ length }) => length);
  if (linked) return getEach(client, linked);
  // On Cray, only the manager links to the system.
  const all = await membersOf(client, linkAt(root, 'Managers'));
  const servers = ({ body }: Resource): string[] => linksAt(body, 'Links', 'ManagerForServers').map(pathKey);
  const ours = all.filter((manager) => servers(manager).includes(pathKey(system.path)));
  return ours.length === 0 && all.length === 1 ? all.filter((manager) => servers(manager).length === 0) : ours;
}

export async function chassisOf({ client, system }: Machine): Promise<Resource | undefined> {
  const [path] = linksAt(system.body, 'Links', 'Chassis');
  return path === undefined ? undefined : unlessMissing(client.get(path));
}

/** The serial numbers that SMBIOS may show, the one on the machine's label first. */
export function serialsOf({ system: { body }, quirks }: Machine): string[] {
  return [quirks.serialInSku ? textAt(body, 'SKU') : undefined, textAt(body, 'SerialNumber')].filter(
    (each) => each !== undefined,
  );
}
