// Where Wrought knowingly answers otherwise than Ironic. Each `what` is a row of docs/compatibility.md.
import { peerVersion, type Request } from './requests.ts';

export type Observed = unknown;

interface Difference {
  what: string;
  /** All but the last must succeed. */
  requests: Request[];
  /** What to compare of the last answer's body; by default its status. */
  look?: (body: any) => Observed;
  ironic: Observed;
  wrought: Observed;
}

const ask = (method: string, path: string, body?: unknown, version = peerVersion): Request => ({
  version,
  method,
  path: `/v1/${path}`,
  body,
});
const [a, b, c] = ['a', 'b', 'c'].map((digit) => `${digit.repeat(8)}-0000-4000-8000-000000000000`) as [
  string,
  string,
  string,
];
const node = (more: object = {}) => ask('POST', 'nodes', { driver: 'fake-hardware', uuid: a, name: 'a', ...more });
const other = (more: object = {}) => node({ uuid: b, name: 'b', ...more });
const port = (more: object = {}) =>
  ask('POST', 'ports', { uuid: c, node_uuid: a, address: '52:54:00:00:00:01', ...more });
const group = (more: object = {}) => ask('POST', 'portgroups', { uuid: c, node_uuid: a, ...more });
const set = (record: string, path: string, value: unknown, version?: number) =>
  ask('PATCH', record, [{ op: 'add', path, value }], version);
const remove = (record: string, path: string, version?: number) =>
  ask('PATCH', record, [{ op: 'remove', path }], version);
const move = (target: string, more: object = {}) => ask('PUT', 'nodes/a/states/provision', { target, ...more });
const raw = (extra: string) => ask('POST', 'nodes', `{"driver": "fake-hardware", "extra": ${extra}}`);
const actions = [{ op: 'fail', args: ['no'] }];
const rule = (more: object = {}) => ask('POST', 'inspection_rules', { uuid: c, actions, conditions: [], ...more });
const step = { interface: 'raid', step: 'delete_configuration', args: {} };

const status = (what: string, ironic: number, wrought: number, ...requests: Request[]): Difference => ({
  what,
  requests,
  ironic,
  wrought,
});
const value = (
  what: string,
  look: Difference['look'],
  ironic: Observed,
  wrought: Observed,
  ...requests: Request[]
): Difference => ({ what, requests, look, ironic, wrought });

