// Never the wrong disk, and nobody's data for the next tenant: the disks' real bytes, through the API and the CLI.
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../src/base/package.ts';
import { run } from '../src/base/spawn.ts';
import { createClient } from '../src/client/index.ts';
import { addDisk, removeDisk } from '../src/lab/kit/hardware.ts';
import type { LabDisk } from '../src/lab/kit/machine.ts';
import { readAt, writeAt } from './support/agent.ts';
import { commandsFor } from './support/cli.ts';
import * as lab from './support/lab.ts';
import { contentOf, mark } from './support/marked-disks.ts';
import { openService, type TestService } from './support/service.ts';

const gib = 2 ** 30;
let service: TestService;
let api: lab.Operator;
let image: lab.ImageServer;
beforeAll(async () => {
  service = await openService({ set: { 'redfish.job_poll_interval': 0.1 } });
  api = lab.operate(service.url);
  image = await lab.serveImage(lab.randomImage());
});
afterAll(() => Promise.all([service.close(), image.close()]));

const cli = commandsFor(() => service.url);
const client = () => createClient({ url: service.url });
const secret = Buffer.from("somebody's data");
// The second place is beyond an image and a metadata erase.
const places = [0, 64 * 2 ** 20];
function fill(disk: LabDisk): LabDisk {
  for (const place of places) writeAt(disk.path, place, secret);
  return disk;
}
function stateOf({ path }: LabDisk): string {
  const found = places.filter((place) => readAt(path, place, secret.length).equals(secret));
  return ['erased', 'partly', 'intact'][found.length]!;
}

async function failure(uuid: string, target: string) {
  await api.start(uuid, target);
  const { provision_state, last_error } = await api.settled(uuid);
  return `${provision_state}: ${last_error}`;
}

async function provideAgain(uuid: string) {
  await api.call('DELETE', `/v1/nodes/${uuid}/maintenance`);
  if ((await api.node(uuid)).provision_state !== 'manageable') await api.drive(uuid, 'manage');
  await api.drive(uuid, 'provide');
}

const planOf = async (verb: 'deploy' | 'rebuild' | 'inspect' | 'undeploy', uuid: string) =>
  (await client().actions.plan({ verb, nodes: [uuid], checks: false })).nodes[0]!;

describe('the root disk', () => {
  test('a rebuild goes to it though a smaller disk has come, and nowhere once it is gone', async () => {
    const machine = await lab.machineForTest();
    const uuid = await lab.makeAvailable(api, machine);
    await lab.deploy(api, uuid, image);
    const [root, data] = [machine.hardware.disks[0]!, fill(addDisk(machine.hardware, 5 * gib))];
    machine.hardware.disks.reverse();
    const second = await lab.imageForTest();
    await api.set(uuid, 'instance_info', second.instanceInfo);
    await api.drive(uuid, 'rebuild');
    lab.expectPayload(machine, second, 1);
    expect(await planOf('rebuild', uuid)).toMatchObject({ writes: { disk: { serial: root.serial } }, erases: [] });

    removeDisk(machine.hardware, root);
    expect(await failure(uuid, 'rebuild')).toMatch(`(serial ${root.serial}) is gone, so nothing was written`);
    const spare = addDisk(machine.hardware, 9 * gib);
    await api.set(uuid, 'instance_info/root_device', { serial: spare.serial });
    await api.drive(uuid, 'rebuild');
    lab.expectPayload(machine, second, 1);
    expect(stateOf(data)).toBe('intact');
  });

  test("of an adopted tenant is one of its inventory's", async () => {
    const machine = await lab.machineForTest();
    const uuid = await lab.makeManageable(api, machine);
    await api.drive(uuid, 'inspect');
    await api.set(uuid, 'instance_info', image.instanceInfo);
    await api.drive(uuid, 'adopt');
    const data = fill(addDisk(machine.hardware, 5 * gib));
    await api.drive(uuid, 'rebuild');
    lab.expectPayload(machine, image);
    expect(stateOf(data)).toBe('intact');
  });

  test('of an adopted tenant that was never inspected is the one with its system', async () => {
    const machine = await lab.machineForTest({ disks: [5 * gib, 8 * gib, 6 * gib] });
    const [raw, root, partitioned] = machine.hardware.disks as [LabDisk, LabDisk, LabDisk];
    const partition = (disk: LabDisk, type: string) =>
      run('sfdisk', ['--quiet', disk.path], { input: `label: gpt\nsize=100MiB, type=${type}\n` });
    await Promise.all([partition(root, 'uefi'), partition(partitioned, 'linux')]);
    for (const disk of [raw, partitioned]) mark(disk, 'tenant');
    const before = [raw, partitioned].map(contentOf);
    const uuid = await lab.makeManageable(api, machine);
    await api.set(uuid, 'instance_info', image.instanceInfo);
    await api.drive(uuid, 'adopt');
    expect((await planOf('rebuild', uuid)).writes?.note).toContain("holds the tenant's system");
    await cli.ok(`rebuild ${uuid} --yes`);
    lab.expectPayload(machine, image, 1);
    expect([raw, partitioned].map(contentOf)).toEqual(before);
  });

  test('a remote disk takes the image only by a hint', async () => {
    const machine = await lab.machineForTest();
    const lun = Object.assign(fill(machine.hardware.disks[0]!), { attachment: 'remote' });
    const uuid = await lab.makeAvailable(api, machine);
    await api.set(uuid, 'instance_info', image.instanceInfo);
    expect(await failure(uuid, 'active')).toMatch('To use a remote disk, name it in properties.root_device');
    expect(stateOf(lun)).toBe('intact');
    await api.set(uuid, 'properties/root_device', { serial: lun.serial });
    await api.drive(uuid, 'active');
    lab.expectPayload(machine, image);
  });
});

