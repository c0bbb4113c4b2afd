// One of the ordinary requests that an action makes for a node: resolving it, predicting its effect, and making it.
// Only make() reads or writes anything.
import type { Json, JsonObject } from '../base/json.ts';
import type { ActionOptions } from '../model/action.ts';
import type { SubRequest } from '../model/action-records.ts';
import { sentIn } from '../model/bmc-secrets.ts';
import { invalid, notFound } from '../model/errors.ts';
import { undoableRebuilds } from '../model/failed-rebuild.ts';
import { type Node, nodeLabel, type PowerTarget } from '../model/node.ts';
import type { Operation, PlannedStep } from '../model/operation.ts';
import { allowed, authorize } from '../model/policy.ts';
import { atRest } from '../model/progress.ts';
import { guardPullSecret } from '../model/pull-secret.ts';
import { findTransition, steers, type Verb } from '../model/states.ts';
import { type App, within } from '../services/app.ts';
import { checkEdit, checkNewHints } from '../services/node-edits.ts';
import { setMaintenance } from '../services/node-settings.ts';
import { checkDeletion, deleteNodeIn, nodes } from '../services/nodes.ts';
import { dropChanges, provisioningOperation } from '../services/operations.ts';
import { decideChange, powerChange, requestPower } from '../services/power.ts';
import { requestTransition } from '../services/provision.ts';
import type { Rules } from '../services/snapshot.ts';
import { approveRunbook } from '../services/step-lists.ts';
import { urlChange } from '../services/tenant-urls.ts';
import { decideTransition, type TransitionRequest } from '../services/transition.ts';
import type { Transaction } from '../store/store.ts';
import { configDriveFor, instanceInfoFor } from './instance.ts';
import { authorizeVerb, type Order, optionsOf, powerTargets } from './order.ts';
import type { ActionSnapshot } from './snapshot.ts';

export type ResolvedRequest =
  | { kind: 'power'; target: PowerTarget }
  | { kind: 'delete' | 'drop-changes' }
  | { kind: 'maintenance'; on: boolean; reason: string | null }
  | { kind: 'provision'; instanceInfo?: JsonObject; transition: TransitionRequest };

function namedSteps(
  { caller }: Order,
  { node, runbook: saved, children }: ActionSnapshot,
  verb: Verb,
  { steps, runbook: identity, disable_ramdisk }: ActionOptions,
): Partial<TransitionRequest> {
  if (verb !== 'clean' && verb !== 'service') return { steps };
  if (identity) {
    if (!saved || !allowed(caller, 'baremetal:runbook:get', saved)) throw notFound('Runbook', identity);
    authorize(caller, 'baremetal:runbook:use', saved);
    // No trait can match this runbook's name, and a caller in system scope could send its steps directly anyway.
    const open = caller.project === null && saved.traits.length === 0 && !/^[A-Z\d_]+$/.test(saved.name);
    const runbook = approveRunbook(saved, open ? { ...node, traits: [saved.name] } : node, 'traits');
    return { steps: runbook.steps, runbook: runbook.name, disableRamdisk: runbook.disable_ramdisk };
  }
  authorize(caller, `baremetal:node:set_provision_state:${verb}_steps`, node);
  for (const uuid of steps?.flatMap((step) => step.limit_child_node_execution ?? []) ?? []) {
    const child = children.find((each) => each.uuid === uuid);
    if (!child) throw invalid(`Node ${uuid} is no child of node ${nodeLabel(node)}. Check limit_child_node_execution.`);
    authorize(caller, 'baremetal:node:set_provision_state', child);
  }
  return { steps, disableRamdisk: disable_ramdisk };
}

/** After `inspect` or `clean`, an available node goes back to where it was. */
export const isReturn = (subRequest: SubRequest, { verb }: Order): boolean =>
  subRequest.verb === 'provide' && (verb === 'inspect' || verb === 'clean');

