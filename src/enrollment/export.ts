// Exports nodes as a file that can be enrolled again. On this service it changes nothing; on another, only the secrets
// are missing.
import { buffer } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { Document, visit } from 'yaml';
import { mapInTurns } from '../base/background.ts';
import { escapeControls, hasControls, safeJson } from '../base/controls.ts';
import { groupBy } from '../base/group-by.ts';
import { type Json, type JsonObject, omit } from '../base/json.ts';
import { maskForReaders } from '../base/masking.ts';
import { isSecretKey } from '../base/redact.ts';
import { infoPrefix } from '../model/bmc-address.ts';
import type { Caller } from '../model/caller.ts';
import { type ExportFormat, enrollmentLimits } from '../model/enrollment.ts';
import type { Selection } from '../model/fleet.ts';
import type { Node } from '../model/node.ts';
import { allowed } from '../model/policy.ts';
import type { Port, Portgroup } from '../model/resources.ts';
import type { App } from '../services/app.ts';
import { interfaceFields } from '../services/node-edits.ts';
import { selectNodes } from '../services/selection.ts';
import { meaningOf } from '../sheets/columns.ts';
import { writeDelimited } from '../sheets/delimited.ts';
import { writeWorkbook } from '../sheets/workbook.ts';
import { tables } from '../store/tables.ts';
import { isPlaceholder, isSpreadsheetError, plain, tidy, typed } from './cells.ts';
import { noting } from './draft.ts';
import { having } from './match.ts';
import { wantedFields } from './wanted.ts';

const leading = ['name', 'bmc', 'username', 'password', 'mac', 'driver', 'resource_class'];
const kept = [
  'description',
  'traits',
  'owner',
  'lessee',
  'conductor_group',
  'shard',
  'parent_node',
  'automated_clean',
  'disable_power_off',
  'network_data',
  'uuid',
];
const dictionaries = ['driver_info', 'properties', 'extra'] as const;

const attempt = <T>(work: () => T): T | undefined =>
  noting({ mistakes: [], warnings: [] }, { row: null, column: null }, work);

/** The fields that differ from a new record's. */
function nonDefaultFields(
  table: 'nodes' | 'ports' | 'portgroups',
  record: object,
  names: readonly string[],
): JsonObject {
  const columns: Record<string, { fallback: unknown }> = tables[table].columns;
  const values = names.map((name) => [name, (record as JsonObject)[name]] as const);
  return Object.fromEntries(
    values.filter(([name, value]) => value != null && !isDeepStrictEqual(value, columns[name]?.fallback)),
  );
}

function withoutSecrets(dictionary: JsonObject): JsonObject {
  const shown = maskForReaders(dictionary);
  return Object.fromEntries(
    Object.entries(dictionary).filter(([key, value]) => !isSecretKey(key) && shown[key] === value),
  );
}

const portFields = [
  'address',
  'name',
  'description',
  'vendor',
  'category',
  'physical_network',
  'pxe_enabled',
  'is_smartnic',
  'local_link_connection',
  'extra',
];
const groupFields = [
  'name',
  'address',
  'mode',
  'category',
  'physical_network',
  'standalone_ports_supported',
  'properties',
  'extra',
];

/** In the shape that `baremetal create` reads. */
function documentOf(
  app: App,
  caller: Caller,
  node: Node,
  ports: readonly Port[],
  groups: readonly Portgroup[],
): JsonObject {
  const defaults = attempt(() => app.drivers.resolveInterfaces(node.driver, {}));
  const chosen = interfaceFields.filter((field) => node[field] !== defaults?.[field]);
  const info = allowed(caller, 'baremetal:node:get:driver_info', node) ? node.driver_info : {};
  const open = Object.fromEntries(
    dictionaries.map((name) => [name, withoutSecrets(name === 'driver_info' ? info : node[name])]),
  );
  const portsIn = (group: string | null): JsonObject[] =>
    ports.filter((port) => port.portgroup_uuid === group).map((port) => nonDefaultFields('ports', port, portFields));
  const portgroups = groups.map((group) => ({
    ...nonDefaultFields('portgroups', group, groupFields),
    ports: portsIn(group.uuid),
  }));
  // A file replaces the other fields whole, so their secrets stay as masks, which change nothing when read back.
  return maskForReaders({
    ...nonDefaultFields('nodes', { ...node, ...open }, [
      'name',
      'driver',
      'resource_class',
      ...chosen,
      ...dictionaries,
      ...kept,
    ]),
    ...(portsIn(null).length > 0 && { ports: portsIn(null) }),
    ...(portgroups.length > 0 && { portgroups }),
  });
}

const cellOf = (value: Json | undefined): string => (typeof value === 'string' ? value : safeJson(value));

/** The `bmc` cell, if one reads back as exactly these keys of driver_info. */
function addressOf(driver: string, info: JsonObject): { bmc: string; keys: string[] } | undefined {
  const text = (key: string): string => (info[key] == null ? '' : cellOf(info[key]));
  const host = text('ipmi_address').includes(':') ? `[${text('ipmi_address')}]` : text('ipmi_address');
  const bmc =
    driver === 'ipmi'
      ? host + (info.ipmi_port ? `:${text('ipmi_port')}` : '')
      : text('redfish_address') + text('redfish_system_id');
  const read = Object.entries(attempt(() => wantedFields({ bmc, fields: { driver } }))?.driver_info ?? {});
  const isExact = read.length > 0 && read.every(([key, value]) => isDeepStrictEqual(info[key], value));
  return isExact ? { bmc, keys: read.map(([key]) => key) } : undefined;
}

