import { createHash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import type { Checksum } from '../../model/checksum.ts';
import type { Extent } from '../../wire/deploy.ts';
import { inThread } from './thread.ts';

/** Below this, starting a thread costs more than the hashing. */
const smallFile = 4 * 2 ** 20;

const hashing = `
  const { openSync, readSync } = load('node:fs');
  const hash = load('node:crypto').createHash(input.algorithm);
  const file = openSync(input.path);
  const buffer = Buffer.allocUnsafe(2 ** 20);
  for (const { start, end } of input.extents)
    for (let at = start, length; (length = readSync(file, buffer, 0, Math.min(buffer.length, end - at), at)) > 0; at += length)
      hash.update(buffer.subarray(0, length));
  return hash.digest('hex');`;

/** The digest of those parts of a file, one after another. */
export function hashExtents(path: string, extents: Extent[], algorithm: string, signal: AbortSignal): Promise<string> {
  return inThread(hashing, { path, extents, algorithm }, signal);
}

export async function hashFile(path: string, algorithm: Checksum['algorithm'], signal: AbortSignal): Promise<Checksum> {
  const { size } = await stat(path);
  if (size >= smallFile)
    return { algorithm, value: await hashExtents(path, [{ start: 0, end: size }], algorithm, signal) };
  return {
    algorithm,
    value: createHash(algorithm)
      .update(await readFile(path, { signal }))
      .digest('hex'),
  };
}
