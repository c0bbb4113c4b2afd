// Lists a machine's disks from sysfs and udev's records.

import { basename, dirname, join } from 'node:path';
import { withOpenFile } from '../../base/files.ts';
import { groupBy } from '../../base/group-by.ts';
import { remoteTransports } from '../../wire/disk-identity.ts';
import { arrayModel } from '../disk/raid-plan.ts';
import type { Disk } from '../kit/host.ts';
import { fieldsOf, namesIn, readSysText, targetOf } from './sysfs.ts';

const notDisks = /^(loop|ram|zram|dm-|nbd|mmcblk\d+(boot|rpmb))/;
/** What BMCs call the USB devices that they emulate. */
const emulatedMedium = /virtual|vmedia|floppy|cd-?rom|vkvm|idrac|\bilo\b|\baten\b/i;

const transportsByPath: readonly [RegExp, string][] = [
  [/\/usb\d/, 'usb'],
  [/\/rport-/, 'fc'],
  [/\/session\d/, 'iscsi'],
  [/\/host\d+\/port-\d+:\d+\/target/, 'srp'],
  [/\/ata\d/, 'sata'],
  [/\/end_device-/, 'sas'],
  [/\/virtio\d+\/block\//, 'virtio'],
];

function transportOf(folder: string): string | null {
  if (basename(folder).startsWith('nvme')) {
    // With native multipath the parent is a subsystem, which holds the controllers.
    const controllers = ['.', ...namesIn(folder, 'device').filter((name) => /^nvme\d+$/.test(name))];
    const fabric = controllers.map((name) => readSysText(folder, 'device', name, 'transport')).find(Boolean) ?? 'pcie';
    return fabric === 'pcie' ? 'nvme' : `nvme-${fabric}`;
  }
  const path = targetOf(folder);
  return transportsByPath.find(([pattern]) => pattern.test(path))?.[1] ?? null;
}

function attachmentOf(folder: string, tran: string | null, product: string): Disk['attachment'] {
  const lockedMedium = readSysText(folder, 'removable') === '1' && readSysText(folder, 'ro') === '1';
  if (/^(sr|fd)\d/.test(basename(folder)) || lockedMedium || (tran === 'usb' && emulatedMedium.test(product)))
    return 'virtual-media';
  return remoteTransports.includes(tran ?? '') ? 'remote' : 'local';
}

const udevRecord = (root: string, folder: string): Map<string, string> =>
  fieldsOf(readSysText(root, 'run/udev/data', `b${readSysText(folder, 'dev')}`), /^E:(\w+)=(.*)$/gm);

/** An array's name is stored as `host:name`. */
const withoutHost = (name: string): string => name.replace(/^.*:/, '');

/** The name of the array that a disk or partition belongs to. */
export function arrayNameOn(root: string, folder: string): string | undefined {
  const udev = udevRecord(root, folder);
  return udev.get('ID_FS_TYPE') === 'linux_raid_member' ? withoutHost(udev.get('ID_FS_LABEL') ?? '') : undefined;
}

function describeDevice(root: string, name: string): Disk {
  const folder = join(root, 'sys/block', name);
  const udev = udevRecord(root, folder);
  const device = (file: string): string => readSysText(folder, 'device', file);
  const tran = transportOf(folder);
  const address = basename(targetOf(folder, 'device'));
  const wwn = udev.get('ID_WWN') ?? (readSysText(folder, 'wwid') || null);
  const disk: Disk = {
    name: `/dev/${name}`,
    path: join(root, 'dev', name),
    model: device('model'),
    vendor: device('vendor') || null,
    size: Number(readSysText(folder, 'size')) * 512,
    rotational: readSysText(folder, 'queue/rotational') === '1',
    serial:
      udev.get('ID_SCSI_SERIAL') ||
      udev.get('ID_SERIAL_SHORT') ||
      device('serial') ||
      readSysText(folder, 'serial') ||
      null,
    wwn,
    wwn_with_extension: udev.get('ID_WWN_WITH_EXTENSION') ?? wwn,
    wwn_vendor_extension: udev.get('ID_WWN_VENDOR_EXTENSION') ?? null,
    hctl: /^\d+(:\d+){3}$/.test(address) ? address : null,
    by_path: udev.has('ID_PATH') ? `/dev/disk/by-path/${udev.get('ID_PATH')}` : null,
    logical_sectors: Number(readSysText(folder, 'queue/logical_block_size')) || 512,
    physical_sectors: Number(readSysText(folder, 'queue/physical_block_size')) || 512,
    tran,
    attachment: attachmentOf(folder, tran, `${device('vendor')} ${device('model')}`),
    readOnly: readSysText(folder, 'ro') === '1',
    memberOf: ['.', ...namesIn(folder).filter((entry) => entry.startsWith(name))].flatMap(
      (entry) => arrayNameOn(root, join(folder, entry)) ?? [],
    ),
  };
  if (!name.startsWith('md')) return disk;
  const diskUnder = (member: string): string => {
    const path = targetOf(folder, 'slaves', member);
    return `/dev/${basename(readSysText(path, 'partition') ? dirname(path) : path)}`;
  };
  const volumeName = withoutHost(udev.get('MD_NAME') ?? '') || null;
  const members = [...new Set(namesIn(folder, 'slaves').map(diskUnder))];
  return {
    ...disk,
    model: arrayModel(volumeName ?? name),
    serial: udev.get('MD_UUID') ?? null,
    array: { volumeName, members },
  };
}

const isReadable = ({ path }: Disk): Promise<boolean> =>
  withOpenFile(path, 'r', async (file) => (await file.read(Buffer.alloc(512), 0, 512, 0)).bytesRead > 0).catch(
    () => false,
  );

/** Paths to one disk share this key. USB disks are never merged: cheap bridges give all their disks the same WWN. */
const identityOf = (disk: Disk): string =>
  disk.wwn_with_extension && disk.tran !== 'usb' ? `${disk.wwn_with_extension} ${disk.serial} ${disk.size}` : disk.name;

/** A disk with several paths is listed once, under the first path that can be read. */
export async function listDisks(root: string): Promise<Disk[]> {
  const devices = namesIn(root, 'sys/block')
    .filter((name) => !notDisks.test(name) && readSysText(root, 'sys/block', name, 'hidden') !== '1')
    .map((name) => describeDevice(root, name))
    .filter(({ size }) => size > 0);
  const disks: Disk[] = [];
  const chosenPath = new Map<string, Disk>();
  for (const paths of groupBy(devices, identityOf).values()) {
    const readable = paths.length > 1 ? await Promise.all(paths.map(isReadable)) : [];
    const chosen = paths[Math.max(0, readable.indexOf(true))] as Disk;
    disks.push({
      ...chosen,
      otherPaths: paths.filter((path) => path !== chosen).map(({ name, hctl, by_path }) => ({ name, hctl, by_path })),
    });
    for (const { name } of paths) chosenPath.set(name, chosen);
  }
  return disks.map((disk) => {
    if (!disk.array) return disk;
    const members = disk.array.members.flatMap((name) => chosenPath.get(name) ?? []);
    const attachment = members.some((member) => member.attachment === 'remote') ? 'remote' : 'local';
    return { ...disk, attachment, array: { ...disk.array, members: members.map(({ name }) => name) } };
  });
}
