// Finds the images that a node's instance_info names, and either caches them or checks them at their origin.

import { createHash } from 'node:crypto';
import { decodeText } from '../../base/decode-text.ts';
import { peek, sniffPacking, unpack } from '../../base/unpack.ts';
import type { ReportActivity } from '../../interfaces/images.ts';
import { type Checksum, findChecksum } from '../../model/checksum.ts';
import type { BootSource } from '../../model/instance/boot-source.ts';
import { allowedChecksum, diskInstanceOf, type ImageWish, ramdiskInstanceOf } from '../../model/instance/instance.ts';
import type { PreparedImage } from '../../model/prepared-image.ts';
import { imageHeadBytes, inspectImage, parseQcow2Header } from '../../wire/image-format.ts';
import type { Access } from '../sources/access.ts';
import { findSource, readSource } from '../sources/index.ts';
import type { FileSource, Origin } from '../sources/source.ts';
import { buildBootCd } from './boot-cd.ts';
import type { BorrowedFile, Cache, Make } from './cache.ts';
import { contentHeadBytes, contentOf, refuseCutOff } from './content.ts';
import { type CachedImage, downloadFile, downloadImage } from './intake.ts';

export interface PrepareContext {
  access: Access;
  cache: Cache<CachedImage>;
  signal: AbortSignal;
  /** Used as the version of a file whose source can't tell whether it has changed. */
  occasion: string;
  tell?: ReportActivity;
}

/** `file` is missing when the machine fetches the image from its origin. */
export type Prepared = { image: PreparedImage; file?: BorrowedFile<CachedImage> };

async function cached(
  { cache, signal, tell }: PrepareContext,
  recipe: unknown[],
  name: string,
  make: Make<CachedImage>,
): Promise<Required<Prepared>> {
  const key = createHash('sha256').update(JSON.stringify(recipe)).digest('hex');
  const file = await cache.obtain(key, name, make, signal, tell);
  return { image: { key, ...file.facts }, file };
}

const versionOf = async (source: FileSource, { signal, occasion }: PrepareContext): Promise<string> =>
  (await source.version(signal)) ?? occasion;

async function checksumOf(
  { checksum }: ImageWish,
  source: FileSource,
  { access, signal }: PrepareContext,
): Promise<Checksum | null> {
  if (checksum === null || !('url' in checksum)) return checksum && allowedChecksum(checksum, access.settings);
  const file = await findSource(checksum.url, access, signal);
  const text = await readSource(
    file,
    2 ** 20,
    `The checksum file ${file.name} is larger than 1 MiB. Check its URL.`,
    signal,
  );
  return allowedChecksum(
    findChecksum(decodeText(text, { onlyAsciiMatters: true }), source.path, checksum.algorithm),
    access.settings,
  );
}

/** Reads only the image's start. Undefined for an image that the agent can't take as it is. */
async function checkAtOrigin(
  origin: Origin,
  declared: ImageWish['format'],
  signal: AbortSignal,
): Promise<Omit<CachedImage, 'checksum'> | undefined> {
  const opened = await origin.open(signal);
  try {
    const sent = await peek(opened.chunks, imageHeadBytes);
    // No ramdisk has bzip2.
    if (sniffPacking(sent.head) === 'bzip2') return undefined;
    const { head, chunks } = await peek(unpack(sent.chunks, signal), contentHeadBytes);
    // Leaving the loop stops the unpacker.
    for await (const _ of chunks) break;
    const { format, virtualSize } = inspectImage(head, declared);
    if (format === 'qcow2' && !parseQcow2Header(head).streamable) return undefined;
    const content = format === 'raw' ? await contentOf(head) : undefined;
    return { format, content, virtualSize: virtualSize ?? (sniffPacking(sent.head) ? null : opened.size) };
  } finally {
    opened.close();
  }
}

async function prepareImage(wish: ImageWish, preparation: PrepareContext): Promise<Prepared> {
  const { access, cache, signal } = preparation;
  const source = await findSource(wish.source, access, signal);
  const checksum = await checksumOf(wish, source, preparation);
  const checksums = [source.digest, checksum].filter((each) => each != null);
  const declared = wish.format ?? source.format ?? null;
  if (wish.fromOrigin && source.origin && checksums[0]) {
    const facts = await checkAtOrigin(source.origin, declared, signal);
    if (facts) refuseCutOff(facts);
    if (facts) return { image: { key: null, checksum: checksums[0], ...facts } };
  }
  // A checksum identifies the content, so the source need not be asked for a version.
  const version = checksums.length > 0 ? checksums : await versionOf(source, preparation);
  const recipe = { checksums, declared, forceRaw: access.settings.force_raw_images, room: cache.limit };
  return cached(
    preparation,
    ['image', source.identity, version, recipe.declared, recipe.forceRaw],
    source.name,
    (cacheJob) => downloadImage(source, recipe, cacheJob),
  );
}

async function prepareFile(address: string, preparation: PrepareContext): Promise<Required<Prepared>> {
  const source = await findSource(address, preparation.access, preparation.signal);
  const version = await versionOf(source, preparation);
  return cached(preparation, ['file', source.identity, version], source.name, (cacheJob) =>
    downloadFile(source, cacheJob),
  );
}

export async function prepareBootSource(
  instance: BootSource,
  preparation: PrepareContext,
): Promise<Required<Prepared>> {
  if ('file' in instance) return prepareFile(instance.file, preparation);
  if ('iso' in instance) {
    const { iso: source, checksum = null } = instance;
    // Only `fromOrigin` leaves an image out of the cache.
    return prepareImage({ source, checksum, format: 'raw', fromOrigin: false }, preparation) as Promise<
      Required<Prepared>
    >;
  }
  const kernel = await prepareFile(instance.kernel, preparation);
  let ramdisk: Required<Prepared> | undefined;
  try {
    ramdisk = await prepareFile(instance.ramdisk, preparation);
    const parts = { ...instance, kernel: kernel.file.path, ramdisk: ramdisk.file.path };
    const recipe = ['cd', kernel.image.checksum, ramdisk.image.checksum, instance.parameters, instance.forAgent];
    return await cached(preparation, recipe, 'The CD with the kernel and ramdisk', (cacheJob) =>
      buildBootCd(parts, cacheJob),
    );
  } finally {
    kernel.file.giveBack();
    ramdisk?.file.giveBack();
  }
}

export function prepareInstance(preparation: PrepareContext): Promise<Prepared> {
  const { node, settings } = preparation.access;
  if (node.deploy_interface === 'ramdisk') return prepareBootSource(ramdiskInstanceOf(node), preparation);
  const { image } = diskInstanceOf(node, settings);
  return prepareImage({ ...image, fromOrigin: image.fromOrigin && node.deploy_interface === 'direct' }, preparation);
}
