// A provision verb: one transaction checks it, plans it, moves the state, writes history and wakes a conductor.
import { timestamp } from '../base/clock.ts';
import { type Json, type JsonObject, omit } from '../base/json.ts';
import { mask } from '../base/redact.ts';
import type { Caller } from '../model/caller.ts';
import { checkConfigDrive } from '../model/config-drive.ts';
import { conflict, forbidden, invalid } from '../model/errors.ts';
import { type InterfaceKind, type Node, nodeLabel } from '../model/node.ts';
import { freshAttempt, type PlannedStep, stepId } from '../model/operation.ts';
import { atRest, inProgress } from '../model/progress.ts';
import type { StepRequest } from '../model/resources.ts';
import { findTransition, steers, type Transition, type Verb, verbsAllowedIn } from '../model/states.ts';
import { isAbortable } from '../steps/catalogue.ts';
import { cleansAutomatically, type Preparation } from '../steps/planner.ts';
import { addHistory } from '../store/history.ts';
import type { Transaction } from '../store/store.ts';
import type { App } from './app.ts';
import { disksAtStart, doubtTwins } from './disk-record.ts';
import {
  dropChanges,
  lockDrivenNode,
  provisioningOperation,
  refuseToInterrupt,
  requireValid,
  startOperation,
  supersede,
} from './operations.ts';
import { planTransition } from './planning.ts';
import { refuseIfLocked } from './power-guard.ts';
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

