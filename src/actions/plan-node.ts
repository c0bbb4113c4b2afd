/**
 * Plans what an action would do to one node.
 *
 * Guarantees:
 * - It is a pure function of a snapshot, so it needs no transaction.
 * - It runs the same decisions as the requests themselves, so it gets the same refusals.
 * - Two plans have the same fingerprint only if they do the same things to the same tenant.
 */

import { maskForReaders, maskSettings } from '../base/masking.ts';
import type { SubRequest } from '../model/action-records.ts';
import { holdsData } from '../model/disk-state.ts';
import { withEraseDue } from '../model/disks/record.ts';
import { Refusal } from '../model/errors.ts';
import { chooseConfigDrive } from '../model/instance/instance.ts';
import type { Node } from '../model/node.ts';
import { type Operation, type PlannedStep, plannedStep, stepId } from '../model/operation.ts';
import type { NodePlan } from '../model/plan.ts';
import { allowed } from '../model/policy.ts';
import { isVisible } from '../model/progress.ts';
import { proofNote } from '../model/proof-notes.ts';
import { hostNotice } from '../services/explanations.ts';
import { diskEffects } from '../services/plan-disks.ts';
import { provisioningIn, type Rules } from '../services/snapshot.ts';
import { cleansItself } from '../steps/kit/erasing.ts';
import { listSteps } from '../steps/listing.ts';
import { publicText } from '../store/history.ts';
import { digest, stepDigest, tenancyOf } from './fingerprint.ts';
import { sshKeysIn } from './instance.ts';
import { hasWantedPower, type Order } from './order.ts';
import type { PlannedWork } from './plan-checks.ts';
import { routeOf } from './route.ts';
import type { ActionSnapshot } from './snapshot.ts';
import { type Forecast, forecast, isReturn, requestOf } from './sub-request.ts';
import { type DataLoss, dataLossOf, endangeredChildren } from './tenant-data.ts';

type Step = PlannedStep & { only_if?: string };

/** A plan, with what is needed to check it and to carry it out. */
export interface Course {
  plan: NodePlan;
  subRequests: SubRequest[];
  /** A running operation that already does what the action asks. */
  join?: Operation;
  /** What the checks of the BMC and the image look at. */
  work?: PlannedWork;
}

export function untouched(node: Partial<Node>, outcome: NodePlan['outcome'], message: string | null): NodePlan {
  return {
    node_uuid: node.uuid ?? null,
    name: node.name ?? null,
    provision_state: node.provision_state ?? null,
    outcome,
    fingerprint: `${tenancyOf(node as Node)}-${digest(outcome)}`,
    message,
    verbs: [],
    steps: [],
    image: null,
    ssh_keys: [],
    writes: null,
    erases: [],
    destroys_tenant_data: false,
    data_loss: null,
    data_stays: false,
    tenant: node.instance_name ?? node.instance_uuid ?? null,
    checks: [],
    notes: [],
  };
}

/**
 * The agent adds its steps to automated cleaning only once it runs. Our own agent's are known, so a plan lists them.
 */
export function withAgentSteps({ settings }: Rules, node: Node, steps: readonly PlannedStep[]): PlannedStep[] {
  return steps.flatMap((step) => {
    if (stepId(step) !== 'core.merge_agent_steps') return step;
    if (step.phase !== 'clean' || !step.args.automatic) return [];
    const overrides = (step.args.overrides ?? {}) as Record<string, number>;
    return listSteps(node, settings, ['clean'])
      .map((each) => plannedStep('clean', stepId(each), {}, overrides[stepId(each)] ?? each.priorities.clean))
      .filter((each) => each.priority > 0 && !steps.some((own) => own.priority > 0 && stepId(own) === stepId(each)))
      .sort((a, b) => b.priority - a.priority);
  });
}

export function planSubRequest(
  app: Rules,
  snapshot: ActionSnapshot,
  subRequest: SubRequest,
  order: Order,
): Forecast & { loss: DataLoss | null } {
  const found = forecast(app, snapshot, requestOf(app, snapshot, subRequest, order), order);
  const steps = withAgentSteps(app, found.node, found.steps);
  return { ...found, steps, loss: dataLossOf(app, snapshot, subRequest, steps) };
}

export const ifNewDisk = 'the inspection finds a disk that has not been erased';

const findsDisks = (step: PlannedStep): boolean => step.interface === 'inspect' && step.step.startsWith('inspect');

/** The cleaning that an available node needs before it is available again, if its inspection finds new disks. */
function cleaningIfNewDisk(app: Rules, snapshot: ActionSnapshot, subRequest: SubRequest, order: Order): Step[] {
  const node = { ...snapshot.node, ...withEraseDue(snapshot.node, 'a disk is new') };
  return planSubRequest(app, { ...snapshot, node }, subRequest, order).steps.map((step) => ({
    ...step,
    only_if: ifNewDisk,
  }));
}

