// Enrolling from files, the export, and the probe. Only a lab's BMC is ever contacted.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createClient } from '../src/client/index.ts';
import { exportFormats } from '../src/model/enrollment.ts';
import { withStore } from '../src/server/open.ts';
import { apiForSuite } from './support/api.ts';
import { onBothDatabases } from './support/databases.ts';
import { labForTest, machineForTest } from './support/lab.ts';
import { folderForTest, serviceForTest, wrought } from './support/service.ts';

const api = apiForSuite();
const client = () => createClient({ url: api.service().url });
const enroll = (text: string, more = {}) => client().enroll({ file: Buffer.from(text), ...more });
const node = (name: string) => api.ok('GET', `/v1/nodes/${name}`);
const macsOf = async (name: string) =>
  (await api.ok('GET', `/v1/nodes/${name}/ports`)).ports.map(({ address }: { address: string }) => address);
const command = (args: string[], input?: string) =>
  wrought([...args, '--url', api.service().url], { input, accept: [0, 1, 2] });
const hex = (number: number) => number.toString(16).padStart(2, '0');

const rack = () => [
  ['Name', 'BMC IP', 'User', 'Password', 'MAC', 'Rack'],
  ...Array.from({ length: 50 }, (_, n) => [
    `r-${n} `,
    `127.0.1.${n + 1}`,
    'root',
    'hunter2',
    `52-54-00-AA-00-${hex(n)}`,
    'r12',
  ]),
];
const csv = (rows: string[][]) => rows.map((cells) => cells.join(',')).join('\n');

onBothDatabases((newDatabase) => {
  test('fifty rows: every mistake at once, all or nothing, and then only what differs', async () => {
    const service = await serviceForTest({ database: await newDatabase() });
    const own = createClient({ url: service.url });
    const run = (rows: string[][], more = {}) => own.enroll({ file: Buffer.from(csv(rows)), ...more });
    const wrong = rack();
    wrong[3]![4] = '52-54-00-AA-00';
    wrong[10]![0] = 'r-1';
    wrong[20]![1] = 'https://root:hunter2@127.0.1.20';
    wrong[30]![4] = wrong[29]![4]!;
    wrong[40]![0] = 'r 39';
    wrong[50]![1] = wrong[49]![1]!;
    const refused = await run(wrong, { cells: true });
    expect(refused.mistakes.map(({ row, column }) => `${row} ${column}`)).toEqual([
      '4 MAC',
      '11 Name',
      '21 BMC IP',
      '31 MAC',
      '41 Name',
      '51 BMC IP',
    ]);
    expect(JSON.stringify(refused) + service.log()).not.toContain('hunter2');
    expect((await run(rack(), { dry_run: true })).rows.filter(({ action }) => action === 'create')).toHaveLength(50);
    expect((await own.records.list('nodes')).length + (await own.records.list('ports')).length).toBe(0);

    const [first, second] = await Promise.all([run(rack()), run(rack())]);
    const actions = [first, second].map(({ rows }) => [...new Set(rows.map(({ action }) => action))].join());
    expect(actions.sort()).toEqual(['create', 'unchanged']);
    expect(await own.nodes.get('r-10')).toMatchObject({
      driver: 'redfish',
      driver_info: { redfish_address: 'https://127.0.1.11', redfish_username: 'root', redfish_password: '******' },
      extra: { rack: 'r12' },
      updated_at: null,
    });

    const edited = rack();
    edited[1]![3] = 'other';
    edited[2]![4] += ' 5254.00bb.0001';
    edited[3]!.fill('', 1);
    const { rows } = await run(edited);
    expect(rows.filter(({ action }) => action !== 'unchanged')).toMatchObject([
      { name: 'r-0', changes: ['driver_info.redfish_password'] },
      { name: 'r-1', changes: ['mac'], new_macs: ['52:54:00:bb:00:01'] },
    ]);

    // A clash that only the database can see leaves nothing behind either.
    const shared = crypto.randomUUID();
    const clash = await run([
      ['name', 'driver', 'instance_uuid'],
      ['x', 'fake', shared],
      ['y', 'fake', shared],
    ]);
    expect(clash).toMatchObject({ applied: false, mistakes: [{ row: 3, column: 'instance_uuid' }] });
    expect(await own.records.list('nodes')).toHaveLength(50);
  });
});

