import { describe, expect, test } from 'vitest';
import { nodeWith, serverReport } from '../../../test/support/inventories.ts';
import type { Json, JsonObject } from '../../base/json.ts';
import type { Node } from '../../model/node.ts';
import type { Port } from '../../model/resources.ts';
import { defaultSettings, type Settings } from '../../model/settings/index.ts';
import { newPort } from '../kit/draft.ts';
import { editedFields } from '../kit/values.ts';
import { processFindings } from '../process.ts';
import { readAgentReport } from '../report.ts';
import { checkRule, readRule } from './check.ts';

const port = { ...newPort('52:54:00:10:00:01', true), uuid: 'a3c0e0f4-8f0b-4a53-8f5e-2f0e6d1c9b77' } as Port;

async function apply(
  rules: JsonObject[],
  given: { node?: Partial<Node>; settings?: Partial<Settings>; more?: JsonObject; phases?: string[] } = {},
) {
  const node = nodeWith(given.node);
  const changes = await processFindings({
    node,
    ports: [port],
    settings: { ...defaultSettings, ...given.settings },
    findings: readAgentReport({ ...serverReport(), ...given.more }),
    rules: {
      all: rules.map((rule, index) => readRule(rule, `rule-${index}`, { builtIn: false })),
      phases: given.phases ?? ['main'],
    },
  });
  return { ...changes, node: editedFields(node, changes.node) };
}

const log = { op: 'log', args: ['matched'] };
const holds = async (condition: JsonObject) =>
  (await apply([{ conditions: [condition], actions: [log] }])).rules[0]?.matched;
const runAction = (...actions: [string, Json][]) => apply([{ actions: actions.map(([op, args]) => ({ op, args })) }]);
const note = (value: Json, path = '/extra/seen') => ({ op: 'set-attribute', args: [path, value] });
const count = '{inventory[cpu][count]}';
const maker = '{inventory[system_vendor][manufacturer]}';

describe('conditions', () => {
  test.each<[string, Json, boolean]>([
    ['eq', [count, 16], true],
    ['eq', [count, '16'], true],
    ['eq', { values: [count, 16, 17] }, false],
    ['eq', [['{node.driver}', 'redfish'], true], true],
    ['eq', ['{node.maintenance}', 'False'], true],
    ['eq', ['{inventory[nothing]}', 'x'], false],
    ['gt', [count, 9], true],
    ['gt', [count, '9'], true],
    ['gt', { values: [count, 9], force_strings: true }, false],
    ['lt', [1, count, 17], true],
    ['lt', ['{inventory[nothing]}', 17], false],
    ['is-true', ['Yes'], true],
    ['is-true', [count], true],
    ['is-true', ['{plugin_data[auto_discovered]}'], false],
    ['is-false', ['no'], true],
    ['is-false', ['maybe'], false],
    ['is-none', ['{inventory[bmc_address]}'], true],
    ['is-none', [''], false],
    ['is-empty', ['{node.properties}'], true],
    ['is-empty', ['{inventory[nothing][at_all]}'], true],
    ['is-empty', ['{inventory[disks]}'], false],
    ['in-net', ['{inventory[interfaces][0][ipv4_address]}', '192.0.2.0/24'], true],
    ['in-net', { address: '2001:db8::1', subnet: '192.0.2.0/24' }, false],
    ['in-net', ['{inventory[bmc_address]}', '0.0.0.0/0'], false],
    ['contains', [maker, '(?i)dell'], true],
    ['contains', { value: maker, regex: 'dell' }, false],
    ['contains', ['{inventory[nothing]}', 'nothing'], false],
    ['contains', ['{inventory[cpu][flags]}', "'vmx'"], true],
    ['matches', [maker, 'Dell'], false],
    ['matches', [maker, 'Dell|HPE'], false],
    ['matches', [maker, '\\A(?P<name>De)l{2} (?!HP).{,4}\\Z'], true],
    ['one-of', [count, [8, 16]], true],
    ['one-of', { value: 'vmx', values: '{inventory[cpu][flags]}' }, true],
    ['one-of', { value: 'x' }, false],
  ])('%s %j is %s', async (op, args, expected) => {
    expect(await holds({ op, args })).toBe(expected);
    expect(await holds({ op: `!${op}`, args })).toBe(!expected);
  });

  test.each([
    [undefined, [8, 16], true],
    ['any', [8, 32], false],
    ['all', [16, 8], false],
    ['all', [16, count], true],
    ['first', [8, 16], true],
    ['last', [16, 8], false],
  ])('multiple=%s over %j is %s', async (multiple, loop, expected) => {
    expect(await holds({ op: 'eq', args: [count, '{item}'], loop, multiple })).toBe(expected);
  });

  test('the report shows what was compared, and stops at the first that fails', async () => {
    const conditions = [
      { op: 'eq', args: [count, '{inventory[cpus]}'] },
      { op: 'is-true', args: [true] },
    ];
    expect((await apply([{ conditions, actions: [log] }])).rules[0]?.conditions).toEqual([
      {
        op: 'eq',
        holds: false,
        checks: [{ args: { values: [16, null] }, holds: false, missing: ['{inventory[cpus]}'] }],
      },
    ]);
  });

  test('a regular expression that backtracks for ever is stopped', async () => {
    await expect(holds({ op: 'matches', args: [`${'a'.repeat(60)}!`, '(a+)+'] })).rejects.toThrow(
      'Inspection rule rule-0 failed at conditions[0] (matches): Its regular expressions took more than 200 ms',
    );
  });
});

