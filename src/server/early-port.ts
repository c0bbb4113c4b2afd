// Takes the API's port before the rest of the service is loaded, so that a client waits during a start instead of being
// refused. Nova fails a build when two connections, half a second apart, are refused.
import { createServer, type Server, type Socket } from 'node:net';
import { parseAddress } from './address.ts';

export interface EarlyPort {
  /** Frees the port for `listen`, and then gives `server` the connections that have waited. */
  handOver<T>(server: Server, listen: () => Promise<T>): Promise<T>;
  close(): void;
}

/** Nothing is read from a connection here. If the port can't be had, the real listener reports why. */
export async function takePortEarly(listen: string): Promise<EarlyPort> {
  const waiting: Socket[] = [];
  const holder = createServer({ pauseOnConnect: true, allowHalfOpen: true, noDelay: true }, (socket) =>
    waiting.push(socket.on('error', () => {})),
  );
  holder.maxConnections = 512;
  const address = parseAddress(listen, '--listen');
  // Newer releases of Node.js load modules without a pause in which the port could open.
  await new Promise<unknown>((resolve) => holder.on('error', resolve).once('listening', resolve).listen(address));
  return {
    async handOver(server, listen) {
      holder.close();
      const bound = await listen();
      for (const socket of waiting.splice(0)) {
        server.emit('connection', socket);
        socket.resume();
      }
      return bound;
    },
    close() {
      holder.close();
      for (const socket of waiting.splice(0)) socket.destroy();
    },
  };
}
