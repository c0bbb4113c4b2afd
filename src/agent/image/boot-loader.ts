// Makes a deployed disk bootable: installs a boot loader if the image needs one, and adds the UEFI boot entry.
import type { JsonObject } from '../../base/json.ts';
import { choiceParam } from '../../wire/params.ts';
import { hasType, type Partition } from '../../wire/partition-table.ts';
import { readTable, withDisk } from '../disk/access.ts';
import { listFat } from '../disk/fat.ts';
import type { CommandContext } from '../kit/context.ts';
import type { Disk, OpenDisk } from '../kit/host.ts';
import { writtenImage } from './deployment.ts';

const entryLabel = 'Wrought';
const suffix = process.arch === 'arm64' ? 'aa64' : 'x64';

/** Best first. Secure Boot needs shim, and a distribution's updates keep only its own folder current. */
const loaderPatterns = [
  `(?!boot/)[^/]+/shim${suffix}`,
  `microsoft/boot/bootmgfw`,
  `(?!boot/)[^/]+/grub${suffix}`,
  `systemd/systemd-boot${suffix}`,
  `boot/boot${suffix}`,
].map((path) => new RegExp(`^/efi/${path}\\.efi$`, 'i'));

async function findLoader(open: OpenDisk): Promise<{ partition: Partition; loader: string } | undefined> {
  const partition = (await readTable(open))?.partitions.find((each) => hasType(each, 'efi'));
  if (!partition) return undefined;
  const files = await listFat((offset, length) => open.read(partition.start + offset, length), 3);
  const [best] = loaderPatterns.flatMap((pattern) => files.filter((file) => pattern.test(file)));
  return best ? { partition, loader: best.replaceAll('/', '\\') } : undefined;
}

/** Leaves one entry for each boot disk, however many deploys came before. */
async function setBootEntries(context: CommandContext, bootDisks: Disk[]): Promise<void> {
  const { host, boot, signal } = context;
  const wanted: { disk: Disk; partition: Partition; loader: string }[] = [];
  for (const disk of bootDisks) {
    const found = await withDisk(context, disk, findLoader);
    if (found) wanted.push({ disk, ...found });
    else boot.log.warn({ disk: disk.name }, 'No UEFI boot loader was found, so no boot entry is made');
  }
  for (const { id, label, devicePath } of await host.firmware.bootEntries(signal)) {
    const path = devicePath.toLowerCase();
    const repeats = wanted.some(
      ({ partition, loader }) => partition.uuid && path.includes(partition.uuid) && path.includes(loader.toLowerCase()),
    );
    if (repeats || label.replace(/ \d+$/, '') === entryLabel) await host.firmware.removeBootEntry(id, signal);
  }
  for (const [index, { disk, partition, loader }] of [...wanted.entries()].reverse())
    await host.firmware.addBootEntry(
      index === 0 ? entryLabel : `${entryLabel} ${index + 1}`,
      disk,
      partition,
      loader,
      signal,
    );
}

async function makeBootable(context: CommandContext): Promise<void> {
  const { host, boot, signal } = context;
  const written = writtenImage(boot);
  const { disk } = written;
  const members = disk.array?.members;
  const bootDisks = members ? (await host.disks(signal)).filter(({ name }) => members.includes(name)) : [disk];
  if (written.needsBootLoader) await host.installBootLoader(disk, bootDisks, signal);
  written.needsBootLoader = false;
  if (host.bootMode === 'uefi') await setBootEntries(context, bootDisks);
  await host.sync(signal);
}

/**
 * Firmware can't read an array, so its members need a boot loader. The agent installs one without being asked, because
 * the service doesn't know that the image went to an array.
 */
export async function bootFromArray(context: CommandContext): Promise<void> {
  if (writtenImage(context.boot).disk.array) await makeBootable(context);
}

export async function installBootLoader(params: JsonObject, context: CommandContext): Promise<void> {
  const { bootMode } = context.host;
  const target = choiceParam(params, 'target_boot_mode', ['uefi', 'bios'], bootMode);
  if (target !== bootMode && writtenImage(context.boot).needsBootLoader)
    throw new Error(
      `The node is to boot in ${target} mode, but the machine booted the agent in ${bootMode} mode. ` +
        'Correct the capability boot_mode, or the firmware setting.',
    );
  await makeBootable(context);
}
