// Imports from real Ironic. With WROUGHT_OLD_IRONIC=FOLDER also from Debian 12's Ironic 21.4, which is installed there.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { withStore } from '../../src/server/open.ts';
import { faultyLink } from '../support/faulty-link.ts';
import { classicNode, insertion, tables2018 } from '../support/ironic-2018.ts';
import * as lab from '../support/lab.ts';
import { type Mariadb, openMariadb } from '../support/mariadb.ts';
import { lacksPeer, openPeer, peerCommand } from '../support/peer.ts';
import { folderForTest, serviceForTest, wrought } from '../support/service.ts';
import { answersOf, buildFleet, clientOf, differences } from './import-fleet.ts';

/** The list in docs/migrating.md. */
const expected = [
  /^\/nodes\/[\w-]+\/conductor:/,
  // Ironic's lead nowhere.
  /^\/inspection_rules\/[\w-]+\/links\//,
  /^\/nodes\/[\w-]+\/driver_internal_info\/holds_tenant: undefined became true/,
  /^\/nodes\/[\w-]+\/driver_internal_info\/agent_\w+: .* became undefined/,
  /^\/nodes\/[\w-]+\/inspect_interface: "inspector" became "agent"/,
];
const expectedFromApi = [/^\/nodes\/[\w-]+\/instance_info\/\w+: "\*{6}" became undefined/];

// Five to a page, so that every list has several.
const quiet = '[conductor]\nsync_power_state_interval = 0\n[api]\nmax_limit = 5\n';

async function peerForTest(settings: string) {
  const peer = await openPeer(settings);
  onTestFinished(() => peer.close());
  return peer;
}

function sqlOn(file: string) {
  const database = new Sqlite(file, { timeout: 30_000 });
  onTestFinished(() => void database.close());
  return (text: string) => database.exec(text);
}

async function expectSameAnswers(url: string, version: number, database: string) {
  const theirs = await answersOf(clientOf(url, version));
  expect(Object.keys(theirs.nodes).length).toBeGreaterThan(12);
  expect(theirs['available/history'].length).toBeGreaterThan(6);
  const sheet = join(folderForTest(), 'passwords.csv');
  writeFileSync(sheet, 'name,password\nipmi,ipmi-secret\n');
  for (const source of [[database], [url, '--passwords', sheet]]) {
    const dataDir = folderForTest();
    const command = ['import-ironic', ...source, '--data-dir', dataDir];
    expect((await wrought(command, { accept: [0] })).stdout).not.toMatch(/^(Skipped|Failed|In maintenance)/m);
    const service = await serviceForTest({ dataDir, set: { 'conductor.sync_power_state_interval': 0 } });
    const allowed = [...expected, ...(source.length > 1 ? expectedFromApi : [])];
    const found = differences(theirs, await answersOf(clientOf(service.url, version)));
    expect
      .soft(
        found.filter((line) => !allowed.some((each) => each.test(line))),
        source[0],
      )
      .toEqual([]);
    const stored = await withStore({ dataDir }, (store) => store.nodes.find({ name: 'ipmi' }));
    expect(stored?.driver_info.ipmi_password).toBe('ipmi-secret');
    if (source.length === 1) {
      expect((await wrought(command)).stdout).toMatch(/^nodes +0 +0 +1\d +0 +0$/m);
      // The API masks what the database has brought.
      await wrought(['import-ironic', url, '--data-dir', dataDir], { accept: [0] });
      const drive = await withStore({ dataDir }, (store) =>
        store.configDrives.find({ node_uuid: theirs.nodes.active.uuid }),
      );
      expect(drive?.content).toEqual({ meta_data: { hostname: 'tenant' } });
    }
    await service.close();
  }
}

