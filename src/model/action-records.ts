// What is stored of a bulk action.
import type { ActionOptions, ActionResult, ActionSummary, ActionVerb } from './action.ts';
import type { Credential, Rights, Role } from './caller.ts';
import type { Stored } from './stored.ts';

export interface ActionRecord extends Stored, Omit<ActionSummary, keyof Stored> {
  /** With `user` and `project`, the caller in whose name each node's requests are made. */
  roles: Role[];
  rights: Rights | null;
  /** What the caller signed in with. When that expires or is revoked, the action stops. */
  credential: Credential | null;
  /** Dropped when the action ends, as it may hold a config drive. */
  options: ActionOptions;
}

/** One of the ordinary requests that an action makes for a node, such as `manage` before `inspect`. */
export interface SubRequest {
  verb: Exclude<ActionVerb, 'retry'>;
  /** By default the action's, if it has this verb. */
  options?: ActionOptions;
  /** The digests of the steps that the plan listed for it. No other step may run. */
  planned?: string[];
}

export interface ActionResultRecord extends Stored, ActionResult {
  action_uuid: string;
  /** Whether the caller confirmed the data loss in the plan with this fingerprint. */
  confirmed: boolean;
  /** Of the confirmed plan. Null in a result that format 1 stored. */
  fingerprint: string | null;
  /** Created for this action, and deleted if work on the node never starts. */
  allocation_uuid: string | null;
  /** The requests still to be made. The column keeps this name because it is stored. */
  legs: SubRequest[];
  /** What the node is waiting for. */
  operation_uuid: string | null;
}
