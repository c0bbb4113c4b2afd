import type { Json } from '../base/json.ts';
import type { ImageCacheView } from '../model/cached-image.ts';
import type { Checksum } from '../model/checksum.ts';
import type { BootSource } from '../model/instance/boot-source.ts';
import type { Node } from '../model/node.ts';
import type { ImageType, PreparedImage } from '../model/prepared-image.ts';
import type { LocalFile } from './firmware.ts';

/** Receives progress messages from a long call. */
export type ReportActivity = (activity: string) => void;

export type FileWork<T> = (path: string, file: { size: number; version: string }) => Promise<T>;

export interface IscsiDestination {
  host: string;
  port: number;
  iqn: string;
  lun: number;
  user: string;
  password: string;
  region: { start: number; size: number };
}

/** The names under which a machine gets the files of a deploy. */
export const imageFiles = {
  disk: 'image',
  diskData: 'image-data',
  cd: 'instance.iso',
  configDrive: 'configdrive',
} as const;

/** How images are kept. Any conductor can serve an image that another has prepared. */
export interface ImageCache {
  /**
   * Checks the node's disk image, or its CD for the deploy interface `ramdisk`, and keeps it in the cache until
   * release(). A TransientError means that images in use fill the cache.
   */
  prepare(node: Node, signal: AbortSignal, tell?: ReportActivity): Promise<PreparedImage>;
  release(node: Node): void;
  /** What this conductor's cache holds. */
  cached(): Promise<Omit<ImageCacheView, 'conductor'>>;
  /** Runs `work` on the cached file, fetching it first if this conductor lacks it. */
  withFile<T>(node: Node, image: PreparedImage, signal: AbortSignal, work: FileWork<T>): Promise<T>;
  /**
   * Puts the file in the cache. Store the returned receipt in `driver_internal_info.boot_files`, under the file's name.
   */
  prepareBootFile(node: Node, source: BootSource, signal: AbortSignal, tell?: ReportActivity): Promise<string>;
  /** Runs `work` on the copy that the node has a receipt for, or else on what the source has now. */
  withBootFile<T>(node: Node, name: string, source: BootSource, signal: AbortSignal, work: FileWork<T>): Promise<T>;
}

/** Where files come from, for those that are not kept. */
export interface ImageSources {
  /** What the source of the node's disk image says it is. Undefined if that source keeps no such record. */
  imageTypeOf(node: Node, signal: AbortSignal): Promise<ImageType | undefined>;
  /** Where the machine fetches an image that prepare() left out of the cache. The URL may hold a secret. */
  originOf(node: Node, signal: AbortSignal): Promise<{ url: string; trusted: boolean }>;
  /** Downloads a file that is needed once, such as firmware, and runs `work` on it. */
  withDownload<T>(
    node: Node,
    source: { url: string; checksum: Checksum | null; fromTenant?: true },
    signal: AbortSignal,
    work: (file: LocalFile) => Promise<T>,
  ): Promise<T>;
  /** For a tenant's URLs that a BMC or a machine will fetch. Refuses one that leads to loopback, a BMC or the service. */
  checkTenantUrls(node: Node, urls: readonly string[], signal: AbortSignal): Promise<void>;
  /** Builds or fetches a config drive, and returns what a deploy must know about it. */
  examineConfigDrive(node: Node, value: Json, signal: AbortSignal): Promise<{ size: number; labelled: boolean }>;
  /** The drive for a disk with that sector size, gzipped and in base64. */
  encodeConfigDrive(node: Node, value: Json, sectorSize: number, signal: AbortSignal): Promise<string>;
}

/** How a kept image gets to its machine. */
export interface ImageDelivery {
  /** Runs `send` once a stream is free (images.max_streams). `changed` is called when a wait begins and ends. */
  inStreamTurn(node: Node, send: () => Promise<void>, signal: AbortSignal, changed: () => void): Promise<void>;
  /** Whether the node's machine waits for such a turn at this conductor. */
  waitsForStream(node: Node): boolean;
  /** `connect` is called only when this write's turn comes, so that no target stays open while it waits. */
  writeOverIscsi(
    node: Node,
    image: PreparedImage,
    connect: () => Promise<IscsiDestination>,
    signal: AbortSignal,
    tell: ReportActivity,
  ): Promise<void>;
}

export type Images = ImageSources & ImageCache & ImageDelivery;
