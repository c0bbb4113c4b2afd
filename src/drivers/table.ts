// Everything that is built: the implementations of each interface, and the hardware types that combine them.
import type { Driver } from '../interfaces/hardware.ts';
import type { InterfaceKind } from '../model/node.ts';
import { fakeBoot, fakeManagement, fakePower, fakeProperties, fakeVendor } from './fake.ts';
import type { Bindable, Implementation } from './implementation.ts';

export type DriverKind = keyof Driver;
export type BindableTable = { [K in DriverKind]: Readonly<Record<string, Bindable<Driver[K]>>> };

export const implementations = {
  bios: { fake: {}, 'no-bios': {} },
  boot: { fake: { bind: fakeBoot } },
  console: { fake: { bind: () => ({ describe: () => ({}) }) }, 'no-console': { bind: () => undefined } },
  deploy: { fake: {}, direct: {} },
  firmware: { fake: {}, 'no-firmware': {} },
  inspect: { fake: { bind: () => ({}) }, agent: { bind: () => ({}) }, 'no-inspect': { bind: () => ({}) } },
  management: { fake: { bind: fakeManagement } },
  network: { noop: {} },
  power: { fake: { bind: fakePower } },
  raid: { fake: {}, 'no-raid': {} },
  rescue: { fake: {}, 'no-rescue': {} },
  storage: { fake: {}, noop: {} },
  vendor: { fake: { bind: fakeVendor }, 'no-vendor': { bind: () => ({}) } },
} satisfies BindableTable & Record<Exclude<InterfaceKind, DriverKind>, Record<string, Implementation>>;

/** In order of preference. */
type Choices = { [K in InterfaceKind]: readonly (keyof (typeof implementations)[K] & string)[] };

export interface TypeDefinition {
  interfaces: Choices;
  properties: Readonly<Record<string, string>>;
}

/** What needs no BMC, and so fits every type. */
const generic = {
  bios: ['no-bios'],
  console: ['no-console'],
  deploy: ['direct'],
  firmware: ['no-firmware'],
  inspect: ['agent', 'no-inspect'],
  network: ['noop'],
  raid: ['no-raid'],
  rescue: ['no-rescue'],
  storage: ['noop'],
  vendor: ['no-vendor'],
} as const satisfies Partial<Choices>;

export const hardwareTypes: Readonly<Record<string, TypeDefinition>> = {
  'fake-hardware': {
    interfaces: {
      bios: ['fake', ...generic.bios],
      boot: ['fake'],
      console: ['fake', ...generic.console],
      deploy: ['fake', ...generic.deploy],
      firmware: ['fake', ...generic.firmware],
      inspect: ['fake', ...generic.inspect],
      management: ['fake'],
      network: generic.network,
      power: ['fake'],
      raid: ['fake', ...generic.raid],
      rescue: ['fake', ...generic.rescue],
      storage: ['fake', ...generic.storage],
      vendor: ['fake', ...generic.vendor],
    },
    properties: fakeProperties,
  },
};
