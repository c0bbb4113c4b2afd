// What the made-up requests may say about each kind of record.
import type { Dice } from './dice.ts';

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

export interface Context {
  dice: Dice;
  /** An existing record's UUID. */
  one: (collection: Collection) => string;
  world: World;
  version: number;
}

/** For each field: values that are good, and values that are bad. */
type Values = Record<string, [good: unknown[], bad: unknown[]]>;

export const flags: Values[string] = [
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
  ['a', 'b', 'c', 'd', 'e', 'f'].map((each) => prefix + each).concat(`${prefix}_Z~`),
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
  filters: Record<string, (string | boolean)[]>;
}

export function shapeOf(collection: Collection, { dice, one, world }: Context): Shape {
  const free = [...world.nodes.values()].filter((each) => each.provision_state === 'available');
  const node = (): Values[string] => [[one('nodes')], ['nonsense', dice.uuid(), 5]];
  const mac = (): Values[string] => [[dice.mac()], ['52:54:00', '52-54-00-00-00-01', 5]];
  const shapes: Record<Collection, () => Shape> = {
    nodes: () => ({
      required: ['driver'],
      createOnly: ['driver'],
      patchOnly: ['owner', 'protected', 'retired'],
      values: {
        driver: [['fake-hardware'], ['nonsense', 5]],
        name: [names('n')[0], ['a b', 'detail', dice.uuid(), 7]],
        description: [texts(4096)[0], ['x'.repeat(4097)]],
        resource_class: [
          ['one', 'one', 'two'],
          [5, 'x'.repeat(81)],
        ],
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
      values: { node_uuid: node(), type: [['iqn', 'ip'], [5]], connector_id: [[dice.uuid()], [5]], extra: objects },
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
          ['one', 'one', 'two'],
          [5, 'x'.repeat(81)],
        ],
        // One candidate, because the choice among several is free.
        candidate_nodes: [[[dice.pick(free)?.uuid ?? one('nodes')]], [[dice.uuid()], 'text']],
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
          [[step({ priority: 10 })], [step({ priority: 0 }), { ...secretStep, priority: 5 }]],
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
