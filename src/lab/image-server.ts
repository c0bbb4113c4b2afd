// Serves one image from memory on a loopback port.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface ImageServer {
  url: string;
  bytes: Buffer;
  sha256: string;
  /** The `instance_info` that deploys this image. */
  instanceInfo: { image_source: string; image_checksum: string };
  /** How many downloads have begun. */
  downloads: number;
  /** Until the returned function is called, downloads stop halfway. */
  stall(): () => void;
  close(): Promise<void>;
}

export async function serveImage(bytes: Buffer, name = 'image.raw'): Promise<ImageServer> {
  let flowing = Promise.resolve();
  const server = createServer((request, response) => {
    if (request.url !== `/${name}`) return void response.writeHead(404).end();
    response.writeHead(200, { 'Content-Type': 'application/octet-stream', 'Content-Length': bytes.length });
    if (request.method === 'HEAD') return void response.end();
    image.downloads++;
    const half = Math.floor(bytes.length / 2);
    response.write(bytes.subarray(0, half));
    void flowing.then(() => response.end(bytes.subarray(half)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${name}`;
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  const image: ImageServer = {
    url,
    bytes,
    sha256,
    instanceInfo: { image_source: url, image_checksum: sha256 },
    downloads: 0,
    stall() {
      let release: () => void;
      flowing = new Promise((resolve) => (release = resolve));
      return () => release();
    },
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
  return image;
}