function refuseIfBarred(app: App, node: Node, verb: Verb): void {
  const name = nodeLabel(node);
  if (node.maintenance && node.fault === 'restored from backup' && verb !== 'manage') {
    throw invalid(
      `Node ${name} was restored from a backup, and its disks may have a tenant by now. Check the machine, then take the node out of maintenance.`,
    );
  }
  if (node.maintenance && node.fault === 'held after import' && verb !== 'manage') {
    throw invalid(
      `Node ${name} is held since its import. See its maintenance_reason, check the machine, then take the node out of maintenance.`,
    );
  }
  // An imported node can name an interface that has no steps here, and would then pass for cleaned.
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

/** A lock would stop such work halfway, so it is refused before it begins. */
function mayChangePower(verb: Verb, steps: readonly PlannedStep[]): boolean {
  const onlyReads = verb === 'manage' || verb === 'adopt' || verb === 'inspect';
  return onlyReads ? steps.some((step) => stepId(step) === 'core.boot_agent') : steps.length > 0;
}

function automaticLessee({ settings }: App, caller: Caller, node: Node): Partial<Node> {
  const sources = { instance: node.instance_info.project_id, request: caller.project, none: null };
  const lessee = sources[settings['conductor.automatic_lessee_source']];
  if (node.lessee !== null || typeof lessee !== 'string' || lessee.length > 255) return {};
  return { lessee, driver_internal_info: { ...node.driver_internal_info, automatic_lessee: true } };
}

/** What the request itself writes on the node. */
function requested(
  app: App,
  caller: Caller,
  node: Node,
  { verb, configDrive, rescuePassword }: TransitionRequest,
): Partial<Node> {
  const { instance_info } = node;
  const withDrive = configDrive == null ? instance_info : { ...instance_info, configdrive: mask };
  if (verb === 'deploy') return { instance_info: withDrive, ...automaticLessee(app, caller, node) };
  if (verb === 'rebuild') return { instance_info: withDrive };
  if (verb === 'rescue') return { instance_info: { ...instance_info, rescue_password: rescuePassword } };
  if (verb === 'unrescue') return { instance_info: omit(instance_info, ['rescue_password']) };
  return verb === 'inspect' ? { inspection_started_at: timestamp(), inspection_finished_at: null } : {};
}

/** Servicing that follows an unfinished one must also give the machine back, if that one took it from its tenant. */
async function inheritedFacts(tx: Transaction, node: Node): Promise<JsonObject> {
  if (node.provision_state !== 'service failed' && node.provision_state !== 'service hold') return {};
  const where = { node_uuid: node.uuid, goal: { not: null } };
  const [last] = await tx.operations.list({ where, sort: { key: 'id', direction: 'desc' }, limit: 1 });
  return last?.facts.booted || last?.facts.displaced ? { displaced: true } : {};
}

async function begin(
  app: App,
  tx: Transaction,
  caller: Caller,
  before: Node,
  transition: Transition,
  request: TransitionRequest,
): Promise<Node> {
  const { verb, steps: own = [], disableRamdisk = false, configDrive, preparation } = request;
  refuseIfBarred(app, before, verb);
  const change = requested(app, caller, before, request);
  const node = { ...before, ...change };
  requireValid(app, node, validatedFor[verb] ?? []);
  const planning = { node, settings: app.settings, transition, steps: own, disableRamdisk, preparation };
  const { steps, remarks } = await planTransition(tx, planning);
  if (mayChangePower(verb, steps)) await refuseIfLocked(tx, node);
  // Nothing that is wrong with its cleaning network may keep a tenant from leaving.
  const unwired = verb !== 'undeploy' && (await wiringProblem(app, tx, node, networksOfPlan(steps)));
  if (unwired) throw invalid(`Failed to validate network info for node ${nodeLabel(node)}: ${unwired}`);
  const cleans = cleansAutomatically(planning);
  Object.assign(change, disksAtStart(node, verb, steps, cleans));
  if (change.disk_state === 'in use') await doubtTwins(tx, node);
  for (const event of remarks) await addHistory(tx, node, { severity: 'INFO', event_type: 'provisioning', event });
  const goal = node.retired && transition.to === 'available' ? 'manageable' : transition.to;
  if (configDrive != null) {
    await tx.configDrives.deleteWhere({ node_uuid: node.uuid });
    await tx.configDrives.insert({ node_uuid: node.uuid, content: configDrive });
  }
  if (steps.length === 0)
    return tx.nodes.update(node.uuid, { ...change, ...atRest(node, goal, null), last_error: null });
  const running = await provisioningOperation(tx, node);
  refuseToInterrupt(node, running);
  if (running) await supersede(tx, running);
  // For a retry: a failure drops the steps that were still to come.
  const asked = request.runbook ? { runbook: request.runbook } : { steps: [...own], disable_ramdisk: disableRamdisk };
  const disks = { cleans, was_clean: node.disk_state === 'clean' };
  const facts = { ...(await inheritedFacts(tx, node)), ...disks, ...(own.length > 0 && { request: asked }) };
  await startOperation(tx, node, caller, { verb, goal, steps, facts });
  const view = inProgress(node, { steps, cursor: 0, goal, attempt: freshAttempt }, 'running');
  return tx.nodes.update(node.uuid, { ...change, ...view, last_error: null });
}

async function steer(tx: Transaction, node: Node, verb: Verb): Promise<Node> {
  const operation = await provisioningOperation(tx, node);
  if (!operation)
    throw conflict(`Node ${nodeLabel(node)} is "${node.provision_state}", but has no operation to ${verb}.`);
  if (verb !== 'abort') await refuseIfLocked(tx, node);
  const released = { ...operation.attempt, note: null, memo: { ...operation.attempt.memo, released: true } };
  const steered = await tx.operations.update(
    operation.uuid,
    verb === 'abort' ? { abort_requested: true } : { attempt: released },
  );
  await tx.leases.wake(node.uuid);
  const step = operation.steps[operation.cursor];
  if (verb === 'abort' && step && !isAbortable(node, step)) {
    await addHistory(tx, node, {
      severity: 'WARNING',
      event_type: 'provisioning',
      event: `${stepId(step)} must not be interrupted; the abort follows it.`,
    });
  }
  return verb === 'abort' ? node : tx.nodes.update(node.uuid, inProgress(node, steered, 'running'));
}

function authorizeSteps(
  { settings }: App,
  { project, roles }: Caller,
  { steps = [], runbook }: TransitionRequest,
): void {
  if (steps.length === 0 || runbook || project === null || settings['api.project_members_can_name_steps']) return;
  if (roles.some((role) => role === 'admin' || role === 'manager' || role === 'service')) return;
  throw forbidden(
    "A project's members may not send steps of their own here. Use a runbook, or ask for the role manager.",
  );
}

export async function requestTransition(
  app: App,
  caller: Caller,
  nodeUuid: string,
  request: TransitionRequest,
): Promise<void> {
  const { verb, runbook, configDrive } = request;
  authorizeSteps(app, caller, request);
  if (configDrive != null) checkConfigDrive(configDrive);
  await app.store.transaction(async (tx) => {
    const node = await lockDrivenNode(app, tx, nodeUuid);
    const state = node.provision_state;
    const transition = findTransition(state, verb);
    if (!transition && !steers(state, verb)) {
      throw invalid(
        `The requested action "${verb}" can not be performed on node "${nodeLabel(node)}" while it is in state "${state}". ` +
          `Possible now: ${verbsAllowedIn(state).join(', ')}.`,
      );
    }
    const moved = transition ? await begin(app, tx, caller, node, transition, request) : await steer(tx, node, verb);
    if (verb === 'undeploy' || verb === 'abort') {
      await dropChanges(tx, moved, verb);
      if (node.target_power_state !== null) await tx.nodes.update(node.uuid, { target_power_state: null });
    }
    const event = `${verb} was requested in state "${state}"${runbook ? `, with runbook ${runbook}` : ''}.`;
    await addHistory(tx, moved, {
      severity: 'INFO',
      event_type: 'provisioning',
      event,
      user: caller.user,
      project: caller.project,
    });
  });
}
