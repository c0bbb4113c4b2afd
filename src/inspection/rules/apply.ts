import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { maskSecrets } from '../../base/redact.ts';
import { clip, messageOf } from '../../base/text.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { Draft } from '../draft.ts';
import { textAt } from '../values.ts';
import { findAction, Rejection } from './actions.ts';
import { entryLabel, type Rule } from './check.ts';
import { findCondition } from './conditions.ts';
import { createMatcher, type Matcher, processorMs } from './regex.ts';
import { nameArguments } from './signature.ts';
import { type Filling, fill, type Scope } from './template.ts';

export type ConditionReport = {
  op: string;
  holds: boolean;
  /** What was compared, once for each item of a loop. Left out for a sensitive rule. */
  checks?: { args: Json; holds: boolean; missing: string[] }[];
};

/** The conditions end with the first that does not hold. */
export type RuleReport = { uuid: string; description: string | null; matched: boolean; conditions: ConditionReport[] };

export function ruleLabel({ uuid, description }: Pick<Rule, 'uuid' | 'description'>): string {
  return description ? `${uuid} ("${clip(description, 80)}")` : uuid;
}

/** Each part is copied only when a field first names it. */
function scopeOf(draft: Draft, masked: boolean): Scope {
  const scope: Scope = {};
  for (const part of ['node', 'inventory', 'plugin_data'] as const) {
    let view: unknown;
    const get = (): unknown => (view ??= masked ? maskSecrets(draft[part]) : draft[part]);
    Object.defineProperty(scope, part, { get });
  }
  return scope;
}

const mostFilledIn = 1 << 20;

/** The filled-in arguments of each turn of the entry's loop; one turn when it has none. */
function* turns(
  { loop }: JsonObject,
  args: JsonObject,
  scopeOfTurn: () => Scope,
  keepTypes: boolean,
): Generator<{ args: JsonObject; missing: string[] }> {
  const items = isObject(loop) ? [loop] : Array.isArray(loop) && loop.length > 0 ? loop : [undefined];
  let size = 0;
  for (const item of items) {
    const filling: Filling = { scope: scopeOfTurn(), keepTypes, missing: [] };
    if (item !== undefined) filling.scope.item = fill(item, filling);
    const filled = fill(args, filling) as JsonObject;
    // A rule that copies its data into itself doubles it at every turn.
    size += JSON.stringify(filled).length;
    if (size > mostFilledIn) throw new Error('Its arguments come to more than 1 MiB when their fields are filled in.');
    yield { args: filled, missing: filling.missing };
  }
}

function judge(entry: JsonObject, scope: Scope, matches: Matcher): Required<ConditionReport> {
  const op = textAt(entry, 'op') ?? '';
  const condition = findCondition(op);
  const checks = [...turns(entry, nameArguments(condition, entry.args), () => scope, true)].map((turn) => ({
    ...turn,
    holds: condition.holds(turn.args, matches) !== condition.inverted,
  }));
  const counted = entry.multiple === 'last' ? checks.slice(-1) : checks;
  // `first` stops at the first item that holds, which comes to the same as `any`.
  const holds = entry.multiple === 'all' ? counted.every((each) => each.holds) : counted.some((each) => each.holds);
  return { op, holds, checks };
}

const mostPluginData = 16 << 20;
const longestActionsMs = 2000;

/** Each turn of a loop copies what it names, and nothing else runs meanwhile. A busy host slows only the wall clock. */
function createTimeCheck(): () => void {
  const [wall, processor] = [performance.now(), processorMs()];
  return () => {
    if (Math.min(performance.now() - wall, processorMs() - processor) > longestActionsMs)
      throw new Error(`Its actions took more than ${longestActionsMs} ms. Shorten their loops.`);
  };
}

function act(entry: JsonObject, rule: Rule, draft: Draft, masked: boolean, checkTime: () => void): void {
  const op = textAt(entry, 'op') ?? '';
  const action = findAction(op);
  // Made anew for each turn, which sees what the last one did.
  const scope = (): Scope => scopeOf(draft, masked || action.speaks === true);
  for (const { args, missing } of turns(entry, nameArguments(action, entry.args), scope, false)) {
    checkTime();
    if (missing.length === 0 || action.speaks) action.run(args, draft, rule.uuid);
    else {
      const what = rule.sensitive ? 'a field' : clip(missing.join(', '), 200);
      draft.warnings.push(`Rule ${ruleLabel(rule)} skipped ${op}, because this machine has no value for ${what}.`);
    }
  }
}

function applyRule(rule: Rule, draft: Draft, settings: Settings, report: RuleReport): void {
  const masking = settings['inspection_rules.mask_secrets'];
  const masked = masking === 'always' || (masking === 'sensitive' && !rule.sensitive);
  const matches = createMatcher(settings['inspection_rules.regex_timeout'] * 1000);
  let place = '';
  try {
    for (const [index, entry] of rule.conditions.entries()) {
      place = entryLabel('conditions', index, entry);
      const { checks, ...result } = judge(entry, scopeOf(draft, masked), matches);
      report.conditions.push(rule.sensitive || !masked ? result : { ...result, checks });
      if (!result.holds) return;
    }
    report.matched = true;
    const checkTime = createTimeCheck();
    for (const [index, entry] of rule.actions.entries()) {
      place = entryLabel('actions', index, entry);
      act(entry, rule, draft, masked, checkTime);
    }
    if (JSON.stringify([draft.node, draft.plugin_data]).length > mostPluginData) {
      throw new Error('The node and its plugin data grow beyond 16 MiB.');
    }
  } catch (error) {
    const how = error instanceof Rejection ? 'rejects this machine' : `failed at ${place}`;
    throw new Error(`Inspection rule ${ruleLabel(rule)} ${how}: ${messageOf(error)}`, { cause: error });
  }
}

/** The rules for this node, phase after phase and the highest priority first. */
export function rulesFor(rules: readonly Rule[], phases: readonly string[], { node }: Pick<Draft, 'node'>): Rule[] {
  const inScope = rules.filter((rule) => !rule.scope || rule.scope === node.properties.inspection_scope);
  return phases.flatMap((phase) =>
    inScope.filter((rule) => rule.phase === phase).sort((a, b) => b.priority - a.priority),
  );
}

/** Adds a report for each rule as it goes, so that the caller has them even when one fails. */
export function applyRules(draft: Draft, rules: readonly Rule[], settings: Settings, reports: RuleReport[]): void {
  for (const rule of rules) {
    const report = { uuid: rule.uuid, description: rule.description, matched: false, conditions: [] };
    reports.push(report);
    applyRule(rule, draft, settings, report);
  }
}
