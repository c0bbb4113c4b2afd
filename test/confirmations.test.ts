// What was shown and confirmed is what runs, on lab machines whose disks are read back.
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type ActionRequest, type Client, createClient } from '../src/client/index.ts';
import type { LabOptions } from '../src/lab/index.ts';
import { addDisk } from '../src/lab/kit/hardware.ts';
import { commandsFor, fileForTest } from './support/cli.ts';
import * as lab from './support/lab.ts';
import { openService, type TestService } from './support/service.ts';

let service: TestService;
let api: lab.Operator;
let client: Client;
const cli = commandsFor(() => service.url);

beforeAll(async () => {
  service = await openService({ set: lab.labSettings });
  api = lab.operate(service.url, { pollMs: 100 });
  client = createClient({ url: service.url });
});
afterAll(() => service.close());

const run = async (request: ActionRequest) => client.actions.wait((await client.actions.start(request)).uuid);
const planOf = async (request: ActionRequest) => (await client.actions.plan({ ...request, checks: false })).nodes[0]!;
const key = (name: string) => `ssh-ed25519 AAAA${name} ${name}@example`;

async function tenant(fields = {}, options: Partial<LabOptions> = {}, extra = {}) {
  const [machine, image] = [await lab.machineForTest(options), await lab.imageForTest()];
  const uuid = await lab.makeAvailable(api, machine, fields);
  await lab.deploy(api, uuid, image, extra);
  await lab.expectRunning(machine, image);
  return { machine, image, uuid, name: machine.node.name, nodes: [uuid] };
}

describe('a question that was left open', () => {
  test('spares a newcomer, and shows the machine again', async () => {
    const { machine, uuid, name } = await tenant();
    const asking = cli.start(`undeploy ${name}`, { terminal: true });
    await expect.poll(asking.output).toContain('Type "yes"');
    expect(asking.output()).toMatch(/deploy\.erase_devices_metadata.*erases/s);
    const newcomer = await lab.imageForTest();
    await api.drive(uuid, 'deleted');
    await lab.deploy(api, uuid, newcomer);
    asking.child.stdin.write('yes\n');
    expect(await asking.status).toBe(1);
    expect(asking.output()).toMatch(/has got a tenant since.*This is the plan now.*erases/s);
    expect((await api.node(uuid)).provision_state).toBe('active');
    await lab.expectRunning(machine, newcomer);
  });

  test('does not cover other steps, another image or a node that was not shown', async () => {
    const { machine, image, uuid, nodes } = await tenant({ automated_clean: false });
    const refused = { status: 'failed', results: [{ status: 'failed', plan_changed: true, begun: [] }] };
    const keeping = await planOf({ verb: 'undeploy', nodes });
    await api.set(uuid, 'automated_clean', true);
    const undeploy = { verb: 'undeploy', nodes, confirm: nodes } as const;
    expect(await run({ ...undeploy, shown: { [uuid]: keeping.fingerprint } })).toMatchObject(refused);
    expect(await run({ ...undeploy, shown: {} })).toMatchObject(refused);

    const rebuilding = await planOf({ verb: 'rebuild', nodes });
    await api.set(uuid, 'instance_info', (await lab.imageForTest()).instanceInfo);
    const shown = { [uuid]: rebuilding.fingerprint };
    expect(await run({ verb: 'rebuild', nodes, confirm: true, shown })).toMatchObject(refused);
    await lab.expectRunning(machine, image);

    const { fingerprint } = await planOf(undeploy);
    expect((await run({ ...undeploy, shown: { [uuid]: fingerprint } })).status).toBe('succeeded');
  });
});

test('a confirmed node whose steps change while it waits for its turn is left alone', async () => {
  const [first, second] = [await tenant(), await tenant({ automated_clean: false })];
  const selfTest = lab.gate();
  first.machine.faults.selfTest = () => selfTest.passed;
  const nodes = [first.uuid, second.uuid];
  const { uuid } = await client.actions.start({ verb: 'undeploy', nodes, concurrency: 1, confirm: true });
  await expect.poll(async () => (await api.node(first.uuid)).provision_state).toBe('clean wait');
  await api.set(second.uuid, 'automated_clean', true);
  selfTest.open();
  expect((await client.actions.wait(uuid)).results).toMatchObject([
    { status: 'succeeded' },
    { status: 'failed', plan_changed: true },
  ]);
  await lab.expectRunning(second.machine, second.image);
});