describe('actions', () => {
  test('a loop pays only for the fields that it names', async () => {
    const more = { bulk: Array.from({ length: 20_000 }, (_, n) => ({ n })) };
    const reading = { op: 'log', args: ['{plugin_data[bulk][7][n]}'], loop: Array(1000).fill(0) };
    const { logs } = await apply([{ actions: Array(20).fill(reading) }], { more });
    expect(logs).toEqual(Array(20_000).fill({ level: 'info', message: '7' }));
  });

  const looping = (op: string, args: Json) => Array(30).fill({ op, args, loop: Array(1000).fill(0) });
  test.each<[string, JsonObject[], string]>([
    ['turns', Array(4).fill({ actions: looping('remove-trait', ['A']) }), 'more than 100000 turns'],
    ['a large field', [{ actions: Array(100).fill({ op: 'log', args: ['{plugin_data[big]}'] }) }], 'more than 32 MiB'],
    ['a long list', [{ actions: looping('extend-plugin-data', ['big', 1, true]) }], 'more than 32 MiB'],
    ['padding', [{ actions: looping('log', ['{item:>999}{item:>999}']) }], 'more than 1 MiB'],
  ])('all rules share one budget: %s', async (_, rules, message) => {
    await expect(apply(rules, { more: { big: Array(9000).fill('x'.repeat(90)) } })).rejects.toThrow(message);
  });

  test('attributes', async () => {
    const { node } = await runAction(
      ['set-attribute', ['/name', 'dell-{inventory[system_vendor][serial_number]}']],
      ['set-attribute', { path: 'extra.a.b', value: { cpus: count, padded: '{inventory[cpu][count]:04d}' } }],
      ['set-attribute', ['/maintenance', 'true']],
      ['extend-attribute', ['/extra/list', 1]],
      ['extend-attribute', ['/extra/list', 1]],
      ['extend-attribute', ['/extra/list', 1, true]],
      ['set-attribute', ['/extra/gone', 1]],
      ['del-attribute', ['/extra/gone']],
      ['del-attribute', ['/extra/never/there']],
    );
    expect(node).toEqual({
      name: 'dell-ABC123',
      maintenance: true,
      extra: { a: { b: { cpus: '16', padded: '0016' } }, list: [1, 1] },
    });
  });

  test('capabilities and traits', async () => {
    const { node } = await runAction(
      ['set-capability', ['cpus', 1]],
      ['set-capability', ['cpus', count]],
      ['set-capability', ['old', true]],
      ['unset-capability', ['old']],
      ['add-trait', ['CUSTOM_A']],
      ['add-trait', ['CUSTOM_B']],
      ['add-trait', ['CUSTOM_B']],
      ['remove-trait', ['CUSTOM_A']],
    );
    expect(node).toEqual({ properties: { capabilities: 'cpus:16' }, traits: ['CUSTOM_B'] });
  });

  test('plugin data', async () => {
    const { plugin_data } = await runAction(
      ['set-plugin-data', ['site.rack', 4]],
      ['extend-plugin-data', { path: '/site/tags', value: 'gpu', unique: true }],
      ['unset-plugin-data', ['pci_devices']],
    );
    expect(plugin_data.site).toEqual({ rack: 4, tags: ['gpu'] });
    expect(plugin_data).not.toHaveProperty('pci_devices');
  });

  test('ports, by MAC address or UUID', async () => {
    const { changedPorts } = await runAction(
      ['set-port-attribute', ['{inventory[boot][pxe_interface]}', '/physical_network', 'front']],
      ['extend-port-attribute', [port.uuid, '/extra/tags', 'boot']],
      ['del-port-attribute', [port.uuid, '/pxe_enabled']],
    );
    expect(changedPorts).toEqual([
      { uuid: port.uuid, change: { physical_network: 'front', pxe_enabled: false, extra: { tags: ['boot'] } } },
    ]);
  });

  test('log and api-call are returned, not done', async () => {
    const result = await runAction(
      ['log', ['{node.name} is here', 'WARNING']],
      ['api-call', { url: 'http://127.0.0.1:1/{node.name}', retries: 0 }],
    );
    expect(result.logs).toEqual([{ level: 'warn', message: 'web1 is here' }]);
    expect(result.calls).toMatchObject([{ url: 'http://127.0.0.1:1/web1', retries: 0, timeoutSeconds: 5 }]);
  });

  test('a loop fills in its items', async () => {
    const loop = [
      { path: '/extra/a', value: maker },
      { path: '/extra/b', value: 'b' },
    ];
    const actions = [{ op: 'set-attribute', args: ['{item[path]}', '{item[value]}'], loop }];
    expect((await apply([{ actions }])).node.extra).toEqual({ a: 'Dell Inc.', b: 'b' });
  });

  test('one whose field is missing is skipped with a warning', async () => {
    const result = await runAction(['set-attribute', ['/driver_info/ipmi_address', '{inventory[bmc]}']]);
    expect(result.node).toEqual({});
    expect(result.warnings).toEqual([
      'Rule rule-0 skipped set-attribute, because this machine has no value for {inventory[bmc]}.',
    ]);
  });

  test.each<[string, Json, string]>([
    ['fail', ['{node.name} has too few disks'], 'Inspection rule rule-0 rejects this machine: web1 has too few disks'],
    ['set-attribute', ['/provision_state', 'active'], 'A rule cannot change the field "provision_state"'],
    ['set-attribute', ['/propertys/a', 1], 'Did you mean "properties"?'],
    ['set-attribute', ['/extra', 'text'], 'The field "extra" must be an object'],
    ['set-attribute', ['/name', maker], 'The field "name" must be'],
    ['set-attribute', ['/name/part', 1], '/name is not an object'],
    ['set-attribute', ['/extra/__proto__/a', 1], '"path" must be a path'],
    ['extend-attribute', ['/name', 'x'], 'not a list'],
    ['set-port-attribute', ['52:54:00:00:00:99', '/extra/a', 1], 'not the MAC address or UUID of a port'],
    ['api-call', ['file:///etc/hostname'], '"url" must be an http:// or https:// address'],
  ])('%s %j fails', async (op, args, message) => await expect(runAction([op, args])).rejects.toThrow(message));

  test('a rule that copies its data into itself is stopped', async () => {
    const actions = [{ op: 'extend-plugin-data', args: ['copies', '{plugin_data}'], loop: [...Array(100).keys()] }];
    await expect(apply([{ actions }])).rejects.toThrow('more than 1 MiB');
  });
});

