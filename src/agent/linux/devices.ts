// Opens, formats and mounts block devices, and starts and stops arrays.
import { constants } from 'node:fs';
import { mkdtemp, open, rmdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { createLimiter } from '../../base/limiter.ts';
import { retry, TransientError } from '../../base/retry.ts';
import { run } from '../../base/spawn.ts';
import type { Partition } from '../../wire/partition-table.ts';
import { alignedBuffers } from '../disk/aligned-buffers.ts';
import { openBacking } from '../disk/open-file.ts';
import { arrayDataOffset } from '../disk/raid-plan.ts';
import type { ArrayRequest, Disk, OpenDisk } from '../kit/host.ts';
import { arrayNameOn } from './disks.ts';
import { namesIn, readSysText } from './sysfs.ts';

const blockFolder = '/sys/class/block';
const retryPolicy = { attempts: 10, firstMs: 100, longestMs: 2000 };

/** Waits for udev, which probes a disk and rereads its partitions whenever a writer closes it. */
export async function waitForUdev(signal: AbortSignal): Promise<void> {
  await run('udevadm', ['settle', '--timeout=60'], { signal, accept: [0, 1] });
}

/** Makes the next read come from the disk, so that it shows writes through a partition and the disk's own erase. */
export async function dropCache(disk: Disk, signal: AbortSignal): Promise<void> {
  await run('blockdev', ['--flushbufs', disk.path], { signal });
}

export async function openDevice(disk: Disk, signal: AbortSignal): Promise<OpenDisk> {
  await dropCache(disk, signal);
  const mode = disk.readOnly ? constants.O_RDONLY : constants.O_RDWR;
  const file = await open(disk.path, mode);
  const direct = await open(disk.path, mode | constants.O_DIRECT).catch(() => undefined);
  async function zeroInPlace(offset: number, length: number): Promise<boolean> {
    // The kernel uses the disk's own command where that is sure to leave zeros, and writes them otherwise.
    await run('blkdiscard', ['--zeroout', '--force', '--offset', `${offset}`, '--length', `${length}`, disk.path], {
      signal,
    });
    return true;
  }
  const geometry = { size: disk.size, sectorSize: disk.logical_sectors };
  return openBacking({ ...geometry, file, direct, buffers: alignedBuffers, zeroInPlace }, signal);
}

const partitionsOf = (name: string): string[] => namesIn(blockFolder, name).filter((entry) => entry.startsWith(name));

/** Returns the partition's device, once the kernel's view of it matches the partition table. */
export function partitionDevice(disk: Disk, partition: Partition, signal: AbortSignal): Promise<string> {
  const matches = (name: string): boolean =>
    Object.entries({ partition: partition.number, start: partition.start / 512, size: partition.size / 512 }).every(
      ([file, value]) => Number(readSysText(blockFolder, name, file)) === value,
    );
  return retry({ ...retryPolicy, signal }, async (attempt) => {
    // partx also works while another partition is in use.
    if (attempt > 0) await run(...rereadCommand(disk, attempt), { signal, accept: [0, 1] });
    await waitForUdev(signal);
    const name = partitionsOf(basename(disk.name)).find(matches);
    if (!name) throw new TransientError(`The kernel does not see partition ${partition.number} of ${disk.name}.`);
    return `/dev/${name}`;
  });
}

const rereadCommand = ({ path }: Disk, attempt: number): [string, string[]] =>
  attempt % 2 === 1 ? ['blockdev', ['--rereadpt', path]] : ['partx', ['--update', path]];

export async function format(
  disk: Disk,
  partition: Partition,
  fileSystem: string,
  label: string,
  signal: AbortSignal,
): Promise<void> {
  const device = await partitionDevice(disk, partition, signal);
  // Firmware wants FAT32, which the EFI partition is large enough for with any sector size.
  const fat = ['-n', label, ...(partition.size >= 2 ** 29 ? ['-F', '32'] : [])];
  const options = fileSystem === 'vfat' ? fat : ['-q', fileSystem === 'xfs' ? '-f' : '-F', '-L', label];
  await run(`mkfs.${fileSystem}`, [...options, device], { signal });
}

/** Runs `work` while `source` is mounted on `folder`. Unmounting is not cancelled with the command. */
export async function whileMounted<T>(
  source: string[],
  folder: string,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  await run('mount', [...source, folder], { signal });
  try {
    return await work();
  } finally {
    await retry(retryPolicy, () =>
      run('umount', ['--recursive', folder]).catch((error: Error) => Promise.reject(new TransientError(error.message))),
    );
  }
}

export async function withMounted<T>(
  disk: Disk,
  partition: Partition,
  signal: AbortSignal,
  work: (root: string) => Promise<T>,
): Promise<T> {
  const device = await partitionDevice(disk, partition, signal);
  const folder = await mkdtemp('/run/wrought-');
  try {
    return await whileMounted([device], folder, signal, () => work(folder));
  } finally {
    await rmdir(folder).catch(() => {});
  }
}

/** The arrays on a device or its partitions, the topmost first. */
function arraysOn(name: string): string[] {
  const holders = [name, ...partitionsOf(name)].flatMap((each) => namesIn(join(blockFolder, each, 'holders')));
  return [...new Set(holders.filter((holder) => holder.startsWith('md')).flatMap((md) => [...arraysOn(md), md]))];
}

const oneAtATime = createLimiter(1);
/** Arrays are assembled once per boot, so that one that is being erased is not started again. */
let assembled = false;

/** Starts the arrays that udev has seen members of. Only a running array can be protected by its name, or wiped inside. */
export function assembleArrays(signal: AbortSignal): Promise<void> {
  const isIdleMember = (name: string): boolean =>
    namesIn(blockFolder, name, 'holders').length === 0 && arrayNameOn('/', join(blockFolder, name)) !== undefined;
  return oneAtATime.run(async () => {
    const wanted = !assembled && namesIn(blockFolder).some(isIdleMember);
    assembled = true;
    if (!wanted) return;
    // Read-only until the first write, so that an inventory changes nothing and starts no rebuild.
    await run('modprobe', ['md_mod'], { signal });
    await writeFile('/sys/module/md_mod/parameters/start_ro', '1', { signal });
    await run('mdadm', ['--assemble', '--scan', '--run'], { signal, accept: [0, 1, 2] });
    await waitForUdev(signal);
  }, signal);
}

export function stopArraysOn(disk: Disk, signal: AbortSignal): Promise<void> {
  const arrays = (): string[] => [disk, ...(disk.otherPaths ?? [])].flatMap(({ name }) => arraysOn(basename(name)));
  async function stop(): Promise<void> {
    if (arrays().length === 0) return;
    await waitForUdev(signal);
    for (const array of arrays()) await run('mdadm', ['--stop', `/dev/${array}`], { signal, accept: [0, 1] });
    await waitForUdev(signal);
    if (arrays().length > 0)
      throw new TransientError(`The array ${arrays().join(', ')} on ${disk.name} can't be stopped.`);
  }
  return oneAtATime.run(() => retry({ ...retryPolicy, signal }, stop), signal);
}

export async function createArray({ name, level, members }: ArrayRequest, signal: AbortSignal): Promise<void> {
  const devices: string[] = [];
  for (const { disk, partition } of members) devices.push(await partitionDevice(disk, partition, signal));
  const options = [
    `--level=${level === '1+0' ? '10' : level}`,
    `--raid-devices=${devices.length}`,
    `--name=${name}`,
    `--data-offset=${arrayDataOffset / 1024}K`,
    '--metadata=1.2',
    // So that the tenant's system assembles the array as a local one, whatever its host name.
    '--homehost=any',
  ];
  await run('mdadm', ['--create', `/dev/md/${name}`, '--run', ...options, ...devices], { signal });
  await waitForUdev(signal);
}
