// Makes up requests from a seed. A request has at most one deliberate fault (a bad value, a missing record, or a
// version that is too old), because which of two faults is reported first is no part of the API.
import fc from 'fast-check';

export interface Request {
  version: number;
  method: string;
  path: string;
  body?: unknown;
}

export const peerVersion = 111;
export const collections = [
  'allocations',
  'volume/targets',
  'volume/connectors',
  'ports',
  'portgroups',
  'nodes',
  'chassis',
  'deploy_templates',
  'runbooks',
  'inspection_rules',
] as const;
export type Collection = (typeof collections)[number];

/** The records that exist now, as the answers so far have shown them. */
export type World = Record<Collection, Map<string, any>>;

export function createDice(seed: number) {
  const rolls = fc.sample(fc.noBias(fc.nat(2 ** 30)), { seed, numRuns: 100_000 });
  let used = 0;
  const below = (limit: number) => rolls[used++ % rolls.length]! % limit;
  const hex = (digits: number) => Array.from({ length: digits }, () => below(16).toString(16)).join('');
  const pick = <T>(choices: readonly T[]) => choices[below(choices.length)]!;
  return {
    below,
    pick,
    chance: (percent: number) => below(100) < percent,
    some: <T>(choices: readonly T[], most: number) => [
      ...new Set(Array.from({ length: 1 + below(most) }, () => pick(choices))),
    ],
    uuid: () => `${hex(8)}-${hex(4)}-4${hex(3)}-a${hex(3)}-${hex(12)}`,
    mac: () => `52:54:00:0A:0${hex(1)}:0${below(4)}`,
  };
}
export type Dice = ReturnType<typeof createDice>;

interface Context {
  dice: Dice;
  /** An existing record's UUID. */
  one(collection: Collection): string;
  world: World;
}

/** For each field: values that are good, and values that are bad. */
type Values = Record<string, [good: unknown[], bad: unknown[]]>;

const flags: Values[string] = [
  [true, false, 'True', 'off'],
  ['maybe', 7, []],
];
const objects: Values[string] = [
  [{}, { a: 1 }, { a: { b: [1, 'é', null] }, 'c-d': 1.5 }],
  ['text', 5, []],
];
const texts = (longest: number): Values[string] => [
  ['one', 'two', 'Zwölf ☃', 'x'.repeat(longest)],
  [5, {}, 'x'.repeat(longest + 1)],
];
export const traits = ['CUSTOM_A', 'CUSTOM_B', 'CUSTOM_C', 'HW_CPU_X86_AVX', 'STORAGE_DISK_SSD'];
const names = (prefix: string): Values[string] => [
  [...'abcdef'].map((each) => prefix + each).concat(`${prefix}_Z~`),
  ['a b', 'a/b', 7],
];
const link = { switch_id: 'AA:bb:cc:00:11:22', port_id: 'p1' };
const step = (more: object) => ({ interface: 'raid', step: 'delete_configuration', args: {}, ...more });
const secretStep = { interface: 'bios', step: 'apply_configuration', args: { password: 'hunter22' } };
const action = { op: 'set-attribute', args: ['/extra/a', 1] };
const networkData = {
  links: [{ id: 'l', type: 'phy', ethernet_mac_address: '52:54:00:00:00:01' }],
  networks: [{ id: 'n', type: 'ipv4', link: 'l', network_id: 'x', ip_address: '192.0.2.4', netmask: '255.255.255.0' }],
  services: [],
};

interface Shape {
  required: string[];
  values: Values;
  /** Set only by a patch, or only at creation. */
  patchOnly?: string[];
  createOnly?: string[];
  shown: string[];
  sortKeys: string[];
  filters: Record<string, unknown[]>;
}

