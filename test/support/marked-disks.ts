// Data on lab disks that says whose it is, so that a test can read who could see it and what became of it.
import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import type { LabDisk } from '../../src/lab/kit/machine.ts';
import { payloadOffset } from '../../src/lab/practice-image.ts';

// Every image overwrites the first place. Only an erase reaches the second.
const places = [payloadOffset, 256 * 2 ** 20];

function withFile<T>({ path }: LabDisk, work: (file: number) => T) {
  const file = openSync(path, 'r+');
  try {
    return work(file);
  } finally {
    closeSync(file);
  }
}

function read(disk: LabDisk, position: number, length: number) {
  const bytes = Buffer.alloc(length);
  withFile(disk, (file) => readSync(file, bytes, 0, length, position));
  return bytes;
}

export function mark(disk: LabDisk, owner: string) {
  for (const place of places) withFile(disk, (file) => writeSync(file, `DATA OF <${owner}>`, place));
}

/** Whose data can still be read. */
export const ownersOf = (disk: LabDisk) => [
  ...new Set(places.flatMap((place) => /^DATA OF <(.*?)>/.exec(read(disk, place, 64).toString())?.[1] ?? [])),
];

export const contentOf = (disk: LabDisk) =>
  createHash('sha256')
    .update(read(disk, 0, payloadOffset + 4096))
    .update(read(disk, places[1]!, 4096))
    .digest('hex');

export const holdsImage = (disk: LabDisk, image: Buffer) =>
  read(disk, payloadOffset, 4096).equals(image.subarray(payloadOffset, payloadOffset + 4096));
