// The steps inspect, run_hooks and apply_rules, on lab machines.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { fakeNode, historyOf } from '../support/fakes.ts';
import {
  clean,
  expectRefusal,
  inOrder,
  portsOf,
  redfishNode,
  ruleFor,
  saveRunbook,
  service,
  step,
  storedData,
} from '../support/inspection.ts';
import { labSettings, machineForTest, type Operator, operate, story } from '../support/lab.ts';
import { openService, serviceForTest, type TestService, wrought } from '../support/service.ts';

const [inspect, runHooks, applyRules] = ['inspect', 'run_hooks', 'apply_rules'].map((name) =>
  step(`inspect.${name}`),
) as [JsonObject, JsonObject, JsonObject];
const mark = (value: string): [string, string[]][] => [['extend-attribute', ['/extra/marks', value]]];

let running: TestService;
let api: Operator;

beforeAll(async () => {
  running = await openService({
    set: {
      ...labSettings,
      'inspector.hooks': '$default_hooks,boot-mode',
      'redfish.inspection_hooks': '$default_inspection_hooks,cpus',
    },
  });
  api = operate(running.url, { pollMs: 50 });
});
afterAll(() => running?.close());

const propertiesOf = async (uuid: string, through = api) => (await through.node(uuid)).properties as JsonObject;

describe('where they are accepted', () => {
  test('in manual cleaning, servicing and runbooks, with no ramdisk, power change or inspection state', async () => {
    const { machine, uuid } = await redfishNode(api);
    await ruleFor(api, uuid, mark('ran'));
    const steps = [inspect, runHooks, applyRules];
    await saveRunbook(api, 'CUSTOM_ALL_THREE', inOrder(...steps));
    await api.call('PUT', `/v1/nodes/${uuid}/traits/CUSTOM_ALL_THREE`);

    await api.drive(uuid, 'clean', { clean_steps: steps, disable_ramdisk: true });
    await api.drive(uuid, 'clean', { runbook: 'CUSTOM_ALL_THREE' });
    await api.drive(uuid, 'adopt');
    await service(api, uuid, ...steps);
    const node = await api.drive(uuid, 'service', { runbook: 'CUSTOM_ALL_THREE' });

    expect((node.extra as any).marks).toHaveLength(8);
    expect(story(machine)).toEqual([]);
    expect(machine.bmc.requests.filter((request) => !/^GET|Sessions/.test(request))).toEqual([]);
    const { history } = await api.call<any>('GET', `/v1/nodes/${uuid}/history?detail=true`);
    expect(history.map((event: any) => event.state)).toContain('servicing');
    expect(history.filter((event: any) => /inspect/.test(event.state))).toEqual([]);
  });

  test('at the microversion that brought manual cleaning', async () => {
    const { uuid } = await redfishNode(api);
    await clean(operate(running.url, { headers: { 'X-OpenStack-Ironic-API-Version': '1.15' } }), uuid, inspect);
    expect((await storedData(api, uuid)).inventory.cpu.count).toBe(4);
  });

  test('in automated cleaning and as a verify step, but only once they are given a priority', async () => {
    const plain = await redfishNode(api);
    await api.drive(plain.uuid, 'provide');
    await expectRefusal(storedData(api, plain.uuid), 404, 'no inventory');

    const tuned = await serviceForTest({
      set: {
        ...labSettings,
        'conductor.verify_step_priority_override': 'inspect.inspect:5',
        'conductor.clean_step_priority_override': 'inspect.apply_rules:5,inspect.inspect:7',
      },
    });
    const other = operate(tuned.url, { pollMs: 50 });
    const { machine, uuid } = await redfishNode(other);
    expect(story(machine)).toEqual([]);
    expect(await propertiesOf(uuid, other)).toMatchObject({ memory_mb: 8192 });
    await ruleFor(other, uuid, mark('ran'));
    expect((await other.drive(uuid, 'provide')).extra).toEqual({ marks: ['ran', 'ran'] });

    const refused = await other.enroll(await machineForTest(), { inspect_interface: 'redfish' });
    await ruleFor(other, refused, [['fail', ['too old']]]);
    await expect(other.drive(refused, 'manage')).rejects.toThrow(/^enroll: .*too old/);
    await expectRefusal(storedData(other, refused), 404, 'no inventory');
  });

  test.each([
    ['redfish', ['apply_rules', 'inspect', 'inspect_in_band', 'run_hooks']],
    ['agent', ['apply_rules', 'inspect_in_band', 'run_hooks']],
    ['fake', ['apply_rules']],
    ['no-inspect', []],
  ])('the interface %s offers %j, all with priority 0', async (inspect_interface, names) => {
    const uuid =
      inspect_interface === 'redfish'
        ? (await redfishNode(api)).uuid
        : await fakeNode(api, ['manage'], { inspect_interface });
    const offered = (await api.call<any>('GET', `/wrought/v1/nodes/${uuid}/steps`)).steps.filter(
      (each: any) => each.interface === 'inspect',
    );
    expect(offered.map((each: any) => each.step)).toEqual(names);
    for (const each of offered) {
      expect(new Set(Object.values(each.priorities))).toEqual(new Set([0]));
      expect(each.requires_ramdisk).toBe(each.step === 'inspect_in_band');
    }
    for (const name of ['inspect', 'run_hooks', 'apply_rules'].filter((each) => !names.includes(each))) {
      await expectRefusal(clean(api, uuid, step(`inspect.${name}`)), 400, `the node has ${inspect_interface}`);
    }
  });
});

