// Decides when a node's ports move to another network.
//
// Guarantee: only the agent is ever started on a network that reaches the service. Before any other start the ports are
// moved off it; if that fails, the machine is not started.
import { TransientError } from '../../base/retry.ts';
import { messageOf } from '../../base/text.ts';
import type { StepContext } from '../../interfaces/step.ts';
import { Refusal } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import type { Phase } from '../../model/states.ts';
import { holdsTenant } from '../../model/tenancy.ts';
import { agentNetworkOf, type Cables, isAgentNetwork, type NetworkPurpose } from '../../model/wiring.ts';
import { setInternal } from './changes.ts';

const occupiedIn: readonly (Phase | null)[] = ['service', 'rescue', 'unrescue'];

/** `context.node` is the node as it was when the step was called, so a move made since then is kept here. */
const moves = new WeakMap<Node, NetworkPurpose>();
const presentNetwork = ({ node }: StepContext): unknown => moves.get(node) ?? node.driver_internal_info.switch_network;

const cablesOf = async ({ records }: StepContext): Promise<Cables> => ({
  ports: await records.ports(),
  portgroups: await records.portgroups(),
});

/** Does nothing if the node's ports stay on one network. */
export async function joinNetwork(context: StepContext, purpose: NetworkPurpose): Promise<void> {
  const { node, driver, signal } = context;
  const move = driver.network?.plan(await cablesOf(context), purpose);
  if (!move) return;
  const isNew = presentNetwork(context) !== purpose;
  const note = async (): Promise<void> => {
    await context.save(setInternal({ switch_network: purpose }));
    moves.set(node, purpose);
  };
  // Record an agent network before the move: after a crash, it is safer to assume that the ports are on it.
  if (isNew && isAgentNetwork(purpose)) await note();
  const { summary } = await move(signal).catch((error: unknown) => {
    signal.throwIfAborted();
    if (error instanceof Refusal) throw error;
    const what = purpose === 'isolated' ? 'taken off their network' : `moved to the ${purpose} network`;
    const message = `The node's ports could not be ${what}: ${messageOf(error)}`;
    throw error instanceof TransientError ? new TransientError(message) : new Error(message);
  });
  if (!isNew) return;
  context.record({ kind: 'history', severity: 'INFO', event: `Network: ${purpose} (${summary}).` });
  await note();
}

/** Where the ports wait while no agent runs. An unfinished deploy may leave a tenant's system, which gets no network. */
function restingNetwork(context: StepContext): NetworkPurpose {
  const { node, step } = context;
  if (step.phase === null && holdsTenant(node))
    return presentNetwork(context) === 'provisioning' ? 'isolated' : 'tenant';
  if (step.phase === 'deploy') return 'isolated';
  return occupiedIn.includes(step.phase) ? 'tenant' : 'idle';
}

/** Call it only when the machine is off, or about to be reset. */
export async function leaveAgentNetwork(context: StepContext): Promise<void> {
  if (isAgentNetwork(presentNetwork(context))) await joinNetwork(context, restingNetwork(context));
}

async function leaveForStart(context: StepContext): Promise<void> {
  const { driver, step, signal } = context;
  const startsTenant = step.phase === 'deploy' || occupiedIn.includes(step.phase);
  // Powering on a machine that is already on starts nothing, and a running agent must keep its network.
  const onlyPower = step.phase === null || step.step === 'power_on';
  if (onlyPower && (await driver.power.read(signal)) === 'power on') return;
  await (startsTenant ? joinNetwork(context, 'tenant') : leaveAgentNetwork(context));
}

/** Puts the ports on the right network, and prepares DHCP there. Call it before every start. */
export async function connectForStart(context: StepContext, into?: 'agent'): Promise<void> {
  const { node, driver, dhcp, step, signal } = context;
  if (driver.network) await (into ? joinNetwork(context, agentNetworkOf(step.phase)) : leaveForStart(context));
  await dhcp?.prepare(node, await cablesOf(context), signal);
}

/** Whether an agent that an earlier operation left running is on the network that this phase needs. */
export function isOnPhaseNetwork(context: StepContext): boolean {
  const { driver, step } = context;
  const present = presentNetwork(context);
  return !driver.network || (isAgentNetwork(present) && driver.network.isSame(present, agentNetworkOf(step.phase)));
}
