// Chooses the ordinary requests that take a node from its state to what an action asks. Pure.
import type { ActionOptions } from '../model/action.ts';
import type { SubRequest } from '../model/action-records.ts';
import { invalid } from '../model/errors.ts';
import { undoableRebuilds } from '../model/failed-rebuild.ts';
import { hasFailed } from '../model/fleet.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import type { Operation } from '../model/operation.ts';
import { findTransition, type ProvisionState, steers, type Verb } from '../model/states.ts';
import { provisioningIn } from '../services/snapshot.ts';
import { type Order, powerTargets } from './order.ts';
import { type ActionSnapshot, askedOf } from './snapshot.ts';

export type ActionRoute =
  | { kind: 'requests'; subRequests: SubRequest[] }
  | { kind: 'unchanged'; message: string }
  /** A running operation already does what the action asks. */
  | { kind: 'join'; operation: Operation };

const requests = (subRequests: SubRequest[]): ActionRoute => ({ kind: 'requests', subRequests });
const via = (...verbs: SubRequest['verb'][]): ActionRoute => requests(verbs.map((verb) => ({ verb })));
const unchanged = (message: string): ActionRoute => ({ kind: 'unchanged', message });

const restsAt: Partial<Record<Verb, readonly ProvisionState[]>> = {
  manage: ['manageable'],
  provide: ['available'],
  deploy: ['active'],
  undeploy: ['available', 'manageable', 'enroll'],
  unrescue: ['active'],
  adopt: ['active'],
};

function hasImage({ instance_info: info }: Node, { image, checksum }: ActionOptions): boolean {
  return (
    (image === undefined || image === info.image_source) &&
    (checksum === undefined || checksum === info.image_checksum || checksum === info.image_os_hash_value)
  );
}

function leadsThere(operation: Operation, node: Node, verb: Verb, options: ActionOptions): boolean {
  if (operation.status !== 'running' || operation.failure || operation.abort_requested) return false;
  if (verb === 'provide' || verb === 'undeploy') return operation.goal === 'available' || operation.verb === verb;
  return operation.verb === verb && (verb in restsAt || verb === 'inspect') && hasImage(node, options);
}

function refusal(node: Node, verb: Verb): Error {
  const [name, state] = [nodeLabel(node), node.provision_state];
  const fix = (): string => {
    if (steers(state, 'abort')) return `Wait for it, or run: wrought abort ${name}`;
    if (verb === 'deploy' && state === 'active')
      return `It runs another image. To replace that, run: wrought rebuild ${name}`;
    if (verb === 'deploy' && (state === 'enroll' || state === 'manageable'))
      return `First run: wrought provide ${name}`;
    if (verb === 'service' && !hasFailed(node)) return 'That is for active nodes; the others take clean.';
    if (state === 'active' && ['manage', 'provide', 'clean', 'inspect'].includes(verb))
      return `It has a tenant. First run: wrought undeploy ${name}`;
    return `See: wrought explain ${name}`;
  };
  return invalid(`Node ${name} cannot take ${verb} while it is "${state}". ${fix()}`);
}

function provisionRoute(snapshot: ActionSnapshot, verb: Verb, options: ActionOptions): ActionRoute {
  const { node, earlier } = snapshot;
  const state = node.provision_state;
  if (restsAt[verb]?.includes(state) && hasImage(node, options)) return unchanged(`It is ${state} already.`);
  const underWay = steers(state, 'abort') ? provisioningIn(snapshot) : undefined;
  if (underWay && leadsThere(underWay, node, verb, options)) return { kind: 'join', operation: underWay };
  if (findTransition(state, verb) || steers(state, verb)) return via(verb);
  if (verb === 'abort' && undoableRebuilds(node, earlier).length > 0) return via(verb);
  if (verb === 'abort' && state === 'deploy failed' && earlier[0]?.verb === 'rebuild' && !node.target_power_state)
    throw invalid(
      `The rebuild of node ${nodeLabel(node)} had begun to write, so the old system may be gone. Run: wrought retry ${nodeLabel(node)}`,
    );
  if (verb === 'abort') return node.target_power_state ? via(verb) : unchanged('Nothing is under way.');
  if (verb === 'unhold') return unchanged('It is not held.');
  // These verbs start from "manageable". An available node is made available again afterwards.
  if (['provide', 'inspect', 'clean'].includes(verb) && findTransition(state, 'manage'))
    return state === 'available' ? via('manage', verb, 'provide') : via('manage', verb);
  throw refusal(node, verb);
}

