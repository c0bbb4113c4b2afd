// What a node's instance_info asks for, read into the types that a deploy works with.

import * as v from 'valibot';
import type { Proxies } from '../../base/http-request.ts';
import type { Json, JsonObject } from '../../base/json.ts';
import { mask } from '../../base/redact.ts';
import { check, integer, type Kind, oneOfAnyCase } from '../../base/schema.ts';
import { messageOf } from '../../base/text.ts';
import type { PartitionInfo, WholeDiskInfo } from '../../wire/deploy.ts';
import { checkHints } from '../../wire/hints.ts';
import type { ImageFormat } from '../../wire/image-format.ts';
import { arrangePartitions } from '../../wire/layout.ts';
import { algorithmNamed, type Checksum, hashAlgorithms, parseChecksum } from '../checksum.ts';
import { checkConfigDrive } from '../config-drive.ts';
import { invalid } from '../errors.ts';
import type { InternalInfo } from '../internal-info.ts';
import { usesVolumes } from '../iscsi-volume.ts';
import { capability, type Node, wantedBootMode } from '../node.ts';
import type { ImageType } from '../prepared-image.ts';
import type { Settings } from '../settings/index.ts';
import { isGlanceImage, partOf, referenceProblem } from './references.ts';

export interface ImageWish {
  source: string;
  checksum: Checksum | { url: string; algorithm: Checksum['algorithm'] | null } | null;
  format: ImageFormat | null;
  /** Whether the machine should fetch it from its own server, where that is possible. */
  fromOrigin: boolean;
}

export interface DiskInstance {
  image: ImageWish;
  layout: WholeDiskInfo | PartitionInfo;
  bootMode: 'uefi' | 'bios';
}

type IsoChecksum = { checksum?: NonNullable<ImageWish['checksum']> };

export type RamdiskInstance = ({ iso: string } & IsoChecksum) | { kernel: string; ramdisk: string; parameters: string };

const ephemeralFormats = ['ext2', 'ext3', 'ext4', 'xfs', 'vfat'];
const isSet = (value: Json | undefined): value is Exclude<Json, null> =>
  value !== undefined && value !== null && value !== '';

const anyText = v.string('text');
const amount = integer(0, 999_999_999, 'a whole number, 0 or more');

/** Reads fields, and collects every problem instead of stopping at the first. */
function createReader(node: Node, settings?: Settings) {
  const info = node.instance_info;
  const problems: string[] = [];
  const note = (problem: string): null => {
    problems.push(problem);
    return null;
  };
  function attempt<T>(read: () => T): T | null {
    try {
      return read();
    } catch (error) {
      return note(messageOf(error));
    }
  }
  function given<T>(field: string, value: Json | undefined, kind: Kind<T>): T | null {
    return isSet(value) ? check(kind, value, ({ expected }) => note(`${field} must be ${expected}.`)) : null;
  }
  const text = (key: string): string | null => given(`instance_info.${key}`, info[key], anyText);
  const count = (key: string): number => given(`instance_info.${key}`, info[key], amount) ?? 0;
  const oneOf = <const T extends string>(field: string, value: Json | undefined, choices: readonly T[]): T | null =>
    given(field, value, oneOfAnyCase(choices, choices.join(' or ')));
  function url(key: string): string {
    const value = text(key) ?? '';
    const problem = value && referenceProblem(value, settings);
    if (!isSet(info[key])) note(`instance_info.${key} is missing.`);
    else if (problem) note(`instance_info.${key} must be ${problem}.`);
    return value;
  }
  return { node, info, problems, note, attempt, text, oneOf, count, url };
}
type Reader = ReturnType<typeof createReader>;

