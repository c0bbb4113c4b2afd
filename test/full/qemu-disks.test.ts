// Images and disks on virtual machines. Scenarios are chained, since each boot takes a while.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { innerPorts } from '../../src/agent/linux/lio.ts';
import { run } from '../../src/base/spawn.ts';
import { addDisk } from '../../src/lab/kit/hardware.ts';
import { addressOf, forwardedPorts } from '../../src/lab/qemu/index.ts';
import { imageForTest, type LabMachine, makeAvailable, makeManageable, readDisk } from '../support/lab.ts';
import { folderForTest } from '../support/service.ts';
import { debianImage } from './qemu-debian-image.ts';
import { fastTrack, gib, guestForTest, metadataOnly, onlySomeGuests, tenantImageForTest } from './qemu-guests.ts';

const mib = 1024 ** 2;
const quickly = { ...metadataOnly, ...fastTrack };
const partitionImage = { image_type: 'partition', root_gb: 1 };
const configDrive = (hostname: string, user_data?: string) => ({ configdrive: { meta_data: { hostname }, user_data } });

/** User data that reports who has been on the ephemeral partition before, and signs it. */
const signEphemeral = (name: string) => `#!/bin/sh
mkdir /mnt && mount -t ext4 "$(findfs LABEL=ephemeral0)" /mnt && echo ${name} >>/mnt/visitors
echo wrought-tenant: visitors=$(cat /mnt/visitors)
umount /mnt
`;

function logIn(machine: LabMachine, user: string, options: string[], command: string, env?: Record<string, string>) {
  const settings = ['StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null', ...options];
  const target = ['-p', `${forwardedPorts.ssh.host}`, `${user}@${addressOf(machine.hardware)}`];
  return run('ssh', ['-F', 'none', ...settings.flatMap((each) => ['-o', each]), ...target, command], { env });
}

function ssh(machine: LabMachine, password: string, command: string) {
  const askpass = join(folderForTest(), 'askpass');
  writeFileSync(askpass, '#!/bin/sh\necho "$PASSWORD"\n', { mode: 0o700 });
  const env = { PASSWORD: password, SSH_ASKPASS: askpass, SSH_ASKPASS_REQUIRE: 'force' };
  return logIn(machine, 'rescue', ['PubkeyAuthentication=no'], command, env);
}

async function newKey() {
  const path = join(folderForTest(), 'key');
  await run('ssh-keygen', ['-t', 'ed25519', '-N', '', '-f', path]);
  return path;
}

/** QEMU's user network usually leads 10.0.2.2 to the host's loopback. */
async function expectNoWayToHost(inGuest: (command: string) => Promise<unknown>) {
  let connections = 0;
  const server = createServer((socket) => void (connections++, socket.destroy())).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  await expect(inGuest(`socat -u /dev/null TCP4:10.0.2.2:${port},connect-timeout=3`)).rejects.toThrow(/socat.*connect/);
  expect(connections).toBe(0);
}

async function expectRebuildKeepsEphemeral(bootMode: 'uefi' | 'bios', first: string, second: string) {
  // A lab guest relays the service's port on its own loopback, where the iSCSI target would like to listen.
  const guest = await guestForTest({ bootMode }, { ...quickly, 'machines.listen': `127.0.0.1:${innerPorts[0]}` });
  const { api, machine, tenantReport } = guest;
  const image = await tenantImageForTest('partition');
  const uuid = await makeAvailable(api, machine, { deploy_interface: first, rescue_interface: 'agent' });
  const instance = { ...image.instanceInfo, ...partitionImage, swap_mb: 64, ephemeral_gb: 1 };
  const report = (name: string, visitors: string) => [
    expect.stringMatching(/^root=\/dev\/nvme0n1p\d$/),
    `firmware=${bootMode}`,
    `hostname=${name}`,
    `visitors=${visitors}`,
    'ready',
  ];

  await api.set(uuid, 'instance_info', instance);
  await api.drive(uuid, 'active', configDrive('first', signEphemeral('first')));
  expect(await tenantReport()).toEqual(report('first', 'first'));

  // An active node's interfaces can be changed only in maintenance.
  await api.call('PUT', `/v1/nodes/${uuid}/maintenance`, {});
  await api.set(uuid, 'deploy_interface', second);
  await api.call('DELETE', `/v1/nodes/${uuid}/maintenance`);
  await api.set(uuid, 'instance_info/preserve_ephemeral', true);
  await api.drive(uuid, 'rebuild', configDrive('second', signEphemeral('second')));
  expect(await tenantReport()).toEqual(report('second', 'first second'));
  return { ...guest, uuid };
}

test('UEFI: a partition image over iscsi, a rebuild over direct that keeps ephemeral data, and a rescue', async () => {
  const { api, machine, uuid } = await expectRebuildKeepsEphemeral('uefi', 'iscsi', 'direct');
  const password = "it's a $ecret";
  await api.start(uuid, 'rescue', { rescue_password: password });
  expect(await api.settled(uuid)).toMatchObject({ provision_state: 'rescue', last_error: null });
  const { stdout } = await ssh(machine, password, 'mount -o ro LABEL=ephemeral0 /mnt && cat /mnt/visitors');
  expect(stdout).toBe('first\nsecond\n');
  // Two deploys have made one boot entry.
  expect((await ssh(machine, password, 'efibootmgr')).stdout.match(/Wrought/g)).toHaveLength(1);
  await expect(ssh(machine, 'another', 'true')).rejects.toThrow('Permission denied');
  await expectNoWayToHost((command) => ssh(machine, password, command));
});

