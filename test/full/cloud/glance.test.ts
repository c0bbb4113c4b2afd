// Deploys of images from a real Glance, on simulated machines.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../../../src/base/json.ts';
import { as, cloudFacts, cloudPath, lacksCloud, openstack, seatForTest, whileOff } from '../../support/cloud.ts';
import { probe } from '../../support/disks.ts';
import { faultyLink } from '../../support/faulty-link.ts';
import { openLinked, upload } from '../../support/glance.ts';
import { sha256, toQcow2, transform } from '../../support/images.ts';
import * as lab from '../../support/lab.ts';

describe.skipIf(lacksCloud('glance'))('Glance', () => {
  let linked: Awaited<ReturnType<typeof openLinked>>;
  let api: lab.Operator;
  beforeAll(async () => {
    // The catalogue's addresses are trusted, whatever these lists say.
    linked = await openLinked({ 'images.denied_hosts': '127.0.0.0/8', 'images.allowed_hosts': 'images.test' });
    ({ api } = linked);
  });
  afterAll(() => linked.service.close());

  async function nodeForTest(fields: JsonObject = {}, options: object = {}) {
    const machine = await lab.machineForTest(options);
    return { machine, uuid: await lab.makeAvailable(api, machine, fields) };
  }

  async function deploy(uuid: string, info: JsonObject, verb: 'active' | 'rebuild' = 'active', by = api) {
    await by.set(uuid, 'instance_info', info);
    return by.drive(uuid, verb);
  }

  /** What a plan says of the image. It runs the deploy's own check, and boots nothing. */
  async function verdict(by: lab.Operator, uuid: string, image: string): Promise<string> {
    const plan = await by.call<any>('POST', '/wrought/v1/plans', { verb: 'deploy', nodes: [uuid], image });
    const [{ checks, refusal }] = plan.nodes;
    const check = checks.find(({ name }: any) => name === 'image');
    return check?.ok ? 'ok' : (check?.message ?? JSON.stringify(refusal));
  }

  test('an image is named in three ways, downloaded once, and has the hash and format that Glance gives', async () => {
    const { machine, uuid } = await nodeForTest();
    const bytes = lab.randomImage();
    const fields = { name: `debian:13, ${randomUUID()}`, disk_format: 'qcow2' };
    const image = await upload('admin', fields, await toQcow2(bytes));
    // Nova's rebuild leaves the last image's fields in place.
    const stale = { image_checksum: sha256('other'), image_disk_format: 'raw', root_gb: '10', swap_mb: '0' };
    const node = await deploy(uuid, { image_source: image.id, ...stale });
    lab.expectPayload(machine, { bytes });
    expect(node.driver_internal_info).toMatchObject({ is_whole_disk_image: true });
    expect(await lab.historyOf(api, uuid)).toContain('image_checksum cannot be used with an image in Glance');

    const other = await nodeForTest();
    for (const reference of [image.name, `glance://${image.id}`, `glance://host:9292/${image.id.toUpperCase()}`])
      expect(await verdict(api, other.uuid, reference)).toBe('ok');
    const calls = readFileSync(cloudPath('log/glance.log'), 'utf8');
    expect(calls.split(`"GET /v2/images/${image.id}/file`).length - 1).toBe(1);
  });

  test('a partition image is known by its kernel_id, and boots that kernel from the network', async () => {
    const file = (text: string, disk_format: string) => upload('admin', { disk_format }, Buffer.from(text));
    const parts = { kernel_id: (await file('a kernel', 'raw')).id, ramdisk_id: (await file('a ramdisk', 'raw')).id };
    const root = await transform(Buffer.alloc(0), 'mkfs.ext4', '-q', '-L', 'root', 'OUT', '4M');
    const [image, typed] = [await upload('admin', parts, root), await upload('admin', { img_type: 'partition' }, root)];
    const { machinesUrl } = linked.service;
    const { machine, uuid } = await nodeForTest({ boot_interface: 'ipxe' }, { netboot: machinesUrl, bootMode: 'bios' });

    const node = await deploy(uuid, { image_source: typed.id, root_gb: 1 });
    expect(node.driver_internal_info).toMatchObject({ is_whole_disk_image: false });
    expect((await probe(machine)).at(-1)).toMatchObject({ LABEL: 'root' });

    const netboot = { root_gb: 1, swap_mb: 8, capabilities: { boot_option: 'netboot', boot_mode: 'bios' } };
    await expect(deploy(uuid, { image_source: typed.id, ...netboot }, 'rebuild')).rejects.toThrow('has no kernel_id');
    await deploy(uuid, { image_source: image.id, ...netboot }, 'rebuild');
    const served = (name: string) =>
      fetch(`${machinesUrl}/netboot/machines/${machine.hardware.macs[0]}/x86_64/${name}`).then((each) => each.text());
    expect([await served('instance.kernel'), await served('instance.initramfs')]).toEqual(['a kernel', 'a ramdisk']);

    const whole = { image_source: (await upload('admin', { ...parts, img_type: 'whole-disk' })).id };
    await expect(deploy(uuid, { ...whole, ...netboot }, 'rebuild')).rejects.toThrow('has its own partitions');
  });

  test("a tenant's CD and the agent's kernel come from Glance too", async () => {
    const iso = await upload(
      'admin',
      { disk_format: 'iso' },
      await transform(Buffer.from('x'), 'xorriso', '-as', 'mkisofs', '-o', 'OUT', 'IN'),
    );
    const { machine, uuid } = await nodeForTest({ deploy_interface: 'ramdisk' });
    await deploy(uuid, { boot_iso: iso.name });
    expect(machine.bmc.state.medium).toContain('instance.iso');

    const { machinesUrl } = linked.service;
    const other = await lab.machineForTest({ netboot: machinesUrl });
    const [kernel, ramdisk] = [await upload('admin', {}, Buffer.from('agent')), await upload('admin')];
    const driver_info = { ...other.node.driver_info, deploy_kernel: kernel.id, deploy_ramdisk: ramdisk.name };
    const second = await lab.makeManageable(api, other, { boot_interface: 'ipxe', driver_info });
    await api.start(second, 'clean', { clean_steps: [{ interface: 'deploy', step: 'erase_devices_metadata' }] });
    await expect
      .poll(async () => Object.keys((await api.node(second)).driver_internal_info as object))
      .toContain('boot_files');
    const { images } = await api.call<any>('GET', '/wrought/v1/cached-images');
    expect(images.map(({ name }: any) => name).join()).toContain(kernel.id);
  });

  test("a project gets only the images that it may see, and can't tell that another exists", async () => {
    const [alice, bob] = cloudFacts().tenants;
    const { uuid } = await nodeForTest({ owner: alice.project_id });
    const [asAlice, asNova] = [await linked.operator('admin', alice.project_id), await linked.operator('service')];
    const [own, bobs, shared, community] = [
      await upload('alice', { visibility: 'private' }),
      await upload('bob', { visibility: 'private' }),
      await upload('bob', { visibility: 'shared' }),
      await upload('bob', { visibility: 'community' }),
    ];
    const hidden = /^Glance has no image ".+" that this node's project may use \(request req-/;
    // The cache has it from here on.
    for (const operator of [api, asNova]) expect(await verdict(operator, uuid, bobs.id)).toBe('ok');
    for (const reference of [own.id, own.name, community.id, cloudFacts().image])
      expect(await verdict(asAlice, uuid, reference), reference).toBe('ok');
    for (const reference of [bobs.id, bobs.name, shared.id, community.name, randomUUID()])
      expect(await verdict(asAlice, uuid, reference), reference).toMatch(hidden);
    const members = `/v2/images/${shared.id}/members`;
    await openstack('glance', 'POST', members, { member: alice.project_id }, await as('bob'));
    expect(await verdict(asAlice, uuid, shared.id)).toBe('ok');
    expect(await verdict(asAlice, uuid, shared.name), 'she has not accepted it').toMatch(hidden);

    // It is her choice even if an admin deploys it, and she can't speak for his project.
    await asAlice.set(uuid, 'instance_info', { image_source: bobs.id, project_id: bob.project_id });
    await asAlice.set(uuid, 'lessee', bob.project_id);
    await expect(api.drive(uuid, 'active')).rejects.toThrow("that this node's project may use");
  });

  test("an image that can't be used is refused with the reason, before the machine starts", async () => {
    const { machine, uuid } = await nodeForTest();
    const name = randomUUID().slice(0, 20);
    const converted = await transform(lab.randomImage(), 'qemu-img', 'convert', '-O', 'vmdk', 'IN', 'OUT');
    const [queued, off, gone, vmdk, twin] = [
      await upload('admin', {}, null),
      await upload('admin'),
      await upload('admin'),
      await upload('admin', { disk_format: 'vmdk' }, converted),
      await upload('admin', { name }),
      await upload('bob', { name }),
    ];
    for (const { id } of [off, gone]) expect(await verdict(api, uuid, id)).toBe('ok');
    await openstack('glance', 'POST', `/v2/images/${off.id}/actions/deactivate`);
    await openstack('glance', 'DELETE', `/v2/images/${gone.id}`);
    const reasons = [
      [queued.id, 'is queued'],
      [off.id, 'is deactivated'],
      [gone.id, `Glance has no image "${gone.id}"`],
      [vmdk.id, 'has the disk_format vmdk'],
      [name, new RegExp(`has 2 images named.*${twin.id}`)],
    ] as const;
    for (const [reference, reason] of reasons) expect(await verdict(api, uuid, reference)).toMatch(reason);
    await expect(deploy(uuid, { image_source: off.id })).rejects.toThrow('is deactivated');
    expect(lab.story(machine)).not.toContain('power-on');
  });

  test("under Keystone's sign-in, Nova's user names any image, and a download that breaks off starts again", async () => {
    const bytes = lab.practiceImage(Buffer.concat([Buffer.alloc(2 ** 20), Buffer.alloc(4096, 'poison')]));
    const image = await upload('bob', { visibility: 'private' }, bytes);
    const link = await faultyLink(cloudFacts().endpoints.glance!, 'poison');
    const set = { 'conductor.automated_clean': false, 'glance.endpoint_override': `${link.url}v2` };
    const { url } = await seatForTest({ set });
    const [system, nova] = [
      lab.operate(url, { headers: await as('system') }),
      lab.operate(url, { headers: await as('service') }),
    ];
    const machine = await lab.machineForTest();
    const uuid = await lab.makeAvailable(system, machine);
    await nova.set(uuid, 'instance_info', { image_source: image.id });
    await nova.start(uuid, 'active');
    await expect
      .poll(async () => JSON.stringify(await system.node(uuid)))
      .toMatch(/Glance's image \S+ broke off.*req-/);
    link.armed = false;
    expect(await system.settled(uuid)).toMatchObject({ provision_state: 'active' });
    lab.expectPayload(machine, image);
  });

  test('a deploy waits while Glance is down, names it and the request, and then goes on', async () => {
    const { machine, uuid } = await nodeForTest();
    const image = await upload('admin');
    const requestId = `req-${randomUUID()}`;
    const caller = await linked.operator('admin', undefined, { 'x-openstack-request-id': requestId });
    await caller.set(uuid, 'instance_info', { image_source: image.id });
    await whileOff('glance', async () => {
      await caller.start(uuid, 'active');
      await expect
        .poll(async () => JSON.stringify((await api.node(uuid)).driver_internal_info))
        .toMatch(new RegExp(`Glance can't be reached.*${requestId}`));
    });
    expect(await api.settled(uuid)).toMatchObject({ provision_state: 'active' });
    lab.expectPayload(machine, image);
    expect(readFileSync(cloudPath('log/glance.log'), 'utf8')).toContain(requestId);
    expect(linked.service.log(), "Keystone's tokens start so").not.toContain('gAAAA');
  });
});
