// Each bulk action's label, and when the page offers it. The service's plan still decides for each node.
import {
  ArrowUpFromLine,
  BadgeCheck,
  CirclePlay,
  CircleStop,
  Eraser,
  Hammer,
  HandHeart,
  LifeBuoy,
  type LucideIcon,
  PackageCheck,
  PackageX,
  Power,
  PowerOff,
  RefreshCw,
  RotateCcw,
  RotateCw,
  ScanSearch,
  Trash2,
  Wrench,
} from 'lucide-react';
import type { ActionVerb, FleetNode } from '../../client/index.ts';
import { hasFailed } from '../../model/fleet.ts';
import { findTransition, isWorking, type ProvisionState, steers, type Verb } from '../../model/states.ts';
import type { PageSession } from '../session/session.ts';

interface Offer {
  words: string;
  icon: LucideIcon;
  /** `main` is a button of its own. */
  place: 'main' | 'power' | 'more';
  fits(node: FleetNode): boolean;
}

const starts =
  (verb: Verb, ...also: ProvisionState[]) =>
  ({ provision_state: state }: FleetNode): boolean =>
    findTransition(state, verb) !== undefined || steers(state, verb) || also.includes(state);

/** A failed rescue can't be retried without its password. A failed verification leaves the node in `enroll`. */
const canRetry = (node: FleetNode): boolean =>
  node.provision_state === 'enroll'
    ? node.last_error !== null
    : hasFailed(node) && node.provision_state !== 'rescue failed';

const power = (words: string, icon: LucideIcon, unless: FleetNode['power_state']): Offer => ({
  words,
  icon,
  place: 'power',
  fits: (node) => node.power_state !== unless && !node.power_lock && !isWorking(node),
});

export const offers: Record<ActionVerb, Offer> = {
  retry: { words: 'Retry', icon: RotateCcw, place: 'main', fits: canRetry },
  manage: {
    words: 'Verify',
    icon: BadgeCheck,
    place: 'main',
    fits: (node) => node.provision_state === 'enroll' && !node.last_error,
  },
  provide: { words: 'Make available', icon: PackageCheck, place: 'main', fits: starts('provide') },
  deploy: { words: 'Deploy', icon: ArrowUpFromLine, place: 'main', fits: starts('deploy') },
  unhold: { words: 'Go on', icon: CirclePlay, place: 'main', fits: starts('unhold') },
  unrescue: { words: 'End rescue', icon: LifeBuoy, place: 'main', fits: starts('unrescue') },
  abort: { words: 'Abort', icon: CircleStop, place: 'main', fits: starts('abort') },
  'power-on': power('Power on', Power, 'power on'),
  'soft-power-off': power('Shut down', PowerOff, 'power off'),
  'power-off': power('Force off', PowerOff, 'power off'),
  'soft-reboot': power('Restart', RotateCw, 'power off'),
  reboot: power('Force restart', RotateCw, 'power off'),
  inspect: { words: 'Inspect', icon: ScanSearch, place: 'more', fits: starts('inspect', 'available') },
  clean: { words: 'Clean', icon: Eraser, place: 'more', fits: starts('clean', 'available', 'clean failed') },
  service: { words: 'Service', icon: Hammer, place: 'more', fits: starts('service') },
  rebuild: { words: 'Rebuild', icon: RefreshCw, place: 'more', fits: starts('rebuild') },
  rescue: { words: 'Rescue', icon: LifeBuoy, place: 'more', fits: starts('rescue') },
  adopt: { words: 'Adopt', icon: HandHeart, place: 'more', fits: starts('adopt') },
  'maintenance-on': { words: 'Start maintenance', icon: Wrench, place: 'more', fits: (node) => !node.maintenance },
  'maintenance-off': { words: 'End maintenance', icon: Wrench, place: 'more', fits: (node) => node.maintenance },
  undeploy: { words: 'Undeploy', icon: PackageX, place: 'more', fits: starts('undeploy') },
  delete: { words: 'Delete', icon: Trash2, place: 'more', fits: (node) => !isWorking(node) },
};

export function wordsFor(verb: ActionVerb, nodes: readonly { provision_state: ProvisionState | null }[]): string {
  // From any state but `enroll`, `manage` only takes a node out of use.
  if (verb === 'manage' && nodes.every((node) => node.provision_state !== 'enroll')) return 'Set aside';
  // To abort a rebuild that failed before it wrote anything gives the tenant their machine back.
  if (verb === 'abort' && nodes.every((node) => node.provision_state === 'deploy failed')) return 'Return to active';
  return offers[verb].words;
}

export function mayAct({ may }: PageSession, verb: ActionVerb, node: FleetNode): boolean {
  if (verb === 'delete')
    return may('baremetal:node:delete', node) || may('baremetal:node:delete:self_owned_node', node);
  if (verb.startsWith('maintenance')) return may('baremetal:node:set_maintenance', node);
  return may(
    offers[verb].place === 'power' ? 'baremetal:node:set_power_state' : 'baremetal:node:set_provision_state',
    node,
  );
}
