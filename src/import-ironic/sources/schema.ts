// Tells Ironic's database from others.
import type { ForeignDatabase } from '../../store/foreign/index.ts';

/** Alembic's names for Ironic's schemas, from release 10.1.0 to 38.0. */
const revisions = `
  b4130a7fc904 e918ff30eb42 82c315d60161 2d13bc3d6bba fb3f10dd262e b9117ac17882 664f85c2f622 d2b036ae9378
  93706939026c f190f9d00a11 dd67b91a1981 9cbeefa3763f 28c44432c9c3 2aac7e0872f6 1e15e7122cc9 ce6c4b3cf5a2
  cd2c80feb331 b2ad35726bb0 cf1a80fdb352 c0455649680c ac00b586ab95 2bbd96b6ccb9 c1846a214450 9ef41f07cb58
  0ac0f39bc5aa 4dbec778866e fe222f476baf 163040c5513f d163df1bab88 aa2384fee727 01f21d5e5195 66bd9c5604d5
  6e9cf6acce0b 21c48150dea9 1c14278d6e33 e4827561979d 3ef27505c9fb d0821744f9e2 763b2f62d215 15e9d00367b0
  9f8c7d6e5b4a 9c0446cb6bc3 c1fd28861bb9 2a3b4c5d6e7f e2d316b60d9e 16990309ad9d 772c0e7e8299 9fb44677ef15`
  .trim()
  .split(/\s+/);

const essentials = {
  nodes: ['id', 'uuid', 'driver', 'driver_info', 'instance_info', 'provision_state', 'maintenance'],
  ports: ['id', 'uuid', 'address', 'node_id'],
  chassis: ['id', 'uuid'],
};

export async function checkSchema(database: ForeignDatabase): Promise<void> {
  const { label, schema } = database;
  if (schema.has('wrought_meta'))
    throw new Error(`${label} is Wrought's own database. Move it with \`wrought db copy\`.`);
  for (const [table, columns] of Object.entries(essentials)) {
    const absent = columns.find((column) => !schema.get(table)?.has(column));
    if (!absent) continue;
    const lack = schema.has(table) ? `column ${table}.${absent}` : `table ${table}`;
    throw new Error(`${label} is not Ironic's database: it has no ${lack} that this account can read.`);
  }
  for (const { version_num: revision } of await database.all('alembic_version')) {
    if (revisions.includes(String(revision))) continue;
    throw new Error(
      `${label} has the schema revision ${JSON.stringify(revision)}, which is none of Ironic 10.1 to 38.0. ` +
        "Import from that Ironic's API, or bring a copy of an older database up to date with `ironic-dbsync upgrade`.",
    );
  }
}
