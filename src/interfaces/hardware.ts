// What a driver can do to one machine. A driver sees no database, lease or provision state.
//
// It throws a TransientError for a temporary failure, a Refusal for what the caller can correct (driver_info, an
// unknown device), and any other Error, with the fix in its message, for a permanent failure.

import type { Json, JsonObject } from '../base/json.ts';
import type { Reading } from '../base/reading.ts';
import type { Storage } from '../model/disk-types.ts';
import type { NodeVolumes } from '../model/iscsi-volume.ts';
import type { BootMode, Node, PowerState } from '../model/node.ts';
import type { VolumeTarget } from '../model/resources.ts';
import type { Bios, FirmwareInterface } from './firmware.ts';
import type { NetworkInterface } from './network.ts';
import type { CallContext } from './openstack.ts';
import type { Raid } from './raid.ts';

export interface Power {
  read(signal: AbortSignal): Promise<PowerState | 'unknown'>;
  /**
   * Returns once the BMC accepts. A driver with several ways to ask waits for the state, and fails after `limitMs`.
   * There is no reboot(): a toggle cannot be repeated safely.
   */
  request(target: PowerState, how: 'hard' | 'soft', signal: AbortSignal, limitMs?: number): Promise<void>;
  /** The one exception to that, for a machine that must never be off (`disable_power_off`). */
  reset?(signal: AbortSignal): Promise<void>;
}

export interface BootDevice {
  /** Ironic's names: pxe, disk, cdrom, bios, uefihttp and so on. */
  device: string;
  persistent: boolean;
}

/** Who the BMC says the machine is. */
export interface MachineIdentity {
  uuid: string | null;
  /** Every value that SMBIOS may show as the serial number; some vendors keep it in the SKU. */
  serials: string[];
  vendor: string | null;
  /** Tells apart the machines behind one BMC, in one form however driver_info spells it. */
  system: string | null;
}

export interface BootProgress {
  selfTest: 'running' | 'over';
  /** Such as `MemoryInitializationStarted`. */
  stage: string;
  /** False if it may be left from the last boot. */
  isOfThisStart: boolean;
}

export type MediaKind = 'cdrom' | 'disk' | 'floppy';
export type MediaSlot = { image: string | null; inserted: boolean; media_types: string[] };
export type IndicatorState = 'off' | 'on' | 'blinking' | 'unknown';
export type Indicator = { component: string; name: string; readonly: boolean; states: IndicatorState[] };

/** A missing method is something that this kind of BMC cannot do. */
export interface Management {
  supportedBootDevices(signal: AbortSignal): Promise<string[]>;
  readBootDevice(signal: AbortSignal): Promise<BootDevice | null>;
  /**
   * Returns what was set and read back. If the BMC refuses a persistent device, it is set for the next boot only. The caller then
   * keeps it in `driver_internal_info.redfish_boot_device`, and the driver sets it again before each start.
   */
  setBootDevice(wanted: BootDevice, signal: AbortSignal): Promise<BootDevice>;
  /** Takes the override away, so that the firmware's own boot order counts. */
  clearBootDevice?(signal: AbortSignal): Promise<void>;
  /** What the BMC would still show of a system that ran and has shut down. `lastStart` is by its clock, in ms. */
  readBootMemory?(signal: AbortSignal): Promise<{ keepsDevice: boolean; lastStart: number | null }>;
  identify?(signal: AbortSignal): Promise<MachineIdentity>;
  /** Null where the BMC keeps no complete list of drives. */
  readStorage?(signal: AbortSignal): Promise<Reading<Storage | null>>;
  /** The MACs of the NICs that the BMC knows, which may not be all of them. */
  readMacs?(signal: AbortSignal): Promise<Reading<string[]>>;
  /** Null while the machine is off, or if the BMC does not say. */
  readSelfTest?(signal: AbortSignal): Promise<'running' | 'over' | null>;
  /** The same, with the BMC's own word for it. */
  readBootProgress?(signal: AbortSignal): Promise<BootProgress | null>;
  readModel?(signal: AbortSignal): Promise<string | undefined>;
  /** Deletes the BMC's jobs that have not ended, and checks that they are gone. */
  clearJobs?(signal: AbortSignal): Promise<void>;
  /** Returns once the BMC accepts. It is then away for minutes, while the machine keeps running. */
  restartBmc?(signal: AbortSignal): Promise<void>;
  /** The machine's serial numbers, with the one on its label first. Empty if the BMC tells none. */
  readSerials?(signal: AbortSignal): Promise<string[]>;
  readBootMode?(signal: AbortSignal): Promise<BootMode | null>;
  setBootMode?(mode: BootMode, signal: AbortSignal): Promise<void>;
  readSecureBoot?(signal: AbortSignal): Promise<boolean | null>;
  /** Some BMCs show this, and the boot mode, only after the next start. Read it back then. */
  setSecureBoot?(enabled: boolean, signal: AbortSignal): Promise<void>;
  readHealth?(signal: AbortSignal): Promise<string | null>;
  injectNmi?(signal: AbortSignal): Promise<void>;
  /** The asset tag, which the firmware shows in SMBIOS from its next start. */
  assetTag?: {
    /** Undefined where the BMC has none. */
    read(signal: AbortSignal): Promise<string | undefined>;
    /** False if the BMC refuses it, or does not show it afterwards. */
    write(tag: string, signal: AbortSignal): Promise<boolean>;
  };
  media?: {
    list(signal: AbortSignal): Promise<MediaSlot[]>;
    insert(kind: MediaKind, url: string, signal: AbortSignal): Promise<void>;
    /** An empty slot counts as ejected. */
    eject(kind: MediaKind, signal: AbortSignal): Promise<void>;
    /** Ejects every kind of medium. Throws unless each slot then reads as empty. */
    ejectAll(signal: AbortSignal): Promise<void>;
  };
  indicators?: {
    list(signal: AbortSignal): Promise<Indicator[]>;
    read(component: string, name: string, signal: AbortSignal): Promise<IndicatorState>;
    set(component: string, name: string, state: IndicatorState, signal: AbortSignal): Promise<void>;
  };
}

