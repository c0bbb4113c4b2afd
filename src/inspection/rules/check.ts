import { isObject, type JsonObject } from '../../base/json.ts';
import { clip, messageOf } from '../../base/text.ts';
import { invalid } from '../../model/errors.ts';
import { didYouMean } from '../../model/nearest.ts';
import type { InspectionRule } from '../../model/resources.ts';
import { findAction } from './actions.ts';
import { findCondition } from './conditions.ts';
import { nameArguments, type Signature } from './signature.ts';

export type Rule = Omit<InspectionRule, 'id' | 'created_at' | 'updated_at'>;

/** `main` runs at every inspection; the others after it, when the inspection is a step of that operation. */
export const rulePhases: readonly string[] = ['main', 'servicing', 'deploying'];

const limits = { bytes: 65_536, entries: 100, loopItems: 1000 };
const ways = ['any', 'all', 'first', 'last'];

export function checkRulePhase(phase: unknown): void {
  if (typeof phase === 'string' && rulePhases.includes(phase)) return;
  const shown = clip(typeof phase === 'string' ? phase : JSON.stringify(phase), 60);
  throw invalid(`Invalid phase: ${shown}. Valid phases are: ${rulePhases.join(', ')}.${didYouMean(shown, rulePhases)}`);
}

function checkEntry({ op, args, loop, multiple }: JsonObject, find: (op: string) => Signature): void {
  if (typeof op !== 'string') throw new Error('"op" must name an operator.');
  const signature = find(op);
  const named = nameArguments(signature, args);
  signature.check?.(named);
  if (loop !== undefined && !Array.isArray(loop) && !isObject(loop)) throw new Error('"loop" must be a list.');
  if (Array.isArray(loop) && loop.length > limits.loopItems) {
    throw new Error(`A loop has at most ${limits.loopItems} items.`);
  }
  if (multiple !== undefined && !ways.some((way) => way === multiple)) {
    throw new Error(`"multiple" must be one of ${ways.join(', ')}.`);
  }
}

/** How messages point into a rule, such as `actions[2] (log)`. */
export function entryLabel(list: 'conditions' | 'actions', index: number, { op }: JsonObject): string {
  return `${list}[${index}]${typeof op === 'string' ? ` (${clip(op, 60)})` : ''}`;
}

function checkEntries(list: 'conditions' | 'actions', entries: unknown, find: (op: string) => Signature): void {
  const least = list === 'actions' ? 1 : 0;
  if (
    !Array.isArray(entries) ||
    entries.length < least ||
    entries.length > limits.entries ||
    !entries.every(isObject)
  ) {
    throw invalid(`A rule's "${list}" must be a list of ${least} to ${limits.entries} objects with "op" and "args".`);
  }
  for (const [index, entry] of entries.entries()) {
    try {
      checkEntry(entry, find);
    } catch (error) {
      throw invalid(`Invalid ${entryLabel(list, index, entry)}: ${clip(messageOf(error), 500)}`);
    }
  }
}

/** Refuses a rule that could not run. Only a built-in rule may have a priority outside 0 to 9999. */
export function checkRule(
  rule: { conditions?: unknown; actions?: unknown; phase?: unknown; priority?: unknown },
  { builtIn = false } = {},
): void {
  if (Buffer.byteLength(JSON.stringify([rule.conditions, rule.actions])) > limits.bytes) {
    throw invalid(`A rule's conditions and actions have at most ${limits.bytes} bytes. Split it into several rules.`);
  }
  checkRulePhase(rule.phase ?? 'main');
  const priority = rule.priority ?? 0;
  if (typeof priority !== 'number' || !Number.isInteger(priority) || (!builtIn && (priority < 0 || priority > 9999))) {
    throw invalid(`A rule's priority must be a whole number${builtIn ? '' : ' between 0 and 9999'}.`);
  }
  checkEntries('conditions', rule.conditions ?? [], findCondition);
  checkEntries('actions', rule.actions, findAction);
}

const ruleKeys = ['uuid', 'description', 'priority', 'scope', 'sensitive', 'phase', 'conditions', 'actions'];

/** A rule that does not come from the store: one of a file, or one to try out. */
export function readRule(document: unknown, fallbackId: string, options: { builtIn: boolean }): Rule {
  if (!isObject(document)) throw invalid('A rule must be an object with "conditions" and "actions".');
  const unknown = Object.keys(document).find((key) => !ruleKeys.includes(key));
  if (unknown !== undefined)
    throw invalid(`A rule has no field "${clip(unknown, 60)}".${didYouMean(unknown, ruleKeys)}`);
  checkRule(document, options);
  const text = (key: string): string | null => (typeof document[key] === 'string' ? document[key] : null);
  return {
    uuid: text('uuid') ?? fallbackId,
    description: text('description'),
    scope: text('scope'),
    phase: text('phase') ?? 'main',
    priority: Number(document.priority ?? 0),
    sensitive: Boolean(document.sensitive),
    conditions: (document.conditions ?? []) as JsonObject[],
    actions: document.actions as JsonObject[],
  };
}