function shapeOf(collection: Collection, { dice, one }: Context): Shape {
  const node = (): Values[string] => [[one('nodes')], ['nonsense', dice.uuid(), 5]];
  const mac = (): Values[string] => [[dice.mac()], ['52:54:00', '52-54-00-00-00-01', 5]];
  const shapes: Record<Collection, () => Shape> = {
    nodes: () => ({
      required: ['driver'],
      patchOnly: ['owner', 'protected', 'retired'],
      values: {
        driver: [['fake-hardware'], ['nonsense', 5]],
        name: [names('n')[0], ['a b', 'detail', dice.uuid(), 7]],
        description: texts(4096),
        resource_class: texts(80),
        extra: objects,
        properties: objects,
        instance_info: [
          [{}, { image_source: 'http://127.0.0.1/a', display_name: 'vm' }, { admin_password: 'hunter22' }],
          ['text'],
        ],
        driver_info: [[{}, { ipmi_password: 'hunter22', ipmi_address: '192.0.2.1' }], [[]]],
        instance_uuid: [[dice.uuid()], ['nonsense']],
        instance_name: [['vm1', 'vm2'], ['']],
        chassis_uuid: [[one('chassis')], [dice.uuid(), 'nonsense']],
        conductor_group: [[''], ['elsewhere', 'a b']],
        shard: [['s1', 's2'], [5]],
        owner: [['p1', 'p2'], [5]],
        lessee: [['p1', 'p2'], [5]],
        maintenance: flags,
        automated_clean: flags,
        protected: flags,
        retired: flags,
        network_data: [[networkData], [{ links: 1 }, { ...networkData, links: [{ id: 'l', type: 'bond' }] }]],
        console_interface: [['fake', 'no-console'], ['nonsense']],
        raid_interface: [['fake', 'no-raid'], ['nonsense']],
        network_interface: [['noop'], ['neutron']],
      },
      shown: [
        'provision_state',
        'power_state',
        'traits',
        'fault',
        'health',
        'boot_mode',
        'parent_node',
        'allocation_uuid',
      ],
      sortKeys: ['provision_state', 'maintenance', 'resource_class', 'shard'],
      filters: {
        maintenance: [true, 'False'],
        associated: [true, false],
        provision_state: ['enroll', 'available', 'manageable', 'active'],
        driver: ['fake-hardware', 'ipmi'],
        resource_class: ['one', 'two'],
        owner: ['p1'],
        lessee: ['p2'],
        project: ['p1'],
        shard: ['s1', 's1,s2'],
        sharded: [true, false],
        retired: [true, false],
        fault: ['power failure'],
        conductor_group: ['', 'other'],
        description_contains: ['n', 'öl'],
        chassis_uuid: [one('chassis')],
        instance_name: ['vm1', 'vm'],
      },
    }),
    ports: () => ({
      required: ['address', 'node_uuid'],
      values: {
        address: mac(),
        node_uuid: node(),
        extra: objects,
        pxe_enabled: flags,
        physical_network: [
          ['net1', 'net2'],
          ['', 5, 'x'.repeat(65)],
        ],
        local_link_connection: [
          [{}, link, { ...link, switch_info: 'i' }, { port_id: 'p', hostname: 'h' }],
          [{ port_id: 'p' }, { ...link, switch_id: 'nonsense' }, { ...link, more: 1 }],
        ],
      },
      shown: ['internal_info', 'portgroup_uuid', 'is_smartnic', 'name', 'description', 'vendor', 'category'],
      sortKeys: ['address', 'pxe_enabled'],
      filters: {
        node: [one('nodes')],
        node_uuid: [one('nodes')],
        address: [dice.mac()],
        shard: ['s1'],
        portgroup: [one('portgroups')],
      },
    }),
    portgroups: () => ({
      required: ['node_uuid'],
      values: {
        node_uuid: node(),
        name: names('g'),
        address: mac(),
        mode: [['802.3ad', '4'], [5]],
        properties: objects,
        extra: objects,
        standalone_ports_supported: flags,
      },
      shown: ['internal_info', 'ports', 'dynamic_portgroup'],
      sortKeys: ['address', 'name', 'mode'],
      filters: { node: [one('nodes')], address: [dice.mac()], shard: ['s1'] },
    }),
    chassis: () => ({
      required: [],
      values: { description: texts(255), extra: objects },
      shown: ['nodes'],
      sortKeys: [],
      filters: {},
    }),
    'volume/connectors': () => ({
      required: ['node_uuid', 'type', 'connector_id'],
      values: { node_uuid: node(), type: [['iqn', 'ip'], [5]], connector_id: [[...'abcde'], [5]], extra: objects },
      shown: [],
      sortKeys: ['type', 'connector_id'],
      filters: { node: [one('nodes')] },
    }),
    'volume/targets': () => ({
      required: ['node_uuid', 'volume_type', 'volume_id', 'boot_index'],
      values: {
        node_uuid: node(),
        volume_type: [['iscsi'], [5]],
        volume_id: [['v1', 'v2'], [5]],
        boot_index: [
          [0, 1, 2],
          [1.5, 'first'],
        ],
        properties: [[{ auth_password: 'hunter22', target_lun: 1 }], ['text']],
        extra: objects,
      },
      shown: [],
      sortKeys: ['boot_index', 'volume_id'],
      filters: { node: [one('nodes')] },
    }),
    allocations: () => ({
      required: ['resource_class', 'candidate_nodes'],
      createOnly: ['resource_class', 'candidate_nodes', 'traits'],
      values: {
        resource_class: [
          ['one', 'two'],
          [5, 'x'.repeat(81)],
        ],
        // One candidate, because the choice among several is free.
        candidate_nodes: [[[one('nodes')]], [[dice.uuid()], 'text']],
        traits: [[[], ['CUSTOM_A']], [['lower']]],
        name: names('a'),
        extra: objects,
      },
      shown: ['state', 'node_uuid'],
      sortKeys: ['name', 'state'],
      filters: { state: ['active', 'error'], resource_class: ['one'], node: [one('nodes')] },
    }),
    deploy_templates: () => ({
      required: ['name', 'steps'],
      values: {
        name: [traits, ['lower', 'CUSTOM_', 5]],
        steps: [
          [[step({ priority: 10 })], [step({ priority: '0' }), { ...secretStep, priority: 5 }]],
          [
            [],
            [step({})],
            [step({ priority: -1 })],
            [step({ priority: 1 }), step({ priority: 2 })],
            [step({ priority: 1, interface: 'x' })],
          ],
        ],
        extra: objects,
      },
      shown: [],
      sortKeys: ['name'],
      filters: {},
    }),
    runbooks: () => ({
      required: ['name', 'steps'],
      values: {
        name: [traits, ['lower', 5]],
        steps: [
          [[step({ order: 1 })], [step({ order: 0 }), { ...secretStep, order: 5 }]],
          [[], [step({})], [step({ order: 1 }), step({ order: 2 })]],
        ],
        extra: objects,
      },
      shown: ['public', 'disable_ramdisk'],
      sortKeys: ['name'],
      filters: {},
    }),
    inspection_rules: () => ({
      required: ['actions', 'conditions'],
      values: {
        actions: [
          [[action], [action, { op: 'fail', args: ['no'] }]],
          [[], [{ op: 'nonsense', args: [] }], 'text'],
        ],
        conditions: [[[], [{ op: 'eq', args: { values: [1, 1] } }]], [[{ op: 'nonsense', args: [] }]]],
        description: texts(255),
        priority: [
          [0, 50],
          [-1, 'high'],
        ],
        sensitive: [[true], ['maybe']],
      },
      shown: ['phase'],
      sortKeys: ['priority'],
      filters: {},
    }),
  };
  return shapes[collection]();
}

