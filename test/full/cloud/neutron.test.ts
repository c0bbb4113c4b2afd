// The network interfaces `neutron` and `flat` against a real Neutron, on simulated machines. The switch's own journal
// shows which networks a machine was on.
import { afterAll, afterEach, beforeAll, describe, expect, onTestFailed, test } from 'vitest';
import type { JsonObject } from '../../../src/base/json.ts';
import { readBootSettingsFromCd } from '../../../src/ramdisk/index.ts';
import { withStore } from '../../../src/server/open.ts';
import { readNetworkData } from '../../../src/wire/network-data.ts';
import { as, cloudFacts, lacksCloud, openSeat } from '../../support/cloud.ts';
import { noAbort } from '../../support/drivers.ts';
import * as lab from '../../support/lab.ts';
import type { TestService } from '../../support/service.ts';
import {
  agentPortsOf,
  cabledNode,
  cabling,
  editPort,
  ensureCleaningNetwork,
  ensureNetwork,
  neutron,
  newMac,
  openRelay,
  portOf,
  vifForTest,
  watchSwitch,
} from './neutron-support.ts';

describe.skipIf(lacksCloud('neutron'))('Neutron', () => {
  let service: TestService;
  let api: lab.Operator;
  let relay: Awaited<ReturnType<typeof openRelay>>;
  let securityGroup: string;

  beforeAll(async () => {
    await ensureCleaningNetwork();
    const security_group = { name: 'cleaning', project_id: cloudFacts().service.project_id };
    securityGroup = (await neutron('POST', '/security-groups', { security_group })).security_group.id;
    relay = await openRelay();
    service = await openSeat({
      set: {
        ...lab.labSettings,
        'neutron.endpoint_override': relay.url,
        'neutron.cleaning_network': 'cleaning',
        'neutron.cleaning_network_security_groups': securityGroup,
        'neutron.sweep_interval': 2,
      },
    });
    api = lab.operate(service.url, { headers: await as('system') });
  });
  afterEach(() => void Object.assign(relay, { isCut: false, losesAnswer: async () => false }));
  afterAll(async () => {
    await service.close();
    relay.close();
    await neutron('DELETE', `/security-groups/${securityGroup}`);
  });

  const attach = (uuid: string, id: string, by = api) => by.call('POST', `/v1/nodes/${uuid}/vifs`, { id });
  const vifsOf = async (uuid: string) => (await api.call('GET', `/v1/nodes/${uuid}/vifs`)).vifs;
  const internalInfoOf = async (path: string) => (await api.call('GET', `/v1/${path}`)).internal_info;
  const optionsOf = ({ extra_dhcp_opts }: any) =>
    Object.fromEntries(extra_dhcp_opts.map(({ opt_name, opt_value }: any) => [opt_name, opt_value]));
  const reach = (uuid: string, state: string) =>
    expect.poll(async () => (await api.node(uuid)).provision_state, { timeout: 300_000 }).toBe(state);

  async function labNode(fields: JsonObject = {}, cable = cabling()) {
    onTestFailed(() =>
      console.error(
        service
          .log()
          .replace(/.*"route".*\n/g, '')
          .slice(-3000),
      ),
    );
    const machine = await lab.machineForTest({ netboot: service.machinesUrl });
    const node = await cabledNode(api, machine, fields, cable);
    return { ...node, machine, moves: watchSwitch(node.uuid) };
  }

  /** With no machine behind it. */
  async function fakeNode(fields: JsonObject = {}, ports: JsonObject[] = [cabling()]) {
    const body = { driver: 'fake-hardware', network_interface: 'neutron', ...fields };
    const { uuid } = await api.call<{ uuid: string }>('POST', '/v1/nodes', body);
    const made = [];
    for (const port of ports)
      made.push(await api.call<any>('POST', '/v1/ports', { node_uuid: uuid, address: newMac(), ...port }));
    await api.drive(uuid, 'manage');
    return { uuid, ports: made, moves: watchSwitch(uuid) };
  }

  test('a machine is on one network at a time, through its whole life', async () => {
    const driver_info = { agent_burnin_cpu_timeout: 1, agent_burnin_cpu_cpu: 1, servicing_network: 'cleaning' };
    const { uuid, port, mac, machine, moves } = await labNode({ rescue_interface: 'agent' });
    for (const [key, value] of Object.entries(driver_info)) await api.set(uuid, `driver_info/${key}`, value);
    await api.drive(uuid, 'inspect');
    expect(await moves()).toBe('+provisioning -provisioning');

    const selfTest = lab.gate();
    machine.faults.selfTest = () => selfTest.passed;
    await api.start(uuid, 'provide');
    await reach(uuid, 'clean wait');
    const [agents] = await agentPortsOf(uuid);
    expect(agents).toMatchObject({
      mac_address: mac,
      status: 'ACTIVE',
      security_groups: [securityGroup],
      'binding:profile': { local_link_information: [cabling().local_link_connection], physical_network: 'physnet1' },
    });
    expect(await internalInfoOf(`ports/${port}`)).toEqual({ cleaning_vif_port_id: agents.id });
    const { network_data } = await readBootSettingsFromCd(await lab.insertedMedium(machine), noAbort);
    expect(readNetworkData(network_data!)).toMatchObject({
      links: [{ mac }],
      addresses: [{ address: `${agents.fixed_ips[0].ip_address}/24` }],
      routes: [{ to: '0.0.0.0/0', gateway: '203.0.113.1' }],
    });
    selfTest.open();
    await reach(uuid, 'available');
    expect(await moves()).toBe('+cleaning -cleaning');

    const [vif, image] = [await vifForTest(), await lab.imageForTest()];
    await attach(uuid, vif);
    expect(await portOf(vif)).toMatchObject({ mac_address: mac, 'binding:host_id': '' });
    await lab.deploy(api, uuid, image);
    await lab.expectRunning(machine, image);
    expect(await moves()).toBe('+provisioning -provisioning +tenant');
    const bound = await portOf(vif);
    expect(bound).toMatchObject({ status: 'ACTIVE', 'binding:host_id': uuid, 'binding:vnic_type': 'baremetal' });

    await api.drive(uuid, 'service', { service_steps: [{ interface: 'deploy', step: 'burnin_cpu' }] });
    expect(await moves()).toBe('-tenant +cleaning -cleaning +tenant');
    await api.start(uuid, 'rescue', { rescue_password: 'open sesame' });
    await reach(uuid, 'rescue');
    await api.start(uuid, 'unrescue');
    await reach(uuid, 'active');
    expect(await moves()).toBe('-tenant +provisioning -provisioning +tenant');

    await api.drive(uuid, 'deleted');
    expect(await moves()).toBe('-tenant +cleaning -cleaning');
    expect([await agentPortsOf(uuid), await internalInfoOf(`ports/${port}`)]).toEqual([[], {}]);
    expect((await portOf(vif)).mac_address).not.toBe(mac);
  });

  test('kill -9 after each write, whose answer is lost, leaks no port', async () => {
    const { uuid, machine, moves } = await labNode({ automated_clean: false });
    await api.drive(uuid, 'provide');
    await api.set(uuid, 'automated_clean', true);
    const [vif, image] = [await vifForTest(), await lab.imageForTest()];
    await attach(uuid, vif);
    await api.set(uuid, 'instance_info', image.instanceInfo);
    const writes: string[] = [];
    relay.losesAnswer = async (write) => {
      writes.push(write);
      await service.kill();
      await service.start();
      return true;
    };
    const stateOf = async () => (await api.node(uuid).catch(() => undefined))?.provision_state;
    for (const [verb, state] of [
      ['active', 'active'],
      ['deleted', 'available'],
    ] as const) {
      await api.start(uuid, verb);
      await expect.poll(stateOf, { timeout: 600_000 }).toMatch(new RegExp(`${state}|failed|error`));
      expect(await api.node(uuid)).toMatchObject({ provision_state: state, last_error: null });
    }
    expect(writes.join(' ')).toBe('POST DELETE PUT PUT PUT POST DELETE');
    expect(await moves()).toBe('+provisioning -provisioning +tenant -tenant +cleaning -cleaning');
    expect(await agentPortsOf(uuid)).toEqual([]);
    expect(lab.story(machine)).toContain('disk');
  });

  test('work waits while Neutron is away, and says so with the request id', async () => {
    const { uuid, moves } = await labNode();
    const id = 'req-0a6a2b5e-7f0c-4c3a-9b57-6d0e5d1c2f11';
    relay.losesAnswer = async () => (relay.isCut = true);
    await lab
      .operate(service.url, { headers: { ...(await as('system')), 'x-openstack-request-id': id } })
      .start(uuid, 'provide');
    const activity = async () => JSON.stringify((await api.node(uuid)).driver_internal_info);
    await expect.poll(activity).toMatch(new RegExp(`Neutron can't be reached.*${id}`));
    await expect(attach(uuid, await vifForTest())).rejects.toThrow(/503 .*Neutron can't be reached/);
    Object.assign(relay, { isCut: false, losesAnswer: async () => false });
    await reach(uuid, 'available');
    expect(await moves()).toBe('+cleaning -cleaning');
  });

  test("a failed binding fails the work, and the tenant's system is not started", async () => {
    const broken = await labNode({}, cabling('eth1', 'broken'));
    await expect(api.drive(broken.uuid, 'provide')).rejects.toThrow(/^clean failed: .*Neutron could not bind port/);
    await expect.poll(() => agentPortsOf(broken.uuid)).toEqual([]);
    expect(lab.story(broken.machine)).toEqual([]);

    const { uuid, port, machine } = await labNode({ automated_clean: false });
    const second = { node_uuid: uuid, address: newMac(), ...cabling('eth2', 'broken'), pxe_enabled: false };
    const port_uuid = (await api.call<{ uuid: string }>('POST', '/v1/ports', second)).uuid;
    await api.drive(uuid, 'provide');
    await api.call('POST', `/v1/nodes/${uuid}/vifs`, { id: await vifForTest(), port_uuid });
    await expect(lab.deploy(api, uuid, await lab.imageForTest())).rejects.toThrow(
      /tenant network: Neutron could not bind/,
    );
    expect(lab.story(machine)).toEqual(['power-on', 'agent', 'power-off']);
    expect([await agentPortsOf(uuid), await internalInfoOf(`ports/${port}`)]).toEqual([[], {}]);
  });

  test('mistakes are refused before the machine is touched', async () => {
    const { uuid, port, machine } = await labNode({
      automated_clean: false,
      owner: cloudFacts().tenants[1].project_id,
    });
    const reason = async () => ((await api.call('GET', `/v1/nodes/${uuid}/validate`)).network as any).reason;
    expect(await reason()).toBeUndefined();
    await api.drive(uuid, 'provide');
    const image = await lab.imageForTest();
    await expect(lab.deploy(api, uuid, image)).rejects.toThrow(/400 .*The node has no VIF/);
    await expect(attach(uuid, 'web')).rejects.toThrow(/400 .*Neutron has no port/);
    await expect(attach(uuid, await vifForTest(cloudFacts().networks.provisioning))).rejects.toThrow(
      /400 .*is on the provisioning network/,
    );
    const [bob, vif] = [lab.operate(service.url, { headers: await as('bob') }), await vifForTest()];
    await expect(attach(uuid, vif, bob)).rejects.toThrow(/400 .*Neutron has no port/);
    await expect(bob.set(uuid, 'driver_info/cleaning_network', 'tenant')).rejects.toThrow(/403 .*administrator/);

    await api.drive(uuid, 'manage');
    await editPort(api, port, { physical_network: 'physnet2' });
    await expect(attach(uuid, vif)).rejects.toThrow(/400 .*physical_network must be physnet1/);
    expect(await reason()).toMatch(/is on the physical network physnet1/);
    await editPort(api, port, { physical_network: 'physnet1' });
    await api.drive(uuid, 'provide');
    await attach(uuid, vif);
    await api.set(uuid, 'driver_info/provisioning_network', 'provisoning');
    expect(await reason()).toBe('driver_info.provisioning_network is "provisoning", and Neutron has no such network.');
    await expect(lab.deploy(api, uuid, image)).rejects.toThrow(/^deploy failed: .*no such network/);
    expect(lab.story(machine)).toEqual([]);
  });

  test("under a tenant, a port group's VIF is bound, follows a new MAC address, and is unbound", async () => {
    const { uuid, ports, moves } = await fakeNode({}, [cabling('eth1'), cabling('eth2'), cabling('eth3', 'broken')]);
    const bond = {
      node_uuid: uuid,
      name: `bond-${uuid}`,
      address: newMac(),
      mode: '802.3ad',
      properties: { miimon: 100 },
    };
    const group = (await api.call<{ uuid: string }>('POST', '/v1/portgroups', bond)).uuid;
    for (const port of ports.slice(0, 2)) await editPort(api, port.uuid, { portgroup_uuid: group });
    await api.drive(uuid, 'adopt');
    const [vif, second] = [await vifForTest(), await vifForTest()];
    await attach(uuid, vif);
    expect(await portOf(vif)).toMatchObject({
      status: 'ACTIVE',
      mac_address: bond.address,
      'binding:profile': {
        local_link_information: [{ port_id: 'eth1' }, { port_id: 'eth2' }],
        local_group_information: { id: group, bond_mode: '802.3ad', bond_properties: { bond_miimon: 100 } },
      },
    });
    await expect(attach(uuid, vif)).rejects.toThrow(/409 .*already attached/);
    await expect(attach((await fakeNode()).uuid, vif)).rejects.toThrow(/400 .*bound to another node/);
    await expect(attach(uuid, second)).rejects.toThrow(/400 .*Neutron could not bind/);
    expect([await vifsOf(uuid), (await portOf(second))['binding:host_id']]).toEqual([[{ id: vif }], '']);

    const setAddress = (value: string) =>
      api.call('PATCH', `/v1/portgroups/${group}`, [{ op: 'add', path: '/address', value }]);
    await expect(setAddress((await portOf(second)).mac_address)).rejects.toThrow(/400 .*is in use/);
    expect(await api.call('GET', `/v1/portgroups/${group}`)).toMatchObject({ address: bond.address });
    const mac_address = newMac();
    await setAddress(mac_address);
    expect(await portOf(vif)).toMatchObject({ status: 'ACTIVE', mac_address });
    await api.call('DELETE', `/v1/nodes/${uuid}/vifs/${vif}`);
    expect(await portOf(vif)).toMatchObject({ 'binding:host_id': '', 'binding:vif_type': 'unbound' });
    expect(await moves()).toBe('+tenant -tenant +tenant -tenant +tenant -tenant');
  });

  test("with flat, the agent boots on the tenant's VIF, which keeps no boot options", async () => {
    const { uuid, mac, machine, moves } = await labNode({ network_interface: 'flat', boot_interface: 'ipxe' });
    await api.set(uuid, 'driver_info/cleaning_network', 'provisioning');
    await api.set(uuid, 'driver_info/fast_track', true);
    await api.drive(uuid, 'provide');
    const [vif, image, selfTest] = [
      await vifForTest(cloudFacts().networks.provisioning),
      await lab.imageForTest(),
      lab.gate(),
    ];
    await attach(uuid, vif);
    machine.faults.selfTest = () => selfTest.passed;
    const deployed = lab.deploy(api, uuid, image);
    await reach(uuid, 'wait call-back');
    expect(optionsOf(await portOf(vif))).toEqual({
      'tag:ipxe,67': `${service.machinesUrl}/netboot/boot.ipxe`,
      'tag:!ipxe,67': 'snponly.efi',
      66: '127.0.0.1',
      150: '127.0.0.1',
      255: '127.0.0.1',
    });
    expect(await agentPortsOf(uuid)).toEqual([]);
    selfTest.open();
    await deployed;
    expect(await portOf(vif)).toMatchObject({ mac_address: mac, 'binding:host_id': uuid, extra_dhcp_opts: [] });
    await moves();
    await api.set(uuid, 'driver_info/fast_track', false);
    await api.drive(uuid, 'deleted');
    expect(await moves()).toBe('-provisioning +provisioning -provisioning');
  });

  test('what Ironic bound is unbound, and what it left is removed before a start', async () => {
    const { uuid, port, mac, moves } = await labNode({ automated_clean: false });
    await api.drive(uuid, 'adopt');
    const { local_link_connection } = cabling();
    const binding = {
      mac_address: mac,
      'binding:host_id': uuid,
      'binding:vnic_type': 'baremetal',
      'binding:profile': { local_link_information: [local_link_connection] },
    };
    const vif = await vifForTest();
    const extra_dhcp_opts = [{ opt_name: 'tag:ipxe,67', opt_value: 'http://192.0.2.9/boot.ipxe' }];
    await neutron('PUT', `/ports/${vif}`, { port: { ...binding, extra_dhcp_opts } });
    const left = { ...binding, network_id: cloudFacts().networks.provisioning, device_owner: 'baremetal:none' };
    const { id } = (await neutron('POST', '/ports', { port: { ...left, device_id: crypto.randomUUID() } })).port;
    await service.stop();
    const internal_info = { tenant_vif_port_id: vif, provisioning_vif_port_id: id };
    await withStore({ dataDir: service.dataDir }, (store) =>
      store.transaction((tx) => tx.ports.update(port, { internal_info })),
    );
    await service.start();
    await moves();

    await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power on' });
    await expect.poll(async () => (await api.node(uuid)).power_state).toBe('power on');
    expect(await moves()).toMatch(/^-provisioning/);
    await api.drive(uuid, 'deleted');
    expect(await moves()).toBe('-tenant');
    expect(await portOf(vif)).toMatchObject({ 'binding:host_id': '', extra_dhcp_opts: [] });
    expect((await neutron('GET', `/ports?mac_address=${mac}`)).ports).toEqual([]);
  });

  test("a port that is made late, or whose node is deleted, is swept away; another installation's stays", async () => {
    const [kept, deleted] = [await fakeNode(), await fakeNode()];
    await api.call('DELETE', `/v1/nodes/${deleted.uuid}`);
    const mark = { device_owner: 'baremetal:none', description: "For Wrought's agent" };
    const foreign = crypto.randomUUID();
    for (const device_id of [foreign, kept.uuid, deleted.uuid])
      await neutron('POST', '/ports', { port: { ...mark, device_id, network_id: cloudFacts().networks.provisioning } });
    for (const { uuid } of [kept, deleted]) await expect.poll(() => agentPortsOf(uuid)).toEqual([]);
    await expect.poll(() => lab.historyOf(api, kept.uuid)).toContain('was left in Neutron');
    const [stranger] = await agentPortsOf(foreign);
    await neutron('DELETE', `/ports/${stranger.id}`);
  });

  test("a config drive gets a bond's addresses, routes and name servers", async () => {
    const network = await ensureNetwork('dual', {
      cidr: '10.9.0.0/22',
      enable_dhcp: false,
      dns_nameservers: ['10.9.0.53'],
      host_routes: [{ destination: '10.8.0.0/16', nexthop: '10.9.0.2' }],
    });
    if ((await neutron('GET', `/subnets?network_id=${network}`)).subnets.length === 1) {
      const subnet = { network_id: network, cidr: '2001:db8:9::/64', ip_version: 6, enable_dhcp: false };
      await neutron('POST', '/subnets', { subnet });
    }
    const { uuid, port, mac, machine } = await labNode({ automated_clean: false });
    const bond = { node_uuid: uuid, address: mac, mode: '802.3ad', properties: { xmit_hash_policy: 'layer3+4' } };
    const group = await api.call<{ uuid: string }>('POST', '/v1/portgroups', bond);
    await editPort(api, port, { portgroup_uuid: group.uuid });
    await api.drive(uuid, 'provide');
    const vif = await vifForTest(network);
    await attach(uuid, vif);
    await lab.deploy(api, uuid, await lab.imageForTest(), { configdrive: { meta_data: { hostname: 'web' } } });
    const [json] = /\{"links":[^\0]*/.exec(lab.readDisk(machine, 8 * 1024 ** 3 - 2 ** 27, 2 ** 27).toString('latin1'))!;
    const { links, addresses, routes, nameServers } = readNetworkData(JSON.parse(json))!;
    expect(links).toMatchObject([
      { kind: 'card', mac, mtu: 1500 },
      { kind: 'bond', mode: '802.3ad', members: [port], options: { xmit_hash_policy: 'layer3+4' } },
    ]);
    const given = (await portOf(vif)).fixed_ips.map(({ ip_address: ip }: any) => `${ip}/${ip.includes(':') ? 64 : 22}`);
    expect(addresses.map(({ address }) => address).sort()).toEqual(given.sort());
    expect(routes.map(({ to, gateway }) => `${to} ${gateway}`).sort()).toEqual([
      '0.0.0.0/0 10.9.0.1',
      '10.8.0.0/16 10.9.0.2',
      '::/0 2001:db8:9::',
    ]);
    expect(nameServers).toEqual(['10.9.0.53']);
  });

  test('ironic-neutron-agent reports a node and its physical network', async () => {
    const { uuid } = await fakeNode();
    await expect
      .poll(async () => (await neutron('GET', `/agents?host=${uuid}`)).agents, { timeout: 300_000, interval: 1000 })
      .toMatchObject([{ alive: true, configurations: { bridge_mappings: { physnet1: 'yes' } } }]);
  });

  // Last, since it moves the listener for machines.
  test('on stateful DHCPv6 the port has four addresses and a boot URL', async () => {
    const subnet = { cidr: '2001:db8:6::/64', ip_version: 6, ipv6_address_mode: 'dhcpv6-stateful' };
    const network = await ensureNetwork('cleaning6', subnet);
    const { uuid, machine } = await labNode({ boot_interface: 'ipxe' });
    machine.faults.hangsIn = 'self-test';
    await api.set(uuid, 'driver_info/cleaning_network', network);
    await expect(api.drive(uuid, 'provide')).rejects.toThrow('no IPv4 address with which to reach machines.url');
    await api.call('DELETE', `/v1/nodes/${uuid}/maintenance`);
    await api.drive(uuid, 'manage');
    await service.stop();
    await service.start({ 'machines.listen': '[::1]:7385' });
    await api.start(uuid, 'provide');
    await reach(uuid, 'clean wait');
    const [port] = await agentPortsOf(uuid);
    expect(port.fixed_ips).toHaveLength(4);
    expect(optionsOf(port)).toEqual({
      'tag:!ipxe6,59': 'tftp://[::1]/snponly.efi',
      'tag:ipxe6,59': 'http://[::1]:7385/netboot/boot.ipxe',
    });
    await api.start(uuid, 'abort');
    await expect.poll(() => agentPortsOf(uuid)).toEqual([]);
  });
});
