import { bootTrailOf } from '../../services/network-boots.ts';
import { nodes } from '../../services/nodes.ts';
import { type Route, route } from '../kit/route.ts';

const policy = 'baremetal:node:history:get';

export const bootTrailRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/wrought/v1/nodes/:node/boot-trail',
    summary: "Show how far the agent's running or last boot has come",
    policy,
    ownerAware: true,
    handle: async ({ app, caller, params }) => bootTrailOf(app, await nodes.get(app, caller, params.node, policy)),
  }),
];
