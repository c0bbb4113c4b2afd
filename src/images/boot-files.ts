// The kernels, ramdisks and CDs that machines boot. A machine may ask long after its deploy, and at any conductor. It
// gets the checked copy if that is still cached, and otherwise the source's current file.
import { createHash, randomUUID } from 'node:crypto';
import { stat } from 'node:fs/promises';
import type { Images } from '../interfaces/images.ts';
import type { BootSource } from '../model/instance/boot-source.ts';
import type { Node } from '../model/node.ts';
import type { Access } from './access.ts';
import type { Cache } from './cache.ts';
import type { CachedImage } from './intake.ts';
import { type PrepareContext, type Prepared, prepareBootCd, prepareFile } from './prepare.ts';

/** A receipt is this stamp plus the cache key, so it stops matching when the node names another source. */
const stampOf = (source: BootSource): string =>
  `${createHash('sha256').update(JSON.stringify(source)).digest('hex').slice(0, 16)}:`;

async function obtain(source: BootSource, preparation: PrepareContext): Promise<Required<Prepared>> {
  const { image, file } = await ('file' in source
    ? prepareFile(source.file, preparation)
    : prepareBootCd(source, preparation));
  if (!file) throw new TypeError('A boot file was left at its origin.');
  return { image, file };
}

export function bootFiles(
  cache: Cache<CachedImage>,
  accessFor: (node: Node) => Promise<Access>,
): Pick<Images, 'prepareBootFile' | 'withBootFile'> {
  return {
    async prepareBootFile(node, source, signal, tell) {
      const { image, file } = await obtain(source, {
        access: await accessFor(node),
        cache,
        signal,
        tell,
        occasion: randomUUID(),
      });
      file.giveBack();
      return `${stampOf(source)}${image.key}`;
    },
    async withBootFile(node, name, source, signal, work) {
      const receipt = node.driver_internal_info.boot_files?.[name] ?? '';
      const stamp = stampOf(source);
      const checked = receipt.startsWith(stamp) ? await cache.find(receipt.slice(stamp.length)) : undefined;
      // All range requests for one CD, and a machine's repeated requests, must share one download.
      const occasion = receipt || node.uuid;
      const file = checked ?? (await obtain(source, { access: await accessFor(node), cache, signal, occasion })).file;
      try {
        return await work(file.path, { size: (await stat(file.path)).size, version: file.facts.checksum.value });
      } finally {
        file.giveBack();
      }
    },
  };
}
