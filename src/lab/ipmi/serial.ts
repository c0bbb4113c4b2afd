import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { SerialPort } from '../kit/serial.ts';

/** ipmi_sim reaches the serial port over TCP, once for each session. */
export async function offerSerialPort(serial: SerialPort): Promise<{ port: number; close(): void }> {
  let current: Socket | undefined;
  const server = createServer((socket) => {
    current?.destroy();
    current = socket;
    serial.attach(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      current?.destroy();
    },
  };
}
