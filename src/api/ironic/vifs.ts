import { invalid } from '../../model/errors.ts';
import { attachVif, detachVif, listVifs, type VifRequest } from '../../services/vifs.ts';
import {
  listOf,
  mac,
  nullable,
  object,
  oneOf,
  readValue,
  record,
  refine,
  required,
  text,
  uuid,
  uuidOrName,
} from '../kit/kinds.ts';
import { nodeRoute } from './nodes.ts';
import { type IronicRoute, ironicRoute } from './route.ts';

const vif = refine(object, (value): VifRequest => {
  const part = (key: string): string | undefined => (value[key] == null ? undefined : readValue(uuid, value[key], key));
  const id = readValue(uuidOrName, value.id, 'id');
  if ('port_uuid' in value && 'portgroup_uuid' in value) throw invalid('Give port_uuid or portgroup_uuid, not both.');
  return { id, port_uuid: part('port_uuid'), portgroup_uuid: part('portgroup_uuid'), vlan: value.vlan };
});

const networkEvent = record({
  event: required(oneOf(['network.bind_port', 'network.unbind_port', 'network.delete_port'])),
  port_id: required(uuid),
  mac_address: required(mac),
  status: required(text()),
  device_id: nullable(uuid),
  'binding:host_id': nullable(uuid),
  'binding:vnic_type': nullable(text()),
});

export const vifRoutes: IronicRoute[] = [
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/vifs',
    summary: "List a node's VIFs",
    policy: 'baremetal:node:vif:list',
    since: 28,
    handle: async ({ app, node }) => ({ vifs: await listVifs(app, node) }),
  }),
  nodeRoute({
    method: 'POST',
    path: '/v1/nodes/:node/vifs',
    summary: 'Attach a VIF to a free port or port group',
    policy: 'baremetal:node:vif:attach',
    since: 28,
    body: vif,
    status: 204,
    handle: ({ app, caller, node, body }) => attachVif(app, caller, node, body),
  }),
  nodeRoute({
    method: 'DELETE',
    path: '/v1/nodes/:node/vifs/:vif',
    summary: 'Detach a VIF',
    asksForLastPart: true,
    policy: 'baremetal:node:vif:detach',
    since: 28,
    status: 204,
    handle: ({ app, caller, node, params }) => detachVif(app, caller, node, readValue(uuidOrName, params.vif, 'vif')),
  }),
  ironicRoute({
    method: 'POST',
    path: '/v1/events',
    summary: 'Report what happened to VIFs; the events are only logged',
    policy: 'baremetal:events:post',
    since: 54,
    body: record({ events: required(listOf(networkEvent, 1)) }),
    status: 204,
    handle: ({ app, body }) => app.log.debug({ events: body.events }, 'Network events arrived'),
  }),
];
