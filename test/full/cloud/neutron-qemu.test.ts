// A guest on the cloud's switch, which boots only by what Neutron's DHCP servers tell it. The cloud's network reaches no
// mirror, so the ramdisk and the tenant's image must be in the cache: run test/full/switch once before.
import { describe, expect, onTestFinished, test } from 'vitest';
import { run } from '../../../src/base/spawn.ts';
import { as, lacksCloud, openstack, seatSettings } from '../../support/cloud.ts';
import * as lab from '../../support/lab.ts';
import { guestForTest, metadataOnly, onlySomeGuests, tenantImageForTest } from '../qemu-guests.ts';
import {
  agentPortsOf,
  cabledNode,
  cabling,
  ensureCleaningNetwork,
  portOf,
  vifForTest,
  watchSwitch,
} from './neutron-support.ts';
import * as servers from './nova-support.ts';

const ip = (command: string) => run('ip', command.split(' '));

const user_data =
  '#!/bin/sh\nmodprobe virtio_net\nip link set eth0 up\nbusybox udhcpc -i eth0 -n -q -t 30 -s /bin/true\n';

/** Each starts a deploy, and returns what starts the undeploy. */
const deployers = {
  async itself(api: lab.Operator, uuid: string, image: lab.ImageServer) {
    await api.call('POST', `/v1/nodes/${uuid}/vifs`, { id: await vifForTest() });
    await api.set(uuid, 'instance_info', image.instanceInfo);
    await api.start(uuid, 'active', { configdrive: { user_data } });
    return () => api.start(uuid, 'deleted');
  },
  async Nova(api: lab.Operator, uuid: string, { bytes }: lab.ImageServer) {
    const disk_format = bytes.toString('latin1', 0, 3) === 'QFI' ? 'qcow2' : 'raw';
    const fields = { disk_format, container_format: 'bare', visibility: 'public' };
    const { id: imageRef } = await openstack('glance', 'POST', '/v2/images', fields);
    await openstack('glance', 'PUT', `/v2/images/${imageRef}/file`, bytes);
    const node = { uuid, resourceClass: await servers.giveResourceClass(api, uuid) };
    await servers.untilOffered(node);
    const flavor = await servers.flavorFor(node, { disk: 4 });
    const server = await servers.requestServer(flavor, { imageRef, user_data: btoa(user_data) });
    const leaves = (state: string) =>
      expect.poll(async () => (await api.node(uuid)).provision_state, servers.slowly).not.toBe(state);
    await leaves('available');
    return async () => {
      await servers.expectStatus(server, 'ACTIVE');
      await servers.nova('DELETE', `/servers/${server}`);
      await leaves('active');
    };
  },
};

describe.skipIf(onlySomeGuests || lacksCloud('neutron'))('on Neutron', () => {
  const by = lacksCloud('nova') ? 'itself' : 'Nova';

  test(`a guest is deployed by ${by}, and then cleaned on the cleaning network`, { timeout: 3_600_000 }, async () => {
    // This host is the cleaning network's router.
    const bridge = `net-${(await ensureCleaningNetwork()).slice(0, 8)}`;
    await expect.poll(() => ip(`address replace 203.0.113.1/24 dev ${bridge}`)).toBeTruthy();
    await ip('tuntap add tap0 mode tap');
    onTestFinished(async () => {
      await ip('link delete tap0');
    });
    const guest = await guestForTest(
      { taps: ['tap0'], bootMode: 'bios' },
      {
        ...seatSettings(),
        ...metadataOnly,
        'machines.listen': '192.0.2.1:7385',
        'neutron.cleaning_network': 'cleaning',
      },
      undefined,
      '127.0.0.1:6385',
    );
    const { machine } = guest;
    const api = lab.operate(guest.service.url, { headers: await as('system') });
    const { uuid } = await cabledNode(
      api,
      machine,
      { boot_interface: 'ipxe', automated_clean: false },
      cabling('tap0'),
    );
    const moves = watchSwitch(uuid);
    const agents = new Set<string>();
    const noteAgent = ({ driver_internal_info }: any) => void agents.add(driver_internal_info.agent_url ?? '');
    await api.drive(uuid, 'provide');
    const undeploy = await deployers[by](api, uuid, await tenantImageForTest('whole-disk'));
    expect(await api.settled(uuid, noteAgent)).toMatchObject({ provision_state: 'active', last_error: null });
    const [vif] = (await api.call<{ vifs: { id: string }[] }>('GET', `/v1/nodes/${uuid}/vifs`)).vifs;
    const { ip_address } = (await portOf(vif!.id)).fixed_ips[0];
    expect((await guest.linesUpTo('wrought-tenant: ready')).join('\n')).toContain(`lease of ${ip_address} obtained`);
    expect(await moves()).toBe('+provisioning -provisioning +tenant');

    await api.set(uuid, 'automated_clean', true);
    await undeploy();
    expect(await api.settled(uuid, noteAgent)).toMatchObject({ provision_state: 'available', last_error: null });
    expect(await moves()).toBe('-tenant +cleaning -cleaning');
    expect([...agents].filter(Boolean)).toEqual([
      expect.stringContaining('//192.0.2.'),
      expect.stringContaining('//203.0.113.'),
    ]);
    expect([await lab.isBootable(machine), await agentPortsOf(uuid)]).toEqual([false, []]);
  });
});
