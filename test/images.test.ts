// Deploys of whole-disk images on simulated machines, by every route that an image can take.

import { readdirSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../src/base/json.ts';
import { partitionsOf, probe, readConfigDrive } from './support/disks.ts';
import { fetchAsBmc } from './support/http.ts';
import { pack, sha256, toQcow2, transform } from './support/images.ts';
import {
  deploy,
  expectPayload,
  gate,
  historyOf,
  imageForTest,
  insertedMedium,
  type LabMachine,
  labForTest,
  machineForTest,
  makeAvailable,
  makeManageable,
  type Operator,
  operate,
  plantImage,
  practiceImage,
  randomImage,
  readDisk,
  story,
} from './support/lab.ts';
import { freePort } from './support/ports.ts';
import { openService, serviceForTest, type TestService } from './support/service.ts';

const mib = 2 ** 20;
const set = { 'conductor.automated_clean': false };
let service: TestService;
let api: Operator;

beforeAll(async () => {
  service = await openService({ set: { ...set, 'images.max_streams': 2, 'iscsi.max_concurrent_writes': 1 } });
  api = operate(service.url, { pollMs: 100 });
});
afterAll(() => service.close());

async function deployWith(uuid: string, info: JsonObject, extra?: JsonObject, verb: 'active' | 'rebuild' = 'active') {
  await api.set(uuid, 'instance_info', info);
  return api.drive(uuid, verb, extra);
}

const configDriveFile = async (machine: LabMachine, name: string) => String(await readConfigDrive(machine, name));

describe.each(['direct', 'iscsi'])('over %s', (deploy_interface) => {
  test('several machines get a packed qcow2 and their own config drives from one download', async () => {
    const { machines } = await labForTest({ machines: 3 });
    const bytes = randomImage();
    const image = await imageForTest(await pack(await toQcow2(bytes), 'xz'), 'misnamed.raw');
    await Promise.all(
      machines.map(async (machine) => {
        const uuid = await makeAvailable(api, machine, { deploy_interface });
        const node = await deploy(api, uuid, image, { configdrive: { user_data: `for ${uuid}` } });
        expectPayload(machine, { ...image, bytes });
        expect(await configDriveFile(machine, 'user_data')).toBe(`for ${uuid}`);
        expect(node.driver_internal_info).toMatchObject({
          is_whole_disk_image: true,
          root_uuid_or_disk_id: expect.any(String),
        });
        await expect.poll(() => story(machine).at(-1)).toBe('disk');
      }),
    );
    expect(image.downloads).toBe(1);
  });

  test('a partition image gets its layout, and a rebuild keeps the ephemeral partition', async () => {
    const machine = await machineForTest({ bootMode: 'bios' });
    const uuid = await makeAvailable(api, machine, { deploy_interface });
    const fileSystem = async (label: string) =>
      imageForTest(await transform(Buffer.alloc(0), 'mkfs.ext4', '-q', '-L', label, 'OUT', '4M'));
    const layout = {
      image_type: 'partition',
      root_gb: 1,
      swap_mb: 8,
      ephemeral_gb: 1,
      preserve_ephemeral: true,
      capabilities: { disk_label: 'gpt' },
    };
    const node = await deployWith(
      uuid,
      { ...(await fileSystem('first')).instanceInfo, ...layout },
      { configdrive: { user_data: 'x' } },
    );
    const before = await probe(machine);
    expect(before.map((each) => each.TYPE)).toEqual([undefined, 'ext4', 'swap', 'iso9660', 'ext4']);
    expect((await partitionsOf(machine)).map((each) => each.size / mib)).toEqual([1, 1024, 8, 1, 1024]);
    expect(node.driver_internal_info).toMatchObject({ root_uuid_or_disk_id: before[4]!.UUID });

    const second = { ...(await fileSystem('second')).instanceInfo, ...layout };
    await expect(deployWith(uuid, { ...second, swap_mb: 16 }, {}, 'rebuild')).rejects.toThrow(
      'swap_mb was 8 and is now 16',
    );
    const deploy_steps = [{ interface: 'deploy', step: 'erase_devices_metadata', priority: 90, args: {} }];
    await expect(deployWith(uuid, second, { deploy_steps }, 'rebuild')).rejects.toThrow('would destroy the data');
    const spoilt = { ...second, image_download_source: 'http', image_checksum: sha256('other') };
    await expect(deployWith(uuid, spoilt, {}, 'rebuild')).rejects.toThrow(sha256('other'));
    await deployWith(uuid, second, {}, 'rebuild');
    const after = await probe(machine);
    expect([after[1], after[4]!.LABEL]).toEqual([before[1], 'second']);
    await deployWith(uuid, { ...second, preserve_ephemeral: false }, {}, 'rebuild');
    expect((await probe(machine))[1]!.UUID).not.toBe(before[1]!.UUID);
  });

  test('hints choose the disk, and an image that is too large for it leaves it unbootable', async () => {
    const machine = await machineForTest({ disks: [8192 * mib, 2 * mib, 64 * mib] });
    const uuid = await makeAvailable(api, machine, { deploy_interface });
    const image = await imageForTest(randomImage(2 * mib));
    const onto = (disk: number) =>
      deployWith(uuid, { ...image.instanceInfo, root_device: { serial: machine.hardware.disks[disk]!.serial } });
    await expect(onto(1)).rejects.toThrow(/3(\.\d)? MiB.* 2 MiB/);
    await onto(2);
    expectPayload(machine, image, 2);
    for (const disk of [0, 1]) expect(readDisk(machine, 0, 2 * mib, disk).some(Boolean)).toBe(false);
  });
});

test('of a mostly empty image only the data is sent, and old data in between is zeroed', async () => {
  const payload = Buffer.alloc(24 * mib);
  for (const at of [0, 9 * mib + 7, 11 * mib]) payload.fill('data', at, at + 1000);
  const [machine, image] = await Promise.all([machineForTest(), imageForTest(practiceImage(payload))]);
  const uuid = await makeAvailable(api, machine);
  plantImage(machine, { bytes: Buffer.alloc(26 * mib, 'old') });
  const selfTest = gate();
  machine.faults.selfTest = () => selfTest.passed;
  const deployed = deploy(api, uuid, image);

  const url = (await insertedMedium(machine)).replace(/[^/]+$/, 'image-data');
  const data = Buffer.concat([0, 10, 25].map((at, index) => image.bytes.subarray(at * mib, (at + 2 + index) * mib)));
  const fetched = async (headers = {}) => sha256(Buffer.from(await (await fetchAsBmc(url, { headers })).arrayBuffer()));
  expect(await fetched()).toBe(sha256(data));
  expect(await fetched({ range: `bytes=${mib + 5}-${5 * mib + 9}` })).toBe(
    sha256(data.subarray(mib + 5, 5 * mib + 10)),
  );
  selfTest.open();
  await deployed;
  expectPayload(machine, image);
});

test('with image_download_source=http the machine fetches from the origin, and verifies it', async () => {
  const machine = await machineForTest();
  const uuid = await makeAvailable(api, machine);
  const bytes = randomImage();
  const image = await imageForTest(gzipSync(bytes));
  const info = { ...image.instanceInfo, image_download_source: 'http' };
  await expect(deployWith(uuid, { ...info, image_checksum: sha256('other') })).rejects.toThrow(image.sha256);
  expect(story(machine)).toContain('agent');
  expect(readDisk(machine, 0, 4096).some(Boolean)).toBe(false);
  await deployWith(uuid, info);
  expectPayload(machine, { ...image, bytes });
});

test('what can be known beforehand fails before the machine boots, and shows no secret', async () => {
  const machine = await machineForTest();
  const uuid = await makeAvailable(api, machine);
  const { instanceInfo, url } = await imageForTest();
  const large = await imageForTest(await transform(Buffer.alloc(0), 'qemu-img', 'create', '-f', 'qcow2', 'OUT', '1T'));
  const fileSystem = await imageForTest(await transform(Buffer.alloc(0), 'mkfs.ext4', '-q', 'OUT', '4M'));
  const cases: [JsonObject, RegExp, JsonObject?][] = [
    [{ image_checksum: sha256('other') }, new RegExp(`${instanceInfo.image_checksum}.*${sha256('other')}`)],
    [{ image_source: `${url.replace('//', '//u:s3cret@')}.x?sig=s3cret` }, /404/],
    [{ image_source: `http://127.0.0.1:${await freePort()}/x` }, /refused/],
    [{ ...large.instanceInfo, image_type: 'partition', root_gb: 1 }, /1 TiB.*1 GiB/],
    [{ image_type: 'partition', root_gb: 1 }, /set image_type to whole-disk/],
    [{ image_type: 'partition', root_gb: 1, image_download_source: 'http' }, /set image_type to whole-disk/],
    [{ ...fileSystem.instanceInfo }, /set image_type to partition/, { configdrive: { user_data: 'x' } }],
    [{}, /config drive is not gzipped/, { configdrive: btoa('s3cret') }],
  ];
  for (const [change, reason, extra] of cases)
    await expect(deployWith(uuid, { ...instanceInfo, ...change }, extra)).rejects.toThrow(reason);
  expect(story(machine)).toEqual([]);
  expect((await historyOf(api, uuid)) + service.log()).not.toContain('s3cret');
});

test('after an inspection, hints and sizes are checked before the boot too', async () => {
  const machine = await machineForTest({ disks: [4096 * mib] });
  const uuid = await makeManageable(api, machine, { inspect_interface: 'agent' });
  await api.drive(uuid, 'inspect');
  await api.drive(uuid, 'provide');
  const sofar = story(machine);
  const { instanceInfo } = await imageForTest();
  await expect(deployWith(uuid, { ...instanceInfo, root_device: { size: '> 9' } })).rejects.toThrow(
    '(4 GiB) fails size',
  );
  await expect(deployWith(uuid, { ...instanceInfo, image_type: 'partition', root_gb: 4 })).rejects.toThrow(
    'the disk has 4096 MiB',
  );
  const for4k = await imageForTest(Buffer.concat([Buffer.alloc(4096), Buffer.from('EFI PART')], mib));
  await expect(deployWith(uuid, for4k.instanceInfo)).rejects.toThrow('partitioned for 4096-byte sectors');
  expect(story(machine)).toEqual(sofar);
});

test('a disk that is to be skipped is not taken for the root disk before the boot either', async () => {
  const machine = await machineForTest({ disks: [4096 * mib, 8192 * mib] });
  const properties = { skip_block_devices: [{ size: 4 }] };
  const uuid = await makeManageable(api, machine, { inspect_interface: 'agent', properties });
  await api.drive(uuid, 'inspect');
  await api.drive(uuid, 'provide');
  const { instanceInfo } = await imageForTest();
  await expect(deployWith(uuid, { ...instanceInfo, image_type: 'partition', root_gb: 9 })).rejects.toThrow(
    'the disk has 8192 MiB',
  );
  await expect(api.set(uuid, 'properties', { skip_block_devices: [{ sise: 4 }] })).rejects.toThrow('is not a hint');
});

test('streams beyond the limit wait their turn, and the address dies with the operation', async () => {
  const machine = await machineForTest();
  const uuid = await makeAvailable(api, machine);
  const image = await imageForTest(Buffer.alloc(64 * mib));
  machine.faults.hangsIn = 'self-test';
  await api.set(uuid, 'instance_info', image.instanceInfo);
  await api.start(uuid, 'active');
  const url = (await insertedMedium(machine)).replace('boot.iso', 'image');
  const unread = [await fetchAsBmc(url), await fetchAsBmc(url)];
  let answered = false;
  const third = fetchAsBmc(url, { headers: { range: 'bytes=-5' } }).finally(() => (answered = true));
  for (let round = 0; round < 5; round++) expect((await fetchAsBmc(url, { method: 'HEAD' })).status).toBe(200);
  expect(answered).toBe(false);
  for (const each of unread) await each.body!.cancel();
  expect((await (await third).arrayBuffer()).byteLength).toBe(5);
  await api.start(uuid, 'abort');
  await api.settled(uuid);
  expect((await fetchAsBmc(url)).status).toBe(404);
});

test('a machine that waits for a stream says so, and goes on when one is free', async () => {
  const [first, second] = (await labForTest({ machines: 2 })).machines as [LabMachine, LabMachine];
  const [blocker, uuid] = await Promise.all([makeAvailable(api, first), makeAvailable(api, second)]);
  first.faults.hangsIn = 'self-test';
  await api.set(blocker, 'instance_info', (await imageForTest(Buffer.alloc(64 * mib))).instanceInfo);
  await api.start(blocker, 'active');
  const url = (await insertedMedium(first)).replace('boot.iso', 'image');
  const unread = [await fetchAsBmc(url), await fetchAsBmc(url)];
  const deployed = deploy(api, uuid, await imageForTest());
  await expect
    .poll(async () => (await api.node(uuid)).driver_internal_info)
    .toMatchObject({ activity: expect.stringContaining('images.max_streams') });
  for (const each of unread) await each.body!.cancel();
  expect(await deployed).toMatchObject({ provision_state: 'active' });
  await api.start(blocker, 'abort');
  await api.settled(blocker);
});

test('a download that kill -9 cut off is made again, whole', async () => {
  const own = await serviceForTest({ set });
  const client = operate(own.url, { pollMs: 100 });
  const machine = await machineForTest();
  const uuid = await makeAvailable(client, machine);
  const image = await imageForTest(randomImage(3 * mib));
  const flow = image.stall();
  await client.set(uuid, 'instance_info', image.instanceInfo);
  await client.start(uuid, 'active');
  await expect.poll(() => image.downloads).toBe(1);
  await expect
    .poll(async () => (await client.node(uuid)).driver_internal_info)
    .toMatchObject({ activity: expect.stringContaining('is being fetched') });
  await own.kill();
  flow();
  await own.start();
  expect(await client.settled(uuid)).toMatchObject({ provision_state: 'active' });
  expectPayload(machine, image);
  expect(readdirSync(`${own.dataDir}/image-cache`).join()).not.toContain('work-');
});

test('a ramdisk deploy leaves the disk alone, and its CD lasts as long as its tenant', async () => {
  const machine = await machineForTest();
  const uuid = await makeAvailable(api, machine, { deploy_interface: 'ramdisk', rescue_interface: 'agent' });
  const cd = await imageForTest(Buffer.from('a live system'), 'live.iso');
  await deployWith(uuid, { boot_iso: cd.url });
  const url = await insertedMedium(machine);
  const part = await fetchAsBmc(url, { headers: { range: 'bytes=2-5' } });
  expect([part.status, await part.text()]).toEqual([206, 'live']);
  expect([machine.machine.isOn(), story(machine).includes('agent'), readDisk(machine, 0, mib).some(Boolean)]).toEqual([
    true,
    false,
    false,
  ]);

  await api.start(uuid, 'rescue', { rescue_password: 'let me in' });
  expect(await api.settled(uuid)).toMatchObject({ provision_state: 'rescue' });
  await api.start(uuid, 'unrescue');
  expect(await api.settled(uuid)).toMatchObject({ provision_state: 'active' });
  expect(await (await fetchAsBmc(await insertedMedium(machine))).text()).toBe('a live system');

  await api.drive(uuid, 'deleted');
  expect([machine.bmc.state.medium, (await fetchAsBmc(url)).status]).toEqual([null, 404]);
});

test('custom-agent boots the agent and writes nothing itself', async () => {
  const machine = await machineForTest();
  await api.drive(await makeAvailable(api, machine, { deploy_interface: 'custom-agent' }), 'active');
  expect([story(machine).includes('agent'), readDisk(machine, 0, mib).some(Boolean)]).toEqual([true, false]);
});

test('custom-agent gives the config drive to the step that writes the image', async () => {
  const machine = await machineForTest();
  const uuid = await makeAvailable(api, machine, { deploy_interface: 'custom-agent' });
  const image = await imageForTest();
  const image_info = { urls: [image.url], os_hash_algo: 'sha256', os_hash_value: image.sha256 };
  await api.drive(uuid, 'active', {
    deploy_steps: [{ interface: 'deploy', step: 'write_image', priority: 80, args: { image_info } }],
    configdrive: { user_data: 'mine' },
  });
  expect(await configDriveFile(machine, 'user_data')).toBe('mine');
});

test('rescue boots the ramdisk and forgets its password; unrescue goes back to the disk', async () => {
  const machine = await machineForTest();
  const uuid = await makeAvailable(api, machine, { rescue_interface: 'agent' });
  const image = await imageForTest();
  await deploy(api, uuid, image);
  for (const rescue_password of ['first s3cret', 'second s3cret']) {
    await api.start(uuid, 'rescue', { rescue_password });
    const node = await api.settled(uuid);
    expect([node.provision_state, story(machine).at(-1), machine.bmc.state.medium]).toEqual(['rescue', 'agent', null]);
    expect(node.instance_info).not.toHaveProperty('rescue_password');
  }
  await api.start(uuid, 'unrescue');
  expect(await api.settled(uuid)).toMatchObject({ provision_state: 'active', power_state: 'power on' });
  await expect.poll(() => story(machine).at(-1)).toBe('disk');
  expectPayload(machine, image);
  expect(service.log()).not.toContain('s3cret');
});

test('adopting a running host neither restarts it nor needs an image', async () => {
  const machine = await machineForTest();
  const uuid = await makeManageable(api, machine);
  await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power on' });
  await expect
    .poll(() => api.node(uuid))
    .toMatchObject({ power_state: 'power on', target_power_state: null, reservation: null });
  expect(await api.drive(uuid, 'adopt')).toMatchObject({ power_state: 'power on' });
  expect(story(machine).filter((event) => event.startsWith('power'))).toEqual(['power-on']);
});
