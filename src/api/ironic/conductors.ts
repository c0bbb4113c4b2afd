import type { Conductor } from '../../model/resources.ts';
import { conductorNamed, shardSizes } from '../../services/conductors.ts';
import { flag, listOf, text } from '../kit/kinds.ts';
import { type Fields, field, linksTo, time } from './fields.ts';
import { type ListQuery, listing } from './listing.ts';
import { type IronicCall, type IronicRoute, ironicRoute } from './route.ts';
import { listSchema, listView, renderOne, viewsOf } from './view.ts';

const fields: Fields<Conductor> = {
  hostname: field(text(), { shown: 'brief' }),
  conductor_group: field(text(), { shown: 'brief' }),
  alive: field(flag, { shown: 'brief' }),
  drivers: field(listOf(text())),
  created_at: field(time),
  updated_at: field(time),
  links: linksTo((row) => `conductors/${row.hostname}`, { shown: 'always', reads: ['hostname'] }),
};
const views = viewsOf('conductors', fields);

const open = (hostname: string, { app }: IronicCall): Promise<Conductor> => conductorNamed(app, hostname);

const list = listing<Conductor>({
  table: 'conductors',
  key: 'conductors',
  fields,
  marker: { kind: text(255, 1), column: 'hostname', open },
});
const read = { method: 'GET', policy: 'baremetal:conductor:get', since: 49 } as const;

export const conductorRoutes: IronicRoute[] = [
  ironicRoute({
    ...read,
    path: '/v1/conductors',
    summary: 'List the conductors',
    query: { ...list.params, fields: views.chosen, detail: flag },
    answer: (version) => listSchema('conductors', views, version),
    handle: (call) => list.page(call as IronicCall<ListQuery>, listView(views, call), []),
  }),
  ironicRoute({
    ...read,
    path: '/v1/conductors/:hostname',
    summary: 'Show one conductor',
    query: { fields: views.chosen },
    answer: views.schema,
    handle: async (call) =>
      renderOne(call.query.fields ?? views.full(call.version), await open(call.params.hostname, call), call),
  }),
  ironicRoute({
    method: 'GET',
    path: '/v1/shards',
    summary: 'Count the nodes of each shard; those of none are under "None"',
    policy: 'baremetal:shards:get',
    since: 82,
    handle: async ({ app }) => ({ shards: await shardSizes(app) }),
  }),
];
