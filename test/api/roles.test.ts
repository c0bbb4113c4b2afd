// Every route, by every role, in every scope and ownership. What is expected is written here, not read from the policy.
import { request } from 'undici';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { routes } from '../../src/api/routes.ts';
import { newToken } from '../../src/auth/tokens.ts';
import type { Json } from '../../src/base/json.ts';
import { type Role, roles } from '../../src/model/caller.ts';
import type { Store } from '../../src/store/store.ts';
import { nameOf, plantRecords, type Records, sampleFor, storeOf, urlOf } from '../support/samples.ts';
import { openService, type TestService } from '../support/service.ts';
import { webForTest } from '../support/web.ts';

/** Where the caller stands towards the records. Its project is always `ours`. */
const standings = {
  system: { owner: 'theirs', lessee: null },
  owner: { owner: 'ours', lessee: 'theirs' },
  lessee: { owner: 'theirs', lessee: 'ours' },
  stranger: { owner: 'theirs', lessee: null },
  unowned: { owner: null, lessee: null },
};
type Standing = keyof typeof standings;

// Admin, manaGer, Member, Reader, Service: those who may in system scope, as owner, as lessee, and in any other project.
type Rights = readonly [system: string, owner?: string, lessee?: string, others?: string];
const letters: Record<Role, string> = { admin: 'A', manager: 'G', member: 'M', reader: 'R', service: 'S' };
const may = ([system, owner = '', lessee = '', others = '']: Rights, role: Role, standing: Standing) =>
  ({ system, owner, lessee, stranger: others, unowned: others })[standing].includes(letters[role]);

const everyone: Rights = ['AGMRS', 'AGMRS', 'AGMRS', 'AGMRS'];
const seesNode: Rights = ['AGMRS', 'AGMRS', 'AGMR'];
const seesAllocation: Rights = ['AGMRS', 'AGMR'];
const ownersReaders: Rights = ['AGMRS', 'AGMRS'];
const operators: Rights = ['AGMS', 'AGM', 'AGM'];
const deployers: Rights = ['AGMS', 'AGMS', 'AG'];
const ownersMembers: Rights = ['AGMS', 'AGMS'];
const ownersManagers: Rights = ['AGMS', 'AGS'];