describe('inspect', () => {
  test('collects from the BMC, runs hooks and rules, and stores', async () => {
    const { machine, uuid } = await redfishNode(api);
    for (const port of await portsOf(api, uuid)) await api.call('DELETE', `/v1/ports/${port.uuid}`);
    const rule = await ruleFor(api, uuid, [['set-plugin-data', ['cpus', '{node.properties[cpus]}']]]);
    await clean(api, uuid, inspect);
    expect(await propertiesOf(uuid)).toMatchObject({ memory_mb: 8192, local_gb: 7, cpu_arch: 'x86_64', cpus: 4 });
    expect(await portsOf(api, uuid)).toMatchObject([{ address: machine.hardware.macs[0] }]);
    expect(await storedData(api, uuid)).toMatchObject({
      inventory: { disks: [{ size: 8 * 2 ** 30 }] },
      plugin_data: { cpus: '4' },
    });
    expect(await historyOf(api, uuid)).toContainEqual(
      expect.stringMatching(`^1 of \\d+ inspection rules matched: ${rule}`),
    );
  });

  test('replaces by default; with merge, objects merge at every depth and scalars and lists are replaced', async () => {
    const { uuid } = await redfishNode(api);
    async function inspectWriting(site: JsonObject, args?: JsonObject) {
      const rule = await ruleFor(api, uuid, [['set-plugin-data', ['site', site]]]);
      await clean(api, uuid, step('inspect.inspect', args));
      await api.call('DELETE', `/v1/inspection_rules/${rule}`);
      return (await storedData(api, uuid)).plugin_data.site;
    }
    await inspectWriting({ deep: { kept: 1, scalar: 1, list: [1, 2] } });
    expect(await inspectWriting({ deep: { scalar: 2, list: [3] } }, { data_handling: 'merge' })).toEqual({
      deep: { kept: 1, scalar: 2, list: [3] },
    });
    expect(await inspectWriting({ alone: true })).toEqual({ alone: true });
  });

  test('with update_properties false the properties stay exactly as they were, whatever hooks and rules do', async () => {
    const { uuid } = await redfishNode(api, { properties: { memory_mb: 1, capabilities: 'a:b', doomed: true } });
    const before = await propertiesOf(uuid);
    await ruleFor(api, uuid, [
      ['set-capability', ['gpu', 'yes']],
      ['del-attribute', ['/properties/doomed']],
      ['set-attribute', ['/properties', {}]],
      ...mark('ran'),
    ]);
    const node = await clean(api, uuid, step('inspect.inspect', { update_properties: false }));
    expect(node.properties).toEqual(before);
    expect(node.extra).toEqual({ marks: ['ran'] });
    expect((await storedData(api, uuid)).inventory.memory.physical_mb).toBe(8192);
  });
});

