// What is known of a node's disks. Only a finished erase makes them clean; every doubt makes them less so.
import type { DiskState } from './host.ts';
import type { Node } from './node.ts';
import { type Operation, type PlannedStep, stepId } from './operation.ts';
import { tenantStates } from './states.ts';

type Disks = Pick<Node, 'disk_state' | 'provision_state'>;

/** Whether there may be data that nobody has given up. An imported tenant shows only in the provision state. */
export function holdsData({ disk_state, provision_state: state }: Disks): boolean {
  const occupied = tenantStates.includes(state) && state !== 'deleting' && state !== 'error';
  return disk_state === 'in use' || (occupied && disk_state === 'unerased');
}

/** For a change after which the last erase may not cover every disk. */
export function doubted({ disk_state }: Pick<Node, 'disk_state'>): DiskState {
  return disk_state === 'in use' ? disk_state : 'unerased';
}

export const erases = (step: PlannedStep): boolean => /^deploy\.erase_devices(_metadata|_express)?$/.test(stepId(step));

/** Whether these steps end with an erase of the disks as they are now laid out. */
function endsErased(steps: readonly PlannedStep[]): boolean {
  const own = steps.filter((step) => !step.child);
  return own.findLastIndex(erases) > own.findLastIndex((step) => step.interface === 'raid');
}

/** The steps of a deploy that come before anything is done to the machine. */
const onlyLooking = ['core.claim_machine', 'deploy.check_image', 'deploy.release_image'];

/** The state that an ended operation proves, if any. */
export function provenBy({ verb, failure, steps, facts }: Operation): DiskState | undefined {
  if (!failure) return facts.cleans === true && endsErased(steps) ? 'clean' : undefined;
  const untouched = verb === 'deploy' && steps.every((step) => onlyLooking.includes(stepId(step)));
  return untouched && facts.was_clean === true ? 'clean' : undefined;
}
