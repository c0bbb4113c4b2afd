// The commands that put an image on a disk. They are ironic-python-agent's; fields marked "ours" are additions.
import type { JsonObject } from '../base/json.ts';
import type { ImageFormat } from './image-format.ts';
import type { BootMode, DiskLabel } from './layout.ts';

export type HashAlgorithm = 'md5' | 'sha1' | 'sha224' | 'sha256' | 'sha384' | 'sha512';

export type WholeDiskInfo = { image_type: 'whole-disk' };

/** The image is one file system; the agent makes the partitions around it. */
export type PartitionInfo = {
  image_type: 'partition';
  root_mb: number;
  swap_mb: number;
  ephemeral_mb: number;
  ephemeral_format: string | null;
  /** The ephemeral partition must be where the plan puts it, and is neither wiped nor formatted. */
  preserve_ephemeral: boolean;
  disk_label: DiskLabel;
  boot_option: 'local';
};

/** The image's layout on the disk, whether the agent or a conductor writes it. */
export type ImageLayout = (WholeDiskInfo | PartitionInfo) & {
  node_uuid: string;
  deploy_boot_mode: BootMode;
  /** Ours. The bytes that the image takes up on a disk, when the service knows. */
  virtual_size: number | null;
};

/** The end is exclusive. */
export type Extent = { start: number; end: number };

/** Where a raw image of `size` bytes holds data; the rest is zeros. `sha256` is the hash of the joined extents. */
export type DataMap = { size: number; extents: Extent[]; sha256: string };

export type ImageInfo = ImageLayout & {
  /** Names the image in messages; it holds no secret. */
  id: string;
  urls: string[];
  /** What the content must be once unpacked. */
  disk_format: ImageFormat | null;
  stream_raw_images: boolean;
  /** The checksum of the bytes as they are downloaded. */
  os_hash_algo: HashAlgorithm;
  os_hash_value: string;
  proxies?: { http?: string; https?: string };
  no_proxy?: string;
  /** Ours. The hosts that the download may reach, redirects included. */
  allowed_hosts?: string[];
  denied_hosts?: string[];
  /** Ours. The URLs are the service's own. */
  from_service?: true;
  /** Ours. An agent that supports this downloads only the image's data, from this URL. */
  data_only?: DataMap & { url: string };
};

/**
 * The `args` of the deploy step `write_image`. `configdrive` is a URL whose body is the drive, gzipped and in base64.
 * Ours: with `?sector_size=4096` added, the drive has a file system that such a disk can mount.
 */
export type WriteImageArgs = { image_info: ImageInfo; configdrive: string | null };

/** The result of `standby.get_partition_uuids`. For a whole-disk image, `root uuid` is the disk's id. */
export type PartitionUuids = { 'root uuid'?: string | null; 'efi system partition uuid'?: string | null };

/** The params of `image.install_bootloader`. For a whole-disk image it only makes the UEFI boot entry. */
export type InstallBootloaderParams = {
  root_uuid: string | null;
  efi_system_part_uuid: string | null;
  target_boot_mode: BootMode;
};

/**
 * The params of `iscsi.start_iscsi_target`, which prepares the root disk as `write_image` would and exports it to the
 * address that the request came from. A second call replaces the target, and so cuts off the first caller.
 */
export type StartIscsiParams = {
  iqn: string;
  portal_port: number;
  wipe_disk_metadata: boolean;
  /** Ours, as are the fields below. */
  chap_username: string;
  chap_password: string;
  /** The node's fields that decide which disk is the root disk. */
  node: { uuid: string; properties: JsonObject; instance_info: JsonObject };
  image_info: ImageLayout;
  configdrive: string | null;
};

/**
 * The result of `iscsi.start_iscsi_target`. After the write, `iscsi.finish_iscsi_target` closes the target and finishes
 * the disk. After a failure, `iscsi.stop_iscsi_target` closes it and wipes the disk's start.
 */
export type IscsiTarget = {
  iscsi_target_iqn: string;
  /** Ours: a simulated machine listens on a port of its own. */
  portal_port: number;
  /** Ours: the bytes of LUN 1 where the image belongs. */
  region: { start: number; size: number };
};

export const iscsiLun = 1;
