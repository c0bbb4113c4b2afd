// Declared hosts on lab machines. Boots are counted in the machines' journals.
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { LabOptions } from '../../src/lab/index.ts';
import { addDisk } from '../../src/lab/kit/hardware.ts';
import type { HostRaid } from '../../src/model/host.ts';
import { readConfigDrive } from '../support/disks.ts';
import { firmwareSettings, imageOf, labHost, secret } from '../support/hosts.ts';
import {
  deploy,
  expectPayload,
  expectRunning,
  imageForTest,
  isBootable,
  labSettings,
  machineForTest,
  makeAvailable,
  operate,
  plantImage,
  story,
} from '../support/lab.ts';
import { openService, type TestService } from '../support/service.ts';

const mirror: HostRaid = { hardwareRAIDVolumes: [{ level: '1', sizeGibibytes: 100 }] };
const stripes: HostRaid = { hardwareRAIDVolumes: [{ level: '5', name: 'data' }] };
const ignore = () => {};
const uninspected = { inspectionMode: 'disabled' } as const;
const small = { disks: [16 * 2 ** 20] };

function hostsWith(set: Record<string, string | number | boolean>) {
  let service: TestService;
  beforeAll(async () => {
    service = await openService({ set: { 'hosts.retry_interval': 0.3, 'redfish.job_poll_interval': 0.1, ...set } });
  });
  afterAll(() => service?.close());
  return async (options: Partial<LabOptions> = {}) => {
    const machine = await machineForTest(options);
    const host = labHost(service.url, machine);
    onTestFinished(() => host.client.hosts.delete('default', host.name, { keep_node: true }).then(ignore, ignore));
    const levels = () => machine.bmc.state.raid!.volumes.map(({ type }) => type);
    return { ...host, host, api: operate(service.url), service, levels };
  };
}

describe('with the default cleaning', () => {
  const newHost = hostsWith({});

  test('no step of a life cleans more than it must', async () => {
    const { host, machine, levels } = await newHost({ ...small, raid: true });
    const [first, second] = [await imageForTest(), await imageForTest()];
    plantImage(machine, second);

    await host.apply({ raid: mirror });
    expect(await host.reaches('available')).toMatchObject({
      provisioning: { raid: mirror, disks: 'clean' },
      hardware: { cpu: { count: 4 }, nics: [{ mac: machine.hardware.macs[0] }] },
    });
    // The drives were in no volume, so the first erase did not reach them.
    expect(await host.work()).toEqual({ boots: 2, erases: ['metadata', 'whole', 'whole', 'metadata'] });
    expect([levels(), await isBootable(machine)]).toEqual([['RAID1'], false]);

    await host.apply({ raid: mirror, image: imageOf(first) });
    await host.reaches('provisioned');
    await expectRunning(machine, first);
    expect(await host.work()).toEqual({ boots: 1, erases: [] });

    // Between two tenants: one boot erases, rebuilds, and erases the new volume, which takes in another drive.
    await host.apply({ raid: stripes }, { yes: true });
    expect((await host.reaches('available')).provisioning.raid).toEqual(stripes);
    expect(await host.steps()).toEqual([
      'deploy.erase_devices_metadata',
      'deploy.erase_devices',
      'raid.create_configuration',
      'deploy.erase_new_disks',
      'deploy.erase_devices_metadata',
    ]);
    expect(await host.work()).toEqual({ boots: 1, erases: ['metadata', 'whole', 'whole', 'metadata'] });
    expect(levels()).toEqual(['RAID5']);

    await host.apply({ raid: mirror });
    expect((await host.status()).provisioning.state).toBe('preparing');
    await host.reaches('available');
    expect(await host.work()).toEqual({ boots: 1, erases: ['metadata'] });

    await host.apply({ raid: mirror, image: imageOf(second) });
    await host.reaches('provisioned');
    expect(await host.work()).toEqual({ boots: 1, erases: [] });

    await host.apply({ raid: mirror, image: imageOf(first) }, { yes: true });
    expect((await host.reaches('provisioned')).provisioning.image).toEqual(imageOf(first));
    await expectRunning(machine, first);
    expect(await host.work()).toEqual({ boots: 2, erases: ['metadata', 'whole'] });
    expect(machine.bmc.state.raid!.made).toBe(3);
  });

  test('a RAID that cannot be built is tried again later and later, without another erase', async () => {
    const { host, levels } = await newHost({ ...small, raid: true });
    await host.apply({ ...uninspected, raid: { hardwareRAIDVolumes: [{ level: '1', sizeGibibytes: 5000 }] } });
    await expect.poll(async () => (await host.status()).errorCount).toBeGreaterThan(1);
    await expect.poll(host.status).toMatchObject({
      operationalStatus: 'error',
      errorType: 'preparation error',
      errorMessage: expect.stringContaining('No free drives fit'),
      retryAt: expect.any(String),
      provisioning: { state: 'preparing' },
    });
    await host.apply({ ...uninspected, raid: mirror });
    expect(await host.reaches('available')).toMatchObject({ errorCount: 0, operationalStatus: 'OK' });
    expect([(await host.work()).erases, levels()]).toEqual([['metadata', 'whole', 'whole', 'metadata'], ['RAID1']]);
  });
});