function notesOn(
  { settings }: Rules,
  { node, host, volumes }: ActionSnapshot,
  subRequests: readonly SubRequest[],
  steps: readonly Step[],
): string[] {
  const has = (...verbs: SubRequest['verb'][]): boolean => subRequests.some(({ verb }) => verbs.includes(verb));
  const doubt = steps.find(({ only_if }) => only_if)?.only_if;
  const notes = [
    doubt && `The disks are erased only if ${doubt}.`,
    (has('undeploy') || (has('provide') && holdsData(node))) &&
      !cleansItself(node, settings) &&
      "Automated cleaning is off, so the tenant's data stays on the disks for the next one.",
    proofNote(node, steps, volumes),
    hostNotice(host),
  ];
  return notes.filter((note) => typeof note === 'string');
}

export const shownStep = (step: Step): NodePlan['steps'][number] => ({
  id: stepId(step),
  phase: step.phase,
  args: isVisible(step) ? maskForReaders(maskSettings(step.args)) : {},
  only_if: step.only_if,
  child: step.child,
});

export function imageOf({ instance_info: info }: Node): NodePlan['image'] {
  const text = (...keys: string[]): string | null =>
    keys.map((key) => info[key]).find((each) => typeof each === 'string') ?? null;
  const source = text('image_source', 'boot_iso', 'kernel');
  return source === null ? null : maskForReaders({ source, checksum: text('image_os_hash_value', 'image_checksum') });
}

function planSubRequests(app: Rules, snapshot: ActionSnapshot, route: readonly SubRequest[], order: Order): Course {
  const before = snapshot.node;
  const [subRequests, steps, losses]: [SubRequest[], Step[], DataLoss[]] = [[], [], []];
  let last: Omit<Forecast, 'steps'> = { node: before, configDrive: undefined, after: snapshot };
  for (const subRequest of route) {
    const found = planSubRequest(app, last.after, subRequest, order);
    const mayFindNewDisk = isReturn(subRequest, order) && found.steps.length === 0 && steps.some(findsDisks);
    const own = mayFindNewDisk ? cleaningIfNewDisk(app, last.after, subRequest, order) : found.steps;
    subRequests.push({ ...subRequest, planned: own.map(stepDigest) });
    steps.push(...own);
    if (found.loss) losses.push(found.loss);
    last = found;
  }
  const { node, configDrive } = last;
  const deploys = steps.some(({ phase }) => phase === 'deploy');
  const shown = allowed(order.caller, 'baremetal:node:inventory:get', before) ? node : { ...node, disk_record: null };
  const { problem, ...effects } = diskEffects(app.settings, shown, steps, snapshot.inventory);
  const does = {
    ...effects,
    verbs: route.map(({ verb }) => verb),
    steps: steps.map(shownStep),
    image: deploys ? imageOf(node) : null,
    ssh_keys: deploys ? sshKeysIn(chooseConfigDrive(node, configDrive)) : [],
    destroys_tenant_data: losses.length > 0,
    data_loss: losses[0]?.words ?? null,
    data_stays: losses.length > 0 && losses.every(({ stays }) => stays),
  };
  const unseen = [
    [before.bmc_address, before.driver_info.redfish_system_id ?? null],
    deploys && node.instance_info,
    endangeredChildren(snapshot, steps).map(tenancyOf),
    order.verb.startsWith('maintenance') && before.maintenance_reason,
    (order.verb === 'abort' || order.verb === 'unhold') && (provisioningIn(snapshot)?.uuid ?? null),
  ];
  const plan: NodePlan = {
    ...untouched(before, 'change', null),
    ...does,
    fingerprint: `${tenancyOf(before)}-${digest([does, unseen])}`,
    notes: notesOn(app, snapshot, route, steps),
    checks: problem ? [{ name: 'disk', ok: false, message: problem }] : [],
  };
  return { plan, subRequests, work: { node, steps, configDrive } };
}

export function planNode(app: Rules, snapshot: ActionSnapshot, order: Order): Course {
  const { node } = snapshot;
  const only = (outcome: NodePlan['outcome'], message: string): Course => ({
    plan: untouched(node, outcome, message),
    subRequests: [],
  });
  try {
    const route = routeOf(snapshot, order);
    if (route.kind === 'unchanged') return only('unchanged', route.message);
    if (route.kind === 'join')
      return { ...only('unchanged', 'It is on its way there already.'), join: route.operation };
    return planSubRequests(app, snapshot, route.subRequests, order);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (hasWantedPower(order.verb, node)) return only('unchanged', `It is in ${node.power_state} already.`);
    return only('refused', publicText(node, error.message));
  }
}
