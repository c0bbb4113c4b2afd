// Installs GRUB for a partition image, or for an image on an array. The image's own tools come first, since its
// updates will use them; an image without any gets the ramdisk's GRUB.

import { appendFile, cp, lstat, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { withTemporaryFolder } from '../../base/files.ts';
import { run } from '../../base/spawn.ts';
import { hasType } from '../../wire/partition-table.ts';
import { type FormattedPartition, readFileSystems, readTable, withDisk } from '../disk/access.ts';
import { exists, resolveInside } from '../disk/mounted-paths.ts';
import type { AgentHost, Disk } from '../kit/host.ts';
import { dropCache, partitionDevice, whileMounted } from './devices.ts';

interface GrubInstallation {
  host: AgentHost;
  signal: AbortSignal;
  disk: Disk;
  /** Where the image's root is mounted. */
  root: string;
  rootUuid: string;
}

const efiTarget = process.arch === 'arm64' ? 'arm64-efi' : 'x86_64-efi';
const inImage = { PATH: '/usr/sbin:/usr/bin:/sbin:/bin', GRUB_DISABLE_OS_PROBER: 'true' };

async function firstPresent(root: string, paths: string[]): Promise<string | undefined> {
  for (const path of paths) if (await exists(await resolveInside(root, path))) return path;
  return undefined;
}

const imageTool = ({ root }: GrubInstallation, name: string): Promise<string | undefined> =>
  firstPresent(
    root,
    ['/usr/sbin', '/sbin', '/usr/bin'].flatMap((folder) => [`${folder}/grub-${name}`, `${folder}/grub2-${name}`]),
  );

async function runInImage(
  installation: GrubInstallation,
  command: string[],
  mounts = ['/dev', '/proc', '/sys', '/run/udev'],
): Promise<void> {
  const { root, signal } = installation;
  const [next, ...rest] = mounts;
  if (!next) {
    await run('chroot', [root, ...command], { signal, env: inImage });
    return;
  }
  const folder = await resolveInside(root, next);
  await mkdir(folder, { recursive: true });
  await whileMounted(['--bind', next], folder, signal, () => runInImage(installation, command, rest));
}

/** A GRUB menu for an image that has a kernel in /boot but no GRUB configuration. */
export function plainMenu(bootFiles: string[], rootUuid: string): string {
  const numbered = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(10, '0'));
  const usable = bootFiles.filter((name) => /^[\w.+~-]+$/.test(name) && !/rescue|\.old$/.test(name));
  const kernel = usable
    .filter((name) => /^vmlinu[xz]/.test(name))
    .sort((a, b) => (numbered(a) < numbered(b) ? 1 : -1))[0];
  if (!kernel) throw new Error('The image has no kernel in /boot and no GRUB configuration, so it could not boot.');
  const version = kernel.slice('vmlinuz'.length);
  const initrd = usable.find((name) =>
    ['initrd.img', 'initrd', 'initramfs'].some((stem) => [stem + version, `${stem + version}.img`].includes(name)),
  );
  return [
    `search --no-floppy --fs-uuid --set=root ${rootUuid}`,
    `linux /boot/${kernel} root=UUID=${rootUuid} ro console=tty0 console=ttyS0,115200`,
    ...(initrd ? [`initrd /boot/${initrd}`] : []),
    'boot\n',
  ].join('\n');
}

async function writeMenu(installation: GrubInstallation): Promise<void> {
  const { root, rootUuid } = installation;
  const generator = await imageTool(installation, 'mkconfig');
  const folder = generator?.includes('grub2-') ? '/boot/grub2' : '/boot/grub';
  await mkdir(await resolveInside(root, folder), { recursive: true });
  if (generator) return runInImage(installation, [generator, '-o', `${folder}/grub.cfg`]);
  const menu = await resolveInside(root, `${folder}/grub.cfg`);
  if (!(await exists(menu)))
    await writeFile(menu, plainMenu(await readdir(await resolveInside(root, '/boot')), rootUuid));
}

/** Runs the image's own grub-install. Returns false if the image has none for this target. */
async function installFromImage(installation: GrubInstallation, target: string, args: string[]): Promise<boolean> {
  const tool = await imageTool(installation, 'install');
  const modules = await firstPresent(installation.root, [`/usr/lib/grub/${target}`, `/usr/share/grub2/${target}`]);
  if (!tool || !modules) return false;
  await runInImage(installation, [tool, `--target=${target}`, ...args]);
  return true;
}

async function installFromRamdisk({ root, signal }: GrubInstallation, target: string, args: string[]): Promise<void> {
  const folder = `--boot-directory=${await resolveInside(root, '/boot')}`;
  await run('grub-install', [`--target=${target}`, folder, '--locales=', '--fonts=', '--themes=', ...args], { signal });
  if (!(await firstPresent(root, ['/boot/grub/grub.cfg'])) && (await firstPresent(root, ['/boot/grub2/grub.cfg'])))
    await writeFile(await resolveInside(root, '/boot/grub/grub.cfg'), 'configfile $prefix/../grub2/grub.cfg\n');
}

async function installForBios(installation: GrubInstallation, bootDisk: Disk): Promise<void> {
  if (!(await installFromImage(installation, 'i386-pc', [bootDisk.path])))
    await installFromRamdisk(installation, 'i386-pc', [bootDisk.path]);
}

