// Decides when a node's ports move to another network.
//
// Guarantee: only the agent is ever started on a network that reaches the service. Before any other start the ports are
// moved off it; if that fails, the machine is not started.
import { objectsIn } from '../../base/json.ts';
import { Outage, TransientError } from '../../base/retry.ts';
import { messageOf } from '../../base/text.ts';
import { done, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { Refusal } from '../../model/errors.ts';
import { runningBootKind, wantedBootKind } from '../../model/instance/tenant-boot.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { agentNetworkOf, isAgentNetwork, type NetworkPurpose } from '../../model/network-purpose.ts';
import type { Node } from '../../model/node.ts';
import type { Phase } from '../../model/states.ts';
import { holdsTenant } from '../../model/tenancy.ts';
import { agentVifs, presentVifs, tenantVifs } from '../../model/vifs.ts';
import type { Cables } from '../../model/wiring.ts';
import { setInternal, warning } from './changes.ts';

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
  const { summary, agentVifs: vifs } = await move(context).catch((error: unknown) => {
    signal.throwIfAborted();
    if (error instanceof Refusal) throw error;
    const what = purpose === 'isolated' ? 'taken off their network' : `moved to the ${purpose} network`;
    const message = `The node's ports could not be ${what}: ${messageOf(error)}`;
    if (error instanceof Outage) throw new Outage(message);
    throw error instanceof TransientError ? new TransientError(message) : new Error(message);
  });
  if (vifs) await context.save({ kind: 'agent-vifs', purpose, vifs });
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

/** Call it only when no agent runs, or the machine is about to be reset. */
export async function leaveAgentNetwork(context: StepContext): Promise<void> {
  // Only its ports show that a node from Ironic is on an agent's network.
  const hasAgentVif = context.driver.network?.vifs && agentVifs(await cablesOf(context)).length > 0;
  if (hasAgentVif || isAgentNetwork(presentNetwork(context))) await joinNetwork(context, restingNetwork(context));
}

async function leaveForStart(context: StepContext): Promise<void> {
  const { driver, step, signal } = context;
  const startsTenant = step.phase === 'deploy' || occupiedIn.includes(step.phase);
  // Powering on a machine that is already on starts nothing, and a running agent must keep its network.
  const onlyPower = step.phase === null || step.step === 'power_on';
  if (onlyPower && (await driver.power.read(signal)) === 'power on') return;
  await (startsTenant ? joinNetwork(context, 'tenant') : leaveAgentNetwork(context));
}

async function startsFromNetwork({ node, step, records }: StepContext, into?: 'agent'): Promise<boolean> {
  if (into || !bootsFromNetwork(node)) return bootsFromNetwork(node);
  if (step.phase === 'deploy') return wantedBootKind(node) !== 'disk';
  return holdsTenant(node) && runningBootKind(node, await records.volumes()) !== 'disk';
}

async function prepareDhcp(context: StepContext, into?: 'agent'): Promise<void> {
  const { node, dhcp, step } = context;
  const fromNetwork = await startsFromNetwork(context, into);
  if (step.phase === null && !fromNetwork) return;
  const cables = await cablesOf(context);
  for (const server of dhcp) {
    await server.prepare(node, cables, fromNetwork, context).catch((error: unknown) => {
      // The options of the last start are still there, so a tenant's reboot need not wait for the server.
      if (step.phase !== null || !(error instanceof Outage)) throw error;
      context.record(warning(`The DHCP options could not be checked: ${error.message}`));
    });
  }
}

/** Puts the ports on the right network, and prepares DHCP there. Call it before every start. */
export async function connectForStart(context: StepContext, into?: 'agent'): Promise<void> {
  const { driver, dhcp, step } = context;
  if (driver.network) await (into ? joinNetwork(context, agentNetworkOf(step.phase)) : leaveForStart(context));
  if (dhcp.length > 0) await prepareDhcp(context, into);
}

/** Whether an agent that an earlier operation left running is on the network that this phase needs. */
export function isOnPhaseNetwork(context: StepContext): boolean {
  const { driver, step } = context;
  const present = presentNetwork(context);
  return !driver.network || (isAgentNetwork(present) && driver.network.isSame(present, agentNetworkOf(step.phase)));
}

/** Fails, before the machine is touched, if a network or VIF that this phase needs does not exist. */
export async function verifyNetworks(context: StepContext): Promise<void> {
  const { driver, step } = context;
  const purposes = [agentNetworkOf(step.phase), ...(step.phase === 'deploy' ? ['tenant' as const] : [])];
  for (const purpose of purposes) await driver.network?.vifs?.verify(await cablesOf(context), purpose, context);
}

/** Stores the addresses that the network service has given to the agent, or to the tenant. */
export async function noteNetworkData(context: StepContext, whose: 'agent' | 'tenant'): Promise<void> {
  const service = context.driver.network?.vifs;
  if (!service) return;
  if (whose === 'agent') await joinNetwork(context, agentNetworkOf(context.step.phase));
  const cables = await cablesOf(context);
  const data = await service.describe((whose === 'agent' ? presentVifs : tenantVifs)(cables), cables, context);
  const known = objectsIn(data.networks).length > 0 ? data : undefined;
  await context.save({ kind: 'facts', facts: { [`${whose}_network_data`]: known } });
}

export const tidyNetwork: StepDefinition = {
  id: 'core.tidy_network',
  summary: "Removes an agent's ports from Neutron, if no agent runs.",
  offline: true,
  afterCrash: 'rerun',
  async run(context) {
    const service = context.driver.network?.vifs;
    if (!service || (await context.records.boot())) return done;
    // An outage is not waited for, which would hold up the node's other work. The next sweep tries again.
    await service.removeAgentPorts(context).catch((error: unknown) => Promise.reject(new Error(messageOf(error))));
    context.record(
      { kind: 'agent-vifs', purpose: 'idle', vifs: {} },
      warning("An agent's port was left in Neutron, and is removed."),
    );
    return done;
  },
};
