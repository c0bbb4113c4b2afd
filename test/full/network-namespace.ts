// A provisioning network that nothing outside can see. The test file runs itself again in a new network namespace,
// and there builds a bridge with a tap device for QEMU and a cable for a DHCP client.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readlinkSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { programPath, run } from '../../src/base/spawn.ts';
import { folderForTest } from '../support/service.ts';

const namespaceOf = (pid: number | 'self') => readlinkSync(`/proc/${pid}/ns/net`);
const outer = process.env.WROUGHT_OUTER_NAMESPACE;
export const isInNamespace = outer !== undefined && outer !== namespaceOf('self');

export const network = { bridge: 'prov', address: '192.0.2.1', tap: 'guest', client: 'client' };

export async function canMakeNamespace() {
  const probe = ['--net', 'ip', 'tuntap', 'add', 'probe', 'mode', 'tap'];
  if (process.getuid?.() === 0 && (await run('unshare', probe, { accept: [0, 1, 2] })).status === 0) return true;
  console.warn('Skipped: network boot on QEMU needs root, network namespaces and /dev/net/tun.');
  return false;
}

export async function runInNamespace(file: string, env: Record<string, string>) {
  const only = process.env.WROUGHT_NETBOOT_TEST;
  const vitest = [packagePath('node_modules/vitest/vitest.mjs'), 'run', file, ...(only ? ['-t', only] : [])];
  const child = spawn('unshare', ['--net', process.execPath, ...vitest, '--reporter=verbose'], {
    cwd: packagePath(),
    env: { ...process.env, PATH: programPath, ...env, WROUGHT_OUTER_NAMESPACE: namespaceOf('self'), NO_COLOR: '1' },
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  return (await once(child, 'close'))[0];
}

const ip = (commands: string[], inside: string[] = []) =>
  run('nsenter', [...inside, 'ip', '-batch', '-'], { input: `${commands.join('\n')}\n` });

const cable = (end: string) => [
  `link add ${end} type veth peer ${end}-port`,
  `link set ${end}-port master ${network.bridge} up`,
];

export async function buildNetwork() {
  expect(isInNamespace).toBe(true);
  const { bridge, address, tap, client } = network;
  await ip([
    'link set lo up',
    `link add ${bridge} address 02:00:00:00:00:01 type bridge`,
    `address add ${address}/24 dev ${bridge}`,
    `link set ${bridge} up`,
    `tuntap add ${tap} mode tap`,
    `link set ${tap} master ${bridge} up`,
    ...cable(client),
    `link set ${client} up`,
  ]);
  await vi.waitUntil(() => bridge in networkInterfaces(), 60_000);
}

/** Takes a device off the bridge until the test ends. */
export async function unplugForTest(device: string) {
  await ip([`link set ${device} nomaster`]);
  onTestFinished(async () => {
    await ip([`link set ${device} master ${network.bridge}`]);
  });
}

/** What a machine with this MAC address is given; undefined if nobody answers. `says` are udhcpc's flags. */
export async function askDhcp(mac: string, says: string[] = []) {
  const script = join(folderForTest(), 'bound');
  writeFileSync(script, '#!/bin/sh\n[ "$1" != bound ] || env\n', { mode: 0o700 });
  await ip([`link set ${network.client} address ${mac}`]);
  const flags = ['-i', network.client, '-f', '-q', '-n', '-t', '2', '-T', '1', '-s', script, ...says];
  const { status, stdout } = await run('busybox', ['udhcpc', ...flags], { accept: [0, 1] });
  const valueOf = (name: string) => new RegExp(`^${name}=(.*)`, 'm').exec(stdout)?.[1];
  return status === 0 ? { ip: valueOf('ip'), file: valueOf('boot_file'), router: valueOf('router') } : undefined;
}

/** Runs a program until the test ends. */
export function programForTest(program: string, args: string[]) {
  const child = spawn('setpriv', ['--pdeathsig=KILL', program, ...args], {
    stdio: 'ignore',
    env: { PATH: programPath },
  });
  const ended = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return child.pid!;
}

let sites = 0;

export const iscServer = '/usr/sbin/dhcpd';

/** Each gets a folder and the lines to add, and gives its command. */
const siteServers = {
  dnsmasq(folder: string, lines: string) {
    const config = join(folder, 'site.conf');
    writeFileSync(
      config,
      `port=0\nno-ping\nleasefile-ro\ndhcp-no-override\ndhcp-range=192.0.2.50,192.0.2.60\n${lines}`,
    );
    return ['dnsmasq', '--no-daemon', `--conf-file=${config}`];
  },
  isc(folder: string, lines: string) {
    const [config, leases] = [join(folder, 'site.conf'), join(folder, 'leases')];
    const subnet = 'subnet 192.0.2.0 netmask 255.255.255.0 { range 192.0.2.50 192.0.2.60; }';
    writeFileSync(config, `ping-check false;\n${lines}\n${subnet}\n`);
    writeFileSync(leases, '');
    return [iscServer, '-f', '--no-pid', '-cf', config, '-lf', leases];
  },
};

/** The site's own DHCP server, on another host of the same network. */
export async function siteDhcpForTest(lines: string, server: keyof typeof siteServers = 'dnsmasq') {
  const host = programForTest('unshare', ['--net', 'sleep', 'infinity']);
  await expect.poll(() => namespaceOf(host)).not.toBe(namespaceOf('self'));
  const [end, inside] = [`site${++sites}`, [`--net=/proc/${host}/ns/net`]];
  await ip([...cable(end), `link set ${end} netns ${host}`]);
  await ip([`address add 192.0.2.2/24 dev ${end}`, `link set ${end} up`], inside);
  programForTest('nsenter', [...inside, ...siteServers[server](folderForTest(), lines)]);
}
