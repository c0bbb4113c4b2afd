import { forbidden, invalid } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import type { PolicyName } from '../../model/policy.ts';
import { allowed } from '../../model/policy.ts';
import { chassis } from '../../services/chassis.ts';
import { nodesDrivenBy } from '../../services/conductors.ts';
import { normalizeUuid } from '../../services/identity.ts';
import type { Where } from '../../services/lists.ts';
import { interfaceFields } from '../../services/node-edits.ts';
import { nodes, ofProject } from '../../services/nodes.ts';
import { commaList, flag, type Kind, type Params, text, uuid, uuidOrName } from '../kit/kinds.ts';
import { type Filter, filter } from './listing.ts';
import { nodeInPath } from './names.ts';
import { nodeFields } from './node-fields.ts';
import { defineResource } from './resource.ts';
import { type IronicCall, type IronicRoute, type IronicSpec, ironicRoute } from './route.ts';
import { since } from './versions.ts';

const isSet = (wanted: boolean): { not: null } | null => (wanted ? { not: null } : null);

export async function ofChassis(chassis_uuid: string, { app, caller }: IronicCall): Promise<Where<Node>> {
  // A project may filter its own nodes by chassis, though it may not read a chassis.
  if (caller.project === null) await chassis.get(app, caller, chassis_uuid);
  return { chassis_uuid };
}

export const nodeResource = defineResource<Node>({
  path: 'nodes',
  param: 'node',
  records: nodes,
  fields: nodeFields,
  identity: nodeInPath,
  detail: 'route',
  filters: {
    associated: filter(flag, (wanted) => ({ instance_uuid: isSet(wanted) })),
    chassis_uuid: filter(uuid, ofChassis),
    conductor: filter(since(49, text()), (hostname, { app }) => nodesDrivenBy(app, hostname)),
    description_contains: filter(text(4096, 1), (contains) => ({ description: { contains } })),
    project: filter(text(), (project, { caller }) => {
      if (caller.project !== project && !allowed(caller, 'baremetal:node:list_all'))
        throw forbidden('project must be your own project.');
      return ofProject(project);
    }),
    shard: filter(since(82, commaList(text())), (shards) => ({ shard: { in: shards } })),
    sharded: filter(since(82, flag), (wanted) => ({ shard: isSet(wanted) })),
    include_children: filter(since(83, flag), () => ({})),
    parent_node: filter(since(83, uuidOrName), async (parent, { app, caller }) => ({
      parent_node: normalizeUuid(parent) ?? (await nodes.get(app, caller, parent)).uuid,
    })),
  },
  implied: (query) => (query.include_children || query.parent_node ? {} : { parent_node: null }),
  toRecord: (body, { version }) => ({ ...body, provision_state: version < 11 ? 'available' : 'enroll' }),
  patchQuery: { reset_interfaces: since(45, flag) },
  widen(change, { query }) {
    if (!query.reset_interfaces) return change;
    if (!change.driver) throw invalid("reset_interfaces can only be used when changing the node's driver.");
    return { ...Object.fromEntries(interfaceFields.map((name) => [name, null])), ...change };
  },
});

function nodeInUrl(call: IronicCall, policy?: PolicyName): Promise<Node> {
  return nodeResource.open(call, (call.params as { node?: string }).node, policy);
}

/** A route under one node. Its handler runs only if the caller may see that node, and has the policy on it. */
export function nodeRoute<
  Path extends `/v1/nodes/:node/${string}`,
  Query extends Params = Record<never, never>,
  Body = undefined,
>(spec: IronicSpec<Path, Query, Body, { node: Node }> & { policy: PolicyName }): IronicRoute {
  return ironicRoute<Path, Query, Body>({
    ...spec,
    ownerAware: true,
    checkRight: ({ app, caller, params }) => nodes.get(app, caller, (params as { node: string }).node, spec.policy),
    handle: async (call) => spec.handle({ ...call, node: await nodeInUrl(call, spec.policy) }),
  });
}

export async function ofNodeInUrl(call: IronicCall): Promise<{ node_uuid: string }> {
  return { node_uuid: (await nodeInUrl(call)).uuid };
}

/** A filter for the records of one node. */
export function byNode<T extends { node_uuid: string }>(kind: Kind<string>): Filter<T> {
  return filter(
    kind,
    async (identity, call) => ({ node_uuid: (await nodeResource.open(call, identity)).uuid }) as Where<T>,
  );
}
