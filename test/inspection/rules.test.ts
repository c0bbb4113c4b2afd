import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { fakeNode, historyOf, stateOf } from '../support/fakes.ts';
import {
  clean,
  expectRefusal,
  portsOf,
  redfishNode,
  ruleFor,
  service,
  step,
  storedData,
} from '../support/inspection.ts';
import { serverReport } from '../support/inventories.ts';
import { deploy, imageForTest, type Operator, operate } from '../support/lab.ts';
import { folderForTest, openService, serviceForTest, type TestService } from '../support/service.ts';

const inspect = step('inspect.inspect');
let running: TestService;
let api: Operator;

beforeAll(async () => {
  running = await openService();
  api = operate(running.url, { pollMs: 50 });
});
afterAll(() => running?.close());

function rulesFile(text: string) {
  const path = join(folderForTest(), 'rules.yaml');
  writeFileSync(path, text);
  return path;
}

test('a rule is checked when it is saved and when it is changed', async () => {
  await expectRefusal(
    api.call('POST', '/v1/inspection_rules', { actions: [{ op: 'set-attribute', args: ['/a'] }] }),
    400,
    'value',
  );
  const rule = await ruleFor(api, 'no node', [['log', ['x']]]);
  const patch = [{ op: 'replace', path: '/conditions/0/op', value: 'is-emtpy' }];
  await expectRefusal(api.call('PATCH', `/v1/inspection_rules/${rule}`, patch), 400, 'Did you mean "is-empty"?');
});

test('the rules of the phases servicing and deploying follow the main ones in those operations only', async () => {
  const { uuid } = await redfishNode(api, { automated_clean: false });
  for (const phase of ['main', 'servicing', 'deploying'])
    await ruleFor(api, uuid, [['extend-attribute', ['/extra/ran', phase]]], { phase });
  await clean(api, uuid, inspect);
  await api.drive(uuid, 'provide');
  const instance = 'b1f0a1a4-6f0e-4c56-a6f3-5b0d1f3c2e11';
  await api.set(uuid, 'instance_uuid', instance);
  await deploy(api, uuid, await imageForTest(), { deploy_steps: [{ ...inspect, priority: 70 }] });
  const node = await service(api, uuid, inspect);
  expect(node.extra).toEqual({ ran: ['main', 'main', 'deploying', 'main', 'servicing'] });

  const { inventories } = await api.call<any>('GET', `/wrought/v1/nodes/${uuid}/inventories`);
  expect(inventories.map((each: any) => each.instance_uuid)).toEqual([instance, null]);
  expect(await historyOf(api, uuid)).toContainEqual(expect.stringContaining(`that instance ${instance} receives`));
});

test('a rule that asks for what another node has fails the step and changes nothing', async () => {
  await fakeNode(api, [], { name: 'taken' });
  const { uuid } = await redfishNode(api);
  await ruleFor(api, uuid, [['set-attribute', ['/name', 'taken']]]);
  await expect(clean(api, uuid, inspect)).rejects.toThrow(/^clean failed: .*name taken already exists/);
  await expectRefusal(storedData(api, uuid), 404, 'no inventory');
});

