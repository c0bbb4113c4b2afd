// The language of selectors: `rack=r12,state=available|manageable,trait!=CUSTOM_GPU,web-*`.
import { createBudget } from '../base/budget.ts';
import { isObject, type Json } from '../base/json.ts';
import { isSecretEntry, isSecretKey, maskUrls } from '../base/redact.ts';
import { clip } from '../base/text.ts';
import { invalid } from './errors.ts';
import { hasFailed } from './fleet.ts';
import { didYouMean } from './nearest.ts';
import { type Node, nodeLabel } from './node.ts';
import { fitsPattern, isPattern } from './pattern.ts';
import { provisionStates } from './states.ts';

export interface Term {
  key: string;
  negated: boolean;
  /** Any of these. */
  patterns: string[];
  /** Whether the key is the user's own, and so may be misspelt. */
  free: boolean;
  column: keyof Node;
  /** Where in the column the values are, as searchableValues() names it. */
  path?: string;
  /** The values are computed from the column, so the database can't search for them. */
  computed?: true;
  valuesOf(node: Node): readonly string[];
  /** For a key that has only these values. */
  choices?: readonly string[];
}

type Key = Pick<Term, 'column' | 'path' | 'computed' | 'valuesOf' | 'choices'>;

const mostTerms = 50;
const longestLabel = 255;
/** As many as a sheet has columns. */
const mostLabels = 200;
const mostComparisons = 10_000_000;

const plain = (column: keyof Node): Key => ({ column, valuesOf: (node) => scalars(node[column] as Json) });
const flag = (column: keyof Node, holds = (node: Node): boolean => Boolean(node[column])): Key => ({
  column,
  computed: true,
  choices: ['true', 'false'],
  valuesOf: (node) => [String(holds(node))],
});

const keys: Record<string, Key> = {
  name: plain('name'),
  uuid: plain('uuid'),
  state: { ...plain('provision_state'), choices: provisionStates },
  power: {
    column: 'power_state',
    computed: true,
    choices: ['on', 'off', 'unknown'],
    valuesOf: (node) => [node.power_state?.replace('power ', '') ?? 'unknown'],
  },
  trait: { ...plain('traits'), path: 'traits' },
  resource_class: plain('resource_class'),
  driver: plain('driver'),
  owner: plain('owner'),
  lessee: plain('lessee'),
  conductor_group: plain('conductor_group'),
  shard: plain('shard'),
  health: plain('health'),
  fault: plain('fault'),
  instance_name: plain('instance_name'),
  allocation: plain('allocation_uuid'),
  maintenance: flag('maintenance'),
  protected: flag('protected'),
  retired: flag('retired'),
  locked: flag('power_lock'),
  failed: flag('provision_state', hasFailed),
};
const aliases: Record<string, string> = { provision_state: 'state', power_state: 'power', traits: 'trait' };

export const selectorKeys: readonly string[] = Object.keys(keys);

function scalars(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(scalars);
  return value === undefined || value === '' || typeof value === 'object' ? [] : [String(value)];
}

/** What listings show of `extra`. */
export function labelsOf({ extra }: Pick<Node, 'extra'>): Record<string, string> {
  const labels: Record<string, string> = {};
  let count = 0;
  for (const [key, value] of Object.entries(extra)) {
    if (value === undefined || typeof value === 'object' || key.length > longestLabel || isSecretEntry(extra, key))
      continue;
    const text = String(value);
    if (text.length > longestLabel) continue;
    labels[key] = maskUrls(text);
    if (++count === mostLabels) break;
  }
  return labels;
}

export const labelledFields = ['extra', 'properties', 'traits'] as const;

/** Every value that a term with a path could match, such as `['extra.rack', 'r12']`. */
export function* searchableValues(node: Node): Generator<[path: string, value: string]> {
  function* under(path: string, value: Json | undefined): Generator<[string, string]> {
    if (isObject(value)) {
      for (const key of Object.keys(value)) if (!isSecretEntry(value, key)) yield* under(`${path}.${key}`, value[key]);
    } else for (const text of scalars(value)) if (path === 'traits' || maskUrls(text) === text) yield [path, text];
  }
  for (const field of labelledFields) yield* under(field, node[field]);
}

function inside(column: 'extra' | 'properties', path: string): Key {
  const parts = path.split('.');
  // Matching by pattern would give a secret away letter by letter.
  if (parts.some(isSecretKey)) throw invalid(`The selector names ${clip(path, 60)}, which holds a secret.`);
  const step = (value: Json | undefined, key: string): Json | undefined =>
    isObject(value) && Object.hasOwn(value, key) && !isSecretEntry(value, key) ? value[key] : undefined;
  return {
    column,
    path: `${column}.${path}`,
    valuesOf: (node) =>
      scalars(step(node[column], path) ?? parts.reduce(step, node[column])).filter((text) => maskUrls(text) === text),
  };
}

/**
 * The choices that match `given`, ignoring spelling (`clean-failed`, `Clean_Failed`, `power on`). Throws if none does.
 */
export function chosen(key: string, given: string, choices: readonly string[]): string[] {
  const loose = (text: string): string => text.toLowerCase().replace(/[-_]/g, ' ');
  const word = loose(given).replace(/^power /, '');
  const found = choices.filter((each) =>
    fitsPattern(loose(each), word.replace(/^yes$/, 'true').replace(/^no$/, 'false')),
  );
  if (found.length > 0) return found;
  const advice = choices.length > 5 ? didYouMean(word, choices) : ` Give one of: ${choices.join(', ')}.`;
  throw invalid(`In the selector, ${key} cannot be "${clip(given, 60)}".${advice}`);
}