type Draft = Omit<Request, 'version'>;
type Fault = 'value' | 'missing' | null;

function create(collection: Collection, context: Context, fault: Fault): Draft {
  const { dice } = context;
  const { required, values, patchOnly = [] } = shapeOf(collection, context);
  const settable = Object.keys(values).filter((name) => !patchOnly.includes(name));
  const given = [...required, ...dice.some(settable, 3)];
  const body: Record<string, unknown> = Object.fromEntries(given.map((name) => [name, dice.pick(values[name]![0])]));
  if (fault === 'value') {
    const name = dice.pick(given);
    if (dice.chance(15)) body.nonsense = 1;
    else body[name] = dice.pick(values[name]![1]);
  }
  return { method: 'POST', path: `/v1/${collection}`, body: { ...body, uuid: dice.uuid() } };
}

function patch(collection: Collection, context: Context, fault: Fault): unknown[] {
  const { dice } = context;
  const { values, createOnly = [], required } = shapeOf(collection, context);
  const name = dice.pick(Object.keys(values).filter((each) => !createOnly.includes(each)));
  const path = `/${name}`;
  if (fault === 'value') {
    const set = { op: 'add', path, value: dice.pick(values[name]![1]) };
    return [
      dice.pick([
        set,
        set,
        set,
        { op: 'move', path },
        { op: 'add', path: '/nonsense', value: 1 },
        { op: 'remove', path: '/created_at' },
      ]),
    ];
  }
  if (name === 'extra' && dice.chance(60)) {
    return dice.some(['a', 'a/b', 'a/b/0', 'a/b/-', 'k'], 2).map((key) => {
      const op = dice.pick(['add', 'add', 'replace', 'remove']);
      return { op, path: `/extra/${key}`, ...(op !== 'remove' && { value: dice.pick([1, 'v', { b: [] }]) }) };
    });
  }
  // Ironic leaves a removed flag null, or fails.
  const removable =
    values[name] !== flags && !required.includes(name) && !['conductor_group', 'sensitive', 'priority'].includes(name);
  if (removable && dice.chance(25)) return [{ op: 'remove', path }];
  return [{ op: dice.pick(['add', 'replace']), path, value: dice.pick(values[name]![0]) }];
}

