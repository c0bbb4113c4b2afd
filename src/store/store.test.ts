import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { onBothDatabases } from '../../test/support/databases.ts';
import { folderForTest } from '../../test/support/service.ts';
import type { Node } from '../model/node.ts';
import { withDatabase } from './care/access.ts';
import { formatVersion, migrate } from './migrate.ts';
import { migrations } from './migrations/list.ts';
import { openStore, sqlitePath } from './open.ts';
import { Duplicate, LeaseLost } from './sql/errors.ts';
import { sql } from './sql/statement.ts';
import type { Store } from './store.ts';

const holder = (name: string, more = {}) => ({
  uuid: randomUUID(),
  hostname: name,
  conductor_group: '',
  shards: null,
  drivers: ['d'],
  ...more,
});
const addNode = (store: Store, node: Partial<Node> = {}) =>
  store.transaction((tx) => tx.nodes.insert({ driver: 'd', ...node }));

onBothDatabases((newDatabase, kind) => {
  async function open(deliver = (_node: string) => {}) {
    const url = await newDatabase();
    const store = await openStore({ url, keyFile: join(folderForTest(), 'key') });
    const stop = await store.deliverWakeups('', deliver);
    onTestFinished(() => stop().then(() => store.close()));
    return { store, url };
  }

  test('any JSON reads back as it was written', async () => {
    const { store } = await open();
    const { uuid } = await addNode(store);
    const key = fc.oneof(fc.constantFrom('password', '$sealed', '__proto__', 'url'), fc.string({ unit: 'binary' }));
    const value = fc.oneof(fc.jsonValue(), fc.constantFrom('http://u:p@h/x?sig=1', { $sealed: 'a:b' }, '\0'));
    const roundTrip = fc.asyncProperty(fc.dictionary(key, value), async (extra) => {
      await store.transaction((tx) => tx.nodes.update(uuid, { extra: extra as Node['extra'] }));
      expect(JSON.stringify((await store.nodes.get(uuid))?.extra)).toBe(JSON.stringify(extra));
    });
    await fc.assert(roundTrip, { seed: 1, numRuns: 100 });
  });

  test('a condition without a value changes no record', async () => {
    const { store } = await open();
    await addNode(store, { name: 'kept' });
    const where = { name: undefined };
    await expect(store.transaction((tx) => tx.nodes.deleteWhere(where))).rejects.toThrow('no value');
    await expect(store.transaction((tx) => tx.nodes.updateWhere(where, { name: 'x' }))).rejects.toThrow('no value');
    expect(await store.nodes.list()).toMatchObject([{ name: 'kept' }]);
  });

  test('secrets are stored encrypted, and other values are not', async () => {
    const { store, url } = await open();
    await addNode(store, {
      driver_info: { redfish_passwd: 'hunter2', user: 'visible' },
      instance_info: { image_source: 'http://h/x?sig=hunter2' },
    });
    const stored = JSON.stringify(await withDatabase({ url }, ({ reader }) => reader.rows(sql`select * from nodes`)));
    expect(stored).toContain('visible');
    expect(stored).not.toContain('hunter2');
  });

  test('pages lead through every record once, under any order, with nulls and ties', async () => {
    const { store } = await open();
    const classes = ['b', null, 'B', 'a', null, 'b', 'é', 'b', null];
    await Promise.all(classes.map((resource_class) => addNode(store, { resource_class })));
    const ascending = [null, null, null, 'B', 'a', 'b', 'b', 'b', 'é'];
    for (const direction of ['asc', 'desc'] as const) {
      const seen: Node[] = [];
      for (let count = -1; count < seen.length; ) {
        count = seen.length;
        seen.push(
          ...(await store.nodes.list({ sort: { key: 'resource_class', direction }, after: seen.at(-1), limit: 2 })),
        );
      }
      expect(seen.map((node) => node.resource_class)).toEqual(direction === 'asc' ? ascending : ascending.toReversed());
      expect(new Set(seen.map((node) => node.uuid)).size).toBe(classes.length);
    }
  });

  test('a filter takes its text as text', async () => {
    const { store } = await open();
    for (const description of ['100% Sure', '100 sure', 'a_b', 'axb', "'; --", null])
      await addNode(store, { description });
    const matching = async (contains: string) =>
      (await store.nodes.list({ where: { description: { contains } } })).map((node) => node.description);
    expect(await matching('0% s')).toEqual(['100% Sure']);
    expect(await matching('_')).toEqual(['a_b']);
    expect(await matching("'")).toEqual(["'; --"]);
    expect(await store.nodes.count({ description: { not: 'axb' } })).toBe(5);
    expect(await store.nodes.count({ description: { in: [] } })).toBe(0);
  });

  test('of transactions that run together, one that fails undoes only itself', async () => {
    const { store } = await open();
    await addNode(store, { name: 'taken' });
    const results = await Promise.allSettled([
      addNode(store, { name: 'first' }),
      store.transaction(async (tx) => [
        await tx.nodes.insert({ driver: 'd', name: 'undone' }),
        await tx.nodes.insert({ driver: 'd', name: 'taken' }),
      ]),
      addNode(store, { name: 'last' }),
    ]);
    expect(results[1]).toMatchObject({ reason: expect.any(Duplicate) });
    expect(results[1]).toMatchObject({ reason: { column: 'name', message: 'A node with name taken already exists.' } });
    expect((await store.nodes.list()).map((node) => node.name!).sort()).toEqual(['first', 'last', 'taken']);
  });

  test('changes under a lock are all kept', async () => {
    const { store } = await open();
    const { uuid } = await addNode(store);
    const add = (key: number) =>
      store.transaction(async (tx) =>
        tx.nodes.update(uuid, { extra: { ...(await tx.nodes.lock(uuid))!.extra, [key]: true } }),
      );
    await Promise.all(Array.from({ length: 40 }, (_, key) => add(key)));
    expect(Object.keys((await store.nodes.get(uuid))!.extra)).toHaveLength(40);
  });

  test('one wake-up gives one lease, and a holder that lost it writes nothing', async () => {
    const { store } = await open();
    const { uuid } = await addNode(store);
    await store.transaction((tx) => tx.leases.wake(uuid));
    const claims = await Promise.all(
      ['a', 'b', 'c'].map((name) => store.transaction((tx) => tx.leases.claim(uuid, holder(name)))),
    );
    const [old, ...others] = claims.filter((lease) => lease !== undefined);
    expect(others).toEqual([]);
    expect(await store.leases.abandoned()).toEqual([old]);

    await store.transaction((tx) => tx.leases.release(old!, 0));
    await expect(store.transaction((tx) => tx.leases.check(old!))).rejects.toThrow(LeaseLost);
    const next = await store.transaction((tx) => tx.leases.claim(uuid, holder('next')));
    await expect(store.transaction((tx) => tx.leases.check(old!))).rejects.toThrow(LeaseLost);
    expect(await store.transaction((tx) => tx.leases.release(old!, null))).toBe(false);
    await store.leases.check(next!);
    expect((await store.nodes.get(uuid))!.reservation).toBe('next');
  });

  test('a wake-up that comes while a node is held is delivered after its release; an undone one never is', async () => {
    const delivered: string[] = [];
    const { store } = await open((node) => delivered.push(node));
    const [undone, node] = [await addNode(store), await addNode(store)];
    await expect(
      store.transaction((tx) => tx.leases.wake(undone.uuid).then(() => Promise.reject(new Error('no')))),
    ).rejects.toThrow('no');
    await store.transaction((tx) => tx.leases.wake(node.uuid));
    const lease = await store.transaction((tx) => tx.leases.claim(node.uuid, holder('a')));
    await expect.poll(() => delivered).toEqual([node.uuid]);
    await store.transaction((tx) => tx.leases.wake(node.uuid));
    await expect.poll(() => delivered.length).toBe(2);
    await store.transaction((tx) => tx.leases.release(lease!, 3_600_000));
    await expect.poll(() => delivered).toEqual([node.uuid, node.uuid, node.uuid]);
    expect(await store.transaction((tx) => tx.leases.claim(node.uuid, holder('b')))).toBeDefined();
  });

  test('a conductor claims only the nodes of its group, shards and drivers', async () => {
    const { store } = await open();
    const { uuid } = await addNode(store, { conductor_group: 'east', shard: 's1' });
    await store.transaction((tx) => tx.leases.wake(uuid));
    const claim = (reach: object) =>
      store.transaction((tx) => tx.leases.claim(uuid, holder('a', { conductor_group: 'east', ...reach })));
    for (const wrong of [{ conductor_group: '' }, { shards: ['s2'] }, { drivers: ['other'] }])
      expect(await claim(wrong)).toBeUndefined();
    expect(await claim({ shards: ['s1', 's2'] })).toBeDefined();
  });

  test('a reader that follows the cursors gets every event once, however the writers overlap', async () => {
    const { store } = await open();
    let cursor = await store.events.end();
    const names = Array.from({ length: 60 }, (_, index) => `n${index}`);
    const slowly = (name: string, index: number) =>
      store.transaction(async (tx) => {
        await tx.nodes.insert({ driver: 'd', name });
        for (let turn = 0; turn < (index % 7) * 5; turn++) await tx.nodes.count();
      });
    const writing = Promise.all(names.map(slowly));
    const seen: unknown[] = [];
    async function readOn() {
      const page = await store.events.after(cursor, 7);
      cursor = page.at(-1)?.cursor ?? cursor;
      return seen.push(...page.map(({ data }) => data.name));
    }
    await expect.poll(readOn, { interval: 1 }).toBe(names.length);
    await writing;
    expect(new Set(seen)).toEqual(new Set(names));

    const all = await store.events.after('0-0', names.length);
    const [first] = all;
    // The last event and the highest id are kept. Where writers overlap, those can be two events.
    const ids = all.map((event) => Number(event.cursor.split('-')[1]));
    const kept = new Set([ids.at(-1), Math.max(...ids)]).size;
    const last = await store.events.lastBefore('9999');
    expect(await store.transaction((tx) => tx.events.prune(last, 1000))).toBe(names.length - kept);
    expect(
      await Promise.all([cursor, first!.cursor, '0-0', 'nonsense'].map((each) => store.events.canResume(each))),
    ).toEqual([true, false, false, false]);
  });

  test('an upgrade is all or nothing, and an older release then refuses the database', async () => {
    const { store, url } = await open();
    await addNode(store, { name: 'kept' });
    const next = [...migrations, () => 'ALTER TABLE nodes ADD COLUMN later text'];
    await withDatabase({ url }, async (database) => {
      await expect(migrate(database, [...next, () => 'NOT SQL'])).rejects.toThrow(/syntax/);
      expect(await formatVersion(database)).toBe(migrations.length);
      expect(await migrate(database, next)).toEqual({ from: migrations.length, to: next.length });
      await expect(migrate(database)).rejects.toThrow(/from a newer release/);
    });
    expect(await store.nodes.count({ name: 'kept' })).toBe(1);
    if (kind === 'SQLite') {
      const backup = `${sqlitePath(url)}.format-${migrations.length}.backup`;
      expect(existsSync(backup)).toBe(true);
      expect(await withDatabase({ url: `sqlite:${backup}` }, formatVersion)).toBe(migrations.length);
    }
  });

  test("another program's database is refused", async () => {
    const url = await newDatabase();
    await withDatabase({ url }, (database) =>
      database.transaction((session) => session.script('CREATE TABLE nodes (id integer)')),
    );
    await expect(openStore({ url, keyFile: join(folderForTest(), 'key') })).rejects.toThrow(
      /belongs to another program/,
    );
  });
});
