// What the service has recorded about a node: history, inventory, BIOS settings, firmware, and its children.
import { Refusal } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import type { BiosSetting, FirmwareComponent, HistoryEvent } from '../../model/resources.ts';
import {
  biosSettingsOf,
  firmwareOf,
  historyEventOf,
  lastInspectionOf,
  visibleChildrenOf,
} from '../../services/node-records.ts';
import { flag, readValue, text, uuid, uuidOrName } from '../kit/kinds.ts';
import { type ApiField, type Fields, field, linkList, linksTo, optionalText, output, time } from './fields.ts';
import { type ListQuery, listing } from './listing.ts';
import { nodeRoute } from './nodes.ts';
import type { IronicCall, IronicRoute } from './route.ts';
import { links } from './urls.ts';
import { since } from './versions.ts';
import { listSchema, listView, renderOne, viewsOf } from './view.ts';

const historyFields: Fields<HistoryEvent> = {
  uuid: field(uuid, { shown: 'brief' }),
  created_at: field(time, { shown: 'brief' }),
  severity: field(text(), { shown: 'brief' }),
  event_type: field(text()),
  event: field(text(4096), { shown: 'brief' }),
  conductor: field(optionalText()),
  user: field(optionalText()),
  project: field(optionalText(), { since: 113 }),
  state: field(optionalText(), { since: 115 }),
  target_provision_state: field(optionalText(), { since: 115 }),
  duration_seconds: field(output({ type: ['number', 'null'] }), { since: 115 }),
  links: field(linkList, {
    shown: 'always',
    reads: ['node_uuid'],
    show: (row, { base }) => links(base, `nodes/${row.node_uuid}/history/${row.uuid}`).slice(0, 1),
  }),
};
const history = viewsOf('history', historyFields);
const cut = ({ event }: HistoryEvent): string =>
  event.length > 255 ? `${Array.from(event).slice(0, 251).join('')}...` : event;
const shortHistory = viewsOf('history', { ...historyFields, event: field(text(), { shown: 'brief', show: cut }) });

const historyEvent = (identity: string, call: IronicCall): Promise<HistoryEvent> =>
  historyEventOf(call.app, (call as IronicCall & { node: Node }).node, identity);

const historyList = listing<HistoryEvent>({
  table: 'history',
  key: 'history',
  fields: historyFields,
  marker: { kind: uuid, column: 'uuid', open: historyEvent },
});

const times = { created_at: field(time, { shown: 'always' }), updated_at: field(time, { shown: 'always' }) };
const registryKeys = [
  'attribute_type',
  'allowable_values',
  'lower_bound',
  'upper_bound',
  'min_length',
  'max_length',
  'read_only',
  'reset_required',
  'unique',
];
const fromRegistry = (key: string): ApiField<BiosSetting> =>
  field(output({}), {
    since: 74,
    reads: ['registry'],
    show: ({ registry }) => registry[key] ?? (key === 'allowable_values' ? [] : null),
  });

const bios = viewsOf<BiosSetting>('biosSettings', {
  ...times,
  name: field(text(), { shown: 'brief' }),
  // Always text, whatever its type on the BMC, because typed clients expect that.
  value: field(optionalText(), {
    shown: 'brief',
    show: ({ value }) => (value === null || typeof value === 'string' ? value : JSON.stringify(value)),
  }),
  ...Object.fromEntries(registryKeys.map((key) => [key, fromRegistry(key)])),
  links: linksTo((row) => `nodes/${row.node_uuid}/bios/${encodeURIComponent(row.name)}`, {
    shown: 'always',
    reads: ['node_uuid', 'name'],
  }),
});

const firmware = viewsOf<FirmwareComponent>('firmwareComponents', {
  ...times,
  component: field(text()),
  initial_version: field(text()),
  current_version: field(optionalText()),
  last_version_flashed: field(optionalText()),
  vendor: field(optionalText(), { since: 114 }),
  model: field(optionalText(), { since: 114 }),
  serial_number: field(optionalText(), { since: 114 }),
});

export const nodeRecordRoutes: IronicRoute[] = [
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/history',
    summary: 'List what has happened to a node',
    policy: 'baremetal:node:history:get',
    since: 78,
    query: { ...historyList.params, detail: flag },
    answer: (version) => listSchema('history', history, version),
    handle(call) {
      const view = call.query.detail ? history.full(call.version) : shortHistory.brief(call.version);
      return historyList.page(call as IronicCall<ListQuery>, view, [{ node_uuid: call.node.uuid }]);
    },
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/history/:event',
    summary: "Show one event of a node's history",
    policy: 'baremetal:node:history:get',
    since: 78,
    answer: history.schema,
    handle: async (call) =>
      renderOne(
        history.full(call.version),
        await historyEvent(readValue(uuidOrName, call.params.event, 'event'), call),
        call,
      ),
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/inventory',
    summary: "Show the result of a node's last inspection",
    policy: 'baremetal:node:inventory:get',
    since: 81,
    async handle({ app, caller, node, params }) {
      const last = await lastInspectionOf(app, caller, node);
      if (!last) throw new Refusal('not-found', `Node ${params.node} has no inventory yet. Inspect it first.`);
      return last;
    },
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/bios',
    summary: "List a node's BIOS settings, as last read",
    policy: 'baremetal:node:bios:get',
    since: 40,
    query: { fields: since(74, bios.chosen, 'invalid'), detail: since(74, flag, 'invalid') },
    answer: (version) => listSchema('bios', bios, version),
    async handle(call) {
      const settings = await biosSettingsOf(call.app, call.node);
      return { bios: await listView(bios, call).render(settings, call) };
    },
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/bios/:setting',
    summary: 'Show one BIOS setting',
    policy: 'baremetal:node:bios:get',
    since: 40,
    answer: (version) => ({ type: 'object', additionalProperties: bios.schema(version) }),
    async handle(call) {
      const { node, setting: name } = call.params;
      const [setting] = await biosSettingsOf(call.app, call.node, name);
      if (!setting) throw new Refusal('not-found', `Node ${node} doesn't have a BIOS setting '${name}'.`);
      return { [name]: await renderOne(bios.full(call.version), setting, call) };
    },
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/firmware',
    summary: "List a node's firmware, as last read",
    policy: 'baremetal:node:firmware:get',
    since: 86,
    query: { fields: firmware.chosen, detail: flag },
    answer: (version) => listSchema('firmware', firmware, version),
    async handle(call) {
      const components = await firmwareOf(call.app, call.node);
      return { firmware: await (call.query.fields ?? firmware.full(call.version)).render(components, call) };
    },
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/children',
    summary: "List the UUIDs of a node's children",
    policy: 'baremetal:node:get',
    since: 83,
    handle: async ({ app, caller, node, base }) => ({
      children: await visibleChildrenOf(app, caller, node),
      links: { href: `${base}/v1/nodes?parent_node=${node.uuid}`, rel: 'children' },
    }),
  }),
];
