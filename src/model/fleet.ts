// The fleet as a list shows it. Nothing here needs Node, so a browser can load it.
import type { NodeSummary } from './event.ts';
import type { Node } from './node.ts';

/** What a row has besides the fields of a summary. */
export const fleetFields = [
  'driver',
  'resource_class',
  'traits',
  'owner',
  'lessee',
  'instance_name',
  'instance_uuid',
  'health',
  'protected',
  'maintenance_reason',
] as const;

/** One row. The `data` of a `node` event is a NodeSummary, so `{ ...row, ...event.data }` keeps a row current. */
export type FleetNode = NodeSummary &
  Pick<Node, (typeof fleetFields)[number]> & {
    /** The texts, numbers and flags at the top of `extra`, such as `rack`. */
    labels: Record<string, string>;
  };

export interface Fleet {
  /** Every match, in order of creation; there are no pages. */
  nodes: FleetNode[];
  /** Follow the events after this one, and no change since the listing is missed. */
  cursor: string;
}

/** Which nodes are meant. With both, a node must fit both. */
export interface Selection {
  /** Names, UUIDs, or patterns of names with `*` and `?`. */
  nodes?: string[];
  /** Terms that must all hold, such as `rack=r12,state=available|manageable,trait!=CUSTOM_GPU,web-*`. */
  selector?: string;
}

/** How far the step under way is, from 0 to 1, if it tells. */
function stepProgress({ activity }: Pick<NodeSummary, 'activity'>): number | null {
  const percent = /\b(100|\d{1,2})%/.exec(activity ?? '')?.[1];
  return percent === undefined ? null : Number(percent) / 100;
}

/** How far the node is through its steps, from 0 to 1; null when it is at none. */
export function progressOf(node: Pick<NodeSummary, 'step' | 'activity'>): number | null {
  return node.step && (node.step.number - 1 + (stepProgress(node) ?? 0)) / node.step.of;
}

export const hasFailed = ({ provision_state: state }: Pick<Node, 'provision_state'>): boolean =>
  state === 'error' || state.endsWith(' failed');
