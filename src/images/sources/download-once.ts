// Downloads a file for one use, such as a firmware image, under the same host rules as a disk image.

import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { showUrl } from '../../base/download.ts';
import { formatBytes } from '../../base/text.ts';
import type { LocalFile } from '../../interfaces/firmware.ts';
import type { Checksum } from '../../model/checksum.ts';
import type { Opened } from './source.ts';

const largestFile = 4 * 1024 ** 3;

export async function withDownload<T>(
  { url, checksum }: { url: string; checksum: Checksum | null },
  open: () => Promise<Opened>,
  signal: AbortSignal,
  work: (file: LocalFile) => Promise<T>,
): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'wrought-download-'));
  const file = { path: join(folder, 'file'), name: basename(new URL(url).pathname) || 'file', size: 0 };
  const hash = createHash(checksum?.algorithm ?? 'sha256');
  async function* measured(): AsyncIterable<Buffer> {
    for await (const chunk of (await open()).chunks) {
      file.size += chunk.length;
      if (file.size > largestFile) throw new Error(`${showUrl(url)} is larger than ${formatBytes(largestFile)}.`);
      hash.update(chunk);
      yield chunk;
    }
  }
  try {
    await pipeline(measured(), createWriteStream(file.path), { signal });
    const found = hash.digest('hex');
    if (checksum && found !== checksum.value)
      throw new Error(`The ${checksum.algorithm} checksum of ${showUrl(url)} is ${found}, not ${checksum.value}.`);
    return await work(file);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
