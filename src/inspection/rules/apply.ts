import { breathe } from '../../base/background.ts';
import { type Budget, createBudget, sizeOf } from '../../base/budget.ts';
import { isObject, type JsonObject } from '../../base/json.ts';
import { clip, formatBytes, messageOf } from '../../base/text.ts';
import type { ConditionReport, RuleReport } from '../../model/rule-trial.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { InspectionDraft } from '../kit/draft.ts';
import { stringAt } from '../kit/values.ts';
import { findAction, Rejection } from './actions.ts';
import { entryLabel, type Rule } from './check.ts';
import { findCondition } from './conditions.ts';
import { createMatcher, type Matcher } from './regex.ts';
import { nameArguments } from './signature.ts';
import { type FillContext, fill } from './template.ts';

export function ruleLabel({ uuid, description }: Pick<Rule, 'uuid' | 'description'>): string {
  return description ? `${uuid} ("${clip(description, 80)}")` : uuid;
}

/** docs/api.md states these. */
const limits = { entryBytes: 2 ** 20, bytes: 32 * 2 ** 20, turns: 100_000, recordBytes: 16 * 2 ** 20 };

/** What all the rules of one inspection or trial share. */
interface Run {
  draft: InspectionDraft;
  settings: Settings;
  bytes: Budget;
  turns: Budget;
}

/**
 * Yields the filled-in arguments for each iteration of the entry's loop, or once if it has none. Each iteration sees
 * the changes of the one before.
 */
function* turns(
  { loop }: JsonObject,
  args: JsonObject,
  run: Run,
  how: Pick<FillContext, 'masked' | 'keepTypes'>,
): Generator<{ args: JsonObject; missing: string[] }> {
  const items = isObject(loop) ? [loop] : Array.isArray(loop) && loop.length > 0 ? loop : [undefined];
  const { node, inventory, plugin_data } = run.draft;
  const tooLarge = (): Error =>
    new Error(`Its arguments come to more than ${formatBytes(limits.entryBytes)} when their fields are filled in.`);
  const budget = createBudget(limits.entryBytes, tooLarge, run.bytes);
  run.turns.spend(items.length);
  for (const item of items) {
    budget.spendOn(args);
    const filling: FillContext = {
      ...how,
      scope: { node: node as unknown as JsonObject, inventory, plugin_data },
      budget,
      missing: [],
    };
    if (item !== undefined) filling.scope.item = fill(item, filling);
    yield { args: fill(args, filling) as JsonObject, missing: filling.missing };
  }
}

async function evaluateCondition(
  entry: JsonObject,
  run: Run,
  masked: boolean,
  matches: Matcher,
): Promise<Required<ConditionReport>> {
  const op = stringAt(entry, 'op') ?? '';
  const condition = findCondition(op);
  const checks: NonNullable<ConditionReport['checks']> = [];
  for (const turn of turns(entry, nameArguments(condition, entry.args), run, { masked, keepTypes: true })) {
    checks.push({ ...turn, holds: condition.holds(turn.args, matches) !== condition.inverted });
    await breathe();
  }
  const counted = entry.multiple === 'last' ? checks.slice(-1) : checks;
  // `first` stops at the first item that holds, which comes to the same as `any`.
  const holds = entry.multiple === 'all' ? counted.every((each) => each.holds) : counted.some((each) => each.holds);
  return { op, holds, checks };
}

async function runAction(entry: JsonObject, rule: Rule, run: Run, masked: boolean): Promise<void> {
  const { draft } = run;
  const op = stringAt(entry, 'op') ?? '';
  const action = findAction(op);
  const how = { masked: masked || action.messageOnly === true, keepTypes: false };
  for (const { args, missing } of turns(entry, nameArguments(action, entry.args), run, how)) {
    await breathe();
    if (missing.length === 0 || action.messageOnly) action.run(args, draft, { rule: rule.uuid, budget: run.bytes });
    else {
      const what = rule.sensitive ? 'a field' : clip(missing.join(', '), 200);
      draft.warnings.push(`Rule ${ruleLabel(rule)} skipped ${op}, because this machine has no value for ${what}.`);
    }
  }
}

async function applyRule(rule: Rule, run: Run, report: RuleReport): Promise<void> {
  const { settings } = run;
  const masking = settings['inspection_rules.mask_secrets'];
  const masked = masking === 'always' || (masking === 'sensitive' && !rule.sensitive);
  const matches = createMatcher(settings['inspection_rules.regex_timeout'] * 1000);
  let place = '';
  try {
    for (const [index, entry] of rule.conditions.entries()) {
      place = entryLabel('conditions', index, entry);
      const { checks, ...result } = await evaluateCondition(entry, run, masked, matches);
      report.conditions.push(rule.sensitive || !masked ? result : { ...result, checks });
      if (!result.holds) return;
    }
    report.matched = true;
    for (const [index, entry] of rule.actions.entries()) {
      place = entryLabel('actions', index, entry);
      await runAction(entry, rule, run, masked);
    }
  } catch (error) {
    const how = error instanceof Rejection ? 'rejects this machine' : `failed at ${place}`;
    throw new Error(`Inspection rule ${ruleLabel(rule)} ${how}: ${messageOf(error)}`, { cause: error });
  }
}

/** The rules for this node, phase after phase and the highest priority first. */
export function rulesFor(
  rules: readonly Rule[],
  phases: readonly string[],
  { node }: Pick<InspectionDraft, 'node'>,
): Rule[] {
  const inScope = rules.filter((rule) => !rule.scope || rule.scope === node.properties.inspection_scope);
  return phases.flatMap((phase) =>
    inScope.filter((rule) => rule.phase === phase).sort((a, b) => b.priority - a.priority),
  );
}

/** Adds a report for each rule as it goes, so that the caller has them even when one fails. */
export async function applyRules(
  draft: InspectionDraft,
  rules: readonly Rule[],
  settings: Settings,
  reports: RuleReport[],
): Promise<void> {
  const inAll = (what: string, fix: string) => (): Error => new Error(`Together, the rules ${what}. ${fix}.`);
  const run: Run = {
    draft,
    settings,
    bytes: createBudget(limits.bytes, inAll(`read more than ${formatBytes(limits.bytes)}`, 'Name smaller fields')),
    turns: createBudget(limits.turns, inAll(`take more than ${limits.turns} turns`, 'Shorten their loops')),
  };
  for (const rule of rules) {
    const report = { uuid: rule.uuid, description: rule.description, matched: false, conditions: [] };
    reports.push(report);
    await applyRule(rule, run, report);
  }
  const acted = reports.some(({ matched }) => matched);
  if (acted && sizeOf([draft.node, draft.plugin_data], limits.recordBytes) > limits.recordBytes)
    throw new Error(
      `The inspection rules grow the node and its plugin data beyond ${formatBytes(limits.recordBytes)}.`,
    );
}