function listQuery(collection: Collection, context: Context, fault: Fault): string {
  const { dice, one } = context;
  const { values, shown, sortKeys, filters } = shapeOf(collection, context);
  const fields = dice.some([...Object.keys(values), ...shown], 3);
  const filter = dice.pick([undefined, ...Object.keys(filters)]);
  const parts = {
    value: () => [['limit=0', 'limit=many', 'sort_dir=up', 'sort_key=nonsense', 'sort_key=extra', 'nonsense=1']],
    missing: () => [[`marker=${dice.uuid()}`]],
    none: () => [
      ['', `fields=uuid,${fields.join(',')}`, ...(collection === 'allocations' ? [] : ['detail=true'])],
      filter && filter !== 'address'
        ? [`${filter}=${encodeURIComponent(String(dice.pick(filters[filter]!)))}`]
        : [
            '',
            'limit=2',
            `limit=2&marker=${one(collection)}`,
            `sort_key=${dice.pick([...sortKeys, 'uuid'])}&sort_dir=${dice.pick(['asc', 'desc'])}`,
          ],
      filter === 'address' ? [`address=${dice.pick(filters.address!)}`] : [''],
    ],
  }[fault ?? 'none']();
  const chosen = parts.map((choices) => dice.pick(choices));
  return (filter === 'address' && !fault ? [chosen[0], chosen[2]] : chosen).filter(Boolean).join('&');
}

