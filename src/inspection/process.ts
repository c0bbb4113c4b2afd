// Runs hooks and rules on what a machine reported, and says what would change. It changes nothing itself.
import { type JsonObject, omit } from '../base/json.ts';
import { guardBmcSecrets, sentIn } from '../model/bmc-secrets.ts';
import type { Node } from '../model/node.ts';
import type { Port } from '../model/resources.ts';
import type { RuleReport } from '../model/rule-trial.ts';
import type { Hook, HookInput } from './hooks/hook.ts';
import { runHooks } from './hooks/index.ts';
import { createDraft, type DraftPort, type Findings, type InspectionDraft } from './kit/draft.ts';
import { editedFields, editsBetween, type PathEdit } from './kit/values.ts';
import { applyRules, rulesFor } from './rules/apply.ts';
import type { Rule } from './rules/check.ts';

export interface InspectionJob {
  node: Node;
  ports: readonly Port[];
  findings: Findings;
  hooks?: { chosen: readonly Hook[]; input: Omit<HookInput, 'settings'> };
  rules?: { all: readonly Rule[]; phases: readonly string[] };
  settings: HookInput['settings'];
}

export type NewPort = Omit<DraftPort, 'uuid'>;

export interface Changes extends Pick<InspectionDraft, 'plugin_data' | 'warnings' | 'logs' | 'calls'> {
  node: PathEdit[];
  addedPorts: NewPort[];
  changedPorts: { uuid: string; change: Partial<NewPort> }[];
  removedPorts: Port[];
  rules: RuleReport[];
}

const edits = (before: object, after: object): PathEdit[] => editsBetween(before as JsonObject, after as JsonObject);

/** Throws when a hook or a rule fails. `reports` is filled as the rules run, so it is usable after a failure. */
export async function processFindings(job: InspectionJob, reports: RuleReport[] = []): Promise<Changes> {
  const { node, ports, settings, hooks, rules } = job;
  const draft = createDraft(node, ports, job.findings);
  if (hooks) await runHooks(draft, hooks.chosen, { ...hooks.input, settings });
  if (rules) await applyRules(draft, rulesFor(rules.all, rules.phases, draft), settings, reports);
  Object.assign(draft.node, guardBmcSecrets(node, draft.node.driver_info, sentIn(draft.sentInfo), settings));
  const drafted = new Map(draft.ports.map((port) => [port.uuid, port]));
  return {
    node: edits(node, draft.node),
    addedPorts: draft.ports.filter((port) => port.uuid === null).map((port) => omit(port, ['uuid'])),
    changedPorts: ports.flatMap((port) => {
      const found = edits(port, drafted.get(port.uuid) ?? port);
      return found.length > 0 ? [{ uuid: port.uuid, change: editedFields<NewPort>(port, found) }] : [];
    }),
    removedPorts: ports.filter((port) => !drafted.has(port.uuid)),
    plugin_data: draft.plugin_data,
    warnings: [...new Set(draft.warnings)],
    logs: draft.logs,
    calls: draft.calls,
    rules: reports,
  };
}