/** Whether a failure, and not an operator, put the node in maintenance. */
const isHeldByFailure = (node: Node): boolean =>
  node.maintenance &&
  (node.fault === 'clean failure' || node.fault === 'service failure') &&
  node.maintenance_reason === node.last_error;

/** For a failed change of power, boot mode or secure boot. */
function changeAgain(node: Node, change: Operation): ActionRoute {
  const target = change.facts.target;
  const verb = Object.entries(powerTargets).find(([, each]) => each === target)?.[0];
  if (verb) return via(verb as SubRequest['verb']);
  const what = change.verb.replace('_', ' ');
  throw invalid(`What failed last on node ${nodeLabel(node)} was a change of ${what}. Send that request again.`);
}

/** Repeats the request that failed last, never an earlier one. */
function retryRoute({ node, newest, earlier: [last] }: ActionSnapshot): ActionRoute {
  if (newest?.goal === null && newest.status === 'failed' && node.last_error !== null) return changeAgain(node, newest);
  const [name, state] = [nodeLabel(node), node.provision_state];
  if (!hasFailed(node)) return state === 'enroll' && node.last_error ? via('manage') : unchanged('It has not failed.');
  const options = askedOf(last);
  const again = (verb: SubRequest['verb']): SubRequest => {
    if (options.steps || options.runbook || (verb !== 'clean' && verb !== 'service')) return { verb, options };
    throw invalid(`The steps that failed on node ${name} are no longer known. Name them with: wrought ${verb} ${name}`);
  };
  // Without a record, a failed cleaning may have been a manual one, and those disks must not be erased.
  const automated = last ? last.verb !== 'clean' : node.target_provision_state === 'available';
  const subRequests = (): SubRequest[] => {
    if (state === 'clean failed') return [{ verb: 'manage' }, automated ? { verb: 'provide' } : again('clean')];
    if (state === 'deploy failed') return [again(last?.verb === 'rebuild' ? 'rebuild' : 'deploy')];
    if (state === 'service failed') return [last?.verb === 'abort' ? { verb: 'abort' } : again('service')];
    if (state === 'rescue failed') throw invalid(`A rescue needs its password again. Run: wrought rescue ${name}`);
    return [{ verb: state === 'error' ? 'undeploy' : (state.replace(' failed', '') as SubRequest['verb']) }];
  };
  return requests([...(isHeldByFailure(node) ? [{ verb: 'maintenance-off' } as const] : []), ...subRequests()]);
}

/** A bulk action keeps a node's existing reason. */
function maintenanceRoute(node: Node, { reason, in_bulk }: ActionOptions): ActionRoute {
  const present = node.maintenance_reason;
  if (!node.maintenance) return via('maintenance-on');
  if (reason === undefined || reason === present) return unchanged('It is in maintenance already.');
  if (!in_bulk || present === null) return via('maintenance-on');
  // This maintenance would end when the BMC answers again, or on a retry. Adding our reason prevents both.
  if (node.fault === 'power failure' || isHeldByFailure(node))
    return requests([{ verb: 'maintenance-on', options: { reason: `${present} Also: ${reason}` } }]);
  return unchanged('It is in maintenance already, and keeps its own reason.');
}

export function routeOf(snapshot: ActionSnapshot, { verb, options }: Order): ActionRoute {
  const { node } = snapshot;
  switch (verb) {
    case 'retry':
      return retryRoute(snapshot);
    case 'maintenance-on':
      return maintenanceRoute(node, options);
    case 'maintenance-off':
      return node.maintenance ? via(verb) : unchanged('It is not in maintenance.');

    case 'delete':
      return ['inspect failed', 'clean failed'].includes(node.provision_state) ? via('manage', verb) : via(verb);
    default:
      // The recorded power may be minutes old, so the BMC is asked even when it looks right.
      return powerTargets[verb] ? via(verb) : provisionRoute(snapshot, verb as Verb, options);
  }
}
