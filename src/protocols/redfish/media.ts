import type { JsonObject } from '../../base/json.ts';
import { membersOf } from './collection.ts';
import { isRefusal, RedfishError } from './errors.ts';
import { mediaParameters, refusals } from './quirks.ts';
import { lastSegment, linkAt, type Resource, targetOf, textAt, textsAt } from './resource.ts';
import { type Machine, managersOf } from './system.ts';
import type { RedfishAnswer } from './transport.ts';
import { type RedfishWay, write } from './write.ts';

export type MediaType = 'CD' | 'USBStick' | 'Floppy';

export function imageInSlot({ body }: Resource): string | undefined {
  const image = textAt(body, 'Image');
  return image === 'None' ? undefined : image;
}

export function isInserted(slot: Resource): boolean {
  return typeof slot.body.Inserted === 'boolean' ? slot.body.Inserted : imageInSlot(slot) !== undefined;
}

const isOccupied = (slot: Resource): boolean => isInserted(slot) || imageInSlot(slot) !== undefined;
const hasProblem = (error: unknown, ...problems: RedfishError['problem'][]): error is RedfishError =>
  error instanceof RedfishError && problems.includes(error.problem);

/** Gigabyte states no types, but names the slot `CD1`. */
export function mediaTypesOf({ body, path }: Resource): string[] {
  const stated = textsAt(body, 'MediaTypes');
  return stated.length === 0 && /^(cd|dvd)/i.test(lastSegment(path)) ? ['CD'] : stated;
}

const takesDiscs = (slot: Resource): boolean => mediaTypesOf(slot).some((type) => type === 'CD' || type === 'DVD');

/** The system's own slots come first; its managers' are often the same ones again. */
export async function slotsOf(machine: Machine, fits: (slot: Resource) => boolean = () => true): Promise<Resource[]> {
  const under = async ({ body }: Resource): Promise<Resource[]> =>
    (await membersOf(machine.client, linkAt(body, 'VirtualMedia'))).filter(fits);
  const own = await under(machine.system);
  return own.length > 0 ? own : (await Promise.all((await managersOf(machine)).map(under))).flat();
}

/** Best first. */
async function slotsFor(machine: Machine, type: MediaType): Promise<Resource[]> {
  const slots = await slotsOf(machine, type === 'CD' ? takesDiscs : (slot) => mediaTypesOf(slot).includes(type));
  if (type !== 'CD') {
    // Keep away from the slot that the CD goes to.
    const apart = slots.filter((slot) => !takesDiscs(slot));
    return apart.length > 0 ? apart : slots.slice(-1);
  }
  const rank = (slot: Resource): number =>
    (machine.quirks.dudSlots?.test(lastSegment(slot.path)) ? 4 : 0) +
    (targetOf(slot, '#VirtualMedia.InsertMedia') ? 0 : 2) +
    (mediaTypesOf(slot).includes('CD') ? 0 : 1);
  return slots.sort((a, b) => rank(a) - rank(b));
}

/** One request to a slot: an action, if the slot has it, or with no action a PATCH. */
type Form = [action: string | null, body: JsonObject];

const ejectForms: Form[] = [
  ['#VirtualMedia.EjectMedia', {}],
  ['#VirtualMedia.VmmControl', { VmmControlType: 'Disconnect' }],
  [null, { Image: null, Inserted: false }],
  [null, { Image: null }],
];

/** Supermicro and iLO 4 refuse optional parameters. Lenovo has no action, and needs `Inserted`. */
const insertForms = (Image: string): Form[] => [
  ['#VirtualMedia.InsertMedia', { Image }],
  ['#VirtualMedia.InsertMedia', { Image, Inserted: true, WriteProtected: true }],
  ['#VirtualMedia.VmmControl', { Image, VmmControlType: 'Connect' }],
  [null, { Image, Inserted: true }],
  [null, { Image }],
];

type Send = (body: JsonObject) => Promise<RedfishAnswer>;

/** `latest` is the slot as it was last read, for its ETag. */
function waysOf(
  { client }: Machine,
  latest: () => Resource,
  forms: Form[],
  deliver: (send: Send, body: JsonObject) => Promise<RedfishAnswer>,
): RedfishWay[] {
  return forms.flatMap(([action, body]) => {
    const target = action === null ? null : targetOf(latest(), action);
    if (target === undefined) return [];
    const send: Send = (sent) => (target ? client.post(latest(), target, sent) : client.patch(latest(), sent));
    const name = `${action?.slice(action.indexOf('.') + 1) ?? 'PATCH'} of ${lastSegment(latest().path)}`;
    return { name: `${name} with ${Object.keys(body).join(', ') || 'no parameter'}`, send: () => deliver(send, body) };
  });
}

