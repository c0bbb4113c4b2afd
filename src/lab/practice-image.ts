// A small whole-disk image for simulated machines: a real GPT around a payload, with no operating system.
import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';

const sector = 512;
const entryCount = 128;
const entrySize = 128;
const entrySectors = (entryCount * entrySize) / sector;
const linuxData = Buffer.from('af3dc60f838472478e793d69d8477de4', 'hex');

/** Where the one partition begins. A deploy may change the tables around it, never what is in it. */
export const payloadOffset = 1024 ** 2;

/** `payload` fills the partition, and must be whole sectors. The same payload gives the same image. */
export function practiceImage(payload: Buffer): Buffer {
  const image = Buffer.alloc(payloadOffset + payload.length + (entrySectors + 1) * sector);
  const lastSector = image.length / sector - 1;
  const guids = createHash('sha256').update(payload).digest();
  payload.copy(image, payloadOffset);

  image.set([0, 0, 2, 0, 0xee, 0xff, 0xff, 0xff], 446);
  image.writeUInt32LE(1, 454);
  image.writeUInt32LE(lastSector, 458);
  image.writeUInt16LE(0xaa55, 510);

  const entries = Buffer.alloc(entryCount * entrySize);
  linuxData.copy(entries);
  guids.copy(entries, 16, 0, 16);
  entries.writeUInt32LE(payloadOffset / sector, 32);
  entries.writeUInt32LE((payloadOffset + payload.length) / sector - 1, 40);
  entries.write('root', 56, 'utf16le');

  function writeTable(headerAt: number, otherAt: number, entriesAt: number): void {
    const header = image.subarray(headerAt * sector, headerAt * sector + 92);
    header.write('EFI PART');
    header.writeUInt32LE(0x10000, 8);
    header.writeUInt32LE(header.length, 12);
    header.writeUInt32LE(headerAt, 24);
    header.writeUInt32LE(otherAt, 32);
    header.writeUInt32LE(2 + entrySectors, 40);
    header.writeUInt32LE(lastSector - entrySectors - 1, 48);
    guids.copy(header, 56, 16, 32);
    header.writeUInt32LE(entriesAt, 72);
    header.writeUInt32LE(entryCount, 80);
    header.writeUInt32LE(entrySize, 84);
    header.writeUInt32LE(crc32(entries), 88);
    header.writeUInt32LE(crc32(header), 16);
    entries.copy(image, entriesAt * sector);
  }
  writeTable(1, lastSector, 2);
  writeTable(lastSector, 1, lastSector - entrySectors);
  return image;
}