test('erase_devices leaves a pattern nowhere but on a skipped disk, and the given keys log in', async () => {
  const [built, onKernelLine, other] = [await newKey(), await newKey(), await newKey()];
  const kernelArgs = `sshkey=${readFileSync(`${onKernelLine}.pub`, 'utf8').split(' ', 2).join()}`;
  const ramdisk = { sshKey: `${built}.pub`, kernelArgs };
  const { api, machine } = await guestForTest({ disks: [64 * mib, 8 * mib] }, fastTrack, ramdisk);
  const { disks } = machine.hardware;
  const skipped = disks[1]!;
  addDisk(machine.hardware, 16 * mib + 512);
  const pattern = "the last tenant's data ";
  for (const { path, bytes } of disks) writeFileSync(path, Buffer.alloc(bytes, pattern));
  const properties = { ...machine.node.properties, skip_block_devices: [{ serial: skipped.serial }] };
  const uuid = await makeAvailable(api, machine, { properties });
  expect(disks.map(({ path }) => readFileSync(path).includes(pattern))).toEqual([false, true, false]);
  expect(readFileSync(skipped.path).equals(Buffer.alloc(skipped.bytes, pattern))).toBe(true);
  const history = JSON.stringify(await api.call('GET', `/v1/nodes/${uuid}/history?detail=true`));
  for (const method of ['NVMe user data erase', 'overwritten with random data']) expect(history).toContain(method);

  const whoAmI = (key: string) =>
    logIn(machine, 'root', [`IdentityFile=${key}`, 'IdentitiesOnly=yes', 'BatchMode=yes'], 'id -un');
  for (const key of [built, onKernelLine]) expect((await whoAmI(key)).stdout).toBe('root\n');
  await expect(whoAmI(other)).rejects.toThrow('Permission denied');
});

describe.skipIf(onlySomeGuests)('with WROUGHT_ALL_GUESTS=1', () => {
  test('BIOS: a partition image over direct, and a rebuild over iscsi that keeps ephemeral data', async () => {
    await expectRebuildKeepsEphemeral('bios', 'direct', 'iscsi');
  });

  test('a whole-disk image over iscsi, on the smaller of two disks', async () => {
    const { api, machine, tenantReport } = await guestForTest({ bootMode: 'bios', disks: [8 * gib, 4 * gib] }, quickly);
    const uuid = await makeAvailable(api, machine, { deploy_interface: 'iscsi' });
    await api.set(uuid, 'instance_info', (await tenantImageForTest('whole-disk')).instanceInfo);
    await api.drive(uuid, 'active', configDrive('whole'));
    expect(await tenantReport()).toEqual([expect.stringMatching(/^root=/), 'firmware=bios', 'hostname=whole', 'ready']);
    expect([0, 1].map((disk) => String(readDisk(machine, 512, 8, disk)) === 'EFI PART')).toEqual([false, true]);
  });

  test.each(['uefi', 'bios'] as const)('%s: a RAID 1 root boots, also without its first disk', async (bootMode) => {
    const { api, machine, tenantReport } = await guestForTest({ bootMode, disks: [5 * gib, 5 * gib] }, quickly);
    const uuid = await makeManageable(api, machine, { raid_interface: 'agent' });
    const logical_disks = [{ size_gb: 'MAX', raid_level: '1', controller: 'software' }];
    await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, { logical_disks });
    await api.drive(uuid, 'clean', { clean_steps: [{ interface: 'raid', step: 'create_configuration' }] });
    await api.drive(uuid, 'provide');
    await api.set(uuid, 'instance_info', (await tenantImageForTest('whole-disk')).instanceInfo);
    await api.drive(uuid, 'active', configDrive('mirror'));
    const report = [expect.stringMatching(/^root=\/dev\/md/), `firmware=${bootMode}`, 'hostname=mirror', 'ready'];
    expect(await tenantReport()).toEqual(report);

    await machine.machine.powerOff();
    writeFileSync(machine.hardware.disks[0]!.path, Buffer.alloc(mib));
    await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power on' });
    expect(await tenantReport()).toEqual(report);
  });

  test("Debian's cloud-init applies the config drive", async () => {
    const image = await imageForTest(readFileSync(await debianImage()));
    const { api, machine, linesUpTo } = await guestForTest({}, quickly);
    // Over iSCSI the emulated CPU has no checksum to compute.
    const uuid = await makeAvailable(api, machine, { deploy_interface: 'iscsi' });
    await api.set(uuid, 'instance_info', { ...image.instanceInfo, ...partitionImage, root_gb: 2 });
    const userData = `#cloud-config
write_files: [{path: /etc/greeting, content: hello}]
runcmd: ['echo "report: $(hostname) $(cat /etc/greeting) $(cloud-id) end of report" >/dev/ttyS0']
`;
    await api.drive(uuid, 'active', configDrive('debian-1', userData));
    expect((await linesUpTo('end of report')).join('\n')).toContain('report: debian-1 hello configdrive end');
  });
});
