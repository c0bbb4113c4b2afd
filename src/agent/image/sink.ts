// Writes an image to one region of a disk. Runs of zeros go to the disk's faster zero().
//
// Guarantee: the start of the image, which makes a disk bootable, is written only by commit(), after all the rest.
import { bothUnits } from '../../base/text.ts';
import { isZero } from '../disk/access.ts';
import type { OpenDisk, Region } from '../kit/host.ts';

/** Fills a buffer, unless the image ends first. Don't change the bytes until `released` resolves. */
export type Supply = (buffer: Buffer) => Promise<{ bytes: Buffer; released: Promise<void> }>;

export interface ImageSink {
  /** Throws, with both sizes, if an image of this size does not fit. */
  checkFits(bytes: number): void;
  /** The caller may reuse `bytes` once this resolves. */
  write(offset: number, bytes: Buffer): Promise<void>;
  /** Lets `supply` fill the disk's buffers directly with up to `most` bytes. Returns how many it supplied. */
  writeDirect(offset: number, most: number, supply: Supply): Promise<number>;
  zero(offset: number, length: number): Promise<void>;
  commit(): Promise<void>;
  /** Resolves once nothing is being written, whether or not that worked. */
  idle(): Promise<void>;
}

/** Holds partition tables and the superblocks of ext4, XFS and Btrfs. */
const headBytes = 128 * 1024;
const blockBytes = 64 * 1024;
const mostAtOnce = 8;

export function tooLarge(bytes: number, place: string, room: number, atLeast = ''): Error {
  return new Error(`The image takes ${atLeast}${bothUnits(bytes)}, but ${place} has only ${bothUnits(room)}.`);
}

export function createImageSink(open: OpenDisk, region: Region, place: string): ImageSink {
  const head = Buffer.alloc(Math.min(headBytes, region.size));
  const free = [...open.buffers()];
  const writing = new Set<Promise<void>>();
  let failure: unknown;
  let filling: { buffer: Buffer; offset: number; length: number } | undefined;
  let zeros = { offset: 0, length: 0 };

  function track(work: Promise<unknown>, buffer?: Buffer): void {
    const tracked: Promise<void> = work
      .catch((error: unknown) => (failure ??= error))
      .then(() => {
        writing.delete(tracked);
        if (buffer) free.push(buffer);
      });
    writing.add(tracked);
  }

  async function waitUntil(ready: () => boolean): Promise<void> {
    while (!failure && !ready()) await Promise.race(writing);
    if (failure) throw failure;
  }

  function submitZeros(): void {
    if (zeros.length > 0) track(open.zero(region.start + zeros.offset, zeros.length));
    zeros = { offset: 0, length: 0 };
  }

  function addZeros(offset: number, length: number): void {
    if (offset !== zeros.offset + zeros.length) submitZeros();
    zeros = { offset: zeros.length > 0 ? zeros.offset : offset, length: zeros.length + length };
  }

  async function freeBuffer(): Promise<Buffer> {
    await waitUntil(() => free.length > 0 && writing.size < mostAtOnce);
    return free.pop() as Buffer;
  }

  function submit(released?: Promise<void>): void {
    if (!filling) return;
    const { buffer, offset, length } = filling;
    filling = undefined;
    const writes = released ? [released] : [];
    let dataFrom = 0;
    const writeUpTo = (end: number): void => {
      if (end > dataFrom) writes.push(open.write(region.start + offset + dataFrom, buffer.subarray(dataFrom, end)));
    };
    for (let at = 0; at < length; at += blockBytes) {
      const end = Math.min(length, at + blockBytes);
      if (!isZero(buffer.subarray(at, end))) continue;
      writeUpTo(at);
      addZeros(offset + at, end - at);
      dataFrom = end;
    }
    writeUpTo(length);
    const settled = Promise.allSettled(writes).then(() => Promise.all(writes));
    track(settled, buffer);
  }

  function checkEnd(end: number): void {
    if (end > region.size) throw tooLarge(end, place, region.size, 'at least ');
  }

  return {
    checkFits(bytes) {
      if (bytes > region.size) throw tooLarge(bytes, place, region.size);
    },
    async write(offset, bytes) {
      checkEnd(offset + bytes.length);
      let done = offset < head.length ? bytes.copy(head, offset) : 0;
      while (done < bytes.length) {
        if (filling && filling.offset + filling.length !== offset + done) submit();
        filling ??= { buffer: await freeBuffer(), offset: offset + done, length: 0 };
        const copied = bytes.copy(filling.buffer, filling.length, done);
        done += copied;
        filling.length += copied;
        if (filling.length === filling.buffer.length) submit();
      }
    },
    async writeDirect(offset, most, supply) {
      submit();
      const forHead = head.subarray(offset, offset + most);
      let done = (await supply(forHead)).bytes.length;
      for (let more = done === forHead.length; more && done < most; ) {
        const buffer = await freeBuffer();
        const wanted = buffer.subarray(0, most - done);
        const { bytes, released } = await supply(wanted);
        checkEnd(offset + done + bytes.length);
        filling = { buffer, offset: offset + done, length: bytes.length };
        submit(released);
        done += bytes.length;
        more = bytes.length === wanted.length;
      }
      return done;
    },
    async zero(offset, length) {
      checkEnd(offset + length);
      const from = Math.max(offset, head.length);
      if (offset + length > from) addZeros(from, offset + length - from);
      await waitUntil(() => writing.size < mostAtOnce);
    },
    async commit() {
      submit();
      submitZeros();
      await waitUntil(() => writing.size === 0);
      await open.flush();
      await open.write(region.start, head);
    },
    async idle() {
      await Promise.all(writing);
    },
  };
}
