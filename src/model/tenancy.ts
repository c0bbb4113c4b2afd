import type { Node } from './node.ts';
import { type ProvisionState, phases } from './states.ts';

export const occupiedStates: readonly ProvisionState[] = [
  'active',
  'rescue',
  ...[phases.service, phases.rescue, phases.unrescue].flatMap(Object.values<ProvisionState>),
];

/** A deploy or an adoption sets `holds_tenant` before it touches the machine, and only tear-down clears it. */
export function holdsTenant(node: Node): boolean {
  return occupiedStates.includes(node.provision_state) || node.driver_internal_info.holds_tenant === true;
}

function namedSystem(node: Pick<Node, 'driver_info'>): string | null {
  const { redfish_system_id: id, redfish_address: address } = node.driver_info;
  for (const path of [id, address]) {
    const name = typeof path === 'string' ? /\/Systems\/([^/?#]+)/i.exec(path)?.[1] : undefined;
    if (name) return name.toLowerCase();
  }
  return null;
}

/** For two nodes with one BMC: true unless driver_info itself shows that they are different machines. */
export function maybeSameSystem(one: Pick<Node, 'driver_info'>, other: Pick<Node, 'driver_info'>): boolean {
  const [first, second] = [namedSystem(one), namedSystem(other)];
  return first === null || second === null || first === second;
}
