// The parts of a node that have routes of their own.
import type { JsonObject } from '../base/json.ts';
import type { Validation } from '../interfaces/drivers.ts';
import { Refusal } from '../model/errors.ts';
import { interfaceKinds, type Node } from '../model/node.ts';
import type { PolicyName } from '../model/policy.ts';
import { publicText } from '../store/history.ts';
import { type NodeRequest, requireIdle, supported } from './management.ts';
import { nodes } from './nodes.ts';

async function edit(
  { app, caller, node }: NodeRequest,
  policy: PolicyName,
  change: (node: Node) => Partial<Node>,
): Promise<void> {
  await nodes.update(app, caller, node.uuid, { policies: [policy], change });
}

export function setMaintenance(request: NodeRequest, on: boolean, reason: string | null): Promise<void> {
  const policy = on ? 'baremetal:node:set_maintenance' : 'baremetal:node:clear_maintenance';
  return edit(request, policy, () => ({ maintenance: on, maintenance_reason: reason }));
}

export function setConsole(request: NodeRequest, on: boolean): Promise<void> {
  return edit(request, 'baremetal:node:set_console_state', (node) => {
    if (on || !node.console_enabled) supported(node, 'console', request.app.drivers.bind(node).console);
    return { console_enabled: on };
  });
}

export function setTargetRaid(request: NodeRequest, config: JsonObject): Promise<void> {
  return edit(request, 'baremetal:node:set_raid_state', (node) => {
    if (node.raid_interface === 'no-raid' && Object.keys(config).length > 0) {
      throw new Refusal('not-found', `Driver ${node.driver} does not support raid. Set the node's raid_interface.`);
    }
    requireIdle(node, 'changing target_raid_config');
    return { target_raid_config: config };
  });
}

/** What each interface thinks of the node's settings. No BMC is asked. */
export function validateNode({ app, node }: NodeRequest): Record<string, Validation> {
  const results = interfaceKinds
    .filter((kind) => kind !== 'vendor')
    .map((kind): [string, Validation] => {
      const { result, reason } = app.drivers.validate(node, kind);
      return [kind, { result: result ?? false, reason: reason && publicText(node, reason) }];
    });
  return Object.fromEntries(results);
}
