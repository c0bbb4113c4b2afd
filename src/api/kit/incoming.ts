/**
 * Reads request bodies.
 *
 * Guarantees:
 * - Unfinished bodies together hold a bounded amount of memory, and none holds it for long.
 * - Anonymous clients can't use up the memory that is set aside for signed-in ones.
 * - A client that is refused while it is still sending can read the refusal.
 */
import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { type Budget, createBudget } from '../../base/budget.ts';
import { realTimeout } from '../../base/clock.ts';
import { formatBytes } from '../../base/text.ts';
import { invalid, Refusal } from '../../model/errors.ts';
import { limits } from './limits.ts';

interface BodyPool {
  budget: Budget;
  /** For each unfinished body, oldest first, the function that refuses it. */
  holders: Set<(error: Error) => void>;
}

const crowded = (): Refusal =>
  new Refusal('unavailable', 'Too many bodies are arriving at once, and this one took longest. Send it again.', {
    retryAfterSeconds: 5,
  });
const tooLarge = (limit: number): Refusal =>
  new Refusal('too-large', `The body is larger than ${formatBytes(limit)}, the limit of this route.`);
const tooSlow = (): Refusal =>
  new Refusal(
    'too-slow',
    `The body did not arrive in time. Send at least ${formatBytes(limits.bodyBytesPerSecond)} a second, with no pause of ${limits.bodyPauseSeconds} s.`,
  );

const roomOf = (bytes: number): BodyPool => ({ budget: createBudget(bytes, crowded), holders: new Set() });
const pools = { strangers: roomOf(limits.unfinishedBytes.strangers), users: roomOf(limits.unfinishedBytes.users) };

/** The memory that a chunk takes besides its bytes. Counting it also bounds a body that arrives byte by byte. */
const chunkOverhead = 256;

export function readBody(raw: IncomingMessage, limit: number, from: keyof typeof pools): Promise<Buffer> {
  if (Number(raw.headers['content-length']) > limit) return Promise.reject(tooLarge(limit));
  const { budget, holders } = pools[from];
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    const pauseMs = limits.bodyPauseSeconds * 1000;
    let [length, due] = [0, performance.now() + pauseMs];
    // Most bodies have arrived whole by now.
    let timer = raw.complete ? undefined : realTimeout(checkPace, pauseMs);

    function checkPace(): void {
      if (performance.now() >= due) refuse(tooSlow());
      else timer = realTimeout(checkPace, due - performance.now());
    }
    function release(): void {
      raw.off('data', take).off('end', finish).off('close', cutShort);
      clearTimeout(timer);
      holders.delete(refuse);
      budget.grant(length + chunks.length * chunkOverhead);
      chunks.length = 0;
    }
    function refuse(error: Error): void {
      release();
      reject(error);
    }
    function cutShort(): void {
      refuse(invalid('The connection closed before the body was complete.'));
    }
    function finish(): void {
      resolve(Buffer.concat(chunks, length));
      release();
    }
    function take(chunk: Buffer): void {
      if (length + chunk.length > limit) return refuse(tooLarge(limit));
      const cost = chunk.length + chunkOverhead;
      // Refusing the newest instead would let a few stalled senders lock out every machine.
      for (const evict of holders) {
        if (budget.left >= cost) break;
        evict(crowded());
        if (evict === refuse) return;
      }
      budget.spend(cost);
      chunks.push(chunk);
      length += chunk.length;
      due = Math.min(performance.now() + pauseMs, due + (1000 * chunk.length) / limits.bodyBytesPerSecond);
    }

    holders.add(refuse);
    if (raw.destroyed) cutShort();
    else raw.on('data', take).on('end', finish).on('close', cutShort);
  });
}

export const isStillSending = ({ complete, headers }: IncomingMessage): boolean =>
  !complete && (Number(headers['content-length']) > 0 || 'transfer-encoding' in headers);

const lingerMs = { silent: 5000, inAll: 30_000 };

/**
 * Reads and drops what a refused client still sends, and cuts off one that doesn't finish. Closing a socket with unread
 * bytes resets it, and most clients then report a broken pipe and never read the answer.
 */
export function discardRest(incoming: Readable): Promise<void> {
  return new Promise((resolve) => {
    if (incoming.destroyed) return resolve();
    const cutOff = (): void => void incoming.destroy();
    const [silence, deadline] = [realTimeout(cutOff, lingerMs.silent), realTimeout(cutOff, lingerMs.inAll)];
    function end(): void {
      clearTimeout(silence);
      clearTimeout(deadline);
      resolve();
    }
    incoming.on('data', () => silence.refresh());
    incoming.once('close', end).resume();
  });
}
