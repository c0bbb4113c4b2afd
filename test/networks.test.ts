// The network interfaces, on simulated machines. The switch is a web server that notes each change and the power then.

import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../src/base/json.ts';
import { TransientError } from '../src/base/retry.ts';
import { bridgeMoves } from '../src/drivers/switch/bridges.ts';
import { openSwitch } from '../src/drivers/switch/index.ts';
import { defaultSettings, type Settings } from '../src/model/settings/index.ts';
import { parseSwitchport } from '../src/model/switchport.ts';
import type { Wiring } from '../src/model/wiring.ts';
import { driversForTest, failureOf, noAbort } from './support/drivers.ts';
import * as lab from './support/lab.ts';
import { folderForTest, openService, serviceForTest, type TestService } from './support/service.ts';
import { signInAs } from './support/tokens.ts';
import { webForTest } from './support/web.ts';

interface Watched {
  machine: lab.LabMachine;
  calls: Wiring[];
  /** `network vlan,vlan`, with ` (on)` if the machine was on. */
  moves: string[];
  answer: (wiring: Wiring) => number;
}

const watched = new Map<string, Watched>();
const hook = createServer(async (request, response) => {
  const wiring = (await json(request)) as Wiring;
  const { machine, calls, moves, answer } = watched.get(wiring.node.uuid)!;
  const status = request.headers.authorization === 'Bearer hook-secret' ? answer(wiring) : 401;
  const vlans = wiring.ports.map(({ switchport }) => switchport?.native_vlan ?? '-').join();
  if (status === 204) moves.push(`${wiring.network} ${vlans}${machine.machine.isOn() ? ' (on)' : ''}`);
  calls.push(wiring);
  response.writeHead(status).end(status === 204 ? undefined : 'port is locked, says hook-secret');
});

const switchSettings = () => ({
  ...lab.labSettings,
  'switch.driver': 'http',
  'switch.url': `http://127.0.0.1:${(hook.address() as AddressInfo).port}/wiring`,
  'switch.token': 'hook-secret',
  'ironic_networking.provisioning_network': 10,
  'ironic_networking.cleaning_network': 'access/native_vlan=11',
  'ironic_networking.rescuing_network': 13,
  'ironic_networking.allowed_vlans': '10-19,100-199',
});

let service: TestService;
let api: lab.Operator;

beforeAll(async () => {
  await once(hook.listen(0, '127.0.0.1'), 'listening');
  service = await openService({ set: switchSettings() });
  api = lab.operate(service.url);
});
afterAll(async () => {
  await service.close();
  hook.close();
});

const servicing = { service_steps: [{ interface: 'deploy', step: 'burnin_cpu' }] };
const link = (port_id: string) => ({ switch_id: '02:00:00:00:00:aa', port_id });
let macs = 0;
const newMac = () => `02:00:00:00:01:${(++macs).toString(16).padStart(2, '0')}`;
const addPort = async (node_uuid: string, fields: JsonObject = {}) =>
  (await api.call<{ uuid: string }>('POST', '/v1/ports', { node_uuid, address: newMac(), ...fields })).uuid;
const editPort = (port: string, field: string, value: JsonObject | boolean | string, by = api) =>
  by.call('PATCH', `/v1/ports/${port}`, [{ op: 'add', path: `/${field}`, value }]);
const attach = (uuid: string, vif: JsonObject) => api.call('POST', `/v1/nodes/${uuid}/vifs`, vif);

/** A manageable node with one port, whose tenants get VLAN 100. */
async function switchedNode(info: JsonObject = {}, fields: JsonObject = {}, by = api) {
  const machine = await lab.machineForTest();
  const driver_info = { ...machine.node.driver_info, ...info };
  const uuid = await lab.makeManageable(by, machine, { network_interface: 'switch', driver_info, ...fields });
  const { ports } = await by.call<{ ports: { uuid: string }[] }>('GET', `/v1/nodes/${uuid}/ports`);
  const port = ports[0]!.uuid;
  await editPort(port, 'local_link_connection', link('Eth1'), by);
  await editPort(port, 'extra', { switchport: { mode: 'access', native_vlan: 100 } }, by);
  const state: Watched = { machine, calls: [], moves: [], answer: () => 204 };
  watched.set(uuid, state);
  return { uuid, port, machine, state, moves: () => state.moves.splice(0) };
}