function readChecksum(reader: Reader, required: boolean): ImageWish['checksum'] {
  // Glance's hash holds. Nova's rebuild leaves the last image's in place.
  if (isGlanceImage(reader.info.boot_iso || reader.info.image_source)) return null;
  const named = reader.text('image_os_hash_algo');
  const algorithm = named
    ? (algorithmNamed(named) ??
      reader.note(`instance_info.image_os_hash_algo must be one of ${hashAlgorithms.join(', ')}.`))
    : null;
  const key = isSet(reader.info.image_os_hash_value) ? 'image_os_hash_value' : 'image_checksum';
  const given = reader.text(key);
  if (given === null) {
    if (!required || isSet(reader.info[key])) return null;
    return reader.note(
      'instance_info.image_checksum is missing: give it (or image_os_hash_algo and image_os_hash_value) as a value or as the URL of a checksum file.',
    );
  }
  if (/^(https?|file|swift):\/\//i.test(given)) return { url: reader.url(key), algorithm };
  if (given.includes('://'))
    return reader.note(`instance_info.${key} must be a URL that starts with http://, https://, file://, swift://.`);
  return reader.attempt(() => parseChecksum(given, `instance_info.${key}`, algorithm));
}

export function allowedChecksum(checksum: Checksum, settings: Settings): Checksum {
  if (checksum.algorithm !== 'md5' || settings['agent.allow_md5_checksum']) return checksum;
  throw new Error(
    'The image has an MD5 checksum, which the setting agent.allow_md5_checksum refuses. Give its SHA-256.',
  );
}

function readImage(reader: Reader, settings: Settings): ImageWish {
  const { node, info } = reader;
  const source = reader.url('image_source');
  const inGlance = isGlanceImage(source);
  const format = reader.oneOf('instance_info.image_disk_format', inGlance ? null : info.image_disk_format, [
    'raw',
    'qcow2',
    'iso',
  ]);
  const asked = info.image_download_source ?? node.driver_info.image_download_source;
  const from =
    reader.oneOf('image_download_source', asked, ['local', 'http', 'swift']) ?? settings['agent.image_download_source'];
  for (const key of ['image_http_proxy', 'image_https_proxy']) {
    const proxy = node.driver_info[key];
    if (isSet(proxy) && !(typeof proxy === 'string' && /^https?:\/\//i.test(proxy) && URL.canParse(proxy)))
      reader.note(`driver_info.${key} must be a URL such as http://proxy:3128.`);
  }
  reader.text('image_pull_secret');
  const checksum = readChecksum(reader, /^https?:/i.test(source));
  if (checksum && !('url' in checksum)) reader.attempt(() => allowedChecksum(checksum, settings));
  return {
    source,
    checksum,
    format: format === 'iso' ? 'raw' : format,
    fromOrigin: from === 'swift' || (from === 'http' && !inGlance),
  };
}

/** What a rebuild that keeps the ephemeral partition may not change. It is kept in `driver_internal_info.instance`. */
function savedLayout(layout: PartitionInfo, bootMode: string): JsonObject {
  const { root_mb, swap_mb, ephemeral_mb, disk_label } = layout;
  return { root_gb: root_mb / 1024, swap_mb, ephemeral_gb: ephemeral_mb / 1024, disk_label, boot_mode: bootMode };
}

/** What driver_internal_info keeps of a deploy. */
export function layoutRecord({ layout, bootMode }: DiskInstance): InternalInfo {
  const instance = layout.image_type === 'partition' ? savedLayout(layout, bootMode) : undefined;
  return { is_whole_disk_image: !instance, instance };
}

function checkLayoutUnchanged(reader: Reader, saved: JsonObject, wanted: JsonObject): void {
  const changes = Object.entries(wanted)
    .filter(
      ([key, value]) => isSet(saved[key]) && JSON.stringify(saved[key]).replaceAll('"', '') !== `${value as string}`,
    )
    .map(([key, value]) => `${key} was ${JSON.stringify(saved[key])} and is now ${JSON.stringify(value)}`);
  if (changes.length === 0) return;
  reader.note(
    `preserve_ephemeral needs the layout of the last deploy, but ${changes.join(', ')}. Restore it, or unset preserve_ephemeral and lose that data.`,
  );
}

function impliedType(node: Node): ImageType {
  const { image_source, kernel, ramdisk, swap_mb, ephemeral_gb, root_gb } = node.instance_info;
  if (!isGlanceImage(image_source)) return isSet(kernel) || isSet(ramdisk) ? 'partition' : 'whole-disk';
  // Until Glance is asked, assume the type that makes the request valid. Nova sends root_gb for both.
  const netboots = capability(node, 'boot_option')?.toLowerCase() === 'netboot';
  const mayPartition = Number(root_gb) > 0 && (netboots || isSet(kernel) || capability(node, 'disk_label'));
  return mayPartition || Number(swap_mb) > 0 || Number(ephemeral_gb) > 0 ? 'partition' : 'whole-disk';
}

const readImageType = ({ node, info, oneOf }: Reader): ImageType =>
  oneOf('instance_info.image_type', info.image_type, ['whole-disk', 'partition']) ?? impliedType(node);

/** The node with the type of image that its source named, unless the node names one itself. */
export const withImageType = (node: Node, image_type: ImageType | undefined): Node =>
  image_type && !isSet(node.instance_info.image_type)
    ? { ...node, instance_info: { ...node.instance_info, image_type } }
    : node;

export const isPartitionImage = (node: Node): boolean => readImageType(createReader(node)) === 'partition';

function readLayout(reader: Reader, bootMode: 'uefi' | 'bios', settings: Settings): DiskInstance['layout'] {
  const { node, info } = reader;
  const type = readImageType(reader);
  const swap_mb = reader.count('swap_mb');
  const ephemeral_mb = reader.count('ephemeral_gb') * 1024;
  const keep = reader.oneOf('instance_info.preserve_ephemeral', info.preserve_ephemeral, ['true', 'false']) === 'true';
  const saved = node.driver_internal_info.instance;
  if (type === 'whole-disk') {
    if (swap_mb > 0 || ephemeral_mb > 0)
      reader.note(
        'A whole-disk image has its own partitions: unset swap_mb and ephemeral_gb, or set image_type to partition.',
      );
    else if (keep && Number(saved?.ephemeral_gb) > 0)
      reader.note('A whole-disk image would overwrite the ephemeral partition that preserve_ephemeral is to keep.');
    return { image_type: type };
  }
  const root_mb = reader.count('root_gb') * 1024;
  if (root_mb === 0) reader.note('A partition image needs instance_info.root_gb, of 1 or more.');
  const format = info.ephemeral_format || settings['pxe.default_ephemeral_format'];
  const label = capability(node, 'disk_label')?.toLowerCase() ?? (bootMode === 'uefi' ? 'gpt' : 'msdos');
  const layout: PartitionInfo = {
    image_type: type,
    root_mb,
    swap_mb,
    ephemeral_mb,
    ephemeral_format:
      ephemeral_mb > 0 ? reader.oneOf('instance_info.ephemeral_format', format, ephemeralFormats) : null,
    preserve_ephemeral: keep && ephemeral_mb > 0,
    disk_label: label === 'msdos' ? 'msdos' : 'gpt',
    boot_option: 'local',
  };
  if (layout.preserve_ephemeral && node.driver_internal_info.is_whole_disk_image === true)
    reader.note(
      'The last deploy wrote a whole-disk image, so there is no ephemeral partition to keep. Unset preserve_ephemeral.',
    );
  if (keep && saved) checkLayoutUnchanged(reader, saved, savedLayout(layout, bootMode));
  reader.attempt(() => arrangePartitions({ ...layout, deploy_boot_mode: bootMode, configDriveBytes: 0 }));
  return layout;
}

function readDisk(reader: Reader, settings: Settings): DiskInstance {
  const bootMode = wantedBootMode(reader.node) ?? 'uefi';
  if (isSet(reader.info.boot_iso))
    reader.note('instance_info.boot_iso is for the deploy interface ramdisk. Unset it, or choose that interface.');
  return { image: readImage(reader, settings), layout: readLayout(reader, bootMode, settings), bootMode };
}

function readIsoChecksum(reader: Reader): IsoChecksum {
  const checksum = readChecksum(reader, false);
  return checksum ? { checksum } : {};
}

export const isoChecksumOf = (node: Node): IsoChecksum => readIsoChecksum(createReader(node));

function readRamdisk(reader: Reader): RamdiskInstance {
  const { info } = reader;
  if (isSet(info.boot_iso)) {
    if (isSet(info.image_source)) reader.note('Set instance_info.boot_iso or image_source, not both.');
    return { iso: reader.url('boot_iso'), ...readIsoChecksum(reader) };
  }
  if (!isSet(info.kernel) && !isSet(info.ramdisk)) {
    reader.note('The deploy interface ramdisk needs instance_info.boot_iso, or kernel and ramdisk.');
    return { iso: '' };
  }
  const parameters = reader.text('kernel_append_params') ?? reader.text('ramdisk_kernel_arguments') ?? '';
  if (/[^ -~]/.test(parameters) || parameters.length > 2000)
    reader.note('instance_info.kernel_append_params must be one line of at most 2000 ASCII characters.');
  return { kernel: reader.url('kernel'), ramdisk: reader.url('ramdisk'), parameters };
}

function checkCommon(reader: Reader): void {
  const { node, info } = reader;
  const bootOptions = node.deploy_interface === 'ramdisk' ? ['ramdisk', 'local'] : ['local', 'netboot'];
  const choices = {
    boot_mode: ['uefi', 'bios'],
    boot_option: bootOptions,
    disk_label: ['gpt', 'msdos'],
    secure_boot: ['true', 'false'],
  };
  for (const [name, values] of Object.entries(choices)) {
    reader.oneOf(`The capability ${name}`, capability(node, name), values);
  }
  reader.oneOf('instance_info.deploy_boot_mode', info.deploy_boot_mode, choices.boot_mode);
  reader.problems.push(
    ...checkHints(info.root_device, 'instance_info.root_device'),
    ...checkHints(node.properties.root_device, 'properties.root_device'),
  );
  reader.attempt(() => checkConfigDrive(info.configdrive === mask ? null : info.configdrive));
}

export const writesImage = (node: Node): boolean => ['direct', 'iscsi'].includes(node.deploy_interface);

/** Such a node boots from its volume: no image is written, and no agent is booted. */
export const expectsVolume = (node: Node): boolean =>
  writesImage(node) && usesVolumes(node) && !isSet(node.instance_info.image_source);

export function instanceUrl(node: Node, key: 'boot_iso' | 'kernel' | 'ramdisk'): string {
  const { image_source, [key]: own } = node.instance_info;
  if (key !== 'boot_iso' && !isSet(own) && writesImage(node) && isGlanceImage(image_source))
    return partOf(image_source, key);
  const reader = createReader(node);
  const url = reader.url(key);
  if (reader.problems.length > 0) throw invalid(`${reader.problems.join(' ')} The machine boots it from the network.`);
  return url;
}

/** Everything that is wrong with what the node asks of its deploy interface. It does no I/O. */
export function validateInstance(node: Node, settings: Settings): string[] {
  const reader = createReader(node, settings);
  checkCommon(reader);
  if (writesImage(node) && !expectsVolume(node)) readDisk(reader, settings);
  if (node.deploy_interface === 'ramdisk') readRamdisk(reader);
  return reader.problems;
}

function readOrThrow<T>(node: Node, read: (reader: Reader) => T, settings?: Settings): T {
  const reader = createReader(node, settings);
  checkCommon(reader);
  const result = read(reader);
  if (reader.problems.length > 0) throw new Error(reader.problems.join(' '));
  return result;
}

export function diskInstanceOf(node: Node, settings: Settings): DiskInstance {
  return readOrThrow(node, (reader) => readDisk(reader, settings), settings);
}

/** A first deploy has nothing to keep. An adopted host has no saved layout, so the agent checks the disk itself. */
export function keepsEphemeral(node: Node, settings: Settings, verb: string): boolean {
  if (!writesImage(node) || (verb !== 'rebuild' && !node.driver_internal_info.instance)) return false;
  const { layout } = readDisk(createReader(node), settings);
  return layout.image_type === 'partition' && layout.preserve_ephemeral;
}

export function ramdiskInstanceOf(node: Node): RamdiskInstance {
  return readOrThrow(node, readRamdisk);
}

export function proxiesOf({ driver_info }: Node): Proxies {
  const [http, https, noProxy] = ['image_http_proxy', 'image_https_proxy', 'image_no_proxy'].map((key) => {
    const value = driver_info[key];
    return typeof value === 'string' && value ? value : undefined;
  });
  return { http, https, noProxy };
}

/** If the field holds the mask, the drive came with the deploy request and is `stored`. */
export function chooseConfigDrive(node: Node, stored: Json | undefined): Json | undefined {
  const field = node.instance_info.configdrive;
  return (field === mask || !isSet(field) ? stored : field) || undefined;
}
