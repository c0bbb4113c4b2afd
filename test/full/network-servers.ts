// What else is on the provisioning network of the tests: a tenant's kernel, an iSCSI volume, and a firewall.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import type { Disk } from '../../src/agent/kit/host.ts';
import { startTgtd } from '../../src/agent/simulated/tgtd.ts';
import { run } from '../../src/base/spawn.ts';
import { imageForTest } from '../support/lab.ts';
import { folderForTest } from '../support/service.ts';
import { tcpProxyForTest } from '../support/tcp-proxy.ts';
import { network } from './network-namespace.ts';

async function listenForTest(server: Server) {
  await once(server.listen(0, network.address), 'listening');
  onTestFinished(() => void server.close());
  return `${network.address}:${(server.address() as AddressInfo).port}`;
}

async function asRawFile(qcow2: Buffer) {
  const path = join(folderForTest(), 'raw');
  writeFileSync(`${path}.qcow2`, qcow2);
  await run('qemu-img', ['convert', '-f', 'qcow2', '-O', 'raw', `${path}.qcow2`, path]);
  return path;
}

/** Serves the kernel and initramfs that the practice partition image holds. */
export async function tenantKernelForTest(qcow2: Buffer) {
  const root = await asRawFile(qcow2);
  const serve = async (name: string) => {
    await run('debugfs', ['-R', `dump /boot/${name} ${root}.${name}`, root]);
    return (await imageForTest(readFileSync(`${root}.${name}`), name)).url;
  };
  return { kernel: await serve('vmlinuz'), ramdisk: await serve('initrd.img') };
}

/** A volume of tgt's with this image, as the properties of a volume target. */
export async function volumeForTest(qcow2: Buffer) {
  const chap = { username: 'guest', password: 'a ${b} || #secret' };
  const iqn = 'iqn.2026-01.com.example:volume';
  const disk = { path: await asRawFile(qcow2), logical_sectors: 512 } as Disk;
  const tgtd = await startTgtd(
    disk,
    { iqn, port: 0, initiatorAddress: '127.0.0.1', chap },
    new AbortController().signal,
  );
  onTestFinished(() => tgtd.close());
  // It listens on loopback only.
  const relay = createServer({ noDelay: true }, (guest) => {
    pipeline(guest, connect({ port: tgtd.port, host: '127.0.0.1', noDelay: true }), guest, () => {});
  });
  const login = { auth_method: 'CHAP', auth_username: chap.username, auth_password: chap.password };
  return { target_portal: await listenForTest(relay), target_iqn: iqn, target_lun: 1, ...login };
}

/** Passes connections on to the service, but hangs up on those that it is told to. */
export async function proxyForTest(service: string, blocks: (sent: Buffer) => boolean = () => false) {
  let blocked = 0;
  const proxy = await tcpProxyForTest(network.address);
  proxy.backends = [service];
  proxy.drops = (sent) => blocks(sent) && ++blocked > 0;
  return { url: proxy.url, blocked: () => blocked };
}
