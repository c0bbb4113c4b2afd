// Where steps come from, and what is refused before a node changes state.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../src/base/json.ts';
import { fakeNode, historyOf, stateOf } from './support/fakes.ts';
import { clean, expectRefusal, inOrder, redfishNode, saveRunbook, service, step } from './support/inspection.ts';
import { type Operator, operate, story } from './support/lab.ts';
import { openService, serviceForTest, type TestService } from './support/service.ts';

let running: TestService;
let api: Operator;

beforeAll(async () => {
  running = await openService({
    set: {
      'conductor.automated_cleaning_step_source': 'hybrid',
      'conductor.automated_cleaning_runbook_by_resource_class': 'gpu:CUSTOM_GPU,look:CUSTOM_LOOK,lost:CUSTOM_LOST',
      'conductor.clean_step_priority_override': 'deploy.erase_devices:0,deploy.erase_pstore:50,deploy.site_absent:5',
    },
  });
  api = operate(running.url, { pollMs: 50 });
  await saveBiosRunbook(api, 'CUSTOM_GPU');
  await saveBiosRunbook(api, 'CUSTOM_OWN');
});
afterAll(() => running?.close());

const setBios = (value: string, more?: JsonObject) =>
  step('bios.apply_configuration', { settings: [{ name: 'by', value }] }, more);
const biosOf = async (uuid: string, through = api) =>
  (await through.call<any>('GET', `/v1/nodes/${uuid}/bios`)).bios[0]?.value;
const saveBiosRunbook = (through: Operator, name: string) =>
  saveRunbook(through, name, inOrder(step('bios.factory_reset'), setBios(name)).reverse(), { disable_ramdisk: true });
const giveTraits = (uuid: string, traits: string[], through = api) =>
  through.call('PUT', `/v1/nodes/${uuid}/traits`, { traits });
const shownSteps = (node: JsonObject, phase: string) =>
  (node.driver_internal_info as any)[`${phase}_steps`].map((each: any) => each.step);

test("a node's steps are listed with their arguments, and the priorities in force", async () => {
  const { uuid } = await redfishNode(api);
  const listed = async (query = '') =>
    Object.fromEntries(
      (await api.call<any>('GET', `/wrought/v1/nodes/${uuid}/steps${query}`)).steps.map((each: any) => [
        `${each.interface}.${each.step}`,
        each,
      ]),
    );
  expect(await listed()).toMatchObject({
    'deploy.erase_devices_metadata': { requires_ramdisk: true, priorities: { clean: 99 } },
    'deploy.erase_devices': { priorities: { clean: 0 } },
    'deploy.erase_pstore': { priorities: { clean: 50 } },
    'deploy.write_image': { priorities: { deploy: 80 } },
    'deploy.wait': { requires_ramdisk: false, args: { seconds: { required: false } } },
  });
  expect(Object.keys(await listed('?phase=verify')).sort()).toEqual([
    'inspect.inspect',
    'management.clear_job_queue',
    'management.known_good_state',
    'management.reset_idrac',
  ]);
});

test('a step that cannot run is refused with the reason, and the state stays', async () => {
  const { machine, uuid } = await redfishNode(api, { bios_interface: 'no-bios' });
  for (const [asked, text] of [
    [step('deploy.erase_device_metadata'), 'Did you mean "deploy.erase_devices_metadata"?'],
    [step('deploy.burnin_cpu', { timeot: 1 }), 'Did you mean "timeout"?'],
    [step('deploy.burnin_cpu', { timeout: 'long' }), '"timeout" must be a whole number'],
    [step('deploy.burnin_memory', { bytes: 'lots' }), '"bytes" must be a size'],
    [step('deploy.clean_uefi_nvram', { match_patterns: ['('] }), 'is not a regular expression'],
    [step('deploy.wait', { seconds: 'long' }), 'must be a number'],
    [step('deploy.inject_files'), 'It is a deploy or service step'],
    [step('bios.factory_reset'), 'It needs the bios_interface'],
    [step('deploy.install_something'), 'does not support the clean step'],
  ] as const) {
    await expectRefusal(clean(api, uuid, asked), 400, text);
  }
  await expectRefusal(
    api.start(uuid, 'clean', { clean_steps: [step('deploy.erase_devices')], disable_ramdisk: true }),
    400,
    'requires a ramdisk',
  );
  expect(await stateOf(api, uuid)).toBe('manageable');
  expect(story(machine)).toEqual([]);
});

