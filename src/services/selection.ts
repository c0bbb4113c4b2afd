// Finds the nodes that names and a selector mean, among those that the caller may see.
import { breathe } from '../base/background.ts';
import { clip } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import { invalid, Refusal } from '../model/errors.ts';
import type { Selection } from '../model/fleet.ts';
import { didYouMean } from '../model/nearest.ts';
import type { Node } from '../model/node.ts';
import { fitsPattern, isPattern } from '../model/pattern.ts';
import { meets, nearMissesOf, parseSelector, selectorKeys, type Term, valueReader } from '../model/selector.ts';
import type { Where } from '../store/filter.ts';
import type { Readers, Store } from '../store/store.ts';
import { holdingBudget } from './holding.ts';
import { normalizeUuid } from './identity.ts';
import { nodes } from './nodes.ts';

const mostNamesInQuery = 500;
const mostPatterns = 100;
/** More patterns than this in one term make a slow query. */
const mostPatternsInQuery = 50;
const mostLabelsToSuggest = 10_000;

type Named = Pick<Node, 'uuid' | 'name'>;

function namedBy(identities: readonly string[]): (node: Named) => boolean {
  const exact = new Set(identities.map((each) => normalizeUuid(each) ?? each));
  const patterns = identities.filter(isPattern);
  if (patterns.length > mostPatterns) throw invalid(`Give at most ${mostPatterns} patterns of names.`);
  return ({ uuid, name }) =>
    identities.length === 0 ||
    exact.has(uuid) ||
    (name !== null && exact.has(name)) ||
    patterns.some((pattern) => fitsPattern(name ?? '', pattern));
}

/** Whether a node that the caller sees has one of the term's values. Only a few are tried, so false proves nothing. */
async function isInUse(store: Store, visible: Where<Node>, term: Term): Promise<boolean> {
  const where = { all: [visible, { id: { in: (await store.lookUpNodes(term, 3)).ids } }] };
  const some = await store.nodes.list({ where, columns: ['uuid', 'name', term.column] });
  return (some as Node[]).some((node) => meets(node, { ...term, negated: false }, valueReader([term])(node)[0]));
}

/** Filters that together pass every node that the selection can mean. Undefined if every node must be read. */
async function candidates(
  store: Store,
  identities: readonly string[],
  names: readonly string[],
  terms: readonly Term[],
): Promise<Where<Node>[] | undefined> {
  if (!identities.every(isPattern)) {
    if (identities.length > mostNamesInQuery || identities.some(isPattern)) return undefined;
    const uuids = identities.flatMap((each) => normalizeUuid(each) ?? []);
    return [{ any: [{ name: { in: identities } }, { uuid: { in: uuids } }] }];
  }
  const searches = [
    ...[identities, names].flatMap((each) =>
      each.some(normalizeUuid) ? [] : { column: 'name' as const, patterns: [...each] },
    ),
    // Labels come first, since not every column has an index.
    ...terms.filter((term) => !term.negated && !term.computed).sort((a, b) => Number(!a.path) - Number(!b.path)),
  ].filter(({ patterns }) => patterns.length > 0 && patterns.length <= mostPatternsInQuery);
  for (const limit of [mostNamesInQuery, 20_000]) {
    for (const search of searches) {
      const { ids, complete } = await store.lookUpNodes(search, limit);
      const filters: Where<Node>[] = [];
      while (complete && ids.length > 0) filters.push({ id: { in: ids.splice(0, mostNamesInQuery) } });
      if (complete) return filters;
    }
  }
  return undefined;
}

/** Users know an allocation by its name, and a node knows it by its UUID. */
async function withAllocationUuids(source: Readers, term: Term): Promise<Term> {
  if (term.key !== 'allocation') return term;
  const named = await source.allocations.list({ where: { name: { in: term.patterns } }, columns: ['uuid'] });
  return { ...term, patterns: [...term.patterns, ...named.map(({ uuid }) => uuid)] };
}

const unknownLabel = (term: Term, known: ReadonlySet<string>): string =>
  `No node has "${clip(term.key, 60)}".${didYouMean(term.key, [...known])}`;

function noteLabels(known: Set<string>, { extra }: Node): void {
  if (known.size < mostLabelsToSuggest) for (const key of Object.keys(extra)) if (key.length <= 255) known.add(key);
}

export interface Selected<T> {
  nodes: T[];
  /** The exact names and UUIDs of `selection.nodes` that no node has. */
  missing: string[];
  /** Why there may be no match. */
  hint: string | null;
}