describe('another machine', () => {
  test('is erased first, after the image is checked, and under the names of a deploy', async () => {
    const { machines } = await lab.labForTest({ machines: 2, disks: [8 * gib, 9 * gib] });
    const [first, other] = machines as [lab.LabMachine, lab.LabMachine];
    const uuid = await lab.makeAvailable(api, first);
    const disks = other.hardware.disks.map(fill);
    await api.set(uuid, 'driver_info', other.node.driver_info);

    await api.set(uuid, 'instance_info', {
      ...image.instanceInfo,
      image_source: `${image.instanceInfo.image_source}x`,
    });
    expect(await failure(uuid, 'active')).toMatch(/^deploy failed/);
    expect(disks.map(stateOf)).toEqual(['intact', 'intact']);

    await api.set(uuid, 'instance_info', image.instanceInfo);
    expect((await planOf('deploy', uuid)).erases).toMatchObject([
      { others: expect.any(String) },
      { step: 'deploy.erase_devices' },
    ]);
    const states = new Set<string>();
    await api.drive(uuid, 'active', {}, (node) => states.add(node.provision_state));
    expect([...states].filter((state) => !['deploying', 'wait call-back'].includes(state))).toEqual(['active']);
    expect(disks.map(stateOf)).toEqual(['erased', 'erased']);
    await lab.expectRunning(other, image);

    // Under a tenant, a BMC that leads elsewhere is a mistake.
    const stranger = fill(first.hardware.disks[0]!);
    await api.set(uuid, 'driver_info', first.node.driver_info);
    expect(await failure(uuid, 'deleted')).toMatch("the machine has none of its tenant's disks");
    expect(stateOf(stranger)).toBe('intact');
  });

  test('whose erase fails is a failed deploy, and is erased by the next', async () => {
    const [first, other] = (await lab.labForTest({ machines: 2, disks: [8 * gib, 9 * gib] })).machines;
    const uuid = await lab.makeAvailable(api, first!);
    const hidden = Object.assign(fill(other!.hardware.disks[1]!), { lacksDriver: true });
    await api.set(uuid, 'driver_info', other!.node.driver_info);
    await api.set(uuid, 'instance_info', image.instanceInfo);
    expect(await failure(uuid, 'active')).toMatch(/^deploy failed.*does not see/);
    expect(await api.node(uuid)).toMatchObject({ maintenance: false });
    hidden.lacksDriver = false;
    await api.drive(uuid, 'rebuild');
    expect(stateOf(hidden)).toBe('erased');
  });

  test('a node that an old API version made available deploys with no erase', async () => {
    const machine = await lab.machineForTest({ disks: [8 * gib, 9 * gib] });
    const kept = fill(machine.hardware.disks[1]!);
    const { name, driver, driver_info } = machine.node;
    const headers = { 'x-openstack-ironic-api-version': '1.10', 'content-type': 'application/json' };
    const body = JSON.stringify({ name, driver, driver_info });
    const created = await fetch(`${service.url}/v1/nodes`, { method: 'POST', headers, body });
    const { uuid } = (await created.json()) as { uuid: string };
    await lab.deploy(api, uuid, image);
    expect(stateOf(kept)).toBe('intact');
  });

  test("a row whose MAC is not its BMC's is erased only once somebody has answered", async () => {
    const machine = await lab.machineForTest();
    const disk = fill(machine.hardware.disks[0]!);
    const { name } = machine.node;
    const sheet = { nodes: [{ ...machine.node, ports: [{ address: '52:54:00:12:34:56' }] }] };
    const { warnings } = await client().enroll({ file: Buffer.from(JSON.stringify(sheet)), manage: true });
    expect(warnings).toMatchObject([{ message: expect.stringContaining('Is this the right machine?') }]);
    await api.settled(name);
    await expect(api.start(name, 'provide')).rejects.toThrow(`wrought vouch ${name}`);
    const clean_steps = [{ interface: 'deploy', step: 'erase_devices_metadata' }];
    await expect(api.start(name, 'clean', { clean_steps })).rejects.toThrow('Is this the right machine?');
    expect((await client().nodes.explain(name)).notes.join()).toContain('Is this the right machine?');
    expect(stateOf(disk)).toBe('intact');
    expect(await cli.ok(`vouch ${name}`)).toContain('may be erased now');
    await api.drive(name, 'provide');
    expect(stateOf(disk)).toBe('erased');
  });

  test('a row that is verified later is doubted then, until a corrected row bears it out', async () => {
    const machine = await lab.machineForTest();
    const { name } = machine.node;
    const enroll = (address: string, manage: boolean) => {
      const sheet = { nodes: [{ ...machine.node, ports: [{ address }] }] };
      return client().enroll({ file: Buffer.from(JSON.stringify(sheet)), manage });
    };
    await enroll('52:54:00:12:34:57', false);
    await api.drive(name, 'manage');
    await expect(api.start(name, 'provide')).rejects.toThrow('Is this the right machine?');
    await enroll(machine.hardware.macs[0]!, true);
    expect(await client().disks.get(name)).toHaveProperty('machine_doubt', null);
  });
});

