// The same agent reports go to Ironic and to Wrought, under the same settings. Properties, ports and plugin data
// must come out the same.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { type JsonObject, omit } from '../../src/base/json.ts';
import { hookNames } from '../../src/inspection/hooks/index.ts';
import { stateOf } from '../support/fakes.ts';
import { portsOf, storedData } from '../support/inspection.ts';
import { disk, lldpFrame, nic, serverReport } from '../support/inventories.ts';
import { type Operator, operate } from '../support/lab.ts';
import { lacksPeer, openPeer } from '../support/peer.ts';
import { serviceForTest } from '../support/service.ts';

interface Machine {
  properties: JsonObject;
  ports: JsonObject[];
  /** One inspection each. */
  reports: JsonObject[];
}

function report(prefix: string, inventory: JsonObject = {}, more: JsonObject = {}): JsonObject {
  const base = serverReport(prefix);
  return { ...base, inventory: { ...base.inventory, ...inventory }, ...more };
}

const disks = serverReport().inventory.disks as JsonObject[];

const machines: Record<string, (prefix: string) => Machine> = {
  'a new server': (prefix) => ({ properties: {}, ports: [], reports: [report(prefix)] }),
  'one with ports, capabilities and hints': (prefix) => ({
    properties: {
      capabilities: 'rack:4,boot_mode:bios',
      root_device: { size: '>= 100' },
      skip_block_devices: [{ serial: 'FAST1' }],
    },
    ports: [
      {
        address: `${prefix}:01`,
        pxe_enabled: false,
        local_link_connection: { switch_id: '00:11:22:33:44:55', port_id: 'by hand' },
      },
      { address: `${prefix}:02`, physical_network: 'old' },
      { address: `${prefix}:99` },
    ],
    reports: [report(prefix)],
  }),
  'a diskless Arm server that booted from a CD': (prefix) => ({
    properties: {},
    ports: [],
    reports: [
      report(
        prefix,
        {
          cpu: { count: 128, architecture: 'aarch64', flags: ['aes'] },
          disks: [],
          boot: { current_boot_mode: 'uefi', pxe_interface: null },
          interfaces: [
            nic('eth0', `${prefix}:0a`, { ipv4_address: '192.0.2.20' }),
            nic('eth1', `${prefix}:0b`),
            nic('bad', 'none'),
          ],
        },
        { root_disk: undefined, pci_devices: [], data: undefined, lldp_raw: { eth1: lldpFrame.slice(1) } },
      ),
    ],
  }),
  'one that booted by PXELINUX and then got a RAID volume': (prefix) => {
    const boot = { current_boot_mode: 'bios', pxe_interface: `01-${prefix.replaceAll(':', '-')}-02` };
    return {
      properties: {},
      ports: [],
      reports: [report(prefix, { boot }), report(prefix, { boot, disks: [...disks, disk('/dev/sdb', 2000, 'RAID1')] })],
    };
  },
  'one whose ramdisk failed': (prefix) => ({
    properties: {},
    ports: [],
    reports: [report(prefix, {}, { error: 'No disks' })],
  }),
};

/** Wrought lets an inspection end only when the agent has answered a command or two. */
async function answeringAgent() {
  const server = createServer((_request, response) =>
    response.end(
      JSON.stringify({
        id: '1',
        command_name: 'any',
        command_status: 'SUCCEEDED',
        command_error: null,
        command_result: { uuid: null, serial: null },
      }),
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function outcome(api: Operator, { properties, ports, reports }: Machine, callback_url?: string) {
  const idle = (uuid: string) => expect.poll(async () => (await api.node(uuid)).reservation).toBeNull();
  const { uuid } = await api.call<{ uuid: string }>('POST', '/v1/nodes', {
    driver: 'fake-hardware',
    inspect_interface: 'agent',
    properties,
  });
  for (const port of ports) await api.call('POST', '/v1/ports', { node_uuid: uuid, ...port });
  await api.drive(uuid, 'manage');
  for (const body of reports) {
    await idle(uuid);
    await api.start(uuid, 'inspect');
    await expect.poll(() => stateOf(api, uuid)).toBe('inspect wait');
    await idle(uuid);
    const { config } = await api.call<any>('POST', `/v1/continue_inspection?node_uuid=${uuid}`, body);
    if (callback_url)
      await api.call('POST', `/v1/heartbeat/${uuid}`, { callback_url, agent_token: config.agent_token });
    await api.settled(uuid);
  }
  const node = await api.node(uuid);
  const found = (await portsOf(api, uuid)).map(
    ({ address, pxe_enabled, extra, physical_network, local_link_connection }) => ({
      address,
      pxe_enabled,
      extra,
      physical_network,
      local_link_connection,
    }),
  );
  return {
    state: node.provision_state,
    properties: node.properties,
    ports: found.sort((a, b) => a.address.localeCompare(b.address)),
    plugin_data: await storedData(api, uuid).then(
      (data) => omit(data.plugin_data, ['logs']),
      () => null,
    ),
  };
}

const everyHook = [...new Set(['validate-interfaces', 'ports', ...hookNames])].join(',');

// Ironic must start anew for each list, so hooks share one where each writes keys of its own.
const setups: Record<string, string>[] = [
  { hooks: 'validate-interfaces,ports,architecture,memory,cpus,root-device,boot-mode,parse-lldp' },
  {
    hooks: 'validate-interfaces,ports,physical-network,cpu-capabilities,raid-device,accelerators',
    add_ports: 'active',
    keep_ports: 'added',
  },
  { hooks: 'validate-interfaces,local-link-connection,pci-devices,extra-hardware,ramdisk-error' },
  {
    hooks: everyHook,
    add_ports: 'all',
    keep_ports: 'present',
    update_pxe_enabled: 'false',
    disk_partitioning_spacing: 'false',
  },
];

describe.skipIf(lacksPeer())('Ironic and Wrought agree', () => {
  test.each(setups)('on $hooks', async (own) => {
    const settings = Object.entries({
      pci_device_alias: '{"vendor_id": "10de", "product_id": "1eb8", "name": "t4"}',
      physical_network_cidr_map: '192.0.2.0/24:front,2001:db8:1::/64:back',
      ...own,
    });
    const peer = await openPeer(
      `[inspector]\nrequire_managed_boot = false\n${settings.map((pair) => pair.join(' = ')).join('\n')}\n`,
    );
    onTestFinished(() => peer.close());
    const ours = await serviceForTest({
      set: Object.fromEntries(settings.map(([name, value]) => [`inspector.${name}`, value])),
    });
    const agent = await answeringAgent();
    for (const [index, [name, make]] of Object.entries(machines).entries()) {
      const machine = make(`52:54:00:30:0${index}`);
      const [theirs, mine] = await Promise.all([
        outcome(operate(peer.url), machine),
        outcome(operate(ours.url), machine, agent),
      ]);
      expect.soft(mine, name).toEqual(theirs);
      if (index === 0) expect(theirs.state).toBe('manageable');
    }
  });
});