/** Whether the value reads back unchanged from a column of its own. */
function roundTrips(header: string, value: Json | undefined): boolean {
  const cell = cellOf(value);
  const isPlain = tidy(cell) !== '' && !isSpreadsheetError(cell) && !/\p{Cc}/u.test(cell) && !cell.startsWith('="');
  return (
    isPlain &&
    !hasControls(header + cell) &&
    header.split('.').length === 2 &&
    meaningOf(header)?.field === header &&
    isDeepStrictEqual(
      attempt(() => typed(header, cell)),
      value,
    )
  );
}

function rowOf(document: JsonObject, headers: Set<string>): Map<string, string> {
  const {
    driver,
    driver_info = {},
    ports = [],
    traits = [],
  } = document as { driver: string; driver_info?: JsonObject; ports?: JsonObject[]; traits?: string[] };
  const row = new Map<string, string>();
  const put = (header: string, cell: string): void => {
    if (cell === '') return;
    headers.add(header);
    row.set(header, cell);
  };
  const address = addressOf(driver, driver_info);
  const userKey = `${infoPrefix(driver)}_username`;
  const user = driver_info[userKey];
  const hasUser = address && typeof user === 'string' && user === plain(user) && !isPlaceholder(user);
  put('bmc', address?.bmc ?? '');
  put('username', hasUser ? user : '');
  put('traits', traits.join(' '));
  const areBare = ports.every((port) => Object.keys(port).length === 1);
  if (areBare) put('mac', ports.map((port) => cellOf(port.address)).join(' '));
  const rest = {
    ...document,
    driver_info: omit(driver_info, [...(address?.keys ?? []), ...(hasUser ? [userKey] : [])]),
  };
  for (const [field, value] of Object.entries(omit(rest, ['traits', ...(areBare ? ['ports'] : [])]))) {
    if (!dictionaries.some((each) => each === field)) {
      put(field, cellOf(value));
      continue;
    }
    // Values that don't fit a column, or would make too many columns, go into one cell of JSON.
    const others: JsonObject = {};
    for (const [key, each] of Object.entries(value as JsonObject)) {
      const header = `${field}.${key}`;
      const hasRoom = headers.has(header) || headers.size < enrollmentLimits.columns - 50;
      if (hasRoom && roundTrips(header, each)) put(header, cellOf(each));
      else others[key] = each;
    }
    if (Object.keys(others).length > 0) put(field, cellOf(others));
  }
  return row;
}

async function gridOf(documents: readonly JsonObject[]): Promise<string[][]> {
  const found = new Set(leading);
  const rows = await mapInTurns(documents, (document) => rowOf(document, found));
  const others = [...found].filter((header) => !leading.includes(header) && header !== 'uuid').sort();
  const headers = [...leading, ...others, 'uuid'];
  return [headers, ...(await mapInTurns(rows, (row) => headers.map((header) => row.get(header) ?? '')))];
}

function yamlOf(value: JsonObject): string {
  // YAML 1.1, which Python reads, takes a MAC of digits for a number, and "no" for false.
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      // Escapes count only in double quotes.
      if (typeof scalar.value === 'string' && hasControls(scalar.value)) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return escapeControls(document.toString());
}

function* writeYaml(documents: readonly JsonObject[]): Generator<Buffer> {
  yield Buffer.from(documents.length > 0 ? 'nodes:\n' : 'nodes: []\n');
  for (const document of documents) yield Buffer.from(yamlOf({ nodes: [document] }).slice('nodes:\n'.length));
}

function* writeJson(documents: readonly JsonObject[]): Generator<Buffer> {
  const [opening, closing] = ['{\n  "nodes": [', '\n  ]\n}'];
  yield Buffer.from(opening);
  for (const [index, document] of documents.entries()) {
    const item = safeJson({ nodes: [document] }, 2).slice(opening.length, -closing.length);
    yield Buffer.from(index > 0 ? `,${item}` : item);
  }
  yield Buffer.from(`${closing}\n`);
}

export async function exportNodes(
  app: App,
  caller: Caller,
  selection: Selection,
  format: ExportFormat,
): Promise<Buffer> {
  const nodes = await selectNodes(app.store, caller, selection);
  const uuids = nodes.map(({ uuid }) => uuid);
  const ports = groupBy(await having(app.store.ports, 'node_uuid', uuids), (port) => port.node_uuid);
  const groups = groupBy(await having(app.store.portgroups, 'node_uuid', uuids), (group) => group.node_uuid);
  const documents = await mapInTurns(nodes, (node) =>
    documentOf(app, caller, node, ports.get(node.uuid) ?? [], groups.get(node.uuid) ?? []),
  );
  if (format === 'xlsx') return buffer(writeWorkbook(await gridOf(documents)));
  const chunks =
    format === 'json'
      ? writeJson(documents)
      : format === 'yaml'
        ? writeYaml(documents)
        : writeDelimited(await gridOf(documents), format === 'csv' ? ',' : '\t');
  return Buffer.concat(await mapInTurns(chunks, (chunk) => chunk));
}