function underNode({ dice, one }: Context, node: string, fault: Fault): Draft {
  const choose = <T>(good: T[], bad: T[]) => dice.pick(fault === 'value' ? bad : good);
  const at = (method: string, path: string, body?: unknown) => () => ({
    method,
    path: `/v1/nodes/${node}/${path}`,
    body,
  });
  const disk = { raid_level: '1', size_gb: 'MAX' };
  const target = choose(
    [
      'manage',
      'manage',
      'provide',
      'provide',
      'active',
      'active',
      'deleted',
      'deploy',
      'undeploy',
      'rebuild',
      'inspect',
      'adopt',
      'unrescue',
    ],
    ['nonsense', 'clean', 'rescue'],
  );
  const provision = at('PUT', 'states/provision', { target });
  const power = at('PUT', 'states/power', {
    target: choose(['power on', 'power off', 'power off', 'soft power off'], ['nonsense', 5 as unknown]),
  });
  const reads = [
    'states',
    'states/console',
    'traits',
    'vifs',
    'ports',
    'ports/detail',
    'portgroups',
    'volume',
    'volume/targets',
    'volume/connectors',
    'bios',
    'firmware',
    'children',
    'allocation',
    'inventory',
    'management/boot_device',
    'management/boot_device/supported',
    'management/indicators',
    'validate',
  ];
  return dice.pick([
    ...[provision, provision, provision, provision, provision, power, power],
    ...dice.some(reads, 6).map((path) => at('GET', path)),
    at('PUT', 'maintenance', { reason: choose<unknown>(['a fan', null], [5]) }),
    at('DELETE', 'maintenance'),
    at('DELETE', 'maintenance'),
    at('PUT', 'traits', { traits: choose<unknown>([dice.some(traits, 3), []], [['lower'], 'text']) }),
    at('PUT', `traits/${choose(traits, ['lower'])}`),
    at('DELETE', `traits/${dice.pick(traits)}`),
    at(
      'PUT',
      'states/raid',
      choose<unknown>(
        [{ logical_disks: [disk] }],
        [{ logical_disks: [] }, { logical_disks: [{ ...disk, raid_level: 1 }] }],
      ),
    ),
    at('PUT', 'states/console', { enabled: choose<unknown>([true, 'false'], ['maybe']) }),
    at('PUT', 'management/boot_device', { boot_device: choose(['pxe'], ['nonsense']) }),
    at('POST', 'vifs', choose<unknown>([{ id: 'vif1' }], [{}, { id: 'a b' }])),
    at('DELETE', 'vifs/vif1'),
    at('DELETE', 'allocation'),
    at('POST', `vendor_passthru?method=${choose(['third_method_sync', 'second_method'], ['nonsense'])}`, {
      bar: 'meow',
    }),
    () => ({
      method: 'GET',
      path: dice.pick([`/v1/chassis/${one('chassis')}/nodes`, '/v1/shards', '/v1', '/v1/volume']),
    }),
  ])();
}

export function nextRequest(dice: Dice, world: World): Request {
  const one = (collection: Collection) => dice.pick([...world[collection].keys()]) ?? dice.uuid();
  const context = { dice, one, world };
  const lacking = (['chassis', 'nodes', 'portgroups'] as const).find((each) => world[each].size === 0);
  const collection = lacking ?? (dice.chance(55) ? 'nodes' : dice.pick(collections));
  const fault: Fault = lacking ? null : dice.chance(15) ? 'value' : dice.chance(5) ? 'missing' : null;
  const record = fault === 'missing' ? dice.uuid() : one(collection);
  const path = `/v1/${collection}/${record}`;
  const size = world[collection].size;
  const read = () => ({ method: 'GET', path });
  const list = () => ({ method: 'GET', path: `/v1/${collection}?${listQuery(collection, context, fault)}` });
  const change = () => ({ method: 'PATCH', path, body: patch(collection, context, fault) });
  const add = () => create(collection, context, fault);
  const remove = () => ({ method: 'DELETE', path });
  const under = Array.from({ length: collection === 'nodes' ? 9 : 0 }, () => () => underNode(context, record, fault));
  const draft =
    size === 0
      ? add()
      : dice.pick([size < 5 ? add : remove, add, read, list, list, change, change, change, ...under])();
  // Of any version, of one of the last few, or of the newest that both have.
  const version =
    fault || lacking
      ? peerVersion
      : dice.pick([1 + dice.below(peerVersion), 80 + dice.below(peerVersion - 79), peerVersion]);
  return { version, ...draft };
}
