import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

// Each test worker counts through a block of its own, so that no port is given out twice before it is bound.
const blockSize = 2000;
const firstPort = 14_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 9) * blockSize;
let turn = randomInt(blockSize);

/** A port below the range that the system hands out, so that it stays free while its server restarts. */
export async function freePort(): Promise<number> {
  const port = firstPort + (turn++ % blockSize);
  const server = createServer();
  const free = await new Promise((resolve) => {
    server.once('error', () => resolve(false)).listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
  return free ? port : freePort();
}
