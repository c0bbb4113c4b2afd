// The image that the demo deploys: the user's, or one of its own.

import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { openDownload } from '../../base/download.ts';
import { buildTenantImage } from '../../ramdisk/index.ts';
import { type ImageServer, serveImage } from '../image-server.ts';
import { practiceImage } from '../practice-image.ts';

export interface DemoImageOptions {
  image?: string;
  checksum?: string;
  qemu?: boolean;
  dir: string;
  report: (line: string) => void;
  signal: AbortSignal;
}

export async function demoImage(wish: DemoImageOptions): Promise<Pick<ImageServer, 'instanceInfo' | 'close'>> {
  const { image, checksum, qemu, dir, report, signal } = wish;
  if (image) {
    if (!checksum) report('Downloading the image for its checksum; --checksum would save that.');
    const instanceInfo = { image_source: image, image_checksum: checksum ?? (await sha256Of(image, signal)) };
    return { instanceInfo, close: async () => {} };
  }
  if (!qemu) return serveImage(practiceImage(Buffer.alloc(4 * 1024 ** 2, 'Deployed by Wrought. ')));
  const file = join(dir, 'tenant.qcow2');
  await buildTenantImage(file, { report, signal });
  return serveImage(await readFile(file, { signal }), 'tenant.qcow2');
}

async function sha256Of(url: string, signal: AbortSignal): Promise<string> {
  const hash = createHash('sha256');
  const { chunks } = await openDownload(url, { signal, name: 'the image of --image', retryMs: 0 });
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}
