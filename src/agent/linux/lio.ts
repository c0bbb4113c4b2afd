// Exports a disk with the kernel's iSCSI target (LIO). LIO can't filter clients by address, so it listens on loopback,
// behind a relay that admits only the conductor.

import { once } from 'node:events';
import { mkdir, rmdir, symlink, unlink, writeFile } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { flushToDisk } from '../../base/files.ts';
import { run } from '../../base/spawn.ts';
import { codeOf } from '../../base/text.ts';
import { iscsiLun } from '../../wire/deploy.ts';
import type { Disk, IscsiExport, RunningTarget } from '../kit/host.ts';
import { waitForUdev } from './devices.ts';

const configFolder = '/sys/kernel/config/target';
export const innerPorts = [13_260, 13_261, 13_262, 13_263];

/** Passes connections from one address on to a port on loopback, and drops all others. */
export async function relayFrom(
  address: string,
  listen: { host: string; port: number },
  toPort: number,
): Promise<RunningTarget> {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (outer) => {
    if (outer.remoteAddress?.replace(/^::ffff:/, '') !== address) return void outer.destroy();
    const inner = connect({ host: '127.0.0.1', port: toPort, noDelay: true });
    for (const [from, to] of [
      [outer, inner],
      [inner, outer],
    ] as const) {
      sockets.add(from);
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from));
      from.pipe(to);
    }
  });
  await once(server.listen(listen), 'listening');
  return {
    port: (server.address() as { port: number }).port,
    async close() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), 'close');
    },
  };
}

export async function exportWithLio(disk: Disk, request: IscsiExport, signal: AbortSignal): Promise<RunningTarget> {
  await run('modprobe', ['-a', 'target_core_iblock', 'iscsi_target_mod'], { signal });
  await waitForUdev(signal);
  const undo: (() => Promise<unknown>)[] = [];
  async function close(): Promise<void> {
    for (let step = undo.pop(); step; step = undo.pop()) await step();
  }
  async function create(...path: string[]): Promise<string> {
    const folder = join(...path);
    await mkdir(folder);
    undo.push(() => rmdir(folder));
    return folder;
  }
  async function set(folder: string, values: Record<string, string>): Promise<void> {
    for (const [file, value] of Object.entries(values)) await writeFile(join(folder, file), value, { signal });
  }
  /** Tries each port in turn. The kernel reports a port in use as EINVAL, like any other refusal. */
  async function listen(group: string): Promise<number> {
    for (const port of innerPorts) {
      try {
        await create(group, `np/127.0.0.1:${port}`);
        return port;
      } catch (error) {
        if (codeOf(error) !== 'EINVAL') throw error;
      }
    }
    throw new Error(
      `The kernel's iSCSI target can listen on none of the ports ${innerPorts.join(', ')}. The agent's logs hold the reason, in dmesg.`,
    );
  }

  try {
    undo.push(() => flushToDisk(disk.path));
    const store = await create(await create(configFolder, 'core/iblock_0'), 'disk');
    await set(store, { control: `udev_path=${disk.path}`, enable: '1' });
    await mkdir(join(configFolder, 'iscsi'), { recursive: true });
    const group = await create(await create(configFolder, 'iscsi', request.iqn), 'tpgt_1');
    const link = join(await create(group, `lun/lun_${iscsiLun}`), 'disk');
    await symlink(store, link);
    undo.push(() => unlink(link));
    const innerPort = await listen(group);
    await set(group, {
      'auth/userid': request.chap.username,
      'auth/password': request.chap.password,
      'attrib/authentication': '1',
      'attrib/generate_node_acls': '1',
      'attrib/demo_mode_write_protect': '0',
      enable: '1',
    });
    undo.push(() => writeFile(join(group, 'enable'), '0'));
    const relay = await relayFrom(request.initiatorAddress, { host: '::', port: request.port }, innerPort);
    undo.push(() => relay.close());
    return { port: relay.port, close };
  } catch (error) {
    await close();
    throw error;
  }
}
