// A simulated machine: its disks are the regular files that it was given, and it touches nothing else.

import { constants } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { run } from '../../base/spawn.ts';
import type { Partition } from '../../wire/partition-table.ts';
import { alignedBuffers } from '../disk/aligned-buffers.ts';
import { openBacking } from '../disk/open-file.ts';
import type { AgentHost, BootEntry, Disk, Firmware, OpenDisk } from '../kit/host.ts';
import { describeMachine } from './facts.ts';
import type { FileDisk, FileMachine } from './machine.ts';
import { startTgtd } from './tgtd.ts';

/** Small, since hundreds of machines write at once. */
const bufferBytes = 256 * 1024;
const burnInBytes = 16 * 2 ** 20;

const notAFile = (path: string): Error =>
  new Error(`${path} is not a regular file, so a simulated machine can't use it.`);

async function sizeOf(path: string): Promise<number> {
  const found = await stat(path);
  if (!found.isFile()) throw notAFile(path);
  return found.size;
}

function letters(index: number): string {
  return (index < 26 ? '' : letters(Math.floor(index / 26) - 1)) + String.fromCharCode(97 + (index % 26));
}

async function describeFile(file: FileDisk, index: number): Promise<Disk> {
  return {
    name: `/dev/sd${letters(index)}`,
    path: file.path,
    model: 'Simulated disk',
    vendor: 'Wrought',
    size: await sizeOf(file.path),
    rotational: false,
    serial: file.serial ?? null,
    wwn: file.wwn ?? null,
    wwn_with_extension: file.wwn ?? null,
    wwn_vendor_extension: null,
    hctl: `0:0:${index}:0`,
    by_path: `/dev/disk/by-path/pci-0000:00:04.0-scsi-0:0:${index}:0`,
    logical_sectors: file.sectorSize ?? 512,
    physical_sectors: file.sectorSize ?? 512,
    tran: { local: 'sas', remote: 'fc', 'virtual-media': 'usb' }[file.attachment ?? 'local'],
    attachment: file.attachment ?? 'local',
    readOnly: file.readOnly ?? false,
  };
}

async function openRegularFile(disk: Disk, flags = 0) {
  await sizeOf(disk.path);
  const file = await open(disk.path, flags | (disk.readOnly ? constants.O_RDONLY : constants.O_RDWR));
  // Check the open file too, in case the path changed since the first check.
  if ((await file.stat()).isFile()) return file;
  await file.close();
  throw notAFile(disk.path);
}

async function openFile(disk: Disk, alone: boolean, signal: AbortSignal): Promise<OpenDisk> {
  const file = await openRegularFile(disk);
  const direct = alone ? await openRegularFile(disk, constants.O_DIRECT).catch(() => undefined) : undefined;
  async function punchHole(offset: number, length: number): Promise<boolean> {
    try {
      await run('fallocate', ['--punch-hole', '--offset', `${offset}`, '--length', `${length}`, disk.path], { signal });
      return true;
    } catch {
      return false;
    }
  }
  const buffers = (): Buffer[] =>
    alone ? alignedBuffers() : [Buffer.allocUnsafe(bufferBytes), Buffer.allocUnsafe(bufferBytes)];
  return openBacking(
    { file, direct, size: disk.size, sectorSize: disk.logical_sectors, buffers, zeroInPlace: punchHole },
    signal,
  );
}

async function makeSparse(disk: Disk): Promise<void> {
  const file = await openRegularFile(disk);
  try {
    await file.truncate(0);
    await file.truncate(disk.size);
  } finally {
    await file.close();
  }
}

async function format(disk: Disk, partition: Partition, fileSystem: string, label: string, signal: AbortSignal) {
  await sizeOf(disk.path);
  const kib = `${partition.size / 1024}`;
  const sector = disk.logical_sectors;
  if (/^ext[234]$/.test(fileSystem)) {
    const extended = `offset=${partition.start},nodiscard,lazy_itable_init=1,lazy_journal_init=1`;
    await run(`mkfs.${fileSystem}`, ['-qF', '-b', '4096', '-L', label, '-E', extended, disk.path, `${kib}k`], {
      signal,
    });
  } else if (fileSystem === 'vfat') {
    const place = ['-S', `${sector}`, '--offset', `${partition.start / sector}`];
    // mkfs.vfat would choose these by the size of the whole file.
    const bits = partition.size > 2 ** 29 ? 32 : partition.size > 2 ** 25 ? 16 : 12;
    const shape = ['-F', `${bits}`, '-s', `${(bits === 32 ? 4096 : 16_384) / sector}`];
    await run('mkfs.vfat', ['-n', label, ...shape, ...place, disk.path, kib], { signal });
  } else throw new Error(`A simulated machine can make ext2, ext3, ext4 and vfat, but not ${fileSystem}.`);
}

function firmwareOver(nvram: BootEntry[]): Firmware {
  return {
    bootEntries: async () => [...nvram],
    async addBootEntry(label, _disk, { number, uuid }, loader) {
      const next = Math.max(-1, ...nvram.map(({ id }) => Number.parseInt(id, 16))) + 1;
      const devicePath = `HD(${number},${uuid ? `GPT,${uuid}` : 'MBR'})/File(${loader})`;
      nvram.unshift({ id: next.toString(16).padStart(4, '0'), label, devicePath });
    },
    async removeBootEntry(id) {
      nvram.splice(0, nvram.length, ...nvram.filter((entry) => entry.id !== id));
    },
    eraseCrashRecords: async () => 0,
  };
}

const needsKernel = (what: string) => (): Promise<never> =>
  Promise.reject(new Error(`A simulated machine has no kernel, so it can't ${what}. Use "wrought lab --qemu".`));

export function fileHost(machine: FileMachine): AgentHost {
  const alone = machine.alone ?? false;
  return {
    alone,
    bootMode: machine.bootMode,
    firmware: firmwareOver(machine.nvram ?? []),
    burnInLimits: () => ({ threads: 1, memoryBytes: burnInBytes, diskBytes: burnInBytes }),
    siteSteps: machine.siteSteps,
    async identify() {
      const { manufacturer, product_name } = describeMachine(machine).inventory.system_vendor;
      return { uuid: machine.uuid, serial: machine.serial || null, manufacturer, model: product_name };
    },
    macs: async () => [...machine.macs],
    describe: async () => describeMachine(machine),
    logs: async () => ({}),
    disks: () => Promise.all(machine.disks.map(describeFile)),
    open: (disk, signal) => openFile(disk, alone, signal),
    async eraseByCommand(disk, _allowed, signal) {
      signal.throwIfAborted();
      const behaviour = machine.disks.find(({ path }) => path === disk.path)?.selfErase ?? 'works';
      if (behaviour === 'unsupported') return undefined;
      if (behaviour === 'fails') throw new Error('the disk refused the command to erase itself');
      if (behaviour === 'works') await makeSparse(disk);
      return { kind: 'sparse' };
    },
    format,
    async exportDisk(disk, request, signal) {
      await sizeOf(disk.path);
      return startTgtd(disk, request, signal);
    },
    withMounted: needsKernel('mount a file system'),
    createArray: needsKernel('run software RAID'),
    // Nothing to do: a file is in no array and is never booted, and every command flushes its own writes.
    release: async () => {},
    installBootLoader: async () => {},
    sync: async () => {},
    enableRescueLogin: async (password) => machine.onRescue?.(password),
    shutDown: (how) => (how === 'reboot' ? machine.onReboot : machine.onPowerOff)?.(),
  };
}
