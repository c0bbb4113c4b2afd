// Our dnsmasq, real firmware and real iPXE, in a network namespace of the test's own.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { firmware } from '../../src/lab/qemu/arguments.ts';
import { ensureRamdisk } from '../../src/ramdisk/index.ts';
import { buildTenantImage } from '../../src/ramdisk/tenant.ts';
import * as lab from '../support/lab.ts';
import { folderForTest, type ServiceOptions, serviceForTest, wrought } from '../support/service.ts';
import * as net from './network-namespace.ts';
import { fastTrack, guestForTest, metadataOnly, onlySomeGuests } from './qemu-guests.ts';

const url = `http://${net.network.address}:7385`;
const dhcp = {
  'machines.listen': `${net.network.address}:7385`,
  'dhcp.interface': net.network.bridge,
  'dhcp.range': '192.0.2.100,192.0.2.200',
};
const discovery = { 'auto_discovery.enabled': true, 'auto_discovery.driver': 'ipmi' };

test.skipIf(net.isInNamespace)('network boot works in a namespace', { timeout: 2_400_000 }, async ({ skip }) => {
  if (!(await net.canMakeNamespace())) skip();
  // These need Debian's mirror, which the namespace cannot reach. The ramdisk's Debian stays in the cache.
  const folder = folderForTest();
  await ensureRamdisk(folder);
  await buildTenantImage(join(folder, 'tenant.qcow2'), { kind: 'whole-disk' });
  expect(await net.runInNamespace(import.meta.filename, { WROUGHT_TENANT: join(folder, 'tenant.qcow2') })).toBe(0);
});

/** A node that waits for its agent, on a simulated machine that never starts. The test takes its MAC address. */
async function waitingNode(set: ServiceOptions['set'], boot_interface = 'ipxe') {
  const service = await serviceForTest({ set: { ...dhcp, log_level: 'debug', ...set } });
  onTestFailed(() =>
    console.error(
      service
        .log()
        .replace(/.*"url".*\n/g, '')
        .slice(-6000),
    ),
  );
  const api = lab.operate(service.url);
  const machine = await lab.machineForTest();
  machine.faults.hangsIn = 'self-test';
  const uuid = await lab.makeManageable(api, machine, { boot_interface });
  await api.start(uuid, 'provide');
  const activity = async () => JSON.stringify((await api.node(uuid)).driver_internal_info);
  await expect.poll(activity).toContain('The machine is on');
  return { service, api, uuid, activity, bmc: machine.bmc, mac: machine.hardware.macs[0]! };
}

