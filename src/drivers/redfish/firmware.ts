import type { Component, Components, FirmwareInterface } from '../../interfaces/firmware.ts';
import { membersOf } from '../../protocols/redfish/collection.ts';
import { lastSegment, linkAt, listAt, type Resource, textAt } from '../../protocols/redfish/resource.ts';
import { readDevices } from '../../protocols/redfish/self-test.ts';
import { chassisOf, type Machine, managersOf } from '../../protocols/redfish/system.ts';
import { updateFromFile, updateFromUrl, updateServiceOf } from '../../protocols/redfish/update.ts';
import type { Binding } from '../kit/implementation.ts';
import { followingJobs, redfishAccess } from './access.ts';

const short = (text: string | undefined): string | null => text?.slice(0, 255) ?? null;

function componentOf(name: string, { body }: Resource, version: string | undefined): Component {
  return {
    name: name.slice(0, 255),
    version: short(version),
    vendor: short(textAt(body, 'Manufacturer')),
    model: short(textAt(body, 'Model')),
    serial: short(textAt(body, 'SerialNumber')),
  };
}

async function cardsOf(machine: Machine): Promise<Component[]> {
  const adapters = await membersOf(machine.client, linkAt((await chassisOf(machine))?.body, 'NetworkAdapters'));
  return adapters.map((each) => {
    const versions = listAt(each.body, 'Controllers').flatMap((one) => textAt(one, 'FirmwarePackageVersion') ?? []);
    return componentOf(`nic:${lastSegment(each.path)}`, each, versions[0]);
  });
}

async function componentsOf(machine: Machine): Promise<Components> {
  const { system } = machine;
  const showsNone = (cards: Component[]): boolean => cards.every(({ version }) => version === null);
  const [managers, cards] = await Promise.all([
    managersOf(machine),
    readDevices(machine, 'network cards', () => cardsOf(machine), showsNone),
  ]);
  const onBoard = [
    componentOf('bios', system, textAt(system.body, 'BiosVersion')),
    ...managers.slice(0, 1).map((each) => componentOf('bmc', each, textAt(each.body, 'FirmwareVersion'))),
  ];
  return { onBoard, cards };
}

export function redfishFirmware(binding: Binding): FirmwareInterface {
  const access = redfishAccess(binding);
  return {
    ...followingJobs(access),
    read: (signal) => access(signal, componentsOf),
    readWays: (signal) =>
      access(signal, async (machine) => {
        const { url, form, plain } = (await updateServiceOf(machine)) ?? {};
        return { url: url !== undefined, push: (form ?? plain) !== undefined };
      }),
    updateFromUrl: (component, url, signal) => access(signal, (machine) => updateFromUrl(machine, component, url)),
    updateFromFile: (component, file, signal) => access(signal, (machine) => updateFromFile(machine, component, file)),
  };
}
