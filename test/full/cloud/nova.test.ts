// Nova's Ironic driver, unchanged, on simulated machines.
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { sleep } from '../../../src/base/clock.ts';
import { withStore } from '../../../src/server/open.ts';
import { as, cloudFacts, cloudPath, lacksCloud, openSeat, openstack } from '../../support/cloud.ts';
import { probe } from '../../support/disks.ts';
import { transform } from '../../support/images.ts';
import * as lab from '../../support/lab.ts';
import { freePort } from '../../support/ports.ts';
import type { TestService } from '../../support/service.ts';
import { createVolume, useOf, volumeBootFields } from './cinder-support.ts';
import { cabling, newMac, portOf, watchSwitch } from './neutron-support.ts';
import * as servers from './nova-support.ts';

const { act, expectStatus, nova, slowly } = servers;

async function uploadRootFileSystem(label: string): Promise<string> {
  const fields = { name: label, disk_format: 'raw', container_format: 'bare', img_type: 'partition' };
  const { id } = await openstack('glance', 'POST', '/v2/images', fields, await as('alice'));
  const bytes = await transform(Buffer.alloc(0), 'mkfs.ext4', '-q', '-L', label, 'OUT', '4M');
  await openstack('glance', 'PUT', `/v2/images/${id}/file`, bytes, await as('alice'));
  return id;
}

/** Stops nova-compute for the time of `work`, and starts it with these settings. */
async function restartCompute(settings: string, work = async () => {}) {
  writeFileSync(cloudPath('nova-compute.off'), '');
  writeFileSync(cloudPath('nova-compute.conf'), settings);
  await sleep(1000);
  await work().finally(() => rmSync(cloudPath('nova-compute.off')));
}

