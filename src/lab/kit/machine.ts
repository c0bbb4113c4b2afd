// The interface between an emulated BMC and its machine, which is simulated or a QEMU guest.

import type { BootMode } from '../../wire/layout.ts';
import type { SerialPort } from './serial.ts';

export type { BootMode };

export interface LabDisk {
  /** The absolute path of a sparse raw file, which exists. */
  path: string;
  bytes: number;
  /** At most 20 characters, the limit of virtio and NVMe. */
  serial: string;
  /** Set for a RAID volume. Only a simulated machine shows it. */
  wwn?: string;
  /** The BMC lists the disk, but the ramdisk does not see it. This and the next two apply to simulated machines. */
  lacksDriver?: boolean;
  /** A SAN volume: the ramdisk sees it, and the BMC does not. */
  attachment?: 'remote';
  /** The disk is only a RAID volume, so the BMC lists no drive for it. */
  isVolume?: boolean;
}

/** The facts that the machine (through SMBIOS and its devices) and its BMC both report. */
export interface Hardware {
  name: string;
  /** A folder of this machine's own, for its serial output, firmware variables and sockets. */
  dir: string;
  uuid: string;
  serial: string;
  manufacturer: string;
  model: string;
  cpus: number;
  memoryMib: number;
  macs: readonly string[];
  serialPort: SerialPort;
  /** May be changed at any time. A disk whose file is gone counts as taken out. */
  disks: LabDisk[];
  /** How many disks were ever made for it. */
  disksMade: number;
}

export interface BootChoice {
  /** As in real firmware, the disks are tried next if this device doesn't boot. `setup` boots nothing. */
  device: 'disk' | 'cd' | 'network' | 'setup';
  mode: BootMode;
  /** Counts only in UEFI mode. A simulated machine checks no signature. */
  secureBoot?: boolean;
  /** What the firmware shows as the chassis's asset tag in SMBIOS. */
  assetTag?: string;
  /** The URL in the virtual CD drive, whichever device is chosen. */
  medium: string | null;
}

/** Where a machine that is on has come to. The first three are its self-test; `unreported` is a fault's doing. */
export type BootPhase = 'processors' | 'memory' | 'devices' | 'flash' | 'unreported' | 'setup' | 'loading' | 'running';

/** BIOS, RAID and firmware changes that wait for a start. */
export interface StagedChanges {
  exist(): boolean;
  apply(): void;
}

/** The BMC makes one call at a time. The machine writes its own journal: power-on, power-off and each boot. */
export interface Machine {
  /** Also false once the guest has turned itself off. */
  isOn(): boolean;
  /**
   * Called only while off. Returns once there is power, long before the boot ends; a failed boot leaves the machine on.
   * Call `nextBoot` once for each start, a reboot by the guest included: it uses up a one-time override.
   */
  powerOn(nextBoot: () => BootChoice, staged?: StagedChanges): Promise<void>;
  /** Missing for a machine whose self-test takes no time. */
  phase?(): BootPhase;
  /** Cuts the power, and returns once nothing more can reach the disks. Does nothing while off. */
  powerOff(): Promise<void>;
  /** Presses the power button, and returns at once. */
  shutDown(): Promise<void>;
  /** Shows a running guest the disk that has just been appended to `hardware.disks`. */
  plugDisk(disk: LabDisk): Promise<void>;
}
