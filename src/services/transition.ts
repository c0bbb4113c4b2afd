// Decides what a provision verb does to a node, or refuses it. It is pure: plans and requests both call it, so they
// cannot disagree.

import { timestamp } from '../base/clock.ts';
import { type Json, omit } from '../base/json.ts';
import { mask } from '../base/redact.ts';
import { type Caller, isSystemAdmin } from '../model/caller.ts';
import { atStart } from '../model/disks/record.ts';
import { conflict, forbidden, invalid } from '../model/errors.ts';
import { undoableRebuilds } from '../model/failed-rebuild.ts';
import { leftOutOptions, withFix } from '../model/instance/dropped-options.ts';
import { asTenantSteps, urlsIn, withUrlsOf } from '../model/instance/tenant-urls.ts';
import { type InterfaceKind, type Node, nodeLabel } from '../model/node.ts';
import { type Operation, type PlannedStep, stepId } from '../model/operation.ts';
import type { OperationFacts } from '../model/operation-facts.ts';
import type { PreviousInstance, StepRequest } from '../model/resources.ts';
import { isRestored, restoreNotice } from '../model/restore.ts';
import {
  findTransition,
  type ProvisionState,
  steers,
  type Transition,
  type Verb,
  verbsAllowedIn,
} from '../model/states.ts';
import { erasingSteps } from '../steps/kit/erasing.ts';
import { cleansAutomatically, type Preparation } from '../steps/planner.ts';
import { refuseToInterrupt, requireValid } from './operations.ts';
import { type Plan, planTransition } from './planning.ts';
import { provisioningIn, type Rules, type Snapshot } from './snapshot.ts';
import { networksOfPlan, wiringProblem } from './wiring.ts';

export interface TransitionRequest {
  verb: Verb;
  steps?: readonly StepRequest[];
  /** The name of the runbook that the steps came from. */
  runbook?: string;
  disableRamdisk?: boolean;
  configDrive?: Json;
  rescuePassword?: string;
  /** For `provide` and `undeploy`. With it, disks that are clean are never erased again. */
  preparation?: Preparation;
  /** Set if a plan was shown. A deploy then fails on a new disk, where it would otherwise erase that disk first. */
  asPlanned?: boolean;
  /** Set by our own commands and hosts: refuse a deploy with an option that /v1 would ignore. */
  strict?: boolean;
  /** For `abort`: go back to the system that a failed rebuild left whole. Ironic has no such request. */
  undoRebuild?: { previous: PreviousInstance | undefined };
}

const validatedFor: Partial<Record<Verb, readonly InterfaceKind[]>> = {
  inspect: ['power', 'inspect'],
  clean: ['power'],
  deploy: ['power', 'boot', 'deploy'],
  rebuild: ['power', 'boot', 'deploy'],
  undeploy: ['power'],
  service: ['power'],
  rescue: ['power', 'rescue'],
  unrescue: ['power'],
  adopt: ['power'],
};

function refuseIfBarred(app: Rules, node: Node, verb: Verb): void {
  const name = nodeLabel(node);
  if (isRestored(node) && verb !== 'manage') throw invalid(restoreNotice(node));
  if (node.maintenance && node.fault === 'held after import' && verb !== 'manage') {
    throw invalid(
      `Node ${name} is held since its import. See its maintenance_reason, check the machine, then take the node out of maintenance.`,
    );
  }
  // An imported node may name an interface that has no steps here, and would then wrongly count as cleaned.
  if (verb !== 'manage') app.drivers.resolveInterfaces(node.driver, node);
  const cleaning = verb === 'provide' || verb === 'clean';
  const needsService =
    ['deploy', 'rebuild', 'rescue', 'unrescue'].includes(verb) ||
    (cleaning && !app.settings['conductor.allow_provisioning_in_maintenance']);
  if (node.maintenance && needsService) {
    throw invalid(
      `The ${verb} operation can't be performed on node ${name} because it's in maintenance mode. Take it out of maintenance first.`,
    );
  }
  if (node.protected && (verb === 'undeploy' || verb === 'rebuild')) {
    throw forbidden(
      `Node ${name} is protected and cannot be undeployed, rebuilt or deleted. Set protected to false first.`,
    );
  }
  if (node.retired && verb === 'provide')
    throw invalid(`Node ${name} is retired, so it cannot become available. Set retired to false first.`);
}

