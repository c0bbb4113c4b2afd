// The agent in a process of its own, as on a real machine, with a file for its disk: agent.js SERVICE_URL DISK
import { randomUUID } from 'node:crypto';
import { fileHost, startAgent } from '../../src/agent/index.ts';

const [api_url = '', path = ''] = process.argv.slice(2);
const machine = { macs: ['52:54:00:00:00:01'], uuid: randomUUID(), serial: 'BENCH', bootMode: 'bios' } as const;
await startAgent({
  settings: { api_url },
  host: fileHost({ ...machine, disks: [{ path }], alone: true }),
  listen: { host: '127.0.0.1', port: 0 },
});