describe('a rebuild', () => {
  test('with a mistyped image or checksum, or a dead BMC, leaves the node as it was', async () => {
    const { machine, image, uuid, name, nodes } = await tenant();
    const [before, story, next] = [await api.node(uuid), lab.story(machine), await lab.imageForTest()];
    const typo = await cli.run(`rebuild ${name} --yes --image ${next.url}x --checksum ${next.sha256}`);
    expect([typo.status, typo.all]).toEqual([1, expect.stringMatching(/404.*is still active/s)]);
    const rebuild = { verb: 'rebuild', nodes, confirm: true, image: next.url } as const;
    expect((await run({ ...rebuild, checksum: image.sha256 })).results[0]!.message).toMatch(/checksum.*still active/is);
    machine.bmc.faults.intercept = () => ({ status: 404 });
    expect((await run({ ...rebuild, checksum: next.sha256 })).results[0]!.message).toContain('still active');
    machine.bmc.faults.intercept = undefined;
    const { provision_state, provision_updated_at, instance_info } = before;
    expect(await api.node(uuid)).toMatchObject({ provision_state, provision_updated_at, instance_info });
    expect(lab.story(machine)).toEqual(story);
  });

  test('that failed on /v1 before any write is undone by one command', async () => {
    const configdrive = { meta_data: { public_keys: { own: key('old') } } };
    const { machine, image, uuid, name, nodes } = await tenant({}, {}, { configdrive });
    const [{ instance_info }, story] = [await api.node(uuid), lab.story(machine)];
    await api.set(uuid, 'instance_info/image_source', `${image.url}x`);
    await expect(api.drive(uuid, 'rebuild', { configdrive: { user_data: 'new' } })).rejects.toThrow('deploy failed');
    await expect(api.start(uuid, 'abort')).rejects.toMatchObject({ status: 400 });
    expect((await client.nodes.explain(uuid)).next).toContainEqual(
      expect.objectContaining({ command: `wrought abort ${name}` }),
    );
    await cli.ok(`abort ${name}`);
    expect(await api.node(uuid)).toMatchObject({ provision_state: 'active', instance_info, last_error: null });
    expect((await planOf({ verb: 'rebuild', nodes })).ssh_keys).toEqual([key('old')]);
    expect(lab.story(machine)).toEqual(story);
  });

  test.each(['direct', 'iscsi'])('by %s whose image does not fit the disk is undone too', async (deploy_interface) => {
    const properties = { root_device: { name: '/dev/sda' } };
    const { machine, image, uuid, name } = await tenant({ properties }, { disks: [4 * 2 ** 20] });
    await api.set(uuid, 'maintenance', true);
    await api.set(uuid, 'deploy_interface', deploy_interface);
    await api.set(uuid, 'maintenance', false);
    await api.set(uuid, 'instance_info', (await lab.imageForTest(lab.randomImage(4 * 2 ** 20))).instanceInfo);
    await expect(api.drive(uuid, 'rebuild')).rejects.toThrow(/deploy failed.*write_image.*has only 4 MiB/);
    await cli.ok(`abort ${name}`);
    expect(await api.node(uuid)).toMatchObject({ provision_state: 'active', instance_info: image.instanceInfo });
    await lab.expectRunning(machine, image);
  });

  test('whose checksum turns out wrong while the machine writes is not undone', async () => {
    const { image, uuid, nodes } = await tenant();
    const { instanceInfo } = await lab.imageForTest();
    const streamed = { ...image.instanceInfo, image_source: instanceInfo.image_source, image_download_source: 'http' };
    await api.set(uuid, 'instance_info', streamed);
    await expect(api.drive(uuid, 'rebuild')).rejects.toThrow(/deploy failed.*write_image.*checksum/);
    expect((await run({ verb: 'abort', nodes })).results[0]!.message).toContain('had begun to write');
  });

  test('that had stopped the old system starts it again, and one that wrote is not undone', async () => {
    const { machine, image, uuid, nodes } = await tenant();
    const next = await lab.imageForTest();
    for (const priority of [90, 70]) {
      await api.set(uuid, 'instance_info', next.instanceInfo);
      await api.start(uuid, 'rebuild', { deploy_steps: [{ interface: 'deploy', step: 'hold', args: {}, priority }] });
      expect((await api.settled(uuid)).provision_state).toBe('deploy hold');
      await run({ verb: 'abort', nodes });
      const { results } = await run({ verb: 'abort', nodes });
      if (priority === 70) {
        expect(results).toMatchObject([{ status: 'failed', message: expect.stringContaining('had begun to write') }]);
      } else {
        expect(await api.node(uuid)).toMatchObject({ provision_state: 'active', instance_info: image.instanceInfo });
        await lab.expectRunning(machine, image);
      }
    }
  });

  test('keeps the parts of the config drive that it does not name', async () => {
    const machine = await lab.machineForTest();
    const [image, uuid, { name }] = [await lab.imageForTest(), await lab.makeAvailable(api, machine), machine.node];
    const nodes = [uuid];
    await run({ verb: 'deploy', nodes, image: image.url, checksum: image.sha256, ssh_keys: [key('first')] });
    const drive = () => lab.readDisk(machine, machine.hardware.disks[0]!.bytes - 70 * 2 ** 20, 70 * 2 ** 20);
    await cli.ok(`rebuild ${name} --yes --user-data`, fileForTest('user-data', '#cloud-config\n# marmalade'));
    const has = (...texts: string[]) => texts.map((text) => drive().includes(text));
    expect(has(key('first'), `"hostname":"${name}"`, 'marmalade')).toEqual([true, true, true]);
    const packed = gzipSync('#cloud-config\n# quince');
    await cli.ok(`rebuild ${name} --yes --user-data`, fileForTest('user-data.gz', packed));
    expect([drive().includes(packed), ...has(key('first'), 'marmalade')]).toEqual([true, true, false]);
    await cli.ok(`rebuild ${name} --yes --user-data`, fileForTest('user-data', '#cloud-config\n# marmalade'));
    const rekey: ActionRequest = { verb: 'rebuild', nodes, confirm: true, ssh_keys: [key('second')] };
    expect(await planOf(rekey)).toMatchObject({
      ssh_keys: [key('second')],
      image: { source: image.url, checksum: image.sha256 },
    });
    await run(rekey);
    expect(has(key('first'), key('second'), 'marmalade')).toEqual([false, true, true]);
  });
});