describe('with a cleaning that erases only metadata', () => {
  const newHost = hostsWith(labSettings);

  async function provisioned(spec = {}, options: Partial<LabOptions> = {}) {
    const [made, image] = [await newHost(options), await imageForTest()];
    const whole = { ...uninspected, image: imageOf(image), ...spec };
    await made.host.apply(whole);
    await made.host.reaches('provisioned');
    await expectRunning(made.machine, image);
    await made.host.work();
    return { ...made, image, spec: whole };
  }

  test("a tenant's data goes only with a confirmation for that tenant", async () => {
    const { host, machine, image, spec, client, api } = await provisioned();
    const before = await host.show();
    expect((await host.apply(spec)).documents.map(({ change }) => change)).toEqual(['unchanged', 'unchanged']);
    const asked = await host.attempt(uninspected);
    expect(asked).toMatchObject({ applied: false, unconfirmed: [{ host: `default/${host.name}` }] });
    expect(await client.hosts.delete('default', host.name)).toMatchObject({ accepted: false });
    await expect(api.call('DELETE', `/v1/nodes/${host.name}`)).rejects.toThrow('wrought delete host');
    expect((await host.show()).metadata).toEqual(before.metadata);

    await api.drive(before.status.provisioning.ID, 'rebuild');
    const files = [{ name: 'host.yaml', text: host.text(uninspected) }];
    const stale = await client.hosts.apply({ files, confirm: [asked.unconfirmed[0]!.confirmation] });
    expect(stale.applied).toBe(false);
    expectPayload(machine, image);

    const [loss] = (await client.hosts.delete('default', host.name, { dry_run: true })).unconfirmed;
    await client.hosts.delete('default', host.name, { confirm: loss!.confirmation });
    await expect.poll(() => host.show().catch(String)).toContain('could not be found');
    await expect(api.node(host.name)).rejects.toThrow('could not be found');
    expect([await isBootable(machine), machine.machine.isOn()]).toEqual([false, false]);
  });

  test("the tenant's erase comes before the RAID, though the same step follows it", async () => {
    const { host } = await provisioned({}, { raid: true });
    await host.apply({ ...uninspected, raid: mirror }, { yes: true });
    await host.reaches('available');
    expect(await host.steps()).toEqual([
      'deploy.erase_devices_metadata',
      'raid.create_configuration',
      'deploy.erase_devices_metadata',
    ]);
  });

  test('BIOS settings erase nothing, and are checked against the BIOS', async () => {
    const { host, machine } = await newHost();
    await host.apply(uninspected);
    await host.reaches('available');
    await host.work();
    const typo = await host.attempt(uninspected, { documents: [firmwareSettings(host.name, { BootDelai: 9 })] });
    expect(typo.mistakes).toMatchObject([{ line: 7, message: expect.stringContaining('Did you mean "BootDelay"') }]);
    const firmware = { virtualizationEnabled: false };
    const documents = [firmwareSettings(host.name, { BootDelay: 9, SetupKey: 'hunter2' })];
    await host.apply({ ...uninspected, firmware }, { documents });
    expect((await host.reaches('available')).provisioning).toMatchObject({
      firmware,
      firmwareSettings: { BootDelay: '9', SetupKey: '******' },
    });
    expect(machine.bmc.state.bios.changed).toMatchObject({ BootDelay: 9, ProcVirtualization: 'Disabled' });
    expect(await host.work()).toEqual({ boots: 1, erases: [] });
    const unknown = await host.attempt({ ...uninspected, firmware: { sriovEnabled: true } });
    expect(unknown.mistakes).toMatchObject([{ message: expect.stringContaining('spec.firmware.sriovEnabled') }]);
  });

  test('a wrong password and a wrong checksum are mended with no question, and nothing is erased until then', async () => {
    const [{ host, machine }, image] = [await newHost(), await imageForTest()];
    const wrong = { ...uninspected, image: { url: `${image.url}?old`, checksum: 'a'.repeat(64) } };
    await host.apply(wrong, { documents: [], checks: false });
    expect(await host.status()).toMatchObject({
      errorType: 'registration error',
      errorMessage: expect.stringContaining('has not been applied'),
    });
    await host.apply(wrong, {
      checks: false,
      documents: [secret(`${host.name}-bmc`, { username: 'admin', password: 'not-this' })],
    });
    await expect.poll(host.status).toMatchObject({ errorType: 'registration error', errorCount: 1 });
    await host.apply(wrong, { checks: false });
    await expect.poll(host.status).toMatchObject({ errorType: 'provisioning error' });
    expect(await host.work()).toEqual({ boots: 0, erases: [] });
    const mended = { ...uninspected, image: imageOf(image) };
    await expect.poll(async () => (await host.attempt(mended)).applied).toBe(true);
    await host.reaches('provisioned');
    await expectRunning(machine, image);
    expect((await host.work()).erases).toEqual(['metadata']);
  });

  test('user data, secure boot, power and the reboot annotations', async () => {
    const [{ host, machine, service }, image] = [await newHost(), await imageForTest()];
    const spec = {
      ...uninspected,
      image: imageOf(image),
      rootDeviceHints: { deviceName: '/dev/sda', minSizeGigabytes: 4, model: 'Simulated', rotational: false },
      bootMode: 'UEFISecureBoot',
      userData: { name: 'cloud' },
      metaData: { name: 'cloud' },
    } as const;
    await host.apply(spec);
    await expect.poll(host.status).toMatchObject({
      errorMessage: expect.stringContaining('Secret default/cloud'),
      provisioning: { state: 'available' },
    });
    await host.apply(spec, {
      documents: [secret('cloud', { userData: '#cloud-config\npassword: tenant-secret', metaData: 'zone: a' })],
    });
    await host.reaches('provisioned');
    expect(machine.bmc.state.secureBoot).toBe(true);
    expect(JSON.stringify(await host.show()) + service.log()).not.toContain('tenant-secret');
    expect(await operate(service.url).node(host.name)).toMatchObject({ instance_info: { configdrive: '******' } });
    await expectRunning(machine, image);
    const starts = () => story(machine).filter((each) => each === 'disk').length;

    const annotations = { 'reboot.metal3.io': '' };
    await host.apply(spec, { annotations });
    await expect.poll(async () => (await host.show()).metadata.annotations).toEqual({});
    expect((await host.apply(spec, { annotations })).documents.at(-1)?.change).toBe('unchanged');
    await host.apply(spec, { annotations: { 'reboot.metal3.io/fence': '{"mode": "hard"}' } });
    await expect.poll(async () => (await host.status()).poweredOn).toBe(false);
    expect(starts()).toBe(2);
    await host.apply(spec);
    await expect.poll(starts).toBe(3);
    await host.apply({ ...spec, online: false });
    await expect.poll(() => machine.machine.isOn()).toBe(false);
    await host.apply(uninspected, { yes: true });
    await host.reaches('available');
    expect(machine.bmc.state.secureBoot).toBe(false);
  });

  test('a paused or detached host is left alone, and a detached one is deleted without its node', async () => {
    const { host, machine, image, spec, client, api } = await provisioned();
    await host.apply(
      { ...uninspected, online: false },
      { annotations: { 'baremetalhost.metal3.io/paused': '' }, yes: true },
    );
    expect(await host.status()).toMatchObject({ operationalStatus: 'paused', provisioning: { state: 'provisioned' } });
    await host.apply({ ...spec, online: false }, { annotations: { 'baremetalhost.metal3.io/detached': '' } });
    expect(await client.hosts.delete('default', host.name)).toMatchObject({ accepted: true, unconfirmed: [] });
    await expect.poll(() => host.show().catch(String)).toContain('could not be found');
    expect(await api.node(host.name)).toMatchObject({ provision_state: 'active' });
    await host.apply(spec);
    await host.reaches('provisioned');
    await expectRunning(machine, image);
    expect(await host.work()).toEqual({ boots: 0, erases: [] });
  });

  test.each([
    ['externallyProvisioned', { externallyProvisioned: true }, {}],
    ['a status from elsewhere', {}, { status: { provisioning: { state: 'provisioned' } } }],
  ])(
    'a machine that comes with %s is adopted untouched, and erased before the next tenant',
    async (_name, spec, more) => {
      const [{ host, machine, api }, old] = [await newHost(), await imageForTest()];
      plantImage(machine, old);
      await host.apply(spec, more);
      await expect.poll(() => api.node(host.name)).toMatchObject({ provision_state: 'active' });
      await expect.poll(async () => (await host.attempt()).applied).toBe(false);
      expect(await host.work()).toEqual({ boots: 0, erases: [] });
      expectPayload(machine, old);
      await host.apply({}, { yes: true });
      await host.reaches('available');
      expect([(await host.work()).erases, await isBootable(machine)]).toEqual([['metadata'], false]);
    },
  );

  test("somebody else's tenant on the host's node is never erased unasked", async () => {
    const [{ host, machine, api }, theirs, ours] = [await newHost(), await imageForTest(), await imageForTest()];
    await deploy(api, await makeAvailable(api, machine), theirs);
    await host.apply({ online: false });
    await host.reaches('externally provisioned');
    expect((await host.attempt({ image: imageOf(ours) })).unconfirmed).toHaveLength(1);
    await expectRunning(machine, theirs);
  });

  test('without cleaning the data stays, until a spec that would destroy it is confirmed', async () => {
    const disabled = { ...uninspected, automatedCleaningMode: 'disabled', online: false } as const;
    const { host, machine, image } = await provisioned({ automatedCleaningMode: 'disabled' }, { raid: true });
    await host.apply(disabled, { yes: true });
    expect((await host.reaches('available')).provisioning.disks).toBe('in use');
    expect((await host.attempt({ ...disabled, raid: mirror })).applied).toBe(false);
    expect((await host.attempt(uninspected)).applied).toBe(false);
    expectPayload(machine, image);
    await host.apply(uninspected, { yes: true });
    await host.reaches('available');
    expect(await isBootable(machine)).toBe(false);
  });

  test('inspecting again erases nothing, unless it finds a new disk', async () => {
    const [{ host, machine }, old] = [await newHost(), await imageForTest()];
    async function inspectAgain() {
      await host.apply();
      await host.reaches('available');
      await host.work();
      await host.apply({}, { annotations: { 'inspect.metal3.io': '' } });
      await host.reaches('available');
      return host.work();
    }
    expect(await inspectAgain()).toEqual({ boots: 1, erases: [] });
    addDisk(machine.hardware, 2 ** 30);
    plantImage(machine, old, 1);
    expect(await inspectAgain()).toEqual({ boots: 2, erases: ['metadata', 'metadata'] });
    expect(await isBootable(machine, 1)).toBe(false);
  });

  test('a live ISO and a custom deploy choose their deploy interface', async () => {
    const [{ host, api }, image] = [await newHost(), await imageForTest()];
    await host.apply({ ...uninspected, image: { url: image.url, format: 'live-iso' } });
    await host.reaches('provisioned');
    expect(await api.node(host.name)).toMatchObject({ deploy_interface: 'ramdisk' });
    await host.apply({ ...uninspected, customDeploy: { method: 'inject_files' } }, { yes: true });
    await host.reaches('provisioned');
    expect(await host.steps()).toContain('deploy.inject_files');
  });

  test('a plain provide cleans a clean node, as in Ironic', async () => {
    const { host, machine, api } = await newHost();
    const uuid = await makeAvailable(api, machine);
    await api.drive(uuid, 'manage');
    await api.drive(uuid, 'provide');
    expect((await host.work()).boots).toBe(2);
    await host.apply(uninspected);
    await host.reaches('available');
    expect((await host.work()).boots).toBe(0);
  });
});

