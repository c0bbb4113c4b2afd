// The virtual hardware of a lab machine, as QEMU's command line.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { packagePath } from '../../base/package.ts';
import type { BootChoice, Hardware } from '../kit/machine.ts';
import { asArguments, type QemuDrive, scsiController } from './drives.ts';

export const firmware = { code: '/usr/share/OVMF/OVMF_CODE_4M.fd', variables: '/usr/share/OVMF/OVMF_VARS_4M.fd' };

/** With Microsoft's keys enrolled, as on a server. */
export const secureFirmware = {
  code: '/usr/share/OVMF/OVMF_CODE_4M.secboot.fd',
  variables: '/usr/share/OVMF/OVMF_VARS_4M.ms.fd',
};

/** The descriptors on which QEMU writes the guest's serial port and the BIOS's log. */
export const channels = { serial: 3, bios: 4 } as const;

/** The ports of the machine's loopback address that lead to the guest. */
export const forwardedPorts = {
  agent: { host: 9999, guest: 9999 },
  iscsi: { host: 3260, guest: 3260 },
  ssh: { host: 2222, guest: 22 },
} as const;

/** x86-64-v2, but not an Intel model: on those Linux enables its Meltdown mitigation, which is very slow to emulate. */
const emulatedCpu = 'qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt';

const relay = '10.0.2.100:80';

export const serialLogOf = (hardware: Hardware): string => join(hardware.dir, 'serial.log');
export const variablesOf = (hardware: Hardware, secure = false): string =>
  join(hardware.dir, `uefi-variables${secure ? '-secure' : ''}.fd`);

/** All of 127.0.0.0/8 is the host's, so each guest can have the usual ports on an address of its own. */
export function addressOf({ dir }: Pick<Hardware, 'dir'>): string {
  const bytes = createHash('sha256').update(dir).digest().subarray(0, 3);
  return `127.${[...bytes].map((byte) => 1 + (byte % 254)).join('.')}`;
}

/** A list of QEMU options, in which a comma is written twice. */
function options(head: string, values: Record<string, string | number>): string {
  return [head, ...Object.entries(values).map(([key, value]) => `${key}=${`${value}`.replaceAll(',', ',,')}`)].join();
}

const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

export interface Endpoint {
  host: string;
  port: number;
}

/**
 * `restrict=on` drops all of the guest's traffic, except to one address that is relayed to the service. A firmware
 * string tells the ramdisk (see its lab.sh) to redirect the service's address there.
 */
function network(hardware: Hardware, service: Endpoint | undefined): string[] {
  const command = service && [process.execPath, packagePath('assets/lab/relay.mjs'), service.host, `${service.port}`];
  const opening: Record<string, string> = command
    ? { guestfwd: `tcp:${relay}-cmd:${command.map(quoted).join(' ')}` }
    : {};
  const note = service && `wrought.lab ${relay} ${service.host} ${service.port} ${addressOf(hardware)}`;
  return [
    ...(note ? ['-smbios', options('type=11', { value: note })] : []),
    ...hardware.macs.flatMap((mac, index) => [
      '-netdev',
      options('user', {
        id: `net${index}`,
        net: `10.0.${2 + index}.0/24`,
        restrict: 'on',
        ipv6: 'off',
        ...(index ? {} : opening),
      }),
      '-device',
      options('virtio-net-pci', { netdev: `net${index}`, mac, romfile: '' }),
    ]),
  ];
}

/** In BIOS mode the card's own ROM, which is iPXE, boots it. In UEFI mode the firmware does. */
function pluggedNetwork({ macs }: Hardware, tap: string, mode: BootChoice['mode'], boots: boolean): string[] {
  const card = {
    netdev: 'net0',
    mac: macs[0] ?? '',
    ...(boots && { bootindex: 0 }),
    ...(!(boots && mode === 'bios') && { romfile: '' }),
  };
  return [
    ['-netdev', options('tap', { id: 'net0', ifname: tap, script: 'no', downscript: 'no' })],
    ['-device', options('virtio-net-pci', card)],
  ].flat();
}

export interface QemuStart {
  hardware: Hardware;
  mode: BootChoice['mode'];
  kvm: boolean;
  /** UEFI with Secure Boot on. */
  secure?: boolean;
  drives: readonly QemuDrive[];
  /** The one address that the guest may reach. */
  service?: Endpoint;
  /** A tap device of the host, in place of QEMU's own network. */
  tap?: string;
  fromNetwork?: boolean;
  assetTag?: string;
}

/** QEMU starts paused, and is given its CD through the monitor, since that address is a secret. */
export function qemuArguments({
  hardware,
  mode,
  kvm,
  secure,
  drives,
  service,
  tap,
  fromNetwork = false,
  assetTag,
}: QemuStart): string[] {
  const { manufacturer, model, serial } = hardware;
  const flash = (file: string, readonly: string): string => options('if=pflash', { format: 'raw', readonly, file });
  return [
    ['-S', '-nodefaults', '-no-user-config'],
    ['-qmp', 'stdio'],
    secure
      ? ['-machine', 'q35,smm=on', '-global', 'driver=cfi.pflash01,property=secure,value=on']
      : ['-machine', 'q35,smm=off'],
    kvm ? ['-accel', 'kvm', '-cpu', 'host'] : ['-accel', 'tcg', '-cpu', emulatedCpu],
    ['-smp', `${hardware.cpus}`, '-m', `${hardware.memoryMib}`],
    ['-uuid', hardware.uuid, '-smbios', options('type=1', { manufacturer, product: model, serial })],
    assetTag ? ['-smbios', options('type=3', { asset: assetTag })] : [],
    mode === 'uefi'
      ? [
          '-drive',
          flash((secure ? secureFirmware : firmware).code, 'on'),
          '-drive',
          flash(variablesOf(hardware, secure), 'off'),
        ]
      : [],
    ['-display', 'none', '-device', 'VGA', '-device', 'virtio-rng-pci'],
    scsiController,
    drives.flatMap(asArguments),
    ['-chardev', `socket,id=serial,fd=${channels.serial}`, '-serial', 'chardev:serial'],
    ['-chardev', `socket,id=bios,fd=${channels.bios}`, '-device', 'isa-debugcon,iobase=0x402,chardev=bios'],
    tap ? pluggedNetwork(hardware, tap, mode, fromNetwork) : network(hardware, service),
  ].flat();
}