test('columns become the fields that people mean', async () => {
  const { mistakes } = await enroll(
    'name;bmc;driver;username;password;properties.cpus;properties.root_device.serial;Boot Mode;traits;verify_ca;parent_node\n' +
      'f-dpu;127.0.2.1;IPMI;root;"a;b";4;0012;Legacy;custom_a, CUSTOM_B;;f-dell\n' +
      'f-dell;idrac-virtualmedia://127.0.2.2/redfish/v1/Systems/1;;root;x;1.6E+01;;;;FALSE;n/a\n',
  );
  expect(mistakes).toEqual([]);
  const dell = await node('f-dell');
  expect(dell).toMatchObject({
    driver: 'idrac',
    properties: { cpus: 16 },
    boot_interface: 'idrac-redfish-virtual-media',
    driver_info: { redfish_system_id: '/redfish/v1/Systems/1', redfish_verify_ca: false },
  });
  expect(await node('f-dpu')).toMatchObject({
    driver_info: { ipmi_address: '127.0.2.1', ipmi_username: 'root' },
    properties: { cpus: 4, root_device: { serial: '0012' }, capabilities: 'boot_mode:bios' },
    traits: ['CUSTOM_A', 'CUSTOM_B'],
    parent_node: dell.uuid,
  });
  await enroll('name,bmc\nf-dpu,https://127.0.2.1');
  expect(await node('f-dpu')).toMatchObject({ driver: 'redfish', power_interface: 'redfish' });
});

test.each([
  ['name,driver\nm,hunter2', 2, 'driver', /Use one of: fake-hardware/],
  ['name,bmc,driver\nm,ipmi://127.0.3.1,pxe_ipmitool', 2, 'driver', /replacement is the hardware type ipmi/],
  ['name,bmc,driver\nm,ipmi://127.0.3.1,agent_ipmitool', 2, 'driver', /replacement is the hardware type ipmi/],
  ['name,mac\nm,52:54:00:cc:00:01', 2, null, /no BMC address/],
  ['name,bmc,driver\nm,https://127.0.3.1,ipmi', 2, 'bmc', /is for redfish/],
  ['name,bmc,password\nm,ipmi://127.0.3.1,hunter2hunter2hunter2', 2, 'password', /at most 20 bytes/],
  ['name,driver,mac\nm,fake,5.25400E+11', 2, 'mac', /Format the column as text/],
  ['name,driver,mac\nm,fake,hunter2', 2, 'mac', /not a MAC/],
  ['name,driver,pasword\nm,fake,hunter2', 1, 'pasword', /Did you mean "password"/],
  ['name,driver,password\nm,fake,#REF!', 2, 'password', /formula/],
  ['name,driver,boot_interface\nm,fake,floppy', 2, 'boot_interface', /floppy/],
  ['name,driver,properties.memory_mb\nm,fake,64 GB', 2, 'properties.memory_mb', /whole number/],
  ['name,driver,properties.root_device.sise\nm,fake,1', 2, 'properties.root_device.sise', /sise/],
  ['name,driver,conductor_group\nm,fake,far', 2, 'conductor_group', /No conductor/],
  ['name,driver\n', null, null, /no node/],
  [
    '- name: m\n  driver: fake\n  ports:\n    - {address: "52:54:00:cc:00:01", pxe: true}',
    3,
    'ports',
    /no field "pxe"/,
  ],
  ['[{"name": "m", "driver": "fake",\n"extra": {"__proto__": {"a": 1}}}]', 2, 'extra', /reserved/],
])('refuses %j', async (text, row, column, message) => {
  const { mistakes } = await enroll(text);
  expect(mistakes).toMatchObject([{ row, column, message: expect.stringMatching(message) }]);
  expect(JSON.stringify(mistakes)).not.toContain('hunter2');
  expect((await api.call('GET', '/v1/nodes/m')).status).toBe(404);
});

test("a row can't take another node's BMC or MAC, but can name a node that has no name", async () => {
  await enroll('bmc,mac\n127.0.4.1,52:54:00:dd:00:01');
  expect((await enroll('name,bmc\nt-1,127.0.4.1')).rows).toMatchObject([{ action: 'update', changes: ['name'] }]);
  const { mistakes } = await enroll('name,bmc,mac\nt-2,127.0.4.1,52:54:00:dd:00:01');
  expect(mistakes.map(({ message }) => message)).toEqual([
    expect.stringMatching(/belongs to node t-1/),
    expect.stringMatching(/BMC of node t-1/),
  ]);
  const blades = await enroll('name,bmc\nt-3,127.0.4.2/redfish/v1/Systems/1\nt-4,127.0.4.2/redfish/v1/Systems/2');
  expect(blades.applied).toBe(true);
});

test('a node with a tenant is not pointed at another BMC', async () => {
  await api.node({ name: 'tenant' }, 'active');
  const { mistakes } = await enroll('name,driver,bmc\ntenant,redfish,127.0.4.9');
  expect(mistakes[0]?.message).toMatch(/has a tenant/);
});

