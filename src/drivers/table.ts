// Everything that is built: the implementations of each interface, and the hardware types that combine them.

import type { JsonObject } from '../base/json.ts';
import type { Driver } from '../interfaces/hardware.ts';
import { refusedOptions, withFix } from '../model/instance/dropped-options.ts';
import { validateInstance } from '../model/instance/instance.ts';
import { checkTenantBoot, wantedBootKind } from '../model/instance/tenant-boot.ts';
import type { InterfaceKind } from '../model/node.ts';
import { bootInfoProblems, bootProperties, cdProperties } from './boot-info.ts';
import { fakeBoot, fakeManagement, fakePower, fakeProperties, fakeVendor } from './fake.ts';
import { hookAddress, hookManagement, hookPower, hookProperties } from './hook.ts';
import { ipmiManagement, ipmiPower } from './ipmi/index.ts';
import { ipmiAddress, ipmiProperties, parseIpmiInfo } from './ipmi/info.ts';
import { ipmiInspect } from './ipmi/inspect.ts';
import { ipmiVendor } from './ipmi/vendor.ts';
import { persistence, problemsOf } from './kit/driver-info.ts';
import type { Bindable, Implementation } from './kit/implementation.ts';
import { networkBoot } from './network-boot.ts';
import { noopManagement } from './noop.ts';
import { redfishBios } from './redfish/bios.ts';
import { virtualMediaBoot } from './redfish/boot.ts';
import { redfishFirmware } from './redfish/firmware.ts';
import { redfishHttpBoot } from './redfish/http-boot.ts';
import { parseRedfishInfo, redfishAddress, redfishProperties } from './redfish/info.ts';
import { redfishInspect } from './redfish/inventory/index.ts';
import { redfishManagement } from './redfish/management.ts';
import { redfishPower } from './redfish/power.ts';
import { redfishRaid } from './redfish/raid.ts';
import { redfishVendor } from './redfish/vendor.ts';
import { type OpenSerial, serialBesideRedfish, serialOverLan, socatConsole } from './serial.ts';
import { snmpPower } from './snmp/index.ts';
import { parseSnmpInfo, snmpAddress, snmpProperties } from './snmp/info.ts';
import { switchNetwork } from './switch/index.ts';

export type DriverKind = keyof Driver;
export type BindableTable = { [K in DriverKind]: Readonly<Record<string, Bindable<Driver[K]>>> };

const redfish: Implementation = {
  problems: ({ driver_info }, settings) =>
    problemsOf(() => [parseRedfishInfo(driver_info, settings), persistence(driver_info, false)]),
};

const ipmi: Implementation = {
  problems: ({ driver_info }) => problemsOf(() => [parseIpmiInfo(driver_info), persistence(driver_info, false)]),
};

const hook: Implementation = { problems: ({ driver_info }) => problemsOf(() => hookAddress(driver_info)) };

const redfishCd: Implementation = {
  problems: (node, settings) => [...(redfish.problems?.(node, settings) ?? []), ...bootInfoProblems(node, settings)],
};

const instance: Implementation = {
  problems(node, settings) {
    const problems = validateInstance(node, settings);
    if (problems.length > 0) return problems;
    const refused = refusedOptions(node);
    const unbootable = problemsOf(() => checkTenantBoot(node, wantedBootKind(node), settings));
    return unbootable.length > 0 || refused.length === 0 ? unbootable : [withFix(refused)];
  },
};

/** Nothing to bind: what it does, if anything, is in its steps. */
const stepsOnly = { bind: () => undefined };

const throughNeutron: Bindable<Driver['network']> = {
  problems: ({ network_interface, disable_power_off }, settings) =>
    network_interface === 'neutron' && disable_power_off && !settings['neutron.allow_disabling_power_off']
      ? [
          "With disable_power_off, a tenant's system would run on the agent's network. Unset it, or set neutron.allow_disabling_power_off.",
        ]
      : [],
  bind: ({ neutron, node, beforeWrite }) => neutron?.bind(node, beforeWrite),
};

/** The driver detects Dell's quirks from the BMC, so `idrac-redfish` is only an alias of `redfish`. */
function overRedfish<T>(bind: Bindable<T>['bind']): Record<'redfish' | 'idrac-redfish', Bindable<T>> {
  return { redfish: { ...redfish, bind }, 'idrac-redfish': { ...redfish, bind } };
}

