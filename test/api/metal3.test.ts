// The calls of Metal³'s baremetal-operator, in its order and at the version that it pins, against lab machines.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { Agent, request } from 'undici';
import { expect, test } from 'vitest';
import type { Json, JsonObject } from '../../src/base/json.ts';
import { selfSignedCertificate } from '../../src/lab/bmc/certificate.ts';
import { resets } from '../../src/lab/bmc/power.ts';
import {
  expectPayload,
  expectRunning,
  imageForTest,
  isBootable,
  type LabMachine,
  labSettings,
  machineForTest,
  type Operator,
  operate,
  plantImage,
  story,
} from '../support/lab.ts';
import { folderForTest, type ServiceOptions, serviceForTest } from '../support/service.ts';

const headers = {
  Authorization: `Basic ${btoa('metal3:operator-password')}`,
  'X-OpenStack-Ironic-API-Version': '1.110',
};

function basicSignIn() {
  const file = join(folderForTest(), 'htpasswd');
  writeFileSync(file, `metal3:${hashSync('operator-password', 4)}\n`);
  return { auth_strategy: 'http_basic', http_basic_auth_user_file: file };
}

async function connect(set: ServiceOptions['set'] = {}) {
  const { url, machinesUrl } = await serviceForTest({
    set: { ...labSettings, 'redfish.job_poll_interval': 0.2, ...basicSignIn(), ...set },
  });
  const newest = (await fetch(`${url}/v1/`)).headers.get('x-openstack-ironic-api-maximum-version');
  expect(Number(newest?.split('.')[1])).toBeGreaterThanOrEqual(110);
  const api = operate(url, { headers, pollMs: 100 });
  expect((await api.call('GET', '/v1/drivers')).drivers).not.toEqual([]);
  return { ...api, machinesUrl };
}

/** It only ever adds and removes; undefined removes. */
function patch(api: Operator, uuid: string, fields: JsonObject) {
  const operations = Object.entries(fields).map(([path, value]) => ({
    op: value === undefined ? 'remove' : 'add',
    path: `/${path}`,
    value,
  }));
  return api.call('PATCH', `/v1/nodes/${uuid}`, operations);
}

async function register(api: Operator, machine: LabMachine, power_state = 'power off'): Promise<string> {
  const name = 'metal3~worker-0';
  const address = machine.hardware.macs[0]!;
  const portsOf = async (query: string) =>
    (await api.call('GET', `/v1/ports?${query}&fields=node_uuid,uuid,address`)).ports;
  await expect(api.node(name)).rejects.toMatchObject({ status: 404 });
  expect(await portsOf(`address=${address}`)).toEqual([]);

  const driver_info = {
    ...machine.node.driver_info,
    redfish_verify_ca: false,
    force_persistent_boot_device: 'Default',
  };
  const { uuid } = await api.call<{ uuid: string }>('POST', '/v1/nodes', {
    name,
    driver: 'redfish',
    driver_info,
    boot_interface: 'redfish-virtual-media',
    inspect_interface: 'agent',
    raid_interface: 'no-raid',
    disable_power_off: false,
    properties: { capabilities: 'boot_mode:uefi', cpu_arch: 'x86_64' },
  });
  await api.call('POST', '/v1/ports', { node_uuid: uuid, address, pxe_enabled: true });
  expect(await portsOf(`node_uuid=${uuid}`)).toMatchObject([{ node_uuid: uuid, address }]);
  await patch(api, uuid, { automated_clean: true, driver_info });
  await patch(api, uuid, { 'driver_info/kernel_append_params': '%default% console=ttyS0' });
  await api.drive(uuid, 'manage');

  // It compares what it reads back with what it sent, and starts over at any difference.
  expect(await api.node(name)).toMatchObject({
    uuid,
    driver_info: { ...driver_info, redfish_password: '******' },
    reservation: null,
    target_provision_state: null,
    power_state,
  });
  const listed = await api.call('GET', '/v1/nodes?fields=uuid,name,provision_state,boot_interface');
  expect(listed.nodes).toMatchObject([
    { name, provision_state: 'manageable', boot_interface: 'redfish-virtual-media' },
  ]);
  return uuid;
}