function refuseInDoubt({ node, children }: Snapshot, steps: readonly PlannedStep[]): void {
  const destroys = (step: PlannedStep): boolean =>
    step.phase === 'deploy' ||
    step.inBand !== undefined ||
    step.args.automatic === true ||
    stepId(step) in erasingSteps;
  const reached = new Set(steps.filter(destroys).map(({ child }) => child ?? node.uuid));
  const doubted = [node, ...children].find(({ uuid, machine_doubt }) => machine_doubt !== null && reached.has(uuid));
  if (!doubted) return;
  const name = nodeLabel(doubted);
  throw invalid(
    `Node ${name} is not erased or written until this is answered: ${doubted.machine_doubt} ` +
      `If the node is right as it is, run: wrought vouch ${name}`,
  );
}

/** A lock would stop such work halfway, so it is refused before it begins. */
function mayChangePower(verb: Verb, steps: readonly PlannedStep[]): boolean {
  const onlyReads = verb === 'manage' || verb === 'adopt' || verb === 'inspect';
  return onlyReads ? steps.some((step) => stepId(step) === 'core.boot_agent') : steps.length > 0;
}

function automaticLessee({ settings }: Rules, caller: Caller, node: Node): Partial<Node> {
  const sources = { instance: node.instance_info.project_id, request: caller.project, none: null };
  const lessee = sources[settings['conductor.automatic_lessee_source']];
  if (node.lessee !== null || typeof lessee !== 'string' || lessee.length > 255) return {};
  return { lessee, driver_internal_info: { ...node.driver_internal_info, automatic_lessee: true } };
}

/** What the request itself writes on the node. */
function requested(
  app: Rules,
  caller: Caller,
  node: Node,
  { verb, configDrive, rescuePassword, undoRebuild }: TransitionRequest,
): Partial<Node> {
  const { instance_info } = node;
  if (undoRebuild?.previous) return { instance_info: undoRebuild.previous.instance_info };
  const withDrive = configDrive == null ? instance_info : { ...instance_info, configdrive: mask };
  if (verb === 'deploy') return { instance_info: withDrive, ...automaticLessee(app, caller, node) };
  if (verb === 'rebuild') return { instance_info: withDrive };
  if (verb === 'rescue') return { instance_info: { ...instance_info, rescue_password: rescuePassword } };
  if (verb === 'unrescue') return { instance_info: omit(instance_info, ['rescue_password']) };
  return verb === 'inspect' ? { inspection_started_at: timestamp(), inspection_finished_at: null } : {};
}

/** If an unfinished servicing stopped the tenant's system, the next one must start it again. */
function inheritedFacts({ node, earlier: [last] }: Snapshot, { undoRebuild }: TransitionRequest): OperationFacts {
  if (undoRebuild) return { displaced: true };
  if (node.provision_state !== 'service failed' && node.provision_state !== 'service hold') return {};
  return last?.facts.booted || last?.facts.displaced ? { displaced: true } : {};
}

/** A new operation. With no steps the node only changes its state. */
export interface StartDecision extends Plan {
  kind: 'start';
  /** What the request itself writes on the node. */
  change: Partial<Node>;
  goal: ProvisionState;
  facts: OperationFacts;
}

/** `abort` and `unhold` steer the operation that is under way. */
export type Decision = StartDecision | { kind: 'steer'; operation: Operation };

