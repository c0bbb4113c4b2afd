// Answers in the plain form that boot loaders understand.
import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { FastifyReply } from 'fastify';
import { codeOf } from '../base/text.ts';

/** `sent` is the whole file. */
export type Sending = 'sent' | 'not sent' | 'missing';

const stalledMs = 300_000;

/** GRUB reads until the connection ends, whatever length it was told. */
const headers = { 'cache-control': 'no-store', connection: 'close' };

export const sendText = (reply: FastifyReply, text: string): FastifyReply =>
  reply.headers(headers).type('text/plain').send(text);

export async function sendFile(reply: FastifyReply, path: string, type: string): Promise<Sending> {
  const file = await open(path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  if (!file) return 'missing';
  try {
    const { size } = await file.stat();
    const response = reply.hijack().raw;
    response.setTimeout(stalledMs, () => response.destroy());
    response.writeHead(200, { ...headers, 'content-type': type, 'content-length': size });
    if (reply.request.method === 'HEAD') {
      response.end();
      return 'not sent';
    }
    const content = file.createReadStream({ autoClose: false, highWaterMark: 512 * 1024 });
    // A client may hang up the moment it has the last byte, which is no failure.
    await pipeline(content, response).catch(() => response.destroy());
    return content.bytesRead === size ? 'sent' : 'not sent';
  } finally {
    await file.close();
  }
}