async function power(api: Operator, uuid: string, body: JsonObject, reaches: string): Promise<void> {
  await api.call('PUT', `/v1/nodes/${uuid}/states/power`, body);
  const idle = { power_state: reaches, target_power_state: null, reservation: null, last_error: null };
  await expect.poll(() => api.node(uuid)).toMatchObject(idle);
}

const cleanStep = (id: string, args?: Json) => ({ interface: id.split('.')[0], step: id.split('.')[1], args });

test('a host is registered, inspected, prepared, provisioned, rebooted, deprovisioned and deleted', async () => {
  const [api, machine, image] = await Promise.all([connect(), machineForTest(), imageForTest()]);
  const uuid = await register(api, machine);
  const node = `/v1/nodes/${uuid}`;

  await expect(api.call('GET', `${node}/inventory`)).rejects.toMatchObject({ status: 404 });
  await api.drive(uuid, 'inspect');
  const { inventory, plugin_data } = await api.call<any>('GET', `${node}/inventory`);
  const text = expect.any(String);
  expect(inventory).toMatchObject({
    hostname: text,
    system_vendor: { manufacturer: text, product_name: text, serial_number: text },
    cpu: { architecture: 'x86_64', count: 4, model_name: text, flags: expect.any(Array) },
    memory: { physical_mb: 8192 },
    disks: [{ name: text, size: 8 * 1024 ** 3, rotational: expect.any(Boolean), serial: text }],
  });
  expect(inventory.interfaces[0]).toMatchObject({ name: text, mac_address: machine.hardware.macs[0] });
  expect(plugin_data.all_interfaces[inventory.interfaces[0].name]).toHaveProperty('pxe_enabled');
  expect(await api.call('GET', `${node}/bios?detail=true`)).toHaveProperty('bios');
  expect(await api.call('GET', `${node}/firmware`)).toHaveProperty('firmware');

  // Making an array needs a real kernel, so only its layout is sent.
  const layout = { logical_disks: [{ raid_level: '1', size_gb: 'MAX', controller: 'software', is_root_volume: true }] };
  await patch(api, uuid, { raid_interface: 'agent' });
  await api.call('PUT', `${node}/states/raid`, layout);
  expect(await api.node(uuid)).toMatchObject({ target_raid_config: layout });
  await api.call('PUT', `${node}/states/raid`, {});
  const clean_steps = ['raid.delete_configuration', 'deploy.erase_devices_metadata'].map((id) => cleanStep(id));
  await api.drive(uuid, 'clean', { clean_steps });
  await api.drive(uuid, 'provide');

  const instance = {
    image_source: image.url,
    image_os_hash_algo: 'sha256',
    image_os_hash_value: image.sha256,
    image_disk_format: 'raw',
    capabilities: {},
    root_device: {
      name: `s== ${inventory.disks[0].name}`,
      serial: `<in> ${inventory.disks[0].serial.slice(1)}`,
      size: '>= 4',
      rotational: String(inventory.disks[0].rotational),
    },
  };
  const byKey = Object.fromEntries(Object.entries(instance).map(([key, value]) => [`instance_info/${key}`, value]));
  await patch(api, uuid, { instance_uuid: crypto.randomUUID(), ...byKey });
  expect(await api.call('GET', `${node}/validate`)).toMatchObject({ boot: { result: true }, deploy: { result: true } });
  const configdrive = {
    user_data: '#cloud-config\n',
    meta_data: { uuid, 'metal3-namespace': 'metal3', 'local-hostname': 'worker-0' },
    network_data: { links: [], networks: [], services: [] },
  };
  const targets = new Set<string | null>();
  const active = await api.drive(uuid, 'active', { configdrive }, (seen) => targets.add(seen.target_provision_state));
  expect([...targets]).toEqual(['active', null]);
  expect(active.instance_info).toMatchObject(instance);
  expectPayload(machine, image);
  await expect.poll(() => story(machine).at(-1)).toBe('disk');

  await power(api, uuid, { target: 'soft power off', timeout: 180 }, 'power off');
  await api.call('POST', `${node}/vmedia`, { device_type: 'cdrom', image_url: image.url });
  expect(await api.call('GET', `${node}/vmedia`)).toContainEqual(
    expect.objectContaining({ image: image.url, inserted: true }),
  );
  await api.call('DELETE', `${node}/vmedia`);
  expect(machine.bmc.state.medium).toBeNull();
  await power(api, uuid, { target: 'power on' }, 'power on');
  await power(api, uuid, { target: 'rebooting' }, 'power on');
  await power(api, uuid, { target: 'soft rebooting', timeout: 180 }, 'power on');

  expect(await api.drive(uuid, 'deleted')).toMatchObject({ instance_info: {}, instance_uuid: null });
  await api.drive(uuid, 'manage');
  await power(api, uuid, { target: 'power off' }, 'power off');
  await api.call('DELETE', node);
  await expect(api.node(uuid)).rejects.toMatchObject({ status: 404 });
});

