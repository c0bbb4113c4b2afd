// Finds the nodes of an action, and those that it leaves out from the start.
import { clip } from '../base/text.ts';
import type { ActionRequest } from '../model/action.ts';
import type { Caller } from '../model/caller.ts';
import { invalid, Refusal } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import { allowed } from '../model/policy.ts';
import { parseSelector } from '../model/selector.ts';
import type { App } from '../services/app.ts';
import { normalizeUuid } from '../services/identity.ts';
import { refuseMissing, searchNodes } from '../services/selection.ts';
import { authorizeVerb, mayTake } from './order.ts';
import { hasTenant } from './tenant-data.ts';

const mostNodes = 10_000;

/** A node whose result is known before the action starts. A deleted node has only the name that was given. */
export interface LeftOut {
  node: Partial<Node>;
  status: 'unchanged' | 'skipped' | 'failed';
  message: string;
}

export interface Targets {
  nodes: Node[];
  leftOut: LeftOut[];
  /** False only for a single node that was named. */
  inBulk: boolean;
}

export function selectionInWords({ nodes = [], selector, allocate }: Omit<ActionRequest, 'verb'>): string {
  const wish = allocate && `${allocate.count ?? 1} of resource class ${allocate.resource_class}`;
  return clip([wish, nodes.slice(0, 255).join(' '), selector].filter(Boolean).join(', '), 255);
}

/** An unknown name stops the action: `delete ports cn29` must not delete cn29. A deleted node's name is allowed. */
async function deletedAmong({ store }: App, caller: Caller, missing: readonly string[]): Promise<readonly string[]> {
  for (const [index, word] of missing.entries()) {
    const node_uuid = normalizeUuid(word);
    const deleted = await store.deletedNodes.list({ where: node_uuid ? { node_uuid } : { name: word } });
    if (!deleted.some((each) => allowed(caller, 'baremetal:node:get', each)))
      await refuseMissing(store, caller, missing.slice(index));
  }
  return missing;
}

/** Why a deploy must skip this node unless it names the node explicitly. */
function whyTaken(node: Node, { project }: Caller, asksFor: (...keys: string[]) => boolean): string | undefined {
  const failed = node.provision_state === 'deploy failed' && !asksFor('state', 'failed');
  if (hasTenant(node) && !failed) return undefined;
  const byName = 'To deploy it all the same, name it.';
  if (node.instance_uuid && !asksFor('allocation', 'instance_name'))
    return `It is ${node.allocation_uuid ? 'allocated' : 'reserved'} to ${node.instance_name ?? node.instance_uuid}. ${byName}`;
  if (node.lessee && node.lessee !== project && !asksFor('lessee'))
    return `It is lent to the project ${node.lessee}. ${byName}`;
  return undefined;
}

export async function targetsOf(app: App, caller: Caller, request: ActionRequest): Promise<Targets> {
  const { verb, selector, allocate, in_bulk, nodes: words = [] } = request;
  if (words.length === 0 && selector === undefined) {
    if (allocate) return { nodes: [], leftOut: [], inBulk: true };
    throw invalid('Name the nodes, or give a selector. The pattern * means every node.');
  }
  const { nodes, missing, hint } = await searchNodes(app.store, caller, request);
  const { names, terms } = selector === undefined ? { names: [], terms: [] } : parseSelector(selector);
  const alsoMissing =
    names.length > 0 ? (await searchNodes(app.store, caller, { nodes: names }, ['uuid'])).missing : [];
  const gone = await deletedAmong(app, caller, [...new Set([...missing, ...alsoMissing])]);
  if (gone.length > 0 && verb === 'delete') authorizeVerb(app, caller, verb, { owner: caller.project });
  if (nodes.length === 0 && (gone.length === 0 || verb !== 'delete')) {
    await refuseMissing(app.store, caller, gone);
    const asked = selectionInWords({ nodes: words, selector });
    throw new Refusal('not-found', `No node matches ${asked}.${hint ? ` ${hint}` : ''}`);
  }
  if (nodes.length > mostNodes)
    throw invalid(`${nodes.length} nodes match, and an action takes at most ${mostNodes}. Narrow the selector.`);
  if (allocate) return { nodes, leftOut: [], inBulk: true };
  // A client that shows a plan has planned only what its caller may do. The other nodes still need a result.
  const { shown } = request;
  const isBarred = (node: Node): boolean => shown !== undefined && !mayTake(app, caller, verb, node);
  for (const node of nodes.every(isBarred) ? nodes : nodes.filter((each) => !isBarred(each)))
    authorizeVerb(app, caller, verb, node);

  const wanted = terms.filter(({ negated }) => !negated);
  const inTerms = wanted.flatMap(({ key, patterns }) => (key === 'name' || key === 'uuid' ? patterns : []));
  const exact = new Set(in_bulk ? [] : [...words, ...names, ...inTerms].map((word) => normalizeUuid(word) ?? word));
  const isNamed = ({ uuid, name }: Node): boolean => exact.has(uuid) || exact.has(name ?? '');
  const asksFor = (...keys: string[]): boolean => wanted.some(({ key }) => keys.includes(key));
  const targets: Targets = { nodes: [], leftOut: [], inBulk: nodes.length > 1 || !nodes.every(isNamed) };
  for (const node of nodes) {
    const message = verb === 'deploy' && !isNamed(node) ? whyTaken(node, caller, asksFor) : undefined;
    if (isBarred(node))
      targets.leftOut.push({ node, status: 'failed', message: 'You lack the right to do this to it.' });
    else if (message) targets.leftOut.push({ node, status: 'skipped', message });
    else targets.nodes.push(node);
  }
  const status = verb === 'delete' ? 'unchanged' : 'failed';
  for (const name of gone) targets.leftOut.push({ node: { name }, status, message: 'The node was deleted before.' });
  return targets;
}
