// A guest on the cloud's switch, which boots only by what Neutron's DHCP servers tell it. The cloud's network reaches no
// mirror, so the ramdisk and the tenant's image must be in the cache: run test/full/switch once before.
import { describe, expect, onTestFinished, test } from 'vitest';
import { run } from '../../../src/base/spawn.ts';
import { as, lacksCloud, seatSettings } from '../../support/cloud.ts';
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

const ip = (command: string) => run('ip', command.split(' '));

describe.skipIf(onlySomeGuests || lacksCloud('neutron'))('on Neutron', () => {
  test('a guest is deployed, and then cleaned on the cleaning network', { timeout: 3_600_000 }, async () => {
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
    const vif = await vifForTest();
    await api.call('POST', `/v1/nodes/${uuid}/vifs`, { id: vif });
    await api.set(uuid, 'instance_info', (await tenantImageForTest('whole-disk')).instanceInfo);
    const user_data =
      '#!/bin/sh\nmodprobe virtio_net\nip link set eth0 up\nbusybox udhcpc -i eth0 -n -q -t 30 -s /bin/true\n';
    await api.drive(uuid, 'active', { configdrive: { user_data } }, noteAgent);
    const { ip_address } = (await portOf(vif)).fixed_ips[0];
    expect((await guest.linesUpTo('wrought-tenant: ready')).join('\n')).toContain(`lease of ${ip_address} obtained`);
    expect(await moves()).toBe('+provisioning -provisioning +tenant');

    await api.set(uuid, 'automated_clean', true);
    await api.drive(uuid, 'deleted', {}, noteAgent);
    expect(await moves()).toBe('-tenant +cleaning -cleaning');
    expect([...agents].filter(Boolean)).toEqual([
      expect.stringContaining('//192.0.2.'),
      expect.stringContaining('//203.0.113.'),
    ]);
    expect([await lab.isBootable(machine), await agentPortsOf(uuid)]).toEqual([false, []]);
  });
});
