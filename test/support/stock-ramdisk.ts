// A ramdisk with Debian's ironic-python-agent, unchanged. It has the kernel and the start scripts of our own, so that
// it finds its way out of a lab machine, and so that a comparison of the two is one of agents.
import { stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packagePath } from '../../src/base/package.ts';
import { writeCpio } from '../../src/protocols/iso/index.ts';
import { startFiles } from '../../src/ramdisk/build.ts';
import { type BuildOptions, bootstrap, cached, type DebianBase } from '../../src/ramdisk/debian.ts';
import { readTree } from '../../src/ramdisk/files.ts';

const packages = `linux-image-amd64 tiny-initramfs busybox-static udev kmod mount dhcpcd-base iproute2 socat
  ironic-python-agent ca-certificates dmidecode lshw pciutils parted gdisk fdisk qemu-utils efibootmgr dosfstools
  e2fsprogs mdadm nvme-cli hdparm psmisc procps file bsdextrautils util-linux-extra`.split(/\s+/);

/** Only lab machines boot it, so the drivers for real cards can go. */
const prune = `cd /usr/lib/modules/*/kernel
  rm -rf sound net/wireless net/bluetooth net/netfilter drivers/gpu drivers/media drivers/staging drivers/iio
  rm -rf drivers/net/wireless drivers/net/ethernet drivers/infiniband drivers/usb drivers/hid drivers/scsi/*/
  find . -name "*.xz" | grep -E "/(loop|squashfs|overlay|nvme.*|virtio.*|sd_mod|sr_mod|scsi_.*)\\.ko" | xargs unxz
  depmod "$(ls /usr/lib/modules)"
  mv /boot/vmlinuz-* /tmp/vmlinuz
  rm -rf /boot/* /var/cache/* /var/lib/apt /usr/share/doc /etc/hostname /etc/resolv.conf`;

const hooks = [
  `chroot "$1" bash -ec '${prune}'`,
  'mksquashfs "$1" "$1/tmp/root.squashfs" -quiet -no-progress -comp zstd -Xcompression-level 6 -no-xattrs ' +
    "-wildcards -e 'tmp/*' 'proc/*' 'sys/*' 'dev/*' 'run/*'",
  'download /tmp/root.squashfs root.squashfs',
  'download /tmp/vmlinuz vmlinuz',
];

async function stockTree(options: BuildOptions): Promise<DebianBase> {
  const folder = await cached('stock-agent', [...packages, ...hooks], false, (cwd) => {
    options.report?.("Installing Debian's ironic-python-agent. This takes a few minutes, once.");
    return bootstrap({ packages, hooks, cwd }, options);
  });
  const squashfs = join(folder, 'root.squashfs');
  return { id: `${folder}@${(await stat(squashfs)).mtimeMs}`, kernel: join(folder, 'vmlinuz'), squashfs };
}

/** The configuration folder is read as by the service file of OpenStack's own images. */
const runAgent = `#!/bin/sh
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
. /usr/lib/wrought/lab.sh
echo "wrought-ramdisk: starting the agent"
exec ironic-python-agent --config-dir /etc/ironic-python-agent.d \${WROUGHT_ADVERTISE_HOST:+--advertise_host $WROUGHT_ADVERTISE_HOST}
`;

/** Paths in the user's cache folder. */
export async function stockRamdisk(options: BuildOptions = {}): Promise<{ kernel: string; initramfs: string }> {
  const base = await stockTree(options);
  const scripts = writeCpio([
    ...(await readTree(packagePath('assets/ramdisk/root'))),
    { path: 'usr/lib/wrought/run-agent', data: runAgent, mode: 0o755 },
  ]);
  const folder = await cached('stock-ramdisk', [base.id, scripts], false, async (work) =>
    writeFile(join(work, 'initramfs'), [writeCpio(await startFiles(base, options.signal)), scripts]),
  );
  return { kernel: base.kernel, initramfs: join(folder, 'initramfs') };
}
