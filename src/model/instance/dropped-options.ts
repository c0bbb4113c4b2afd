/**
 * Finds the parts of a node's instance_info that its kind of deploy cannot carry out.
 *
 * Guarantee: no such part is dropped silently. It is refused before the machine is touched, except that /v1 accepts
 * what Nova routinely sends, and notes it in history.
 */

import { distance } from 'fastest-levenshtein';
import type { Json } from '../../base/json.ts';
import { bootsFromNetwork } from '../network-boot.ts';
import { capability, type Node, parseCapabilities, wantedBootMode } from '../node.ts';
import { expectsVolume, isPartitionImage, writesImage } from './instance.ts';
import { isGlanceImage } from './references.ts';
import { wantedBootKind } from './tenant-boot.ts';

type Kind = 'whole-disk' | 'partition' | 'iso' | 'kernel' | 'volume' | 'custom';

const kindInWords: Readonly<Record<Kind, string>> = {
  'whole-disk': 'a whole-disk image',
  partition: 'a partition image',
  iso: 'the deploy interface ramdisk and a boot_iso',
  kernel: 'the deploy interface ramdisk and a kernel',
  volume: 'a boot from a volume',
  custom: "this node's deploy interface",
};

function kindOf(node: Node): Kind {
  if (node.deploy_interface === 'ramdisk') return node.instance_info.boot_iso ? 'iso' : 'kernel';
  if (expectsVolume(node)) return 'volume';
  if (!writesImage(node)) return 'custom';
  return isPartitionImage(node) ? 'partition' : 'whole-disk';
}

/** Nova sends "0" and "False" for what it doesn't want. */
const isRequested = (value: Json | undefined): boolean =>
  value != null && !/^"?(0|false|\{\}|)"?$/i.test(JSON.stringify(value));

function unusedFields(node: Node, keys: readonly string[]): string[] {
  return keys
    .filter((key) => isRequested(node.instance_info[key]))
    .map((key) => {
      const name = key === 'configdrive' ? 'A config drive (SSH keys, user data)' : `instance_info.${key}`;
      return `${name} cannot be used with ${kindInWords[kindOf(node)]}.`;
    });
}

const checksums = ['image_checksum', 'image_os_hash_value'];
const diskFields = ['root_device', 'swap_mb', 'ephemeral_gb', 'preserve_ephemeral'];

const refusedFields: Partial<Record<Kind, readonly string[]>> = {
  iso: ['configdrive'],
  kernel: ['configdrive', ...checksums],
  volume: checksums,
};

const leftOutFields: Partial<Record<Kind, readonly string[]>> = {
  'whole-disk': ['kernel', 'ramdisk', 'kernel_append_params', 'preserve_ephemeral'],
  iso: ['kernel', 'ramdisk', 'kernel_append_params', ...diskFields],
  kernel: ['image_source', ...diskFields],
  volume: ['configdrive', 'boot_iso', 'kernel_append_params', ...diskFields],
};

const knownFields = [
  'image_source',
  'image_type',
  'image_disk_format',
  'image_download_source',
  'image_os_hash_algo',
  'boot_iso',
  'kernel_append_params',
  'root_gb',
  'ephemeral_format',
  'capabilities',
  'configdrive',
  ...checksums,
  ...diskFields,
];
const knownCapabilities = ['boot_mode', 'boot_option', 'disk_label', 'secure_boot'];

/** Unknown names are the user's own, and are kept. One close to ours, such as `root_devise`, is probably a typo. */
function misspelt(what: string, given: readonly string[], known: readonly string[]): string[] {
  return given
    .filter((name) => !known.includes(name) && name.length < 30)
    .flatMap((name) => {
      const meant = known.find((each) => !given.includes(each) && distance(name.toLowerCase(), each) <= 2);
      return meant ? `${what}${name} is not known, and may be a typo for ${meant}.` : [];
    });
}

export const cannotSetSecureBoot = "The capability secure_boot is true, but this node's BMC cannot set Secure Boot.";

const tenantsCapability = (node: Node, name: string): string | undefined =>
  parseCapabilities(node.instance_info.capabilities).get(name)?.toLowerCase();

/** In `properties`, the capability may only describe the machine, as it does for Nova's scheduler. */
export const tenantAsksSecureBoot = (node: Node): boolean => tenantsCapability(node, 'secure_boot') === 'true';

export const wantsSecureBoot = (node: Node): boolean => capability(node, 'secure_boot')?.toLowerCase() === 'true';

function secureBootProblems(node: Node): string[] {
  if (!wantsSecureBoot(node)) return [];
  if (['ipmitool', 'noop'].includes(node.management_interface)) return [cannotSetSecureBoot];
  if (wantedBootMode(node) === 'bios') return ['The capability secure_boot needs the capability boot_mode uefi.'];
  return kindOf(node) === 'kernel' && !bootsFromNetwork(node)
    ? ['The CD that is made of a kernel and ramdisk is unsigned, so it cannot boot with the capability secure_boot.']
    : [];
}

export const withFix = (problems: readonly string[]): string =>
  `${problems.join(' ')} Leave ${problems.length > 1 ? 'them' : 'it'} out of this deploy.`;

/** These stop a deploy, whoever asks for it. */
export function refusedOptions(node: Node): string[] {
  return [
    ...unusedFields(node, refusedFields[kindOf(node)] ?? []),
    ...(tenantAsksSecureBoot(node) ? secureBootProblems(node) : []),
  ];
}

/** These stop our own commands and declared hosts. On /v1 the deploy goes on, and history says what was left out. */
export function leftOutOptions(node: Node): string[] {
  const kind = kindOf(node);
  if (kind === 'custom') return [];
  const { instance_info: info } = node;
  const unusedCapabilities = {
    'boot_option netboot': kind === 'whole-disk' && tenantsCapability(node, 'boot_option') === 'netboot',
    disk_label: kind !== 'partition' && tenantsCapability(node, 'disk_label') !== undefined,
    trusted_boot: tenantsCapability(node, 'trusted_boot') === 'true',
  };
  const inPartitionImage = {
    'instance_info.kernel_append_params needs the capability boot_option netboot.':
      isRequested(info.kernel_append_params) && wantedBootKind(node) === 'disk',
    'instance_info.preserve_ephemeral keeps nothing without ephemeral_gb.':
      isRequested(info.preserve_ephemeral) && !isRequested(info.ephemeral_gb),
  };
  const trueKeys = (cases: Record<string, boolean>): string[] => Object.keys(cases).filter((key) => cases[key]);
  return [
    ...unusedFields(node, leftOutFields[kind] ?? []),
    ...(isGlanceImage(info.boot_iso || info.image_source) ? [...checksums, 'image_disk_format'] : [])
      .filter((key) => isRequested(info[key]))
      .map((key) => `instance_info.${key} cannot be used with an image in Glance, which has its own.`),
    ...trueKeys(unusedCapabilities).map((name) => `The capability ${name} cannot be used with ${kindInWords[kind]}.`),
    ...(kind === 'partition' ? trueKeys(inPartitionImage) : []),
    ...(tenantAsksSecureBoot(node) ? [] : secureBootProblems(node)),
    ...misspelt(
      'instance_info.',
      Object.keys(info).filter((key) => isRequested(info[key])),
      knownFields,
    ),
    ...misspelt('The capability ', [...parseCapabilities(info.capabilities).keys()], knownCapabilities),
  ];
}
