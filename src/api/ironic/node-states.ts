import type { Node } from '../../model/node.ts';
import { setConsole, setMaintenance, setTargetRaid, validateNode } from '../../services/node-settings.ts';
import { requestBootMode, requestPower, requestSecureBoot } from '../../services/power.ts';
import { consoleInfo } from '../../services/terminal-ports.ts';
import { flag, integer, nullable, oneOf, record, required, text, uuid } from '../kit/kinds.ts';
import { nodeInQuery } from './names.ts';
import { nodeFields } from './node-fields.ts';
import { nodeResource, nodeRoute } from './nodes.ts';
import { provisionRoute } from './provision.ts';
import { raidConfig } from './raid.ts';
import { type IronicRoute, ironicRoute, setLocation } from './route.ts';
import { choiceSince, datedRecord, since } from './versions.ts';
import { renderOne, viewsOf } from './view.ts';

const stateField =
  /^(console_enabled|last_error|boot_mode|secure_boot|provision_updated_at|(target_)?(power_state|provision_state|raid_config))$/;
const states = viewsOf<Node>(
  'nodes',
  Object.fromEntries(Object.entries(nodeFields).filter(([name]) => stateField.test(name))),
);

const powerTarget = choiceSince({
  'power on': 1,
  'power off': 1,
  rebooting: 1,
  'soft power off': 27,
  'soft rebooting': 27,
});
const validation = {
  method: 'GET',
  summary: "Check a node's settings for each interface",
  policy: 'baremetal:node:validate',
} as const;

export const nodeStateRoutes: IronicRoute[] = [
  provisionRoute,
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/states',
    summary: "Show a node's states",
    policy: 'baremetal:node:get_states',
    ownsPathsBelow: true,
    answer: states.schema,
    handle: (call) => renderOne(states.full(call.version), call.node, call),
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/states/power',
    summary: "Change a node's power state",
    policy: 'baremetal:node:set_power_state',
    body: datedRecord({ target: required(powerTarget), timeout: since(27, nullable(integer(1))) }),
    status: 202,
    async handle(call) {
      await requestPower(call.app, call.caller, call.node.uuid, call.body.target, call.body.timeout ?? undefined);
      setLocation(call, `nodes/${call.params.node}/states`);
    },
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/states/boot_mode',
    summary: "Change a node's boot mode",
    policy: 'baremetal:node:set_boot_mode',
    since: 76,
    body: record({ target: required(oneOf(['uefi', 'bios'])) }),
    status: 202,
    async handle(call) {
      await requestBootMode(call.app, call.caller, call.node.uuid, call.body.target);
      setLocation(call, `nodes/${call.params.node}/states`);
    },
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/states/secure_boot',
    summary: 'Turn secure boot on or off',
    policy: 'baremetal:node:set_secure_boot',
    since: 76,
    body: record({ target: required(flag) }),
    status: 202,
    async handle(call) {
      await requestSecureBoot(call.app, call.caller, call.node.uuid, call.body.target);
      setLocation(call, `nodes/${call.params.node}/states`);
    },
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/states/raid',
    summary: 'Set the RAID layout that a node is to get',
    policy: 'baremetal:node:set_raid_state',
    since: 12,
    before: 406,
    body: raidConfig,
    status: 204,
    handle: (call) => setTargetRaid(call, call.body),
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/states/console',
    summary: "Show how to reach a node's console",
    policy: 'baremetal:node:get_console',
    async handle(call) {
      const { console_enabled } = call.node;
      return { console_enabled, console_info: console_enabled ? consoleInfo(call.app, call.node) : null };
    },
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/states/console',
    summary: "Start or stop a node's console",
    policy: 'baremetal:node:set_console_state',
    body: record({ enabled: required(flag) }),
    status: 202,
    async handle(call) {
      await setConsole(call, call.body.enabled);
      setLocation(call, `nodes/${call.params.node}/states/console`);
    },
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/maintenance',
    summary: 'Put a node in maintenance',
    policy: 'baremetal:node:set_maintenance',
    body: record({ reason: nullable(text(65_535)) }),
    status: 202,
    handle: (call) => setMaintenance(call, true, call.body.reason ?? null),
  }),
  nodeRoute({
    method: 'DELETE',
    path: '/v1/nodes/:node/maintenance',
    summary: 'Take a node out of maintenance',
    policy: 'baremetal:node:clear_maintenance',
    status: 202,
    handle: (call) => setMaintenance(call, false, null),
  }),
  nodeRoute({ ...validation, path: '/v1/nodes/:node/validate', handle: validateNode }),
  ironicRoute({
    ...validation,
    path: '/v1/nodes/validate',
    ownerAware: true,
    query: { node: nodeInQuery, node_uuid: uuid },
    async handle(call) {
      const node = await nodeResource.open(call, call.query.node_uuid ?? call.query.node, validation.policy);
      return validateNode({ ...call, node });
    },
  }),
];
