// Joins one connection of a QEMU guest, which comes as standard input and output, to HOST and PORT.
import { connect, Socket } from 'node:net';

const [host, port] = process.argv.slice(2);
const guest = new Socket({ fd: 0, readable: true, writable: true, allowHalfOpen: true });
const service = connect({ host, port: Number(port), allowHalfOpen: true, noDelay: true });
for (const socket of [guest, service]) socket.on('error', () => process.exit(1));
guest.pipe(service).pipe(guest);
