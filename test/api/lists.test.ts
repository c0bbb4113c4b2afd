// A list is written as text, partly by the database, and a single record as an object. The two must agree.
import { expect, onTestFinished, test } from 'vitest';
import { onBothDatabases } from '../support/databases.ts';
import { ask } from '../support/http.ts';
import { plantRecords, storeOf } from '../support/samples.ts';
import { serviceForTest } from '../support/service.ts';

const awkward = 'a "quote", \\ %s ? \n\t\u0001\u007f é 🙂 {"$sealed":"x"}';
const collections =
  'nodes ports portgroups chassis deploy_templates runbooks inspection_rules volume/connectors volume/targets'
    .split(' ')
    .map((path) => `${path}?detail=true`);

onBothDatabases((newDatabase) => {
  test('a list in detail shows each record as it is shown alone, and pages in any order', async () => {
    const database = await newDatabase();
    const service = await serviceForTest({ database });
    const get = async (path: string) => (await ask(service.url, 'GET', path)).body;
    const store = await storeOf(service, database);
    onTestFinished(() => store.close());
    await plantRecords(store, { owner: null, lessee: null });
    const secrets = { password: 'hunter2', url: 'http://u:p@h/', list: [{ name: 'AdminPassword', value: 7 }] };
    const extra = { ...secrets, [awkward]: awkward, $sealed: 'mine', number: 0.1 + 0.2 };
    for (const fields of [
      { name: 'b', description: awkward, automated_clean: false, maintenance: true },
      { name: 'a', description: 'null', extra, driver_info: secrets, instance_info: secrets, automated_clean: true },
    ])
      expect((await ask(service.url, 'POST', '/v1/nodes', { driver: 'fake-hardware', ...fields })).status).toBe(201);

    for (const path of [...collections, 'allocations?']) {
      const [listed] = Object.values<any>(await get(`/v1/${path}`));
      expect(listed.length, path).toBeGreaterThan(0);
      for (const record of listed) expect(record).toEqual(await get(`/v1/${path.split('?')[0]}/${record.uuid}`));
    }
    const { nodes } = await get('/v1/nodes?fields=name,extra,driver_info&sort_key=name');
    expect(nodes[1]).toMatchObject({ name: 'a', extra, driver_info: { password: '******' } });

    for (const [direction, names] of Object.entries({ asc: nodes, desc: nodes.toReversed() })) {
      const paged = [];
      for (let page = await get(`/v1/nodes?limit=1&sort_key=name&sort_dir=${direction}`); page.next; ) {
        paged.push(page.nodes[0].name);
        page = await get(page.next.slice(service.url.length));
      }
      expect(paged).toEqual(names.map(({ name }: any) => name));
    }
  });
});
