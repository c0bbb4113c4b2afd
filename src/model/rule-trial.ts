// What trying inspection rules on a stored inventory reports.
import type { Json } from '../base/json.ts';

export type ValueChange = { path: string; before: Json; after: Json };

export type ConditionReport = {
  op: string;
  holds: boolean;
  /** What was compared, once for each item of a loop. Left out for a sensitive rule. */
  checks?: { args: Json; holds: boolean; missing: string[] }[];
};

/** `conditions` stops at the first one that does not hold. */
export type RuleReport = { uuid: string; description: string | null; matched: boolean; conditions: ConditionReport[] };

export interface RuleTrialResult {
  inventory: string;
  rules: RuleReport[];
  /** Null if the inspection would fail. */
  changes: {
    node: ValueChange[];
    plugin_data: ValueChange[];
    ports: { uuid: string; fields: ValueChange[] }[];
    logs: { level: string; message: string }[];
    api_calls: { rule: string; url: string }[];
    warnings: string[];
  } | null;
  error: string | null;
}
