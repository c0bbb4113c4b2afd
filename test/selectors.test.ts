// Selectors are answered from an index. Whatever it leaves out, the answer must be that of reading every node.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { unrestricted as admin, type Caller } from '../src/model/caller.ts';
import type { Node } from '../src/model/node.ts';
import { meets, parseSelector } from '../src/model/selector.ts';
import { searchNodes } from '../src/services/selection.ts';
import { withDatabase } from '../src/store/care/access.ts';
import { copyDatabase } from '../src/store/care/move.ts';
import { openStore } from '../src/store/open.ts';
import { sql } from '../src/store/sql/statement.ts';
import type { Store } from '../src/store/store.ts';
import { onBothDatabases } from './support/databases.ts';
import { folderForTest } from './support/service.ts';

const tenant: Caller = { user: 'alice', project: 'a', roles: ['reader'] };

const textOf = (...signs: string[]) => fc.string({ unit: fc.constantFrom(...signs), minLength: 1, maxLength: 2 });
const odd = fc.constantFrom('é', '😀', 'a😀', 'a\0', '\ud7ff', '\ud800', 'a\uffff', 'a'.repeat(255), 'true', '1e+21');
const word = fc.oneof({ weight: 4, arbitrary: textOf('a', 'b', 'B') }, odd);
const scalar = fc.oneof({ weight: 4, arbitrary: word }, fc.constantFrom(true, 1e21, '', null, 'a*', 'a'.repeat(300)));
const value = fc.oneof(
  { weight: 3, arbitrary: scalar },
  fc.array(scalar, { maxLength: 2 }),
  fc.record({ row: scalar }),
);
const keys = ['rack', 'place', 'place.row', '😀', '$sealed'];
const labels = fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 3, noNullPrototype: true });
const machine = fc.record({
  extra: labels,
  properties: labels,
  traits: fc.array(word, { maxLength: 2 }),
  owner: fc.option(textOf('a', 'b'), { freq: 2 }),
  provision_state: fc.constantFrom('available', 'active'),
});
const pattern = fc.oneof(word, textOf('a', 'b', '*', '?'));
const term = fc.oneof(
  fc.constantFrom('state=active', 'state!=a*e', 'maintenance=false', 'n1*', 'n2', 'name!=n3', 'name!=N3', 'rak!=a'),
  {
    weight: 6,
    arbitrary: fc
      .tuple(
        fc.constantFrom(...keys, 'properties.rack', 'trait', 'owner'),
        fc.constantFrom('=', '=', '!='),
        fc.array(pattern, { minLength: 1, maxLength: 2 }),
      )
      .map(([key, operator, patterns]) => key + operator + patterns.join('|')),
  },
);
const request = fc.record({
  caller: fc.constantFrom(admin, admin, tenant),
  nodes: fc.constantFrom([], [], [], ['n1', 'n99'], ['n?'], ['n2*', 'n4']),
  selector: fc.array(term, { minLength: 1, maxLength: 2 }).map((terms) => terms.join()),
});

const namesIn = async (store: Store, selector: string) =>
  (await searchNodes(store, admin, { selector }, ['name'])).nodes.map(({ name }) => name);
const rowsAt = (url: string) =>
  withDatabase({ url }, ({ reader }) => reader.tuples(sql`select path, value from labels order by path, value`));

onBothDatabases((newDatabase) => {
  async function open(url: string, keyFile = join(folderForTest(), 'key')) {
    const store = await openStore({ url, keyFile });
    onTestFinished(() => store.close());
    return store;
  }

  test('a selector gives what reading every node gives, also its hints and refusals', async () => {
    const store = await open(await newDatabase());
    const [first, later] = [1, 2].map((seed) => fc.sample(machine, { seed, numRuns: 40 }) as Partial<Node>[]);
    await store.transaction(async (tx) => {
      for (const [at, fields] of first!.entries()) {
        const { uuid } = await tx.nodes.insert({ driver: 'd', name: `n${at}`, ...fields });
        if (at % 4 === 1) await tx.nodes.update(uuid, later![at]!);
        if (at % 4 === 2) await tx.nodes.update(uuid, { extra: later![at]!.extra });
        if (at % 13 === 12) await tx.nodes.delete(uuid);
      }
      const many = Object.fromEntries(Array.from({ length: 1500 }, (_, at) => [`key${at}`, 'x']));
      await tx.nodes.insert({ driver: 'd', name: 'many', extra: { ...many, rack: 'a' } });
    });
    const all = await store.nodes.list();
    const unindexed = Object.assign(Object.create(store) as Store, {
      lookUpNodes: async () => ({ ids: [], complete: false }),
    });
    let found = 0;
    for (const { caller, ...selection } of fc.sample(request, { seed: 3, numRuns: 250 })) {
      const ask = (source: Store) => searchNodes(source, caller, selection, ['name'], ({ name }) => name).catch(String);
      const answer = await ask(store);
      expect(answer, selection.selector).toEqual(await ask(unindexed));
      const { names, terms } = parseSelector(selection.selector);
      if (typeof answer === 'string' || caller !== admin || names.length + selection.nodes.length > 0) continue;
      const matching = all.filter((node) => terms.every((each) => meets(node, each)));
      expect(answer.nodes, selection.selector).toEqual(matching.map(({ name }) => name));
      found += Number(matching.length > 0);
    }
    expect(found).toBeGreaterThan(20);
  });

  test('the index holds no secret, is built after an upgrade, and moves with the database', async () => {
    const [url, target, keyFile] = [await newDatabase(), await newDatabase(), join(folderForTest(), 'key')];
    const extra = { rack: 'r1', password: 'p', link: 'http://u:p@host/', pair: { name: 'AdminPassword', value: 'p' } };
    const store = await openStore({ url, keyFile });
    await store.transaction((tx) => tx.nodes.insert({ driver: 'd', name: 'one', extra }));
    const rows = [
      ['extra.pair.name', 'AdminPassword'],
      ['extra.rack', 'r1'],
    ];
    expect(await rowsAt(url)).toEqual(rows);

    // As the migration leaves it.
    await withDatabase({ url }, (database) =>
      database.transaction((session) =>
        session.script(
          "delete from labels; insert into labels (node_id, path, value) select id, '', 'pending' from nodes",
        ),
      ),
    );
    expect(await namesIn(store, 'rack=r1')).toEqual(['one']);
    await store.close();
    await (await openStore({ url, keyFile })).close();
    expect(await rowsAt(url)).toEqual(rows);

    await copyDatabase({ url }, target, 0);
    const moved = await open(target, keyFile);
    await moved.transaction((tx) => tx.nodes.insert({ driver: 'd', name: 'two', extra: { rack: 'r1' } }));
    expect(await namesIn(moved, 'rack=r1')).toEqual(['one', 'two']);
  });
});
