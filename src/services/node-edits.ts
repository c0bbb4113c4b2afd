// Which edits a node accepts in which state. Running work blocks an edit only if it uses what the edit changes.

import { isDeepStrictEqual } from 'node:util';
import type { JsonObject } from '../base/json.ts';
import { isSecretKey } from '../base/redact.ts';
import { conflict, invalid } from '../model/errors.ts';
import { interfaceKinds, type Node, nodeLabel } from '../model/node.ts';
import { isRestored, restoreNotice } from '../model/restore.ts';
import { heldStates, isWorking, type ProvisionState, tenantStates } from '../model/states.ts';
import { checkHints, checkSkipList } from '../wire/hints.ts';

export const interfaceFields = interfaceKinds.map((kind) => `${kind}_interface` as const);

/** States in which a machine is still being described, and serves nobody. */
export const setupStates: readonly ProvisionState[] = ['enroll', 'inspecting', 'inspect wait', 'manageable'];
const idleStates: readonly ProvisionState[] = [...setupStates, 'available'];

const isHeld = ({ provision_state }: Node): boolean => heldStates.includes(provision_state);

export function refuseAsLocked(node: Node, what: string): never {
  const work = isWorking(node) || isHeld(node) ? `it is in state "${node.provision_state}"` : 'its power is changing';
  throw conflict(`Node ${nodeLabel(node)} is locked: ${what} while ${work}. Try again when that has finished.`);
}

export function requireState(node: Node, states: readonly ProvisionState[], what: string): void {
  if (node.maintenance || states.includes(node.provision_state)) return;
  throw conflict(
    `Can't ${what} while node ${nodeLabel(node)} is in state "${node.provision_state}". ` +
      `Put it in maintenance, or in one of these states: ${states.join(', ')}.`,
  );
}

function changedKeys(before: JsonObject, after = before): string[] {
  return Object.keys({ ...before, ...after }).filter((key) => !isDeepStrictEqual(before[key], after[key]));
}

/** The first thing in `change` that the node's running operation relies on. */
function inUse(node: Node, change: Partial<Node>): string | undefined {
  const given = (...fields: (keyof Node)[]): string | undefined => fields.find((field) => field in change);
  // Correcting the BMC's credentials can save an operation, but it must never be pointed at another machine.
  const bmcKey = changedKeys(node.driver_info, change.driver_info).find(
    (key) => !isSecretKey(key) && !/_(username|verify_ca)$/.test(key),
  );
  const machine = given('driver', ...interfaceFields, 'disable_power_off') ?? (bmcKey && `driver_info/${bmcKey}`);
  if (machine || !isWorking(node) || ['verifying', ...setupStates].includes(node.provision_state)) return machine;
  const property = changedKeys(node.properties, change.properties).find((key) =>
    ['root_device', 'skip_block_devices', 'capabilities', 'cpu_arch'].includes(key),
  );
  const forTenant = tenantStates.includes(node.provision_state) ? given('instance_info', 'network_data') : undefined;
  return given('parent_node') ?? forTenant ?? (property && `properties/${property}`);
}

/** A reason is kept only while its flag is set. */
function withReasons(node: Node, change: Partial<Node>): Partial<Node> {
  const result = { ...change };
  if (change.maintenance === false) Object.assign(result, { maintenance_reason: null, fault: null });
  // With a reason from the operator, the maintenance must no longer end when the BMC answers again.
  if (change.maintenance_reason && node.fault === 'power failure') result.fault = null;
  for (const name of ['protected', 'retired'] as const) {
    const reason = `${name}_reason` as const;
    if (change[name] === false) result[reason] = null;
    else if (change[reason] && !(change[name] ?? node[name])) {
      throw invalid(`${reason} can only be set when ${name} is true. Set both.`);
    }
  }
  return result;
}

/** Refuses what the node's state forbids, and adds what follows from the change. */
export function checkEdit(node: Node, change: Partial<Node>): Partial<Node> {
  const [label, state] = [nodeLabel(node), node.provision_state];
  const used = (isWorking(node) || isHeld(node) || node.target_power_state !== null) && inUse(node, change);
  if (used) refuseAsLocked(node, `${used} can't be changed`);
  if (change.maintenance === false && isRestored(node)) throw invalid(restoreNotice(node));
  if (change.driver && node.console_enabled) throw conflict(`Stop the console of node ${label} to change its driver.`);
  if (change.protected && state !== 'active' && state !== 'rescue') {
    throw conflict(`Node ${label} can be protected only in state "active" or "rescue", and it is "${state}".`);
  }
  if (change.retired && (state === 'available' || (isWorking(node) && node.target_provision_state === 'available'))) {
    throw conflict(`Node ${label} can't be retired while it is available, or about to be. Move it to "manageable".`);
  }
  const changedInterface = interfaceFields.find((field) => field in change);
  if (changedInterface) requireState(node, idleStates, `change ${changedInterface}`);
  if (change.instance_uuid && node.instance_uuid) {
    throw conflict(`Node ${label} is associated with instance ${node.instance_uuid}. Remove instance_uuid first.`);
  }
  if (change.instance_uuid === null && node.allocation_uuid) requireState(node, idleStates, 'end an allocation');
  if ('resource_class' in change && node.resource_class && !idleStates.includes(state)) {
    throw conflict(`The resource_class of node ${label} can be changed only in: ${idleStates.join(', ')}.`);
  }
  const displayName = change.instance_info?.display_name;
  const named = typeof displayName === 'string' && displayName && !('instance_name' in change) && !node.instance_name;
  return { ...withReasons(node, change), ...(named && { instance_name: displayName }) };
}

/** Hints that were stored before are left alone, so that they can't block an unrelated edit. */
export function checkNewHints(node: Partial<Node>, change: Partial<Node>): void {
  for (const field of ['properties', 'instance_info'] as const) {
    const hints = change[field]?.root_device;
    const faults = isDeepStrictEqual(hints, node[field]?.root_device) ? [] : checkHints(hints, `${field}.root_device`);
    if (faults.length > 0) throw invalid(faults.join(' '));
  }
  const skipped = change.properties?.skip_block_devices;
  const faults = isDeepStrictEqual(skipped, node.properties?.skip_block_devices) ? [] : checkSkipList(skipped);
  if (faults.length > 0) throw invalid(faults.join(' '));
}
