// A guest on Linux bridges, in a network namespace of the test's own. The provisioning network has IPv6 only, no DHCP,
// and TLS in both directions.
import { readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { buildTenantImage, ensureRamdisk } from '../../src/ramdisk/index.ts';
import * as lab from '../support/lab.ts';
import { folderForTest } from '../support/service.ts';
import * as net from './network-namespace.ts';
import { guestForTest } from './qemu-guests.ts';

const [serviceAddress, neighbourAddress] = ['2001:db8:10::1', '2001:db8:100::1'];
const ip = (commands: string, inside: string[] = []) =>
  run('nsenter', [...inside, 'ip', '-batch', '-'], { input: `${commands}\n` });

test.skipIf(net.isInNamespace)('the switch works in a namespace', { timeout: 1_800_000 }, async ({ skip }) => {
  if (!(await net.canMakeNamespace())) skip();
  // These need Debian's mirror, which the namespace cannot reach.
  const folder = folderForTest();
  await ensureRamdisk(folder);
  await buildTenantImage(join(folder, 'tenant.qcow2'), { kind: 'whole-disk' });
  expect(await net.runInNamespace(import.meta.filename, { WROUGHT_TENANT: join(folder, 'tenant.qcow2') })).toBe(0);
});

/** The service is on VLAN 10, and another host of the tenant's on VLAN 100. */
async function buildBridges() {
  const neighbour = net.programForTest('unshare', ['--net', 'sleep', 'infinity']);
  await expect.poll(() => readlinkSync(`/proc/${neighbour}/ns/net`)).not.toBe(readlinkSync('/proc/self/ns/net'));
  await ip(`link set lo up
    tuntap add tap1 mode tap
    link add vlan10 address 02:00:00:00:00:10 up type bridge
    address add ${serviceAddress}/64 dev vlan10 nodad
    link add vlan100 up type bridge
    link add cable type veth peer far netns ${neighbour}
    link set cable master vlan100 up`);
  await ip(`address add ${neighbourAddress}/64 dev far nodad\nlink set far up`, [`--net=/proc/${neighbour}/ns/net`]);
}

async function tlsSettings() {
  const folder = folderForTest();
  const [key, cert] = [join(folder, 'key'), join(folder, 'cert')];
  const subject = ['-subj', '/CN=Wrought', '-addext', `subjectAltName=IP:${serviceAddress}`];
  await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, ...subject, '-out', cert]);
  return {
    'machines.enable_tls': true,
    'machines.cert_file': cert,
    'machines.key_file': key,
    'agent.require_tls': true,
  };
}

/** The tenant gives itself an address on both networks, and keeps trying both. */
const userData = `#!/bin/sh
modprobe virtio_net
echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
ip link set eth0 up
ip address add 2001:db8:100::9/64 dev eth0
ip address add 2001:db8:10::9/64 dev eth0
try() { ping6 -c 1 -W 3 $1 >/dev/null 2>&1 && echo yes || echo no; }
while sleep 1; do echo "reach: neighbour=$(try ${neighbourAddress}) service=$(try ${serviceAddress})"; done &
`;

test.runIf(net.isInNamespace)('a deployed guest can no longer reach the provisioning network', async () => {
  await buildBridges();
  const { api, machine, linesUpTo } = await guestForTest(
    { taps: ['tap1'] },
    {
      ...(await tlsSettings()),
      'machines.listen': `[${serviceAddress}]:7385`,
      'conductor.automated_clean': false,
      'switch.driver': 'linux-bridge',
      'switch.bridge_ports': 'tap*',
      'ironic_networking.provisioning_network': 10,
    },
  );
  const mac = machine.hardware.macs[0]!;
  const network_data = {
    links: [
      { id: 'card', type: 'phy', ethernet_mac_address: mac },
      { id: 'bond', type: 'bond', ethernet_mac_address: mac, bond_mode: 'active-backup', bond_links: ['card'] },
      { id: 'tagged', type: 'vlan', vlan_mac_address: mac, vlan_link: 'bond', vlan_id: 7 },
    ],
    networks: [
      { id: 'ours', network_id: 'ours', type: 'ipv6', link: 'bond', ip_address: '2001:db8:10::5/64' },
      { id: 'other', network_id: 'other', type: 'ipv4_dhcp', link: 'tagged' },
    ],
    services: [],
  };
  const uuid = await lab.makeManageable(api, machine, { network_interface: 'switch', network_data });
  const { ports } = await api.call<{ ports: { uuid: string }[] }>('GET', '/v1/ports');
  const value = { switch_id: '02:00:00:00:00:10', port_id: 'tap1' };
  await api.call('PATCH', `/v1/ports/${ports[0]!.uuid}`, [{ op: 'add', path: '/local_link_connection', value }]);
  await api.call('POST', `/v1/nodes/${uuid}/vifs`, { id: 'web', vlan: 100 });
  await api.drive(uuid, 'provide');

  const image = await lab.imageForTest(readFileSync(process.env.WROUGHT_TENANT!), 'tenant.qcow2');
  await api.set(uuid, 'instance_info', image.instanceInfo);
  const callbacks = new Set<unknown>();
  await api.drive(uuid, 'active', { configdrive: { user_data: userData } }, (node) =>
    callbacks.add((node.driver_internal_info as { agent_url?: string }).agent_url),
  );
  expect(callbacks).toContain('https://[2001:db8:10::5]:9999');
  const output = (await linesUpTo('reach: neighbour=yes service=no')).join('\n');
  expect(output).toContain('Applied network_data');
  expect(output).not.toContain('service=yes');

  // The guest's own check can succeed: only its VLAN keeps it out.
  await ip('link set tap1 master vlan10');
  await linesUpTo('reach: neighbour=no service=yes');
  await api.drive(uuid, 'deleted');
  expect((await run('ip', ['link', 'show', 'tap1'])).stdout).not.toContain('master');
});
