// The packaged unit under a real systemd, in a guest that has no network card.
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { expect, onTestFailed, test } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';
import { bootstrap, cached } from '../../src/ramdisk/debian.ts';
import { buildTenantImage } from '../../src/ramdisk/index.ts';
import { folderForTest } from '../support/service.ts';
import { onlySomeGuests } from './qemu-guests.ts';

const system = 'linux-image-cloud-amd64 initramfs-tools zstd systemd-sysv udev dbus e2fsprogs passwd procps';
const tools =
  'nodejs qemu-utils dnsmasq-base ipxe grub-common grub-pc-bin iproute2 ipmitool openipmi busybox openssl jq';
const packages = `${system} ${tools}`.split(' ');
const installed = '/usr/local/lib/node_modules/wrought';
const hooks = [
  `echo '/dev/vdb ${installed} ext4 ro' >"$1/etc/fstab"`,
  'mkdir "$1/tmp/tree" && tar -C "$1" --one-file-system --exclude="./tmp/*" -c . | tar -C "$1/tmp/tree" -xp',
  'chroot "$1" mkfs.ext4 -q -d /tmp/tree /tmp/root.img 2G',
  'download /tmp/root.img root.img',
  'download /vmlinuz vmlinuz',
  'download /initrd.img initrd.img',
];

// The guest has Debian's Node 20, which loads only a SQLite that was built for that version.
test.skipIf(onlySomeGuests || !process.version.startsWith('v20.'))(
  'systemd runs the unit: TLS, sign-in, DHCP, a deploy, a crash and a stop',
  async () => {
    const make = (cwd: string) => bootstrap({ packages, hooks, cwd }, {});
    const guest = await cached('debian-server', [...packages, ...hooks], false, make);
    const work = folderForTest();
    const [checkout, image] = [join(work, 'checkout'), join(work, 'image')];
    await run('mkfs.ext4', ['-q', '-d', packagePath(), checkout, '2G']);
    await buildTenantImage(image);

    const script = `systemd.run="/bin/bash ${installed}/test/fixtures/under-systemd.sh"`;
    const ending = 'systemd.run_success_action=poweroff systemd.run_failure_action=poweroff';
    const { stdout } = await run(
      'qemu-system-x86_64',
      [
        ['-nodefaults', '-m', '3072', '-smp', '2', '-display', 'none', '-serial', 'stdio', '-snapshot'],
        ['-kernel', join(guest, 'vmlinuz'), '-initrd', join(guest, 'initrd.img')],
        ['-append', `root=/dev/vda rw console=ttyS0 quiet ${script} ${ending}`],
        ...[join(guest, 'root.img'), checkout, image].map((file) => ['-drive', `if=virtio,format=raw,file=${file}`]),
      ].flat(),
      { signal: AbortSignal.timeout(800_000) },
    );
    const serial = stripVTControlCharacters(stdout);
    onTestFailed(() => console.error(serial.slice(-10_000)));
    expect([...serial.matchAll(/under-systemd: ([^\r\n]*)/g)].map(([, said]) => said)).toEqual([
      expect.stringMatching(/^tftp .*grub-bios.*ipxe-x86_64/),
      'dnsmasq as wrought',
      'restarts 1',
      'hosts available provisioned',
      'stop success, 0 left',
    ]);
  },
);