/** `keep` reduces a node to what the caller needs, and charges that to a memory budget. */
export async function searchNodes<K extends keyof Node = keyof Node, T = Pick<Node, K>>(
  source: Store,
  caller: Caller,
  selection: Selection,
  columns?: readonly K[],
  keep: (node: Pick<Node, K>) => T = holdingBudget().hold as (node: unknown) => T,
): Promise<Selected<T>> {
  const { nodes: identities = [], selector } = selection;
  const visible = nodes.visibleTo(caller);
  const parsed = selector === undefined ? { names: [], terms: [] } : parseSelector(selector);
  const terms = await Promise.all(parsed.terms.map((term) => withAllocationUuids(source, term)));
  let free = terms.filter((term) => term.free);
  let negated = terms.filter((term) => term.negated && !term.choices);
  let filters = await candidates(source, identities, parsed.names, terms);
  // Telling a typo from a rare value takes every node, unless each key and each excluded value is seen to be in use.
  const spellings = [
    ...free.map((term) => ({ ...term, patterns: ['*'] })),
    ...negated.flatMap((term) => term.patterns.map((pattern) => ({ ...term, patterns: [pattern] }))),
  ];
  if (spellings.length > mostPatternsInQuery) filters = undefined;
  for (const term of spellings) if (filters && !(await isInUse(source, visible, term))) filters = undefined;
  if (filters) [free, negated] = [[], []];
  const needed = ['uuid', 'name', ...terms.map(({ column }) => column), ...(free.length > 0 ? ['extra'] : [])];
  const wanted = columns && ([...new Set([...needed, ...columns])] as (keyof Node)[]);

  const [isNamed, inSelector, valuesOf] = [namedBy(identities), namedBy(parsed.names), valueReader(terms)];
  const nearMisses = new Map(negated.map((term) => [term, nearMissesOf(term)]));
  const [unknown, labels, found] = [new Set(free), new Set(selectorKeys), new Set<string | null>()];
  const selected: T[] = [];
  let isEmpty = true;
  function consider(node: Node): void {
    isEmpty = false;
    const values = terms.length > 0 ? valuesOf(node) : [];
    for (const [index, term] of terms.entries()) {
      if (values[index]?.length) unknown.delete(term);
      const misses = nearMisses.get(term);
      if (misses) for (const value of values[index] ?? []) misses.see(value);
    }
    if (unknown.size > 0) noteLabels(labels, node);
    if (!isNamed(node)) return;
    if (identities.length > 0) found.add(node.uuid).add(node.name);
    if (!inSelector(node) || !terms.every((term, index) => meets(node, term, values[index]))) return;
    selected.push(keep(node));
  }
  const hasPatterns = selector !== undefined || identities.some(isPattern);
  for (const filter of filters ?? [{}]) {
    for await (const batch of source.nodes.scan({ where: { all: [visible, filter] }, columns: wanted })) {
      for (const node of batch as Node[]) {
        consider(node);
        // Without patterns, a whole batch takes little time.
        const pause = hasPatterns && breathe();
        if (pause) await pause;
      }
    }
  }

  // A misspelt key, as in `rak!=r12`, would select every node, including those of r12.
  const sweeping = [...unknown].find(({ negated, patterns }) => negated && !patterns.includes('*'));
  if (sweeping && !isEmpty) throw invalid(unknownLabel(sweeping, labels));
  for (const each of nearMisses.values()) each.refuse();
  const [misspelt] = unknown;
  return {
    nodes: selected,
    missing: [...new Set(identities)].filter((each) => !isPattern(each) && !found.has(normalizeUuid(each) ?? each)),
    hint: misspelt ? unknownLabel(misspelt, labels) : null,
  };
}

export async function refuseMissing(source: Readers, caller: Caller, missing: readonly string[]): Promise<void> {
  const [first] = missing;
  if (first === undefined) return;
  const known = await source.nodes.list({ where: nodes.visibleTo(caller), columns: ['name'] });
  const names = normalizeUuid(first) ? [] : known.flatMap(({ name }) => name ?? []);
  const others = missing.length > 1 ? `, nor could ${clip(missing.slice(1).join(', '), 200)}` : '';
  throw new Refusal('not-found', `Node ${first} could not be found${others}.${didYouMean(first, names)}`);
}

/** An exact name that no node has is refused; a pattern may match nothing. No selection means every node. */
export async function selectNodes<K extends keyof Node = keyof Node, T = Pick<Node, K>>(
  source: Store,
  caller: Caller,
  selection: Selection,
  columns?: readonly K[],
  keep?: (node: Pick<Node, K>) => T,
): Promise<T[]> {
  const selected = await searchNodes(source, caller, selection, columns, keep);
  await refuseMissing(source, caller, selected.missing);
  return selected.nodes;
}
