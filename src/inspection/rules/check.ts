import * as v from 'valibot';
import type { JsonObject } from '../../base/json.ts';
import { createReader, listOf, object, shape, wholeNumber } from '../../base/schema.ts';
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

const read = createReader(({ name, expected, unknown }) => {
  if (unknown) return invalid(`A rule has no field "${clip(name, 60)}".${didYouMean(name, unknown.known)}`);
  return invalid(`${name ? `"${name}"` : 'A rule'} must be ${expected}.`);
});

const entryFields = shape({
  op: v.string('the name of an operator'),
  loop: v.optional(
    v.union([object, listOf(v.unknown(), 0, limits.loopItems)], `a list of at most ${limits.loopItems} items`),
  ),
  multiple: v.optional(v.picklist(ways, `one of ${ways.join(', ')}`)),
});

function checkEntry(entry: JsonObject, find: (op: string) => Signature): void {
  const signature = find(read(entryFields, entry).op);
  const named = nameArguments(signature, entry.args);
  signature.check?.(named);
}

/** How messages point into a rule, such as `actions[2] (log)`. */
export function entryLabel(list: 'conditions' | 'actions', index: number, { op }: JsonObject): string {
  return `${list}[${index}]${typeof op === 'string' ? ` (${clip(op, 60)})` : ''}`;
}

function checkEntries(list: 'conditions' | 'actions', entries: unknown, find: (op: string) => Signature): void {
  const objects = listOf(object, list === 'actions' ? 1 : 0, limits.entries);
  for (const [index, entry] of read(objects, entries, list).entries()) {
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
  const priority = builtIn
    ? wholeNumber(-Infinity, Infinity, 'a whole number')
    : wholeNumber(0, 9999, 'a whole number between 0 and 9999');
  read(priority, rule.priority ?? 0, 'priority');
  checkEntries('conditions', rule.conditions ?? [], findCondition);
  checkEntries('actions', rule.actions, findAction);
}

const textOrNull = v.fallback(v.nullable(v.string()), null);
const unchecked = v.optional(v.unknown());
const ruleFields = shape(
  {
    uuid: textOrNull,
    description: textOrNull,
    scope: textOrNull,
    sensitive: unchecked,
    priority: unchecked,
    phase: unchecked,
    conditions: unchecked,
    actions: unchecked,
  },
  'refuse',
);

/** A rule that does not come from the store: one of a file, or one to try out. */
export function readRule(document: unknown, fallbackId: string, options: { builtIn: boolean }): Rule {
  const given = read(ruleFields, document);
  checkRule(given, options);
  const { uuid, sensitive, phase, priority, conditions } = given;
  const filled = { phase: phase ?? 'main', priority: priority ?? 0, conditions: conditions ?? [] };
  return { ...given, ...filled, uuid: uuid ?? fallbackId, sensitive: Boolean(sensitive) } as Rule;
}