describe('with the options', () => {
  const newHost = hostsWith({
    ...labSettings,
    'hosts.configure_during_deploy': true,
    'hosts.rebuild_raid_after_tenant': true,
    'conductor.skip_cleaning_when_clean': true,
  });

  test('RAID and BIOS are deploy steps, and the RAID is new for every tenant', async () => {
    const [{ host, machine }, first, second] = [
      await newHost({ raid: true }),
      await imageForTest(),
      await imageForTest(),
    ];
    const spec = { ...uninspected, raid: mirror, firmware: { virtualizationEnabled: false } };
    await host.apply(spec);
    expect((await host.reaches('available')).provisioning.raid).toBeUndefined();
    await host.work();
    await host.apply({ ...spec, image: imageOf(first) });
    expect((await host.reaches('provisioned')).provisioning).toMatchObject({ raid: mirror, firmware: spec.firmware });
    expect(await host.work()).toEqual({ boots: 1, erases: ['metadata'] });
    await host.apply({ ...spec, image: imageOf(second) }, { yes: true });
    await host.reaches('provisioned');
    await expectRunning(machine, second);
    expect(await host.steps()).not.toContain('bios.apply_configuration');
    expect(machine.bmc.state.raid!.made).toBe(2);
  });

  test('a plain provide skips only an erase that is needless', async () => {
    const [{ host, machine, api }, image] = [await newHost({ raid: true }), await imageForTest()];
    const uuid = await makeAvailable(api, machine);
    async function erasesOf(...verbs: [string, object?][]) {
      await host.work();
      for (const [verb, more] of verbs) await api.drive(uuid, verb as 'manage', more as never);
      return (await host.work()).erases.length;
    }
    expect(await erasesOf(['manage'], ['provide'])).toBe(0);
    expect(await erasesOf(['manage'], ['adopt'], ['deleted'])).toBe(1);
    expect(
      await erasesOf(
        ['manage'],
        ['clean', { clean_steps: [{ interface: 'raid', step: 'delete_configuration' }] }],
        ['provide'],
      ),
    ).toBe(1);
    await deploy(api, uuid, image);
    expect(await erasesOf(['deleted'])).toBe(1);
  });
});

