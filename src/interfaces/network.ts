// A node's network through its life, and the DHCP server that it boots from. steps/core/network.ts decides when.
import type { JsonObject } from '../base/json.ts';
import type { AgentNetwork, NetworkPurpose } from '../model/network-purpose.ts';
import type { Node } from '../model/node.ts';
import type { HeldVif } from '../model/vifs.ts';
import type { Cables } from '../model/wiring.ts';
import type { CallContext } from './openstack.ts';

export interface Moved {
  summary: string;
  /** Where a service keeps the VIFs: those that the agent has now, by the UUID of their port. */
  agentVifs?: Record<string, string>;
}

/** Resolves once the ports are on the wanted network and on no other. It can be repeated, also after a crash. */
export type NetworkMove = (call: CallContext) => Promise<Moved>;

export interface NetworkInterface {
  /** Does no I/O. Refuses ports that can't be put on that network; undefined if there is nothing to move. */
  plan(cables: Cables, purpose: NetworkPurpose): NetworkMove | undefined;
  /** Whether an agent that runs on one network can stay for work that needs the other. */
  isSame(one: AgentNetwork, other: AgentNetwork): boolean;
  /** Only where another service keeps the networks and VIFs. */
  vifs?: Vifs;
}

/** Every method can be repeated. */
export interface Vifs {
  /** Only reads. Refuses a network or VIF that a move there would need and not find. */
  verify(cables: Cables, purpose: NetworkPurpose, call: CallContext): Promise<void>;
  /**
   * Refuses a VIF that the node can't take, or that is not of `project`. Returns the physical networks from which the
   * VIF can be reached; none if any will do.
   */
  admit(id: string, cables: Cables, project: string | null, call: CallContext): Promise<string[]>;
  /** Gives the VIF its holder's MAC address. With `connect`, also connects the machine to it. */
  plug(vif: HeldVif, cables: Cables, connect: boolean, call: CallContext): Promise<void>;
  unplug(vif: HeldVif, cables: Cables, call: CallContext): Promise<void>;
  /** Those that Wrought made for the node's agent. The tenant's VIFs stay as they are. */
  removeAgentPorts(call: CallContext): Promise<void>;
  /** Their addresses and routes, as OpenStack's network_data.json. */
  describe(vifs: readonly HeldVif[], cables: Cables, call: CallContext): Promise<JsonObject>;
}

export interface Dhcp {
  /** Called before a machine is started, once its ports are on their network: makes the server answer them. */
  prepare(node: Node, cables: Cables, fromNetwork: boolean, call: CallContext): Promise<void>;
}

/** What a DHCP server must tell one machine. */
export interface BootOffer {
  /** For firmware: a file on the TFTP server, or a URL. */
  loader: string;
  /** Missing when `loader` is a URL. */
  tftpServer?: string;
  /** For iPXE. Missing when the loader is GRUB. */
  script?: string;
  /** The IP versions by which the service can be reached. */
  versions: readonly (4 | 6)[];
}

/** Neutron, as the rest of the service sees it. */
export interface NetworkService {
  /** For a node with the network interface `flat` or `neutron`. */
  bind(node: Node, beforeWrite: () => Promise<void>): NetworkInterface;
  dhcp: Dhcp;
  /** The UUIDs of the nodes that have a port which Wrought made for an agent. */
  nodesWithAgentPorts(call: CallContext): Promise<string[]>;
  removeAgentPorts(nodeUuid: string, call: CallContext): Promise<void>;
}
