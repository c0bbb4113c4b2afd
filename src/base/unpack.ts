import { spawn } from 'node:child_process';
import { Readable, type Writable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { programPath } from './spawn.ts';
import { clip, codeOf, messageOf } from './text.ts';

export type Packing = 'gzip' | 'xz' | 'zstd' | 'bzip2';
export type Chunks = AsyncIterable<Buffer>;

export function sniffPacking(head: Buffer): Packing | undefined {
  const start = head.toString('hex', 0, 6);
  if (start.startsWith('1f8b08')) return 'gzip';
  if (start === 'fd377a585a00') return 'xz';
  if (/^425a683[1-9](3141|1772)/.test(start)) return 'bzip2';
  // The second form is a skippable frame, with which pzstd starts.
  return /^(28b52ffd|5.2a4d18)/.test(start) ? 'zstd' : undefined;
}

/** At least the first `bytes` of a stream (fewer if it ends), and the whole stream again. */
export async function peek(source: Chunks, bytes: number): Promise<{ head: Buffer; chunks: Chunks }> {
  const iterator = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < bytes) {
    const next = await iterator.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* again(): Chunks {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { head, chunks: again() };
}

interface Unpacker {
  input: Writable;
  output: Readable;
  /** Why it failed, once its output has ended. */
  failure: Promise<string | undefined>;
  stop(): void;
}

function startUnpacker(packing: Packing, signal: AbortSignal): Unpacker {
  if (packing === 'gzip') {
    const gunzip = createGunzip({ chunkSize: 256 * 1024 });
    return { input: gunzip, output: gunzip, failure: Promise.resolve(undefined), stop: () => gunzip.destroy() };
  }
  // A file can ask xz for gigabytes of memory; "xz -9" needs 65 MiB. zstd has such a limit of its own.
  const env = { PATH: programPath, XZ_DEFAULTS: '--memlimit-decompress=512MiB' };
  const child = spawn(packing, ['-dc'], { signal, killSignal: 'SIGKILL', env });
  let stderrText = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderrText = clip(stderrText + text, 500)));
  child.stdin.on('error', () => {});
  const failure = new Promise<string | undefined>((resolve) => {
    child.on('error', (error) =>
      resolve(codeOf(error) === 'ENOENT' ? `the program ${packing} is not installed` : error.message),
    );
    // bzip2 follows its reason with a page of advice.
    const reason = (): string => stderrText.trim().replace(/;?\n.*/s, '');
    child.on('close', (status) => resolve(status === 0 ? undefined : reason() || 'it was stopped'));
  });
  return { input: child.stdin, output: child.stdout, failure, stop: () => child.kill('SIGKILL') };
}

/** A stream's bytes, unpacked if they are gzip, xz, zstd or bzip2. Unless there is an error, the source is read to its end. */
export async function* unpack(source: Chunks, signal: AbortSignal): Chunks {
  const { head, chunks } = await peek(source, 6);
  const packing = sniffPacking(head);
  if (!packing) return yield* chunks;

  const unpacker = startUnpacker(packing, signal);
  const packed = Readable.from(chunks, { objectMode: false, signal });
  let sourceError: unknown;
  const drained = new Promise((resolve) => packed.on('close', resolve));
  packed.on('error', (error) => {
    sourceError = error;
    unpacker.stop();
  });
  packed.pipe(unpacker.input);
  try {
    let failure: string | undefined;
    try {
      yield* unpacker.output;
      failure = await unpacker.failure;
    } catch (error) {
      failure = messageOf(error);
    }
    if (!failure) {
      // gzip stops at trailing padding. Read the rest anyway, since the source's checksum covers it.
      packed.unpipe().resume();
      await drained;
    }
    signal.throwIfAborted();
    if (sourceError) throw sourceError;
    if (failure) throw new Error(`Unpacking the ${packing} data failed: ${failure}.`);
  } finally {
    unpacker.stop();
    packed.destroy();
  }
}
