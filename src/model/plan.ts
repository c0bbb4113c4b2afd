// What an action would do. Making a plan changes no node.
import type { JsonObject } from '../base/json.ts';
import { formatBytes } from '../base/text.ts';
import type { ActionVerb } from './action.ts';
import type { Phase, ProvisionState } from './states.ts';

export interface PlanCheck {
  /** `image` covers its checksum, and whether it fits the disk. */
  name: 'bmc' | 'image' | 'disk';
  ok: boolean;
  message: string;
}

/** A disk as it was last seen. */
export interface PlanDisk {
  name: string;
  /** In bytes. */
  size: number;
  model: string | null;
  serial: string | null;
}

export interface NodePlan {
  /** Null for a name that `delete` found to be gone already. */
  node_uuid: string | null;
  name: string | null;
  provision_state: ProvisionState | null;
  /** `unchanged` is in the wanted state already. `refused` would fail without being touched. `skipped` is left out. */
  outcome: 'change' | 'unchanged' | 'refused' | 'skipped';
  /** A digest of the node's tenant and of all that the plan would do. Send it back in the action's `shown`. */
  fingerprint: string;
  /** Why it is unchanged, refused or skipped. */
  message: string | null;
  /** The requests that it takes, such as manage, clean and provide for cleaning an available node. */
  verbs: ActionVerb[];
  /** `only_if` says in words when a step runs that may not be needed. `child` is the node that it runs on instead. */
  steps: { id: string; phase: Phase | null; args: JsonObject; only_if?: string; child?: string }[];
  /** What would be deployed. */
  image: { source: string; checksum: string | null } | null;
  /** The public keys in the config drive, whether given now or kept from before. Null for a prebuilt drive. */
  ssh_keys: string[] | null;
  /** Where an image would be written; `disk` is null when no inspection tells, and `note` then says how it is chosen. */
  writes: { disk: PlanDisk | null; note: string } | null;
  /** What would be erased, in words. `disks` has those that are known, and `others` says which more it may reach. */
  erases: { step: string; what: string; disks: PlanDisk[]; others: string | null }[];
  /** Whether the action needs this node in `confirm`. */
  destroys_tenant_data: boolean;
  /** What becomes of a tenant's data, as a sentence. It is set where `confirm` is needed. */
  data_loss: string | null;
  /** The data is not erased, but left on the disks: `confirm` is needed because the next tenant could read it. */
  data_stays: boolean;
  /** The name or UUID of the instance on it. */
  tenant: string | null;
  checks: PlanCheck[];
  /** Other things to know before going ahead. */
  notes: string[];
}

export interface ActionPlan {
  verb: ActionVerb;
  /** False if a node is refused or a check has failed. */
  ok: boolean;
  nodes: NodePlan[];
}

export function diskInWords({ name, size, model, serial }: PlanDisk): string {
  return `${name} (${[formatBytes(size), model, serial && `serial ${serial}`].filter(Boolean).join(', ')})`;
}
