import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { sha256, toQcow2 } from '../../../test/support/images.ts';
import { folderForTest } from '../../../test/support/service.ts';
import type { Disk } from '../../agent/kit/host.ts';
import { startTgtd } from '../../agent/simulated/tgtd.ts';
import { checkInitiator, writeToLun } from './index.ts';

const mib = 2 ** 20;
const { signal } = new AbortController();
const account = {
  host: '127.0.0.1',
  iqn: 'iqn.2008-10.org.openstack:test',
  lun: 1,
  user: 'user',
  password: 'one-time-password',
};
const region = { start: mib, size: 5 * mib };
const old = Buffer.alloc(8 * mib, 'old data');
const bytes = Buffer.concat([randomBytes(mib + 512), Buffer.alloc(2 * mib), randomBytes(1024)]);

async function setUp(format: 'raw' | 'qcow2', logical_sectors = 512) {
  const folder = folderForTest();
  const [path, disk] = [join(folder, 'an,image'), join(folder, 'disk')];
  writeFileSync(path, format === 'raw' ? bytes : await toQcow2(bytes));
  writeFileSync(disk, old);
  const request = {
    iqn: account.iqn,
    port: 0,
    initiatorAddress: account.host,
    chap: { username: account.user, password: account.password },
  };
  const tgtd = await startTgtd({ path: disk, logical_sectors } as Disk, request, signal);
  onTestFinished(() => tgtd.close());
  return { image: { path, format, virtualSize: bytes.length }, target: { ...account, port: tgtd.port, region }, disk };
}

test.each([
  ['raw', 512],
  ['qcow2', 4096],
] as const)(
  'a %s image, zeros and all, changes only its own bytes of a LUN with %i-byte sectors',
  async (format, sectors) => {
    const { image, target, disk } = await setUp(format, sectors);
    await writeToLun(image, target, 100_000, signal);
    const expected = Buffer.from(old);
    bytes.copy(expected, region.start);
    expect(sha256(readFileSync(disk))).toBe(sha256(expected));
  },
);

test('a wrong password, a small region and a silent target each end the write', async () => {
  const { image, target, disk } = await setUp('raw');
  await expect(writeToLun(image, { ...target, password: 'another-password' }, 100_000, signal)).rejects.toThrow(
    /Authentication failure/,
  );
  await expect(writeToLun(image, { ...target, region: { start: 0, size: 2 * mib } }, 100_000, signal)).rejects.toThrow(
    /3 MiB.*2 MiB/,
  );
  expect(sha256(readFileSync(disk))).toBe(sha256(old));

  const silent = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, account.host);
  await once(silent, 'listening');
  onTestFinished(() => void silent.close());
  const { port } = silent.address() as AddressInfo;
  await expect(writeToLun(image, { ...target, port }, 300, signal)).rejects.toThrow('no progress');
});

test('a qemu-img without its iSCSI driver is found out with no target', async () => {
  await checkInitiator(signal);
  const folder = folderForTest();
  writeFileSync(join(folder, 'qemu-img'), `#!/bin/sh\necho "Unknown driver 'iscsi'" >&2; exit 1`, { mode: 0o755 });
  onTestFinished(() => void vi.unstubAllEnvs());
  // PATH is read as the modules load.
  vi.stubEnv('PATH', folder).resetModules();
  await expect((await import('./index.ts')).checkInitiator(signal)).rejects.toThrow('qemu-block-extra');
});