describe.skipIf(lacksPeer())('an import from real Ironic', () => {
  let mariadb: Mariadb;
  beforeAll(async () => {
    mariadb = await openMariadb();
  });
  afterAll(() => mariadb?.close());

  async function expectMatchOnSqlite(version: number, settings = '') {
    const peer = await peerForTest(quiet + settings);
    const file = join(peer.folder, 'ironic.db');
    await buildFleet(clientOf(peer.url, version), sqlOn(file));
    await expectSameAnswers(peer.url, version, file);
    return peer;
  }

  async function expectMatchOnMariadb(version: number, settings = '') {
    const name = `ironic_${version}`;
    const address = await mariadb.createDatabase(name);
    const peer = await peerForTest(`${quiet + settings}[database]\nconnection = ${address}\n`);
    await buildFleet(clientOf(peer.url, version), (text) => mariadb.query(name, text));
    await expectSameAnswers(peer.url, version, address);
  }

  test('on SQLite answers as Ironic does, and takes over an active machine without disturbing it', async () => {
    const peer = await expectMatchOnSqlite(111);
    const [machine, image] = [await lab.machineForTest(), await lab.imageForTest()];
    const theirs = clientOf(peer.url, 111);
    lab.plantImage(machine, image);
    const uuid = await lab.makeManageable(lab.operate(peer.url), machine, { instance_info: image.instanceInfo });
    const ramdisk = ['deploy_kernel', 'deploy_ramdisk'].map((key) => ({
      op: 'add',
      path: `/driver_info/${key}`,
      value: image.url,
    }));
    await theirs.call('PATCH', `nodes/${uuid}`, ramdisk);
    await theirs.call('PUT', `nodes/${uuid}/states/power`, { target: 'power on' });
    await lab.expectRunning(machine, image);
    await theirs.drive(uuid, 'adopt');
    expect(await theirs.call('GET', `nodes/${uuid}`)).toMatchObject({ provision_state: 'active' });

    const before = lab.story(machine);
    const dataDir = folderForTest();
    await wrought(['import-ironic', join(peer.folder, 'ironic.db'), '--data-dir', dataDir, '--drop-ramdisks'], {
      accept: [0],
    });
    await peer.close();
    const set = {
      ...lab.labSettings,
      'conductor.sync_power_state_interval': 1,
      'conductor.force_power_state_during_sync': true,
    };
    const api = lab.operate((await serviceForTest({ dataDir, set })).url);
    await expect
      .poll(() => withStore({ dataDir }, (store) => store.nodes.get(uuid)))
      .toMatchObject({ power_observed: true });
    expect(await api.node(uuid)).toMatchObject({
      provision_state: 'active',
      power_state: 'power on',
      maintenance: false,
    });
    expect(lab.story(machine)).toEqual(before);

    expect(await api.drive(uuid, 'deleted')).toMatchObject({ provision_state: 'available', instance_info: {} });
    expect(lab.story(machine).slice(before.length)).toContain('agent');
    expect(await lab.isBootable(machine)).toBe(false);
  });

  test('on MariaDB answers as Ironic does', () => expectMatchOnMariadb(111));

  test("reads the schema of 10.1.0, as Ironic's own migrations make it", async () => {
    const address = await mariadb.createDatabase('queens');
    const folder = folderForTest();
    writeFileSync(join(folder, 'ironic.conf'), `[database]\nconnection = ${address}\n`);
    const upgrade = ['ironic-dbsync', '--config-file', 'ironic.conf', 'upgrade', '--revision', 'b4130a7fc904'];
    await run(peerCommand, ['run', ...upgrade], { cwd: folder });
    for (const [table, columns] of Object.entries(tables2018)) {
      const real = (await mariadb.query('queens', `show columns from ${table}`)).map(({ Field }) => Field as string);
      expect.soft(columns.split(/\s+/).sort(), table).toEqual(real.sort());
    }
    await mariadb.query('queens', insertion('nodes', classicNode(1, 'old', { driver: 'agent_ipmitool' })));
    const flags = ['--data-dir', folderForTest()];
    const refused = await wrought(['import-ironic', address.replace('hunter2', 'hunter3'), ...flags]);
    expect(refused.stderr).toMatch(/can't be opened: Access denied/);
    expect(refused.stderr).not.toContain('hunter');
    const cut = await wrought(['import-ironic', (await faultyLink(address, 'agent_ipmitool')).url, ...flags]);
    expect(cut.stderr).toMatch(/the table nodes .* Run this again/);
    const env = { WROUGHT_SOURCE_PASSWORD: 'hunter2' };
    await wrought(['import-ironic', address.replace(':hunter2', ''), ...flags], { accept: [0], env });
    await wrought(['db', 'online_data_migrations', ...flags], { accept: [0] });
    expect(await withStore({ dataDir: flags[1] }, (store) => store.nodes.list())).toMatchObject([
      { driver: 'ipmi', deploy_interface: 'direct', created_at: '2018-02-08T10:20:30.000000+00:00' },
    ]);
  });

  const home = process.env.WROUGHT_OLD_IRONIC;
  describe.skipIf(!home)("Debian 12's Ironic 21.4", () => {
    beforeAll(() => {
      const root = join(home!, 'root');
      mkdirSync(home!, { recursive: true });
      const packages = '--include=ironic-common,python3-ironic,python3-pymysql,python3-sushy,ipmitool';
      if (!existsSync(root)) execFileSync('mmdebstrap', ['--variant=apt', packages, 'bookworm', root]);
      // The peer's script calls this module of Python 3.12.
      const shell = 'import sqlite3, sys\nsqlite3.connect(sys.argv[1]).execute(sys.argv[2])\n';
      writeFileSync(join(root, 'usr/lib/python3.11/sqlite3/__main__.py'), shell);
      vi.stubEnv('PEER_HOME', home);
      return () => vi.unstubAllEnvs();
    });
    const settings = '[DEFAULT]\nenabled_inspect_interfaces = fake,inspector,redfish,no-inspect\n';
    test('on SQLite answers as Ironic does', () => expectMatchOnSqlite(82, settings));
    test('on MariaDB answers as Ironic does', () => expectMatchOnMariadb(82, settings));
  });
});
