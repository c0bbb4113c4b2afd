// A VIF is a port of OpenStack's network service. The only network interface, `noop`, leaves switches alone, so it
// has nothing to bind one to. As in Ironic it accepts the calls, because Nova makes them for every instance.
import { invalid } from '../../model/errors.ts';
import {
  listOf,
  mac,
  nullable,
  object,
  oneOf,
  record,
  refine,
  required,
  text,
  uuid,
  uuidOrName,
} from '../kit/kinds.ts';
import { nodeRoute } from './nodes.ts';
import { type IronicRoute, ironicRoute } from './route.ts';

const vif = refine(object, (value) => {
  uuidOrName.read(value.id, 'id');
  if ('port_uuid' in value && 'portgroup_uuid' in value) throw invalid('Give port_uuid or portgroup_uuid, not both.');
  return value;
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
    summary: "List a node's VIFs; with the network interface noop there are none",
    policy: 'baremetal:node:vif:list',
    since: 28,
    handle: () => ({ vifs: [] }),
  }),
  nodeRoute({
    method: 'POST',
    path: '/v1/nodes/:node/vifs',
    summary: 'Attach a VIF; with the network interface noop this changes nothing',
    policy: 'baremetal:node:vif:attach',
    since: 28,
    body: vif,
    status: 204,
    handle: ({ app, node, body }) => app.log.debug({ node: node.uuid, vif: body.id }, 'A VIF was offered'),
  }),
  nodeRoute({
    method: 'DELETE',
    path: '/v1/nodes/:node/vifs/:vif',
    summary: 'Detach a VIF; with the network interface noop this changes nothing',
    policy: 'baremetal:node:vif:detach',
    since: 28,
    status: 204,
    handle: ({ app, node, params }) =>
      app.log.debug({ node: node.uuid, vif: uuidOrName.read(params.vif, 'vif') }, 'A VIF was withdrawn'),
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