describe('text stays text', () => {
  test("a machine's own braces are not filled in, in a loop either", async () => {
    const actions = [{ ...note('{item}'), loop: ['{plugin_data[label]}'] }];
    expect((await apply([{ actions }], { more: { label: '{node.uuid}' } })).node.extra).toEqual({
      seen: '{node.uuid}',
    });
  });

  test.each([
    ['{"a": {"b": 1}}', '{"a": {"b": 1}}'],
    ['{{{node.name}}}', '{web1}'],
  ])('%s gives %s', async (template, seen) =>
    expect((await apply([{ actions: [note(template)] }])).node.extra).toEqual({ seen }),
  );

  test('no field reaches a prototype', async () => {
    expect(await holds({ op: 'is-none', args: ['{node.constructor}'] })).toBe(true);
  });
});

describe('order, phases and scope', () => {
  const mark = (value: string, more: JsonObject) => ({
    actions: [{ op: 'extend-attribute', args: ['/extra/order', value] }],
    ...more,
  });

  test('phase after phase, the highest priority first, and later rules see what earlier ones did', async () => {
    const rules = [
      mark('service', { phase: 'servicing', priority: 99 }),
      mark('deploy', { phase: 'deploying' }),
      mark('low', { priority: 1, conditions: [{ op: 'eq', args: ['{node.extra[order][0]}', 'high'] }] }),
      mark('high', { priority: 2 }),
    ];
    expect((await apply(rules, { phases: ['main', 'servicing'] })).node.extra).toEqual({
      order: ['high', 'low', 'service'],
    });
  });

  test('a rule with a scope is for the nodes of that scope', async () => {
    const rules = [mark('edge', { scope: 'edge' }), mark('core', { scope: 'core' }), mark('any', {})];
    expect((await apply(rules, { node: { properties: { inspection_scope: 'edge' } } })).node.extra).toEqual({
      order: ['edge', 'any'],
    });
  });
});

