// Brings a source into the cache: download, verify, unpack, inspect, convert.
//
// Guarantee: no program sees the content before its checksum is verified, and qemu-img sees it only after its header
// has been checked.

import { createReadStream } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { realInterval } from '../../base/clock.ts';
import { ProgramFailed, run } from '../../base/spawn.ts';
import { codeOf } from '../../base/text.ts';
import { type Chunks, peek, sniffPacking, unpack } from '../../base/unpack.ts';
import type { Checksum } from '../../model/checksum.ts';
import type { PreparedImage } from '../../model/prepared-image.ts';
import { imageHeadBytes, inspectImage, parseQcow2Header } from '../../wire/image-format.ts';
import type { FileSource } from '../sources/source.ts';
import type { CacheJob } from './cache.ts';
import { contentHeadBytes, contentOf } from './content.ts';
import { mapData } from './data-map.ts';
import { hashFile } from './hash-file.ts';

export type CachedImage = Omit<PreparedImage, 'key'>;
type Made = { path: string; facts: CachedImage };

const blockBytes = 2 ** 20;
const zeros = Buffer.alloc(blockBytes);

/**
 * Writes a stream to a sparse file in large blocks, and returns its length. `held` is the size of the job's earlier
 * files. Cache space is reserved only for data that has arrived, so a source can't take space by claiming a size.
 */
async function store(chunks: Chunks, path: string, cacheJob: CacheJob, held = 0): Promise<number> {
  const file = await open(path, 'wx', 0o600);
  const block = Buffer.allocUnsafe(blockBytes);
  let length = 0;
  let filled = 0;
  let taken = held;
  async function flush(): Promise<void> {
    cacheJob.checkFit(held + length + filled);
    const isHole = block.compare(zeros, 0, filled, 0, filled) === 0;
    if (!isHole) await cacheJob.reserve((taken += filled));
    for (let done = isHole ? filled : 0; done < filled; ) {
      done += (await file.write(block, done, filled - done, length + done)).bytesWritten;
    }
    length += filled;
    filled = 0;
  }
  try {
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length; ) {
        const copied = chunk.copy(block, filled, at);
        at += copied;
        filled += copied;
        if (filled === blockBytes) await flush();
      }
    }
    await flush();
    await file.truncate(length);
    return length;
  } finally {
    await file.close();
  }
}

/** Passes a stream on once `checkHead` has accepted its start. */
async function* withCheckedHead(chunks: Chunks, checkHead: (head: Buffer) => void): Chunks {
  const peeked = await peek(chunks, imageHeadBytes);
  for await (const chunk of peeked.chunks) {
    if (chunk === peeked.head) checkHead(chunk);
    yield chunk;
  }
}

async function headOf(path: string): Promise<Buffer> {
  return Buffer.concat(await createReadStream(path, { end: contentHeadBytes - 1 }).toArray());
}

const slow = { lapMs: 2000, bytesPerLap: 512 * 1024 };

async function download(
  source: FileSource,
  checksums: readonly Checksum[],
  cacheJob: CacheJob,
  checkHead: (head: Buffer) => void,
) {
  const { signal } = cacheJob;
  const path = join(cacheJob.folder, 'download');
  let inLap = 0;
  const laps = realInterval(() => {
    if (inLap < slow.bytesPerLap) cacheJob.stepAside();
    inLap = 0;
  }, slow.lapMs);
  async function* counted(chunks: Chunks): Chunks {
    for await (const chunk of chunks) {
      inLap += chunk.length;
      yield chunk;
    }
  }
  let opened: Awaited<ReturnType<FileSource['open']>> | undefined;
  let length: number;
  try {
    opened = await source.open(signal);
    cacheJob.checkFit(opened.size ?? 0);
    length = await store(withCheckedHead(counted(opened.chunks), checkHead), path, cacheJob);
  } finally {
    clearInterval(laps);
    opened?.close();
  }
  for (const { algorithm, value } of checksums) {
    const found = await hashFile(path, algorithm, signal);
    if (found.value !== value) {
      throw new Error(
        `The ${algorithm} checksum of ${source.name} is ${found.value}, but ${value} was expected. Correct the checksum, or replace the image.`,
      );
    }
  }
  return { path, length, checksum: checksums[0] };
}

