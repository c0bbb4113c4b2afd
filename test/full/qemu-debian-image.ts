// A partition image of ordinary Debian: systemd, its own GRUB, and cloud-init that looks at a config drive only.
import { join } from 'node:path';
import { bootstrap, cached } from '../../src/ramdisk/debian.ts';

const packages = [
  'linux-image-cloud-amd64',
  'initramfs-tools',
  'zstd',
  'systemd-sysv',
  'udev',
  'e2fsprogs',
  'cloud-init',
  'grub2-common',
  'grub-pc-bin',
  'grub-efi-amd64-bin',
  'efibootmgr',
];

const hooks = [
  `printf 'datasource_list: [ConfigDrive]\\nnetwork: {config: disabled}\\n' >"$1/etc/cloud/cloud.cfg.d/90-test.cfg"`,
  `echo 'GRUB_TIMEOUT=0 GRUB_CMDLINE_LINUX="console=ttyS0,115200 quiet"' >"$1/etc/default/grub"`,
  'rm -rf "$1"/etc/hostname "$1"/etc/resolv.conf "$1"/var/cache/apt "$1"/var/lib/apt "$1"/usr/share/doc',
  // The hook runs while /dev, /proc and /sys are mounted in the tree.
  'mkdir "$1/tmp/tree" && tar -C "$1" --one-file-system --exclude="./tmp/*" -c . | tar -C "$1/tmp/tree" -xp',
  'chroot "$1" mkfs.ext4 -q -d /tmp/tree /tmp/root.img 640M',
  'download /tmp/root.img root.img',
];

export async function debianImage(): Promise<string> {
  const make = (cwd: string) => bootstrap({ packages, hooks, cwd }, {});
  return join(await cached('debian-tenant', [...packages, ...hooks], false, make), 'root.img');
}
