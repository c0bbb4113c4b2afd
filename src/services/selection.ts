// Finds the nodes that names and a selector mean, among those that the caller may see.
import { clip } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import { invalid, Refusal } from '../model/errors.ts';
import type { Selection } from '../model/fleet.ts';
import { didYouMean } from '../model/nearest.ts';
import type { Node } from '../model/node.ts';
import { fitsPattern, isPattern } from '../model/pattern.ts';
import { meets, parseSelector, refuseNearMiss, selectorKeys, type Term } from '../model/selector.ts';
import type { Where } from '../store/filter.ts';
import type { Readers } from '../store/store.ts';
import { normalizeUuid } from './identity.ts';
import { nodes } from './nodes.ts';

const mostNamesInQuery = 500;
const mostPatterns = 100;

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

function narrowedTo(identities: readonly string[]): Where<Node> {
  if (identities.length === 0 || identities.length > mostNamesInQuery || identities.some(isPattern)) return {};
  return {
    any: [{ name: { in: identities } }, { uuid: { in: identities.flatMap((each) => normalizeUuid(each) ?? []) } }],
  };
}

/** Users know an allocation by its name, and a node knows it by its UUID. */
async function withAllocationUuids(source: Readers, term: Term): Promise<Term> {
  if (term.key !== 'allocation') return term;
  const named = await source.allocations.list({ where: { name: { in: term.patterns } }, columns: ['uuid'] });
  return { ...term, patterns: [...term.patterns, ...named.map(({ uuid }) => uuid)] };
}

function unknownLabel(term: Term, among: readonly Pick<Node, 'extra'>[]): string {
  const known = new Set([...selectorKeys, ...among.flatMap(({ extra }) => Object.keys(extra))]);
  return `No node has "${clip(term.key, 60)}".${didYouMean(term.key, [...known])}`;
}

export interface Selected<T> {
  nodes: T[];
  /** The exact names and UUIDs of `selection.nodes` that no node has. */
  missing: string[];
  /** Why there may be no match. */
  hint: string | null;
}

export async function searchNodes<K extends keyof Node = keyof Node>(
  source: Readers,
  caller: Caller,
  selection: Selection,
  columns?: readonly K[],
): Promise<Selected<Pick<Node, K>>> {
  const { nodes: identities = [], selector } = selection;
  const visible = nodes.visibleTo(caller);
  const parsed = selector === undefined ? { names: [], terms: [] } : parseSelector(selector);
  const terms = await Promise.all(parsed.terms.map((term) => withAllocationUuids(source, term)));
  const free = terms.filter((term) => term.free);
  const negated = terms.filter((term) => term.negated && !term.choices);
  const needed = ['uuid', 'name', ...terms.map(({ column }) => column), ...(free.length > 0 ? ['extra'] : [])];
  const candidates = (await source.nodes.list({
    where: { all: [visible, free.length + negated.length > 0 ? {} : narrowedTo(identities)] },
    columns: columns && ([...new Set([...needed, ...columns])] as (keyof Node)[]),
  })) as Node[];

  const unknown = free.filter((term) => candidates.every((node) => term.valuesOf(node).length === 0));
  // `rak!=r12` would mean every node, those of r12 too.
  const sweeping = unknown.find(({ negated, patterns }) => negated && !patterns.includes('*'));
  if (sweeping && candidates.length > 0) throw invalid(unknownLabel(sweeping, candidates));
  for (const term of negated) refuseNearMiss(term, [...new Set(candidates.flatMap((node) => term.valuesOf(node)))]);

  const named = candidates.filter(namedBy(identities));
  const found = new Set(identities.length > 0 ? named.flatMap(({ uuid, name }) => [uuid, name]) : []);
  const inSelector = namedBy(parsed.names);
  return {
    nodes: named.filter((node) => inSelector(node) && terms.every((term) => meets(node, term))),
    missing: [...new Set(identities)].filter((each) => !isPattern(each) && !found.has(normalizeUuid(each) ?? each)),
    hint: unknown[0] ? unknownLabel(unknown[0], candidates) : null,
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
export async function selectNodes<K extends keyof Node = keyof Node>(
  source: Readers,
  caller: Caller,
  selection: Selection,
  columns?: readonly K[],
): Promise<Pick<Node, K>[]> {
  const selected = await searchNodes(source, caller, selection, columns);
  await refuseMissing(source, caller, selected.missing);
  return selected.nodes;
}
