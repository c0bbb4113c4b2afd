// A machine's first disks are NVMe, which erases itself at once, while an overwrite would take an emulated CPU many
// minutes. Disks added later are SCSI, which can be plugged into a running guest.
import { open } from 'node:fs/promises';
import type { LabDisk } from '../kit/machine.ts';

/** Each takes a PCI slot. */
export const mostNvmeDisks = 16;

export const scsiController = ['-device', 'virtio-scsi-pci,id=scsi'];

/** A command of QEMU's monitor (QMP). */
export type MonitorCommand = [name: string, values?: Record<string, unknown>];

export interface QemuDrive {
  block: Record<string, unknown>;
  device: Record<string, unknown>;
}

async function hasBootCode(disk: LabDisk): Promise<boolean> {
  const file = await open(disk.path);
  const { buffer } = await file.read(Buffer.alloc(512), 0, 512, 0).finally(() => file.close());
  return buffer.readUInt16LE(510) === 0xaa55 && buffer.readUInt32LE(0) !== 0;
}

export async function diskDrive(disk: LabDisk, index: number, bus: 'nvme' | 'scsi'): Promise<QemuDrive> {
  const drive = `disk${index}`;
  // Zeros become holes, so an erased disk is sparse again. A lab's disks need not outlive the host.
  const thin = { discard: 'unmap', 'detect-zeroes': 'unmap', cache: { 'no-flush': true } };
  // SeaBIOS tries its first disk only, so those with boot code go first.
  const bootindex = ((await hasBootCode(disk)) ? 1000 : 2000) + index;
  const scsi = { driver: 'scsi-hd', bus: 'scsi.0', 'scsi-id': index + 1, device_id: disk.serial };
  return {
    block: { 'node-name': drive, driver: 'raw', file: { driver: 'file', filename: disk.path, ...thin }, ...thin },
    device: { ...(bus === 'scsi' ? scsi : { driver: 'nvme' }), drive, serial: disk.serial, bootindex },
  };
}

export function cdDrive(url: string): QemuDrive {
  const driver = new URL(url).protocol.slice(0, -1);
  // Like a BMC with factory settings, this one checks no certificate.
  const file = { driver, url, readahead: 1024 * 1024, timeout: 60, ...(driver === 'https' && { sslverify: false }) };
  return {
    block: { 'node-name': 'cd', driver: 'raw', 'read-only': true, file },
    device: { driver: 'scsi-cd', bus: 'scsi.0', 'scsi-id': 0, drive: 'cd', bootindex: 0 },
  };
}

export function asArguments({ block, device }: QemuDrive): string[] {
  return ['-blockdev', JSON.stringify(block), '-device', JSON.stringify(device)];
}

export function asCommands({ block, device }: QemuDrive): MonitorCommand[] {
  return [
    ['blockdev-add', block],
    ['device_add', device],
  ];
}