test("a declared host's node is left to its declaration", async () => {
  const { uuid } = await api.ok('POST', '/v1/nodes', { name: 'declared', driver: 'fake-hardware' });
  const host = { namespace: 'default', name: 'declared', node_uuid: uuid };
  await withStore({ dataDir: api.service().dataDir }, (store) => store.transaction((tx) => tx.hosts.insert(host)));
  expect((await enroll('name,rack\ndeclared,r1')).mistakes[0]?.message).toMatch(/default\/declared.*wrought apply/);
});

test('the file of `baremetal create`, twice', async () => {
  const port = (last: number) => ({ address: `52:54:00:ee:00:0${last}` });
  const file = JSON.stringify({
    chassis: [
      { description: 'Row 4', nodes: [{ name: 'c-1', driver: 'ipmi', ports: [{ ...port(1), pxe_enabled: false }] }] },
    ],
    nodes: [
      {
        name: 'c-2',
        driver: 'fake-hardware',
        traits: ['CUSTOM_A'],
        portgroups: [{ mode: '802.3ad', ports: [port(2), port(3)] }],
      },
    ],
  });
  expect(await enroll(file)).toMatchObject({
    applied: true,
    warnings: [{ message: expect.stringMatching(/ipmi_address/) }],
  });
  expect((await enroll(file)).rows.map(({ action }) => action)).toEqual(['unchanged', 'unchanged']);
  expect((await api.ok('GET', '/v1/chassis')).chassis).toMatchObject([{ uuid: (await node('c-1')).chassis_uuid }]);
  expect((await api.ok('GET', '/v1/nodes/c-1/ports/detail')).ports).toMatchObject([{ pxe_enabled: false }]);
  const { portgroups } = await api.ok('GET', '/v1/nodes/c-2/portgroups');
  expect((await api.ok('GET', `/v1/portgroups/${portgroups[0].uuid}/ports`)).ports).toHaveLength(2);
});

test('an export holds no secret, runs no formula, and reads back in, here and elsewhere', async () => {
  const extra = {
    sum: '=1+1',
    dash: '-x',
    quoted: "'@a",
    semi: 'a;=b',
    RackId: '007',
    n: 7,
    'a.b': ' x ',
    _x000D_: 'a\r\nb',
    no: 'no',
  };
  const driver_info = { redfish_address: 'https://127.0.5.1', redfish_username: 'root', redfish_verify_ca: false };
  const made = await api.ok('POST', '/v1/nodes', {
    name: '-e-1',
    driver: 'redfish',
    description: '+1, "two"\nlines',
    resource_class: 'none',
    driver_info: { ...driver_info, redfish_password: 'hunter2', deploy_iso: 'http://u:hunter2@127.0.5.1/a' },
    properties: { cpus: 8, root_device: { size: 4 }, capabilities: 'boot_mode:uefi' },
    raid_interface: 'agent',
    automated_clean: false,
    extra,
  });
  await api.ok('POST', '/v1/ports', { node_uuid: made.uuid, address: '52:54:00:12:34:56', physical_network: 'a' });
  await api.ok('POST', '/v1/nodes', {
    name: 'e-2',
    driver: 'ipmi',
    driver_info: { ipmi_address: '::1', ipmi_port: 6230 },
    parent_node: made.uuid,
  });
  const elsewhere = createClient({ url: (await serviceForTest()).url });
  const { description, properties, resource_class } = made;
  for (const format of exportFormats) {
    const file = await client().exportNodes(format, { nodes: ['-e-1', 'e-2'] });
    const text = Buffer.from(file).toString();
    expect(text).not.toContain('hunter2');
    if (format.endsWith('sv')) expect(text).not.toMatch(/(^|[,\t])"?[=+@-]/m);
    expect(await client().enroll({ file }), format).toMatchObject({
      mistakes: [],
      rows: [{ action: 'unchanged' }, { action: 'unchanged' }],
    });
    expect((await elsewhere.enroll({ file })).mistakes).toEqual([]);
    const copy = await elsewhere.nodes.get('-e-1');
    expect(copy, format).toMatchObject({
      description,
      properties,
      resource_class,
      raid_interface: 'agent',
      automated_clean: false,
    });
    expect([copy.extra, copy.driver_info], format).toEqual([extra, driver_info]);
    expect(await elsewhere.records.list('ports/detail')).toMatchObject([
      { address: '52:54:00:12:34:56', physical_network: 'a' },
    ]);
    for (const name of ['e-2', '-e-1']) await elsewhere.request('DELETE', `/v1/nodes/${name}`);
  }
});

describe('the commands', () => {
  test('name file, row and column, and exit with 2', async () => {
    const path = join(folderForTest(), 'rack.csv');
    writeFileSync(path, 'name,driver,MAC\nk-1,fake,52:54:00:ff:00\n');
    const { status, stderr } = await command(['enroll', path]);
    expect([status, stderr.split('\n')[0]]).toEqual([
      2,
      expect.stringContaining(`${path}, row 2, column "MAC": "52:54:00:ff:00" is not`),
    ]);
    expect(await command(['export', '-o', path])).toMatchObject({ status: 2, stderr: expect.stringMatching(/exists/) });
    expect(readFileSync(path, 'utf8')).toContain('k-1');
  });

  test('--manage finds system and MACs from an address, and says which BMC refused', async () => {
    const { machines } = await labForTest({ machines: 2, tls: true });
    const [good, bad] = machines.map(({ bmc }) => bmc);
    const sheet = (password: string) =>
      `name,bmc,username,password\ng-1,${new URL(good!.url).host},admin,${good!.account.password}\ng-2,${bad!.url},admin,${password}`;
    const untrusted = await command(['enroll', '-', '--manage'], sheet('wrong'));
    expect(untrusted).toMatchObject({ status: 1, stderr: expect.stringContaining('--pin-certificates') });
    const half = await command(['enroll', '-', '--manage', '--pin-certificates'], sheet('wrong'));
    expect(half).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/g-1 .*manageable[^]*g-2 .*refused the sign-in of "admin"/),
    });
    expect((await command(['enroll', '-', '--manage'], sheet(bad!.account.password))).status).toBe(0);
    for (const [index, name] of ['g-1', 'g-2'].entries()) {
      expect(await node(name)).toMatchObject({
        provision_state: 'manageable',
        driver_info: { redfish_system_id: good!.systemPath },
      });
      expect(await macsOf(name)).toEqual(machines[index]!.hardware.macs);
    }
    const again = await enroll(sheet(bad!.account.password), { manage: true });
    expect(again.rows).toMatchObject([
      { action: 'unchanged', error: null },
      { action: 'unchanged', error: null },
    ]);
  });

  test("a lab's own description is a file of nodes", async () => {
    const { journal, node: fields, hardware } = await machineForTest();
    expect((await command(['enroll', join(dirname(journal), '../lab.json')])).stdout).toMatch(/1 created/);
    expect(await macsOf(fields.name)).toEqual(hardware.macs);
    expect(await command(['probe', fields.name])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(hardware.macs[0]!),
    });
  });
});

