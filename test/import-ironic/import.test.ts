import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { openSource } from '../../src/import-ironic/sources/index.ts';
import { faultyLink } from '../support/faulty-link.ts';
import { ask } from '../support/http.ts';
import { classicNode, database2018, insertion, schema2018 } from '../support/ironic-2018.ts';
import { openPostgres } from '../support/postgres.ts';
import { folderForTest, serviceForTest, wrought } from '../support/service.ts';
import { target } from './support.ts';

const modern = { driver: 'fake-hardware' };
const counts = (table: string, ...numbers: number[]) => new RegExp(`^${table} +${numbers.join(' +')}$`, 'm');

describe('an import from a database', () => {
  test('keeps a tenant and its VIF where the settings name Neutron', async () => {
    const source = database2018({ web: { ...modern, network_interface: 'neutron', provision_state: 'active' } });
    const internal_info = { tenant_vif_port_id: randomUUID() };
    source.add('ports', { node_id: 1, address: '52:54:00:00:00:01', internal_info });
    const here = target();
    await here.run('import-ironic', source.path, '--set', 'neutron.auth_type=password');
    expect((await here.nodes()).web).toMatchObject({ network_interface: 'neutron', maintenance: false });
    expect(await here.store((store) => store.ports.list())).toMatchObject([{ internal_info }]);
  });

  test('only reads the source, and a dry run leaves nothing behind', async () => {
    const source = database2018({
      a: { chassis_id: 1, instance_info: { configdrive: 'H4sI', root_gb: 10 }, provision_state: 'active' },
      b: { provision_state: null },
    });
    source.add('chassis', { description: 'rack' });
    source.add('ports', { node_id: 1, address: '52:54:00:00:00:01', pxe_enabled: true });
    source.add('ports', { node_id: 9, address: '52:54:00:00:00:02' });
    source.run(
      insertion('node_traits', { node_id: 1, trait: 'CUSTOM_A' }),
      insertion('node_tags', { node_id: 1, tag: 'old' }),
    );
    const bytes = readFileSync(source.path);
    const here = target();
    const rehearsal = await here.run('import-ironic', source.path, '--dry-run');
    expect(readdirSync(here.dataDir)).toEqual([]);
    const { status, stdout } = await here.run('import-ironic', `sqlite:///${source.path}`);
    expect(status).toBe(0);
    expect(rehearsal.stdout).toBe(`${stdout}This was a dry run: nothing was changed.\n`);
    expect(stdout).toMatch(counts('nodes', 2, 0, 0, 0, 0));
    expect(stdout).toMatch(/Left out 1 in node_tags.*\nLeft out 1 in ports/);
    expect(readFileSync(source.path).equals(bytes)).toBe(true);
    const { a, b } = await here.nodes();
    expect(a).toMatchObject({
      uuid: source.rows[0]!.uuid,
      traits: ['CUSTOM_A'],
      chassis_uuid: expect.any(String),
      power_observed: false,
      instance_info: { configdrive: '******' },
      updated_at: null,
    });
    expect(b!.provision_state).toBe('available');
    expect(await here.store((store) => store.configDrives.list())).toMatchObject([
      { node_uuid: a!.uuid, content: 'H4sI' },
    ]);
  });

  test('a deploy asks first where Ironic had cleaning off, and only there', async () => {
    const source = database2018({
      cleaned: { ...modern, provision_state: 'available' },
      kept: { ...modern, provision_state: 'available' },
    });
    source.run(
      'alter table nodes add column automated_clean boolean',
      "update nodes set automated_clean = 0 where name = 'kept'",
    );
    const service = await serviceForTest();
    await wrought(['import-ironic', source.path, ...service.dataFlags]);
    const { nodes } = await createClient({ url: service.url }).actions.plan({
      verb: 'deploy',
      nodes: ['*'],
      checks: false,
    });
    expect(nodes).toMatchObject([
      { name: 'cleaned', outcome: 'change', destroys_tenant_data: false },
      { name: 'kept', data_stays: true, data_loss: expect.stringContaining('cleaning was off') },
    ]);
  });

  test('holds what was under way, or needs what is not here', async () => {
    const source = database2018({
      deploying: {
        ...modern,
        provision_state: 'wait call-back',
        target_provision_state: 'active',
        reservation: 'old',
        driver_internal_info: { agent_url: 'http://192.0.2.1:9999' },
      },
      cleaning: {
        ...modern,
        provision_state: 'cleaning',
        clean_step: { step: 'erase_devices' },
        maintenance: true,
        maintenance_reason: 'Slow disk',
      },
      powering: { ...modern, target_power_state: 'power on' },
      neutron: { network_interface: 'neutron' },
      cinder: { ...modern, storage_interface: 'cinder' },
      ansible: { ...modern, deploy_interface: 'ansible', provision_state: 'active' },
      vendor: { driver: 'irmc' },
      disabled: { driver: 'snmp' },
      renamed: {
        driver: 'ipmi',
        provision_state: 'enroll',
        inspect_interface: 'inspector',
        driver_info: { deploy_kernel: randomUUID() },
      },
    });
    const here = target();
    const { stdout } = await here.run(
      'import-ironic',
      source.path,
      '--set',
      'enabled_hardware_types=fake-hardware,ipmi',
    );
    expect(stdout).toContain('8 nodes in maintenance');
    const nodes = await here.nodes();
    const reasons = {
      deploying: 'wait call-back',
      cleaning: 'Before: Slow disk',
      powering: 'power on',
      neutron: 'network_interface neutron',
      cinder: 'storage_interface cinder',
      ansible: 'deploy_interface ansible',
      vendor: 'switch-driver --from irmc',
      disabled: 'enabled_hardware_types',
    };
    for (const [name, reason] of Object.entries(reasons))
      expect(nodes[name]).toMatchObject({
        maintenance: true,
        fault: 'held after import',
        maintenance_reason: expect.stringContaining(reason),
        reservation: null,
        target_power_state: null,
      });
    expect(nodes.deploying!.provision_state).toBe('deploy failed');
    expect(nodes.deploying!.driver_internal_info).toEqual({ holds_tenant: true });
    expect([nodes.cleaning!.provision_state, nodes.cleaning!.clean_step]).toEqual(['clean failed', {}]);
    expect([nodes.renamed!.maintenance, nodes.renamed!.inspect_interface, nodes.renamed!.driver_info]).toEqual([
      false,
      'agent',
      {},
    ]);

    const { url } = await serviceForTest(here);
    const undeploy = (node: string) => ask(url, 'PUT', `/v1/nodes/${node}/states/provision`, { target: 'deleted' });
    expect((await undeploy('deploying')).fault).toContain('held since its import');
    for (const node of ['deploying', 'ansible']) await ask(url, 'DELETE', `/v1/nodes/${node}/maintenance`);
    expect((await undeploy('deploying')).status).toBe(202);
    expect((await undeploy('ansible')).fault).toContain("'ansible' is not supported");
  });

  test("keeps Glance's ids once Glance is set, and forgets what Ironic copied from an image", async () => {
    const [image_source, driver_info] = [randomUUID(), { deploy_kernel: randomUUID(), deploy_ramdisk: randomUUID() }];
    const kept = { image_source, image_properties: { os: 'a' } };
    const copied = { image_url: 'http://ironic/a', image_os_hash_value: 'a'.repeat(64), image_type: 'partition' };
    const source = database2018({
      one: { driver: 'ipmi', provision_state: 'enroll', driver_info, instance_info: { ...kept, ...copied } },
    });
    const here = target();
    await here.run('import-ironic', source.path, '--set', 'glance.endpoint_override=http://127.0.0.1:1');
    const { one } = await here.nodes();
    expect([one!.driver_info, one!.instance_info]).toEqual([driver_info, kept]);
  });

  test('run again, holds a skipped node on which Ironic has since put a tenant', async () => {
    const at = (year: number) => `${year}-01-01 00:00:00`;
    const source = database2018({
      taken: { ...modern, provision_state: 'available', provision_updated_at: at(2018) },
      left: { ...modern, provision_state: 'active', provision_updated_at: at(2018) },
    });
    const here = target();
    await here.run('import-ironic', source.path);
    const { taken, left } = await here.nodes();
    await here.store((store) =>
      store.transaction(async (tx) => {
        await tx.nodes.update(taken!.uuid, { description: 'Ours' });
        const provision_updated_at = '2020-01-01T00:00:00.000000+00:00';
        await tx.nodes.update(left!.uuid, {
          provision_state: 'available',
          provision_updated_at,
          driver_internal_info: {},
        });
      }),
    );
    source.run(`update nodes set provision_state = 'active', provision_updated_at = '${at(2019)}'`);
    expect((await here.run('import-ironic', source.path)).stdout).toMatch(
      /Skipped node taken: .* has since put a tenant/,
    );
    expect(await here.nodes()).toMatchObject({
      taken: { description: 'Ours', maintenance: true, fault: 'held after import', disk_state: 'in use' },
      left: { maintenance: false, disk_state: 'unerased' },
    });
  });

  test("doubts the clean disks of another node for an imported tenant's machine", async () => {
    const ipmi = { driver: 'ipmi', driver_info: { ipmi_address: '127.0.9.1' } };
    const here = target();
    await here.run('import-ironic', database2018({ twin: ipmi }).path);
    const { twin } = await here.nodes();
    await here.store((store) => store.transaction((tx) => tx.nodes.update(twin!.uuid, { disk_state: 'clean' })));
    await here.run('import-ironic', database2018({ busy: { ...ipmi, provision_state: 'active' } }).path);
    expect((await here.nodes()).twin!.disk_state).toBe('unerased');
  });

  test('an export of classic nodes reads back in, and converts none', async () => {
    const classic = (driver: string, host: number) => ({
      driver,
      driver_info: { ipmi_address: `127.0.9.${host}` },
      provision_state: 'active',
    });
    const here = target();
    await here.run(
      'import-ironic',
      database2018({ a: classic('pxe_ipmitool', 1), b: classic('agent_ipmitool', 2) }).path,
    );
    const { url } = await serviceForTest(here);
    const file = Buffer.from(await (await fetch(`${url}/wrought/v1/enrollments/export`)).arrayBuffer());
    expect(await createClient({ url }).enroll({ file })).toMatchObject({
      mistakes: [],
      rows: [{ action: 'unchanged' }, { action: 'unchanged' }],
    });
  });

  test('run again, follows the source but never overwrites what has changed here', async () => {
    const source = database2018(
      Object.fromEntries(
        ['same', 'watched', 'edited', 'rewired', 'driven', 'deleted', 'gone'].map((name) => [name, modern]),
      ),
    );
    source.add('ports', { node_id: 2, address: '52:54:00:00:00:02' });
    source.add('ports', { node_id: 4, address: '52:54:00:00:00:04' });
    const here = target();
    await here.run('import-ironic', source.path);
    const { watched, edited, rewired, driven, deleted } = await here.nodes();
    await here.store((store) =>
      store.transaction(async (tx) => {
        await tx.nodes.update(watched!.uuid, { power_state: 'power on', power_observed: true });
        await tx.nodes.update(edited!.uuid, { description: 'Ours' });
        await tx.ports.updateWhere({ node_uuid: rewired!.uuid }, { pxe_enabled: false });
        await tx.operations.insert({ node_uuid: driven!.uuid, verb: 'power', status: 'succeeded', secret: 'x' });
        await tx.nodes.delete(deleted!.uuid);
        await tx.nodes.insert({ ...edited, id: undefined, uuid: undefined, name: 'taken' });
      }),
    );
    source.run(
      "update nodes set resource_class = 'new' where name <> 'same'",
      "update ports set address = '52:54:00:00:00:22' where node_id = 2",
      "delete from nodes where name = 'gone'",
      ...['taken', 'fresh'].map((name, index) => insertion('nodes', classicNode(20 + index, name, modern))),
    );
    const before = await here.nodes();
    const rehearsal = await here.run('import-ironic', source.path, '--dry-run');
    expect(await here.nodes()).toEqual(before);
    const { status, stdout } = await here.run('import-ironic', source.path);
    expect(rehearsal.stdout).toContain(stdout);
    expect(status).toBe(1);
    expect(stdout).toMatch(counts('nodes', 1, 1, 1, 4, 1));
    for (const line of [
      'Skipped node rewired: it has changed here',
      'Skipped node deleted: it was deleted here',
      'Failed node taken: A node with name taken already exists',
      'Gone node gone',
    ])
      expect(stdout).toContain(line);
    const after = await here.nodes();
    expect(after).toEqual({ ...before, watched: after.watched, fresh: after.fresh });
    expect(after.watched!.resource_class).toBe('new');
    expect(await here.store((store) => store.ports.list({ where: { node_uuid: watched!.uuid } }))).toMatchObject([
      { address: '52:54:00:00:00:22' },
    ]);
  });

  test('names the row that is broken, brings the others, and brings it once it is mended', async () => {
    const source = database2018({
      good: {},
      json: { driver_info: '{"ipmi_password": "secret' },
      list: { extra: [] },
      time: { created_at: 'Tuesday' },
      state: { provision_state: 'levitating' },
      port: {},
    });
    source.add('ports', { node_id: 6, address: '52:54:00:00:00:06', extra: '{' });
    const here = target();
    const { status, stdout, stderr } = await here.run('import-ironic', source.path);
    expect(status).toBe(1);
    for (const line of [
      'json: In nodes row 2: driver_info is not valid JSON.',
      'row 3: extra is not a JSON object',
      'row 4: created_at is not a time',
      '"levitating", is not known',
      'port: In ports row 1: extra is not valid JSON',
    ])
      expect(stdout).toContain(line);
    expect(stdout + stderr).not.toContain('secret');
    expect(Object.keys(await here.nodes())).toEqual(['good']);
    source.run(
      "update nodes set driver_info = '{}', extra = null, created_at = null, provision_state = 'enroll' where id > 1",
      'update ports set extra = null',
    );
    expect((await here.run('import-ironic', source.path)).stdout).toMatch(counts('nodes', 5, 0, 1, 0, 0));
  });

  test("refuses what is not Ironic's, and makes no database", async () => {
    const text = join(folderForTest(), 'notes.txt');
    writeFileSync(text, 'Dear diary. '.repeat(100));
    const [future, other] = [database2018(), database2018()];
    future.run("update alembic_version set version_num = 'abcdef123456'");
    other.run('alter table ports drop column node_id');
    const here = target();
    for (const [source, message] of [
      [text, 'not a database'],
      [`${text}.db`, 'no such file'],
      [future.path, 'schema revision "abcdef123456"'],
      [other.path, 'no column ports.node_id'],
      ['oracle://ironic:hunter2@127.0.0.1/ironic', 'and not oracle://'],
      ['mysql:/ironic:hunter2@127.0.0.1/ironic', 'The source must be'],
      ['mysql://ironic:hunter/2@127.0.0.1/ironic', 'percent-encoded'],
    ]) {
      const refusal = await openSource(source!, {}).catch(String);
      expect(refusal).toContain(message);
      expect(refusal).not.toContain('hunter');
    }
    expect(await here.run('import-ironic', text)).toMatchObject({ status: 1, stderr: expect.stringContaining(text) });
    expect(existsSync(`${text}.db`)).toBe(false);
    expect(readdirSync(here.dataDir)).toEqual([]);
  });

  test('from PostgreSQL to PostgreSQL, is finished by a second run after the connection was lost', async () => {
    const postgres = await openPostgres();
    onTestFinished(() => postgres.close());
    const address = await postgres.createDatabase();
    const rows = Array.from({ length: 120 }, (_, index) =>
      classicNode(index + 1, `node-${index + 1}`, { updated_at: '2018-03-25 01:30:00.25' }),
    );
    await postgres.query(address, [schema2018, ...rows.map((row) => insertion('nodes', row))].join(';'));
    const link = await faultyLink(address, 'node-60');
    const here = target(await postgres.createDatabase());
    expect(await here.run('import-ironic', link.url)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/table nodes after row 50 .* Run this again/),
    });
    link.armed = false;
    const { stdout, stderr } = await here.run('import-ironic', link.url);
    expect(stdout).toMatch(counts('nodes', 70, 0, 50, 0, 0));
    expect(stderr).toContain('#] 120 of 120 nodes');
    expect((await here.nodes())['node-120']!.updated_at).toBe('2018-03-25T01:30:00.250000+00:00');
  });
});

