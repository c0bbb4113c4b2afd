import { type JsonObject, pick } from '../base/json.ts';
import type { Node } from './node.ts';
import { stepId } from './operation.ts';

/** Something that happened, for those who watch the fleet. It holds no secret. */
export interface FleetEvent {
  /** A reader resumes from here to get the events after this one. */
  cursor: string;
  /** `node` (made or changed), `node-deleted`, `history`. */
  kind: string;
  created_at: string;
  node_uuid: string | null;
  /** The node's owner and lessee at that time, which decide who may see the event. */
  owner: string | null;
  lessee: string | null;
  data: JsonObject;
}

export const summaryFields = [
  'uuid',
  'name',
  'provision_state',
  'target_provision_state',
  'provision_updated_at',
  'power_state',
  'target_power_state',
  'power_lock',
  'maintenance',
  'fault',
  'last_error',
  'updated_at',
] as const;

export type NodeSummary = Pick<Node, (typeof summaryFields)[number]> & {
  /** The clean, deploy or service step under way, and its place among them, from 1. */
  step: { id: string; number: number; of: number } | null;
  /** What the node is doing or waiting for, in words. */
  activity: string | null;
};

function currentStep(node: Node): NodeSummary['step'] {
  for (const phase of ['clean', 'deploy', 'service'] as const) {
    const { interface: owner, step } = node[`${phase}_step`];
    const all = node.driver_internal_info[`${phase}_steps`];
    const index = node.driver_internal_info[`${phase}_step_index`];
    if (typeof owner === 'string' && typeof step === 'string' && Array.isArray(all) && typeof index === 'number') {
      return { id: stepId({ interface: owner, step }), number: index + 1, of: all.length };
    }
  }
  return null;
}

export function summarise(node: Node): NodeSummary {
  const { activity } = node.driver_internal_info;
  return {
    ...pick(node, summaryFields),
    step: currentStep(node),
    activity: typeof activity === 'string' ? activity : null,
  };
}
