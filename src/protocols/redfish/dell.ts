// Dell's own ways of booting the virtual CD, for the firmware on which the standard override misses it.
import { unlessMissing } from './collection.ts';
import { needsCdImport } from './quirks.ts';
import { lastSegment, linksAt, objectAt, type Resource, targetOf } from './resource.ts';
import { type Machine, managersOf } from './system.ts';
import { propertyWaits, type RedfishWay, write } from './write.ts';

const importAction = '.ImportSystemConfiguration';
/** Always for one boot only: the standard override could not undo a persistent choice. */
const wanted = Object.entries({ BootOnce: 'Enabled', FirstBootDevice: 'VCD-DVD' });

/** The manager that must be told of the virtual CD. Undefined if the standard override is enough. */
export async function cdManagerOf(machine: Machine): Promise<Resource | undefined> {
  return (await managersOf(machine)).find((manager) => targetOf(manager, importAction) && needsCdImport(manager));
}

async function attributesOf({ client }: Machine, manager: Resource): Promise<Resource | undefined> {
  const own = (path: string): boolean => lastSegment(path) === lastSegment(manager.path);
  const path = linksAt(manager.body, 'Links', 'Oem', 'Dell', 'DellAttributes').find(own);
  return path === undefined ? undefined : unlessMissing(client.get(path));
}

function importWay(machine: Machine, manager: Resource): RedfishWay {
  const target = targetOf(manager, importAction) ?? '';
  const { client } = machine;
  const id = lastSegment(manager.path).replace(/[^\w.-]/g, '');
  const attributes = wanted.map(([name, value]) => `<Attribute Name="ServerBoot.1#${name}">${value}</Attribute>`);
  const ImportBuffer = `<SystemConfiguration><Component FQDD="${id}">${attributes.join('')}</Component></SystemConfiguration>`;
  const body = { ShareParameters: { Target: ['ALL'] }, ImportBuffer };
  return { name: 'ImportSystemConfiguration', send: () => client.post(manager, target, body) };
}

/** Makes the next boot use the virtual CD. */
export async function chooseVirtualCd(machine: Machine, manager: Resource): Promise<void> {
  const { client } = machine;
  let attributes = await attributesOf(machine, manager);
  const shown = (): unknown => objectAt(attributes?.body, 'Attributes')['ServerBoot.1.FirstBootDevice'];
  const ways = [importWay(machine, manager)];
  const check = async (): Promise<string | undefined> => {
    attributes = await attributesOf(machine, manager);
    return shown() === 'VCD-DVD' ? undefined : `its first boot device is ${JSON.stringify(shown())}`;
  };
  if (attributes) {
    const { path } = attributes;
    const Attributes = Object.fromEntries(wanted.map(([name, value]) => [`ServerBoot.1.${name}`, value]));
    // This makes no job, so it also works while one is pending.
    ways.push({
      name: "PATCH of the iDRAC's attributes",
      send: () => client.patch({ path, body: {} }, { Attributes }),
    });
  }
  const what = 'choose the virtual CD for the next boot';
  await write(machine, { what, ways, check: shown() === undefined ? undefined : check, ...propertyWaits(machine) });
}
