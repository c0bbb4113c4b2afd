import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/** A web server on loopback that ends with the running test, and remembers its requests. */
export async function webForTest(listener: RequestListener, tls?: { key: string; cert: string }, host = '127.0.0.1') {
  const server: Server = tls ? createTlsServer(tls, listener) : createServer(listener);
  const requests: IncomingMessage[] = [];
  server.prependListener('request', (request) => requests.push(request));
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const gets = (path: string) => requests.filter((each) => each.method === 'GET' && each.url === path).length;
  return { url: `${tls ? 'https' : 'http'}://${host}:${port}`, port, server, requests, gets };
}

/** Serves files by path; a test may change them. */
export function filesForTest(files: Record<string, Buffer | string>) {
  return webForTest((request, response) => {
    const body = files[request.url!];
    if (body === undefined) response.writeHead(404).end();
    else response.writeHead(200, { 'content-length': Buffer.byteLength(body) }).end(body);
  });
}
