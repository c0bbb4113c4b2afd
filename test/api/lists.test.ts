// Lists are written by the database, and single records by the service. Both must say the same.
import { expect, test } from 'vitest';
import { onBothDatabases } from '../support/databases.ts';
import { operate } from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

onBothDatabases((newDatabase) => {
  test('a list shows each field, alone or with all others, as its record does', async () => {
    const api = operate((await serviceForTest({ database: await newDatabase() })).url);
    const odd = '100% "quoted" \\ %s \n \u2028 😀';
    const extra = { [odd]: odd, password: 'kept', url: 'http://user:secret@example.com/?a=b' };
    const node = { driver: 'fake-hardware', description: odd, extra, driver_info: extra, instance_info: extra };
    const { uuid: node_uuid } = await api.call('POST', '/v1/nodes', node);
    await api.call('POST', '/v1/ports', { node_uuid, address: '52:54:00:00:00:01', extra });
    await api.call('POST', '/v1/portgroups', { node_uuid, extra });
    await api.call('POST', '/v1/chassis', { description: odd, extra });

    for (const kind of ['nodes', 'ports', 'portgroups', 'chassis']) {
      const first = async (query: string) => (await api.call<any>('GET', `/v1/${kind}?${query}`))[kind][0];
      const listed = await first('detail=true');
      const record = await api.call('GET', `/v1/${kind}/${listed.uuid}`);
      expect(listed).toEqual(record);
      for (const [name, value] of Object.entries(record))
        expect([kind, name, (await first(`fields=${name}`))[name]]).toEqual([kind, name, value]);
    }
  });
});