function start(
  app: Rules,
  caller: Caller,
  snapshot: Snapshot,
  transition: Transition,
  request: TransitionRequest,
): StartDecision {
  const { verb, steps: given = [], configDrive, disableRamdisk = false, preparation } = request;
  const own = request.runbook || isSystemAdmin(caller) ? given : asTenantSteps(given);
  refuseIfBarred(app, snapshot.node, verb);
  const change = requested(app, caller, snapshot.node, request);
  if (typeof configDrive === 'string')
    change.tenant_urls = withUrlsOf(caller, snapshot.node.tenant_urls, urlsIn(configDrive));
  const node = { ...snapshot.node, ...change };
  requireValid(app, node, validatedFor[verb] ?? []);
  const leftOut = transition.run.includes('deploy') ? leftOutOptions(node) : [];
  if (request.strict && leftOut.length > 0) throw invalid(withFix(leftOut));
  const planning = { node, settings: app.settings, transition, steps: own, disableRamdisk, preparation };
  const { steps, remarks } = planTransition(snapshot, planning);
  refuseInDoubt(snapshot, steps);
  if (snapshot.powerLock && mayChangePower(verb, steps)) throw conflict(snapshot.powerLock);
  // A broken cleaning network must not block an undeploy.
  const unwired = verb !== 'undeploy' && wiringProblem(app, node, snapshot.cables, networksOfPlan(steps));
  if (unwired) throw invalid(`Failed to validate network info for node ${nodeLabel(node)}: ${unwired}`);
  if (steps.length > 0) refuseToInterrupt(node, provisioningIn(snapshot));
  const cleans = cleansAutomatically(planning);
  // Kept for a retry, since a failure drops the remaining steps.
  const asked = request.runbook ? { runbook: request.runbook } : { steps: [...own], disable_ramdisk: disableRamdisk };
  const disks: OperationFacts = {
    cleans,
    was_clean: node.disk_state === 'clean',
    as_planned: request.asPlanned,
    ...(transition.run.includes('deploy') && { root_untouched: true }),
  };
  return {
    kind: 'start',
    change: { ...change, ...atStart(node, verb, steps, disks) },
    steps,
    remarks: [...remarks, ...leftOut.map((problem) => `${problem} It is left out.`)],
    goal: node.retired && transition.to === 'available' ? 'manageable' : transition.to,
    facts: { ...inheritedFacts(snapshot, request), ...disks, ...(own.length > 0 && { request: asked }) },
  };
}

export const mayNameSteps = ({ settings }: Rules, { project, roles }: Caller): boolean =>
  project === null ||
  settings['api.project_members_can_name_steps'] ||
  roles.some((role) => role === 'admin' || role === 'manager' || role === 'service');

function authorizeSteps(app: Rules, caller: Caller, { steps = [], runbook }: TransitionRequest): void {
  if (steps.length === 0 || runbook || mayNameSteps(app, caller)) return;
  throw forbidden(
    "A project's members may not send steps of their own here. Use a runbook, or ask for the role manager.",
  );
}

/** If the rebuild stopped the old system, that is started again as after a servicing. */
function backToOldSystem({ node, earlier }: Snapshot): Transition | undefined {
  const attempts = undoableRebuilds(node, earlier);
  const run = attempts.some(({ facts }) => facts.booted) ? (['service'] as const) : [];
  return attempts.length > 0 ? { verb: 'abort', from: ['deploy failed'], run, to: 'active' } : undefined;
}

export function decideTransition(app: Rules, caller: Caller, snapshot: Snapshot, request: TransitionRequest): Decision {
  const { node, undriven, powerLock } = snapshot;
  const [{ verb }, state] = [request, node.provision_state];
  authorizeSteps(app, caller, request);
  if (undriven) throw invalid(undriven);
  const transition = request.undoRebuild ? backToOldSystem(snapshot) : findTransition(state, verb);
  if (transition) return start(app, caller, snapshot, transition, request);
  if (!steers(state, verb)) {
    throw invalid(
      `The requested action "${verb}" can not be performed on node "${nodeLabel(node)}" while it is in state "${state}". ` +
        `Possible now: ${verbsAllowedIn(state).join(', ')}.`,
    );
  }
  const operation = provisioningIn(snapshot);
  if (!operation) throw conflict(`Node ${nodeLabel(node)} is "${state}", but has no operation to ${verb}.`);
  if (powerLock && verb !== 'abort') throw conflict(powerLock);
  return { kind: 'steer', operation };
}
