import type { JsonObject } from '../base/json.ts';
import type { Operation } from './operation.ts';
import type { Phase } from './states.ts';

/** An operation as the API shows it. */
export type OperationView = Pick<
  Operation,
  'uuid' | 'verb' | 'status' | 'goal' | 'user' | 'project' | 'created_at' | 'finished_at'
> & {
  error: string | null;
  activity: string | null;
  has_agent_logs: boolean;
  steps: {
    id: string;
    phase: Phase | null;
    args: JsonObject;
    status: 'pending' | 'running' | 'interrupted' | 'done' | 'failed';
    started_at: string | null;
    ended_at: string | null;
  }[];
};

export interface StepOffer {
  interface: string;
  step: string;
  summary: string;
  requires_ramdisk: boolean;
  abortable: boolean;
  /** The phases that offer it, with its priority in each. At priority 0 it runs only on request. */
  priorities: Record<string, number>;
  args: Record<string, { description: string; required: boolean }>;
}