export const implementations = {
  bios: { fake: stepsOnly, ...overRedfish(redfishBios), 'no-bios': stepsOnly },
  boot: {
    fake: { bind: fakeBoot },
    'redfish-virtual-media': { ...redfishCd, bind: virtualMediaBoot },
    'idrac-redfish-virtual-media': { ...redfishCd, bind: virtualMediaBoot },
    ipxe: networkBoot('pxe'),
    'http-ipxe': networkBoot('uefihttp'),
    pxe: networkBoot('pxe'),
    http: networkBoot('uefihttp'),
    'redfish-https': { ...redfishCd, bind: redfishHttpBoot },
  },
  console: { fake: { bind: () => ({}) }, 'ipmitool-socat': socatConsole, 'no-console': { bind: () => undefined } },
  deploy: { fake: {}, direct: instance, iscsi: instance, ramdisk: instance, 'custom-agent': instance },
  firmware: { fake: stepsOnly, redfish: { ...redfish, bind: redfishFirmware }, 'no-firmware': stepsOnly },
  inspect: {
    fake: { bind: () => ({}) },
    agent: { bind: () => ({}) },
    ...overRedfish(redfishInspect),
    ipmitool: { ...ipmi, bind: ipmiInspect },
    'no-inspect': { bind: () => ({}) },
  },
  management: {
    fake: { bind: fakeManagement },
    ...overRedfish(redfishManagement),
    ipmitool: { ...ipmi, bind: ipmiManagement },
    noop: { bind: () => noopManagement },
    hook: { ...hook, bind: hookManagement },
  },
  network: {
    noop: stepsOnly,
    flat: throughNeutron,
    neutron: throughNeutron,
    switch: switchNetwork,
    'ironic-networking': switchNetwork,
  },
  power: {
    fake: { bind: fakePower },
    ...overRedfish(redfishPower),
    ipmitool: { ...ipmi, bind: ipmiPower },
    snmp: { problems: ({ driver_info }) => problemsOf(() => parseSnmpInfo(driver_info)), bind: snmpPower },
    hook: { ...hook, bind: hookPower },
  },
  raid: { fake: stepsOnly, agent: stepsOnly, ...overRedfish(redfishRaid), 'no-raid': stepsOnly },
  rescue: { fake: {}, agent: {}, 'no-rescue': {} },
  storage: {
    fake: stepsOnly,
    noop: stepsOnly,
    // The operator attaches the volumes, and writes into each target how it is reached.
    external: { bind: () => ({ attach: async () => {}, detach: async () => {} }) },
    cinder: { bind: ({ cinder, node, beforeWrite }) => cinder?.(node, beforeWrite) },
  },
  vendor: {
    fake: { bind: fakeVendor },
    ...overRedfish(redfishVendor),
    ipmitool: { ...ipmi, bind: ipmiVendor },
    'no-vendor': { bind: () => ({}) },
  },
} satisfies BindableTable & Record<Exclude<InterfaceKind, DriverKind>, Record<string, Implementation>>;

/** In order of preference. */
type Choices = { [K in InterfaceKind]: readonly (keyof (typeof implementations)[K] & string)[] };

export interface TypeDefinition {
  interfaces: Choices;
  properties: Readonly<Record<string, string>>;
  /** The BMC's host and port in one form. Throws a Refusal when driver_info names none. */
  address?(info: JsonObject): string;
  serial?: OpenSerial;
}

const networkBoots = ['ipxe', 'pxe', 'http-ipxe', 'http'] as const;

/** The interfaces that need no BMC, and so fit every hardware type. */
const generic = {
  bios: ['no-bios'],
  console: ['no-console'],
  deploy: ['direct', 'iscsi', 'ramdisk', 'custom-agent'],
  firmware: ['no-firmware'],
  inspect: ['agent', 'no-inspect'],
  network: ['noop', 'flat', 'neutron', 'switch', 'ironic-networking'],
  raid: ['no-raid', 'agent'],
  rescue: ['no-rescue', 'agent'],
  storage: ['noop', 'cinder', 'external'],
  vendor: ['no-vendor'],
} as const satisfies Partial<Choices>;

const withoutBmc = { ...generic, boot: networkBoots, management: ['noop'] } as const;
const dellFirst = ['idrac-redfish', 'redfish'] as const;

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
      storage: [...generic.storage, 'fake'],
      vendor: ['fake', ...generic.vendor],
    },
    properties: fakeProperties,
  },
  redfish: {
    interfaces: {
      ...generic,
      boot: ['redfish-virtual-media', 'redfish-https', ...networkBoots],
      inspect: ['redfish', ...generic.inspect],
      management: ['redfish', 'noop'],
      power: ['redfish'],
      bios: ['redfish', ...generic.bios],
      firmware: ['redfish', ...generic.firmware],
      raid: [...generic.raid, 'redfish'],
      vendor: ['redfish', ...generic.vendor],
    },
    properties: { ...redfishProperties, ...bootProperties, ...cdProperties },
    address: redfishAddress,
    serial: serialBesideRedfish,
  },
  ipmi: {
    interfaces: {
      ...generic,
      boot: networkBoots,
      console: [...generic.console, 'ipmitool-socat'],
      management: ['ipmitool', 'noop'],
      power: ['ipmitool'],
      inspect: [...generic.inspect, 'ipmitool'],
      vendor: ['ipmitool', ...generic.vendor],
    },
    properties: { ...ipmiProperties, ...bootProperties },
    address: ipmiAddress,
    serial: serialOverLan,
  },
  idrac: {
    interfaces: {
      ...generic,
      bios: [...dellFirst, ...generic.bios],
      boot: ['idrac-redfish-virtual-media', 'redfish-virtual-media', 'redfish-https', ...networkBoots],
      firmware: ['redfish', ...generic.firmware],
      inspect: [...dellFirst, ...generic.inspect],
      management: [...dellFirst, 'noop'],
      power: dellFirst,
      raid: [...dellFirst, ...generic.raid],
      vendor: [...dellFirst, ...generic.vendor],
    },
    properties: { ...redfishProperties, ...bootProperties, ...cdProperties },
    address: redfishAddress,
    serial: serialBesideRedfish,
  },
  snmp: {
    interfaces: { ...withoutBmc, power: ['snmp'] },
    properties: { ...snmpProperties, ...bootProperties },
    address: snmpAddress,
  },
  hook: {
    interfaces: { ...withoutBmc, power: ['hook'], management: ['hook', 'noop'] },
    properties: { ...hookProperties, ...bootProperties },
    address: hookAddress,
  },
  // A person switches the power, and the service only keeps track of what it should be.
  'manual-management': { interfaces: { ...withoutBmc, power: ['fake'] }, properties: bootProperties },
};
