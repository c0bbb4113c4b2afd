// Makes up requests from a seed. A request has at most one deliberate fault (a bad value, a missing record, or a
// version that is too old), because which of two faults is reported first is no part of the API. The requests stay
// clear of the known differences, which have a table of their own.
import type { Dice } from './dice.ts';
import { type Collection, type Context, collections, flags, shapeOf, traits, type World } from './shapes.ts';

export interface Request {
  version: number;
  method: string;
  path: string;
  body?: unknown;
}

export const peerVersion = 111;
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
  const { dice, version } = context;
  const { values, createOnly = [], required } = shapeOf(collection, context);
  const name = dice.pick(Object.keys(values).filter((each) => ![...createOnly, 'node_uuid'].includes(each)));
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
        { op: 'remove', path: '/links' },
      ]),
    ];
  }
  if (name === 'extra' && dice.chance(60)) {
    return dice.some(['a', 'a/b', 'a/b/0', 'a/b/-', 'k'], 2).map((key) => {
      const op = dice.pick(['add', 'add', 'replace', 'remove']);
      return { op, path: `/extra/${key}`, ...(op !== 'remove' && { value: dice.pick([1, 'v', { b: [] }]) }) };
    });
  }
  const removable =
    values[name] !== flags && !required.includes(name) && !['conductor_group', 'sensitive', 'priority'].includes(name);
  if (removable && version === peerVersion && dice.chance(40)) return [{ op: 'remove', path }];
  return [{ op: dice.pick(['add', 'replace']), path, value: dice.pick(values[name]![0]) }];
}

function listQuery(collection: Collection, context: Context, fault: Fault): string {
  const { dice, one, version } = context;
  const { values, shown, sortKeys, filters } = shapeOf(collection, context);
  const fields = dice
    .some([...Object.keys(values), ...shown], 3)
    .filter((name) => !/^(chassis|allocation)_uuid$/.test(name));
  const filter = dice.pick([undefined, ...Object.keys(filters)]);
  const detailed =
    collection === 'portgroups' ? version === peerVersion : collection !== 'allocations' && (!filter || version >= 43);
  const parts = {
    value: () => [['limit=0', 'limit=many', 'sort_dir=up', 'sort_key=nonsense', 'sort_key=extra', 'nonsense=1']],
    missing: () => [[`marker=${dice.uuid()}`]],
    none: () => [
      ['', `fields=${['uuid', ...fields].join(',')}`, ...(detailed ? ['detail=true'] : [])],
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

/** Mostly a verb that moves the node on, or few would ever get far. */
const onwards: Record<string, string[]> = {
  enroll: ['manage'],
  manageable: ['provide', 'provide', 'inspect', 'adopt'],
  available: ['active', 'deploy', 'manage'],
  active: ['deleted', 'undeploy'],
};

function underNode({ dice, one, world, version }: Context, node: string, fault: Fault): Draft {
  const choose = <T>(good: T[], bad: T[]) => dice.pick(fault === 'value' ? bad : good);
  const at = (method: string, path: string, body?: unknown) => () => ({
    method,
    path: `/v1/nodes/${node}/${path}`,
    body,
  });
  const hasRaid = world.nodes.get(node)?.raid_interface !== 'no-raid';
  const disk = { raid_level: '1', size_gb: 'MAX' };
  const fitting = dice.chance(80) && onwards[world.nodes.get(node)?.provision_state];
  const target = choose(fitting || Object.values(onwards).flat(), ['nonsense', 'clean', 'rescue']);
  const keepsTargets =
    /delete|undeploy/.test(target) && [...world['volume/targets'].values()].some((each) => each.node_uuid === node);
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
    fault ? 'states' : 'volume',
    'volume/targets',
    'volume/connectors',
    'bios',
    'firmware',
    version < 83 ? 'states' : 'children',
    'allocation',
    'inventory',
    'management/boot_device',
    'management/boot_device/supported',
    'management/indicators',
    'validate',
  ];
  return dice.pick([
    ...Array.from({ length: keepsTargets ? 0 : 7 }, () => provision),
    power,
    power,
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
        hasRaid
          ? [{ logical_disks: [] }, { logical_disks: [{ ...disk, raid_level: 1 }] }]
          : [{ logical_disks: [disk] }],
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
  const lacking = (['chassis', 'nodes', 'portgroups'] as const).find((each) => world[each].size === 0);
  const collection = lacking ?? (dice.chance(55) ? 'nodes' : dice.pick(collections));
  const fault: Fault = lacking ? null : dice.chance(15) ? 'value' : dice.chance(5) ? 'missing' : null;
  // Any version, one of the last few, or the newest that both have.
  const versions = [1 + dice.below(peerVersion), 80 + dice.below(peerVersion - 79), peerVersion];
  const version = fault || lacking ? peerVersion : dice.pick(versions);
  const context = { dice, one, world, version };
  const record = fault === 'missing' ? dice.uuid() : one(collection);
  const path = `/v1/${collection}/${record}`;
  const size = world[collection].size;
  const read = () => ({ method: 'GET', path });
  const list = () => ({ method: 'GET', path: `/v1/${collection}?${listQuery(collection, context, fault)}` });
  const change = () => {
    const body = patch(collection, context, fault);
    // Ironic refuses an edit of a volume by the node's power, even one that changes nothing.
    const mark =
      collection.startsWith('volume') && !fault ? [{ op: 'add', path: '/extra', value: { mark: dice.uuid() } }] : [];
    return { method: 'PATCH', path, body: [...body, ...mark] };
  };
  const add = () => create(collection, context, fault);
  const remove = () => ({ method: 'DELETE', path });
  const under = Array.from({ length: collection === 'nodes' ? 9 : 0 }, () => () => underNode(context, record, fault));
  const draft =
    size === 0
      ? add()
      : dice.pick([size < 5 ? add : remove, add, read, list, list, change, change, change, ...under])();
  return { version, ...draft };
}