describe('a probe', () => {
  const results = ({ checks }: { checks: { result: string }[] }) => checks.map(({ result }) => result[0]).join('');

  test('stops at the stage that fails, and leaves no session behind', async () => {
    const lab = await labForTest({ tls: true });
    const { bmc, hardware } = lab.machines[0]!;
    const fields = { bmc: bmc.url, ...bmc.account };
    const untrusted = await client().probe(fields);
    expect(results(untrusted)).toBe('ppfsss');
    const trusting = { ...fields, driver_info: { redfish_fingerprint: untrusted.fingerprint } };
    expect(await client().probe(trusting)).toMatchObject({
      ok: true,
      macs: hardware.macs,
      system: { path: bmc.systemPath, power_state: 'power off' },
    });
    const refused = await client().probe({ ...trusting, password: 'hunter2' });
    expect(results(refused)).toBe('pppfss');
    expect(JSON.stringify(refused)).not.toContain('hunter2');
    expect(results(await client().probe({ ...trusting, bmc: `${bmc.url}/redfish/v1/Systems/9` }))).toBe('ppppfs');
    expect(results(await client().probe({ ...trusting, driver_info: { redfish_fingerprint: 'x' } }))).toBe('fsssss');
    expect(bmc.requests.filter((line) => !line.startsWith('GET') && !line.includes('/Sessions'))).toEqual([]);
    expect(bmc.requests.filter((line) => line.startsWith('DELETE'))).toHaveLength(bmc.sessions.opened);
    bmc.faults.condition = 'dead';
    expect(results(await client().probe(trusting))).toBe('pfssss');
  });

  test("signs in anew, where validate and the node's open session say that all is well", async () => {
    const { bmc, node: fields } = await machineForTest();
    await client().enroll({ rows: [fields], manage: true });
    await api.reaches(`/v1/nodes/${fields.name}`, { provision_state: 'manageable' });
    bmc.account.password = 'changed';
    expect((await api.ok('GET', `/v1/nodes/${fields.name}/validate`)).power.result).toBe(true);
    expect(results(await client().probe({ node: fields.name }))).toBe('ppwfss');
    await expect(client().probe({ node: fields.name, bmc: bmc.url })).rejects.toThrow(/not both/);
  });

  test('speaks IPMI too', async () => {
    const { driver_info } = (await machineForTest({ bmc: 'ipmi' })).node;
    expect(results(await client().probe({ driver_info }))).toBe('ppspps');
    expect(results(await client().probe({ driver_info: { ...driver_info, ipmi_password: 'wrong' } }))).toBe('ppsfss');
  });
});
