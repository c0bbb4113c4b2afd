// Finds where a raw image holds data, so that only that need be sent and written.
import { stat } from 'node:fs/promises';
import { bytesIn } from '../../base/byte-range.ts';
import type { DataMap, Extent } from '../../wire/deploy.ts';
import { hashExtents } from './hash-file.ts';
import { inThread } from './thread.ts';

const blockBytes = 2 ** 20;
/** Shorter runs of zeros are quicker sent than zeroed by a command. */
const shortestHole = 4 * blockBytes;
/** The map is stored with each operation. */
const mostHoles = 127;
/** If more than this fraction is data, a map saves less time than its second checksum costs. */
const fullest = 0.9;

// The first block always counts as data, because the agent detects the format from it.
const findZeros = `
  const { openSync, readSync } = load('node:fs');
  const file = openSync(input);
  const [block, zeros] = [Buffer.allocUnsafe(${blockBytes}), Buffer.alloc(${blockBytes})];
  const runs = [];
  for (let at = block.length, length; (length = readSync(file, block, 0, block.length, at)) > 0; at += length) {
    if (block.compare(zeros, 0, length, 0, length) !== 0) continue;
    if (runs.at(-1)?.end === at) runs.at(-1).end += length;
    else runs.push({ start: at, end: at + length });
  }
  return runs;`;

const lengthOf = ({ start, end }: Extent): number => end - start;

/** Undefined for an image that is nearly all data. What the map leaves out has been read, and found to be zeros. */
export async function mapData(path: string, signal: AbortSignal): Promise<DataMap | undefined> {
  const { size, blocks } = await stat(path);
  if (size <= shortestHole || blocks * 512 > fullest * size) return undefined;
  const holes = (await inThread<Extent[]>(findZeros, path, signal))
    .filter((run) => lengthOf(run) >= shortestHole)
    .sort((a, b) => lengthOf(b) - lengthOf(a))
    .slice(0, mostHoles)
    .sort((a, b) => a.start - b.start);
  const extents = [{ end: 0 }, ...holes]
    .map(({ end }, index) => ({ start: end, end: holes[index]?.start ?? size }))
    .filter((extent) => lengthOf(extent) > 0);
  if (bytesIn(extents) > fullest * size) return undefined;
  return { size, extents, sha256: await hashExtents(path, extents, 'sha256', signal) };
}
