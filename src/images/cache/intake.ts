// Brings a source into the cache: download, verify, unpack, inspect, convert.
//
// Guarantee: qemu-img sees the content only after its checksum and its header have been checked.

import { createReadStream } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { realInterval } from '../../base/clock.ts';
import { TransientError } from '../../base/retry.ts';
import { ProgramFailed, run } from '../../base/spawn.ts';
import { codeOf } from '../../base/text.ts';
import { type Chunks, peek, sniffPacking, unpack } from '../../base/unpack.ts';
import type { Checksum } from '../../model/checksum.ts';
import type { PreparedImage } from '../../model/prepared-image.ts';
import { imageHeadBytes, inspectImage, parseQcow2Header } from '../../wire/image-format.ts';
import type { FileSource } from '../sources/source.ts';
import type { CacheJob } from './cache.ts';
import { contentHeadBytes, contentOf, refuseCutOff } from './content.ts';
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
  cacheJob: CacheJob,
  checkHead: (head: Buffer) => void,
): Promise<{ path: string; length: number }> {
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
  return { path, length };
}

type Mismatch = Checksum & { found: string };

async function mismatchesOf(path: string, checksums: readonly Checksum[], { signal }: CacheJob): Promise<Mismatch[]> {
  const all: Mismatch[] = [];
  for (const each of checksums) all.push({ ...each, found: (await hashFile(path, each.algorithm, signal)).value });
  return all.filter(({ found, value }) => found !== value);
}

const wrongChecksum = ({ name }: FileSource, { algorithm, found, value }: Mismatch): Error =>
  new Error(
    `The ${algorithm} checksum of ${name} is ${found}, but ${value} was expected. Correct the checksum, or replace the image.`,
  );

const strongHash = (path: string, { signal }: CacheJob): Promise<Checksum> => hashFile(path, 'sha256', signal);

/** Downloads a file without inspecting or converting it. */
export async function downloadFile(source: FileSource, cacheJob: CacheJob): Promise<Made> {
  const { path, length } = await download(source, cacheJob, (head) => {
    if (head.length === 0) throw new Error(`${source.name} is empty.`);
  });
  const checksum = source.digest;
  const [mismatch] = await mismatchesOf(path, checksum ? [checksum] : [], cacheJob);
  if (mismatch) throw wrongChecksum(source, mismatch);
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
    // The conversion would fill what is missing with zeros. Other findings, such as leaks, do no harm.
    const checked = await run('qemu-img', ['check', '-f', 'qcow2', from.path], { signal }).catch((error: unknown) =>
      error instanceof ProgramFailed ? error.result : Promise.reject(error),
    );
    if (/end of the file/.test(checked.stderr))
      throw new Error('The qcow2 image is cut short: its tables point beyond its end. Upload it again.');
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
  const downloaded = await download(source, cacheJob, (head) => sniffPacking(head) ?? inspect(head));
  let file: typeof downloaded & { checksum?: Checksum } = { ...downloaded, checksum: recipe.checksums[0] };
  const mismatches = await mismatchesOf(file.path, recipe.checksums, cacheJob);
  const wrong = mismatches[0] && wrongChecksum(source, mismatches[0]);

  if (sniffPacking(await headOf(file.path))) {
    const path = join(folder, 'unpacked');
    const chunks = unpack(createReadStream(downloaded.path, { highWaterMark: blockBytes, signal }), signal);
    const length = await store(withCheckedHead(chunks, inspect), path, cacheJob, downloaded.length).catch(
      (error: unknown) => {
        throw wrong && !(error instanceof TransientError) ? wrong : error;
      },
    );
    await rm(downloaded.path);
    file = { path, length };
    // Some publishers give the checksum of the unpacked content.
    if (wrong && (await mismatchesOf(path, mismatches, cacheJob)).length > 0) throw wrong;
  } else if (wrong) throw wrong;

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
  refuseCutOff({ content, virtualSize });
  const data = format === 'raw' ? await mapData(file.path, signal) : undefined;
  return { path: file.path, facts: { format, virtualSize, checksum, content, data } };
}
