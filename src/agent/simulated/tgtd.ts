// A simulated machine's iSCSI target: a tgtd of its own, on loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { retry, TransientError } from '../../base/retry.ts';
import { programPath, run } from '../../base/spawn.ts';
import { messageOf } from '../../base/text.ts';
import { iscsiLun } from '../../wire/deploy.ts';
import type { Disk, IscsiExport, RunningTarget } from '../kit/host.ts';

const loopback = '127.0.0.1';

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, loopback);
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

async function startOnce(disk: Disk, request: IscsiExport, signal: AbortSignal): Promise<RunningTarget> {
  const port = await freePort();
  const folder = await mkdtemp(join(tmpdir(), 'wrought-tgtd-'));
  const env = { PATH: programPath, TGT_IPC_SOCKET: join(folder, 'socket') };
  // setpriv ends tgtd if this process is killed. tgtd ignores SIGTERM.
  const daemon = spawn('setpriv', ['--pdeathsig', 'KILL', 'tgtd', '-f', '--iscsi', `portal=${loopback}:${port}`], {
    env,
    stdio: 'ignore',
  });
  const ended = once(daemon, 'close').catch(() => {});
  async function close(): Promise<void> {
    daemon.kill('SIGKILL');
    await ended;
    await rm(folder, { recursive: true, force: true });
  }
  const admin = (mode: string, operation: string, ...args: string[]) =>
    run('tgtadm', ['--lld', 'iscsi', '--mode', mode, '--op', operation, ...args], { env, signal });

  try {
    const portals = await retry({ attempts: 100, firstMs: 20, longestMs: 300, signal }, () =>
      admin('portal', 'show').catch((error: unknown) => {
        if (daemon.exitCode === null) throw new TransientError(messageOf(error));
        throw new Error('tgtd did not start. An iSCSI deploy to a simulated machine needs the package tgt.');
      }),
    );
    // If its port has been taken, tgtd listens on every address instead.
    if (portals.stdout.trim() !== `Portal: ${loopback}:${port},1`) throw new TransientError('tgtd found no free port.');
    const target = ['--tid', '1'];
    const unit = [...target, '--lun', `${iscsiLun}`];
    const user = `--user=${request.chap.username}`;
    await admin('target', 'new', ...target, `--targetname=${request.iqn}`);
    await admin('logicalunit', 'new', ...unit, '--backing-store', disk.path, '--blocksize', `${disk.logical_sectors}`);
    await admin('logicalunit', 'update', ...unit, '--params', 'thin_provisioning=1');
    await admin('account', 'new', user, `--password=${request.chap.password}`);
    await admin('account', 'bind', ...target, user);
    await admin('target', 'bind', ...target, '--initiator-address', request.initiatorAddress);
    return { port, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Uses a free port instead of the requested one, because many machines share one address. */
export function startTgtd(disk: Disk, request: IscsiExport, signal: AbortSignal): Promise<RunningTarget> {
  return retry({ attempts: 3, firstMs: 10, longestMs: 100, signal }, () => startOnce(disk, request, signal));
}