async function power(uuid: string, target: string) {
  await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });
  await expect.poll(async () => (await api.node(uuid)).target_power_state).toBeNull();
}

test("a node's owner cannot name a port of the switch", async () => {
  const { uuid } = await api.call<{ uuid: string }>('POST', '/v1/nodes', { driver: 'fake-hardware', owner: 'p1' });
  const owner = lab.operate(service.url, { headers: await signInAs(service, 'admin', 'p1') });
  const [fields, value] = [{ node_uuid: uuid, address: newMac() }, link('Ethernet1/9')];
  await expect(owner.call('POST', '/v1/ports', { ...fields, local_link_connection: value })).rejects.toThrow(
    'system scope',
  );
  const port = await owner.call<{ uuid: string }>('POST', '/v1/ports', fields);
  const patch = [{ op: 'add', path: '/local_link_connection', value }];
  await expect(owner.call('PATCH', `/v1/ports/${port.uuid}`, patch)).rejects.toThrow('system scope');
  await api.call('PATCH', `/v1/ports/${port.uuid}`, patch);
});

test("with Neutron too, a node's owner cannot name a port of the switch", async () => {
  const linked = await serviceForTest({
    set: { 'neutron.endpoint_override': 'http://127.0.0.1:1', 'neutron.sweep_interval': 0 },
  });
  const node = { driver: 'fake-hardware', owner: 'p1' };
  const { uuid } = await lab.operate(linked.url).call<{ uuid: string }>('POST', '/v1/nodes', node);
  const port = { node_uuid: uuid, address: newMac(), local_link_connection: link('Ethernet1/9') };
  const owner = lab.operate(linked.url, { headers: await signInAs(linked, 'admin', 'p1') });
  await expect(owner.call('POST', '/v1/ports', port)).rejects.toThrow(/403 .*only an administrator/);
  await lab.operate(linked.url).call('POST', '/v1/ports', port);
});

