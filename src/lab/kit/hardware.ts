// Makes the parts of a practice machine: its identity and its disk files.
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, truncateSync, writeFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Hardware, LabDisk } from './machine.ts';
import { createSerialPort } from './serial.ts';

export const smallestDisk = 1024 ** 2;
/** Below ext4's limit for one file. */
export const largestDisk = 15 * 1024 ** 4;

export interface HardwareOrder {
  name: string;
  /** Emptied first. */
  dir: string;
  diskSizes: readonly number[];
  cpus: number;
  memoryMib: number;
}

/** Identities are random, so that the machines of several labs can be enrolled in one service. */
export async function createHardware({ diskSizes, ...order }: HardwareOrder): Promise<Hardware> {
  await rm(order.dir, { recursive: true, force: true });
  await mkdir(order.dir, { recursive: true });
  const hardware: Hardware = {
    ...order,
    uuid: randomUUID(),
    serial: `LAB${randomBytes(5).toString('hex').toUpperCase()}`,
    manufacturer: 'Wrought',
    model: 'Lab machine',
    macs: [localMac()],
    serialPort: createSerialPort(),
    disks: [],
    disksMade: 0,
  };
  for (const bytes of diskSizes) addDisk(hardware, bytes);
  return hardware;
}

export function addDisk(hardware: Hardware, bytes: number): LabDisk {
  const number = ++hardware.disksMade;
  const disk = { path: join(hardware.dir, `disk-${number}.raw`), bytes, serial: `${hardware.serial}-${number}` };
  writeFileSync(disk.path, '');
  truncateSync(disk.path, bytes);
  hardware.disks.push(disk);
  return disk;
}

/** Its file stays, so that it can be put into another machine's `disks`. */
export function removeDisk(hardware: Hardware, disk: LabDisk): void {
  hardware.disks = hardware.disks.filter((each) => each !== disk);
}

export const fittedDisks = ({ disks }: Hardware): LabDisk[] => disks.filter(({ path }) => existsSync(path));

/** 52 marks a locally administered address, which no real card has. */
function localMac(): string {
  return [0x52, ...randomBytes(5)].map((byte) => byte.toString(16).padStart(2, '0')).join(':');
}