describe('on stored data', () => {
  test("run_hooks asks no BMC, and uses the hooks of the node's interface, or those given for one run", async () => {
    const { machine, uuid } = await redfishNode(api);
    await clean(api, uuid, inspect);
    const asked = machine.bmc.requests.length;
    async function propertiesAfter(args?: JsonObject) {
      await api.set(uuid, 'properties', {});
      return (await clean(api, uuid, step('inspect.run_hooks', args))).properties;
    }
    expect(await propertiesAfter({ hooks: 'memory, boot-mode' })).toEqual({
      memory_mb: 8192,
      capabilities: 'boot_mode:uefi',
    });
    expect(await propertiesAfter()).toEqual({ cpu_arch: 'x86_64', cpus: 4 });
    await api.set(uuid, 'inspect_interface', 'agent');
    expect(await propertiesAfter()).toEqual({ cpu_arch: 'x86_64', capabilities: 'boot_mode:uefi' });

    await api.set(uuid, 'properties', { root_device: { size: 8 } });
    await clean(api, uuid, step('inspect.run_hooks', { hooks: 'root-device' }));
    expect((await storedData(api, uuid)).plugin_data.local_gb).toBe(7);
    expect(machine.bmc.requests).toHaveLength(asked);
  });

  test('apply_rules asks no BMC, and runs the rules of one phase, main by default', async () => {
    const { machine, uuid } = await redfishNode(api);
    await clean(api, uuid, inspect);
    const asked = machine.bmc.requests.length;
    await ruleFor(api, uuid, [...mark('main {inventory[cpu][count]}'), ['set-plugin-data', ['seen', true]]]);
    await ruleFor(api, uuid, mark('servicing'), { phase: 'servicing' });
    const node = await clean(api, uuid, applyRules, step('inspect.apply_rules', { phase: 'servicing' }));
    expect(node.extra).toEqual({ marks: ['main 4', 'servicing'] });
    expect((await storedData(api, uuid)).plugin_data.seen).toBe(true);
    expect(machine.bmc.requests).toHaveLength(asked);
  });

  test.each([runHooks, applyRules])('$step fails, and says why, when nothing is stored', async (asked) => {
    const { uuid } = await redfishNode(api);
    await expect(clean(api, uuid, asked)).rejects.toThrow(
      /^clean failed: .*No inspection data is stored.*Inspect the node first/,
    );
  });
});

test.each([
  ['clean', inspect],
  ['service', inspect],
  ['service', applyRules],
] as const)('a failure ends in "%s failed" and leaves what was stored as it was (%j)', async (verb, asked) => {
  const { machine, uuid } = await redfishNode(api);
  await clean(api, uuid, inspect);
  if (verb === 'service') await api.drive(uuid, 'adopt');
  const stored = () => Promise.all([storedData(api, uuid), propertiesOf(uuid), portsOf(api, uuid)]);
  const before = await stored();
  machine.hardware.memoryMib *= 2;
  machine.hardware.macs.push('52:00:00:00:00:99');
  await ruleFor(api, uuid, [
    ['set-plugin-data', ['half', 'done']],
    ['set-attribute', ['/properties/half', 'done']],
    ['fail', ['not today']],
  ]);
  await expect(api.drive(uuid, verb, { [`${verb}_steps`]: [asked] })).rejects.toThrow(
    new RegExp(`^${verb} failed: .*not today`),
  );
  expect(await stored()).toEqual(before);
  expect(story(machine)).toEqual([]);
});

