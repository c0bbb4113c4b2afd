// A fleet with something to show on every page: lab machines in each kind of state, and fake nodes to fill the racks.
import { expect, vi } from 'vitest';
import { createClient } from '../../../src/client/index.ts';
import { addDisk, inOrder, saveRunbook, step } from '../../support/inspection.ts';
import { deploy, makeAvailable, makeManageable, openLab, operate, randomImage, serveImage } from '../../support/lab.ts';

export async function openShowcase(url: string, token: string) {
  const api = operate(url, { headers: { 'x-auth-token': token } });
  const client = createClient({ url, token });
  const lab = await openLab({ machines: 5, raid: true, disks: [2 ** 33, 2 ** 34] });
  const [deployed, failing, booting, refusing, declared] = lab.machines;
  const image = await serveImage(randomImage(2 ** 21), 'debian-13.raw');
  const place = (name: string, unit: number) => ({ name, resource_class: 'storage', extra: { rack: 'a1', unit } });

  async function fakeNode(name: string, rack: string, unit: number, verbs: ('manage' | 'provide' | 'active')[]) {
    const resource_class = name.startsWith('gpu') ? 'gpu' : 'compute';
    await api.call('POST', '/v1/nodes', { name, driver: 'fake-hardware', resource_class, extra: { rack, unit } });
    await api.call('PUT', `/v1/nodes/${name}/states/power`, {
      target: verbs.includes('active') ? 'power on' : 'power off',
    });
    for (const verb of verbs) await api.drive(name, verb);
  }
  const racks = { a1: ['api', 4, 4], a2: ['web', 8, 7], b1: ['gpu', 8, 4], b2: ['ci', 8, 2] } as const;
  await Promise.all(
    Object.entries(racks).flatMap(([rack, [prefix, size, active]]) =>
      Array.from({ length: size }, (_, index) => {
        const reached = index < active ? 3 : rack === 'b2' && index > 5 ? 1 : 2;
        const verbs = (['manage', 'provide', 'active'] as const).slice(0, reached);
        return fakeNode(`${prefix}-${index + 1}`, rack, 32 - 2 * index, verbs);
      }),
    ),
  );
  await api.call('PUT', '/v1/nodes/gpu-8/maintenance', { reason: 'A fan is on order.' });

  await makeManageable(api, deployed!, place('db-1', 40));
  await api.drive('db-1', 'inspect');
  await addDisk(deployed!, 2 ** 35);
  await api.drive('db-1', 'inspect');
  await api.call('PUT', '/v1/nodes/db-1/states/raid', {
    logical_disks: [{ raid_level: '1', size_gb: 'MAX', volume_name: 'data' }],
  });
  const [port] = await client.records.list<{ uuid: string }>('nodes/db-1/ports');
  const cable = { switch_id: '02:00:5e:00:53:01', switch_info: 'leaf-a1', port_id: 'Ethernet1/7' };
  await api.call('PATCH', `/v1/ports/${port!.uuid}`, [{ op: 'add', path: '/local_link_connection', value: cable }]);
  await api.drive('db-1', 'provide');
  await deploy(api, 'db-1', image);

  await makeAvailable(api, failing!, place('db-2', 38));
  const request = { verb: 'deploy' as const, image: image.url, checksum: 'ab'.repeat(32) };
  const action = await client.actions.start({ ...request, nodes: ['db-2'] });
  await client.actions.wait(action.uuid);

  await makeAvailable(api, booting!, place('db-3', 36));
  booting!.faults.hangsIn = 'kernel';
  await client.actions.start({ ...request, checksum: image.sha256, nodes: ['db-3'] });

  const driver_info = { ...refusing!.node.driver_info, redfish_password: 'not-the-password' };
  await api.enroll(refusing!, { ...place('db-4', 34), driver_info });
  await expect(api.drive('db-4', 'manage')).rejects.toThrow('enroll');

  const { account, url: bmc, systemPath } = declared!.bmc;
  const documents = [
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'bmc' }, stringData: account },
    {
      apiVersion: 'metal3.io/v1alpha1',
      kind: 'BareMetalHost',
      metadata: { name: 'edge-1', labels: { rack: 'b2', unit: '34' } },
      spec: {
        online: true,
        bmc: { address: `redfish-virtualmedia+${bmc}${systemPath}`, credentialsName: 'bmc' },
        bootMACAddress: declared!.hardware.macs[0],
        image: { url: image.url, checksum: image.sha256, checksumType: 'sha256' },
      },
    },
  ];
  const text = documents.map((each) => JSON.stringify(each)).join('\n---\n');
  expect(await client.hosts.apply({ files: [{ name: 'edge.yaml', text }] })).toMatchObject({ applied: true });
  await vi.waitUntil(
    async () => (await client.hosts.get('default', 'edge-1')).status.provisioning.state === 'provisioned',
    { interval: 300, timeout: 300_000 },
  );

  const burnIn = inOrder(
    step('deploy.burnin_cpu'),
    step('deploy.burnin_memory'),
    step('deploy.erase_devices_metadata'),
  );
  await saveRunbook(api, 'CUSTOM_BURN_IN', burnIn, { description: 'For machines that have just arrived' });
  await api.call('POST', '/v1/inspection_rules', {
    description: 'Mark machines with much memory',
    conditions: [{ op: 'gt', args: ['{inventory[memory][physical_mb]}', 4096] }],
    actions: [{ op: 'add-trait', args: ['CUSTOM_BIG_MEMORY'] }],
  });
  await api.call('POST', '/v1/allocations', { name: 'training', resource_class: 'gpu' });
  await api.call('POST', '/v1/allocations', { name: 'archive', resource_class: 'gpu', traits: ['CUSTOM_TAPE'] });

  return {
    api,
    action: action.uuid,
    image,
    password: account.password,
    close: () => Promise.all([lab.close(), image.close()]),
  };
}
