// The parts of a node that have routes of their own.

import type { JsonObject } from '../base/json.ts';
import { messageOf } from '../base/text.ts';
import type { Validation } from '../interfaces/drivers.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { type InterfaceKind, interfaceKinds, type Node } from '../model/node.ts';
import type { PolicyName } from '../model/policy.ts';
import { mayUseNeutron } from '../model/wiring.ts';
import { resolveStep } from '../steps/requested-steps.ts';
import { publicText } from '../store/history.ts';
import { volumesOf } from '../store/volumes.ts';
import { type NodeRequest, requireIdle, supported } from './management.ts';
import { nodes } from './nodes.ts';
import { checkBootVolume, templateSteps } from './planning.ts';
import { templatesOf } from './snapshot.ts';
import { syncTerminalPorts } from './terminal-ports.ts';
import { callOf, vifServiceOf } from './vifs.ts';
import { cablesOf, wiringProblem } from './wiring.ts';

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

/** Checks that need records other than the node itself. */
const storedChecks: Partial<Record<InterfaceKind, (request: NodeRequest) => Promise<void>>> = {
  // The traits that the instance asks for must be the node's, and their templates' steps must exist.
  async deploy({ app, node }) {
    for (const step of templateSteps(node, await templatesOf(app.store, node))) {
      if (step.priority !== 0) resolveStep(node, app.settings, 'deploy', step);
    }
  },
  async network({ app, caller, node }) {
    const cables = await cablesOf(app.store, node);
    // Nova attaches its VIFs just before the deploy, so a node in Neutron is valid without one.
    const purposes = mayUseNeutron(node)
      ? (['provisioning', 'cleaning'] as const)
      : (['provisioning', 'tenant'] as const);
    const reason = wiringProblem(app, node, cables, purposes);
    if (reason !== undefined) throw invalid(reason);
    const vifs = vifServiceOf(app, node);
    for (const purpose of purposes)
      await vifs
        ?.verify(cables, purpose, callOf(caller))
        .catch((error: unknown) => Promise.reject(invalid(messageOf(error))));
  },
  storage: async ({ app, node }) => checkBootVolume(node, await volumesOf(app.store, node)),
};

async function validateStored(request: NodeRequest, kind: InterfaceKind): Promise<Validation> {
  try {
    await storedChecks[kind]?.(request);
    return { result: true };
  } catch (error) {
    if (error instanceof Refusal && error.kind !== 'unavailable') return { result: false, reason: error.message };
    throw error;
  }
}

/** Each interface's validation of the node's settings. No BMC is contacted. */
export async function validateNode(request: NodeRequest): Promise<Record<string, Validation>> {
  const { app, node } = request;
  const results: Record<string, Validation> = {};
  for (const kind of interfaceKinds.filter((each) => each !== 'vendor')) {
    const own = app.drivers.validate(node, kind);
    const { result, reason } = own.result ? await validateStored(request, kind) : own;
    results[kind] = { result: result ?? false, reason: reason && publicText(node, reason) };
  }
  return results;
}
