import type { Node } from '../../model/node.ts';
import type { LockStatus } from '../../model/power-lock.ts';
import { nodes } from '../../services/nodes.ts';
import { lockPolicy, setPowerLock } from '../../services/power-lock.ts';
import { nullable, record, text } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

const common = { path: '/wrought/v1/nodes/:node/lock', ownerAware: true } as const;
const query = { seen: text(64, 1) };
const statusOf = ({ uuid, name, power_lock }: Node): LockStatus => ({ uuid, name, power_lock });

export const lockRoutes: Route[] = [
  route({
    ...common,
    method: 'GET',
    summary: "Show whether a node's power is locked",
    policy: 'baremetal:node:get',
    handle: async ({ app, caller, params }) => statusOf(await nodes.get(app, caller, params.node)),
  }),
  route({
    ...common,
    method: 'PUT',
    summary: "Forbid every change of a node's power, by anyone",
    policy: lockPolicy,
    query,
    body: record({ reason: nullable(text()) }),
    handle: async ({ app, caller, params, body, query: { seen } }) =>
      statusOf(await setPowerLock(app, caller, params.node, body, seen)),
  }),
  route({
    ...common,
    method: 'DELETE',
    summary: "Allow changes of a node's power again",
    policy: lockPolicy,
    query,
    handle: async ({ app, caller, params, query: { seen } }) =>
      statusOf(await setPowerLock(app, caller, params.node, null, seen)),
  }),
];