describe('a disk that is added to an available machine', () => {
  async function withNewDisk() {
    const machine = await lab.machineForTest();
    const uuid = await lab.makeAvailable(api, machine);
    await api.set(uuid, 'instance_info', image.instanceInfo);
    return { machine, uuid, added: fill(addDisk(machine.hardware, 9 * gib)) };
  }

  test('is erased by a deploy on /v1, and no other is', async () => {
    const { uuid, added } = await withNewDisk();
    await api.drive(uuid, 'active');
    expect(stateOf(added)).toBe('erased');
    const newest = (await client().certificates.list({ node: uuid })).at(-1);
    expect(JSON.stringify(newest)).toContain(added.serial);
    expect((await lab.historyOf(api, uuid)).match(/made sparse again/g)).toHaveLength(2);
  });

  test('stops a deploy whose plan did not know it, and is in the next plan', async () => {
    const { uuid, added } = await withNewDisk();
    const first = await cli.run(`deploy ${uuid} --yes`);
    expect(first.all).toContain(`(serial ${added.serial}) is new since the last erase`);
    expect(stateOf(added)).toBe('intact');
    expect((await planOf('deploy', uuid)).erases[1]!.disks.map(({ serial }) => serial)).toContain(added.serial);
    await cli.ok(`retry ${uuid} --yes`);
    expect(stateOf(added)).toBe('erased');
  });

  test('is erased after an inspection, as its plan says', async () => {
    const { uuid, added } = await withNewDisk();
    const { erases, steps } = await planOf('inspect', uuid);
    expect(erases[1]).toMatchObject({
      step: 'deploy.erase_devices',
      others: expect.stringContaining('any other disk'),
    });
    expect(steps.find(({ id }) => id === 'deploy.erase_devices')).toHaveProperty('only_if');
    await cli.ok(`inspect ${uuid} --yes`);
    expect(stateOf(added)).toBe('erased');
  });
});