test('a step that only the agent can know fails by name, before any other of its steps runs', async () => {
  const { uuid } = await redfishNode(api);
  await expect(clean(api, uuid, step('deploy.erase_devices_metadata'), step('deploy.site_polish'))).rejects.toThrow(
    /^clean failed: The agent has no clean step deploy.site_polish/,
  );
});

test('/v1 saves any well-formed step, and the check finds the typo', async () => {
  const steps = inOrder(step('power.reboot'), step('deploy.site_polish'), step('inspect.run_hook'));
  await saveRunbook(api, 'CUSTOM_TYPO', steps);
  await expectRefusal(api.call('POST', '/wrought/v1/steps/check', { steps }), 400, 'Did you mean "inspect.run_hooks"?');
  await api.call('POST', '/wrought/v1/steps/check', { steps: steps.slice(0, 2) });
  const uuid = await fakeNode(api, ['manage', 'provide', 'active']);
  await giveTraits(uuid, ['CUSTOM_TYPO']);
  await expectRefusal(api.start(uuid, 'service', { runbook: 'CUSTOM_TYPO' }), 400, 'does not support');
  expect(await stateOf(api, uuid)).toBe('active');
});

test('power steps, wait and agent steps run in the order given, and the agent is booted again after a power-off', async () => {
  const { machine, uuid } = await redfishNode(api);
  await clean(
    api,
    uuid,
    step('deploy.erase_pstore'),
    step('power.power_off'),
    step('deploy.wait', { seconds: 0.1 }),
    step('deploy.erase_devices_metadata'),
  );
  expect(story(machine)).toEqual(['power-on', 'agent', 'power-off', 'power-on', 'agent', 'power-off']);
});

test("a deploy merges its templates' steps and the user's by priority, and the user's come first", async () => {
  await api.call('POST', '/v1/deploy_templates', {
    name: 'CUSTOM_PAUSED',
    steps: [
      step('deploy.hold', {}, { priority: 50 }),
      step('power.reboot', {}, { priority: 150 }),
      step('deploy.wait', {}, { priority: 10 }),
    ],
  });
  const uuid = await fakeNode(api, ['manage', 'provide'], { instance_info: { traits: ['CUSTOM_PAUSED'] } });
  await giveTraits(uuid, ['CUSTOM_PAUSED']);
  await api.start(uuid, 'active', { deploy_steps: [step('deploy.wait', {}, { priority: 120 })] });
  await expect.poll(() => stateOf(api, uuid)).toBe('deploy hold');
  expect(shownSteps(await api.node(uuid), 'deploy')).toEqual(['reboot', 'wait', 'deploy', 'hold']);
});

test('a step that is asked for and does not run leaves a line in history', async () => {
  const { uuid } = await redfishNode(api);
  await api.drive(uuid, 'provide');
  expect(await historyOf(api, uuid)).toContainEqual(
    expect.stringContaining('deploy.site_absent has a priority override'),
  );
  const fake = await fakeNode(api, ['manage', 'provide']);
  await api.drive(fake, 'active', { deploy_steps: [step('deploy.hold', {}, { priority: 0 })] });
  expect(await historyOf(api, fake)).toContain('The step deploy.hold has priority 0, so it does not run.');
});

test('a misspelt priority override stops the service from starting', async () => {
  const set = { 'conductor.clean_step_priority_override': 'deploy.erase_device:0' };
  await expect(serviceForTest({ set })).rejects.toThrow('Did you mean "deploy.erase_devices"?');
});