test('a deploy is aborted, and the host provisioned with a live ISO instead', async () => {
  const [api, machine, image] = await Promise.all([connect(), machineForTest(), imageForTest()]);
  const uuid = await register(api, machine);
  await patch(api, uuid, { automated_clean: false });
  await api.drive(uuid, 'provide');

  machine.faults.hangsIn = 'kernel';
  await patch(api, uuid, { 'instance_info/image_source': image.url, 'instance_info/image_checksum': image.sha256 });
  await api.start(uuid, 'active');
  await expect.poll(async () => (await api.node(uuid)).provision_state).toBe('wait call-back');
  await api.start(uuid, 'abort');
  await expect
    .poll(() => api.node(uuid))
    .toMatchObject({ provision_state: 'deploy failed', last_error: expect.stringContaining('aborted') });
  delete machine.faults.hangsIn;
  await api.drive(uuid, 'deleted');

  await patch(api, uuid, { deploy_interface: 'ramdisk', 'instance_info/boot_iso': image.url });
  await api.drive(uuid, 'active');
  expect(machine.bmc.state.medium).not.toBeNull();
  await api.drive(uuid, 'deleted');
  expect(await patch(api, uuid, { deploy_interface: undefined })).toMatchObject({ deploy_interface: 'direct' });
});

test('a host that was provisioned elsewhere is adopted, and detached without being touched', async () => {
  const [api, machine, image] = await Promise.all([connect(), machineForTest(), imageForTest()]);
  const uuid = await register(api, machine);
  await patch(api, uuid, { instance_uuid: crypto.randomUUID(), instance_info: image.instanceInfo });
  await api.drive(uuid, 'adopt');

  await api.call('PUT', `/v1/nodes/${uuid}/maintenance`, { reason: 'Detached' });
  await api.call('DELETE', `/v1/nodes/${uuid}`);
  expect(story(machine)).toEqual([]);
});

test('an empty service adopts a running host, of which it is told no image, and erases it after its tenant', async () => {
  const [api, machine, image] = await Promise.all([connect(), machineForTest(), imageForTest()]);
  plantImage(machine, image);
  await resets.On!(machine.bmc.state);
  await expectRunning(machine, image);
  const uuid = await register(api, machine, 'power on');
  expect(await api.drive(uuid, 'adopt')).toMatchObject({ power_state: 'power on', maintenance: false });
  expect(story(machine)).toEqual(['power-on', 'disk']);
  expectPayload(machine, image);

  await api.drive(uuid, 'deleted');
  expect(await isBootable(machine)).toBe(false);
});

test('servicing that is repeated restarts nothing, and a failed one can be aborted', async () => {
  const settings = { 'conductor.maintenance_on_service_failure': false };
  const [api, machine, image] = await Promise.all([connect(settings), machineForTest(), imageForTest()]);
  plantImage(machine, image);
  const uuid = await register(api, machine);
  await api.drive(uuid, 'adopt');
  const service = (step: string, setting: Json) =>
    api.drive(uuid, 'service', { service_steps: [cleanStep(step, { settings: [setting] })] });

  // It services a host while that is off. It sends no verb to a node with a fault, and does not clear one before an abort.
  await expect(service('firmware.update', { component: 'bios', url: image.url })).rejects.toThrow('service failed');
  expect(await api.node(uuid)).toMatchObject({ fault: null, maintenance: false });
  await api.start(uuid, 'abort');
  expect(await api.settled(uuid)).toMatchObject({ provision_state: 'active', last_error: null });

  // It asks again and again, until it next reads the settings.
  const turbo = { name: 'ProcTurboMode', value: 'Disabled' };
  await service('bios.apply_configuration', turbo);
  await expectRunning(machine, image);
  const before = story(machine);
  await service('bios.apply_configuration', turbo);
  expect(story(machine)).toEqual(before);
});

