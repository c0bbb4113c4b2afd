// An OpenDisk over a file descriptor, for block devices and regular files alike.
import type { FileHandle } from 'node:fs/promises';
import type { Geometry } from '../../wire/partition-table.ts';
import type { OpenDisk } from '../kit/host.ts';
import { isZero, mib } from './access.ts';

export interface Backing extends Geometry {
  file: FileHandle;
  /** The same, opened with O_DIRECT. Only `buffers` are aligned well enough for it. */
  direct?: FileHandle;
  buffers(): Buffer[];
  /** Zeroes whole pages without sending their bytes. False if it can't. */
  zeroInPlace(offset: number, length: number): Promise<boolean>;
}

const page = 4096;
/** Below this, starting a program costs more than it saves. */
const zeroInPlaceFrom = 4 * mib;

export function openBacking(backing: Backing, signal: AbortSignal): OpenDisk {
  const { file, direct, size, sectorSize } = backing;
  let ring: Buffer[] | undefined;
  let changed = false;

  function check(offset: number, length: number): void {
    signal.throwIfAborted();
    if (!(offset >= 0 && offset + length <= size))
      throw new Error(`Bytes ${offset} to ${offset + length} are outside the disk, which has ${size}.`);
  }

  async function readInto(bytes: Buffer, offset: number): Promise<Buffer> {
    check(offset, bytes.length);
    for (let done = 0; done < bytes.length; ) {
      const { bytesRead } = await file.read(bytes, done, bytes.length - done, offset + done);
      if (bytesRead === 0) throw new Error(`The disk ends early, at byte ${offset + done}.`);
      done += bytesRead;
    }
    return bytes;
  }

  async function write(offset: number, bytes: Buffer): Promise<void> {
    check(offset, bytes.length);
    changed = true;
    const aligned =
      bytes.buffer === ring?.[0]?.buffer && [offset, bytes.byteOffset, bytes.length].every((n) => n % page === 0);
    const handle = aligned && direct ? direct : file;
    for (let done = 0; done < bytes.length; )
      done += (await handle.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
  }

  /** Skips blocks that are zero already, so that a sparse file stays sparse. */
  async function zeroByWriting(offset: number, end: number): Promise<void> {
    const scratch = Buffer.allocUnsafe(Math.min(mib / 2, end - offset));
    for (let at = offset; at < end; at += scratch.length) {
      const found = await readInto(scratch.subarray(0, Math.min(scratch.length, end - at)), at);
      if (!isZero(found)) await write(at, found.fill(0));
    }
  }

  return {
    size,
    sectorSize,
    read: (offset, length) => readInto(Buffer.allocUnsafe(length), offset),
    write,
    async zero(offset, length) {
      check(offset, length);
      const first = Math.ceil(offset / page) * page;
      const last = Math.floor((offset + length) / page) * page;
      if (length < zeroInPlaceFrom || !(await backing.zeroInPlace(first, last - first)))
        return zeroByWriting(offset, offset + length);
      changed = true;
      await zeroByWriting(offset, first);
      await zeroByWriting(last, offset + length);
    },
    async flush() {
      signal.throwIfAborted();
      if (changed) await file.datasync();
      changed = false;
    },
    buffers: () => (ring ??= backing.buffers()),
    async close() {
      await Promise.all([file.close(), direct?.close()]);
    },
  };
}
