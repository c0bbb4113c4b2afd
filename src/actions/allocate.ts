// Chooses free nodes for a deploy by count. It never takes one that is lent to another project.
import type { ActionRequest } from '../model/action.ts';
import type { Caller } from '../model/caller.ts';
import { conflict } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import { allowed, authorize } from '../model/policy.ts';
import { explainShortage, findFreeNode, listFreeNodes, type Wish } from '../services/allocation-search.ts';
import { allocations } from '../services/allocations.ts';
import type { App } from '../services/app.ts';
import type { Transaction } from '../store/store.ts';
import { authorizeVerb } from './order.ts';

type Count = NonNullable<ActionRequest['allocate']>;

function wishOf(
  caller: Caller,
  { resource_class, traits = [] }: Count,
  candidates: readonly Pick<Node, 'uuid'>[],
): Wish {
  authorize(caller, 'baremetal:allocation:create');
  const owner = allowed(caller, 'baremetal:allocation:create_restricted') ? null : caller.project;
  const candidate_nodes = candidates.map(({ uuid }) => uuid);
  return { resource_class, traits, owner, name: null, candidate_nodes, lessee: caller.project };
}

/** An allocation's traits choose the deploy templates. */
const withTraits = (node: Node, { traits }: Wish): Node => ({
  ...node,
  instance_info: { ...node.instance_info, traits },
});

/** The nodes that allocateNodes() would take now. With `candidates`, only they are considered. */
export async function previewAllocation(
  app: App,
  caller: Caller,
  wanted: Count,
  candidates: readonly Node[],
): Promise<Node[]> {
  const [wish, count] = [wishOf(caller, wanted, candidates), wanted.count ?? 1];
  const nodes = await listFreeNodes(app.store, wish, count);
  if (nodes.length < count) throw conflict(await explainShortage(app.store, wish, count));
  for (const node of nodes) authorizeVerb(app, caller, 'deploy', node);
  return nodes.map((node) => withTraits(node, wish));
}

/** Allocates all the nodes or none. Returns them as previewAllocation() does, each with its allocation_uuid. */
export async function allocateNodes(
  app: App,
  tx: Transaction,
  caller: Caller,
  wanted: Count,
  candidates: readonly Pick<Node, 'uuid'>[],
): Promise<Node[]> {
  const [wish, count] = [wishOf(caller, wanted, candidates), wanted.count ?? 1];
  const shortage = count > 1 ? await explainShortage(tx, wish, count) : undefined;
  const taken: Node[] = [];
  while (taken.length < count) {
    const node = await findFreeNode(tx, wish);
    if (!node) throw conflict(shortage ?? (await explainShortage(tx, wish)));
    authorizeVerb(app, caller, 'deploy', node);
    const asked = { resource_class: wish.resource_class, traits: wish.traits, candidate_nodes: [node.uuid] };
    const { uuid } = await allocations.createIn({ app, tx, caller }, asked);
    taken.push({ ...withTraits(node, wish), allocation_uuid: uuid });
  }
  return taken;
}
