// Software RAID needs a kernel, so this part of a declared host's life runs on a QEMU machine.
import { expect, test } from 'vitest';
import { imageOf, labHost } from '../support/hosts.ts';
import { gib, guestForTest, metadataOnly, onlySomeGuests, tenantImageForTest } from './qemu-guests.ts';

test.skipIf(onlySomeGuests)(
  "a host's software RAID is built, deployed to, and removed as its tenant leaves",
  async () => {
    const { service, api, machine, tenantReport } = await guestForTest({ disks: [5 * gib, 5 * gib] }, metadataOnly);
    const host = labHost(service.url, machine);
    const image = imageOf(await tenantImageForTest('whole-disk'));
    const raid = { softwareRAIDVolumes: [{ level: '1' }] };
    const settled = async () => {
      const { provisioning, errorMessage } = await host.status();
      return errorMessage !== '' || ['available', 'provisioned'].includes(provisioning.state);
    };

    await host.apply({ inspectionMode: 'disabled', raid, image });
    await expect.poll(settled, { timeout: 700_000, interval: 1000 }).toBe(true);
    expect(await host.status()).toMatchObject({ errorMessage: '', provisioning: { state: 'provisioned', raid } });
    expect((await tenantReport())[0]).toMatch(/^root=\/dev\/md/);
    expect(await host.work()).toEqual({ boots: 2, erases: ['metadata', 'metadata'] });

    await host.apply({ inspectionMode: 'disabled', online: false, raid: { softwareRAIDVolumes: [] } }, { yes: true });
    await expect.poll(settled, { timeout: 400_000, interval: 1000 }).toBe(true);
    expect(await host.status()).toMatchObject({
      errorMessage: '',
      provisioning: { state: 'available', disks: 'clean' },
    });
    // The array, then its two disks.
    expect(await host.work()).toEqual({ boots: 1, erases: ['metadata', 'metadata', 'metadata'] });
    expect(await api.call('GET', `/v1/nodes/${host.name}/states`)).toHaveProperty('raid_config', {});
  },
);
