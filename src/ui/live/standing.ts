// Sorts nodes into the few categories that an operator cares about.
import type { FleetNode } from '../../client/index.ts';
import { hasFailed } from '../../model/fleet.ts';
import { heldStates, isWorking, type ProvisionState, phases } from '../../model/states.ts';
import { capitalised, wordsOf } from '../kit/format.ts';
import type { Tone } from '../kit/status.tsx';

/** The most urgent first. */
export const standings = {
  attention: { words: 'Need attention', tone: 'bad' },
  working: { words: 'Working', tone: 'busy' },
  maintenance: { words: 'In maintenance', tone: 'warn' },
  deployed: { words: 'Deployed', tone: 'good' },
  available: { words: 'Available', tone: 'ready' },
  unready: { words: 'Not ready', tone: 'idle' },
} as const satisfies Record<string, { words: string; tone: Tone }>;
export type Standing = keyof typeof standings;

export function standingOf(node: FleetNode): Standing {
  const state = node.provision_state;
  if (isWorking(node)) return 'working';
  if (hasFailed(node) || node.fault || heldStates.includes(state)) return 'attention';
  if (node.maintenance) return 'maintenance';
  if (node.last_error || node.health === 'Critical') return 'attention';
  if (state === 'active' || state === 'rescue') return 'deployed';
  return state === 'available' ? 'available' : 'unready';
}

/** Waiting states are shown as their running state, or the display would flicker at every step. */
const whileWaiting = new Map<ProvisionState, ProvisionState>(
  Object.values(phases).flatMap((states) => ('waiting' in states ? [[states.waiting, states.running] as const] : [])),
);

/** A failed verification has no state of its own. */
export function stateWords({ provision_state: state, last_error }: FleetNode): string {
  if (state === 'enroll') return last_error ? 'Verify failed' : 'Enrolled';
  return capitalised(whileWaiting.get(state) ?? state);
}

/** One line on what the node is doing, or what is the matter with it. */
export function detailOf(node: FleetNode): string {
  if (isWorking(node)) return node.step ? wordsOf(node.step.id) : (node.activity ?? '');
  if (heldStates.includes(node.provision_state)) return 'Held until someone lets it go on.';
  if (node.target_power_state) return `Turning ${node.target_power_state === 'power on' ? 'on' : 'off'}`;
  const health = node.health === 'Critical' ? 'Its BMC reports critical health.' : '';
  return node.last_error ?? node.maintenance_reason ?? node.fault ?? health;
}
