// Ironic's tables as records. Its rows refer to each other by number, where ours use UUIDs.

import { groupBy } from '../../base/group-by.ts';
import { type ForeignDatabase, openForeignDatabase } from '../../store/foreign/index.ts';
import type { Row } from '../../store/sql/database.ts';
import { checkSchema } from './schema.ts';
import { type Found, type FoundNode, type ImportSource, type PartKind, partKinds, type SharedKind } from './source.ts';

const tableOf: Record<SharedKind | PartKind, string> = {
  chassis: 'chassis',
  deployTemplates: 'deploy_templates',
  runbooks: 'runbooks',
  inspectionRules: 'inspection_rules',
  allocations: 'allocations',
  portgroups: 'portgroups',
  ports: 'ports',
  volumeConnectors: 'volume_connectors',
  volumeTargets: 'volume_targets',
  biosSettings: 'bios_settings',
  firmwareComponents: 'firmware_information',
  inventories: 'node_inventory',
  history: 'node_history',
};

// A node's row can hold a config drive of 64 MB.
const pageSize = 25;

function found(table: string, row: Row, more: Row = {}): Found {
  const key = row.id === undefined ? JSON.stringify(row.name) : Number(row.id);
  return { place: `${table} row ${key}`, fields: { ...row, ...more } };
}

/** For one page of parents: the rows of `table` that belong to one of them. */
async function childrenOf(
  database: ForeignDatabase,
  parents: readonly Row[],
  table: string,
  column: string,
): Promise<(parent: Row) => Row[]> {
  const ids = parents.map(({ id }) => id);
  const byParent = groupBy(await database.whereIn(table, column, ids), (row) => row[column]);
  return ({ id }) => byParent.get(id) ?? [];
}

const uuidAmong = (rows: readonly Row[], id: unknown): unknown => rows.find((row) => row.id === id)?.uuid ?? null;

async function nodesOf(database: ForeignDatabase, page: readonly Row[]): Promise<FoundNode[]> {
  const chassisIds = page.map((node) => node.chassis_id);
  const chassis = await database.whereIn('chassis', 'id', chassisIds);
  const traitsOf = await childrenOf(database, page, 'node_traits', 'node_id');
  const children = new Map<PartKind, (node: Row) => Row[]>();
  for (const kind of partKinds) children.set(kind, await childrenOf(database, page, tableOf[kind], 'node_id'));
  return page.map((node) => {
    const own = (kind: PartKind): Row[] => children.get(kind)?.(node) ?? [];
    const renamed = (kind: PartKind, row: Row): Row => {
      if (kind === 'ports') return { portgroup_uuid: uuidAmong(own('portgroups'), row.portgroup_id) };
      return kind === 'inventories' ? { inventory: row.inventory_data } : {};
    };
    const parts = partKinds.map((kind) => [
      kind,
      own(kind).map((row) => found(tableOf[kind], row, renamed(kind, row))),
    ]);
    return {
      ...found('nodes', node, {
        chassis_uuid: uuidAmong(chassis, node.chassis_id),
        allocation_uuid: uuidAmong(own('allocations'), node.allocation_id),
        traits: traitsOf(node).map((row) => row.trait),
      }),
      parts: Object.fromEntries(parts) as FoundNode['parts'],
    };
  });
}

async function sharedOf(database: ForeignDatabase, kind: SharedKind, page: readonly Row[]): Promise<Found[]> {
  const table = tableOf[kind];
  if (kind !== 'deployTemplates' && kind !== 'runbooks')
    return page.filter((row) => kind !== 'allocations' || row.node_id === null).map((row) => found(table, row));
  const one = table.slice(0, -1);
  const stepsOf = await childrenOf(database, page, `${one}_steps`, `${one}_id`);
  const traitsOf = await childrenOf(database, page, `${one}_traits`, `${one}_id`);
  return page.map((row) => found(table, row, { steps: stepsOf(row), traits: traitsOf(row).map(({ trait }) => trait) }));
}

export async function openDatabaseSource(address: URL | string): Promise<ImportSource> {
  const database = await openForeignDatabase(address);
  await checkSchema(database).catch(async (error: unknown) => {
    await database.close();
    throw error;
  });
  return {
    label: database.label,
    masks: false,
    countNodes: () => database.count('nodes'),
    async *shared(kind) {
      for await (const page of database.pages(tableOf[kind], pageSize)) yield await sharedOf(database, kind, page);
    },
    async *nodes() {
      for await (const page of database.pages('nodes', pageSize)) yield await nodesOf(database, page);
    },
    async leftBehind() {
      const tags = await database.count('node_tags');
      const lines = tags > 0 ? [`${tags} in node_tags: Ironic's API never showed tags, and Wrought has none.`] : [];
      for (const table of partKinds.filter((kind) => kind !== 'allocations').map((kind) => tableOf[kind])) {
        const orphans = await database.countOrphans(table, 'node_id', 'nodes');
        if (orphans > 0) lines.push(`${orphans} in ${table}: they belong to no node.`);
      }
      return lines;
    },
    close: () => database.close(),
  };
}