// Wrought stands in for Ironic here; test/full/import.test.ts has the real one.
test('an import from an API takes masked passwords from a sheet, and survives a lost connection', async () => {
  const service = await serviceForTest();
  const create = (path: string, body: object) => ask(service.url, 'POST', `/v1/${path}`, body);
  const driver_info = { redfish_address: 'https://192.0.2.7', redfish_password: 'one' };
  await create('nodes', { name: 'a', driver: 'redfish', driver_info });
  const { uuid } = (
    await create('nodes', { name: 'b', driver: 'redfish', driver_info: { ...driver_info, ipmi_password: 'two' } })
  ).body;
  await create('ports', { node_uuid: uuid, address: '52:54:00:00:00:0b' });
  await create('inspection_rules', { sensitive: true, actions: [{ op: 'log', args: ['Hello'] }] });
  const here = target();
  expect((await here.run('import-ironic', `${service.url}/elsewhere`)).stderr).toContain('does not answer like Ironic');
  const link = await faultyLink(`${service.url}/v1/`, '192.0.2.7');
  expect(await here.run('import-ironic', link.url)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/nodes\/detail.* failed.* Run this again/),
  });
  link.armed = false;

  const { stdout } = await here.run('import-ironic', link.url);
  expect(stdout).toMatch(/Failed inspection rule .*masks a secret/);
  expect(stdout).toContain(
    "In maintenance node a: Ironic's API masks driver_info.redfish_password. Import again with --passwords",
  );
  expect((await here.nodes()).a!.driver_info).toEqual({ redfish_address: 'https://192.0.2.7' });

  const sheet = join(folderForTest(), 'passwords.csv');
  const withSheet = (text: string) => {
    writeFileSync(sheet, text);
    return here.run('import-ironic', link.url, '--passwords', sheet);
  };
  expect((await withSheet('name,password\na,one\na,uno\n')).stderr).toMatch(/row 3 names the same node as .*row 2/);
  expect((await withSheet('name,password\na,******\n')).stderr).toContain('row 2 has asterisks');
  const filled = await withSheet(
    `Name;UUID;Password;redfish_password;ipmi_password\na;;"o;ne";;\n;${uuid};;one;two\nc;;three;;\n`,
  );
  expect(filled.stdout).toMatch(/Unused .*row 4/);
  expect((await here.run('import-ironic', link.url)).stdout).toMatch(counts('nodes', 0, 0, 2, 0, 0));
  const { a, b } = await here.nodes();
  expect(a).toMatchObject({ maintenance: false, fault: null, driver_info: { redfish_password: 'o;ne' } });
  expect(b).toMatchObject({ maintenance: false, driver_info: { redfish_password: 'one', ipmi_password: 'two' } });
});
