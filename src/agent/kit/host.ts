// Everything that differs between a real machine and a simulated one. The rest of the agent reaches a disk, the
// firmware or the operating system only through an AgentHost.

import type { SeenDisk } from '../../wire/disk-identity.ts';
import type { EraseMethod } from '../../wire/disk-results.ts';
import type { InspectionReport, Inventory } from '../../wire/inventory.ts';
import type { BootMode } from '../../wire/layout.ts';
import type { Geometry, Partition } from '../../wire/partition-table.ts';
import type { SystemIdentity } from '../../wire/protocol.ts';
import type { RaidLevel } from '../../wire/raid-volumes.ts';

export type Disk = SeenDisk & {
  /** The device to open, or a simulated machine's file. */
  path: string;
};

/** Every call rejects once the signal that it was opened with has fired. */
export interface OpenDisk extends Geometry {
  read: (offset: number, length: number) => Promise<Buffer>;
  write(offset: number, bytes: Buffer): Promise<void>;
  /** Makes a range read as zeros, by the cheapest means that is certain. */
  zero(offset: number, length: number): Promise<void>;
  flush(): Promise<void>;
  /** Two or more buffers of equal size. Writing from these is fastest. */
  buffers(): Buffer[];
  /** Waits for the calls under way. */
  close(): Promise<void>;
}

export type MachineFacts = Pick<InspectionReport, 'pci_devices' | 'numa_topology' | 'lldp_raw' | 'warnings'> & {
  inventory: Omit<Inventory, 'disks'>;
};

export interface BootEntry {
  id: string;
  label: string;
  /** As efibootmgr prints it, such as `HD(1,GPT,...)/File(\EFI\BOOT\BOOTX64.EFI)`. */
  devicePath: string;
}

export interface Firmware {
  bootEntries(signal: AbortSignal): Promise<BootEntry[]>;
  /** Adds an entry at the front of the boot order. */
  addBootEntry(label: string, disk: Disk, partition: Partition, loader: string, signal: AbortSignal): Promise<void>;
  removeBootEntry(id: string, signal: AbortSignal): Promise<void>;
  /** Deletes the crash records that earlier kernels left, and says how many there were. */
  eraseCrashRecords(signal: AbortSignal): Promise<number>;
}

export interface IscsiExport {
  iqn: string;
  port: number;
  /** The only address that may connect. */
  initiatorAddress: string;
  chap: { username: string; password: string };
}

export interface RunningTarget {
  port: number;
  close(): Promise<void>;
}

export interface ArrayRequest {
  name: string;
  level: RaidLevel;
  members: { disk: Disk; partition: Partition }[];
}

export interface AgentHost {
  bootMode: BootMode;
  firmware: Firmware;
  /** False where many machines share a process, and each must stay small. */
  alone: boolean;
  /** The most that a burn-in may use, since simulated machines share one real one. */
  burnInLimits(): { threads: number; memoryBytes: number; diskBytes: number };
  /** A folder with the site's own steps. */
  siteSteps?: string;

  identify(signal: AbortSignal): Promise<SystemIdentity>;
  macs(signal: AbortSignal): Promise<string[]>;
  describe(signal: AbortSignal): Promise<MachineFacts>;
  /** Texts for `log.collect_system_logs`, by file name. */
  logs(signal: AbortSignal): Promise<Record<string, string>>;

  disks(signal: AbortSignal): Promise<Disk[]>;
  open(disk: Disk, signal: AbortSignal): Promise<OpenDisk>;
  /** Prepares a disk to be overwritten: stops the arrays that use it, and unlocks it after an interrupted ATA erase. */
  release(disk: Disk, signal: AbortSignal): Promise<void>;
  /** Tells the disk to erase itself, and returns the method used. Undefined if it supports no allowed method. */
  eraseByCommand(
    disk: Disk,
    allowed: { nvme: boolean; ata: boolean },
    signal: AbortSignal,
  ): Promise<EraseMethod | undefined>;
  format(disk: Disk, partition: Partition, fileSystem: string, label: string, signal: AbortSignal): Promise<void>;
  /** Makes the system on `disk` boot from each of `bootDisks`: the disk itself, or the members of its array. */
  installBootLoader(disk: Disk, bootDisks: Disk[], signal: AbortSignal): Promise<void>;
  /** Runs `work` on the folder where the partition is mounted. */
  withMounted<T>(disk: Disk, partition: Partition, signal: AbortSignal, work: (root: string) => Promise<T>): Promise<T>;
  exportDisk(disk: Disk, request: IscsiExport, signal: AbortSignal): Promise<RunningTarget>;
  createArray(request: ArrayRequest, signal: AbortSignal): Promise<void>;

  /** Lets the user `rescue` log in over SSH. */
  enableRescueLogin(password: string, hashed: boolean, signal: AbortSignal): Promise<void>;
  sync(signal: AbortSignal): Promise<void>;
  shutDown(how: 'power-off' | 'reboot'): void;
}

export type Region = Pick<Partition, 'start' | 'size'>;
