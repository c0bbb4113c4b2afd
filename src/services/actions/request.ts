// What a plan and an action both do first: check the request, and find its nodes.
import { isObject } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import type { ActionOptions, ActionRequest, ActionVerb } from '../../model/action.ts';
import type { Caller } from '../../model/caller.ts';
import { checkConfigDrive } from '../../model/config-drive.ts';
import { conflict, invalid, Refusal } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import { stepId } from '../../model/operation.ts';
import { allowed, authorize } from '../../model/policy.ts';
import { checkForAnyNode } from '../../steps/requested-steps.ts';
import type { Transaction } from '../../store/store.ts';
import { explainShortage, findFreeNode } from '../allocation-search.ts';
import { allocations } from '../allocations.ts';
import type { App } from '../app.ts';
import { refuseMissing, searchNodes } from '../selection.ts';
import { runbooks } from '../step-lists.ts';
import { authorizeVerb, type Order, within } from './legs.ts';

const mostNodes = 10_000;
const deploys = ['deploy', 'rebuild'] as const;
const stepped = ['clean', 'service'] as const;

const goesWith: Record<keyof ActionOptions | 'allocate', readonly ActionVerb[]> = {
  image: deploys,
  checksum: deploys,
  instance_info: deploys,
  ssh_keys: deploys,
  config_drive: deploys,
  steps: [...stepped, ...deploys],
  runbook: stepped,
  disable_ramdisk: stepped,
  rescue_password: ['rescue'],
  reason: ['maintenance-on'],
  allocate: ['deploy'],
};

function checkSteps({ verb, steps = [], runbook, disable_ramdisk }: ActionRequest): void {
  const manual = verb === 'clean' || verb === 'service';
  if (manual && Boolean(runbook) === steps.length > 0) throw invalid(`Give either steps or a runbook for ${verb}.`);
  if (runbook && disable_ramdisk) throw invalid('A runbook has its own disable_ramdisk. Leave this one out.');
  for (const step of steps) {
    checkForAnyNode(step, [manual ? verb : 'deploy']);
    if (manual === (step.priority !== undefined))
      throw invalid(
        `The ${verb} step ${stepId(step)} ${manual ? 'takes no priority: steps run in order' : 'needs a priority'}.`,
      );
  }
}

export async function orderOf(app: App, caller: Caller, request: ActionRequest): Promise<Order> {
  const { verb, config_drive, ssh_keys, runbook } = request;
  const given = (Object.keys(goesWith) as (keyof typeof goesWith)[]).filter((key) => request[key] !== undefined);
  const misplaced = given.find((key) => !goesWith[key].includes(verb));
  if (misplaced) throw invalid(`"${misplaced}" goes only with ${goesWith[misplaced].join(' or ')}, not with ${verb}.`);
  if (verb === 'rescue' && !request.rescue_password?.trim())
    throw invalid('A non-empty "rescue_password" is required.');
  checkSteps(request);
  checkConfigDrive(config_drive);
  if (ssh_keys?.length && config_drive != null && !isObject(config_drive))
    throw invalid('SSH keys cannot be added to a config drive that is built already. Put them into it instead.');
  if (runbook) await runbooks.open(app.store, caller, runbook, 'baremetal:runbook:use');
  const options = Object.fromEntries(given.filter((key) => key !== 'allocate').map((key) => [key, request[key]]));
  return { caller, verb, options };
}

export function selectionInWords({ nodes = [], selector, allocate }: ActionRequest): string {
  const wish = allocate && `${allocate.count ?? 1} of resource class ${allocate.resource_class}`;
  return clip([wish, nodes.join(' '), selector].filter(Boolean).join(', '), 255);
}

/** `gone` are the names that a `delete` finds to be gone already. */
export async function targetsOf(
  app: App,
  caller: Caller,
  request: ActionRequest,
): Promise<{ nodes: Node[]; gone: string[] }> {
  const { verb, selector, allocate } = request;
  if (!request.nodes?.length && selector === undefined) {
    if (allocate) return { nodes: [], gone: [] };
    throw invalid('Name the nodes, or give a selector. The pattern * means every node.');
  }
  const { nodes, missing, hint } = await searchNodes(app.store, caller, request);
  const gone = verb === 'delete' ? missing : [];
  if (gone.length === 0) await refuseMissing(app.store, caller, missing);
  else authorizeVerb(app, caller, verb, { owner: caller.project });
  if (nodes.length + gone.length === 0)
    throw new Refusal(
      'not-found',
      `No node matches ${selectionInWords({ ...request, allocate: undefined })}.${hint ? ` ${hint}` : ''}`,
    );
  if (nodes.length > mostNodes)
    throw invalid(`${nodes.length} nodes match, and an action takes at most ${mostNodes}. Narrow the selector.`);
  if (!allocate) for (const node of nodes) authorizeVerb(app, caller, verb, node);
  return { nodes, gone };
}

/** Gives each of `count` free nodes an allocation, or refuses. With `candidates`, only they are considered. */
export async function allocateNodes(
  app: App,
  tx: Transaction,
  caller: Caller,
  { resource_class, count = 1, traits = [] }: NonNullable<ActionRequest['allocate']>,
  candidates: readonly Node[],
): Promise<Node[]> {
  authorize(caller, 'baremetal:allocation:create');
  const owner = allowed(caller, 'baremetal:allocation:create_restricted') ? null : caller.project;
  const wish = { resource_class, traits, owner, name: null, candidate_nodes: candidates.map(({ uuid }) => uuid) };
  const shortage = count > 1 ? await explainShortage(tx, wish, count) : undefined;
  const taken: Node[] = [];
  while (taken.length < count) {
    const node = await findFreeNode(tx, wish);
    if (!node) throw conflict(shortage ?? (await explainShortage(tx, wish)));
    authorizeVerb(app, caller, 'deploy', node);
    const asked = { resource_class, traits, candidate_nodes: [node.uuid] };
    const { uuid } = await allocations.create(within(app, tx), caller, asked);
    taken.push({ ...node, allocation_uuid: uuid });
  }
  return taken;
}
