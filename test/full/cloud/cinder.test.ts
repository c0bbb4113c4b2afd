// The storage interface `cinder` against a real Cinder, without Nova. libiscsi plays the machine's initiator.
import { randomUUID } from 'node:crypto';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../../../src/base/json.ts';
import { packagePath } from '../../../src/base/package.ts';
import { run } from '../../../src/base/spawn.ts';
import { shownNonce } from '../../../src/netboot/scripts.ts';
import { withStore } from '../../../src/server/open.ts';
import { as, cloudFacts, cloudPath, lacksCloud, openSeat, openstack, signIn } from '../../support/cloud.ts';
import * as lab from '../../support/lab.ts';
import type { TestService } from '../../support/service.ts';
import { addConnector, createVolume, useOf, volumeBootFields } from './cinder-support.ts';
import { openRelay } from './neutron-support.ts';

describe.skipIf(lacksCloud('cinder'))('Cinder', () => {
  let service: TestService;
  let api: lab.Operator;
  let relay: Awaited<ReturnType<typeof openRelay>>;

  beforeAll(async () => {
    relay = await openRelay('cinder');
    service = await openSeat({ listen: undefined, set: { ...lab.labSettings, 'cinder.endpoint_override': relay.url } });
    api = lab.operate(service.url, { headers: await as('system') });
  });
  afterEach(() => void Object.assign(relay, { isCut: false, losesAnswer: async () => false }));
  afterAll(async () => {
    await service.close();
    relay.close();
  });

  const addTarget = (node_uuid: string, volume_id: string, fields: JsonObject = {}, by = api) =>
    by.call<{ uuid: string }>('POST', '/v1/volume/targets', {
      node_uuid,
      volume_id,
      volume_type: 'iscsi',
      boot_index: 0,
      ...fields,
    });

  async function volumeNode(fields: JsonObject = {}) {
    const machine = await lab.machineForTest({ netboot: service.machinesUrl, bootMode: 'bios' });
    const all = { ...volumeBootFields, network_interface: 'noop', ...fields };
    const [uuid, volume] = await Promise.all([lab.makeAvailable(api, machine, all), createVolume()]);
    await addConnector(api, uuid);
    return { machine, uuid, volume };
  }

  /** While the service is down, a look fails and is repeated. */
  const reach = (uuid: string, fields: object) =>
    expect.poll(() => api.node(uuid), { timeout: 600_000, interval: 300 }).toMatchObject(fields);

  async function power(uuid: string, target: string) {
    await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });
    await reach(uuid, { target_power_state: null });
  }

  /** With the password, which the API masks. */
  const connectionOf = (node_uuid: string) =>
    withStore(
      { dataDir: service.dataDir },
      async (store) => (await store.volumeTargets.find({ node_uuid }))!.properties,
    );

  async function reaches(uuid: string, connection?: JsonObject) {
    const { auth_username, auth_password, target_portal, target_iqn, target_lun }: any =
      connection ?? (await connectionOf(uuid));
    const url = `iscsi://${auth_username}%${auth_password}@${target_portal}/${target_iqn}/${target_lun}`;
    const words = ['run', cloudPath(), 'iscsi-readcapacity16', '-s', '-i', `iqn.2026-01.test:${uuid}`, url];
    const { stdout } = await run(packagePath('scripts', 'cloud'), words, { accept: [0, 10] });
    return stdout.trim() === String(1024 ** 3);
  }

  test('a node has its volume while it is on, and its own disk is not written', async () => {
    const { machine, uuid, volume } = await volumeNode();
    lab.plantImage(machine, { bytes: Buffer.alloc(65536, 'local') });
    await addTarget(uuid, volume);
    const before = lab.story(machine).length;
    await api.drive(uuid, 'active');
    expect(await useOf(volume)).toBe(`in-use ${uuid}`);
    const first = await connectionOf(uuid);
    expect(await reaches(uuid, first)).toBe(true);
    await expect.poll(() => lab.story(machine).slice(before)).toEqual(['power-on', 'boot-failed', 'boot-failed']);
    const scriptAt = async (url: string) => (await fetch(url)).text();
    const entry = await scriptAt(
      `${service.machinesUrl}/netboot/machines/${machine.hardware.macs[0]}/x86_64/boot.ipxe`,
    );
    const proven = /http\S+/.exec(entry)![0].replace(shownNonce, encodeURIComponent(machine.bmc.state.assetTag));
    expect(await scriptAt(proven)).toContain(`:${first.target_iqn as string}`);
    expect(lab.readDisk(machine, 0, 65536)).toEqual(Buffer.alloc(65536, 'local'));

    await power(uuid, 'rebooting');
    expect(await connectionOf(uuid)).toEqual(first);
    await power(uuid, 'power off');
    expect([await useOf(volume), await reaches(uuid)]).toEqual(['available', false]);
    await power(uuid, 'power on');
    const second = await connectionOf(uuid);
    expect([await useOf(volume), await reaches(uuid), await reaches(uuid, first)]).toEqual([
      `in-use ${uuid}`,
      true,
      false,
    ]);

    await api.drive(uuid, 'deleted');
    expect([await useOf(volume), await reaches(uuid, second)]).toEqual(['available', false]);
    expect(service.log() + (await lab.historyOf(api, uuid))).not.toContain(second.auth_password);
  });

  test('a crash after each write to Cinder loses nothing', async () => {
    const { uuid, volume } = await volumeNode();
    await addTarget(uuid, volume);
    const struck: string[] = [];
    relay.losesAnswer = async (_method, body) => {
      const write = /os-\w+|attaching|attached|detached/.exec(body)![0];
      if (struck.includes(write)) return false;
      struck.push(write);
      await service.kill();
      await service.start();
      return true;
    };
    await api.start(uuid, 'active');
    await reach(uuid, { provision_state: 'active' });
    expect([await useOf(volume), await reaches(uuid)]).toEqual([`in-use ${uuid}`, true]);
    const connection = await connectionOf(uuid);
    await api.start(uuid, 'deleted');
    await reach(uuid, { provision_state: 'available' });
    expect([await useOf(volume), await reaches(uuid, connection)]).toEqual(['available', false]);
    expect(struck.join(' ')).toBe(
      'attaching os-reserve os-initialize_connection os-attach os-begin_detaching os-terminate_connection os-detach',
    );
  });

  test('while Cinder is down, a power-off shows at once, and the rest waits', async () => {
    const { machine, uuid, volume } = await volumeNode();
    await addTarget(uuid, volume);
    await api.drive(uuid, 'active');
    const activity = async () =>
      (await api.call<any>('GET', `/wrought/v1/nodes/${uuid}/operations?limit=1`)).operations[0].activity;
    for (const [target, power_state, use] of [
      ['rebooting', 'power on', `in-use ${uuid}`],
      ['power off', 'power off', 'available'],
    ] as const) {
      relay.isCut = true;
      await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });
      await expect.poll(activity).toMatch(/Cinder can't be reached.*request req-/);
      expect((await api.node(uuid)).power_state).toBe(power_state);
      expect(machine.machine.isOn()).toBe(power_state === 'power on');
      relay.isCut = false;
      await reach(uuid, { target_power_state: null, last_error: null });
      expect(await useOf(volume)).toBe(use);
    }
  });

  test("a deploy fails on another server's volume or a missing one, and leaves Cinder as it was", async () => {
    const { machine, uuid, volume } = await volumeNode();
    const instance_uuid = randomUUID();
    await openstack('cinder', 'POST', `/volumes/${volume}/action`, { 'os-attach': { instance_uuid, mountpoint: 'x' } });
    await addTarget(uuid, volume);
    await expect(api.drive(uuid, 'active')).rejects.toThrow(/Cinder answered 400.*request req-.*in-use/);
    await api.drive(uuid, 'deleted');
    expect(await useOf(volume)).toBe(`in-use ${instance_uuid}`);
    await addTarget(uuid, randomUUID());
    await expect(api.drive(uuid, 'active')).rejects.toThrow('Cinder has no volume');
    expect(machine.machine.isOn()).toBe(false);
    await api.drive(uuid, 'deleted');
  });

  test('a project can name only its own volumes', async () => {
    const volume = await createVolume();
    for (const [index, who] of (['alice', 'bob'] as const).entries()) {
      const { project_id } = cloudFacts().tenants[index]!;
      const [role] = (await openstack('keystone', 'GET', '/roles?name=manager')).roles;
      const user = { name: randomUUID(), password: 'password' };
      const { id } = (await openstack('keystone', 'POST', '/users', { user })).user;
      await openstack('keystone', 'PUT', `/projects/${project_id}/users/${id}/roles/${role.id}`);
      const token = await signIn({ username: user.name, password: user.password, project_id });
      const owner = lab.operate(service.url, { headers: { 'x-auth-token': token } });
      const { uuid } = await api.call<{ uuid: string }>('POST', '/v1/nodes', {
        driver: 'fake-hardware',
        owner: project_id,
      });
      if (who === 'alice') {
        await addTarget(uuid, volume, {}, owner);
        continue;
      }
      await expect(addTarget(uuid, volume.toUpperCase(), {}, owner)).rejects.toThrow('403 Volume');
      const target = await addTarget(uuid, 'elsewhere', {}, owner);
      const patch = [{ op: 'replace', path: '/volume_id', value: volume }];
      await expect(owner.call('PATCH', `/v1/volume/targets/${target.uuid}`, patch)).rejects.toThrow(
        'not in your project',
      );
    }
  });
});