export const differences: Difference[] = [
  status('Truncated JSON', 500, 400, ask('POST', 'nodes', '{"driver": "fa')),
  status('A number as `description` in a patch', 500, 400, node(), set('nodes/a', '/description', 5)),
  status('`children` before 1.83', 500, 404, node(), ask('GET', 'nodes/a/children', undefined, 82)),
  status('`fields=chassis_uuid` on the list of nodes', 500, 200, node(), ask('GET', 'nodes?fields=chassis_uuid')),
  status('Moving a port to another node', 500, 200, node(), other(), port(), set(`ports/${c}`, '/node_uuid', b)),
  status('An inspection rule without `conditions`', 500, 201, rule({ conditions: undefined })),
  status(
    'Backfilling an allocation for a node that is not `active`',
    500,
    400,
    node(),
    ask('POST', 'allocations', { node: 'a' }),
  ),
  status(
    'Removing a flag such as `maintenance`',
    500,
    200,
    node({ maintenance: true }),
    remove('nodes/a', '/maintenance'),
  ),
  status(
    '`rebuild` of a node with a lessee',
    500,
    202,
    node({ lessee: 'p' }),
    move('manage'),
    move('adopt'),
    move('rebuild'),
  ),
  status('`owner` on a new node, without sign-in', 400, 201, node({ owner: 'p' })),
  status('`fields=created_at` on nodes', 400, 200, node(), ask('GET', 'nodes/a?fields=created_at')),
  status('A patch path with `~1`, a dot or a space in a key', 400, 200, node(), set('nodes/a', '/extra/a~1b', 1)),
  status('`ports` or `portgroups` under a node given by name', 404, 200, node(), ask('GET', 'nodes/a/ports')),
  status(
    'A port list with both `node` and `portgroup`',
    403,
    200,
    node(),
    group(),
    ask('GET', `ports?node=a&portgroup=${c}`),
  ),
  status('A name in the DELETE of a port', 400, 204, node(), port({ name: 'p' }), ask('DELETE', 'ports/p')),
  status(
    'A trait in a standard namespace that OpenStack does not list',
    400,
    204,
    node(),
    ask('PUT', 'nodes/a/traits/HW_NEW_THING'),
  ),
  status('Virtual media on `fake-hardware`', 400, 200, node(), ask('GET', 'nodes/a/vmedia')),
  status('`null` for a port field that is newer than the version', 406, 201, node(), {
    ...port({ physical_network: null }),
    version: 33,
  }),
  status('A boolean or a number sent as text, where Ironic wants JSON', 400, 201, rule({ priority: '5' })),
  status(
    'A patch of a volume that changes nothing, while its node is not off',
    400,
    200,
    node(),
    ask('POST', 'volume/connectors', { uuid: c, node_uuid: a, type: 'ip', connector_id: 'x' }),
    set(`volume/connectors/${c}`, '/type', 'ip'),
  ),

  status('`volume` under a node that does not exist', 200, 404, ask('GET', 'nodes/a/volume')),
  status('NUL in a text', 201, 400, raw('{"a": "\\u0000"}')),
  status('The key `__proto__`', 201, 400, raw('{"__proto__": 1}')),
  status('A number beyond 2^53', 201, 400, raw('{"a": 12345678901234567890}')),
  status(
    'A text longer than its field, such as a `shard` of 256 characters',
    201,
    400,
    node({ shard: 'x'.repeat(256) }),
  ),
  status(
    'A root device hint that is misspelt or malformed',
    201,
    400,
    node({ properties: { root_device: { sereal: 'x' } } }),
  ),
  status('A `boot_mode` other than `uefi` or `bios` on a new node', 201, 400, node({ boot_mode: 'efi' })),
  status('A node as its own `parent_node`', 200, 400, node(), set('nodes/a', '/parent_node', a)),
  status('Removing a node field that is newer than the version', 200, 406, node(), remove('nodes/a', '/owner', 49)),
  status(
    'Patching a port field that is newer than the version',
    200,
    406,
    node(),
    port(),
    set(`ports/${c}`, '/vendor', 'v', 99),
  ),
  status('A port group field that is newer than the version', 201, 406, node(), {
    ...group({ category: 'x' }),
    version: 102,
  }),
  status(
    "Patching an inspection rule's `created_at`",
    200,
    400,
    rule(),
    remove(`inspection_rules/${c}`, '/created_at'),
  ),
  status('A port group or allocation named like a UUID', 201, 400, node(), group({ name: b })),
  status('An empty `description_contains`', 200, 400, ask('GET', 'nodes?description_contains=')),
  status(
    'A misspelt clean or service step',
    202,
    400,
    node(),
    move('manage'),
    move('clean', { clean_steps: [{ interface: 'deploy', step: 'nonsense' }] }),
  ),

  value(
    '`driver_info` keys such as `redfish_passwd`',
    (body) => body.driver_info.redfish_passwd,
    'hunter22',
    '******',
    node({ driver_info: { redfish_passwd: 'hunter22' } }),
  ),
  value(
    'Filters in a `next` link',
    (body) => body.next.includes('resource_class=x'),
    false,
    true,
    node({ resource_class: 'x' }),
    ask('GET', 'nodes?resource_class=x&limit=1'),
  ),
  value(
    'A port list with both `node` and `address`',
    (body) => body.ports.length,
    1,
    0,
    node(),
    port(),
    ask('GET', 'ports?node=a&address=52:54:00:00:00:02'),
  ),
  value(
    '`%` and `_` in `description_contains`',
    (body) => body.nodes.length,
    1,
    0,
    node({ description: 'abc' }),
    ask('GET', 'nodes?description_contains=a_c'),
  ),
  value(
    'Capitals in the `shard` filter',
    (body) => body.nodes.length,
    0,
    1,
    node({ shard: 'Big' }),
    ask('GET', 'nodes?shard=Big'),
  ),
  value(
    '`phase` on the list of inspection rules',
    (body) => body.inspection_rules.length,
    1,
    0,
    rule(),
    ask('GET', 'inspection_rules?phase=servicing'),
  ),
  value(
    "A port group's `mode` and `properties` before 1.26",
    (body) => 'mode' in body,
    false,
    true,
    node(),
    group(),
    ask('GET', `portgroups/${c}`, undefined, 25),
  ),
  value(
    'Newer fields in a detailed list of port groups',
    (body) => 'category' in body.portgroups[0],
    true,
    false,
    node(),
    group(),
    ask('GET', 'portgroups/detail', undefined, 102),
  ),
  value(
    'A step `priority` or `order` sent as text',
    (body) => body.steps[0].priority,
    '5',
    5,
    ask('POST', 'deploy_templates', { name: 'CUSTOM_A', steps: [{ ...step, priority: '5' }] }),
  ),
  value(
    'A UUID in capitals',
    (body) => body.instance_uuid,
    b.toUpperCase(),
    b,
    node({ instance_uuid: b.toUpperCase() }),
  ),
  value(
    'The links of an inspection rule',
    (body) => body.links[0].href,
    `/v1/inspection/${c}`,
    `/v1/inspection_rules/${c}`,
    rule(),
  ),
  value(
    '`reservation` in the answer to a patch',
    (body) => body.reservation,
    'peer',
    null,
    node(),
    set('nodes/a', '/extra/a', 1),
  ),
  value(
    '`instance_info.image_type` after deploying a fake node',
    (body) => 'image_type' in body.instance_info,
    true,
    false,
    node({ instance_info: { image_source: 'http://127.0.0.1:1/a' } }),
    move('manage'),
    move('provide'),
    move('active'),
    ask('GET', 'nodes/a'),
  ),
  value(
    'Volume targets after undeploying a fake node',
    (body) => body.targets.length,
    1,
    0,
    node(),
    ask('POST', 'volume/targets', { node_uuid: a, volume_type: 'iscsi', volume_id: 'v', boot_index: 0 }),
    move('manage'),
    move('adopt'),
    move('deleted'),
    ask('GET', 'volume/targets'),
  ),
  value(
    'Deleting a parent node',
    (body) => body.parent_node,
    a,
    null,
    node(),
    other({ parent_node: a }),
    ask('DELETE', 'nodes/a'),
    ask('GET', 'nodes/b'),
  ),
];
