// The description of a simulated machine.

import type { BootMode } from '../../wire/layout.ts';
import type { BootEntry, Disk } from '../kit/host.ts';

export interface FileDisk {
  path: string;
  serial?: string;
  sectorSize?: 512 | 4096;
  wwn?: string;
  attachment?: Disk['attachment'];
  readOnly?: boolean;
  /** How it answers the command to erase itself. By default it becomes sparse again. */
  selfErase?: 'works' | 'unsupported' | 'fails' | 'pretends';
}

export interface FileMachine {
  /** Read again for each command, so a disk can be added to a running machine. */
  disks: readonly FileDisk[];
  macs: readonly string[];
  uuid: string | null;
  serial: string;
  bootMode: BootMode;
  /** The NIC from which it booted, if it did. */
  bootMac?: string;
  name?: string;
  manufacturer?: string;
  model?: string;
  cpus?: number;
  memoryMib?: number;
  /** The UEFI boot entries, changed in place. Pass the same list to each boot. */
  nvram?: BootEntry[];
  /** A folder with the site's own steps. */
  siteSteps?: string;
  /** The only machine of its process, which may then use large buffers and write past the page cache. */
  alone?: boolean;
  onPowerOff?: () => void;
  onReboot?: () => void;
  onRescue?: (password: string) => void;
}