/** The BMC would not mount a medium's URL. `cause` is the error to report if there is no other URL to try. */
export class MediumRefused extends Error {}

/** Every method is called while the machine is off, and can be repeated. */
export interface Boot {
  /** Whether the medium reaches this machine alone, and so may carry the agent's token. */
  carriesToken: boolean;
  /** Makes the next start boot the image at `isoUrl`. Network boot has no use for it: the machine asks for its script. */
  prepare(isoUrl: string, persistent: boolean, signal: AbortSignal): Promise<void>;
  /** Only network boot has it: the boot device that leads to the machine's script. */
  networkDevice?(signal: AbortSignal): Promise<string>;
  /** The boot device that prepare() sets, where it is not `networkDevice`. */
  device?: string;
  /** Whether the medium that prepare() inserted is still there. */
  holdsMedium?(signal: AbortSignal): Promise<boolean>;
  /** Whether prepare() would be refused once a BIOS, RAID or firmware job is pending. */
  isBlockedByJobs?(signal: AbortSignal): Promise<boolean>;
  /** Takes away what prepare() set up. */
  cleanUp(signal: AbortSignal): Promise<void>;
}

/** A tenant's remote volumes. Both methods can be repeated. */
export interface StorageInterface {
  /** Lets the node's connectors reach its targets. `keep` stores how a target is now reached. */
  attach(
    volumes: NodeVolumes,
    context: CallContext,
    keep: (target: Pick<VolumeTarget, 'uuid' | 'properties'>) => Promise<void>,
  ): Promise<void>;
  detach(volumes: NodeVolumes, context: CallContext): Promise<void>;
}

/** A service that has the volumes of many nodes. */
export type StorageService = (node: Node, beforeWrite: () => Promise<void>) => StorageInterface;

export interface BmcInventory {
  /** In the agent's shape. What the BMC can't tell is left out. */
  inventory: JsonObject;
  plugin_data: JsonObject;
  warnings: string[];
  /** Why it is not complete yet, if the BMC will know more once the machine is on and has finished its self-test. */
  notYet?: string;
}

export interface Inspect {
  /** Only an out-of-band interface has it. */
  collect?(signal: AbortSignal): Promise<BmcInventory>;
}

export interface ConsoleInterface {
  /** The TCP port on which the conductor offers the serial port. */
  terminalPort?(): number;
}

export interface VendorMethod {
  description: string;
  httpMethods: readonly string[];
  async: boolean;
  /** Whether it may run while an operation holds the node. */
  sharesNode?: boolean;
  /** A power lock then refuses it. */
  mayChangePower?: boolean;
  /** Refuses bad arguments before an asynchronous call is accepted. */
  checkArgs?(args: JsonObject): void;
  call(httpMethod: string, args: JsonObject, signal: AbortSignal): Promise<Json>;
}

/** A node's interfaces, bound to its driver_info. */
export interface Driver {
  power: Power;
  management: Management;
  boot: Boot;
  inspect: Inspect;
  /** Missing for `no-console`. */
  console?: ConsoleInterface;
  vendor: Readonly<Record<string, VendorMethod>>;
  /** Missing where the ports stay on one network. */
  network?: NetworkInterface;
  /** Missing for a node without volumes. */
  storage?: StorageInterface;
  /** These three are missing unless the BMC provides them. */
  bios?: Bios;
  firmware?: FirmwareInterface;
  raid?: Raid;
}
