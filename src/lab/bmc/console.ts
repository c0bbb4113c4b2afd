// The machine's serial port as a WebSocket, at the path where OpenBMC has it.
import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { createWebSocketStream, WebSocketServer } from 'ws';
import type { SerialPort } from '../kit/serial.ts';
import type { Sessions } from './sessions.ts';
import type { BmcFaults } from './state.ts';

/** Returns a function that closes the open consoles. */
export function addConsole(server: Server, port: SerialPort, sessions: Sessions, faults: BmcFaults): () => void {
  const sockets = new WebSocketServer({ noServer: true, path: '/console0', maxPayload: 1024 * 1024 });
  server.on('upgrade', (request: IncomingMessage, connection: Duplex, head: Buffer) => {
    connection.on('error', () => {});
    if (faults.lacksConsole) connection.end('HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n');
    else if (!sessions.admits(request)) connection.end('HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n');
    else sockets.handleUpgrade(request, connection, head, (socket) => port.attach(createWebSocketStream(socket)));
  });
  return () => sockets.clients.forEach((socket) => socket.terminate());
}
