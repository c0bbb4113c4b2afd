// Builds a fleet on a real Ironic, and reads everything that a service says about it.
import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { isObject } from '../../src/base/json.ts';
import { add, ask } from '../support/http.ts';
import { insertion } from '../support/ironic-2018.ts';

const failedStates = ['clean', 'deploy', 'inspect', 'adopt', 'rescue', 'unrescue'].map((each) => `${each} failed`);
const ways = {
  enroll: [],
  manageable: ['manage'],
  available: ['manage', 'provide'],
  active: ['manage', 'provide', 'active'],
  rescue: ['manage', 'provide', 'active', 'rescue'],
};

export function clientOf(url: string, version: number) {
  const headers = { 'x-openstack-ironic-api-version': `1.${version}` };
  async function call(method: string, path: string, body?: unknown) {
    let reply!: Awaited<ReturnType<typeof ask>>;
    // Ironic locks a node while it works on it.
    await expect.poll(async () => (reply = await ask(url, method, `/v1/${path}`, body, headers)).status).not.toBe(409);
    if (reply.status === 404 && method === 'GET') return null;
    expect(reply.status, `${method} ${path}: ${reply.fault}`).toBeLessThan(300);
    return reply.body;
  }
  async function drive(node: string, target: string, more = {}) {
    await call('PUT', `nodes/${node}/states/provision`, { target, ...more });
    await expect
      .poll(() => call('GET', `nodes/${node}`), { interval: 200 })
      .toMatchObject({ target_provision_state: null, reservation: null });
  }
  return { call, drive, version };
}

type Client = ReturnType<typeof clientOf>;

/** `sql` runs on its database, for what fake hardware never leaves there. */
export async function buildFleet({ call, drive, version }: Client, sql: (text: string) => unknown) {
  const chassis = await call('POST', 'chassis', { description: 'Rack 7, Süd', extra: { row: 2 } });
  const node = (name: string, fields = {}) =>
    call('POST', 'nodes', { name, driver: 'fake-hardware', resource_class: name, ...fields });
  const extras: Record<string, object> = {
    active: { configdrive: { meta_data: { hostname: 'tenant' } } },
    rescue: { rescue_password: 'let-me-in' },
  };
  for (const [state, verbs] of Object.entries(ways)) {
    await node(state, {
      chassis_uuid: chassis.uuid,
      properties: { cpus: 8, capabilities: 'boot_mode:uefi' },
      extra: { note: 'Grüße', list: [1, null] },
    });
    for (const verb of verbs) await drive(state, verb, extras[verb]);
  }
  for (const state of [...failedStates, 'error', ...(version >= 87 ? ['service failed'] : [])]) {
    const { uuid } = await node(state.replace(' ', '-'));
    await sql(`update nodes set provision_state = '${state}', last_error = 'It went wrong.' where uuid = '${uuid}'`);
  }
  await call('PATCH', 'nodes/active', [
    ...Object.entries({
      owner: 'physics',
      lessee: 'optics',
      protected: true,
      protected_reason: 'Thesis',
      description: 'In use',
    }).map(([key, value]) => add(`/${key}`, value)),
    add('/instance_uuid', randomUUID()),
  ]);
  await call('PATCH', 'nodes/manageable', [
    add('/retired', true),
    add('/retired_reason', 'Old'),
    add('/automated_clean', false),
    add('/shard', 'east'),
  ]);
  await call('PUT', 'nodes/manageable/maintenance', { reason: 'A fan rattles' });
  await call('PUT', 'nodes/available/traits', { traits: ['CUSTOM_GPU', 'CUSTOM_BIG'] });
  await call('PUT', 'nodes/manageable/states/raid', { logical_disks: [{ size_gb: 'MAX', raid_level: '1' }] });

  const ipmi = await node('ipmi', {
    driver: 'ipmi',
    driver_info: { ipmi_address: '127.0.0.1', ipmi_username: 'admin', ipmi_password: 'ipmi-secret' },
    ...(version < 83 && { inspect_interface: 'inspector' }),
  });
  const node_uuid = ipmi.uuid;
  if (version >= 83) await node('child', { parent_node: node_uuid });
  const bond = await call('POST', 'portgroups', {
    node_uuid,
    name: 'bond0',
    address: '52:54:00:00:00:10',
    mode: '802.3ad',
    properties: { miimon: 100 },
  });
  await call('POST', 'ports', {
    node_uuid,
    address: '52:54:00:00:00:01',
    portgroup_uuid: bond.uuid,
    local_link_connection: { switch_id: '0a:1b:2c:3d:4e:5f', port_id: 'Eth1/1' },
  });
  await call('POST', 'ports', {
    node_uuid,
    address: '52:54:00:00:00:02',
    pxe_enabled: false,
    physical_network: 'storage',
    extra: { slot: 2 },
  });
  await call('POST', 'volume/connectors', { node_uuid, type: 'iqn', connector_id: 'iqn.2018-02.org.example:ipmi' });
  await call('POST', 'volume/targets', {
    node_uuid,
    volume_type: 'iscsi',
    volume_id: randomUUID(),
    boot_index: 0,
    properties: { target_lun: 1 },
  });

  await call('PUT', 'nodes/available/states/power', { target: 'power off' });
  await expect
    .poll(() => call('GET', 'nodes/available'))
    .toMatchObject({ power_state: 'power off', reservation: null });
  for (const [name, state] of [
    ['available', 'active'],
    ['nothing', 'error'],
  ] as const) {
    await call('POST', 'allocations', {
      name: `for-${name}`,
      resource_class: name,
      traits: ['CUSTOM_GPU'],
      extra: { ticket: 5 },
    });
    await expect.poll(() => call('GET', `allocations/for-${name}`)).toMatchObject({ state });
  }
  const raid = { interface: 'raid', step: 'delete_configuration', args: {} };
  const settings = {
    interface: 'bios',
    step: 'apply_configuration',
    args: { settings: [{ name: 'Turbo', value: 'On' }] },
  };
  await call('POST', 'deploy_templates', {
    name: 'CUSTOM_TURBO',
    steps: [{ ...settings, priority: 150 }],
    extra: { by: 'ops' },
  });
  if (version >= 92)
    await call('POST', 'runbooks', {
      name: 'CUSTOM_RESET',
      public: true,
      steps: [
        { ...raid, order: 1 },
        { ...settings, order: 2 },
      ],
    });
  if (version >= 96) {
    const conditions = [{ op: 'eq', args: { values: ['{inventory[cpu][count]}', 8] } }];
    await call('POST', 'inspection_rules', {
      description: 'Small',
      priority: 5,
      conditions,
      actions: [{ op: 'set-attribute', args: { path: '/extra/small', value: true } }],
    });
  }

  const node_id = 3;
  const own = { node_id, created_at: '2024-02-29 12:00:00' };
  const bios = { ...own, version: '1.1' };
  for (const statement of [
    insertion('bios_settings', {
      ...bios,
      name: 'Turbo',
      value: 'On',
      attribute_type: 'Enumeration',
      allowable_values: ['On', 'Off'],
      read_only: false,
    }),
    insertion('bios_settings', {
      ...bios,
      name: 'Watts',
      value: '300',
      attribute_type: 'Integer',
      lower_bound: 100,
      upper_bound: 500,
    }),
    insertion('node_inventory', {
      ...own,
      version: '1.0',
      inventory_data: { cpu: { count: 8 }, interfaces: [], disks: [] },
      plugin_data: { macs: [] },
    }),
    ...(version >= 86
      ? [
          insertion('firmware_information', {
            ...own,
            version: '1.0',
            component: 'bmc',
            initial_version: '1.0',
            current_version: '1.2',
          }),
        ]
      : []),
    ...[1, 2, 3, 4, 5, 6, 7].map((day) =>
      insertion('node_history', {
        node_id,
        version: '1.0',
        created_at: `2024-03-0${day} 08:00:00`,
        uuid: randomUUID(),
        conductor: 'peer',
        severity: 'ERROR',
        event_type: 'monitoring',
        event: `Day ${day}: ${'long '.repeat(60)}`,
      }),
    ),
  ])
    await sql(statement);
}