test('api-call retries, and its failure names no secret', async () => {
  const seen: string[] = [];
  const server = createServer((request, response) => {
    seen.push(`${request.url} ${String(request.headers['x-site'])}`);
    response.writeHead([503, 200][seen.length - 1] ?? 403).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/s3cret/{inventory[cpu][count]}`;
  const { uuid } = await redfishNode(api);
  await ruleFor(api, uuid, [['api-call', { url, headers: { 'x-site': 'north' }, backoff_factor: 0 }]], {
    sensitive: true,
  });
  await clean(api, uuid, inspect);
  expect(seen).toEqual(['/s3cret/4 north', '/s3cret/4 north']);
  await expect(clean(api, uuid, inspect)).rejects.toThrow(/failed at api-call to 127.0.0.1:\d+: status 403/);
  expect(running.log() + JSON.stringify(await historyOf(api, uuid))).not.toContain('s3cret');
});

describe('trying rules', () => {
  const attempt = (uuid: string, body: JsonObject) =>
    api.call<any>('POST', `/wrought/v1/nodes/${uuid}/try-rules`, body);

  test('says why each matched and what it would change, and changes nothing', async () => {
    const { uuid } = await redfishNode(api);
    await expectRefusal(attempt(uuid, {}), 404, 'Inspect it first');
    await clean(api, uuid, inspect);
    const everything = () => Promise.all([api.node(uuid), storedData(api, uuid), historyOf(api, uuid)]);
    const before = await everything();
    const atLeast = (mib: number) => ({
      conditions: [{ op: 'gt', args: ['{inventory[memory][physical_mb]}', mib] }],
      actions: [{ op: 'set-attribute', args: ['/extra/size', `over ${mib}`] }],
    });
    expect(await attempt(uuid, { rules: [atLeast(4096), atLeast(9000)] })).toMatchObject({
      rules: [
        { matched: true },
        { matched: false, conditions: [{ checks: [{ args: { values: [8192, 9000] }, holds: false }] }] },
      ],
      changes: { node: [{ path: '/extra/size', before: null, after: 'over 4096' }] },
      error: null,
    });
    expect(
      await attempt(uuid, { rules: [{ actions: [{ op: 'set-attribute', args: ['/driver', 'redfsh'] }] }] }),
    ).toMatchObject({
      changes: null,
      error: expect.stringContaining('redfsh'),
    });
    expect(await everything()).toEqual(before);
  });

  test("shows neither a node's secrets nor a sensitive rule's values", async () => {
    const { machine, uuid } = await redfishNode(api);
    await clean(api, uuid, inspect);
    const saved = await ruleFor(api, uuid, [['set-attribute', ['/extra/code', 's3cret']]], { sensitive: true });
    const copy = { actions: [{ op: 'set-attribute', args: ['/extra/copy', '{node.driver_info}'] }] };
    const answers = [await attempt(uuid, { rules: [saved] }), await attempt(uuid, { rules: [copy] })];
    expect(answers[0].changes.node).toEqual([{ path: '/extra/code', before: null, after: '******' }]);
    expect(answers[1].changes.node[0].after.redfish_username).toBe('admin');
    expect(JSON.stringify(answers)).not.toMatch(new RegExp(`s3cret|${machine.bmc.account.password}`));
  });
});

test.each([
  ['inspector.hooks', () => '$default_hooks,memroy', 'Did you mean "memory"?'],
  [
    'inspection_rules.built_in_rules',
    () => rulesFile('- actions: [{op: lgo, args: [x]}]'),
    'Rule 1: Invalid actions[0] (lgo)',
  ],
  ['auto_discovery.enabled', () => true, 'needs auto_discovery.driver'],
])('a mistake in %s stops the service from starting', async (name, value, text) => {
  await expect(serviceForTest({ set: { [name]: value() } })).rejects.toThrow(text);
});

test('an agent that sends no version gets its token from the lookup after its inventory', async () => {
  const uuid = await fakeNode(api, ['manage'], { inspect_interface: 'agent' });
  await api.call('POST', '/v1/ports', { node_uuid: uuid, address: '52:54:00:21:00:01' });
  await api.start(uuid, 'inspect');
  await expect.poll(() => stateOf(api, uuid)).toBe('inspect wait');
  const sent = await fetch(`${running.machinesUrl}/v1/continue_inspection`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(serverReport('52:54:00:21:00')),
  });
  expect(await sent.json()).toEqual({ uuid });
  const { config } = await operate(running.machinesUrl).call<any>('GET', '/v1/lookup?addresses=52:54:00:21:00:01');
  expect(config.agent_token).toMatch(/^[\w-]{40,}$/);
});

describe('discovery', () => {
  const announce = (to: TestService, prefix: string, inventory: JsonObject = {}) => {
    const report = serverReport(prefix);
    return operate(to.machinesUrl).call<any>('POST', '/v1/continue_inspection', {
      ...report,
      inventory: { ...report.inventory, ...inventory },
    });
  };

  test('is off by default', () => expectRefusal(announce(running, '52:54:00:20:00'), 404, 'No node is waiting'));

  test('enrolls an unknown machine once, and built-in rules make it a real node', async () => {
    const discovering = await serviceForTest({
      set: {
        'auto_discovery.enabled': true,
        'auto_discovery.driver': 'fake-hardware',
        'auto_discovery.max_nodes': 2,
        'inspector.add_ports': 'active',
        'inspection_rules.built_in_rules': rulesFile(`
- description: Dell servers speak Redfish
  priority: -5
  conditions:
    - {op: is-true, args: ['{plugin_data[auto_discovered]}']}
    - {op: contains, args: {value: '{inventory[system_vendor][manufacturer]}', regex: '(?i)dell'}}
  actions:
    - {op: set-attribute, args: [/driver, redfish]}
    - {op: set-attribute, args: [/driver_info/redfish_address, 'https://{inventory[bmc_address]}']}
`),
      },
    });
    const admin = operate(discovering.url);
    const first = () => announce(discovering, '52:54:00:20:01', { bmc_address: '127.0.0.9' });
    const answers = await Promise.allSettled([first(), first(), first()]);
    const [answer, ...others] = answers.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
    expect(others).toEqual([]);
    expect(answer.config.agent_token).toBe('******');
    await expect
      .poll(() => admin.node(answer.node.uuid))
      .toMatchObject({
        provision_state: 'enroll',
        driver: 'redfish',
        power_interface: 'redfish',
        deploy_interface: 'direct',
        driver_info: { redfish_address: 'https://127.0.0.9' },
        properties: { cpu_arch: 'x86_64' },
      });
    expect((await portsOf(admin, answer.node.uuid)).map((port) => port.address)).toEqual([
      '52:54:00:20:01:01',
      '52:54:00:20:01:02',
    ]);

    // Known by its BMC; then with no NIC; then one too many.
    await expectRefusal(announce(discovering, '52:54:00:20:02', { bmc_address: '127.0.0.9' }), 404, '');
    await expectRefusal(announce(discovering, '52:54:00:20:02', { interfaces: [] }), 404, '');
    await announce(discovering, '52:54:00:20:02');
    await expectRefusal(announce(discovering, '52:54:00:20:03'), 404, '');
    expect((await admin.call<any>('GET', '/v1/nodes')).nodes).toHaveLength(2);
  });
});