/** A line is methods and a path; `*` stands for any one word, and `[...]` is optional. Paths without a leading / are below /v1. */
const table: [Rights, string][] = [
  [
    everyone,
    `GET nodes[/detail]; GET ports[/detail]; GET portgroups[/detail]; GET allocations; GET runbooks
    GET volume; GET volume/connectors; GET volume/targets; GET chassis/*/nodes[/detail]
    GET /wrought/v1/steps; GET /wrought/v1/fleet; GET /wrought/v1/actions
    POST /wrought/v1/steps/check; GET /wrought/v1/whoami; GET /wrought/v1/events`,
  ],
  [
    seesNode,
    `GET nodes/*; GET nodes/*/states; GET nodes/*/children; GET nodes/*/traits; GET nodes/*/vifs
    GET nodes/*/bios[/*]; GET nodes/*/firmware; GET nodes/*/vmedia; GET nodes/*/management/indicators[/*]
    GET nodes/*/ports[/detail]; GET nodes/*/portgroups[/detail]; GET ports/*; GET portgroups/*[/ports][/detail]
    GET nodes/*/volume[/connectors][/targets]; GET volume/connectors/*; GET volume/targets/*
    GET /wrought/v1/nodes/*/explanation; GET /wrought/v1/nodes/*/steps`,
  ],
  [
    ownersReaders,
    `GET nodes/*/history[/*]; GET nodes/*/inventory; GET runbooks/*[/traits]
    GET /wrought/v1/nodes/*/inventories[/*]; GET /wrought/v1/nodes/*/inventory-differences; GET /wrought/v1/nodes/*/disks
    GET /wrought/v1/certificates/*; GET /wrought/v1/nodes/*/boot-trail
    GET /wrought/v1/actions/*; GET /wrought/v1/nodes/*/operations[/*/agent-logs]`,
  ],
  [
    operators,
    `PATCH nodes/*; PUT nodes/*/states/power; PUT nodes/*/states/boot_mode; PUT nodes/*/states/secure_boot
    POST,DELETE nodes/*/vmedia[/*]`,
  ],
  [
    deployers,
    `PUT nodes/*/states/provision; GET nodes[/*]/validate; PUT,DELETE nodes/*/maintenance
    POST /wrought/v1/plans; POST /wrought/v1/actions
    POST,DELETE nodes/*/vifs[/*]; PATCH volume/connectors/*; PATCH volume/targets/*`,
  ],
  [
    ownersMembers,
    `GET,PUT nodes/*/states/console; PUT nodes/*/states/raid; PUT nodes/*/management/indicators/*
    POST /wrought/v1/nodes/*/console-tickets`,
  ],
  [
    ownersManagers,
    `GET,PUT nodes/*/management/boot_device[/supported]; PUT nodes/*/management/inject_nmi
    PUT,DELETE nodes/*/traits[/*]; PATCH ports/*; PATCH portgroups/*; PUT,PATCH,DELETE runbooks/*[/traits][/*]
    PATCH /wrought/v1/runbooks/*`,
  ],
  [ownersMembers, 'POST /wrought/v1/actions/*/cancel'],
  [['AS', 'AGS'], 'POST,DELETE ports[/*]; POST,DELETE portgroups[/*]'],
  [['AGMS', 'AGS', 'AG'], 'POST,DELETE volume/connectors[/*]; POST,DELETE volume/targets[/*]'],
  [['AS', 'AS', 'AS', 'AS'], 'POST nodes'],
  [['A', 'A'], 'DELETE nodes/*'],
  [['AS', 'AS', 'AS', 'AS'], 'POST /wrought/v1/enrollments'],
  [everyone, 'GET /wrought/v1/enrollments/export; GET /wrought/v1/certificates'],
  [ownersMembers, 'POST /wrought/v1/probes; DELETE /wrought/v1/nodes/*/disks/*; DELETE /wrought/v1/nodes/*/doubt'],
  [ownersMembers, 'GET /wrought/v1/nodes/*/certification-plan; POST /wrought/v1/nodes/*/certifications'],
  [ownersMembers, 'GET /wrought/v1/nodes/*/certifications/*[/recording]'],
  [['AGMS'], 'POST /wrought/v1/nodes/*/reconcile'],
  [seesNode, 'GET /wrought/v1/nodes/*/lock'],
  [deployers, 'PUT,DELETE /wrought/v1/nodes/*/lock'],
  [['AGMRS'], 'GET /wrought/v1/webhooks[/*]'],
  [['A'], 'POST,PATCH,DELETE /wrought/v1/webhooks[/*][/test]'],
  [seesAllocation, 'GET allocations/*; GET nodes/*/allocation'],
  [['AGM', 'AGM', 'AGM', 'AGM'], 'POST allocations'],
  [['AGM', 'AGM'], 'PATCH,DELETE allocations/*; DELETE nodes/*/allocation'],
  [['AGMS', 'AGS', 'AGS', 'AGS'], 'POST runbooks; POST /wrought/v1/runbooks'],
  [
    ['AGMRS'],
    `GET chassis[/*][/detail]; GET drivers[/*][/properties][/raid/logical_disk_properties]; GET conductors[/*]
    GET /wrought/v1/hosts[/*/*]
    GET /wrought/v1/cached-images; GET shards; GET deploy_templates[/*]; GET inspection_rules[/*]`,
  ],
  [['AGM'], 'PATCH chassis/*'],
  [['AS'], 'POST /wrought/v1/hosts'],
  [
    ['A'],
    `POST,DELETE chassis[/*]; POST,PATCH,DELETE deploy_templates[/*]; POST,PATCH,DELETE inspection_rules[/*]
    POST /wrought/v1/nodes/*/try-rules; DELETE /wrought/v1/hosts/*/*
    POST events; GET,POST,PUT,PATCH,DELETE nodes/*/vendor_passthru[/methods][/*]
    GET,POST,PUT,PATCH,DELETE drivers/*/vendor_passthru[/methods][/*]`,
  ],
];