describe('unseen is unerased', () => {
  test('a disk that was taken out fails the erase, until a person says so', async () => {
    const machine = await lab.machineForTest({ disks: [8 * gib, 9 * gib] });
    const uuid = await lab.makeAvailable(api, machine);
    await lab.deploy(api, uuid, image);
    const [left, taken] = machine.hardware.disks.map(fill) as [LabDisk, LabDisk];
    removeDisk(machine.hardware, taken);
    expect(await failure(uuid, 'deleted')).toMatch(`wrought disks ${machine.node.name} --forget "${taken.serial}"`);
    expect(await cli.ok(`disks ${uuid}`)).toMatch(new RegExp(`${taken.serial} .*a tenant's data +not seen`));
    await expect(client().disks.forget(uuid, 'TYPO')).rejects.toThrow(`It has: /dev/sda (serial ${left.serial})`);
    expect(await cli.ok(`disks ${uuid} --forget /dev/sdb`)).not.toContain(taken.serial);
    await provideAgain(uuid);
    expect(stateOf(left)).toBe('erased');
    expect(await client().disks.get(uuid)).toMatchObject({ state: 'clean', disks: [{ content: 'erased' }] });
  });

  test('a ramdisk that sees no disk is believed only of a machine that is known to have none', async () => {
    const machine = await lab.machineForTest();
    const disk = Object.assign(machine.hardware.disks[0]!, { lacksDriver: true });
    const uuid = await lab.makeManageable(api, machine);
    // This sets local_gb to 0, but the BMC knows better.
    await api.drive(uuid, 'inspect');
    expect(await failure(uuid, 'provide')).toMatch(`clean failed`);

    const blind = await lab.machineForTest({ disks: [] });
    const other = await lab.makeManageable(api, blind);
    expect(await failure(other, 'provide')).toMatch('If the machine has no disk, set properties.local_gb to 0');
    await api.set(other, 'properties/local_gb', 0);
    await provideAgain(other);
    expect(await client().disks.get(uuid)).toMatchObject({ disks: [{ serial: disk.serial, seen: false }] });
  });

  test('the last disk leaves the inventory when the BMC no longer lists it', async () => {
    const machine = await lab.machineForTest();
    const uuid = await lab.makeManageable(api, machine);
    await api.drive(uuid, 'inspect');
    removeDisk(machine.hardware, machine.hardware.disks[0]!);
    await api.set(uuid, 'inspect_interface', 'redfish');
    expect(await api.drive(uuid, 'inspect')).toMatchObject({ properties: { local_gb: 0 } });
    expect(await api.call('GET', `/v1/nodes/${uuid}/inventory`)).toHaveProperty('inventory.disks', []);
    await api.drive(uuid, 'provide');
  });

  test('drives in no volume block nothing, and a volume that a deploy makes of them is erased first', async () => {
    const machine = await lab.machineForTest({ raid: true, disks: [8 * gib, 9 * gib] });
    const uuid = await lab.makeAvailable(api, machine);
    const [volume, other] = machine.hardware.disks.map(fill) as [LabDisk, LabDisk];
    const raid_config = { logical_disks: [{ raid_level: '1', size_gb: 'MAX', is_root_volume: true }] };
    const deploy_steps = [{ interface: 'raid', step: 'apply_configuration', priority: 95, args: { raid_config } }];
    await lab.deploy(api, uuid, image, { deploy_steps });
    expect([volume, other].map(stateOf)).toEqual(['erased', 'intact']);
    lab.expectPayload(machine, image);

    volume.lacksDriver = true;
    expect(await failure(uuid, 'deleted')).toMatch(/^clean failed.*does not see/);
  });
});

test("with cleaning off the record keeps the last tenant's data in mind, and erases it once cleaning is on", async () => {
  const machine = await lab.machineForTest({ disks: [8 * gib, 9 * gib] });
  const uuid = await lab.makeAvailable(api, machine, { automated_clean: false });
  await lab.deploy(api, uuid, image);
  const [kept, added] = [fill(machine.hardware.disks[1]!), fill(addDisk(machine.hardware, 5 * gib))];
  await api.drive(uuid, 'deleted');
  expect(await client().disks.get(uuid)).toMatchObject({ state: 'in use', erase_due: null });
  await lab.deploy(api, uuid, image);
  expect([kept, added].map(stateOf)).toEqual(['intact', 'intact']);
  await api.drive(uuid, 'deleted');
  await api.set(uuid, 'automated_clean', true);
  await lab.deploy(api, uuid, image);
  expect([kept, added].map(stateOf)).toEqual(['erased', 'erased']);
});

test('only model/disks sets the fields of the record', () => {
  const sets = /\b(disk_state|disk_record|erase_due|machine_doubt|tenant_since): ('|\{ \.\.\.|timestamp)/;
  const writers = readdirSync(packagePath('src'), { recursive: true, encoding: 'utf8' }).filter(
    (file) => /(?<!\.test)\.ts$/.test(file) && sets.test(readFileSync(packagePath('src', file), 'utf8')),
  );
  expect(writers.toSorted()).toEqual(['model/disks/record.ts', 'model/disks/sighting.ts']);
});
