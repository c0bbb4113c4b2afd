// What depends on the database's locks and sort order, so it runs on both.
import { expect, test } from 'vitest';
import { onBothDatabases } from '../support/databases.ts';
import { add, ask, atVersion } from '../support/http.ts';
import { serviceForTest } from '../support/service.ts';

const times = <T>(count: number, each: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => each(index)));

onBothDatabases((newDatabase) => {
  async function open() {
    const { url } = await serviceForTest({ database: await newDatabase() });
    const call = (method: string, path: string, body?: unknown, headers?: Record<string, string>) =>
      ask(url, method, path, body, headers);
    return { url, call };
  }

  test('concurrent patches are all kept, and of those with one ETag only one', async () => {
    const { call } = await open();
    await call('POST', '/v1/nodes', { driver: 'fake-hardware', name: 'n' });
    const replies = await times(95, (index) => call('PATCH', '/v1/nodes/n', [add(`/extra/k${index}`, index)]));
    expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200]));
    const { body, headers } = await call('GET', '/v1/nodes/n');
    expect(Object.keys(body.extra)).toHaveLength(95);
    const guarded = await times(10, (index) =>
      call('PATCH', '/v1/nodes/n', [add('/extra/winner', index)], { 'if-match': headers.get('etag')! }),
    );
    expect(guarded.map(({ status }) => status).sort((a, b) => a - b)).toEqual([
      200,
      ...Array.from({ length: 9 }, () => 412),
    ]);
  });

  test('allocations never share a node, and those that fail say why', async () => {
    const { call } = await open();
    await times(14, async (index) => {
      const path = `/v1/nodes/n${index}`;
      // Before 1.11 a node starts as available.
      await call(
        'POST',
        '/v1/nodes',
        { driver: 'fake-hardware', name: `n${index}`, maintenance: index === 0 },
        atVersion(10),
      );
      await call('PATCH', path, [add('/resource_class', index === 1 ? 'other' : 'pool')]);
      if (index < 4) return;
      await call('PUT', `${path}/states/power`, { target: 'power off' });
      await expect.poll(async () => (await call('GET', path)).body.power_state).toBe('power off');
    });

    const named = await call('POST', '/v1/allocations', { resource_class: 'pool', name: 'n9' });
    expect((await call('GET', '/v1/nodes/n9')).body).toMatchObject({
      instance_uuid: named.body.uuid,
      allocation_uuid: named.body.uuid,
    });
    const lacking = await call('POST', '/v1/allocations', { resource_class: 'pool', traits: ['CUSTOM_GPU'] });
    expect((await call('GET', `/v1/allocations/${lacking.body.uuid}`)).body.last_error).toContain(
      '9 without those traits',
    );

    const created = await times(20, () => call('POST', '/v1/allocations', { resource_class: 'pool' }));
    for (const reply of created)
      expect(reply).toMatchObject({ status: 201, body: { state: 'allocating', node_uuid: null } });
    const { allocations: active } = (await call('GET', '/v1/allocations?state=active')).body;
    expect(new Set(active.map(({ node_uuid }: any) => node_uuid)).size).toBe(10);
    expect(active).toHaveLength(10);
    const { allocations: failed } = (await call('GET', '/v1/allocations?state=error')).body;
    expect(failed.at(-1).last_error).toContain(
      'Of 14 nodes: 1 of another resource class, 10 already taken by an instance or allocation, 1 in maintenance, 2 with no known power state.',
    );

    expect((await call('DELETE', '/v1/nodes/n9')).status).toBe(409);
    await call('PUT', '/v1/nodes/n9/maintenance');
    expect((await call('DELETE', '/v1/nodes/n9')).status).toBe(204);
    expect((await call('GET', '/v1/allocations/n9')).status).toBe(404);
  });

  test('next links lead through every match once, under any sort key', async () => {
    const { url, call } = await open();
    await times(9, (index) =>
      call('POST', '/v1/nodes', {
        driver: 'fake-hardware',
        name: `n${index}`,
        owner: index < 7 ? 'a&b' : null,
        shard: [null, 'x', 'Y'][index % 3],
        automated_clean: [null, true, false][index % 3],
        maintenance: index % 2 === 0,
      }),
    );
    for (const key of ['id', 'uuid', 'name', 'shard', 'automated_clean', 'maintenance', 'created_at', 'updated_at']) {
      for (const direction of ['asc', 'desc']) {
        const seen: string[] = [];
        let next = `${url}/v1/nodes?fields=name&limit=2&owner=a%26b&sort_key=${key}&sort_dir=${direction}`;
        while (next && seen.length < 20) {
          const { body } = await call('GET', next.slice(url.length));
          seen.push(...body.nodes.map(({ name }: any) => name));
          next = body.next;
        }
        expect(seen.sort(), `${key} ${direction}`).toEqual(['n0', 'n1', 'n2', 'n3', 'n4', 'n5', 'n6']);
      }
    }
  });
});
