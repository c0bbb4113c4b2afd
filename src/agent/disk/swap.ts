import { randomBytes } from 'node:crypto';
import type { OpenDisk, Region } from '../kit/host.ts';

export async function makeSwap(open: OpenDisk, { start, size }: Region, label: string): Promise<void> {
  const page = Buffer.alloc(4096);
  page.writeUInt32LE(1, 1024);
  page.writeUInt32LE(Math.min(2 ** 32 - 1, size / page.length - 1), 1028);
  page.set(randomBytes(16), 1036);
  page.write(label, 1052, 16);
  page.write('SWAPSPACE2', page.length - 10);
  await open.write(start, page);
}