/** `shipped` is a copy of the EFI files that came with the image. */
async function installForUefi(installation: GrubInstallation, bootDisk: Disk, shipped: string): Promise<void> {
  const { host, signal, root, disk } = installation;
  const table = await withDisk(installation, bootDisk, readTable);
  const partition = table?.partitions.find((each) => hasType(each, 'efi'));
  if (!partition) throw new Error(`${bootDisk.name} has no EFI partition. Delete the RAID and create it again.`);
  if (disk.array) await host.format(bootDisk, partition, 'vfat', 'EFI', signal);
  const folder = await resolveInside(root, '/boot/efi');
  await mkdir(folder, { recursive: true });
  await whileMounted([await partitionDevice(bootDisk, partition, signal)], folder, signal, async () => {
    await run('cp', ['-r', `${shipped}/.`, folder], { signal });
    const signed = (await readdir(shipped, { recursive: true })).some((name) => /shim\w*\.efi$/i.test(name));
    // Red Hat's grub2-install refuses UEFI. Copying its signed files is enough.
    if (signed && !(await imageTool(installation, 'install'))?.includes('/grub-')) return;
    if (await installFromImage(installation, efiTarget, ['--efi-directory=/boot/efi', '--no-nvram'])) return;
    if (signed) return;
    // Remove the image's loaders: they may not find their files on this disk, and would be preferred to ours.
    await rm(join(folder, 'EFI'), { recursive: true, force: true });
    await installFromRamdisk(installation, efiTarget, [`--efi-directory=${folder}`, '--no-nvram', '--removable']);
  });
}

/** Does nothing if the image's fstab already has this mount point. */
async function addToFstab({ root }: GrubInstallation, uuid: string, mountPoint: string, how: string): Promise<void> {
  const fstab = await resolveInside(root, '/etc/fstab');
  if (!(await exists(fstab))) return;
  const entries = (await readFile(fstab, 'utf8')).split('\n').map((line) => line.trim().split(/\s+/));
  if (entries.some(([source, target]) => !source?.startsWith('#') && target === mountPoint)) return;
  await appendFile(fstab, `\nUUID=${uuid} ${mountPoint} ${how} 0 1\n`);
}

async function addEfiToFstab(installation: GrubInstallation): Promise<void> {
  const efi = (await withDisk(installation, installation.disk, readFileSystems)).find((volume) =>
    hasType(volume, 'efi'),
  );
  if (efi?.fileSystem.uuid) await addToFstab(installation, efi.fileSystem.uuid, '/boot/efi', 'vfat umask=0077,nofail');
}

/** Only files and folders are copied: FAT holds nothing else, and a link in the image could lead into the ramdisk. */
const isPlain = (path: string): Promise<boolean> => lstat(path).then((found) => found.isFile() || found.isDirectory());

async function install(
  installation: GrubInstallation,
  bootDisks: Disk[],
  imageEfi: FormattedPartition | undefined,
): Promise<void> {
  const { host, signal, root, rootUuid, disk } = installation;
  await writeMenu(installation);
  // The kernel line mounts the root read-only. Without an fstab entry it would stay so.
  if (rootUuid) await addToFstab(installation, rootUuid, '/', 'auto defaults');
  if (host.bootMode === 'bios') {
    for (const bootDisk of bootDisks) await installForBios(installation, bootDisk);
    return;
  }
  await withTemporaryFolder('/run/wrought-efi-', async (shipped) => {
    const keep = async (from: string): Promise<void> =>
      (await exists(from)) ? cp(from, shipped, { recursive: true, filter: isPlain }) : undefined;
    await keep(await resolveInside(root, '/boot/efi'));
    if (disk.array && imageEfi) await host.withMounted(disk, imageEfi, signal, keep);
    for (const bootDisk of bootDisks) await installForUefi(installation, bootDisk, shipped);
    await addEfiToFstab(installation);
  });
}

export async function installGrub(host: AgentHost, disk: Disk, bootDisks: Disk[], signal: AbortSignal): Promise<void> {
  const volumes = await withDisk({ host, signal }, disk, readFileSystems);
  // Last first: a partition image's root comes after the ephemeral data, which may look like anything.
  const systems = volumes.filter(({ fileSystem }) => !['vfat', 'iso9660'].includes(fileSystem.type)).reverse();
  async function holding(candidates: FormattedPartition[], paths: string[]): Promise<FormattedPartition | undefined> {
    for (const volume of candidates)
      if (await host.withMounted(disk, volume, signal, (folder) => firstPresent(folder, paths))) return volume;
    return undefined;
  }
  const rootVolume = systems.length === 1 ? systems[0] : await holding(systems, ['/boot']);
  if (!rootVolume)
    throw new Error(`No file system on ${disk.name} has a /boot folder, so no boot loader can be installed.`);
  const others = disk.array ? systems.filter((volume) => volume !== rootVolume) : [];
  const bootVolume = await holding(others, ['/grub/grub.cfg', '/grub2/grub.cfg']);
  const imageEfi = volumes.find((volume) => hasType(volume, 'efi'));

  await host.withMounted(disk, rootVolume, signal, async (root) => {
    const work = () =>
      install({ host, signal, disk, root, rootUuid: rootVolume.fileSystem.uuid ?? '' }, bootDisks, imageEfi);
    if (!bootVolume) return work();
    return whileMounted(
      [await partitionDevice(disk, bootVolume, signal)],
      await resolveInside(root, '/boot'),
      signal,
      work,
    );
  });
  for (const bootDisk of bootDisks) await dropCache(bootDisk, signal);
}
