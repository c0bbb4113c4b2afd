import { Refusal } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import type { Allocation } from '../../model/resources.ts';
import { allocations } from '../../services/allocations.ts';
import { nodes } from '../../services/nodes.ts';
import { referenced } from '../../services/records.ts';
import { listOf, nullable, oneOf, orElse, uuid, uuidOrName } from '../kit/kinds.ts';
import { dictionary, editable, field, identityFields, optionalText } from './fields.ts';
import { filter } from './listing.ts';
import { recordName, traitList } from './names.ts';
import { nodeRoute } from './nodes.ts';
import { defineResource } from './resource.ts';
import { type IronicCall, type IronicRoute, ironicRoute } from './route.ts';
import { since } from './versions.ts';
import { renderOne } from './view.ts';

type Body = Partial<Allocation> & { node?: string };

/** Here Ironic answers 400 for a missing node. A project gets 404, as for every node that it may not see. */
function openNode({ app, caller }: IronicCall, identity: string): Promise<Node> {
  const node = nodes.get(app, caller, identity);
  return caller.project === null ? referenced('the node', node) : node;
}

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
    node: filter(uuidOrName, async (identity, call) => ({ node_uuid: (await openNode(call, identity)).uuid })),
  },
  toRecord: ({ node, ...allocation }: Body) => ({ ...allocation, node_uuid: node }),
  // The allocation is already finished, but clients expect `allocating` here and the result on their next request.
  asCreated: (allocation, body: Body) =>
    body.node ? allocation : { ...allocation, state: 'allocating', node_uuid: null, last_error: null },
});

function allocationOf(node: Node): string {
  if (node.allocation_uuid) return node.allocation_uuid;
  throw new Refusal('not-found', `Allocation for node ${node.name ?? node.uuid} was not found.`);
}

const underNode = { path: '/v1/nodes/:node/allocation', since: 52 } as const;

export const allocationRoutes: IronicRoute[] = [
  ...routes,
  ironicRoute({
    ...underNode,
    method: 'GET',
    policy: 'baremetal:allocation:get',
    ownerAware: true,
    summary: "Show a node's allocation",
    query: { fields: views.chosen },
    answer: views.schema,
    async handle(call) {
      const node = await openNode(call, call.params.node);
      const allocation = await allocations.get(call.app, call.caller, allocationOf(node));
      return renderOne(call.query.fields ?? views.full(call.version), allocation, call);
    },
  }),
  nodeRoute({
    ...underNode,
    method: 'DELETE',
    // The allocation has an owner of its own, which its use case checks.
    policy: 'baremetal:node:get',
    summary: "Delete a node's allocation",
    status: 204,
    async handle(call) {
      await allocations.delete(call.app, call.caller, allocationOf(call.node));
    },
  }),
];