/** What they answer to a caller who has not signed in. No node here waits for an agent. */
const open: Record<string, number> = {
  'GET /': 200,
  'GET /v1': 200,
  'GET /healthz': 200,
  'GET /readyz': 200,
  'GET /wrought/v1/sign-in': 200,
  'POST /wrought/v1/sign-in/keystone': 400,
  'GET /wrought/v1/openapi.json': 200,
  'GET /wrought/v1/certificate-keys': 200,
  'GET /wrought/v1/nodes/:node/console': 400,
  'GET /v1/lookup': 404,
  'POST /v1/heartbeat/:node': 400,
  'POST /v1/heartbeat': 400,
  'POST /v1/continue_inspection': 404,
};

function rowsFor(name: string): Rights[] {
  const covers = (line: string): boolean => {
    const [methods = '', path = ''] = line.trim().split(' ');
    const pattern = path.replaceAll('[', '(').replaceAll(']', ')?').replaceAll('*', ':\\w+');
    return new RegExp(`^(${methods.replaceAll(',', '|')}) (/v1/)?${pattern}$`).test(name);
  };
  return table.filter(([, lines]) => lines.split(/[;\n]/).some(covers)).map(([rights]) => rights);
}

/** A record that the caller may not see is refused as a missing one is. */
function refusalOf(name: string, role: Role, standing: Standing): number {
  const unless = (sees: Rights, status: number) => (may(sees, role, standing) ? 403 : status);
  if (/^POST \/v1\/(ports|portgroups|volume\/\w+)$/.test(name)) return unless(seesNode, 400);
  if (/\/(:allocation|allocation$)/.test(name)) return unless(seesAllocation, 404);
  if (/^POST \/wrought\/v1\/(plans|actions|probes)$/.test(name)) return unless(seesNode, 404);
  if (/:(certificate|runbook|action)/.test(name)) return unless(ownersReaders, 404);
  return /:(node|port|connector|target)|nodes\/validate/.test(name) ? unless(seesNode, 404) : 403;
}

let service: TestService;
let store: Store;
const tokens = new Map<string, string>();

beforeAll(async () => {
  service = await openService({
    set: {
      auth_strategy: 'token',
      enabled_hardware_types: 'fake-hardware',
      'images.tenant_allowed_hosts': '127.0.0.1',
    },
  });
  store = await storeOf(service);
  for (const role of roles) {
    for (const project of [null, 'ours']) {
      const { token, hash } = newToken();
      await store.transaction((tx) => tx.tokens.insert({ hash, role, project }));
      tokens.set(`${role} ${project}`, token);
    }
  }
});
afterAll(async () => {
  await store.close();
  await service.close();
});

async function send(as: [Role, Standing] | null, method: string, path: string, body?: Json) {
  const token = as && tokens.get(`${as[0]} ${as[1] === 'system' ? null : 'ours'}`);
  const headers = { 'x-openstack-ironic-api-version': 'latest', ...(token && { 'x-auth-token': token }) };
  const answer = await request(service.url + path, { method, headers, body: JSON.stringify(body) });
  return { status: answer.statusCode, text: await answer.body.text() };
}

const callers = (Object.keys(standings) as Standing[]).flatMap((standing) =>
  roles.map((role): [Role, Standing] => [role, standing]),
);

const planted = new Map<Standing, Records>();
async function recordsFor(standing: Standing): Promise<Records> {
  if (!planted.has(standing)) planted.set(standing, await plantRecords(store, standings[standing]));
  return planted.get(standing)!;
}

/** Tries a request as every caller, and returns where the answer was not the expected one. */
async function surprises(
  name: string,
  rights: Rights,
  attempt: (caller: [Role, Standing], records: Records) => ReturnType<typeof send>,
  succeeded = (status: number) => status < 300,
): Promise<string[]> {
  const found: string[] = [];
  for (const caller of callers) {
    const [role, standing] = caller;
    const { status, text } = await attempt(caller, await recordsFor(standing));
    const expected = may(rights, role, standing) ? 'success' : refusalOf(name, role, standing);
    if ((succeeded(status) ? 'success' : status) !== expected)
      found.push(`${role} as ${standing}: expected ${expected}, got ${status} ${text.slice(0, 300)}`);
    // Records stay after a refusal, so the next success also shows that the refusal did them no harm.
    if (status < 300 && !name.startsWith('GET')) planted.delete(standing);
  }
  return found;
}

