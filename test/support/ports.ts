import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

/** A port below the range that the system hands out, so that it stays free while its server restarts. */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  const server = createServer();
  const free = await new Promise((resolve) => {
    server.once('error', () => resolve(false)).listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
  return free ? port : freePort();
}
