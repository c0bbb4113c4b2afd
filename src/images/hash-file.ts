import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFile, stat } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import type { Checksum } from '../model/checksum.ts';

/** Below this, starting a thread costs more than the hashing. */
const smallFile = 4 * 2 ** 20;

// Text rather than a file of its own, so that it runs the same from the sources and from the bundle.
const workerProgram = `
  const load = process.getBuiltinModule;
  const { openSync, readSync } = load('node:fs');
  const { parentPort, workerData } = load('node:worker_threads');
  const hash = load('node:crypto').createHash(workerData.algorithm);
  const file = openSync(workerData.path);
  const buffer = Buffer.allocUnsafe(2 ** 20);
  for (let length; (length = readSync(file, buffer)) > 0; ) hash.update(buffer.subarray(0, length));
  parentPort.postMessage(hash.digest('hex'));
`;

/** Hashes on another thread, so that the API stays quick. */
export async function hashFile(path: string, algorithm: Checksum['algorithm'], signal: AbortSignal): Promise<Checksum> {
  if ((await stat(path)).size < smallFile)
    return {
      algorithm,
      value: createHash(algorithm)
        .update(await readFile(path, { signal }))
        .digest('hex'),
    };
  // The thread's files are closed when it ends.
  const worker = new Worker(workerProgram, { eval: true, execArgv: [], workerData: { path, algorithm } });
  try {
    const [value] = (await once(worker, 'message', { signal })) as [string];
    return { algorithm, value };
  } finally {
    await worker.terminate();
  }
}
