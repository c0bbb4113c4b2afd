import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** Passes connections on to a port of this host, and while it is armed cuts each whose answer holds `poison`. */
export async function faultyLink(address: string, poison: string) {
  const url = new URL(address);
  const port = Number(url.port);
  const link = { url: '', armed: true };
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    for (const socket of [client, upstream]) socket.on('error', () => {});
    client.on('close', () => upstream.destroy()).pipe(upstream);
    upstream.on('end', () => client.end());
    upstream.on('data', (chunk) => (link.armed && chunk.includes(poison) ? client.destroy() : client.write(chunk)));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  url.port = String((server.address() as AddressInfo).port);
  return Object.assign(link, { url: url.href });
}