describe('secrets', () => {
  const password = '{node.driver_info[redfish_password]}';
  const node = { driver_info: { redfish_password: 'hunter22' } };

  test.each([
    ['always', true, '******'],
    ['sensitive', false, '******'],
    ['sensitive', true, 'hunter22'],
    ['never', false, 'hunter22'],
  ] as const)('mask_secrets=%s, sensitive=%s', async (masking, sensitive, seen) => {
    const rule = {
      sensitive,
      conditions: [{ op: '!is-empty', args: [password] }],
      actions: [note(password), { op: 'log', args: [password] }],
    };
    const result = await apply([rule], { node, settings: { 'inspection_rules.mask_secrets': masking } });
    expect(result.node.extra).toEqual({ seen });
    expect(JSON.stringify([result.logs, result.rules])).not.toContain('hunter22');
  });
});

test.each<[JsonObject, string]>([
  [{ actions: [] }, '"actions" must be a list of 1 to 100'],
  [{ actions: [{ op: 'set-atribute', args: [] }] }, 'Did you mean "set-attribute"?'],
  [
    { actions: [{ op: 'set-attribute', args: ['/a'] }] },
    'actions[0] (set-attribute): It is missing required argument(s): value',
  ],
  [{ actions: [{ op: 'fail', args: ['a', 'b'] }] }, 'at most 1 arguments'],
  [{ actions: [{ op: 'log', args: { mesg: 'a' } }] }, 'Did you mean "msg"?'],
  [{ actions: [{ op: 'log', args: 'a' }] }, '"args" must be a list or an object'],
  [{ actions: [{ op: 'log', args: ['a', 'loud'] }] }, '"level" must be one of'],
  [{ actions: [{ ...log, loop: Array(1001).fill(0) }] }, 'at most 1000 items'],
  [{ actions: [{ op: 'log', args: ['x'.repeat(70_000)] }] }, 'at most 65536 bytes'],
  [{ conditions: [{ op: '!!eq', args: [1, 1] }] }, 'no such operator'],
  [{ conditions: [{ op: 'eq', args: [] }] }, 'missing required argument(s): values'],
  [{ conditions: [{ op: 'eq', args: { values: 4 } }] }, '"values" must be a list'],
  [{ conditions: [{ op: 'eq', args: [1, 1], multiple: 'most' }] }, '"multiple" must be one of'],
  [{ conditions: [{ op: 'matches', args: ['a', '(a'] }] }, 'The regular expression is invalid'],
  [{ conditions: [{ op: 'in-net', args: ['a', '10.0.0.0/99'] }] }, '"subnet" must be a network'],
  [{ phase: 'service' }, 'Did you mean "servicing"?'],
  [{ priority: 10_000 }, 'between 0 and 9999'],
])('a rule is refused when it is saved: %#', (rule, message) => {
  expect(() => checkRule({ actions: [log], ...rule })).toThrow(
    expect.objectContaining({ kind: 'invalid', message: expect.stringContaining(message) }),
  );
});
