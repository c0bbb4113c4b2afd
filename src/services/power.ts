// Changes to a machine that leave its provision state alone. They queue, and run before a waiting provision step.
import type { Caller } from '../model/caller.ts';
import { conflict, invalid, unsupported } from '../model/errors.ts';
import { type BootMode, type Node, nodeLabel, type PowerState, type PowerTarget } from '../model/node.ts';
import { type Operation, type PlannedStep, plannedStep } from '../model/operation.ts';
import { runningStates } from '../model/states.ts';
import { noteInHistory } from '../store/history.ts';
import type { App } from './app.ts';
import { dropChanges, lockNode, refuseToInterrupt, requireValid, startOperation } from './operations.ts';
import { type NodeStatus, provisioningIn, type Rules, readStatus } from './snapshot.ts';

const longestQueue = 10;

const isSoft = ({ steps }: Pick<Operation, 'steps'>): boolean => steps.some(({ args }) => args.how === 'soft');

interface Change {
  verb: Operation['verb'];
  what: string;
  steps: (node: Node) => PlannedStep[];
  shows?: Partial<Node>;
  facts?: Operation['facts'];
}

/** A hard request ends the wait for a shutdown that the system ignores. */
const overridesSoft = ({ what }: Change): boolean => what === 'power off' || what === 'rebooting';

/** The steps of a change, or its refusal. It is pure. */
export function decideChange(app: Rules, status: NodeStatus, change: Change): PlannedStep[] {
  const { node, undriven, powerLock, running } = status;
  const [name, state] = [nodeLabel(node), node.provision_state];
  if (undriven) throw invalid(undriven);
  if (state === 'cleaning' || state === 'clean wait') {
    throw invalid(
      `The requested action "${change.what}" can not be performed on node "${name}" while it is in state "${state}". Wait, or abort the cleaning.`,
    );
  }
  requireValid(app, node, [change.verb === 'power' ? 'power' : 'management']);
  if (powerLock) throw conflict(powerLock);
  const steps = change.steps(node);
  // Verifying only reads, so a change that follows `manage` at once need not be refused.
  if (runningStates.includes(state) && state !== 'verifying')
    throw conflict(`Node ${name} is locked: it is ${state}. Wait for that, or abort it.`);
  refuseToInterrupt(node, provisioningIn(status));
  const waiting = running.filter((each) => each.goal === null && !(overridesSoft(change) && isSoft(each)));
  if (waiting.length >= longestQueue)
    throw conflict(`Node ${name} is locked: ${longestQueue} changes are waiting for its BMC already. Try again later.`);
  return steps;
}

async function enqueue(app: App, caller: Caller, nodeUuid: string, change: Change): Promise<void> {
  const { verb, what, shows, facts } = change;
  await app.store.transaction(async (tx) => {
    const node = await lockNode(tx, nodeUuid);
    const status = await readStatus(app, tx, node);
    const steps = decideChange(app, status, change);
    if (overridesSoft(change) && status.running.some(isSoft)) await dropChanges(tx, node, what, isSoft);
    await startOperation(tx, node, caller, { verb, steps, facts });
    await tx.nodes.update(node.uuid, { ...shows, last_error: null });
    await noteInHistory(tx, node, 'power', `${what} was requested.`, caller);
  });
}

export function powerChange(target: PowerTarget, timeout?: number): Change {
  const how = target.startsWith('soft') ? 'soft' : 'hard';
  const final: PowerState = target.endsWith('off') ? 'power off' : 'power on';
  const set = (state: PowerState): PlannedStep =>
    plannedStep(null, 'core.set_power', { state, how: state === 'power on' ? 'hard' : how, timeout });
  const steps = (node: Node): PlannedStep[] => {
    if (node.disable_power_off && final === 'power off') {
      throw conflict(
        `Node ${nodeLabel(node)} has disable_power_off set, so it cannot be switched off. Unset that first, or reboot it.`,
      );
    }
    if (!target.endsWith('rebooting')) return [set(final)];
    return node.disable_power_off ? [plannedStep(null, 'core.reset')] : [set('power off'), set('power on')];
  };
  return { verb: 'power', what: target, steps, shows: { target_power_state: final }, facts: { target } };
}

export function requestPower(
  app: App,
  caller: Caller,
  nodeUuid: string,
  target: PowerTarget,
  timeout?: number,
): Promise<void> {
  return enqueue(app, caller, nodeUuid, powerChange(target, timeout));
}

function managementStep(app: App, method: 'setBootMode' | 'setSecureBoot', step: PlannedStep): Change['steps'] {
  return (node) => {
    if (app.drivers.bind(node).management[method]) return [step];
    throw unsupported(
      `Driver ${node.driver} does not support ${step.step} with management_interface ${node.management_interface}.`,
    );
  };
}

export function requestBootMode(app: App, caller: Caller, nodeUuid: string, mode: BootMode): Promise<void> {
  const steps = managementStep(app, 'setBootMode', plannedStep(null, 'core.set_boot_mode', { mode }));
  return enqueue(app, caller, nodeUuid, { verb: 'boot_mode', what: `boot mode ${mode}`, steps });
}

export function requestSecureBoot(app: App, caller: Caller, nodeUuid: string, enabled: boolean): Promise<void> {
  const steps = managementStep(app, 'setSecureBoot', plannedStep(null, 'core.set_secure_boot', { enabled }));
  return enqueue(app, caller, nodeUuid, { verb: 'secure_boot', what: `secure boot ${enabled ? 'on' : 'off'}`, steps });
}