test('with cleaning off, both plans say that the data stays, and our commands ask', async () => {
  const { machine, image, uuid, name, nodes } = await tenant({ automated_clean: false });
  const staying = {
    destroys_tenant_data: true,
    data_stays: true,
    erases: [],
    data_loss: expect.not.stringMatching(/destroy/),
  };
  expect(await planOf({ verb: 'undeploy', nodes })).toMatchObject(staying);
  await run({ verb: 'undeploy', nodes, confirm: true });
  lab.expectPayload(machine, image);
  const next = await lab.imageForTest();
  expect(await planOf({ verb: 'deploy', nodes, image: next.url, checksum: next.sha256 })).toMatchObject(staying);
  const asked = await cli.run(`deploy ${name} --image ${next.url} --checksum ${next.sha256}`);
  expect([asked.status, asked.all]).toEqual([
    3,
    expect.stringContaining("An earlier tenant's data is still on the disks"),
  ]);
  await lab.deploy(api, uuid, next);
});

test('the plan of an inspection says that a new disk is erased, and a cancel stops before that', async () => {
  const [machine, found] = [await lab.machineForTest(), await lab.imageForTest()];
  const nodes = [await lab.makeAvailable(api, machine)];
  const plan = await planOf({ verb: 'inspect', nodes });
  const erase = { id: 'deploy.erase_devices_metadata', only_if: expect.stringContaining('finds a disk') };
  expect(plan.steps).toContainEqual(expect.objectContaining(erase));
  expect(plan.erases).toMatchObject([{ step: erase.id }]);
  addDisk(machine.hardware, 2 ** 30);
  lab.plantImage(machine, found, 1);

  const selfTest = lab.gate();
  machine.faults.selfTest = () => selfTest.passed;
  const { uuid } = await client.actions.start({ verb: 'inspect', nodes });
  await expect.poll(async () => (await api.node(nodes[0]!)).provision_state).toBe('inspect wait');
  expect(await cli.ok(`cancel ${uuid}`)).toContain('manage, inspect');
  selfTest.open();
  expect(await client.actions.wait(uuid)).toMatchObject({
    status: 'cancelled',
    results: [{ status: 'skipped', message: expect.stringContaining('Done: manage, inspect. Not begun: provide.') }],
  });
  expect(await lab.isBootable(machine, 1)).toBe(true);
});

test('a retry repeats the power change that failed, and not the deploy before it', async () => {
  const [machine, image] = [await lab.machineForTest(), await lab.imageForTest()];
  const uuid = await lab.makeAvailable(api, machine);
  await api.set(uuid, 'instance_info', { ...image.instanceInfo, image_source: `${image.url}x` });
  await expect(api.drive(uuid, 'active')).rejects.toThrow('deploy failed');
  await api.set(uuid, 'instance_info', image.instanceInfo);
  await run({ verb: 'power-on', nodes: [uuid] });
  machine.bmc.faults.intercept = (request, pass) => (request.path.endsWith('Reset') ? { status: 403 } : pass(request));
  expect((await run({ verb: 'power-off', nodes: [uuid] })).status).toBe('failed');
  machine.bmc.faults.intercept = undefined;
  expect((await client.nodes.explain(uuid)).summary).toContain('a power change failed');
  expect((await cli.run(`retry ${uuid}`)).stderr).toMatch(/power-off\n.*core\.set_power/);
  expect([machine.machine.isOn(), (await api.node(uuid)).provision_state]).toEqual([false, 'deploy failed']);
  expect((await planOf({ verb: 'retry', nodes: [uuid] })).verbs).toEqual(['deploy']);
});

test("a step that erases a child's tenant needs confirming on the parent", async () => {
  const parent = await lab.makeManageable(api, await lab.machineForTest());
  const child = await lab.makeManageable(api, await lab.machineForTest({ raid: true }), { parent_node: parent });
  const steps = [{ interface: 'raid', step: 'delete_configuration', execute_on_child_nodes: true }];
  const request: ActionRequest = { verb: 'clean', nodes: [parent], steps };
  expect((await planOf(request)).destroys_tenant_data).toBe(false);
  await api.drive(child, 'adopt');
  await expect(client.actions.start(request)).rejects.toThrow('would destroy');
});
