import { isObject, type Json, omit } from '../base/json.ts';
import type { Findings } from './kit/draft.ts';
import { arrayAt } from './kit/values.ts';

/** Findings, and what their source says that it could not read. */
export type FindingsReport = Findings & { warnings: string[] };

/**
 * Splits an agent's report. Everything except the inventory is plugin data. The logs are dropped, as they are large.
 */
export function readAgentReport(body: Json): FindingsReport {
  if (!isObject(body) || !isObject(body.inventory)) throw new Error("The agent's report holds no inventory.");
  return {
    inventory: body.inventory,
    plugin_data: omit(body, ['inventory', 'logs', 'warnings']),
    warnings: arrayAt(body, 'warnings').filter((each) => typeof each === 'string'),
  };
}
