import { expect, test } from 'vitest';
import { onBothDatabases } from './support/databases.ts';
import { fakeNode, historyOf, stateOf } from './support/fakes.ts';
import { operate } from './support/lab.ts';
import { type ServiceOptions, serviceForTest } from './support/service.ts';

const hold = { interface: 'deploy', step: 'hold' };
const heldDeploy = { deploy_steps: [{ ...hold, args: {}, priority: 50 }] };
const bios = (name: string) => ({
  interface: 'bios',
  step: 'apply_configuration',
  args: { settings: [{ name, value: 'On' }] },
});

onBothDatabases((newDatabase) => {
  async function start(set: ServiceOptions['set'] = {}) {
    const service = await serviceForTest({ database: await newDatabase(), set });
    return { service, api: operate(service.url) };
  }

  test('every verb of the state table leads where it should', async () => {
    const { api } = await start();
    const uuid = await fakeNode(api, ['manage', 'inspect', 'provide', 'active', 'rebuild']);
    await api.start(uuid, 'rescue', { rescue_password: 'open sesame' });
    expect(await api.settled(uuid)).toMatchObject({
      provision_state: 'rescue',
      target_provision_state: null,
      instance_info: {},
    });
    await api.start(uuid, 'unrescue');
    expect((await api.settled(uuid)).provision_state).toBe('active');
    await api.drive(uuid, 'service', { service_steps: [{ interface: 'power', step: 'reboot' }] });
    await api.set(uuid, 'instance_info', { display: 'tenant' });
    expect(await api.drive(uuid, 'deleted')).toMatchObject({
      instance_info: {},
      power_state: 'power on',
      reservation: null,
    });
    await expect(api.start(uuid, 'inspect')).rejects.toThrow(
      /400 .*in state "available". Possible now: manage, deploy/,
    );
    for (const verb of ['manage', 'adopt'] as const) await api.drive(uuid, verb);
    await api.set(uuid, 'retired', true);
    await api.start(uuid, 'deleted');
    expect((await api.settled(uuid)).provision_state).toBe('manageable');
  });

  test('steps run in order, hold until released, and go on after kill -9', async () => {
    const { service, api } = await start();
    const uuid = await fakeNode(api, ['manage']);
    const names = async () =>
      (await api.call<{ bios: { name: string }[] }>('GET', `/v1/nodes/${uuid}/bios`)).bios.map(({ name }) => name);
    await api.start(uuid, 'clean', {
      clean_steps: [bios('First'), hold, { interface: 'deploy', step: 'wait', args: { seconds: 1 } }, bios('Last')],
    });
    expect(await api.settled(uuid)).toMatchObject({
      provision_state: 'clean hold',
      target_provision_state: 'manageable',
      clean_step: hold,
      reservation: null,
      driver_internal_info: { clean_step_index: 1 },
    });
    expect(await names()).toEqual(['First']);
    await api.start(uuid, 'unhold');
    await service.kill();
    await service.start();
    expect(await api.settled(uuid)).toMatchObject({ provision_state: 'manageable', clean_step: {}, last_error: null });
    expect(await names()).toEqual(['Last']);
  });

  test('abort fails the phase, and undeploy replaces a deploy', async () => {
    const { api } = await start();
    const uuid = await fakeNode(api, ['manage', 'provide']);
    await api.start(uuid, 'active', heldDeploy);
    await expect.poll(() => stateOf(api, uuid)).toBe('deploy hold');
    await api.start(uuid, 'abort');
    await expect
      .poll(() => api.node(uuid))
      .toMatchObject({
        provision_state: 'deploy failed',
        last_error: expect.stringContaining('aborted'),
        maintenance: false,
      });
    await api.start(uuid, 'active', heldDeploy);
    await expect.poll(() => stateOf(api, uuid)).toBe('deploy hold');
    expect(await api.drive(uuid, 'deleted')).toMatchObject({ last_error: null, deploy_step: {} });
  });

  test('an edit during a step is accepted at once and kept; abort interrupts that step', async () => {
    const { api } = await start({ 'fake.power_delay': 3600 });
    const uuid = await fakeNode(api);
    await api.start(uuid, 'manage');
    await expect.poll(async () => (await api.node(uuid)).reservation).not.toBeNull();
    await api.set(uuid, 'extra/rack', 'r1');
    await api.start(uuid, 'abort');
    expect(await api.settled(uuid)).toMatchObject({
      provision_state: 'enroll',
      extra: { rack: 'r1' },
      last_error: expect.stringContaining('aborted'),
    });
  });

  test('power changes queue, and the last one counts', async () => {
    const { api } = await start({ 'fake.power_delay': 0.05 });
    const uuid = await fakeNode(api);
    for (const target of ['power on', 'rebooting', 'soft power off'])
      await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });
    await expect.poll(async () => (await api.node(uuid)).target_power_state).toBeNull();
    expect(await api.node(uuid)).toMatchObject({
      power_state: 'power off',
      provision_state: 'enroll',
      last_error: null,
    });
  });

  test('a child starts after its parent and stops with it, unless it has its own supply', async () => {
    const { api } = await start();
    const parent = await fakeNode(api);
    const child = await fakeNode(api, [], { parent_node: parent });
    const independent = await fakeNode(api, [], {
      parent_node: parent,
      driver_info: { has_dedicated_power_supply: true },
    });
    const power = (uuid: string, target: string) => api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });
    const states = () =>
      Promise.all([parent, child, independent].map(async (uuid) => (await api.node(uuid)).power_state));
    await power(independent, 'power on');
    await expect.poll(states).toEqual([null, null, 'power on']);
    await power(child, 'power on');
    await expect.poll(states).toEqual(['power on', 'power on', 'power on']);
    await power(parent, 'power off');
    await expect.poll(states).toEqual(['power off', 'power off', 'power on']);
  });

  test("deploys beyond the fleet's limit wait their turn, in order, and say so", async () => {
    const { service, api } = await start({ 'conductor.max_concurrent_deploy': 2 });
    const nodes = await Promise.all([1, 2, 3, 4, 5].map(() => fakeNode(api, ['manage', 'provide'])));
    const states = () => Promise.all(nodes.map((uuid) => stateOf(api, uuid)));
    for (const uuid of nodes) {
      await api.start(uuid, 'active', heldDeploy);
      await expect
        .poll(async () => JSON.stringify((await api.node(uuid)).driver_internal_info))
        .toMatch(/Held|Waiting for its turn: at most 2/);
    }
    expect(await states()).toEqual(['deploy hold', 'deploy hold', 'deploying', 'deploying', 'deploying']);
    const metrics = await (await fetch(`${service.url}/metrics`)).text();
    for (const line of [
      'wrought_queue_depth{queue="deploy"} 3',
      'wrought_nodes{state="deploy hold"} 2',
      'wrought_step_duration_seconds_count{step="deploy.deploy"} 2',
    ]) {
      expect(metrics).toContain(line);
    }
    await api.start(nodes[2]!, 'abort');
    await api.start(nodes[0]!, 'unhold');
    await expect.poll(states).toEqual(['active', 'deploy hold', 'deploy failed', 'deploy hold', 'deploying']);
    await api.start(nodes[1]!, 'deleted');
    await expect.poll(states).toEqual(['active', 'available', 'deploy failed', 'deploy hold', 'deploy hold']);
  });

  test('history keeps its newest events, and log lines carry their ids', async () => {
    const { service, api } = await start({
      'conductor.node_history_max_entries': 2,
      'conductor.node_history_cleanup_interval': 0.2,
    });
    const uuid = await fakeNode(api, ['manage', 'provide', 'active']);
    await expect
      .poll(() => historyOf(api, uuid))
      .toEqual(['deploy was requested in state "available".', 'deploy is done; the node is active.']);
    const lines = service
      .log()
      .split('\n')
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line));
    expect(lines).toContainEqual(
      expect.objectContaining({ node: uuid, request: expect.stringMatching(/^req-/), status: 202 }),
    );
    expect(lines).toContainEqual(
      expect.objectContaining({ node: uuid, operation: expect.any(String), step: 'deploy.deploy' }),
    );
  });
});
