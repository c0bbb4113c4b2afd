// The vendor methods of Redfish nodes: event subscriptions, and ejecting media.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import type { VendorMethod } from '../../interfaces/hardware.ts';
import { invalid, notFound, unsupported } from '../../model/errors.ts';
import { memberPaths, unlessMissing } from '../../protocols/redfish/collection.ts';
import { ejectMedium, type MediaType } from '../../protocols/redfish/media.ts';
import { lastSegment, linkAt } from '../../protocols/redfish/resource.ts';
import type { Machine } from '../../protocols/redfish/system.ts';
import type { RedfishAnswer } from '../../protocols/redfish/transport.ts';
import { ifNamed, propertyWaits, write } from '../../protocols/redfish/write.ts';
import type { Binding } from '../kit/implementation.ts';
import { redfishAccess } from './access.ts';

const isText = (value: Json | undefined): value is string => typeof value === 'string';
const isListOf = (value: Json, fits: (each: Json) => boolean): boolean => Array.isArray(value) && value.every(fits);

/** Metal³ sends null or an empty value for an option that is not set. */
function subscriptionIn({ Destination, Context, Protocol, EventTypes, HttpHeaders }: JsonObject): JsonObject {
  if (!isText(Destination) || !/^https?:$/.test(URL.parse(Destination)?.protocol ?? ''))
    throw invalid('Destination must be the http or https URL to which the BMC sends its events.');
  if (!isText(Context ?? '') || !isText(Protocol ?? '')) throw invalid('Context and Protocol must be text.');
  if (!isListOf(EventTypes ?? [], isText)) throw invalid('EventTypes must be a list of names, such as ["Alert"].');
  if (!isListOf(HttpHeaders ?? [], isObject))
    throw invalid('HttpHeaders must be a list of objects, such as [{"X-Token": "abc"}].');
  const filled = (list: Json | undefined): Json | undefined =>
    Array.isArray(list) && list.length > 0 ? list : undefined;
  return {
    Destination,
    Context: Context ?? '',
    Protocol: Protocol || 'Redfish',
    EventTypes: filled(EventTypes),
    HttpHeaders: filled(HttpHeaders),
  };
}

function idIn({ id }: JsonObject): string {
  if ((isText(id) && id !== '') || typeof id === 'number') return String(id);
  throw invalid('The argument "id" must name the subscription, as create_subscription returned it.');
}

const slotTypes = new Map<Json, MediaType>([
  ['cd', 'CD'],
  ['dvd', 'CD'],
  ['usb', 'USBStick'],
  ['floppy', 'Floppy'],
]);

function slotsIn({ boot_device }: JsonObject): MediaType[] {
  if (!boot_device) return [...new Set(slotTypes.values())];
  const type = slotTypes.get(boot_device);
  if (type) return [type];
  throw invalid('The argument "boot_device" must be cd, dvd, usb or floppy.');
}

/** Without the headers, which hold the receiver's credentials. */
const shown = ({ Id, Context, Protocol, Destination, EventTypes }: JsonObject): JsonObject => ({
  Id,
  Context,
  Protocol,
  Destination,
  EventTypes,
});

async function subscriptionsPath({ client, root }: Machine): Promise<string> {
  const service = linkAt(root, 'EventService');
  const path = service && linkAt((await unlessMissing(client.get(service)))?.body, 'Subscriptions');
  if (path) return path;
  throw unsupported(`The BMC at ${client.origin} takes no event subscriptions.`);
}

/** Looks the id up among the BMC's subscriptions. A caller's id is never put into a path. */
async function pathOf(machine: Machine, id: string): Promise<string> {
  const paths = await memberPaths(machine.client, await subscriptionsPath(machine));
  const path = paths.find((each) => lastSegment(each) === id);
  if (path) return path;
  throw notFound('Subscription', id.slice(0, 100));
}

async function subscribe(machine: Machine, wanted: JsonObject): Promise<JsonObject> {
  const { client } = machine;
  const path = await subscriptionsPath(machine);
  const collection = await client.get(path);
  let answer: RedfishAnswer | undefined;
  const post = (body: JsonObject) => async () => (answer = await client.post(collection, path, body));
  // Older BMCs demand EventTypes, and newer ones refuse it.
  const ways = [
    { name: 'POST with EventTypes', send: post({ ...wanted, EventTypes: wanted.EventTypes ?? ['Alert'] }) },
    ...(wanted.EventTypes
      ? []
      : [{ name: 'POST without EventTypes', send: post(wanted), fits: ifNamed(/EventTypes/) }]),
  ];
  const before = await memberPaths(client, path);
  let made: JsonObject = {};
  async function check(): Promise<string | undefined> {
    const named = lastSegment(answer?.headers.location ?? linkAt(answer?.json) ?? '');
    const added = (await memberPaths(client, path)).filter(
      (each) => !before.includes(each) || lastSegment(each) === named,
    );
    const own = added.find((each) => lastSegment(each) === named) ?? added.at(-1);
    if (!answer || own === undefined) return 'it lists no new subscription';
    made = { ...wanted, Id: lastSegment(own), ...(await client.get(own)).body };
    return undefined;
  }
  await write(machine, { what: 'create the subscription', ways, check, once: true, ...propertyWaits(machine) });
  return shown(made);
}

async function unsubscribe(machine: Machine, id: string): Promise<null> {
  const { client } = machine;
  const path = await pathOf(machine, id);
  await write(machine, {
    what: 'delete the subscription',
    ways: [{ name: 'DELETE of the subscription', send: () => client.send({ method: 'DELETE', path }) }],
    check: async () =>
      (await memberPaths(client, await subscriptionsPath(machine))).includes(path) ? 'it still lists it' : undefined,
    ...propertyWaits(machine),
  });
  return null;
}

export function redfishVendor(binding: Binding): Record<string, VendorMethod> {
  const access = redfishAccess(binding);
  const method = <T>(
    httpMethod: string,
    description: string,
    read: (args: JsonObject) => T,
    work: (machine: Machine, value: T) => Promise<Json>,
  ): VendorMethod => ({
    description,
    httpMethods: [httpMethod],
    async: false,
    checkArgs: (args) => void read(args),
    call: (_httpMethod, args, signal) => access(signal, (machine) => work(machine, read(args))),
  });
  const anyTime = { sharesNode: true };
  return {
    create_subscription: {
      ...method(
        'POST',
        'Has the BMC send its events to "Destination". Optional: Context, Protocol, EventTypes, HttpHeaders.',
        subscriptionIn,
        subscribe,
      ),
      ...anyTime,
    },
    delete_subscription: {
      ...method('DELETE', 'Ends the subscription "id".', idIn, unsubscribe),
      ...anyTime,
    },
    get_subscription: method('GET', 'Shows the subscription "id".', idIn, async (machine, id) =>
      shown((await machine.client.get(await pathOf(machine, id))).body),
    ),
    get_all_subscriptions: method('GET', "Lists the BMC's subscriptions.", Object.keys, async (machine) => {
      const paths = await memberPaths(machine.client, await subscriptionsPath(machine));
      return { Members: paths.map((path) => ({ '@odata.id': path })), 'Members@odata.count': paths.length };
    }),
    eject_vmedia: {
      ...method(
        'POST',
        'Ejects all media, or "boot_device": cd, dvd, usb or floppy.',
        slotsIn,
        async (machine, types) => {
          for (const type of types) await ejectMedium(machine, type);
          return null;
        },
      ),
      async: true,
    },
  };
}