describe('automated cleaning by runbook', () => {
  test("goes by resource class, demands the trait, and ignores the node's own wish unless allowed", async () => {
    const uuid = await fakeNode(api, ['manage'], {
      resource_class: 'gpu',
      driver_info: { cleaning_runbook: 'CUSTOM_OWN' },
    });
    await expectRefusal(api.start(uuid, 'provide'), 400, 'needs one of these traits: CUSTOM_GPU');
    await giveTraits(uuid, ['CUSTOM_GPU', 'CUSTOM_OWN']);
    await api.drive(uuid, 'provide');
    expect(await biosOf(uuid)).toBe('CUSTOM_GPU');
    expect(await historyOf(api, uuid)).toContain('Automated cleaning uses the runbook CUSTOM_GPU.');
    expect(await biosOf(await fakeNode(api, ['manage', 'provide']))).toBeUndefined();
  });

  test('boots nothing when no step needs the agent', async () => {
    await saveRunbook(api, 'CUSTOM_LOOK', inOrder(step('inspect.inspect')));
    const { machine, uuid } = await redfishNode(api, { resource_class: 'look' });
    await giveTraits(uuid, ['CUSTOM_LOOK']);
    expect((await api.drive(uuid, 'provide')).properties).toMatchObject({ memory_mb: 8192 });
    expect(story(machine)).toEqual([]);
  });

  test('a missing runbook lets the tenant leave, but the node does not become available', async () => {
    const uuid = await fakeNode(api, ['manage', 'provide', 'active'], { instance_info: { display_name: 'tenant' } });
    await api.set(uuid, 'resource_class', 'lost');
    await expect(api.drive(uuid, 'deleted')).rejects.toThrow(
      /^clean failed: The runbook CUSTOM_LOST .* could not be found/,
    );
    expect((await api.node(uuid)).instance_info).toEqual({});
  });

  test("with the source runbook one is needed, and a node's own can be allowed", async () => {
    const strict = await serviceForTest({
      set: {
        'conductor.automated_cleaning_step_source': 'runbook',
        'conductor.automated_cleaning_runbook_from_node': true,
        'conductor.automated_cleaning_runbook_validate_traits': false,
      },
    });
    const other = operate(strict.url, { pollMs: 50 });
    await saveBiosRunbook(other, 'CUSTOM_OWN');
    await expectRefusal(fakeNode(other, ['manage', 'provide']), 400, 'Set conductor.automated_cleaning_runbook');
    await fakeNode(other, ['manage', 'provide'], { automated_clean: false });
    const uuid = await fakeNode(other, ['manage', 'provide'], { driver_info: { cleaning_runbook: 'CUSTOM_OWN' } });
    expect(await biosOf(uuid, other)).toBe('CUSTOM_OWN');
  });
});

describe('child nodes', () => {
  const onChildren = { execute_on_child_nodes: true };
  async function family(childFields: JsonObject = {}) {
    const parent = await fakeNode(api, ['manage']);
    const child = () => fakeNode(api, ['manage'], { parent_node: parent, ...childFields });
    return { parent, first: await child(), second: await child() };
  }

  test('a step runs on every child, or on those named, and not on the parent', async () => {
    const { parent, first, second } = await family();
    await clean(
      api,
      parent,
      setBios('all', onChildren),
      setBios('one', { ...onChildren, limit_child_node_execution: [second] }),
    );
    expect(await Promise.all([parent, first, second].map((uuid) => biosOf(uuid)))).toEqual([undefined, 'all', 'one']);
    await api.drive(parent, 'adopt');
    await service(api, parent, step('power.power_on', {}, onChildren));
    expect(await api.node(first)).toMatchObject({ provision_state: 'manageable', power_state: 'power on' });
  });

  test('what no child can run is refused, not dropped', async () => {
    const { parent, first } = await family({ bios_interface: 'no-bios', deploy_interface: 'direct' });
    await expectRefusal(clean(api, first, step('power.reboot', {}, onChildren)), 400, 'no node has');
    await expectRefusal(clean(api, parent, setBios('x', onChildren)), 400, 'the node has no-bios');
    await expectRefusal(
      clean(api, parent, step('deploy.erase_devices', {}, onChildren)),
      400,
      'cannot run on a child node',
    );
    await expectRefusal(
      clean(api, parent, step('power.reboot', {}, { ...onChildren, limit_child_node_execution: [parent] })),
      400,
      'which is no child',
    );
    await expectRefusal(
      clean(api, parent, step('power.reboot', {}, { limit_child_node_execution: [first] })),
      400,
      'also needs execute_on_child_nodes',
    );
  });

  test("a child that fails or is busy fails the parent's operation, by name", async () => {
    const { parent, first } = await family();
    await expect(clean(api, parent, step('inspect.apply_rules', {}, onChildren))).rejects.toThrow(
      new RegExp(`^clean failed: .*On child node ${first}: .*No inspection data`),
    );
    await api.drive(parent, 'manage');
    await api.start(first, 'clean', { clean_steps: [step('deploy.hold')] });
    await expect(clean(api, parent, step('power.reboot', {}, onChildren))).rejects.toThrow(
      `Child node ${first} is in state "clean`,
    );
  });
});
