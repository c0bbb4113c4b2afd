// Raw images of any size that take one MiB of memory.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { run } from '../src/base/spawn.ts';
import type { Scope } from './row.ts';

const mib = 2 ** 20;

export interface Image {
  /** The same bytes in a file. */
  path: string;
  instanceInfo: { image_source: string; image_checksum: string };
  downloads(): number;
  /** Throws unless the disk holds it. */
  checkOn(disk: string): Promise<void>;
}

/** Serves `mibs` MiB with an MBR and one partition. Those that `holdsData` are noise, so nothing can skip them. */
export async function offerImage(scope: Scope, mibs: number, holdsData = (_mib: number) => true): Promise<Image> {
  const [noise, zeros] = [randomBytes(mib), Buffer.alloc(mib)];
  const head = Buffer.from(noise).fill(0, 0, 4096);
  head[450] = 0x83;
  head.writeUInt32LE(2048, 454);
  head.writeUInt32LE((mibs - 1) * 2048, 458);
  head.writeUInt16LE(0xaa55, 510);
  const blocks = Array.from({ length: mibs }, (_, index) => (index === 0 ? head : holdsData(index) ? noise : zeros));

  const path = join(scope.folder(), 'image.raw');
  const file = await open(path, 'w');
  for (const [index, block] of blocks.entries()) if (block !== zeros) await file.write(block, 0, mib, index * mib);
  await file.truncate(mibs * mib);
  await file.sync();
  await file.close();

  let downloads = 0;
  const origin = createServer((_, response) => {
    downloads++;
    pipeline(blocks, response.writeHead(200, { 'content-length': mibs * mib })).catch(() => {});
  });
  await once(origin.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => origin.close().closeAllConnections());
  return {
    path,
    instanceInfo: {
      image_source: `http://127.0.0.1:${(origin.address() as AddressInfo).port}/disk.raw`,
      image_checksum: blocks.reduce((hash, block) => hash.update(block), createHash('sha256')).digest('hex'),
    },
    downloads: () => downloads,
    async checkOn(disk) {
      await run('cmp', ['-n', String(mibs * mib), path, disk]);
    },
  };
}
