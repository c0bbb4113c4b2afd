// The agent in a process of its own, as on a real machine, with files for disks. Its argument is JSON.
import { type FileMachine, fileHost, startAgent } from '../../src/agent/index.ts';
import type { BootSettings } from '../../src/wire/protocol.ts';

const { settings, machine } = JSON.parse(process.argv[2] ?? '') as { settings: BootSettings; machine: FileMachine };
await startAgent({ settings, host: fileHost({ ...machine, alone: true }), listen: { host: '127.0.0.1', port: 0 } });