const dell = 'idrac-redfish';

test.each([
  { driver: 'redfish', boot: 'redfish-virtual-media', own: 'redfish' },
  { driver: 'idrac', boot: `${dell}-virtual-media`, own: dell },
])(
  'a host of the type $driver gets RAID, BIOS settings, firmware and a subscription',
  async ({ driver, boot, own }) => {
    const [api, machine, image] = await Promise.all([connect(), machineForTest({ raid: true }), imageForTest()]);
    const uuid = await api.enroll(machine, {
      driver,
      boot_interface: boot,
      inspect_interface: 'redfish',
      firmware_interface: 'redfish',
      ...Object.fromEntries(
        ['bios', 'management', 'power', 'raid', 'vendor'].map((kind) => [`${kind}_interface`, own]),
      ),
    });
    const node = `/v1/nodes/${uuid}`;
    await api.drive(uuid, 'manage');
    await api.drive(uuid, 'inspect');
    const update = async (version: string) => {
      const { url } = await imageForTest(Buffer.from(`lab-firmware bios ${version}`));
      return cleanStep('firmware.update', { settings: [{ component: 'bios', url }] });
    };
    const setting = (value: string) =>
      cleanStep('bios.apply_configuration', { settings: [{ name: 'ProcTurboMode', value }] });
    async function expectState(value: string, current_version: string) {
      expect((await api.call('GET', `${node}/bios?detail=true`)).bios).toContainEqual(
        expect.objectContaining({ name: 'ProcTurboMode', value, allowable_values: ['Enabled', 'Disabled'] }),
      );
      expect((await api.call('GET', `${node}/firmware`)).firmware).toContainEqual(
        expect.objectContaining({ component: 'bios', initial_version: '1.0', current_version }),
      );
    }
    await expectState('Enabled', '1.0');

    await api.call('PUT', `${node}/states/raid`, { logical_disks: [{ raid_level: '1', size_gb: 100 }] });
    const raid = [cleanStep('raid.delete_configuration'), cleanStep('raid.create_configuration')];
    await api.drive(uuid, 'clean', { clean_steps: [...raid, setting('Disabled'), await update('2.0')] });
    await expectState('Disabled', '2.0');
    expect(machine.bmc.state.raid?.volumes).toMatchObject([{ type: 'RAID1', bytes: 100 * 1024 ** 3 }]);

    await patch(api, uuid, { instance_info: image.instanceInfo });
    await api.drive(uuid, 'provide');
    await api.drive(uuid, 'active');
    await api.drive(uuid, 'service', { service_steps: [setting('Enabled'), await update('3.0')] });
    await expectState('Enabled', '3.0');
    await expect.poll(() => story(machine).at(-1)).toBe('disk');

    const subscription = { Destination: 'https://events.example/', Context: 'worker-0' };
    const vendor = `${node}/vendor_passthru?method=`;
    const made = await api.call('POST', `${vendor}create_subscription`, { ...subscription, HttpHeaders: [{ A: 'b' }] });
    expect(made).toEqual({ ...subscription, Id: expect.any(String), Protocol: 'Redfish', EventTypes: ['Alert'] });
    expect(await api.call('GET', `${vendor}get_subscription&id=${made.Id as string}`)).toEqual(made);
    expect((await api.call('GET', `${vendor}get_all_subscriptions`)).Members).toHaveLength(1);
    await api.call('DELETE', `${vendor}delete_subscription`, { id: made.Id });
    expect(machine.bmc.state.subscriptions).toEqual([]);
  },
);