describe.skipIf(lacksCloud('nova'))('Nova', () => {
  let service: TestService;
  let api: lab.Operator;

  beforeAll(async () => {
    const sync = { 'conductor.sync_power_state_interval': 2, 'conductor.force_power_state_during_sync': false };
    service = await openSeat({ set: { ...lab.labSettings, ...sync } });
    api = lab.operate(service.url, { headers: await as('system') });
  });
  afterAll(() => service.close());

  describe('a server from an image', () => {
    let ownLab: lab.Lab;
    let machine: lab.LabMachine;
    let node: servers.OfferedNode;
    let server: string;
    let moves: () => Promise<string>;
    let seen = 0;

    /** Checks what the machine has done since the last call. */
    async function expectStory(...events: string[]) {
      await expect.poll(() => lab.story(machine).slice(seen)).toEqual(events);
      seen += events.length;
    }

    beforeAll(async () => {
      ownLab = await lab.openLab({ bmc: 'ipmi', bootMode: 'bios', netboot: service.machinesUrl });
      machine = ownLab.machines[0]!;
      node = await servers.availableNode(api, machine, {
        console_interface: 'ipmitool-socat',
        rescue_interface: 'agent',
        driver_info: { ...machine.node.driver_info, ipmi_terminal_port: await freePort() },
      });
      moves = watchSwitch(node.uuid);
      await moves();
      seen = lab.story(machine).length;
    });
    afterAll(() => ownLab.close());

    test("Placement has the node's resource class and traits, and withholds it in maintenance", async () => {
      await api.call('PUT', `/v1/nodes/${node.uuid}/traits/CUSTOM_FAST`);
      const traits = async () => (await servers.placement('GET', `/resource_providers/${node.uuid}/traits`)).traits;
      await expect.poll(traits, slowly).toContain('CUSTOM_FAST');
      await servers.untilOffered(node);
      await api.call('PUT', `/v1/nodes/${node.uuid}/maintenance`, {});
      await expect.poll(() => servers.isOffered(node), slowly).toBe(false);
      await api.call('DELETE', `/v1/nodes/${node.uuid}/maintenance`);
      await servers.untilOffered(node);
    });

    test('create, on a node whose disks must be erased first', async () => {
      await withStore({ dataDir: service.dataDir }, (store) =>
        store.transaction((tx) => tx.nodes.update(node.uuid, { disk_state: 'unerased', erase_due: 'a test says so' })),
      );
      const sizes = { 'OS-FLV-EXT-DATA:ephemeral': 1 };
      const flavor = await servers.flavorFor(node, sizes, { 'trait:CUSTOM_FAST': 'required' });
      server = await servers.requestServer(flavor, { imageRef: await uploadRootFileSystem('first') });
      await expectStatus(server, 'ACTIVE');
      expect(await api.node(node.uuid)).toMatchObject({
        instance_uuid: server,
        lessee: cloudFacts().tenants[0].project_id,
        instance_info: { traits: ['CUSTOM_FAST'] },
      });
      expect(await lab.historyOf(api, node.uuid)).toContain('The disks are erased first');
      expect((await probe(machine)).map(({ LABEL }) => LABEL)).toEqual(['ephemeral0', 'config-2', 'first']);
      expect(await moves()).toMatch(/\+provisioning -provisioning \+tenant$/);
      await expect.poll(() => lab.story(machine).at(-1)).toBe('disk');
      seen = lab.story(machine).length;
    });

    test('stop, start and reboot', async () => {
      await act(server, { 'os-stop': null }, 'SHUTOFF');
      await expectStory('power-off');
      await act(server, { 'os-start': null }, 'ACTIVE');
      await expectStory('power-on', 'disk');
      for (const type of ['SOFT', 'HARD']) {
        await act(server, { reboot: { type } }, 'ACTIVE');
        await expectStory('power-off', 'power-on', 'disk');
      }
    });

    test('Nova is told of a power change by request, and of one at the machine', async () => {
      await servers.requestPower(api, node.uuid, 'power off');
      await servers.expectReported(server, 'stop');
      await servers.requestPower(api, node.uuid, 'power on');
      await servers.expectReported(server, 'start');
      await machine.machine.powerOff();
      await servers.expectReported(server, 'stop');
      await act(server, { 'os-start': null }, 'ACTIVE');
      await expectStory('power-off', 'power-on', 'disk', 'power-off', 'power-on', 'disk');
    });

    test("the serial console, through Nova's proxy", async () => {
      await api.call('PUT', `/v1/nodes/${node.uuid}/states/console`, { enabled: true });
      const remote_console = { protocol: 'serial', type: 'serial' };
      const { url } = (await nova('POST', `/servers/${server}/remote-consoles`, { remote_console })).remote_console;
      const socket = new WebSocket(url, 'binary');
      onTestFinished(() => socket.terminate());
      let shown = '';
      socket.on('message', (bytes: Buffer) => (shown += String(bytes)));
      await once(socket, 'open');
      socket.send(Buffer.from('typed'));
      await expect.poll(() => shown).toContain('typed');
    });

    test('attach and detach an interface', async () => {
      const address = newMac();
      await api.call('POST', '/v1/ports', { node_uuid: node.uuid, address, pxe_enabled: false, ...cabling('eth2') });
      const interfaceAttachment = { net_id: cloudFacts().networks.tenant };
      const { port_id } = (await nova('POST', `/servers/${server}/os-interface`, { interfaceAttachment }))
        .interfaceAttachment;
      expect(await portOf(port_id)).toMatchObject({ mac_address: address, 'binding:host_id': node.uuid });
      expect(await moves()).toBe('+tenant');
      await nova('DELETE', `/servers/${server}/os-interface/${port_id}`);
      const interfaces = async () => (await nova('GET', `/servers/${server}/os-interface`)).interfaceAttachments;
      await expect.poll(interfaces, slowly).toHaveLength(1);
      expect((await api.call('GET', `/v1/nodes/${node.uuid}/vifs`)).vifs).toHaveLength(1);
      expect(await moves()).toBe('-tenant');
    });

    test('rebuild keeps the ephemeral partition', async () => {
      const [ephemeral] = await probe(machine);
      const rebuild = { imageRef: await uploadRootFileSystem('second'), preserve_ephemeral: true };
      await act(server, { rebuild }, 'ACTIVE');
      const after = await probe(machine);
      expect([after[0], after.at(-1)!.LABEL]).toEqual([ephemeral, 'second']);
      expect(await moves()).toBe('-tenant +provisioning -provisioning +tenant');
      await expectStory('power-off', 'power-on', 'agent', 'power-off', 'power-on', 'disk');
    });

    test('rescue and unrescue', async () => {
      await act(server, { rescue: { adminPass: 'a password' } }, 'RESCUE');
      expect((await api.node(node.uuid)).provision_state).toBe('rescue');
      await expectStory('power-off', 'power-on', 'agent');
      expect(await moves()).toBe('-tenant +provisioning -provisioning +tenant');
      await act(server, { unrescue: null }, 'ACTIVE');
      await expectStory('power-off', 'power-on', 'disk');
    });

    test('delete erases the disk', async () => {
      await servers.deleteServer(api, server, node);
      expect(await lab.isBootable(machine)).toBe(false);
      expect(await api.node(node.uuid)).toMatchObject({ lessee: null, console_enabled: false });
    });
  });

  test.skipIf(lacksCloud('cinder'))('a server from a volume', async () => {
    const machine = await lab.machineForTest({ bootMode: 'bios', netboot: service.machinesUrl });
    const [node, volume] = await Promise.all([servers.availableNode(api, machine, volumeBootFields), createVolume()]);
    const [moves, before] = [watchSwitch(node.uuid), lab.story(machine).length];
    await moves();
    await servers.untilOffered(node);
    const server = await servers.requestServer(await servers.flavorFor(node), servers.fromVolume(volume));
    await expectStatus(server, 'ACTIVE');
    expect([await useOf(volume), await moves()]).toEqual([`in-use ${server}`, '+tenant']);
    const [vif] = (await api.call<{ vifs: { id: string }[] }>('GET', `/v1/nodes/${node.uuid}/vifs`)).vifs;
    expect(JSON.stringify((await portOf(vif!.id)).extra_dhcp_opts)).toContain(`${service.machinesUrl}/netboot/`);
    await act(server, { 'os-stop': null }, 'SHUTOFF');
    expect(await useOf(volume)).toBe('available');
    await act(server, { 'os-start': null }, 'ACTIVE');
    expect(await useOf(volume)).toBe(`in-use ${server}`);
    expect(lab.story(machine).slice(before)).not.toContain('agent');
    await servers.deleteServer(api, server, node);
    expect(await useOf(volume)).toBe('available');
  });

  test('a server that is deleted while it is built frees its node', async () => {
    const machine = await lab.machineForTest({ bootMode: 'bios' });
    const node = await servers.availableNode(api, machine);
    await servers.untilOffered(node);
    machine.faults.hangsIn = 'kernel';
    const server = await servers.requestServer(await servers.flavorFor(node));
    await expect.poll(async () => (await api.node(node.uuid)).provision_state, slowly).toBe('wait call-back');
    await lab.insertedMedium(machine);
    machine.faults.hangsIn = undefined;
    await servers.deleteServer(api, server, node);
  });

  test('a compute service takes only the nodes of its shard and conductor group', async () => {
    const create = async (conductor_group: string, shard: string) =>
      (await api.call('POST', '/v1/nodes', { driver: 'fake-hardware', resource_class: 'any', conductor_group, shard }))
        .uuid;
    const others: unknown[] = [];
    onTestFinished(() => restartCompute(''));
    await restartCompute('[ironic]\nshard = one\nconductor_group = east\npeer_list = cloud\n', async () => {
      others.push(await create('', 'one'));
      await service.stop();
      await service.start({ 'conductor.conductor_group': 'east' });
      others.push(await create('east', 'two'));
    });
    const providers = async (): Promise<string[]> =>
      (await servers.placement('GET', '/resource_providers')).resource_providers.map(({ uuid }: any) => uuid);
    // The second shows that Nova has finished the round in which it saw the first.
    for (let round = 0; round < 2; round++) await expect.poll(providers, slowly).toContain(await create('east', 'one'));
    expect((await providers()).filter((uuid) => others.includes(uuid))).toEqual([]);
  });
});