test('a typo is refused with the nearest name, and the host stays active', async () => {
  const { uuid } = await redfishNode(api);
  await api.drive(uuid, 'adopt');
  for (const [asked, text] of [
    [step('inspect.inspcet'), 'Did you mean "inspect.inspect"?'],
    [step('inspect.inspect', { data_handlng: 'merge' }), 'Did you mean "data_handling"?'],
    [step('inspect.inspect', { data_handling: 'marge' }), 'Did you mean "merge"?'],
    [step('inspect.inspect', { update_properties: 'perhaps' }), 'true or false'],
    [step('inspect.run_hooks', { hooks: 'memory,cpu' }), 'Did you mean "cpus"?'],
    [step('inspect.run_hooks', { hooks: ' ' }), 'names no hook'],
    [step('inspect.apply_rules', { phase: 'mian' }), 'Did you mean "main"?'],
    [step('inspect.inspect_in_band'), 'It is a clean step'],
  ] as const) {
    await expectRefusal(service(api, uuid, inspect, asked), 400, text);
  }
  expect(await api.node(uuid)).toMatchObject({ provision_state: 'active', maintenance: false, last_error: null });
});

test('a project member can run an approved runbook, but no steps of their own', async () => {
  const guarded = await serviceForTest({
    set: { auth_strategy: 'token', 'api.project_members_can_name_steps': false },
  });
  async function signedIn(...flags: string[]) {
    const { stdout } = await wrought(['token', 'create', ...flags, ...guarded.dataFlags]);
    return operate(guarded.url, { headers: { authorization: `Bearer ${stdout.trim()}` }, pollMs: 50 });
  }
  const [admin, member] = [await signedIn('--role', 'admin'), await signedIn('--role', 'member', '--project', 'blue')];
  const { uuid } = await redfishNode(admin, { owner: 'blue' });
  const name = 'CUSTOM_REFRESH_INVENTORY';
  await saveRunbook(admin, name, inOrder(inspect), { public: true });
  await admin.call('PUT', `/v1/nodes/${uuid}/traits/${name}`);
  await admin.drive(uuid, 'adopt');

  await expectRefusal(service(member, uuid, inspect), 403, 'Use a runbook');
  await expectRefusal(
    member.start(uuid, 'rebuild', { deploy_steps: [{ ...inspect, priority: 10 }] }),
    403,
    'Use a runbook',
  );
  await member.drive(uuid, 'service', { runbook: name });
  expect((await storedData(admin, uuid)).inventory.memory.physical_mb).toBe(8192);
  await expectRefusal(member.call('POST', `/wrought/v1/nodes/${uuid}/try-rules`, {}), 403, '');
});

test('the verb inspect still has its own states and times', async () => {
  const { uuid } = await redfishNode(api);
  const node = await api.drive(uuid, 'inspect');
  expect(node).toMatchObject({ inspection_finished_at: expect.any(String), properties: { memory_mb: 8192 } });
  await ruleFor(api, uuid, [['fail', ['not today']]]);
  await expect(api.drive(uuid, 'inspect')).rejects.toThrow(/^inspect failed: .*not today/);
  await expectRefusal(
    api.start(await fakeNode(api, ['manage'], { inspect_interface: 'no-inspect' }), 'inspect'),
    400,
    'inspect',
  );
});

test('run_hooks keeps the port of a NIC that the stored inspection could not read', async () => {
  const strict = await serviceForTest({ set: { 'inspector.keep_ports': 'present' } });
  const through = operate(strict.url, { pollMs: 50 });
  const { machine, uuid } = await redfishNode(through);
  const unseen = '52:54:00:aa:bb:cc';
  await through.call('POST', '/v1/ports', { node_uuid: uuid, address: unseen });
  const ports = async () => JSON.stringify(await through.call('GET', `/v1/nodes/${uuid}/ports`));
  machine.bmc.faults.intercept = (request, pass) =>
    pass(/\/Memory\b/.test(request.path) ? { ...request, path: '/redfish/v1/Broken' } : request);
  await clean(through, uuid, inspect, runHooks);
  expect(await ports()).toContain(unseen);
  machine.bmc.faults.intercept = undefined;
  await clean(through, uuid, inspect);
  expect(await ports()).not.toContain(unseen);
});
