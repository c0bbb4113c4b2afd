// OpenIPMI's simulator on a loopback port, with a chassis whose state is in files.
import { spawn } from 'node:child_process';
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { programPath, run } from '../../src/base/spawn.ts';

export function lacksIpmiSim() {
  const has = (program: string) => programPath.split(':').some((dir) => existsSync(join(dir, program)));
  if (has('ipmi_sim') && has('ipmitool')) return false;
  console.warn('Skipped: these tests need the packages openipmi and ipmitool.');
  return true;
}

async function bindLoopback(): Promise<Socket> {
  const socket = createSocket('udp4');
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return socket;
}

export async function freeUdpPort(): Promise<number> {
  const probe = await bindLoopback();
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** A port that takes packets until the running test ends, and never answers. */
export async function udpForTest(): Promise<Socket> {
  const socket = await bindLoopback();
  onTestFinished(() => void socket.close());
  return socket;
}

const chassisScript = `#!/bin/sh
cd "$(dirname "$0")"
case $1 in
  get) echo "$2:$(cat "$2")" ;;
  set) echo "$2 $3" >> log; if [ "$2" = shutdown ]; then echo 0 > power; else echo "$3" > "$2"; fi ;;
esac
`;

/** `maker` is an IANA enterprise number. */
export async function ipmiSimForTest(maker = 0x1291) {
  const dir = mkdtempSync(join(tmpdir(), 'wrought-ipmi-'));
  const port = await freeUdpPort();
  const password = 's3cret;word';
  const auths = ['callback', 'user', 'operator', 'admin'].map((level) => `allowed_auths_${level} md5`);
  const files = {
    chassis: chassisScript,
    power: '0',
    boot: 'none',
    log: '',
    'lan.conf': [
      'name "test"',
      'set_working_mc 0x20',
      'startlan 1',
      `addr 127.0.0.1 ${port}`,
      'priv_limit admin',
      ...auths,
      `guid ${'a1'.repeat(16)}`,
      'endlan',
      `chassis_control "${join(dir, 'chassis')}"`,
      `user 2 true "admin" "${password}" admin 10 md5`,
      '',
    ].join('\n'),
    commands: `mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f ${maker} 0xf02\nmc_enable 0x20\n`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text, { mode: 0o700 });
  const sim = spawn('ipmi_sim', ['-c', 'lan.conf', '-f', 'commands', '-s', dir, '-n'], { cwd: dir, stdio: 'ignore' });
  const ended = once(sim, 'exit');
  onTestFinished(async () => {
    sim.kill('SIGKILL');
    await ended;
    rmSync(dir, { recursive: true, force: true });
  });
  const ping = [
    '-I',
    'lanplus',
    '-C',
    '3',
    '-H',
    '127.0.0.1',
    '-p',
    `${port}`,
    '-U',
    'admin',
    '-E',
    '-R',
    '1',
    '-N',
    '1',
    'raw',
    '6',
    '1',
  ];
  await expect
    .poll(async () => (await run('ipmitool', ping, { env: { IPMITOOL_PASSWORD: password }, accept: [0, 1] })).status)
    .toBe(0);
  return {
    info: {
      ipmi_address: '127.0.0.1',
      ipmi_port: port,
      ipmi_username: 'admin',
      ipmi_password: password,
      ipmi_cipher_suite: 3,
    },
    /** What the chassis was told, such as `power 1`. */
    orders: () => readFileSync(join(dir, 'log'), 'utf8').split('\n').filter(Boolean),
  };
}

/** Stands in front of a BMC and keeps what is sent to it, in hex. IPMI 1.5 is not encrypted. */
export async function wiretapForTest(bmcPort: number) {
  const relay = await udpForTest();
  const packets: string[] = [];
  let clientPort = 0;
  relay.on('message', (packet, from) => {
    if (from.port === bmcPort) return relay.send(packet, clientPort, '127.0.0.1');
    clientPort = from.port;
    packets.push(packet.toString('hex'));
    relay.send(packet, bmcPort, '127.0.0.1');
  });
  return { info: { ipmi_port: relay.address().port, ipmi_protocol_version: '1.5', ipmi_cipher_suite: null }, packets };
}