/** A term's parts, with its key as it was written. */
export function splitTerm(text: string): Pick<Term, 'key' | 'negated' | 'patterns'> {
  const [, given = '', operator, value = ''] = /^([^=!<>|]*)(!=|==?)([^=]*)$/.exec(text) ?? [];
  const patterns = value.split('|').map((each) => each.trim());
  const written = given.trim();
  if (!written || patterns.some((each) => each === '' || each.length > 255)) {
    throw invalid(
      `The selector's term "${clip(text, 80)}" is not understood. Write KEY=VALUE or KEY!=VALUE, with | between values; KEY=* means that it is set.`,
    );
  }
  return { key: written, negated: operator === '!=', patterns };
}

function termOf(text: string): Term {
  const { key: written, negated, patterns } = splitTerm(text);
  const lower = written.toLowerCase().replaceAll('-', '_');
  const key = Object.hasOwn(aliases, lower) ? (aliases[lower] as string) : lower;
  const known = Object.hasOwn(keys, key) ? keys[key] : undefined;
  if (known) {
    const { choices } = known;
    const wanted = choices ? patterns.flatMap((each) => chosen(key, each, choices)) : patterns;
    return { ...known, key, negated, patterns: wanted, free: false };
  }
  const [, column = 'extra', path = written] = /^(extra|properties)\.(.+)$/.exec(written) ?? [];
  return { ...inside(column as 'extra' | 'properties', path), key: written, negated, patterns, free: true };
}

/** `names` are the bare words: a node must have one of them, and meet every term. */
export function parseSelector(selector: string): { names: string[]; terms: Term[] } {
  const parts = selector.split(',').map((each) => each.trim());
  // An unset variable in a script must not widen the selection.
  if (parts.includes('')) throw invalid('The selector has an empty term. Write terms such as rack=r12,state=active.');
  if (parts.length > mostTerms) throw invalid(`A selector can have at most ${mostTerms} terms.`);
  const isName = (part: string): boolean => /^[\w.~*?-]{1,255}$/.test(part);
  return { names: parts.filter(isName), terms: parts.filter((part) => !isName(part)).map(termOf) };
}

export interface NearMisses {
  /** Takes a value that some node has. */
  see(value: string): void;
  refuse(): void;
}

/**
 * Catches typos in `!=` terms, which would select the very nodes that they should exclude. A value that no node has is
 * refused if it is a name, or differs from an existing value only in case, quotes or adjacent words.
 */
export function nearMissesOf({ key, patterns }: Pick<Term, 'key' | 'patterns'>): NearMisses {
  const wordsOf = (lower: string): string[] => [...new Set([lower, ...lower.split(/[\s;"'()]+/)])].filter(Boolean);
  const unmet = new Set(patterns.map((pattern) => ({ pattern, words: wordsOf(pattern.toLowerCase()), meant: '' })));
  const names: string[] = [];
  return {
    see(value) {
      if (unmet.size === 0) return;
      if (key === 'name' || key === 'uuid') names.push(value);
      const lower = value.toLowerCase();
      for (const each of unmet) {
        if (fitsPattern(value, each.pattern)) unmet.delete(each);
        else if (!each.meant && each.words.some((word) => fitsPattern(lower, word))) each.meant = clip(value, 60);
      }
    },
    refuse() {
      for (const { pattern, meant } of unmet) {
        const missed = `Nothing has ${key}=${clip(pattern, 60)}, so != would spare nothing.`;
        if (meant) throw invalid(`${missed} Did you mean "${meant}"? Put | between values, and a comma between terms.`);
        if (names.length > 0 && !isPattern(pattern)) throw invalid(`${missed}${didYouMean(pattern, names)}`);
      }
    },
  };
}

export function refuseNearMiss(term: Pick<Term, 'key' | 'patterns'>, present: readonly string[]): void {
  const misses = nearMissesOf(term);
  for (const value of present) misses.see(value);
  misses.refuse();
}

/**
 * Returns a node's values for each term, or refuses a node that would take too long to match. Skipping its long values
 * instead would let a `!=` select a node that it should exclude.
 */
export function valueReader(terms: readonly Term[]): (node: Node) => (readonly string[])[] {
  const lengthOf = (texts: readonly string[]): number => texts.reduce((sum, text) => sum + text.length, 0);
  const weights = terms.map(({ patterns }) => ({
    perCharacter: 1 + lengthOf(patterns.filter(isPattern)),
    perValue: lengthOf(patterns),
  }));
  return (node) => {
    let key = '';
    const budget = createBudget(mostComparisons, () =>
      invalid(
        `Node ${nodeLabel(node)} has too much text under "${clip(key, 60)}" for these patterns: matching may take ` +
          `${mostComparisons} comparisons for one node. Shorten that value, or use fewer patterns with * and ?.`,
      ),
    );
    return terms.map((term, index) => {
      const values = term.valuesOf(node);
      const { perCharacter = 0, perValue = 0 } = weights[index] ?? {};
      key = term.key;
      budget.spend(lengthOf(values) * perCharacter + values.length * perValue);
      return values;
    });
  };
}

export function meets(node: Node, term: Term, values = term.valuesOf(node)): boolean {
  return values.some((value) => term.patterns.some((each) => fitsPattern(value, each))) !== term.negated;
}
