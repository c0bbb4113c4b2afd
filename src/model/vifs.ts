// The VIFs that a node's ports and port groups hold in their `internal_info`, under Ironic's keys.
import { agentNetworks } from './network-purpose.ts';
import type { Port, Portgroup } from './resources.ts';
import { type Cables, vifKeys } from './wiring.ts';

export type VifHolder = Port | Portgroup;

export const isPort = (holder: VifHolder): holder is Port => 'pxe_enabled' in holder;
export const holdersOf = ({ ports, portgroups }: Cables): VifHolder[] => [...ports, ...portgroups];

/** A port itself, or the members of a group. */
export const portsOf = (holder: VifHolder, { ports }: Cables): Port[] =>
  isPort(holder) ? [holder] : ports.filter((port) => port.portgroup_uuid === holder.uuid);

export const agentVifKeys = agentNetworks.map((purpose) => `${purpose}_vif_port_id`);

const firstOf = ({ internal_info }: VifHolder, keys: readonly string[]): string | undefined =>
  keys.map((key) => internal_info[key]).find((id) => typeof id === 'string');

export const tenantVifOf = (holder: VifHolder): string | undefined => firstOf(holder, [vifKeys.id]);
export const agentVifOf = (holder: VifHolder): string | undefined => firstOf(holder, agentVifKeys);

export type HeldVif = { id: string; holder: VifHolder };

function vifsIn(cables: Cables, idOf: typeof tenantVifOf): HeldVif[] {
  return holdersOf(cables).flatMap((holder) => {
    const id = idOf(holder);
    return id ? { id, holder } : [];
  });
}

export const tenantVifs = (cables: Cables): HeldVif[] => vifsIn(cables, tenantVifOf);
export const agentVifs = (cables: Cables): HeldVif[] => vifsIn(cables, agentVifOf);

/** Those that the machine uses now. */
export const presentVifs = (cables: Cables): HeldVif[] =>
  cables.ports.some(agentVifOf) ? agentVifs(cables) : tenantVifs(cables);
