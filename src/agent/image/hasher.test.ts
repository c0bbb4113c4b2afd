import { createHash, randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { hashInThread } from './hasher.ts';

test.each([0, 2 ** 21, 21_000_001])(
  'a second thread gives the digest of %i bytes, in pieces of any size',
  async (size) => {
    const bytes = randomBytes(size);
    const hasher = hashInThread('sha256');
    for (let at = 0, piece = 1; at < size; at += piece, piece *= 3) await hasher.update(bytes.subarray(at, at + piece));
    expect(await hasher.digest()).toBe(createHash('sha256').update(bytes).digest('hex'));
    await hasher.close();
  },
);
