import type { ActionOptions, ActionVerb } from '../model/action.ts';
import type { ActionRecord, SubRequest } from '../model/action-records.ts';
import type { Caller } from '../model/caller.ts';
import type { Node, PowerTarget } from '../model/node.ts';
import { allowed, authorize, type PolicyName, type PolicyTarget } from '../model/policy.ts';
import { nodeDeletePolicy } from '../services/nodes.ts';
import type { Rules } from '../services/snapshot.ts';

/** What an action asks, and in whose name. */
export interface Order {
  caller: Caller;
  verb: ActionVerb;
  options: ActionOptions;
}

export const storedOrder = ({ user, project, roles, rights, credential, verb, options }: ActionRecord): Order => ({
  caller: { user, project, roles, rights: rights ?? undefined, credential: credential ?? undefined },
  verb,
  options,
});

export const optionsOf = (subRequest: SubRequest, order: Order): ActionOptions =>
  subRequest.options ?? (subRequest.verb === order.verb ? order.options : {});

export const powerTargets: Partial<Record<ActionVerb, PowerTarget>> = {
  'power-on': 'power on',
  'power-off': 'power off',
  'soft-power-off': 'soft power off',
  reboot: 'rebooting',
  'soft-reboot': 'soft rebooting',
};

/** A node whose power can't be changed, as while it is cleaned or locked, may already be in the wanted state. */
export const hasWantedPower = (verb: ActionVerb, node: Node): boolean =>
  node.target_power_state === null && powerTargets[verb]?.replace('soft ', '') === node.power_state;

function policyOf(app: Rules, caller: Caller, verb: ActionVerb): PolicyName {
  if (powerTargets[verb]) return 'baremetal:node:set_power_state';
  if (verb === 'maintenance-on') return 'baremetal:node:set_maintenance';
  if (verb === 'maintenance-off') return 'baremetal:node:clear_maintenance';
  return verb === 'delete' ? nodeDeletePolicy(app, caller) : 'baremetal:node:set_provision_state';
}

export function authorizeVerb(app: Rules, caller: Caller, verb: ActionVerb, node: PolicyTarget): void {
  authorize(caller, policyOf(app, caller, verb), node);
}

export const mayTake = (app: Rules, caller: Caller, verb: ActionVerb, node: PolicyTarget): boolean =>
  allowed(caller, policyOf(app, caller, verb), node);
