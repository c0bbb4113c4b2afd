import { type BigIntStats, constants } from 'node:fs';
import { open, realpath, stat } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { showUrl } from '../../base/download.ts';
import { codeOf } from '../../base/text.ts';
import type { FileSource } from './source.ts';

const isInside = (path: string, folders: readonly string[]): boolean =>
  folders.some((folder) => path.startsWith(join(folder, sep)));

const versionOf = ({ dev, ino, size, mtimeNs, ctimeNs }: BigIntStats): string =>
  [dev, ino, size, mtimeNs, ctimeNs].join(' ');

/** Accepts only a regular file inside the allowed folders, before any read. Errors reveal nothing about other paths. */
export async function fileSource(address: string, allowedFolders: readonly string[]): Promise<FileSource> {
  const name = showUrl(address);
  const url = new URL(address);
  if (url.host || /%2f|%00/i.test(url.pathname)) throw new Error(`${name} must have the form file:///absolute/path.`);
  const given = fileURLToPath(url);
  const named = allowedFolders.map((folder) => resolve(folder));
  const real = await Promise.all(named.map((folder) => realpath(folder).catch(() => folder)));
  const outside = new Error(
    `${name} lies outside the folders in the setting conductor.file_url_allowed_paths (${named.join(', ') || 'none'}), or is a link that leaves them.`,
  );
  const unreadable = (error: unknown): never => {
    throw new Error(`${name} ${codeOf(error) === 'ENOENT' ? 'does not exist' : `cannot be read (${codeOf(error)})`}.`);
  };
  if (!isInside(given, [...named, ...real])) throw outside;
  const path = await realpath(given).catch(unreadable);
  if (!isInside(path, real)) throw outside;
  const stats = await stat(path, { bigint: true }).catch(unreadable);
  if (!stats.isFile()) throw new Error(`${name} is not a regular file. Devices, pipes and folders are never read.`);
  return {
    name,
    path: given,
    identity: [path],
    version: async () => versionOf(stats),
    async open(signal) {
      const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK).catch(unreadable);
      const checkUnchanged = async (): Promise<void> => {
        if (versionOf(await stat(path, { bigint: true })) !== versionOf(stats))
          throw new Error(`${name} changed while it was being read. Try again.`);
      };
      async function* chunks(): AsyncIterable<Buffer> {
        // What was opened must be the very file that was checked.
        if ((await file.stat({ bigint: true })).ino !== stats.ino) throw outside;
        yield* file.createReadStream({ highWaterMark: 2 ** 20, autoClose: false, signal });
        await checkUnchanged();
      }
      return { size: Number(stats.size), chunks: chunks(), close: () => void file.close().catch(() => {}) };
    },
  };
}
