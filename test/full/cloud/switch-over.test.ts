// A cloud with a running server on Ironic is switched to Wrought, as docs/nova.md describes it.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { as, cloudFacts, cloudPath, lacksCloud } from '../../support/cloud.ts';
import * as lab from '../../support/lab.ts';
import { folderForTest, serviceForTest, wrought } from '../../support/service.ts';
import { createVolume, useOf, volumeBootFields } from './cinder-support.ts';
import { watchSwitch } from './neutron-support.ts';
import * as servers from './nova-support.ts';

const lacksIronic = () => lacksCloud('nova', 'cinder') || !cloudFacts().has_ironic;

test.skipIf(lacksIronic())('Nova reboots and deletes a server that Ironic built', async () => {
  const url = cloudFacts().endpoints.ironic!;
  const api = lab.operate(url, { headers: await as('system') });
  const drivers = () =>
    api.call<{ drivers: unknown[] }>('GET', '/v1/drivers').then(
      (all) => all.drivers.length,
      () => 0,
    );
  const stopIronic = async () => {
    writeFileSync(cloudPath('ironic.off'), '');
    await expect.poll(drivers).toBe(0);
  };
  onTestFinished(stopIronic);
  rmSync(cloudPath('ironic.off'));
  await expect.poll(drivers, servers.slowly).toBe(1);
  expect((await api.call('GET', '/')).name).toBe('OpenStack Ironic API');

  // Ironic's agent can't run on a simulated machine, and a boot from a volume needs none.
  const machinesAt = '127.0.0.1:7385';
  const machine = await lab.machineForTest({ bootMode: 'bios', netboot: `http://${machinesAt}` });
  const driver_info = {
    ...machine.node.driver_info,
    deploy_kernel: cloudFacts().image,
    deploy_ramdisk: cloudFacts().image,
  };
  const fields = { ...volumeBootFields, driver_info, inspect_interface: 'no-inspect' };
  const [node, volume] = await Promise.all([servers.availableNode(api, machine, fields), createVolume()]);
  await servers.untilOffered(node);
  const server = await servers.requestServer(await servers.flavorFor(node), servers.fromVolume(volume));
  await servers.expectStatus(server, 'ACTIVE');
  lab.plantImage(machine, { bytes: lab.randomImage() });
  const [moves, before] = [watchSwitch(node.uuid), lab.story(machine).length];
  expect(await moves()).toBe('+tenant');

  await stopIronic();
  const dataDir = folderForTest();
  const [conf, config] = [cloudPath('etc', 'ironic.conf'), join(dataDir, 'wrought.toml')];
  writeFileSync(config, (await wrought(['config', 'from-ironic', conf], { accept: [0] })).stdout);
  const [, database] = /^connection = (.*)$/m.exec(readFileSync(conf, 'utf8'))!;
  const imported = await wrought(
    ['import-ironic', database!, '--drop-ramdisks', '--config', config, '--data-dir', dataDir],
    {
      accept: [0],
    },
  );
  expect(imported.stdout).not.toMatch(/In maintenance|Failed/);
  const set = { ...lab.labSettings, 'machines.listen': machinesAt, 'conductor.automated_clean': true };
  await serviceForTest({ dataDir, config, listen: new URL(url).host, set });
  expect(await api.node(node.uuid)).toMatchObject({
    provision_state: 'active',
    instance_uuid: server,
    maintenance: false,
  });
  expect(lab.story(machine)).toHaveLength(before);

  await servers.act(server, { reboot: { type: 'HARD' } }, 'ACTIVE');
  expect(lab.story(machine).slice(before, before + 2)).toEqual(['power-off', 'power-on']);
  // It got as far as Wrought's script, whose last command a simulated machine lacks.
  await expect.poll(() => readFileSync(machine.journal, 'utf8')).toContain('boots no volume');
  expect([await useOf(volume), await moves()]).toEqual([`in-use ${server}`, '']);

  await servers.deleteServer(api, server, node);
  expect([await useOf(volume), await moves()]).toEqual(['available', '-tenant +provisioning -provisioning']);
  expect(await lab.isBootable(machine)).toBe(false);
});