describe('with every erase turned off', () => {
  const newHost = hostsWith({
    ...labSettings,
    'deploy.erase_devices_metadata_priority': 0,
    'conductor.automated_clean': false,
  });

  test('a host still has its metadata erased', async () => {
    const { host, machine } = await newHost();
    plantImage(machine, await imageForTest());
    await host.apply(uninspected);
    await host.reaches('available');
    expect([await host.work(), await isBootable(machine)]).toEqual([{ boots: 1, erases: ['metadata'] }, false]);
  });
});

describe("Metal³'s rarer fields", () => {
  const newHost = hostsWith(labSettings);

  test('network data for the ramdisk, packed user data, a hardware profile and taints', async () => {
    const { host, machine, api } = await newHost();
    const network = {
      links: [{ id: 'eth0', type: 'phy', ethernet_mac_address: machine.hardware.macs[0] }],
      networks: [{ id: 'n', type: 'ipv4', link: 'eth0', ip_address: '127.0.0.9', netmask: '255.0.0.0' }],
    };
    const key = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5';
    const packed = gzipSync(`#cloud-config\nssh_authorized_keys: [${key}]`);
    const taints = [{ key: 'gpu', effect: 'NoSchedule' }];
    const rest = { ...uninspected, image: imageOf(await imageForTest()), hardwareProfile: 'unknown', taints };
    const spec = { ...rest, preprovisioningNetworkDataName: 'net', userData: { name: 'packed' } };
    await host.apply(spec);
    await expect.poll(host.status).toMatchObject({ errorMessage: expect.stringContaining('Secret default/net') });
    expect(story(machine)).toEqual([]);

    const documents = [
      secret('net', { networkData: JSON.stringify(network) }),
      { ...secret('packed', {}), data: { value: packed.toString('base64') } },
    ];
    expect((await host.apply(spec, { documents })).documents.at(-1)?.work?.ssh_keys).toEqual([key]);
    await host.reaches('provisioned');
    expect(await readConfigDrive(machine, 'user_data')).toEqual(packed);
    expect(JSON.parse(String(await readConfigDrive(machine, 'network_data.json')))).toEqual(network);
    expect((await host.show()).spec.taints).toEqual(taints);
    expect(await api.node(host.name)).toMatchObject({
      network_data: network,
      instance_info: { root_device: { name: 's== /dev/sda' } },
    });
    await host.apply(rest);
    expect(await api.node(host.name)).toHaveProperty('network_data', {});
  });
});
