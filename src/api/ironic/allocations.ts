import { Refusal } from '../../model/errors.ts';
import type { Allocation } from '../../model/resources.ts';
import { allocations } from '../../services/allocations.ts';
import type { NodeRequest } from '../../services/management.ts';
import { nodes } from '../../services/nodes.ts';
import { referenced } from '../../services/records.ts';
import { listOf, nullable, oneOf, orElse, uuid, uuidOrName } from '../kit/kinds.ts';
import { dictionary, editable, field, identityFields, optionalText } from './fields.ts';
import { filter } from './listing.ts';
import { recordName, traitList } from './names.ts';
import { nodeRoute } from './nodes.ts';
import { defineResource } from './resource.ts';
import type { IronicRoute } from './route.ts';
import { since } from './versions.ts';
import { renderOne } from './view.ts';

type Body = Partial<Allocation> & { node?: string };

const { routes, views } = defineResource<Allocation>({
  path: 'allocations',
  param: 'allocation',
  since: 52,
  patchSince: 57,
  writesBefore: 405,
  records: allocations,
  identity: uuidOrName,
  detail: 'always',
  fields: {
    ...identityFields('allocations'),
    name: field(nullable(recordName), editable),
    state: field(oneOf(['allocating', 'active', 'error']), { filter: true }),
    node_uuid: field(nullable(uuid)),
    node: field(since(58, nullable(uuidOrName), 'invalid'), { create: true, shown: 'never' }),
    resource_class: field(optionalText(80), { create: true, filter: true }),
    traits: field(orElse(traitList, []), { create: true }),
    candidate_nodes: field(orElse(listOf(uuidOrName, 0, 1000), []), { create: true }),
    owner: field(optionalText(), { since: 60, create: true, filter: true }),
    last_error: field(optionalText(4096)),
    extra: field(dictionary, editable),
  },
  filters: {
    node: filter(uuidOrName, async (identity, { app, caller }) => ({
      node_uuid: (await referenced('node', nodes.open(app.store, caller, identity))).uuid,
    })),
  },
  toRecord: ({ node, ...allocation }: Body) => ({ ...allocation, node_uuid: node }),
  // The search is over already, but clients expect to be told of it by their next request.
  asCreated: (allocation, body: Body) =>
    body.node ? allocation : { ...allocation, state: 'allocating', node_uuid: null, last_error: null },
});

function allocationOf({ node }: NodeRequest): string {
  if (node.allocation_uuid) return node.allocation_uuid;
  throw new Refusal('not-found', `Allocation for node ${node.name ?? node.uuid} was not found.`);
}

// The node need only be visible: the allocation has an owner of its own, and its use cases check that.
const underNode = { path: '/v1/nodes/:node/allocation', policy: 'baremetal:node:get', since: 52 } as const;

export const allocationRoutes: IronicRoute[] = [
  ...routes,
  nodeRoute({
    ...underNode,
    method: 'GET',
    summary: "Show a node's allocation",
    query: { fields: views.chosen },
    answer: views.schema,
    async handle(call) {
      const allocation = await allocations.open(call.app.store, call.caller, allocationOf(call));
      return renderOne(call.query.fields ?? views.full(call.version), allocation, call);
    },
  }),
  nodeRoute({
    ...underNode,
    method: 'DELETE',
    summary: "Delete a node's allocation",
    status: 204,
    async handle(call) {
      await allocations.delete(call.app, call.caller, allocationOf(call));
    },
  }),
];
