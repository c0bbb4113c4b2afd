import { explainNode } from '../../services/explanations.ts';
import { listFleet } from '../../services/fleet.ts';
import { commaList, text } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

export const selector = text(4096, 1);
export const nodeOrPattern = text(255, 1);

export const fleetRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/wrought/v1/fleet',
    summary: 'List the nodes that names, patterns and a selector mean, with the step that each is at',
    policy: 'baremetal:node:list',
    query: { nodes: commaList(nodeOrPattern), selector },
    handle: ({ app, caller, query }) => listFleet(app, caller, query),
  }),
  route({
    method: 'GET',
    path: '/wrought/v1/nodes/:node/explanation',
    summary: 'Say what a node is doing or why it failed, and what to do next',
    policy: 'baremetal:node:get',
    ownerAware: true,
    handle: ({ app, caller, params }) => explainNode(app, caller, params.node),
  }),
];