/** Returns the slot as it is afterwards, which on some BMCs still names the old image. */
async function empty(machine: Machine, slot: Resource, limitMs = machine.client.busyMs): Promise<Resource> {
  if (!isOccupied(slot)) return slot;
  let now = slot;
  await write(machine, {
    what: 'eject the medium',
    ways: waysOf(
      machine,
      () => now,
      ejectForms,
      (send, body) => send(body),
    ),
    async check() {
      now = await machine.client.get(slot.path);
      return isInserted(now) ? `${slot.path} still holds its medium` : undefined;
    },
    isEarly: refusals.slotInUse,
    settleMs: limitMs / 4,
    limitMs,
  });
  return now;
}

/** A new medium may replace one that won't come out. */
const emptyIfPossible = (machine: Machine, slot: Resource): Promise<Resource> =>
  empty(machine, slot, machine.client.busyMs / 4).catch((error: unknown) =>
    hasProblem(error, 'ignored') ? slot : Promise.reject(error),
  );

/** Adds each parameter that an error demands. */
async function sendWithDemanded(send: Send, body: JsonObject, url: string): Promise<RedfishAnswer> {
  try {
    return await send(body);
  } catch (error) {
    const demanded = mediaParameters.filter((each) => isRefusal(error) && error.mentions(each.demanded));
    const more = Object.assign({}, body, ...demanded.map((each) => each.values(url))) as JsonObject;
    if (Object.keys(more).length === Object.keys(body).length) throw error;
    return sendWithDemanded(send, more, url);
  }
}

async function fill(machine: Machine, emptied: Resource, url: string): Promise<void> {
  const { client } = machine;
  const stale = imageInSlot(emptied);
  let now = emptied;
  // If the same address never left the slot, seeing it there proves nothing until the BMC has accepted it again.
  let isBelieved = !isInserted(emptied) || stale !== url;
  let tries = 0;
  async function deliver(send: Send, body: JsonObject): Promise<RedfishAnswer> {
    if (tries++ > 0 && isInserted(now)) now = await emptyIfPossible(machine, now);
    const answer = await sendWithDemanded(send, body, url);
    isBelieved = true;
    return answer;
  }
  await write(machine, {
    what: 'insert the medium',
    ways: waysOf(machine, () => now, insertForms(url), deliver),
    async check() {
      now = await client.get(emptied.path);
      // A BMC may rewrite the URL, so any image other than the old one counts.
      const isNew = imageInSlot(now) === url || stale === undefined || imageInSlot(now) !== stale;
      return isBelieved && isInserted(now) && isNew ? undefined : `${emptied.path} does not show it`;
    },
    isEarly: refusals.slotInUse,
    settleMs: client.busyMs / 3,
    limitMs: client.busyMs,
  });
}

export async function ejectMedium(machine: Machine, type: MediaType): Promise<void> {
  for (const slot of await slotsFor(machine, type)) await empty(machine, slot);
}

/** Whether a medium of this type is in a slot that it may have gone to. */
export const holdsMedium = async (machine: Machine, type: MediaType): Promise<boolean> =>
  (await slotsFor(machine, type)).some(isInserted);

/** Always ejects first: a slot that shows the same address may hold a connection that has died. */
export async function insertMedium(machine: Machine, type: MediaType, url: string): Promise<void> {
  const { client } = machine;
  const slots: Resource[] = [];
  for (const slot of await slotsFor(machine, type)) slots.push(await emptyIfPossible(machine, slot));
  let refused: RedfishError | undefined;
  for (const slot of slots) {
    try {
      return await fill(machine, slot, url);
    } catch (error) {
      if (hasProblem(error, 'task', 'ignored')) throw error.retold(error.message, 'medium');
      // Try the next slot: Cisco lists slots that accept no medium.
      if (!isRefusal(error, 400, 404, 405, 501)) throw error;
      if (!refused || refused.status !== 400) refused = error;
    }
  }
  if (refused) throw refused.retold(refused.message, 'medium');
  throw new RedfishError(
    'unsupported',
    `The BMC at ${client.origin} has no virtual ${type} slot. Some vendors show one only with a licence.`,
  );
}

/** Empties every slot that a medium of any type may have gone to, and reads each back. */
export async function ejectEveryMedium(machine: Machine): Promise<void> {
  const takes = (type: MediaType) => (slot: Resource) => mediaTypesOf(slot).includes(type);
  const slots = new Map<string, Resource>();
  const own = await listedSlots(machine);
  for (const slot of own) slots.set(slot.path, slot);
  // For a type that the system's own slots lack, those of its managers are used.
  for (const fits of [takesDiscs, takes('USBStick'), takes('Floppy')])
    if (own.length > 0 && !own.some(fits) && linkAt(machine.system.body, 'VirtualMedia'))
      for (const slot of await listedSlots(machine, fits)) slots.set(slot.path, slot);
  for (const slot of [...slots.values()].filter(isInserted)) await empty(machine, slot);
}

/**
 * A BMC without the licence, or an account without the privilege, may refuse to list slots. Then we can't have inserted
 * anything.
 */
const listedSlots = (...args: Parameters<typeof slotsOf>): Promise<Resource[]> =>
  slotsOf(...args).catch((error: unknown) =>
    error instanceof RedfishError && error.status === 403 ? [] : Promise.reject(error),
  );
