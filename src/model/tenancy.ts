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

/** Stricter: it also tells apart the ids of systems, bridged IPMI controllers, and the outlets of a PDU. */
export function isSameMachine(one: Pick<Node, 'driver_info'>, other: Pick<Node, 'driver_info'>): boolean {
  const valuesOf = (key: string): string[] =>
    [one, other].map(({ driver_info: { [key]: value } }) =>
      typeof value === 'string' || typeof value === 'number' ? String(value).trim().toLowerCase() : '',
    );
  const differ = ([first, second]: (string | number | undefined)[]): boolean => first !== second;
  const ids = valuesOf('redfish_system_id').map((id) => /([^/]+)\/*$/.exec(id)?.[1] ?? 'v1');
  if (!ids.includes('v1') && differ(ids)) return false;
  const places = ['ipmi_target_address', 'ipmi_target_channel', 'ipmi_transit_address', 'snmp_outlet'];
  return maybeSameSystem(one, other) && !places.some((key) => differ(valuesOf(key).map((each) => Number(each) || 0)));
}
