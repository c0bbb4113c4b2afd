import { diskPolicies, forgetDisk, showDisks, vouchFor } from '../../services/disks.ts';
import { readValue, text } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

export const diskRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/wrought/v1/nodes/:node/disks',
    summary: "Show what is known of each of a node's disks",
    policy: diskPolicies.read,
    ownerAware: true,
    handle: ({ app, caller, params }) => showDisks(app, caller, params.node),
  }),
  route({
    method: 'DELETE',
    path: '/wrought/v1/nodes/:node/disks/:disk',
    summary: 'Say that a disk has been taken out, by its serial number, WWN or name',
    policy: diskPolicies.tell,
    ownerAware: true,
    handle: ({ app, caller, params }) =>
      forgetDisk(app, caller, params.node, readValue(text(255, 1), params.disk, 'disk')),
  }),
  route({
    method: 'DELETE',
    path: '/wrought/v1/nodes/:node/doubt',
    summary: 'Say that a node in doubt means the right machine, so that it may be erased',
    policy: diskPolicies.tell,
    ownerAware: true,
    query: { seen: text(4096, 1) },
    handle: ({ app, caller, params, query }) => vouchFor(app, caller, params.node, query.seen),
  }),
];
