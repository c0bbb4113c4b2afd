// What a deployed machine boots. It is derived from the node's records alone, so it also works for a node that was
// adopted, imported or deployed by another conductor.
import { invalid } from '../errors.ts';
import { hasBootVolume, type NodeVolumes, type VolumeBoot, volumeBootOf } from '../iscsi-volume.ts';
import { bootsFromNetwork, checkKernelWords, grubBootInterfaces, kernelWordsOf } from '../network-boot.ts';
import { capability, type Node } from '../node.ts';
import type { Settings } from '../settings/index.ts';
import type { BootFiles } from './boot-source.ts';
import {
  expectsVolume,
  instanceUrl,
  isoChecksumOf,
  isPartitionImage,
  ramdiskInstanceOf,
  writesImage,
} from './instance.ts';

/** `disk` covers everything that needs no boot script, including a virtual CD. */
export type TenantBoot =
  { kind: 'disk' } | { kind: 'kernel'; line: string } | { kind: 'iso' } | ({ kind: 'volume' } & VolumeBoot);

export type BootKind = TenantBoot['kind'];

/** What a deploy would set up now. */
export function wantedBootKind(node: Node): BootKind {
  if (expectsVolume(node)) return 'volume';
  if (node.deploy_interface === 'ramdisk') {
    if (!bootsFromNetwork(node)) return 'disk';
    return node.instance_info.boot_iso ? 'iso' : 'kernel';
  }
  const asked = capability(node, 'boot_option')?.toLowerCase() === 'netboot';
  return asked && writesImage(node) && isPartitionImage(node) ? 'kernel' : 'disk';
}

/**
 * What a running tenant boots. A deploy or adoption records it, so that edits for a rebuild don't take effect early.
 */
export function runningBootKind(node: Node, volumes: NodeVolumes): BootKind {
  const recorded = node.driver_internal_info.boots_from;
  const kind = recorded ?? wantedBootKind(node);
  return !recorded && kind === 'volume' && !hasBootVolume(volumes) ? 'disk' : kind;
}

/** The tenant's files that the machine fetches from the service. */
export function tenantFilesOf(node: Node, kind: BootKind): BootFiles {
  if (kind === 'iso') return { 'instance.iso': { iso: instanceUrl(node, 'boot_iso'), ...isoChecksumOf(node) } };
  if (kind !== 'kernel') return {};
  return {
    'instance.kernel': { file: instanceUrl(node, 'kernel') },
    'instance.initramfs': { file: instanceUrl(node, 'ramdisk') },
  };
}

function tenantWordsOf(node: Node, settings: Settings): string {
  const field = 'instance_info.kernel_append_params';
  if (node.deploy_interface === 'ramdisk') {
    const instance = ramdiskInstanceOf(node);
    return checkKernelWords('parameters' in instance ? instance.parameters : '', field);
  }
  const [own, common] = [node.instance_info.kernel_append_params, kernelWordsOf(node, settings)];
  return checkKernelWords(typeof own === 'string' ? own.replaceAll('%default%', () => common) : (own ?? common), field);
}

function kernelLineOf(node: Node, settings: Settings): string {
  const words = tenantWordsOf(node, settings);
  if (node.deploy_interface === 'ramdisk' || /(^| )"?root=/.test(words)) return words;
  const uuid = node.driver_internal_info.root_uuid_or_disk_id;
  if (typeof uuid === 'string' && /^[\w-]+$/.test(uuid)) return `root=UUID=${uuid} ro ${words}`.trim();
  throw invalid(
    "boot_option netboot needs the root file system's UUID, which is not known. " +
      'Name it in instance_info.kernel_append_params, as root=UUID=…',
  );
}

const purposes = {
  kernel: 'boot_option netboot',
  iso: 'Booting instance_info.boot_iso from the network',
  volume: 'Booting from a volume (storage_interface cinder or external, and no instance_info.image_source)',
};

/** Refuses what can be known to fail before any disk is written. */
export function checkTenantBoot(node: Node, kind: BootKind, settings: Settings): void {
  if (kind === 'disk') return;
  const fitting = ['ipxe', 'http-ipxe', ...(kind === 'kernel' ? grubBootInterfaces : [])];
  if (!fitting.includes(node.boot_interface))
    throw invalid(`${purposes[kind]} needs the boot_interface ${fitting.join(' or ')}.`);
  if (capability(node, 'secure_boot')?.toLowerCase() === 'true')
    throw invalid('The loaders for network boot are unsigned, so the capability secure_boot cannot be true.');
  tenantFilesOf(node, kind);
  if (kind === 'kernel') tenantWordsOf(node, settings);
}

export function tenantBootOf(node: Node, kind: BootKind, volumes: NodeVolumes, settings: Settings): TenantBoot {
  checkTenantBoot(node, kind, settings);
  if (kind === 'volume') return { kind, ...volumeBootOf(volumes) };
  return kind === 'kernel' ? { kind, line: kernelLineOf(node, settings) } : { kind };
}
