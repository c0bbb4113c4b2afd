// The parts of a node that have routes of their own.
import type { JsonObject } from '../base/json.ts';
import type { Validation } from '../interfaces/drivers.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { type InterfaceKind, interfaceKinds, type Node } from '../model/node.ts';
import type { PolicyName } from '../model/policy.ts';
import { resolveStep } from '../steps/requested-steps.ts';
import { publicText } from '../store/history.ts';
import { type NodeRequest, requireIdle, supported } from './management.ts';
import { nodes } from './nodes.ts';
import { templateSteps } from './planning.ts';
import { wiringProblem } from './wiring.ts';
import { syncTerminalPorts } from './terminal-ports.ts';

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

export async function setConsole(request: NodeRequest, on: boolean): Promise<void> {
  const { drivers } = request.app;
  await edit(request, 'baremetal:node:set_console_state', (node) => {
    if (on || !node.console_enabled) supported(node, 'console', drivers.bind(node).console);
    const { result, reason = '' } = drivers.validate(node, 'console');
    if (on && result === false) throw invalid(reason);
    return { console_enabled: on };
  });
  await syncTerminalPorts(request.app);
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

/** Whether the traits that the instance asks for are the node's, and their templates' steps exist. */
async function validateTemplates({ app, node }: NodeRequest): Promise<Validation> {
  try {
    for (const step of await templateSteps(app.store, node)) {
      if (step.priority !== 0) resolveStep(node, app.settings, 'deploy', step);
    }
    return { result: true };
  } catch (error) {
    if (error instanceof Refusal && error.kind !== 'unavailable') return { result: false, reason: error.message };
    throw error;
  }
}

async function validateWiring({ app, node }: NodeRequest): Promise<Validation> {
  const reason = await wiringProblem(app, app.store, node, ['provisioning', 'tenant']);
  return { result: reason === undefined, reason };
}

/** What needs more than the node's own fields. */
const storedChecks: Partial<Record<InterfaceKind, typeof validateWiring>> = {
  deploy: validateTemplates,
  network: validateWiring,
};

/** What each interface thinks of the node's settings. No BMC is asked. */
export async function validateNode(request: NodeRequest): Promise<Record<string, Validation>> {
  const { app, node } = request;
  const results: Record<string, Validation> = {};
  for (const kind of interfaceKinds.filter((each) => each !== 'vendor')) {
    const own = app.drivers.validate(node, kind);
    const { result, reason } = (own.result && (await storedChecks[kind]?.(request))) || own;
    results[kind] = { result: result ?? false, reason: reason && publicText(node, reason) };
  }
  return results;
}