describe.runIf(net.isInNamespace)('inside', () => {
  beforeAll(net.buildNetwork);

  test('dnsmasq answers known machines only, is started again, and keeps nothing of a node', async () => {
    const { service, api, uuid, activity, mac } = await waitingNode({});
    const asArchitecture = (code: string, ...more: string[]) => net.askDhcp(mac, ['-x', `93:${code}`, ...more]);
    await expect
      .poll(() => asArchitecture('0000'))
      .toEqual({ ip: expect.stringMatching(/^192\.0\.2\.[12]\d\d$/), file: 'ipxe-bios.kpxe', router: undefined });
    await expect.poll(activity).toContain('has asked for an address');
    for (const [code, file, ...more] of [
      ['0007', 'ipxe-x86_64.efi'],
      ['000b', 'ipxe-aarch64.efi'],
      ['0010', `${url}/netboot/loaders/ipxe-x86_64.efi`],
      ['0007', `${url}/netboot/boot.ipxe`, '-x', `77:${Buffer.from('iPXE').toString('hex')}`],
    ])
      await expect.poll(() => asArchitecture(code!, ...more)).toMatchObject({ file });
    expect(await net.askDhcp('52:00:00:00:00:99')).toBeUndefined();

    const dnsmasq = () => Number(readFileSync(`/proc/${service.pid()}/task/${service.pid()}/children`, 'utf8'));
    const first = dnsmasq();
    expect(first).toBeGreaterThan(1);
    process.kill(first, 'SIGKILL');
    await expect.poll(() => net.askDhcp(mac)).toBeDefined();

    const folder = join(service.dataDir, 'dhcp');
    const files = () => ['machines', 'leases'].filter((name) => readFileSync(join(folder, name), 'utf8').includes(mac));
    await expect.poll(files).toEqual(['machines', 'leases']);
    await api.start(uuid, 'abort');
    await expect.poll(files).toEqual([]);
    expect(await net.askDhcp(mac)).toBeUndefined();
    expect(readdirSync(join(folder, 'tftp')).filter((name) => !/^(ipxe|grub)-/.test(name))).toEqual([]);

    const commandLine = `/proc/${dnsmasq()}/cmdline`;
    await service.kill();
    await expect.poll(() => existsSync(commandLine) && readFileSync(commandLine).length > 0).toBe(false);
    await service.start(discovery);
    await expect.poll(() => net.askDhcp('52:00:00:00:00:99')).toBeDefined();
    expect(await service.stop()).toBe(0);
  });

  test.for([
    ['uefi', 'ipxe'],
    ['bios', 'ipxe'],
    ['uefi', 'pxe'],
  ] as const)(
    'an IPMI machine is inspected, cleaned and deployed in %s mode by %s',
    async ([bootMode, boot_interface], { skip }) => {
      if ((bootMode === 'bios' || boot_interface === 'pxe') && onlySomeGuests) skip();
      const { api, machine, tenantReport } = await guestForTest(
        { bmc: 'ipmi', bootMode, taps: [net.network.tap] },
        {
          ...dhcp,
          ...metadataOnly,
          ...fastTrack,
          'conductor.inspect_wait_timeout': 600,
          'agent.boot_stall_timeout': 0,
        },
      );
      const uuid = await lab.makeManageable(api, machine, { boot_interface });
      await api.drive(uuid, 'inspect');
      expect(await api.call('GET', `/v1/nodes/${uuid}/inventory`)).toMatchObject({
        inventory: { boot: { current_boot_mode: bootMode, pxe_interface: machine.hardware.macs[0] } },
      });
      await api.drive(uuid, 'provide');
      const image = await lab.imageForTest(readFileSync(process.env.WROUGHT_TENANT!), 'tenant.qcow2');
      await lab.deploy(api, uuid, image, { configdrive: { meta_data: { hostname: 'netbooted' } } });
      expect(await tenantReport()).toContain('hostname=netbooted');
      expect(lab.story(machine)).toEqual(['power-on', 'agent', 'power-off', 'power-on', 'disk']);
      const trail = /Boot trail: .*/.exec(await lab.historyOf(api, uuid))?.[0];
      expect(trail).toMatch(/powered on.*DHCP request.*script.*kernel.*ramdisk.*lookup.*heartbeat/);
      console.log(trail);
    },
  );

  const uefi = [
    '-drive',
    `if=pflash,format=raw,readonly=on,file=${firmware.code}`,
    '-drive',
    `if=pflash,format=raw,snapshot=on,file=${firmware.variables}`,
  ];
  const withoutPxe = ['IPv4', 'IPv6'].flatMap((kind) => [
    '-fw_cfg',
    `name=opt/org.tianocore/${kind}PXESupport,string=n`,
  ]);
  const firmwares = { bios: [], uefi, http: [...uefi, ...withoutPxe] };

  /** A machine without disks, in place of the node's own. */
  function firmwareForTest(kind: keyof typeof firmwares, mac: string) {
    const serial = join(folderForTest(), 'serial');
    let output = '';
    onTestFinished(() => void (output = readFileSync(serial, 'utf8')));
    onTestFailed(() => console.error(output.slice(-3000)));
    net.programForTest(
      'qemu-system-x86_64',
      [
        ['-nodefaults', '-machine', 'q35', '-m', '1024', '-display', 'none', '-serial', `file:${serial}`],
        ['-netdev', `tap,id=net,ifname=${net.network.tap},script=no,downscript=no`, '-device', 'virtio-rng-pci'],
        ['-device', `virtio-net-pci,netdev=net,mac=${mac},bootindex=0${kind === 'bios' ? '' : ',romfile='}`],
        firmwares[kind],
      ].flat(),
    );
  }

  test.skipIf(onlySomeGuests).for([
    ['server', 'http', 'http-ipxe'],
    ['proxy', 'bios', 'ipxe'],
    ['proxy', 'uefi', 'ipxe'],
    ['tftp', 'uefi', 'ipxe'],
    ['server', 'http', 'http'],
    ['proxy', 'bios', 'pxe'],
  ] as const)('firmware gets as far as the kernel: mode %s, %s, by %s', async ([mode, kind, bootInterface]) => {
    const { activity, mac, service } = await waitingNode({ 'dhcp.mode': mode }, bootInterface);
    if (mode !== 'server')
      await net.siteDhcpForTest(mode === 'tftp' ? (await wrought(['dhcp-options', '--url', url])).stdout : '');
    firmwareForTest(kind, mac);
    await expect.poll(activity, { timeout: 150_000, interval: 500 }).toContain('loading the ramdisk');
    const byTftp = bootInterface === 'pxe' ? 'grub-bios.kpxe' : kind === 'uefi' ? 'ipxe-x86_64.efi' : undefined;
    expect(/sent \S+\/tftp\/(\S+)/.exec(service.log())?.[1]).toBe(byTftp);
  });

  // QEMU has no BMC that could set HttpBootUri, so DHCP carries the address to the firmware.
  test.skipIf(onlySomeGuests)('firmware boots the CD that redfish-https names', async () => {
    const { service, api, uuid, mac, bmc } = await waitingNode({ 'dhcp.mode': 'tftp' }, 'redfish-https');
    await ensureRamdisk(service.dataDir);
    await net.siteDhcpForTest(`dhcp-option-force=60,HTTPClient\ndhcp-boot=${bmc.state.boot.HttpBootUri}\n`);
    firmwareForTest('http', mac);
    await expect
      .poll(async () => (await api.node(uuid)).driver_internal_info, { timeout: 500_000, interval: 500 })
      .toHaveProperty('agent_url');
  });
});