test.each([
  { bmc: 'ipmi', boot_interface: 'ipxe', info: { ipmi_priv_level: 'ADMINISTRATOR', ipmi_verify_ca: false } },
  { bmc: 'redfish', boot_interface: 'redfish-https', info: {} },
] as const)('a host is provisioned over $bmc and $boot_interface', async ({ bmc, boot_interface, info }) => {
  const api = await connect();
  const [machine, image] = [await machineForTest({ bmc, netboot: api.machinesUrl }), await imageForTest()];
  const file = async (text: string) => (await imageForTest(Buffer.from(text))).url;
  const ownRamdisk = { deploy_kernel: await file('kernel'), deploy_ramdisk: await file('ramdisk') };
  const driver_info = {
    ...machine.node.driver_info,
    ...info,
    ...(bmc === 'ipmi' && ownRamdisk),
    external_http_url: api.machinesUrl,
    kernel_append_params: '%default% console=ttyS0',
  };
  const uuid = await api.enroll(machine, { boot_interface, driver_info });
  await api.drive(uuid, 'manage');
  await api.drive(uuid, 'provide');
  await patch(api, uuid, { instance_info: { ...image.instanceInfo, image_pull_secret: 'not-for-http' } });
  expect(await api.drive(uuid, 'active')).toMatchObject({
    driver_info: { ...driver_info, [`${bmc}_password`]: '******' },
    instance_info: { ...image.instanceInfo, image_pull_secret: '******' },
  });
  expectPayload(machine, image);
});

test('a host that must stay on is deployed by a named step, with static addresses for its ramdisk', async () => {
  const [api, machine, image] = await Promise.all([connect(), machineForTest(), imageForTest()]);
  const uuid = await register(api, machine);
  const network_data = {
    links: [{ id: 'eth0', type: 'phy', ethernet_mac_address: machine.hardware.macs[0] }],
    networks: [{ id: 'n', network_id: 'n', link: 'eth0', type: 'ipv4_dhcp' }],
    services: [],
  };
  await patch(api, uuid, { disable_power_off: true, network_data, deploy_interface: 'custom-agent' });
  await api.drive(uuid, 'provide');
  const image_info = { urls: [image.url], os_hash_algo: 'sha256', os_hash_value: image.sha256, disk_format: 'raw' };
  const deploy_steps = [{ ...cleanStep('deploy.write_image', { image_info }), priority: 80 }];
  expect(await api.drive(uuid, 'active', { deploy_steps })).toMatchObject({ network_data, power_state: 'power on' });
  expectPayload(machine, image);
  await power(api, uuid, { target: 'rebooting' }, 'power on');
  await expect(api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power off' })).rejects.toThrow(
    'disable_power_off',
  );
});

test('it pages through nodes, tries again after 409, and sees health and a power failure', async () => {
  const api = await connect({ 'conductor.sync_power_state_interval': 0.3, 'redfish.connection_attempts': 1 });
  const machine = await machineForTest();
  const uuid = await register(api, machine);
  await api.call('POST', '/v1/nodes', { name: 'metal3~worker-1', driver: 'fake-hardware' });
  const first = await api.call<any>('GET', '/v1/nodes?fields=uuid,name,provision_state,boot_interface&limit=1');
  const second = await api.call<any>('GET', first.next.slice(first.next.indexOf('/v1/')));
  expect([...first.nodes, ...second.nodes].map(({ name }) => name)).toEqual(['metal3~worker-0', 'metal3~worker-1']);
  await expect.poll(async () => (await api.node(uuid)).health).toBe('OK');

  machine.faults.hangsIn = 'kernel';
  await api.start(uuid, 'inspect');
  await expect(api.call('DELETE', `/v1/nodes/${uuid}`)).rejects.toMatchObject({ status: 409 });
  await api.start(uuid, 'abort');
  expect(await api.settled(uuid)).toMatchObject({ last_error: expect.stringContaining('aborted') });

  machine.bmc.faults.condition = 'dead';
  await expect.poll(() => api.node(uuid)).toMatchObject({ fault: 'power failure', maintenance: true });
});

test('it signs in over TLS, with a client certificate', async () => {
  const { key, cert, path } = await selfSignedCertificate(folderForTest());
  const files = { 'api.cert_file': path, 'api.key_file': path.replace(/crt$/, 'key'), 'api.client_ca_file': path };
  const { url } = await serviceForTest({ set: { ...basicSignIn(), 'api.enable_ssl_api': true, ...files } });
  const drivers = (identity: object) =>
    request(`${url}/v1/drivers`, { headers, dispatcher: new Agent({ connect: { ca: cert, ...identity } }) });
  expect(await (await drivers({ key, cert })).body.json()).toHaveProperty('drivers.0.name');
  await expect(drivers({})).rejects.toHaveProperty('code');
});
