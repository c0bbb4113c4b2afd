// Hashing costs as much CPU as receiving and writing together, so a large image is hashed on a second thread.
import { createHash } from 'node:crypto';
import { on } from 'node:events';
import { Worker } from 'node:worker_threads';
import { mib } from '../disk/access.ts';

export interface Hasher {
  update(bytes: Buffer): Promise<void>;
  /** In hex. */
  digest(): Promise<string>;
  close(): Promise<void>;
}

export function hashHere(algorithm: string): Hasher {
  const hash = createHash(algorithm);
  return {
    update: async (bytes) => void hash.update(bytes),
    digest: async () => hash.digest('hex'),
    close: async () => {},
  };
}

const slotBytes = 2 * mib;
const slots = 4;

// Text, because the agent is one bundled file. It answers each message, and so gives the slot back.
const program = `
  const { parentPort, workerData: { algorithm, memory } } = require('node:worker_threads');
  const hash = require('node:crypto').createHash(algorithm);
  parentPort.on('message', ({ offset, length, last }) => {
    hash.update(new Uint8Array(memory, offset, length));
    parentPort.postMessage(last ? hash.digest('hex') : '');
  });`;

export function hashInThread(algorithm: string): Hasher {
  const memory = new SharedArrayBuffer(slots * slotBytes);
  const ring = Buffer.from(memory);
  const worker = new Worker(program, { eval: true, workerData: { algorithm, memory } });
  const answers = on(worker, 'message');
  let offset = 0;
  let length = 0;
  let unanswered = 0;

  /** Hands over the present slot, and returns the latest answer once at most `most` slots are out. */
  async function send(last: boolean, most: number): Promise<string> {
    worker.postMessage({ offset, length, last });
    offset = (offset + slotBytes) % ring.length;
    length = 0;
    let answer = '';
    for (unanswered++; unanswered > most; unanswered--) [answer] = (await answers.next()).value as [string];
    return answer;
  }

  return {
    async update(bytes) {
      for (let done = 0; done < bytes.length; ) {
        const part = bytes.subarray(done, done + slotBytes - length);
        // fill() copies as a block; copy() would treat shared memory a word at a time.
        ring.fill(part, offset + length, offset + length + part.length);
        done += part.length;
        length += part.length;
        if (length === slotBytes) await send(false, slots - 1);
      }
    },
    digest: () => send(true, 0),
    async close() {
      await worker.terminate();
    },
  };
}
