import { createHash, randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { hashInThread } from './hasher.ts';

test.each([0, 21_000_001])(
  'a second thread gives the digest of %i bytes, shared or not, in any pieces',
  async (size) => {
    const bytes = randomBytes(size);
    const shared = Buffer.from(new SharedArrayBuffer(size)).fill(size > 0 ? bytes : 0);
    const hasher = hashInThread('sha256');
    const updates = [];
    for (let at = 0, piece = 1; at < size; at += piece, piece *= 3)
      updates.push(hasher.update((updates.length % 2 ? bytes : shared).subarray(at, at + piece)));
    await Promise.all(updates);
    expect(await hasher.digest()).toBe(createHash('sha256').update(bytes).digest('hex'));
    await hasher.close();
  },
);