/** Every answer about the fleet, by path. */
export async function answersOf({ call, version }: Client) {
  async function list(path: string, key: string) {
    const items: any[] = [];
    for (let marker = ''; ; marker = `${path.includes('?') ? '&' : '?'}marker=${items.at(-1).uuid}`) {
      const page = await call('GET', path + marker);
      items.push(...(page?.[key] ?? []));
      if (!page?.next) return items;
    }
  }
  const lists = [
    [1, `nodes/detail${version >= 83 ? '?include_children=true' : ''}`, 'nodes'],
    [1, 'ports/detail', 'ports'],
    [1, 'portgroups/detail', 'portgroups'],
    [1, 'chassis/detail', 'chassis'],
    [1, 'volume/connectors?detail=true', 'connectors'],
    [1, 'volume/targets?detail=true', 'targets'],
    [1, 'allocations', 'allocations'],
    [1, 'deploy_templates?detail=true', 'deploy_templates'],
    [92, 'runbooks?detail=true', 'runbooks'],
    [96, 'inspection_rules?detail=true', 'inspection_rules'],
  ] as const;
  const answers: Record<string, any> = {};
  const byName = (items: any[]) =>
    Object.fromEntries(items.map((item) => [item.name ?? item.uuid ?? item.component, item]));
  for (const [since, path, key] of lists) if (version >= since) answers[key] = byName(await list(path, key));
  for (const [name, { uuid }] of Object.entries<any>(answers.nodes)) {
    answers[`${name}/history`] = await list(`nodes/${uuid}/history?detail=true`, 'history');
    answers[`${name}/bios`] = byName(await list(`nodes/${uuid}/bios?detail=true`, 'bios'));
    answers[`${name}/inventory`] = await call('GET', `nodes/${uuid}/inventory`);
    if (version >= 86) answers[`${name}/firmware`] = byName(await list(`nodes/${uuid}/firmware`, 'firmware'));
  }
  return answers;
}

/** The paths at which two documents differ. Links are compared without their host, and times as times. */
export function differences(one: unknown, other: unknown, path = ''): string[] {
  const plain = (value: unknown) =>
    typeof value === 'string'
      ? value.replace(/^http:\/\/127\.0\.0\.1:\d+/, '').replace(/(:\d\d)\.000000\+/, '$1+')
      : value;
  if ((isObject(one) && isObject(other)) || (Array.isArray(one) && Array.isArray(other))) {
    const [first, second] = [one, other] as Record<string, unknown>[];
    return Object.keys({ ...first, ...second }).flatMap((key) =>
      differences(first![key], second![key], `${path}/${key}`),
    );
  }
  return plain(one) === plain(other) ? [] : [`${path}: ${JSON.stringify(one)} became ${JSON.stringify(other)}`];
}