// First, while all records fit one page.
it.each<[string, keyof Records, Rights]>([
  ['nodes', 'node', seesNode],
  ['nodes/detail', 'node', seesNode],
  ['ports', 'port', seesNode],
  ['ports/detail', 'port', seesNode],
  ['portgroups', 'portgroup', seesNode],
  ['volume/connectors', 'connector', seesNode],
  ['volume/targets', 'target', seesNode],
  ['allocations', 'allocation', seesAllocation],
  ['runbooks', 'runbook', ownersReaders],
])('lists %s, and pages through them, only as far as the caller sees', async (list, kind, sees) => {
  for (const caller of callers) {
    const uuid = (await recordsFor(caller[1]))[kind];
    const listed = (await send(caller, 'GET', `/v1/${list}`)).text.includes(uuid);
    const marks = (await send(caller, 'GET', `/v1/${list}?marker=${uuid}`)).status === 200;
    expect({ caller, listed, marks }).toEqual({ caller, listed: may(sees, ...caller), marks: may(sees, ...caller) });
  }
});

it.each(routes.map((route) => [nameOf(route), route] as const))('%s', async (name, route) => {
  // Only an admin's medium may be on the service itself.
  const { url } = name.endsWith('/vmedia') ? await webForTest((_, response) => response.end()) : service;
  const attempt = (caller: [Role, Standing] | null, records: Records) => {
    const sample = sampleFor(route, records, `${url}/healthz`);
    return send(caller, route.method, urlOf(sample), sample.body);
  };
  const rows = rowsFor(name);
  expect(rows, 'Give this route exactly one line in the table').toHaveLength(name in open ? 0 : 1);
  expect((await attempt(null, await recordsFor('system'))).status).toBe(open[name] ?? 401);
  // fake-hardware has no BMC or serial port, and vendor methods only for POST. Getting as far as that 400 is success.
  const succeeded = /(vendor_passthru(\/:method)?|console-tickets|certification-plan|certifications)$/.test(name)
    ? (status: number) => status <= 400
    : undefined;
  if (rows[0]) expect(await surprises(name, rows[0], attempt, succeeded)).toEqual([]);
});

describe('fields', () => {
  const uuid = () => crypto.randomUUID();
  it.each<[string, Json | ((records: Records) => Json), Rights]>([
    ['description', 'x', operators],
    ['resource_class', 'x', operators],
    ['automated_clean', true, operators],
    ['instance_info/a', 'x', deployers],
    ['name', uuid, ownersMembers],
    ['driver_info/a', 'x', ownersMembers],
    ['properties/a', 'x', ownersMembers],
    ['instance_uuid', uuid, ownersMembers],
    ['lessee', 'x', ownersMembers],
    ['network_data', {}, ownersMembers],
    ['retired', true, ownersMembers],
    ['driver', 'fake-hardware', ownersManagers],
    ['raid_interface', 'no-raid', ownersManagers],
    ['owner', 'x', ['AGM']],
    ['conductor_group', '', ['AGM']],
    ['parent_node', (records) => records.allocated, ['AGM']],
    ['chassis_uuid', (records) => records.chassis, ['A']],
    ['shard', 'x', ['A']],
    ['disable_power_off', true, ['A']],
    ['automated_clean', false, ['A']],
  ])('PATCH %s', async (path, given, rights) => {
    const attempt = (caller: [Role, Standing], records: Records) => {
      const value = typeof given === 'function' ? given(records) : given;
      const patch = [{ op: 'add', path: `/${path}`, value: path === 'name' ? `n-${value as string}` : value }];
      return send(caller, 'PATCH', `/v1/nodes/${records.node}`, patch);
    };
    expect(await surprises('PATCH :node', rights, attempt)).toEqual([]);
  });

  it.each<[string, Json]>([
    ['owner', 'x'],
    ['public', true],
  ])("PATCH a runbook's %s", async (field, value) => {
    const attempt = (caller: [Role, Standing], { runbook }: Records) =>
      send(caller, 'PATCH', `/v1/runbooks/${runbook}`, [{ op: 'add', path: `/${field}`, value }]);
    expect(await surprises('PATCH :runbook', ['AGM'], attempt)).toEqual([]);
  });

  it('refuses a whole patch for one forbidden part', async () => {
    const { node } = await recordsFor('lessee');
    const patch = ['/extra/smuggled', '/owner'].map((path) => ({ op: 'add', path, value: 'ours' }));
    const { status, text } = await send(['admin', 'lessee'], 'PATCH', `/v1/nodes/${node}`, patch);
    expect(status).toBe(403);
    expect(text).toContain('needs the role member in system scope');
    expect(await store.nodes.get(node)).toMatchObject({ owner: 'theirs', extra: {} });
  });

  it("keeps the owner's details from a lessee, in every view", async () => {
    for (const standing of ['owner', 'lessee'] as const) {
      const { node } = await plantRecords(store, standings[standing]);
      const detail = `private-${node}`;
      const change = {
        driver_info: { detail },
        driver_internal_info: { detail },
        last_error: detail,
        resource_class: node,
      };
      await store.transaction((tx) => tx.nodes.update(node, change));
      const list = `?resource_class=${node}`;
      const fields = ['driver_info', 'driver_internal_info', 'last_error'];
      for (const view of [
        `/${node}`,
        `/${node}/states`,
        `/detail${list}`,
        ...fields.map((each) => `${list}&fields=${each}`),
      ]) {
        const { status, text } = await send(['admin', standing], 'GET', `/v1/nodes${view}`);
        expect([view, status, text.includes(detail)]).toEqual([view, 200, standing === 'owner']);
      }
    }
  });
});

