// Overwrites a disk, and proves by reading that an erase took effect.
import { createCipheriv, randomBytes } from 'node:crypto';
import type { OpenDisk } from '../kit/host.ts';
import { isZero } from './access.ts';

export type Advance = (bytes: number) => void;

/** Pseudo-random bytes from AES: fast, and the same key gives the same bytes again. */
function keystream(key: Buffer, longest: number): (length: number) => Buffer {
  const cipher = createCipheriv('aes-128-ctr', key, Buffer.alloc(16));
  const blank = Buffer.alloc(longest);
  return (length) => cipher.update(blank.subarray(0, length));
}

const chunkSizeOf = (open: OpenDisk): number => open.buffers()[0]?.length ?? 0;

/** Fills the first `length` bytes with noise, and returns the key that `verifyPass` needs. */
export async function writeNoise(open: OpenDisk, length: number, advance: Advance): Promise<Buffer> {
  const key = randomBytes(16);
  const next = keystream(key, chunkSizeOf(open));
  for (let at = 0; at < length; ) {
    const writes: Promise<void>[] = [];
    for (const buffer of open.buffers()) {
      const size = next(Math.min(buffer.length, length - at)).copy(buffer);
      writes.push(open.write(at, buffer.subarray(0, size)));
      at += size;
      advance(size);
    }
    await Promise.all(writes);
  }
  await open.flush();
  return key;
}

export async function writeZeros(open: OpenDisk, advance: Advance): Promise<void> {
  const step = 2 ** 30;
  for (let at = 0; at < open.size; at += step) {
    await open.zero(at, Math.min(step, open.size - at));
    advance(Math.min(step, open.size - at));
  }
  await open.flush();
}

/** Reads back every byte of a pass: the noise of `key`, or zeros. */
export async function verifyPass(open: OpenDisk, length: number, key: Buffer | null, advance: Advance): Promise<void> {
  const step = chunkSizeOf(open);
  const next = key && keystream(key, step);
  for (let at = 0; at < length; at += step) {
    const found = await open.read(at, Math.min(step, length - at));
    if (!(next ? found.equals(next(found.length)) : isZero(found)))
      throw new Error(`bytes ${at} to ${at + found.length} did not read back as they were written`);
    advance(found.length);
  }
}

const markerBytes = 4096;
const markerCount = 64;

/**
 * A disk that erased itself may read as zeros, ones or noise, so its content proves nothing. This writes markers across
 * the disk before the erase, and returns a check that throws if one is still there.
 */
export async function plantMarkers(open: OpenDisk): Promise<(after: OpenDisk) => Promise<void>> {
  const marker = randomBytes(markerBytes);
  const lastSlot = Math.floor(open.size / markerBytes) - 1;
  const places = Array.from(
    { length: markerCount },
    (_, n) => Math.floor((lastSlot * n) / (markerCount - 1)) * markerBytes,
  );
  for (const place of places) await open.write(place, marker);
  return async (after) => {
    for (const place of places)
      if (marker.equals(await after.read(place, markerBytes)))
        throw new Error(`the disk reported success, but the data at byte ${place} is still there`);
  };
}
