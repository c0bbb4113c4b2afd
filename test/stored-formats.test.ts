// What a release has stored must open, whole, in every later one. test/fixtures has a database of each format, with its
// key and the records that it holds. After adding a migration, make the new one with WROUGHT_WRITE_FIXTURE=1.
import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { packagePath } from '../src/base/package.ts';
import { unrestricted } from '../src/model/caller.ts';
import { isTenantUrl } from '../src/model/instance/tenant-urls.ts';
import { defaultSettings } from '../src/model/settings/index.ts';
import { withStore } from '../src/server/open.ts';
import { urlChange } from '../src/services/tenant-urls.ts';
import { withDatabase } from '../src/store/care/access.ts';
import { migrate } from '../src/store/migrate.ts';
import { migrations } from '../src/store/migrations/list.ts';
import type { Store } from '../src/store/store.ts';
import { tableKeys } from '../src/store/tables.ts';
import { onBothDatabases } from './support/databases.ts';
import { fakeNode, stateOf } from './support/fakes.ts';
import { operate } from './support/lab.ts';
import { plantRecords } from './support/samples.ts';
import { folderForTest, serviceForTest, wrought } from './support/service.ts';

const fixture = (format: number, name: string) => packagePath('test', 'fixtures', `format-${format}`, name);

async function recordsOf(store: Store) {
  const kept = tableKeys.filter((key) => key !== 'conductors');
  return Object.fromEntries(
    await Promise.all(kept.map(async (key) => [key, await (store[key] as Store['nodes']).list()])),
  );
}

/** A data folder as that release left it. */
function unpack(format: number) {
  const dataDir = folderForTest();
  writeFileSync(join(dataDir, 'wrought.db'), gunzipSync(readFileSync(fixture(format, 'wrought.db.gz'))));
  // The first fixture was written as a backup. A database in use is in WAL mode.
  new Sqlite(join(dataDir, 'wrought.db')).exec('pragma journal_mode = WAL').close();
  copyFileSync(fixture(format, 'test-only.key'), join(dataDir, 'secret.key'));
  return dataDir;
}

function schemaOf(path: string) {
  const database = new Sqlite(path);
  const statements = database.prepare('select sql from sqlite_master order by name').pluck().all();
  database.close();
  return statements;
}

async function writeFixture(format: number) {
  const service = await serviceForTest({ set: { host: 'conductor' } });
  const api = operate(service.url);
  const node = await fakeNode(api, ['manage', 'provide'], {
    name: 'held',
    description: 'Grüße',
    driver_info: { password: 'example' },
  });
  const deploy_steps = [{ interface: 'deploy', step: 'hold', args: {}, priority: 50 }];
  await api.start(node, 'active', { deploy_steps, configdrive: { user_data: 'example' } });
  await api.settled(node);
  await service.stop();
  const records = await withStore({ dataDir: service.dataDir }, async (store) => {
    const planted = await plantRecords(store, { owner: 'ours', lessee: 'theirs' });
    await store.transaction(async (tx) => {
      await tx.tokens.insert({ hash: '0'.repeat(64), role: 'reader' });
      await tx.agentBoots.insert({
        node_uuid: planted.node,
        token: 'example',
        token_given_by: 'medium',
        heartbeat_at: 1_700_000_000_000,
      });
      await tx.hostDocuments.insert({
        kind: 'Secret',
        namespace: 'default',
        name: 'bmc',
        content: { password: 'eA==' },
      });
      await tx.firmwareComponents.insert({ node_uuid: planted.node, component: 'bmc', initial_version: '1.0' });
    });
    return recordsOf(store);
  });
  mkdirSync(fixture(format, ''), { recursive: true });
  writeFileSync(
    fixture(format, 'wrought.db.gz'),
    gzipSync(readFileSync(join(service.dataDir, 'wrought.db')), { level: 9 }),
  );
  writeFileSync(fixture(format, 'records.json.gz'), gzipSync(JSON.stringify(records), { level: 9 }));
  copyFileSync(join(service.dataDir, 'secret.key'), fixture(format, 'test-only.key'));
}

test("there is a fixture of today's format", async () => {
  if (process.env.WROUGHT_WRITE_FIXTURE) await writeFixture(migrations.length);
  expect(existsSync(fixture(migrations.length, 'wrought.db.gz'))).toBe(true);
});

test("format 1's instance counts as a project's, on a node whose project could sign in", async () => {
  const image_source = 'http://127.0.0.1:1/image';
  const countsAsTenants = async (project: string) => {
    const dataDir = unpack(1);
    new Sqlite(join(dataDir, 'wrought.db'))
      .exec(`update tokens set project = '${project}'; update history set project = null`)
      .exec(`update nodes set lessee = 'theirs', instance_info = '${JSON.stringify({ image_source })}'`)
      .exec(
        "update operations set status = 'failed' where node_uuid not in (select uuid from nodes where name = 'held')",
      )
      .close();
    const nodes = await withStore({ dataDir }, (store) => store.nodes.list());
    // An edit by an admin neither clears the old URL, nor makes a new one the tenant's.
    const instance_info = { image_source, kernel: `${image_source}/kernel` };
    const edited = nodes.map((node) => ({
      ...node,
      ...urlChange(defaultSettings, unrestricted, node, { instance_info }),
      instance_info,
    }));
    expect(edited.some((node) => isTenantUrl(node, instance_info.kernel))).toBe(false);
    const all = [...nodes, ...edited];
    return new Set(
      all.map((node) => `${node.name === 'held' ? 'at work' : 'idle'} ${isTenantUrl(node, image_source)}`),
    );
  };
  expect(await countsAsTenants('theirs')).toEqual(new Set(['at work false', 'idle true']));
  expect(await countsAsTenants('others')).toEqual(new Set(['at work false', 'idle false']));
});

describe.each(migrations.map((_, index) => index + 1))('format %i', (format) => {
  test('is still what its migrations make', async () => {
    const fresh = join(folderForTest(), 'fresh.db');
    await withDatabase({ url: `sqlite:${fresh}` }, (database) => migrate(database, migrations.slice(0, format)));
    expect(schemaOf(fresh)).toEqual(schemaOf(join(unpack(format), 'wrought.db')));
  });

  onBothDatabases((newDatabase) => {
    test('opens whole, and its unfinished deploy goes on', async () => {
      const [dataDir, database] = [unpack(format), await newDatabase()];
      expect(await wrought(['db', 'upgrade', '--data-dir', dataDir])).toMatchObject({ status: 0 });
      expect(await wrought(['db', 'copy', '--to', database, '--data-dir', dataDir])).toMatchObject({ status: 0 });
      const records = JSON.parse(gunzipSync(readFileSync(fixture(format, 'records.json.gz'))).toString());
      // Which conductor delivers a webhook is now its job's business.
      for (const webhook of records.webhooks) delete webhook.holder;
      expect(await withStore({ dataDir, database }, recordsOf)).toMatchObject(records);
      const api = operate((await serviceForTest({ dataDir, database })).url);
      await api.start('held', 'unhold');
      await expect.poll(() => stateOf(api, 'held')).toBe('active');
    });
  });
});
