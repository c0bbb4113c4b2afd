// A small whole-disk image for simulated machines: a real GPT around a payload, with no operating system.
import { createHash } from 'node:crypto';
import { encodePartitionTable, type PartitionTable, partitionTypes } from '../wire/partition-table.ts';

const sectorSize = 512;
/** The GPT's second header and its entries. */
const backupBytes = 33 * sectorSize;

/** Where the one partition begins. A deploy may change the tables around it, never what is in it. */
export const payloadOffset = 1024 ** 2;

/** `payload` fills the partition, and must be whole sectors. The same payload gives the same image. */
export function practiceImage(payload: Buffer): Buffer {
  const image = Buffer.alloc(payloadOffset + payload.length + backupBytes);
  payload.copy(image, payloadOffset);
  const guids = createHash('sha256').update(payload).digest('hex');
  const root = { number: 1, start: payloadOffset, size: payload.length, type: partitionTypes.linux.gpt, name: 'root' };
  const table: PartitionTable = {
    label: 'gpt',
    id: guids.slice(32),
    partitions: [{ ...root, uuid: guids.slice(0, 32) }],
  };
  for (const { offset, bytes } of encodePartitionTable(table, { size: image.length, sectorSize }))
    image.set(bytes, offset);
  return image;
}