describe('the network interface switch', () => {
  test('moves the ports for each phase of a life, while the machine is off', async () => {
    const { uuid, port, machine, moves } = await switchedNode(
      {
        agent_burnin_cpu_timeout: 1,
        agent_burnin_cpu_cpu: 1,
        inspection_network: 12,
        servicing_network: 'access/native_vlan=14',
      },
      { rescue_interface: 'agent' },
    );
    await addPort(uuid, { pxe_enabled: false, local_link_connection: link('Eth2'), extra: { switchport: 101 } });
    await addPort(uuid, { pxe_enabled: false });
    await api.drive(uuid, 'inspect');
    expect(moves()).toEqual(['inspection 12,-', 'idle -,-']);
    // Nothing booted from the network, so inspection has left no port with pxe_enabled.
    await api.drive(uuid, 'clean', { clean_steps: [{ interface: 'deploy', step: 'erase_pstore' }] });
    expect(moves()).toEqual(['cleaning 11,11', 'idle -,-']);
    await editPort(port, 'pxe_enabled', true);
    await api.drive(uuid, 'provide');
    expect(moves()).toEqual(['cleaning 11,-', 'idle -,-']);
    const image = await lab.imageForTest();
    await lab.deploy(api, uuid, image);
    await lab.expectRunning(machine, image);
    expect(moves()).toEqual(['provisioning 10,-', 'isolated -,-', 'tenant 100,101']);
    await power(uuid, 'rebooting');
    expect(moves()).toEqual([]);

    await api.drive(uuid, 'service', servicing);
    expect([...new Set(moves())]).toEqual(['servicing 14,-', 'tenant 100,101']);
    await api.start(uuid, 'rescue', { rescue_password: 'open sesame' });
    expect(await api.settled(uuid)).toMatchObject({ provision_state: 'rescue' });
    expect(moves()).toEqual(['rescuing 13,-', 'tenant 100,101 (on)']);
    await api.start(uuid, 'unrescue');
    expect(await api.settled(uuid)).toMatchObject({ provision_state: 'active' });
    expect([...new Set(moves())]).toEqual(['tenant 100,101']);
    await api.drive(uuid, 'deleted');
    expect(moves()).toEqual(['idle -,-', 'cleaning 11,-', 'idle -,-']);
    expect(await lab.historyOf(api, uuid)).toContain(`Network: tenant (${machine.hardware.macs[0]}: VLAN 100; `);
  });

  test('keeps a fast-track agent only while the VLAN stays', async () => {
    const { uuid, machine, moves } = await switchedNode({ fast_track: true, inspection_network: 11, idle_network: 15 });
    await api.drive(uuid, 'inspect');
    await api.drive(uuid, 'provide');
    await power(uuid, 'power on');
    expect(moves()).toEqual(['inspection 11']);
    await lab.deploy(api, uuid, await lab.imageForTest());
    expect(moves()).toEqual(['provisioning 10', 'isolated -', 'tenant 100']);
    expect(lab.story(machine).filter((event) => event === 'agent')).toHaveLength(2);
    await api.drive(uuid, 'deleted');
    expect(moves()).toEqual(['idle 15', 'cleaning 11']);
  });

  test("never starts a tenant's system on the provisioning network", async () => {
    const { uuid, machine, state, moves } = await switchedNode({}, { automated_clean: false });
    await api.drive(uuid, 'provide');
    let busy = 1;
    state.answer = ({ network }) => (network !== 'provisioning' ? 403 : busy-- > 0 ? 503 : 204);
    const failure = await failureOf(lab.deploy(api, uuid, await lab.imageForTest()));
    expect(failure.message).toMatch(/^deploy failed: .*ports could not be taken off .*status 403\. port is locked/);
    await power(uuid, 'power on');
    expect((await api.node(uuid)).last_error).toContain('status 403');
    expect(lab.story(machine)).toEqual(['power-on', 'agent', 'power-off']);
    expect(failure.message + service.log()).not.toContain('hook-secret');

    state.answer = () => 204;
    await power(uuid, 'power on');
    expect(moves()).toEqual(['provisioning 10', 'isolated -']);
    expect(machine.machine.isOn()).toBe(true);
  });

  test("a reboot by the tenant in the middle of servicing leaves the agent's network", async () => {
    const { uuid, machine, moves } = await switchedNode({}, { automated_clean: false });
    await api.drive(uuid, 'adopt');
    machine.faults.hangsIn = 'kernel';
    await api.start(uuid, 'service', servicing);
    await expect.poll(async () => (await api.node(uuid)).provision_state).toBe('service wait');
    await power(uuid, 'rebooting');
    expect(moves()).toEqual(['servicing 10', 'tenant 100']);
  });

  test("a servicing whose agent never calls does not leave the machine on the agent's network", async () => {
    const impatient = await serviceForTest({ set: { ...switchSettings(), 'conductor.service_callback_timeout': 1 } });
    const own = lab.operate(impatient.url);
    const { uuid, machine, moves } = await switchedNode({}, { automated_clean: false }, own);
    await own.drive(uuid, 'adopt');
    machine.faults.hangsIn = 'kernel';
    await expect(own.drive(uuid, 'service', servicing)).rejects.toThrow(/^service failed: .*did not call back/);
    await expect
      .poll(async () => (await own.node(uuid)).driver_internal_info)
      .toMatchObject({ switch_network: 'tenant' });
    expect(moves()).toEqual(['servicing 10', 'tenant 100 (on)']);
  });

  test('a failed servicing leaves an agent that answers on its network', async () => {
    const { uuid, moves } = await switchedNode({}, { automated_clean: false });
    await api.drive(uuid, 'adopt');
    // The disk is blank, so the agent finds no place for the file.
    const service_steps = [
      { interface: 'deploy', step: 'inject_files', args: { files: [{ path: '/etc/motd', content: '' }] } },
    ];
    await expect(api.drive(uuid, 'service', { service_steps })).rejects.toThrow(/^service failed/);
    await expect.poll(async () => (await api.node(uuid)).reservation).toBeNull();
    expect(moves()).toEqual(['servicing 10']);
  });

  test('bonds a port group for the tenant only, on the VLAN of its VIF', async () => {
    const { uuid, port, state } = await switchedNode({}, { automated_clean: false });
    const body = { node_uuid: uuid, name: 'bond0', mode: '802.3ad', properties: { miimon: 100 } };
    const group = await api.call<{ uuid: string }>('POST', '/v1/portgroups', body);
    await editPort(port, 'portgroup_uuid', group.uuid);
    await addPort(uuid, { pxe_enabled: false, portgroup_uuid: group.uuid, local_link_connection: link('Eth2') });
    await attach(uuid, { id: 'web', vlan: 'trunk/native_vlan=150/allowed_vlans=160-161' });
    await api.drive(uuid, 'provide');
    await lab.deploy(api, uuid, await lab.imageForTest());
    expect(state.calls[0]!.ports.map(({ portgroup }) => portgroup)).toEqual([null, null]);
    const bonded = {
      switchport: { mode: 'trunk', native_vlan: 150, allowed_vlans: [160, 161] },
      portgroup: { uuid: group.uuid, name: 'bond0', address: null, mode: '802.3ad', properties: { miimon: 100 } },
    };
    expect(state.calls.at(-1)!.ports).toMatchObject([bonded, { ...bonded, local_link_connection: link('Eth2') }]);
    await expect(api.call('DELETE', `/v1/nodes/${uuid}/vifs/web`)).rejects.toThrow(/409 .* has a tenant/);
    await api.drive(uuid, 'deleted');
    expect(await api.call('GET', `/v1/portgroups/${group.uuid}`)).toHaveProperty('internal_info', {});
  });

  test('refuses bad wiring before the machine is touched', async () => {
    const { uuid, port, machine, state } = await switchedNode({}, { automated_clean: false });
    await api.drive(uuid, 'provide');
    await api.set(uuid, 'instance_info', (await lab.imageForTest()).instanceInfo);
    async function expectRefusal(reason: RegExp) {
      await expect(api.start(uuid, 'active')).rejects.toThrow(reason);
      const { network } = await api.call('GET', `/v1/nodes/${uuid}/validate`);
      expect(network).toEqual({ result: false, reason: expect.stringMatching(reason) });
    }
    for (const [switchport, reason] of [
      [10, /extra.switchport of port .* VLAN 10, which is the provisioning network/],
      ['trunk/allowed_vlans=100,11', /VLAN 11, which is the cleaning network/],
      [200, /VLAN 200, which is not in ironic_networking.allowed_vlans/],
      [{ mode: 'trunk', native_vlan: 100 }, /must have allowed_vlans/],
      [null, /No port has a tenant's VLAN/],
    ] as const) {
      await editPort(port, 'extra', { switchport });
      await expectRefusal(reason);
    }
    await editPort(port, 'extra', { switchport: 100 });
    await expect(attach(uuid, { id: 'web', vlan: 13 })).rejects.toThrow(/vlan names VLAN 13, which is the rescuing/);
    const loose = await addPort(uuid);
    await expectRefusal(/has pxe_enabled, but no local_link_connection/);
    await api.call('DELETE', `/v1/ports/${loose}`);
    const networks = [{ id: 'n', network_id: 'n', type: 'ipv4_dhcp', link: 'eth0' }];
    await api.set(uuid, 'network_data', { links: [], networks, services: [] });
    await expectRefusal(/network_data.networks\[0\].link must be the id of a link/);
    await api.set(uuid, 'driver_info/cleaning_network', 'cleaning-net');
    await expectRefusal(/driver_info.cleaning_network must be a VLAN such as 100/);
    await api.set(uuid, 'disable_power_off', true);
    await expectRefusal(/With disable_power_off/);
    expect([lab.story(machine), state.calls]).toEqual([[], []]);
  });
});

test('with flat, a VIF takes a port group first, then a port that boots', async () => {
  const body = { driver: 'fake-hardware', network_interface: 'flat' };
  const { uuid } = await api.call<{ uuid: string }>('POST', '/v1/nodes', body);
  const group = (await api.call<{ uuid: string }>('POST', '/v1/portgroups', { node_uuid: uuid })).uuid;
  const member = await addPort(uuid, { portgroup_uuid: group });
  const [spare, booting] = [await addPort(uuid, { pxe_enabled: false }), await addPort(uuid)];
  const vifOf = async (path: string) => (await api.call<any>('GET', `/v1/${path}`)).internal_info.tenant_vif_port_id;
  for (const id of ['a', 'b', 'c']) await attach(uuid, { id });
  const holders = [`portgroups/${group}`, `ports/${booting}`, `ports/${spare}`, `ports/${member}`];
  expect(await Promise.all(holders.map(vifOf))).toEqual(['a', 'b', 'c', undefined]);
  await expect(attach(uuid, { id: 'a' })).rejects.toThrow(/409 .*already attached/);
  await expect(attach(uuid, { id: 'd' })).rejects.toThrow(/400 .*not enough free physical ports/);
  await expect(attach(uuid, { id: 'd', port_uuid: member })).rejects.toThrow(/400 .*is not a free port/);
  await expect(attach(uuid, { id: 'd', vlan: 100 })).rejects.toThrow(/400 .*needs the network interface switch/);
  await expect(api.call('DELETE', `/v1/ports/${spare}`)).rejects.toThrow(/400 .*Detach the VIF first/);

  await expect(api.call('DELETE', `/v1/nodes/${uuid}/vifs`)).rejects.toThrow(/400 .*lacks its last part/);
  await api.call('DELETE', `/v1/nodes/${uuid}/vifs/a`);
  await expect(api.call('DELETE', `/v1/nodes/${uuid}/vifs/a`)).rejects.toThrow(/400 .*not attached/);
  await attach(uuid, { id: 'd', port_uuid: member });
  await expect(attach(uuid, { id: 'e', portgroup_uuid: group })).rejects.toThrow(/400/);
  expect(await api.call('GET', `/v1/nodes/${uuid}/vifs`)).toEqual({ vifs: [{ id: 'd' }, { id: 'c' }, { id: 'b' }] });
});

test("before 1.26, a port group's properties are refused only in a patch's first operation, as in Ironic", async () => {
  const node_uuid = (await api.call<{ uuid: string }>('POST', '/v1/nodes', { driver: 'fake-hardware' })).uuid;
  const path = `/v1/portgroups/${(await api.call<{ uuid: string }>('POST', '/v1/portgroups', { node_uuid })).uuid}`;
  const old = lab.operate(service.url, { headers: { 'X-OpenStack-Ironic-API-Version': '1.23' } });
  const patch = ['/extra/a', '/properties/a'].map((field) => ({ op: 'add', path: field, value: 1 }));
  await expect(old.call('PATCH', path, patch.toReversed())).rejects.toThrow(' 406 ');
  await old.call('PATCH', path, patch);
  expect(await old.call('GET', path)).toMatchObject({ properties: { a: 1 } });
});

describe('the drivers of switches', () => {
  const port = { uuid: 'p', address: newMac(), physical_network: null, portgroup: null };
  const wiring = (change: Partial<Wiring['ports'][0]> = {}): Wiring => ({
    node: { uuid: 'n', name: '$(reboot)' },
    network: 'tenant',
    ports: [{ ...port, local_link_connection: link('tap1'), switchport: parseSwitchport(100), ...change }],
  });
  function networkWith(given: Partial<Settings>) {
    const settings = { ...defaultSettings, ...given };
    return { connect: openSwitch(settings), check: (wanted: Wiring) => bridgeMoves(wanted, settings) };
  }
  function commandOf(script: string, timeout = 60) {
    const path = join(folderForTest(), 'hook');
    writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o700 });
    const network = networkWith({ 'switch.driver': 'command', 'switch.command': path, 'switch.timeout': timeout });
    return { path, call: () => network.connect(wiring(), noAbort) };
  }

  test('a command gets the wiring as its input, and its status says what follows', async () => {
    const { path, call } = commandOf('cat >"$0.json"');
    await call();
    expect(JSON.parse(readFileSync(`${path}.json`, 'utf8'))).toEqual(wiring());
    expect(await failureOf(commandOf('exit 75').call())).toBeInstanceOf(TransientError);
    expect(await failureOf(commandOf('exec sleep 100', 1).call())).toEqual(
      new TransientError('switch.command did not answer within 1 s (switch.timeout).'),
    );
    expect(await failureOf(commandOf('echo no such port >&2; exit 3').call())).toEqual(
      new Error('switch.command ended with status 3. no such port'),
    );
  });

  test('a web service is asked again after 202, and its redirect is not followed', async () => {
    const web = await webForTest((request, response) =>
      response.writeHead(Number(request.url!.slice(1)), { location: '/200' }).end(),
    );
    const call = (status: number) =>
      networkWith({ 'switch.driver': 'http', 'switch.url': `${web.url}/${status}` }).connect(wiring(), noAbort);
    expect(await failureOf(call(202))).toBeInstanceOf(TransientError);
    expect(await failureOf(call(307))).toEqual(new Error('switch.url answered with status 307.'));
    expect(web.requests).toHaveLength(2);
  });

  test('linux-bridge refuses other interfaces than its own, trunks and LACP', () => {
    const network = networkWith({ 'switch.driver': 'linux-bridge', 'switch.bridge_ports': ['tap*', 'eno2'] });
    for (const name of ['eno1', 'eno2.5', 'tap1 master', 'tap/../lo', ''])
      expect(() => network.check(wiring({ local_link_connection: link(name) }))).toThrow('switch.bridge_ports');
    expect(() => network.check(wiring({ switchport: parseSwitchport('trunk/allowed_vlans=5') }))).toThrow('access');
    const portgroup = { uuid: 'g', name: null, address: null, mode: '802.3ad', properties: {} };
    expect(() => network.check(wiring({ portgroup }))).toThrow('Use active-backup');
    expect(() => network.check(wiring({ portgroup: { ...portgroup, mode: 'active-backup' } }))).not.toThrow();
  });

  test.each([
    [{ 'switch.driver': 'linux-bridge' }, 'switch.bridge_ports'],
    [{ 'switch.driver': 'linux-bridge', 'switch.bridge_ports': ['tap*'], 'switch.bridge_name': 'br0' }, '{vlan}'],
    [{ 'switch.driver': 'command', 'switch.command': '/bin/sh -c true' }, 'without arguments'],
    [{ 'switch.driver': 'http', 'switch.url': 'http://me:pw@127.0.0.1/' }, 'without a password'],
  ] as const)('the service does not start with %j', (settings, reason) => {
    expect(() => driversForTest(settings)).toThrow(reason);
  });

  test.each([0, 4095, 1.5, '1e2', true, 'access', 'access/vlan=5', 'trunk/allowed_vlans=9-5', 'hybrid/native_vlan=5'])(
    '%j is no switchport',
    (value) => expect(() => parseSwitchport(value)).toThrow(/^must /),
  );
});
