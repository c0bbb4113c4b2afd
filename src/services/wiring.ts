// Whether a node's ports can be wired for what is asked of it. It is checked before the machine is touched.
import { messageOf } from '../base/text.ts';
import { Refusal } from '../model/errors.ts';
import { agentNetworkOf, isAgentNetwork, type NetworkPurpose } from '../model/network-purpose.ts';
import type { Node } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import type { Cables } from '../model/wiring.ts';
import type { Readers } from '../store/store.ts';
import { readNetworkData } from '../wire/network-data.ts';
import type { App } from './app.ts';

export function networksOfPlan(steps: readonly PlannedStep[]): NetworkPurpose[] {
  const boots = steps.filter((step) => stepId(step) === 'core.boot_agent').map(({ phase }) => agentNetworkOf(phase));
  const startsTenant = steps.some(({ phase }) => phase && ['deploy', 'service', 'rescue', 'unrescue'].includes(phase));
  return [...new Set(boots), ...(startsTenant ? ['tenant' as const] : [])];
}

/** Only a virtual CD passes network_data to the ramdisk. */
function networkDataProblem(node: Node): string | undefined {
  try {
    if (/virtual-media$|^redfish-https$/.test(node.boot_interface)) readNetworkData(node.network_data);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** Empty for a node whose ports never move. */
export async function cablesOf(source: Readers, node: Node): Promise<Cables> {
  if (node.network_interface === 'noop') return { ports: [], portgroups: [] };
  const where = { node_uuid: node.uuid };
  return { ports: await source.ports.list({ where }), portgroups: await source.portgroups.list({ where }) };
}

/** What keeps the node off one of these networks, as a sentence. */
export function wiringProblem(
  { drivers }: Pick<App, 'drivers'>,
  node: Node,
  cables: Cables,
  purposes: readonly NetworkPurpose[],
): string | undefined {
  if (purposes.length === 0) return undefined;
  const reason =
    drivers.validate(node, 'network').reason ?? (purposes.some(isAgentNetwork) ? networkDataProblem(node) : undefined);
  if (reason || node.network_interface === 'noop') return reason;
  try {
    for (const purpose of purposes) drivers.bind(node).network?.plan(cables, purpose);
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return error.message;
    throw error;
  }
}
