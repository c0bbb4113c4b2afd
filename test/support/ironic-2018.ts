// A database with the tables of Ironic 10.1.0. test/full/import.test.ts compares them with what Ironic's own
// migrations make.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { folderForTest } from './service.ts';

const stamps = 'created_at updated_at version';
const interfaces = 'boot console deploy inspect management network raid rescue storage power vendor';

export const tables2018 = {
  alembic_version: 'version_num',
  chassis: `${stamps} id uuid extra description`,
  nodes: `${stamps} id uuid instance_uuid name chassis_id power_state target_power_state provision_state
    target_provision_state provision_updated_at last_error instance_info properties driver driver_info
    driver_internal_info clean_step resource_class raid_config target_raid_config reservation conductor_affinity
    maintenance maintenance_reason console_enabled inspection_finished_at inspection_started_at extra
    ${interfaces.replace(/\w+/g, '$&_interface')}`,
  node_tags: `${stamps} node_id tag`,
  node_traits: `${stamps} node_id trait`,
  portgroups: `${stamps} id uuid name node_id address extra internal_info standalone_ports_supported mode properties`,
  ports: `${stamps} id uuid address node_id extra local_link_connection portgroup_id pxe_enabled internal_info
    physical_network`,
  volume_connectors: `${stamps} id uuid node_id type connector_id extra`,
  volume_targets: `${stamps} id uuid node_id volume_type properties boot_index volume_id extra`,
};

function typeOf(column: string) {
  if (column === 'id') return 'integer primary key';
  if (/^(node|chassis|portgroup)_id$|^(boot_index|conductor_affinity)$/.test(column)) return 'integer';
  if (/^maintenance$|_enabled$|_supported$/.test(column)) return 'boolean';
  return column.endsWith('_at') ? 'timestamp' : 'text';
}

/** For SQLite and PostgreSQL. */
export const schema2018 = [
  ...Object.entries(tables2018).map(
    ([table, columns]) =>
      `create table ${table} (${columns
        .split(/\s+/)
        .map((each) => `${each} ${typeOf(each)}`)
        .join(', ')})`,
  ),
  "insert into alembic_version values ('b4130a7fc904')",
].join(';\n');

function literal(value: unknown): string {
  if (value === null || typeof value === 'number' || typeof value === 'boolean') return String(value);
  return `'${(typeof value === 'string' ? value : JSON.stringify(value)).replaceAll("'", "''")}'`;
}

/** For every database, as long as no value has a backslash. */
export const insertion = (table: string, row: Record<string, unknown>) =>
  `insert into ${table} (${Object.keys(row).join(', ')}) values (${Object.values(row).map(literal).join(', ')})`;

export const classicNode = (id: number, name: string, fields: Record<string, unknown> = {}) => ({
  id,
  uuid: randomUUID(),
  name,
  created_at: '2018-02-08 10:20:30',
  driver: 'fake',
  driver_info: {},
  provision_state: 'available',
  power_state: 'power off',
  maintenance: false,
  network_interface: 'noop',
  storage_interface: 'noop',
  ...fields,
});

/** A file that ends with the running test, with a node for each entry. */
export function database2018(nodes: Record<string, Record<string, unknown>> = {}) {
  const path = join(folderForTest(), 'ironic.db');
  function run(...statements: string[]) {
    const database = new Sqlite(path);
    database.exec(['begin', ...statements, 'commit'].join(';\n'));
    database.close();
  }
  const rows = Object.entries(nodes).map(([name, fields], index) => classicNode(index + 1, name, fields));
  run(schema2018, ...rows.map((row) => insertion('nodes', row)));
  let added = 0;
  const add = (table: string, row: Record<string, unknown>) =>
    run(insertion(table, { id: ++added, uuid: randomUUID(), created_at: '2018-02-08 10:20:31', ...row }));
  return { path, run, add, rows };
}
