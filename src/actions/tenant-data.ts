// Decides when an action needs confirming: it ends a tenancy, or destroys or exposes a tenant's data. Pure.
import type { SubRequest } from '../model/action-records.ts';
import { holdsData, reasonToErase } from '../model/disk-state.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import { tenantStates } from '../model/states.ts';
import { holdsTenant } from '../model/tenancy.ts';
import type { Rules, Snapshot } from '../services/snapshot.ts';
import { cleansItself, erasingSteps } from '../steps/kit/erasing.ts';

export interface DataLoss {
  /** True where the data is not erased, and so is left to whoever has the machine next. */
  stays: boolean;
  words: string;
}

export const hasTenant = (node: Node): boolean => holdsTenant(node) || tenantStates.includes(node.provision_state);

/** With cleaning off, a tenant's data outlasts the tenant. */
export const mayHoldTenantData = (node: Node): boolean => hasTenant(node) || holdsData(node);

/** Whether the node has had only unfinished deploys since it was last without a tenant. */
function neverRan({ node, earlier }: Snapshot): boolean {
  const moves = earlier.filter(({ verb }) => ['deploy', 'rebuild', 'adopt', 'undeploy'].includes(verb));
  const before = moves.find(({ verb, status }) => verb !== 'deploy' || status === 'succeeded');
  const failed = node.provision_state === 'deploy failed' && moves[0]?.verb === 'deploy';
  return failed && (before === undefined || before.verb === 'undeploy');
}

const isErasing = (step: PlannedStep): boolean => stepId(step) in erasingSteps;
const destroyed = (words: string): DataLoss => ({ stays: false, words });
const stays = (words: string): DataLoss => ({ stays: true, words });

function erased(steps: readonly PlannedStep[]): DataLoss {
  const ids = steps.filter(isErasing).map(stepId);
  return ids.length > 0 && ids.every((id) => id === 'deploy.erase_devices_metadata')
    ? destroyed("The tenant's data is destroyed. Only partition tables are erased, so it could be recovered.")
    : destroyed("The tenant's data is destroyed.");
}

function lossOnNode(
  { settings }: Rules,
  snapshot: Snapshot,
  { verb }: SubRequest,
  steps: PlannedStep[],
): DataLoss | null {
  const { node } = snapshot;
  const erases = steps.some(isErasing);
  // Fake hardware has no erase steps, but must behave like a machine that has.
  const cleans = erases || (node.deploy_interface === 'fake' && cleansItself(node, settings));
  const overwritten = destroyed("The tenant's system is replaced, and its data on the root disk is destroyed.");
  switch (verb) {
    case 'undeploy':
      if (cleans) return erased(steps);
      return stays("The tenancy ends. Nothing is erased: the tenant's data stays on the disks for the next one.");
    case 'delete':
      return hasTenant(node) ? stays('Wrought forgets the tenant. Its data stays on the disks, unguarded.') : null;
    case 'rebuild':
      return erases ? erased(steps) : overwritten;
    case 'deploy':
      if (neverRan(snapshot)) return null;
      if (erases) return erased(steps);
      if (hasTenant(node)) return overwritten;
      return stays(
        "An earlier tenant's data is still on the disks, and is not erased. The new tenant can read all that its image does not overwrite.",
      );
    case 'provide':
      if (cleans) return erased(steps);
      return hasTenant(node) ? stays("The machine is offered to others, and its tenant's data stays on it.") : null;
    case 'clean':
    case 'service':
      return erases ? erased(steps) : null;
    default:
      return null;
  }
}

/** With cleaning off, a deploy cannot run the erase that is due, as after a change of BMC. */
function skippedErase({ settings }: Rules, { node }: Snapshot, { verb }: SubRequest): DataLoss | null {
  const reason = verb === 'deploy' && !cleansItself(node, settings) && reasonToErase(node);
  return reason
    ? stays(`The disks may hold somebody else's data, because ${reason}. Cleaning is off, so it stays there.`)
    : null;
}

/** The children whose data these steps destroy. A child can have a tenant even if its parent has none. */
export const endangeredChildren = ({ children }: Snapshot, steps: readonly PlannedStep[]): Node[] =>
  children.filter(
    (child) => mayHoldTenantData(child) && steps.some((step) => step.child === child.uuid && isErasing(step)),
  );

/** `steps` are those of the one request `subRequest`. */
export function dataLossOf(
  app: Rules,
  snapshot: Snapshot,
  subRequest: SubRequest,
  steps: readonly PlannedStep[],
): DataLoss | null {
  const own = steps.filter(({ child }) => !child);
  const here = mayHoldTenantData(snapshot.node)
    ? lossOnNode(app, snapshot, subRequest, own)
    : skippedErase(app, snapshot, subRequest);
  const children = endangeredChildren(snapshot, steps).map(nodeLabel).join(', ');
  if (!children) return here;
  return destroyed(`${here ? `${here.words} ` : ''}The tenant's data on its child ${children} is destroyed.`);
}
