// Sends answers.
//
// Guarantee: a client that stops reading a large answer is disconnected, and sooner when many do.
import type { ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { realInterval } from '../../base/clock.ts';
import { invalid, Refusal } from '../../model/errors.ts';
import { limits } from './limits.ts';

/** A smaller answer fits in the socket's buffer, whether or not the client reads it. */
const largeBytes = 64 * 1024;
const slowestBytesPerSecond = 64 * 1024;
/** About what a streamed list holds at one time. */
const streamBytes = 16 * 2 ** 20;

let heldBytes = 0;

/** A socket's own time-out won't do: any byte from the client resets that. */
function watch(response: ServerResponse, bytes: number): void {
  const { usual, crowded } = limits.unreadSeconds;
  let [taken, seconds] = [0, 0];
  const timer = realInterval(() => {
    const { bytesWritten = 0, writableLength: waiting = 0 } = response.socket ?? {};
    seconds = response.socket && (waiting === 0 || bytesWritten - waiting > taken) ? 0 : seconds + 1;
    taken = bytesWritten - waiting;
    // A write shows no progress until it is complete, so allow more time for a large one.
    const allowed = heldBytes > limits.unreadBytes ? crowded : usual + waiting / slowestBytesPerSecond;
    if (seconds > allowed) response.req.socket.destroy();
    if (response.req.socket.destroyed) release();
  }, 1000).unref();
  function release(): void {
    response.off('close', release);
    clearInterval(timer);
    heldBytes -= bytes;
  }
  heldBytes += bytes;
  response.once('close', release);
}

export function refuseIfTooManyUnread(): void {
  if (heldBytes < limits.mostUnreadBytes) return;
  throw new Refusal('unavailable', 'Too many large lists are being sent at once. Ask again, or ask for less.', {
    retryAfterSeconds: limits.unreadSeconds.crowded,
  });
}

export function sendBytes(reply: FastifyReply, bytes: string | Buffer | Readable): FastifyReply {
  const held = bytes instanceof Readable ? streamBytes : bytes.length;
  if (held > largeBytes && !reply.raw.destroyed) watch(reply.raw, held);
  return reply.send(bytes);
}

/** Fires when the client no longer waits for the answer. */
export function untilClosed(reply: FastifyReply): AbortSignal {
  const gone = new AbortController();
  reply.raw.on('close', () => gone.abort(invalid('The client has gone.')));
  return gone.signal;
}
