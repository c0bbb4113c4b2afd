// How images are kept: disk images while their deploy runs, and the kernels, ramdisks and CDs that machines boot. A
// machine may ask at any conductor. It gets the checked copy if that is cached there, and else the source's file.
import { createHash, randomUUID } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { steadyNow, timestamp, toWallTime } from '../../base/clock.ts';
import type { FileWork, ImageCache } from '../../interfaces/images.ts';
import type { BootSource } from '../../model/instance/boot-source.ts';
import type { Node } from '../../model/node.ts';
import type { Access } from '../sources/access.ts';
import type { BorrowedFile, Cache } from './cache.ts';
import type { CachedImage } from './intake.ts';
import { prepareBootSource, prepareInstance } from './prepare.ts';

/** A hold expires because another conductor may finish the deploy, and then release() is never called here. */
const longestHoldMs = 1_800_000;

/** A receipt is this stamp plus the cache key, so it stops matching when the node names another source. */
const stampOf = (source: BootSource): string =>
  `${createHash('sha256').update(JSON.stringify(source)).digest('hex').slice(0, 16)}:`;

async function workOn<T>(file: BorrowedFile<CachedImage>, work: FileWork<T>): Promise<T> {
  try {
    return await work(file.path, { size: (await stat(file.path)).size, version: file.facts.checksum.value });
  } finally {
    file.giveBack();
  }
}

export function keepImages(
  cache: Cache<CachedImage>,
  accessFor: (node: Node) => Promise<Access>,
): ImageCache & { sweep(): Promise<void> } {
  const holds = new Map<string, { file: BorrowedFile<CachedImage>; since: number }>();
  const context = async (node: Node, signal: AbortSignal, occasion: string = randomUUID()) => ({
    access: await accessFor(node),
    cache,
    signal,
    occasion,
  });

  function release({ uuid }: Pick<Node, 'uuid'>): void {
    holds.get(uuid)?.file.giveBack();
    holds.delete(uuid);
  }

  return {
    release,
    async prepare(node, signal, tell) {
      release(node);
      const { image, file } = await prepareInstance({ ...(await context(node, signal)), tell });
      release(node);
      if (file) holds.set(node.uuid, { file, since: steadyNow() });
      return image;
    },
    async withFile(node, image, signal, work) {
      const found = image.key === null ? undefined : await cache.find(image.key);
      if (found) return workOn(found, work);
      // A BMC asks for its CD in hundreds of ranges, which must share one download.
      const { image: now, file } = await prepareInstance(await context(node, signal, image.key ?? ''));
      if (file && (now.key === image.key || now.checksum.value === image.checksum.value)) return workOn(file, work);
      file?.giveBack();
      throw new Error('The image has changed at its source since this deploy checked it. Deploy again.');
    },
    async prepareBootFile(node, source, signal, tell) {
      const { image, file } = await prepareBootSource(source, { ...(await context(node, signal)), tell });
      file.giveBack();
      return `${stampOf(source)}${image.key}`;
    },
    async withBootFile(node, name, source, signal, work) {
      const receipt = node.driver_internal_info.boot_files?.[name] ?? '';
      const stamp = stampOf(source);
      const checked = receipt.startsWith(stamp) ? await cache.find(receipt.slice(stamp.length)) : undefined;
      if (checked) return workOn(checked, work);
      // All range requests for one CD, and a machine's repeated requests, must share one download.
      return workOn((await prepareBootSource(source, await context(node, signal, receipt || node.uuid))).file, work);
    },
    async cached() {
      const entries = (await cache.list()).sort((a, b) => b.usedAt - a.usedAt);
      const images = entries.map(({ key, name, facts, bytes, usedAt, borrowers }) => ({
        key,
        name,
        format: facts.format,
        checksum: `${facts.checksum.algorithm}:${facts.checksum.value}`,
        size: bytes,
        virtual_size: facts.virtualSize,
        used_at: timestamp(toWallTime(usedAt)),
        in_use: borrowers > 0,
      }));
      return { limit: cache.limit, images };
    },
    sweep() {
      for (const [uuid, { since }] of holds) if (steadyNow() - since > longestHoldMs) release({ uuid });
      return cache.sweep();
    },
  };
}
