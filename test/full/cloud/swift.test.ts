// Temporary URLs, swift:// and the records that are kept in a real Swift.
import { randomUUID } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openIso } from '../../../src/protocols/iso/index.ts';
import { cloudFacts, lacksCloud, openstack, whileOff } from '../../support/cloud.ts';
import { openLinked, upload } from '../../support/glance.ts';
import { sha256 } from '../../support/images.ts';
import * as lab from '../../support/lab.ts';

const [inventories, drives, logs] = [
  'introspection_data_container',
  'ironic_configdrive_container',
  'ironic_deploy_logs_container',
];

async function put(container: string, name: string, bytes: Buffer) {
  await openstack('swift', 'PUT', `/${container}`);
  await openstack('swift', 'PUT', `/${container}/${encodeURI(name)}`, bytes);
}

async function namesOf(uuid: string) {
  const names: string[] = [];
  for (const container of [inventories, drives, logs]) {
    await openstack('swift', 'PUT', `/${container}`);
    names.push(...(await openstack('swift', 'GET', `/${container}?format=json`)).map(({ name }: any) => name));
  }
  return names.filter((name) => name.includes(uuid));
}

describe.skipIf(lacksCloud('glance', 'swift'))('Swift', () => {
  let linked: Awaited<ReturnType<typeof openLinked>>;
  let api: lab.Operator;
  beforeAll(async () => {
    linked = await openLinked({
      'agent.image_download_source': 'swift',
      'images.allowed_hosts': 'images.test',
      'inventory.data_backend': 'swift',
      'deploy.configdrive_use_object_store': true,
      'agent.deploy_logs_storage_backend': 'swift',
      'agent.deploy_logs_collect': 'always',
    });
    ({ api } = linked);
  });
  afterAll(() => linked.service.close());

  test('the machine fetches a Glance image by a temporary URL that nobody else sees, after an outage', async () => {
    const machine = await lab.machineForTest();
    const [uuid, image] = [await lab.makeAvailable(api, machine), await upload('admin')];
    await api.set(uuid, 'instance_info', { image_source: image.id });
    await whileOff('swift', async () => {
      await api.start(uuid, 'active');
      await expect.poll(async () => JSON.stringify(await api.node(uuid))).toMatch(/Swift can't be reached.*req-/);
    });
    const node = await api.settled(uuid);
    expect(node).toMatchObject({ provision_state: 'active' });
    lab.expectPayload(machine, image);
    expect(await api.call('GET', '/wrought/v1/cached-images')).toMatchObject({ images: [] });
    const { operations } = await api.call<any>('GET', `/wrought/v1/nodes/${uuid}/operations`);
    const shown = JSON.stringify([node, operations, await lab.historyOf(api, uuid), linked.service.log()]);
    expect(shown).not.toMatch(/temp_url_sig=\w/);
  });

  test('a wrong key for temporary URLs fails the deploy with the setting, before the machine starts', async () => {
    const own = await openLinked({ 'agent.image_download_source': 'swift', 'glance.swift_temp_url_key': 'wrong' });
    onTestFinished(() => own.service.close());
    const machine = await lab.machineForTest();
    const uuid = await lab.makeAvailable(own.api, machine);
    await own.api.set(uuid, 'instance_info', { image_source: cloudFacts().image });
    await expect(own.api.drive(uuid, 'active')).rejects.toThrow(/from Swift.*401.*glance.swift_temp_url_key/);
    expect(lab.story(machine)).not.toContain('power-on');
  });

  test('swift:// names an image, its checksums and firmware, but never for a project', async () => {
    const [bytes, container] = [lab.randomImage(), `Files-${randomUUID()}`];
    await put(container, 'a b/disk.raw', bytes);
    await put(container, 'SHA256SUMS', Buffer.from(`${sha256(bytes)}  disk.raw\n`));
    await put(container, 'bios.bin', Buffer.from('lab-firmware bios 2.0'));
    const machine = await lab.machineForTest();
    const uuid = await lab.makeManageable(api, machine, { owner: 'alice' });
    const alice = await linked.operator('admin', 'alice');

    const settings = [{ component: 'bios', url: `swift://${container}/bios.bin` }];
    const clean_steps = [{ interface: 'firmware', step: 'update', args: { settings } }];
    await expect(alice.drive(uuid, 'clean', { clean_steps })).rejects.toThrow('only a system admin may name');
    await api.call('DELETE', `/v1/nodes/${uuid}/maintenance`);
    await api.drive(uuid, 'manage');
    await api.drive(uuid, 'clean', { clean_steps });
    expect(machine.bmc.state.firmware.bios).toBe('2.0');
    await api.drive(uuid, 'provide');

    const image_source = `swift://${container}/a%20b/disk.raw`;
    await api.set(uuid, 'instance_info', { image_source, image_checksum: `swift://${container}/SHA256SUMS` });
    await api.drive(uuid, 'active');
    lab.expectPayload(machine, { bytes });
    await api.set(uuid, 'instance_info', { image_source: `swift://${container}/missing` });
    await expect(api.drive(uuid, 'rebuild')).rejects.toThrow(/Swift answered 404.*missing.*req-/);
    await alice.set(uuid, 'instance_info', { image_source });
    await expect(api.drive(uuid, 'rebuild')).rejects.toThrow('only a system admin may name an object in Swift');
  });

  test('inventories, config drives and logs reach Swift, and go with their owners, even across an outage', async () => {
    const machine = await lab.machineForTest();
    const uuid = await lab.makeManageable(api, machine);
    // As Ironic left them.
    await put(inventories, `inspector_data-${uuid}-inventory`, Buffer.from('{"hostname":"old"}'));
    await put(inventories, `inspector_data-${uuid}-plugin`, Buffer.from('{"cpus":2}'));
    const inventory = () => api.call('GET', `/v1/nodes/${uuid}/inventory`);
    expect(await inventory()).toEqual({ inventory: { hostname: 'old' }, plugin_data: { cpus: 2 } });

    await api.drive(uuid, 'inspect');
    const read = (container: string, name: string) => openstack('swift', 'GET', `/${container}/${name}`);
    await expect
      .poll(() => read(inventories, `inspector_data-${uuid}-inventory`))
      .toEqual((await inventory()).inventory);
    await api.drive(uuid, 'provide');
    await api.set(uuid, 'instance_info', { image_source: cloudFacts().image });
    await api.drive(uuid, 'active', { configdrive: { user_data: 'hello' } });
    await expect
      .poll(() => namesOf(uuid))
      .toEqual(expect.arrayContaining([`configdrive-${uuid}`, expect.stringMatching(/\.tar\.gz$/)]));
    const drive = await openIso(gunzipSync(Buffer.from(await read(drives, `configdrive-${uuid}`), 'base64')));
    expect(String(await drive.readFile('openstack/latest/user_data'))).toBe('hello');

    await api.drive(uuid, 'deleted');
    await expect.poll(() => namesOf(uuid)).not.toContain(`configdrive-${uuid}`);
    expect(await namesOf(uuid)).toContain(`inspector_data-${uuid}-plugin`);
    await whileOff('swift', () => api.call('DELETE', `/v1/nodes/${uuid}`));
    await expect.poll(() => namesOf(uuid), { timeout: 120_000 }).toEqual([]);
  });
});
