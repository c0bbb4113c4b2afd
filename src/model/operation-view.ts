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
