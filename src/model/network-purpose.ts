// The networks that a node is on during its life.
import type { Phase } from './states.ts';

/** The networks on which an agent runs, and so those from which the service can be reached. */
export const agentNetworks = ['provisioning', 'cleaning', 'inspection', 'rescuing', 'servicing'] as const;
export type AgentNetwork = (typeof agentNetworks)[number];
/** With `isolated`, no port is on any VLAN. */
export type NetworkPurpose = AgentNetwork | 'tenant' | 'idle' | 'isolated';

export const isAgentNetwork = (purpose: unknown): purpose is AgentNetwork =>
  agentNetworks.some((each) => each === purpose);

const byPhase: Partial<Record<Phase, AgentNetwork>> = {
  clean: 'cleaning',
  inspect: 'inspection',
  rescue: 'rescuing',
  service: 'servicing',
};
export const agentNetworkOf = (phase: Phase | null): AgentNetwork => (phase && byPhase[phase]) ?? 'provisioning';