export function requestOf(app: Rules, snapshot: ActionSnapshot, subRequest: SubRequest, order: Order): ResolvedRequest {
  const [{ node, previous, earlier }, options] = [snapshot, optionsOf(subRequest, order)];
  authorizeVerb(app, order.caller, subRequest.verb, node);
  const target = powerTargets[subRequest.verb];
  if (target) return { kind: 'power', target };
  if (subRequest.verb === 'delete') return { kind: 'delete' };
  if (subRequest.verb === 'maintenance-off') return { kind: 'maintenance', on: false, reason: null };
  if (subRequest.verb === 'maintenance-on') return { kind: 'maintenance', on: true, reason: options.reason ?? null };
  const [verb, state] = [subRequest.verb as Verb, node.provision_state];
  if (verb === 'abort' && undoableRebuilds(node, earlier).length > 0)
    return { kind: 'provision', transition: { verb, undoRebuild: { previous } } };
  if (verb === 'abort' && !steers(state, verb) && !findTransition(state, verb)) return { kind: 'drop-changes' };
  const transition: TransitionRequest = {
    verb,
    configDrive: configDriveFor(node, options, verb === 'rebuild' ? { stored: snapshot.configDrive } : undefined),
    // Disks that are still clean need no erase on the way back to "available".
    preparation: isReturn(subRequest, order) && node.disk_state === 'clean' ? { bios: [], raid: [] } : undefined,
    strict: true,
    asPlanned: true,
    rescuePassword: options.rescue_password,
    ...namedSteps(order, snapshot, verb, options),
  };
  return { kind: 'provision', instanceInfo: instanceInfoFor(node, options), transition };
}

export interface Forecast {
  steps: PlannedStep[];
  /** The node and its config drive, as those steps will find them. */
  node: Node;
  configDrive: Json | undefined;
  /** The snapshot for the next request, if the steps succeed. */
  after: ActionSnapshot;
}

/** Predicts a request's effect. Throws the same refusals as make(). */
export function forecast(app: Rules, snapshot: ActionSnapshot, request: ResolvedRequest, { caller }: Order): Forecast {
  const { node: before, configDrive } = snapshot;
  const edited = (change: Partial<Node>): Node => ({ ...before, ...checkEdit(before, change) });
  const only = (steps: PlannedStep[], node = before): Forecast => ({
    steps,
    node,
    configDrive,
    after: { ...snapshot, node },
  });
  if (request.kind === 'power') return only(decideChange(app, snapshot, powerChange(request.target)));
  if (request.kind === 'maintenance') return only([], edited({ maintenance: request.on }));
  if (request.kind === 'delete') checkDeletion(app.settings, before, snapshot.host);
  if (request.kind !== 'provision') return only([]);

  const { instanceInfo: instance_info, transition } = request;
  if (instance_info) {
    authorize(caller, 'baremetal:node:update_instance_info', before);
    checkNewHints(before, { instance_info });
    guardPullSecret(caller, before, instance_info, sentIn(instance_info));
  }
  const given = instance_info
    ? edited({ instance_info, ...urlChange(app.settings, caller, before, { instance_info }) })
    : before;
  const decision = decideTransition(app, caller, { ...snapshot, node: given }, transition);
  if (decision.kind === 'steer')
    return only(transition.verb === 'abort' ? [] : decision.operation.steps.slice(decision.operation.cursor));
  const node = { ...given, ...decision.change };
  return {
    steps: decision.steps,
    // Starting the work changes the disk record, but a plan describes the disks as they are before that.
    node: { ...given, instance_info: node.instance_info, tenant_urls: node.tenant_urls },
    configDrive: transition.configDrive ?? configDrive,
    after: { ...snapshot, node: { ...node, ...atRest(node, decision.goal, null) }, running: [] },
  };
}

/** Makes the request through the same use case as /v1. Returns the operation to wait for, if it started one. */
export async function make(
  outer: App,
  tx: Transaction,
  node: Node,
  request: ResolvedRequest,
  { caller }: Order,
): Promise<Operation | undefined> {
  const app = within(outer, tx);
  switch (request.kind) {
    case 'power': {
      await requestPower(app, caller, node.uuid, request.target);
      const where = { node_uuid: node.uuid, verb: 'power', status: 'running' } as const;
      return tx.operations.newest(where);
    }
    case 'provision': {
      const { instanceInfo: instance_info } = request;
      const policies = ['baremetal:node:update_instance_info'] as const;
      if (instance_info)
        await nodes.update(app, caller, node.uuid, {
          policies,
          change: () => ({ instance_info }),
          sent: () => instance_info,
        });
      await requestTransition(app, caller, node.uuid, request.transition);
      const operation = await provisioningOperation(tx, node);
      // Don't wait for the clean-up of an earlier failure: this request didn't start it.
      return operation?.failure ? undefined : operation;
    }
    case 'delete':
      await deleteNodeIn(app, caller, node.uuid);
      return undefined;
    case 'maintenance':
      await setMaintenance({ app, caller, node }, request.on, request.reason);
      return undefined;
    case 'drop-changes':
      await dropChanges(tx, node, 'abort');
      await tx.nodes.update(node.uuid, { target_power_state: null });
      return undefined;
  }
}
