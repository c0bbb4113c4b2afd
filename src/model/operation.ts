import type { JsonObject } from '../base/json.ts';
import type { NetworkStage } from './boot-trail.ts';
import type { OperationFacts } from './operation-facts.ts';
import type { Phase, ProvisionState, Verb } from './states.ts';
import type { Stored } from './stored.ts';

/** One entry of a plan. `interface.step` names its definition, so those names are part of the data format. */
export interface PlannedStep {
  /** null in an operation that leaves the provision state alone, such as a power change. */
  phase: Phase | null;
  interface: string;
  step: string;
  args: JsonObject;
  priority: number;
  /** Set when somebody other than a system admin chose the URLs in `args`. */
  fromTenant?: true;
  /** Set for a step that runs on this child node instead. */
  child?: string;
  /** Set once it has ended; in milliseconds since 1970. */
  ran?: { from: number; to: number; outcome: 'done' | 'failed' };
  /** Set for a step that restarts the machine, and may not boot the agent. */
  withoutRamdisk?: boolean;
  /** Set for a step that the agent runs. */
  inBand?: { abortable: boolean; rebootAfter: boolean };
}

/** What is known of the step under the cursor. It starts afresh at each checkpoint. */
export interface Attempt {
  /** On the steady clock; null until the step has been called. */
  startedAt: number | null;
  /** What the step remembers between its calls. Each step declares its type with defineMemo(). */
  memo: JsonObject;
  /** What it is doing or waiting for, in words. */
  note: string | null;
  /** Transient errors in a row. */
  retries: number;
  /** When the first of them came. */
  failingSince: number | null;
  /** How often a conductor died while running it. */
  crashes: number;
}

export const freshAttempt: Attempt = {
  startedAt: null,
  memo: {},
  note: null,
  retries: 0,
  failingSince: null,
  crashes: 0,
};

export interface Failure {
  message: string;
  phase: Phase | null;
  /** Whether it leaves the node in maintenance. */
  fault: boolean;
  /** Whether the node shows the failure already. Its clean-up may still be running. */
  announced: boolean;
}

/** A list of steps and a cursor. */
export interface Operation extends Stored {
  node_uuid: string;
  verb: Verb | 'power' | 'boot_mode' | 'secure_boot' | 'refresh' | 'parent_step' | 'certify';
  status: 'running' | 'succeeded' | 'failed' | 'aborted';
  /** Where the node ends up; null for an operation that leaves the provision state alone. */
  goal: ProvisionState | null;
  steps: PlannedStep[];
  cursor: number;
  attempt: Attempt;
  facts: OperationFacts;
  /** Once set, the steps from the cursor on are the clean-up. */
  failure: Failure | null;
  abort_requested: boolean;
  /** Its slot under the fleet's limit on deploys or cleanings. */
  slot: `${'queued' | 'admitted'} ${Phase}` | null;
  /** Part of the address of every file that the machine fetches for this operation. */
  secret: string;
  user: string | null;
  project: string | null;
  finished_at: string | null;
}

export function plannedStep(phase: Phase | null, id: string, args: JsonObject = {}, priority = 0): PlannedStep {
  const [owner = '', step = ''] = id.split('.');
  return { phase, interface: owner, step, args, priority };
}

export function stepId(step: { interface: string; step: string }): string {
  return `${step.interface}.${step.step}`;
}

/** Steps of this interface are the planner's own; users neither name nor see them. */
export const coreInterface = 'core';

/** One boot of the agent's ramdisk. A node has at most one; its times are on the steady clock. */
export interface AgentBoot extends Stored {
  node_uuid: string;
  token: string;
  /** How the agent got its token; null while lookup may still hand it out. */
  token_given_by: 'medium' | 'lookup' | null;
  /** The nonce that a lookup must present to get the token; null if the machine can't prove its identity. */
  nonce: string | null;
  /** Whether its heartbeats come over TLS. If so, it trusts the service's certificate. */
  over_tls: boolean;
  /** Whether the agent is told to send an inventory as soon as it starts. */
  inspect: boolean;
  /** Pinned by the first heartbeat. */
  callback_url: string | null;
  agent_version: string | null;
  /** In PEM: the certificate that the agent made for its own listener. */
  agent_certificate: string | null;
  powered_on_at: number | null;
  medium_fetched_at: number | null;
  /** `unproven` is a lookup with a wrong nonce. */
  trail: Partial<Record<NetworkStage | 'unproven', number>>;
  lookup_at: number | null;
  heartbeat_at: number | null;
  /** When a restart of the service may have broken this boot's read of its medium. */
  cut_off_at: number | null;
  /** The body of `continue_inspection`, until a step takes it. */
  inspection: JsonObject | null;
}

/** OpenStack's ironic-python-agent has plain version numbers; ours start with a name. */
export const isStockAgent = (boot: Pick<AgentBoot, 'agent_version'> | undefined): boolean =>
  /^\d/.test(boot?.agent_version ?? '');