const strongHash = (path: string, { signal }: CacheJob): Promise<Checksum> => hashFile(path, 'sha256', signal);

/** Downloads a file without inspecting or converting it. */
export async function downloadFile(source: FileSource, cacheJob: CacheJob): Promise<Made> {
  const { path, length, checksum } = await download(source, source.digest ? [source.digest] : [], cacheJob, (head) => {
    if (head.length === 0) throw new Error(`${source.name} is empty.`);
  });
  return {
    path,
    facts: { format: 'raw', virtualSize: length, checksum: checksum ?? (await strongHash(path, cacheJob)) },
  };
}

/** False when qemu-img is not installed. */
async function convertToRaw(from: { path: string; length: number }, to: string, cacheJob: CacheJob): Promise<boolean> {
  const { signal } = cacheJob;
  try {
    // Measure a qcow2 copy, which gives the size of the data. The virtual size is only what the header claims.
    const measured = await run('qemu-img', ['measure', '--output=json', '-f', 'qcow2', '-O', 'qcow2', from.path], {
      signal,
    });
    await cacheJob.reserve(from.length + (JSON.parse(measured.stdout) as { required: number }).required);
    await run('qemu-img', ['convert', '-f', 'qcow2', '-O', 'raw', from.path, to], { signal });
    return true;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return false;
    if (!(error instanceof ProgramFailed)) throw error;
    // qemu-img's own message is not passed on, since it may quote the image.
    if (/No space left|quota exceeded/.test(error.result.stderr)) throw Object.assign(error, { code: 'ENOSPC' });
    throw new Error('The qcow2 image is damaged: qemu-img cannot read it. "qemu-img check" on the file tells more.');
  }
}

export interface Recipe {
  checksums: readonly Checksum[];
  declared: string | null;
  forceRaw: boolean;
  /** A qcow2 whose raw form would need more than this stays as it is. */
  room: number;
}

export async function downloadImage(source: FileSource, recipe: Recipe, cacheJob: CacheJob): Promise<Made> {
  const { folder, signal } = cacheJob;
  const inspect = (head: Buffer): void => void inspectImage(head, recipe.declared);
  let file = await download(source, recipe.checksums, cacheJob, (head) => sniffPacking(head) ?? inspect(head));

  if (sniffPacking(await headOf(file.path))) {
    const packed = file;
    const path = join(folder, 'unpacked');
    const chunks = unpack(createReadStream(packed.path, { highWaterMark: blockBytes, signal }), signal);
    const length = await store(withCheckedHead(chunks, inspect), path, cacheJob, packed.length);
    await rm(packed.path);
    file = { path, length, checksum: undefined };
  }

  const head = await headOf(file.path);
  let { format, virtualSize } = inspectImage(head, recipe.declared);
  virtualSize ??= file.length;
  if (format === 'qcow2') {
    const { streamable } = parseQcow2Header(head);
    if (!streamable || (recipe.forceRaw && file.length + virtualSize <= recipe.room)) {
      cacheJob.checkFit(file.length + virtualSize);
      const path = join(folder, 'raw');
      if (await convertToRaw(file, path, cacheJob)) {
        ({ format } = inspectImage(await headOf(path), 'raw'));
        file = { path, length: virtualSize, checksum: undefined };
      } else if (!streamable) {
        throw new Error(
          'This qcow2 has zstd clusters or extended L2 entries, which need qemu-img. Install it on the conductor.',
        );
      }
    }
  }
  const checksum = file.checksum ?? (await strongHash(file.path, cacheJob));
  const content = format === 'raw' ? await contentOf(await headOf(file.path)) : undefined;
  const data = format === 'raw' ? await mapData(file.path, signal) : undefined;
  return { path: file.path, facts: { format, virtualSize, checksum, content, data } };
}
