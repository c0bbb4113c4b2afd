// Turns a config drive, in any form that a user may give, into the bytes of a partition.
//
// Guarantee: no error quotes its content.
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { isObject, type Json, type JsonObject, objectIn } from '../../base/json.ts';
import { codeOf } from '../../base/text.ts';
import { sniffPacking } from '../../base/unpack.ts';
import { configDriveTooLarge, largestConfigDrive, largestEncodedConfigDrive } from '../../model/config-drive.ts';
import type { Node } from '../../model/node.ts';
import { type IsoFile, type IsoVolume, openIso, writeIso } from '../../protocols/iso/index.ts';
import type { Access } from '../sources/access.ts';
import { findSource, readSource } from '../sources/index.ts';
import { describeFat, writeFat } from './fat.ts';

const label = 'config-2';
const isoSectorSize = 2048;

/** cloud-init fails on a link whose `mtu` is null. */
const dropNulls = (_key: string, value: unknown): unknown => value ?? undefined;

function filesOf(drive: JsonObject, node: Node): IsoFile[] {
  const { meta_data, network_data, user_data, user_data_base64: packed, vendor_data } = drive;
  const defaults = { uuid: node.uuid, name: node.name ?? undefined };
  const contents = {
    'meta_data.json': JSON.stringify({ ...defaults, ...(isObject(meta_data) && meta_data) }),
    'network_data.json': network_data && JSON.stringify(network_data, dropNulls),
    'vendor_data2.json': vendor_data && JSON.stringify(vendor_data),
    user_data: typeof user_data === 'string' ? user_data : user_data && JSON.stringify(user_data),
  };
  const files = Object.entries(contents).flatMap(([name, text]) =>
    typeof text === 'string' && text ? [{ path: `openstack/latest/${name}`, data: Buffer.from(text) }] : [],
  );
  if (typeof packed === 'string')
    files.push({ path: 'openstack/latest/user_data', data: Buffer.from(packed, 'base64') });
  return files;
}

async function unzip(packed: Buffer): Promise<Buffer> {
  return promisify(gunzip)(packed, { maxOutputLength: largestConfigDrive, chunkSize: 2 ** 18 }).catch(
    (error: unknown) => {
      if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') throw new Error(configDriveTooLarge);
      throw new Error(
        'The config drive is not gzipped data in base64, or is cut short. Make it with: gzip -c drive.iso | base64',
      );
    },
  );
}

const asIso = (volume: Buffer): Promise<IsoVolume | undefined> => openIso(volume).catch(() => undefined);

export const isAddress = (value: Json): boolean => typeof value === 'string' && /^https?:\/\//i.test(value);

async function volumeOf(value: Json, access: Access, signal: AbortSignal): Promise<Buffer> {
  if (typeof value !== 'string') return writeIso(label, filesOf(objectIn(value), access.node));
  if (!isAddress(value)) return unzip(Buffer.from(value, 'base64'));
  const body = await readSource(
    await findSource(value, access, signal),
    largestEncodedConfigDrive,
    configDriveTooLarge,
    signal,
  );
  if (describeFat(body) || (await asIso(body))) return body;
  return unzip(sniffPacking(body) ? body : Buffer.from(body.toString('latin1'), 'base64'));
}

function withinLimit(volume: Buffer): Buffer {
  if (volume.length > largestConfigDrive) throw new Error(configDriveTooLarge);
  if (volume.length === 0) throw new Error('The config drive is empty.');
  return volume;
}

async function forLargeSectors(volume: Buffer, sectorSize: number): Promise<Buffer> {
  const iso = await asIso(volume);
  if (!iso) {
    const own = describeFat(volume)?.sectorSize ?? sectorSize;
    if (own >= sectorSize) return volume;
    throw new Error(
      `The config drive is FAT with ${own}-byte sectors, which a disk with ${sectorSize}-byte sectors cannot mount. Give it as ISO 9660 or JSON.`,
    );
  }
  const files: IsoFile[] = [];
  let total = 0;
  for (const path of await iso.list()) {
    const data = (await iso.readFile(path)) ?? Buffer.alloc(0);
    // Limit the total size: in an ISO, many files can point at the same data.
    total += data.length;
    if (total > largestConfigDrive) throw new Error(configDriveTooLarge);
    files.push({ path, data });
  }
  return writeFat(label, files);
}

export async function examineConfigDrive(
  value: Json,
  access: Access,
  signal: AbortSignal,
): Promise<{ size: number; labelled: boolean }> {
  const volume = withinLimit(await volumeOf(value, access, signal));
  const found = (await asIso(volume)) ?? describeFat(volume);
  return { size: volume.length, labelled: found?.label.toLowerCase() === label };
}

export async function encodeConfigDrive(
  value: Json,
  sectorSize: number,
  access: Access,
  signal: AbortSignal,
): Promise<string> {
  const given = withinLimit(await volumeOf(value, access, signal));
  const volume = sectorSize > isoSectorSize ? await forLargeSectors(given, sectorSize) : given;
  return (await promisify(gzip)(volume, { level: 1, chunkSize: 2 ** 18 })).toString('base64');
}
