// Downloads an image into a sink: hashed as it arrives, unpacked, and decoded if it is a qcow2.
import { availableParallelism } from 'node:os';
import { formatBytes } from '../../base/text.ts';
import { type Chunks, peek, sniffPacking, unpack } from '../../base/unpack.ts';
import { imageHeadBytes, inspectImage, parseQcow2Header } from '../../wire/image-format.ts';
import { mib } from '../disk/access.ts';
import type { CommandContext } from '../kit/context.ts';
import { type Hasher, hashInline, hashInThread } from './hasher.ts';
import type { ImageSource } from './image-source.ts';
import { createQcow2Decoder, type Qcow2Decoder } from './qcow2.ts';
import { openReader } from './reader.ts';
import type { ImageSink, Supply } from './sink.ts';

/** One reading of the download. Every byte that `supply` gives is hashed. */
interface Pass {
  size: number | null;
  /** The download's first bytes. `supply` continues after them. */
  start: Buffer;
  supply: Supply;
}

// A whole page, so that the rest stays aligned for O_DIRECT.
const startBytes = 4096;
const chunkBytes = 256 * 1024;

function checkDigest({ algorithm, checksum }: ImageSource, actual: string, start: Buffer): void {
  if (actual === checksum) return;
  const advice = sniffPacking(start)
    ? 'If that is the checksum of its unpacked content, give that of the packed file, or set image_download_source to local.'
    : 'Correct the checksum or the image.';
  throw new Error(`The image's ${algorithm} checksum is ${actual}, but ${checksum} was expected. ${advice}`);
}

async function withPass(
  source: ImageSource,
  { host, progress }: CommandContext,
  work: (pass: Pass) => Promise<void>,
): Promise<void> {
  const reader = await openReader(source.url, source.download);
  const { size } = reader;
  const worthAThread = host.alone && availableParallelism() > 1 && (size ?? 0) >= 64 * mib;
  const hash: Hasher = (worthAThread ? hashInThread : hashInline)(source.algorithm);
  let received = 0;
  const supply: Supply = async (buffer) => {
    const bytes = await reader.readInto(buffer);
    if (received % 2 ** 22 < bytes.length)
      progress(`Writing the image: ${formatBytes(received)}`, size ? received / size : undefined);
    received += bytes.length;
    // A hashing error can be ignored here: digest() fails too.
    return { bytes, released: hash.update(bytes).catch(() => {}) };
  };
  try {
    const start = (await supply(Buffer.alloc(startBytes))).bytes;
    await work({ size, start, supply });
    checkDigest(source, await hash.digest(), start);
  } finally {
    reader.close();
    await hash.close();
  }
}

async function* chunksOf({ start, supply }: Pass): Chunks {
  // Limits how far hashing may fall behind.
  const unhashed: Promise<void>[] = [];
  for (let bytes = start; bytes.length > 0; ) {
    yield bytes;
    const next = await supply(Buffer.allocUnsafe(chunkBytes));
    if (unhashed.push(next.released) > 32) await unhashed.shift();
    bytes = next.bytes;
  }
}

/** Writes a raw image from the network to the disk without a copy. With a map, the gaps in the data are zeroed. */
async function writeRawDirect({ start, supply }: Pass, sink: ImageSink, map: ImageSource['map']): Promise<void> {
  await sink.write(0, start);
  if (!map) {
    await sink.writeDirect(start.length, Infinity, supply);
    return;
  }
  for (const [index, extent] of map.extents.entries()) {
    const from = index === 0 ? start.length : extent.start;
    const end = from + (await sink.writeDirect(from, extent.end - from, supply));
    if (end !== extent.end) throw new Error("The image's data is not as long as its map says.");
    await sink.zero(end, (map.extents[index + 1]?.start ?? map.size) - end);
  }
}

async function copyRaw(chunks: Chunks, sink: ImageSink): Promise<void> {
  let offset = 0;
  for await (const chunk of chunks) {
    await sink.write(offset, chunk);
    offset += chunk.length;
  }
}

/** `ready` is called once the image is known to be usable, before the first write. */
export async function streamImage(
  source: ImageSource,
  sink: ImageSink,
  context: CommandContext,
  ready: () => Promise<void>,
): Promise<void> {
  let decoder: Qcow2Decoder | undefined;

  /** Checks the image's format and size, once. `rawSize` is used if the image doesn't state its size. */
  async function checkHeader(head: Buffer, rawSize: number): Promise<void> {
    if (decoder) return;
    const { format, virtualSize } = inspectImage(head, source.map ? 'raw' : source.declaredFormat);
    sink.checkFits(virtualSize ?? rawSize);
    if (format === 'qcow2') decoder = createQcow2Decoder(parseQcow2Header(head), sink);
    await ready();
  }

  async function writeCompressed(pass: Pass): Promise<void> {
    const unpacked = unpack(chunksOf(pass), context.signal)[Symbol.asyncIterator]();
    try {
      const { head, chunks } = await peek({ [Symbol.asyncIterator]: () => unpacked }, imageHeadBytes);
      await checkHeader(head, 0);
      await (decoder ? decoder.pass(chunks) : copyRaw(chunks, sink));
    } finally {
      // Not awaited: it may be waiting for the download, which is closed next.
      unpacked.return?.().catch(() => {});
    }
  }

  do {
    await withPass(source, context, async (pass) => {
      if (!source.map && sniffPacking(pass.start)) return writeCompressed(pass);
      await checkHeader(pass.start, source.map?.size ?? pass.size ?? 0);
      await (decoder ? decoder.pass(chunksOf(pass)) : writeRawDirect(pass, sink, source.map));
    });
  } while (decoder && !decoder.complete());
}
