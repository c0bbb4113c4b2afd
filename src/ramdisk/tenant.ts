// A small image that boots in BIOS and UEFI mode and reports on its serial port, for the demo and the tests.
// It is put together from files, so it needs neither root nor a loop device.

import { randomUUID } from 'node:crypto';
import { readFile, rename, truncate, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { withOpenFile, withTemporaryFolder } from '../base/files.ts';
import { packagePath } from '../base/package.ts';
import { run } from '../base/spawn.ts';
import { type CpioFile, writeCpio } from '../protocols/iso/index.ts';
import { type BuildOptions, type DebianBase, debianBase } from './debian.ts';
import { extract, extractModules, writeTree } from './files.ts';
import { grubFolder, requireBuildTools, requireTools } from './tools.ts';

export interface TenantOptions extends BuildOptions {
  /** A partition image is the root file system alone. */
  kind?: 'whole-disk' | 'partition';
}

const sector = 512;
const mib = 1024 * 1024;
const layout = {
  biosBoot: { start: mib, size: mib, type: '21686148-6449-6E6F-744E-656564454649' },
  efi: { start: 2 * mib, size: 6 * mib, type: 'uefi' },
  root: { start: 8 * mib, size: 48 * mib, type: 'linux' },
};
const diskSize = layout.root.start + layout.root.size + mib;

const modulesAtStart = 'nvme virtio_blk virtio_scsi sd_mod crc32c_generic ext4 isofs nls_utf8 evdev button'.split(' ');
const modulesOnDemand = 'raid1 vfat nls_cp437 nls_ascii virtio_net'.split(' ');
const libraries = 'usr/lib/x86_64-linux-gnu';

async function initramfs(base: DebianBase, signal?: AbortSignal): Promise<Buffer> {
  const { index, modules } = await extractModules(base, [...modulesAtStart, ...modulesOnDemand], signal);
  const into = async (folder: string, patterns: string[]): Promise<CpioFile[]> =>
    (await extract(base, patterns, signal)).map((file) => ({ ...file, path: join(folder, basename(file.path)) }));
  return writeCpio([
    { path: 'init', data: await readFile(packagePath('assets/tenant/init')), mode: 0o755 },
    { path: 'etc/modules', data: modulesAtStart.join(' ') },
    { path: 'etc/acpi/PWRF/00000080', data: '#!/bin/sh\nsync\npoweroff -f\n', mode: 0o755 },
    ...[index, ...modules].map((file) => ({ ...file, path: file.path.replace('usr/', '') })),
    ...(await into('bin', ['usr/bin/busybox', 'usr/sbin/mdadm'])),
    ...(await into('lib64', [`${libraries}/ld-linux-x86-64.so.2`])),
    ...(await into('lib', [`${libraries}/libc.so.6`, `${libraries}/libudev.so.1*`, `${libraries}/libcap.so.2*`])),
  ]);
}

async function makeRoot(work: string, uuid: string, options: BuildOptions): Promise<string> {
  const base = await debianBase(options);
  const [tree, image] = [join(work, 'tree'), join(work, 'root.img')];
  const config = `linux /boot/vmlinuz root=UUID=${uuid} console=ttyS0,115200 quiet\ninitrd /boot/initrd.img\nboot\n`;
  await writeTree(tree, [
    { path: 'boot/vmlinuz', data: await readFile(base.kernel) },
    { path: 'boot/initrd.img', data: await initramfs(base, options.signal) },
    { path: 'boot/grub/grub.cfg', data: config },
  ]);
  const size = `${layout.root.size / mib}M`;
  await run('mkfs.ext4', ['-q', '-b', '4096', '-U', uuid, '-L', 'root', '-d', tree, image, size], options);
  return image;
}

async function makeGrub(work: string, platform: string, uuid: string, signal?: AbortSignal): Promise<string> {
  const [config, image] = [join(work, 'early.cfg'), join(work, `${platform}.img`)];
  await writeFile(config, `search.fs_uuid ${uuid} root\nset prefix=($root)/boot/grub\n`);
  const modules = 'part_gpt part_msdos ext2 mdraid1x search_fs_uuid normal linux'.split(' ');
  modules.push(platform === 'i386-pc' ? 'biosdisk' : 'efi_gop');
  await run('grub-mkimage', ['-O', platform, '-c', config, '-p', '/boot/grub', '-o', image, ...modules], { signal });
  return image;
}

async function makeDisk(work: string, root: string, uuid: string, signal?: AbortSignal): Promise<string> {
  const disk = join(work, 'disk.img');
  await writeFile(disk, '');
  await truncate(disk, diskSize);
  const rows = Object.values(layout).map(({ start, size, type }) => `${start / sector},${size / sector},${type}\n`);
  await run('sfdisk', ['--quiet', '--no-tell-kernel', disk], { signal, input: `label: gpt\n${rows.join('')}` });

  const efi = ['-i', `${disk}@@${layout.efi.start}`];
  await run('mformat', [...efi, '-T', `${layout.efi.size / sector}`, '-h', '2', '-s', '32', '::'], { signal });
  await run('mmd', [...efi, '::EFI', '::EFI/BOOT'], { signal });
  await run('mcopy', [...efi, await makeGrub(work, 'x86_64-efi', uuid, signal), '::EFI/BOOT/BOOTX64.EFI'], { signal });

  // The boot sector holds the position of GRUB's first sector, and that one the position of the rest.
  const boot = (await readFile(`${grubFolder}/i386-pc/boot.img`)).subarray(0, 440);
  const core = await readFile(await makeGrub(work, 'i386-pc', uuid, signal));
  boot.writeUInt32LE(layout.biosBoot.start / sector, 0x5c);
  core.writeUInt32LE(layout.biosBoot.start / sector + 1, 0x1f4);
  await withOpenFile(disk, 'r+', async (file) => {
    await file.writev([boot], 0);
    await file.writev([core], layout.biosBoot.start);
    await file.writev([await readFile(root)], layout.root.start);
  });
  return disk;
}

/** Writes a qcow2 image. Its guest prints `wrought-tenant: hostname=NAME`, with the name from its config drive. */
export async function buildTenantImage(outFile: string, options: TenantOptions = {}): Promise<void> {
  const { signal, kind = 'whole-disk' } = options;
  requireBuildTools();
  requireTools('Building the practice image', { sfdisk: 'fdisk', 'mkfs.ext4': 'e2fsprogs', 'qemu-img': 'qemu-utils' });
  await withTemporaryFolder(join(dirname(outFile), '.wrought-build-'), async (work) => {
    const uuid = randomUUID();
    const root = await makeRoot(work, uuid, options);
    const raw = kind === 'partition' ? root : await makeDisk(work, root, uuid, signal);
    await run('qemu-img', ['convert', '-f', 'raw', '-O', 'qcow2', raw, join(work, 'out')], { signal });
    await rename(join(work, 'out'), outFile);
  });
}