describe('a project', () => {
  it('owns what it creates, and cannot create for another', async () => {
    const creations: [string, object][] = [
      ['nodes', { driver: 'fake-hardware' }],
      ['allocations', { resource_class: 'none' }],
      ['runbooks', { name: 'ours', steps: [{ interface: 'deploy', step: 'erase_devices', order: 1 }] }],
    ];
    for (const [path, body] of creations) {
      const create = (more: object) => send(['admin', 'owner'], 'POST', `/v1/${path}`, { ...body, ...more });
      expect([400, 403]).toContain((await create({ owner: 'theirs' })).status);
      expect(JSON.parse((await create({})).text)).toMatchObject({ owner: 'ours' });
    }
  });

  it.each<[Standing, string]>([
    ['owner', 'active'],
    ['lessee', 'active'],
    ['stranger', 'error'],
    ['unowned', 'error'],
  ])('as %s gets an allocation that is %s', async (standing, state) => {
    const { node } = await plantRecords(store, standings[standing]);
    await store.transaction((tx) => tx.nodes.update(node, { provision_state: 'available', resource_class: node }));
    const { uuid } = JSON.parse(
      (await send(['member', standing], 'POST', '/v1/allocations', { resource_class: node })).text,
    );
    expect(await store.allocations.get(uuid)).toMatchObject({ state });
  });

  it("cannot move its port to another's node", async () => {
    const [ours, theirs] = [await recordsFor('owner'), await recordsFor('lessee')];
    const move = [{ op: 'replace', path: '/node_uuid', value: theirs.node }];
    expect((await send(['admin', 'owner'], 'PATCH', `/v1/ports/${ours.port}`, move)).status).toBe(403);
  });

  it.each<[string, Role, object, number]>([
    ['its own', 'manager', { owner: 'ours' }, 202],
    ['its own', 'member', { owner: 'ours' }, 403],
    ['a public', 'member', { owner: null, public: true }, 202],
    ["another's", 'admin', { owner: 'theirs' }, 404],
    ["the system's", 'admin', { owner: null }, 404],
  ])('running %s runbook as %s', async (_, role, change, status) => {
    const { node, runbook } = await plantRecords(store, standings.owner);
    const steps = [{ interface: 'deploy', step: 'wait', args: {}, order: 1 }];
    await store.transaction((tx) => tx.runbooks.update(runbook, { ...change, steps }));
    const answer = await send([role, 'owner'], 'PUT', `/v1/nodes/${node}/states/provision`, {
      target: 'clean',
      runbook,
    });
    expect(answer).toMatchObject({ status });
  });
});
