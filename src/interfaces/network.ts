// A node's network through its life, and the DHCP server that it boots from. steps/core/network.ts decides when.
import type { Node } from '../model/node.ts';
import type { AgentNetwork, Cables, NetworkPurpose } from '../model/wiring.ts';

/** Resolves once the ports are on the wanted network and on no other. It can be repeated, also after a crash. */
export type NetworkMove = (signal: AbortSignal) => Promise<{ summary: string }>;

export interface NetworkInterface {
  /** Does no I/O. Refuses ports that can't be put on that network; undefined if there is nothing to move. */
  plan(cables: Cables, purpose: NetworkPurpose): NetworkMove | undefined;
  /** Whether an agent that runs on one network can stay for work that needs the other. */
  isSame(one: AgentNetwork, other: AgentNetwork): boolean;
}

export interface Dhcp {
  /** Called before a machine is started, once its ports are on their network: makes the server answer them. */
  prepare(node: Node, cables: Cables, signal: AbortSignal): Promise<void>;
}
