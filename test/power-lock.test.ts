import { expect, test } from 'vitest';
import { createClient } from '../src/client/index.ts';
import { apiForSuite } from './support/api.ts';
import { gate, historyOf, labSettings, machineForTest, makeManageable, operate, story } from './support/lab.ts';
import { serviceForTest, wrought } from './support/service.ts';

const set = {
  ...labSettings,
  'conductor.sync_power_state_interval': 1,
  'conductor.force_power_state_during_sync': true,
};
const suite = apiForSuite(() => ({ set }));
const api = () => operate(suite.service().url);
const client = () => createClient({ url: suite.service().url });
const power = (node: string, target: string) => suite.call('PUT', `/v1/nodes/${node}/states/power`, { target });
const reaches = (node: string, fields: object) => suite.reaches(`/v1/nodes/${node}`, fields);

test('a locked node refuses whatever would change its power, until it is unlocked', async () => {
  const machine = await machineForTest();
  const uuid = await makeManageable(api(), machine);
  const { name } = machine.node;
  const command = (...args: string[]) => wrought([...args, '--url', suite.service().url]);
  expect((await command('lock', name, '--reason', 'fan swap')).stdout).toBe(`${name} is now locked.\n`);
  for (const [method, path, body] of [
    ['PUT', '/states/power', { target: 'power on' }],
    ['PUT', '/states/power', { target: 'rebooting' }],
    ['PUT', '/states/boot_mode', { target: 'bios' }],
    ['PUT', '/states/provision', { target: 'provide' }],
    ['PUT', '/states/provision', { target: 'inspect' }],
    ['PUT', '/management/inject_nmi', {}],
    ['DELETE', '', undefined],
  ] as const) {
    const { status, fault } = await suite.call(method, `/v1/nodes/${uuid}${path}`, body);
    expect([path, status, fault]).toEqual([path, 409, expect.stringContaining(`wrought unlock ${name}`)]);
  }
  expect((await power(uuid, 'power on')).fault).toContain('(fan swap)');
  expect(story(machine)).toEqual([]);
  await command('unlock', name);
  await power(uuid, 'power on');
  await reaches(uuid, { power_state: 'power on' });
  expect(await historyOf(api(), uuid)).toMatch(/was locked: fan swap[^]*was unlocked/);
});

test('a lock stops work that is under way, and its clean-up, short of the power', async () => {
  const machine = await machineForTest();
  const uuid = await makeManageable(api(), machine);
  const [arrived, locked] = [gate(), gate()];
  machine.bmc.faults.intercept = async (request, answer) => {
    if (request.path.includes('InsertMedia')) {
      arrived.open();
      await locked.passed;
    }
    return answer(request);
  };
  await api().start(uuid, 'provide');
  await arrived.passed;
  await client().lock(uuid);
  locked.open();
  expect(await api().settled(uuid)).toMatchObject({
    provision_state: 'clean failed',
    last_error: expect.stringContaining('wrought unlock'),
  });
  expect(story(machine)).toEqual([]);
});

test('power sync notes what a person did at the machine, and leaves it so', async () => {
  const machine = await machineForTest();
  const uuid = await makeManageable(api(), machine);
  await power(uuid, 'power on');
  await reaches(uuid, { power_state: 'power on', target_power_state: null });
  await client().lock(uuid);
  await machine.machine.powerOff();
  await reaches(uuid, { power_state: 'power off' });
  expect(machine.machine.isOn()).toBe(false);
});

test("another node can't switch it: not its twin, its parent or its child", async () => {
  const machine = await machineForTest();
  const uuid = await makeManageable(api(), machine);
  const create = async (fields: object) =>
    (await suite.ok('POST', '/v1/nodes', { driver: 'fake-hardware', ...fields })).uuid;
  const [twin, parent, child] = [
    await create({ ...machine.node, name: 'twin' }),
    await create({}),
    await create({ parent_node: uuid }),
  ];
  await api().set(uuid, 'parent_node', parent);
  await client().lock(uuid);
  expect([(await power(twin, 'power on')).status, (await power(parent, 'power off')).status]).toEqual([409, 409]);
  // A child starts its parent first.
  await power(child, 'power on');
  await reaches(child, { last_error: expect.stringContaining('wrought unlock') });
  expect(story(machine)).toEqual([]);
});

test('raw IPMI commands are refused, and reading goes on', async () => {
  const machine = await machineForTest({ bmc: 'ipmi' });
  const uuid = await api().enroll(machine);
  await client().lock(uuid);
  await api().drive(uuid, 'manage');
  await suite.ok('POST', `/v1/nodes/${uuid}/vendor_passthru/send_raw`, { raw_bytes: '0x00 0x02 0x01' });
  await expect.poll(() => historyOf(api(), uuid)).toMatch(/Failed: the vendor method send_raw.*was locked/);
  expect(story(machine)).toEqual([]);
});

test('a locked node is not allocated', async () => {
  const path = await suite.node({ name: 'spare', resource_class: 'spare' }, 'available');
  await power('spare', 'power off');
  await suite.reaches(path, { power_state: 'power off', target_power_state: null });
  await client().lock('spare');
  const { uuid } = await suite.ok('POST', '/v1/allocations', { resource_class: 'spare' });
  await suite.reaches(`/v1/allocations/${uuid}`, {
    state: 'error',
    last_error: expect.stringContaining('1 with their power locked'),
  });
});

test("a project can't lift the operator's lock, which outlives a crash", async () => {
  const service = await serviceForTest({ set: { auth_strategy: 'token' } });
  const signedIn = async (...scope: string[]) => {
    const { stdout } = await wrought(['token', 'create', '--role', 'admin', ...scope, ...service.dataFlags]);
    return createClient({ url: service.url, token: stdout.trim() });
  };
  const [operator, project] = [await signedIn(), await signedIn('--project', 'ours')];
  await project.enroll({ rows: [{ name: 'n', driver: 'fake-hardware' }] });
  await project.lock('n');
  await operator.lock('n');
  await service.kill();
  await service.start();
  await expect(project.unlock('n')).rejects.toThrow(/outside your project/);
  expect(await operator.unlock('n')).toMatchObject({ power_lock: null });
});
