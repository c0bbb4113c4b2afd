import { type Action, type ActionRequest, type ActionVerb, ApiError, type Client } from '../../client/index.ts';
import type { ActionPlan, NodePlan } from '../../model/plan.ts';
import { confirm } from '../kit/confirm.ts';
import { connect } from '../kit/connect.ts';
import { exitCodes, refused } from '../kit/exit.ts';
import { requiredSelection, type SelectionFlags, selectionOf } from '../kit/flags.ts';
import { counted, note, print, printJson, table } from '../kit/output.ts';
import { planLines, printPlan } from '../views/action.ts';
import { currentCursor, type FollowFlags, followAction, howToFollow } from './follow.ts';
import { type OptionFlags, optionsFromFlags } from './options.ts';

export interface ActionFlags extends SelectionFlags, FollowFlags, OptionFlags {
  dryRun?: boolean;
  yes?: boolean;
  wait: boolean;
  concurrency?: number;
  maxFailures?: number;
}

const fingerprintsOf = ({ nodes }: ActionPlan): Record<string, string> =>
  Object.fromEntries(nodes.flatMap(({ node_uuid, fingerprint }) => (node_uuid ? [[node_uuid, fingerprint]] : [])));

function question(verb: ActionVerb, destructive: readonly NodePlan[]): string[] {
  const staying =
    verb === 'delete'
      ? 'forgets the tenant, and leaves its data unguarded,'
      : "leaves a tenant's data on the disks, for the next one to read,";
  const group = (harm: string, stays: boolean): string[] => {
    const plans = destructive.filter(({ data_stays }) => data_stays === stays);
    const rows = plans.map((plan) => [plan.name ?? plan.node_uuid, plan.provision_state, plan.tenant]);
    const lines = table(['NODE', 'STATE', 'INSTANCE'], rows, process.stderr).map((line) => `  ${line}`);
    return plans.length > 0 ? [`${verb} ${harm} on ${counted(plans.length, 'node')}:`, ...lines] : [];
  };
  return [
    ...planLines(destructive, process.stderr),
    ...group("destroys the tenant's data", false),
    ...group(staying, true),
  ];
}

/** Shows what would be destroyed, and asks. The confirmation covers only the plans that were shown. */
async function startAsking(client: Client, request: ActionRequest, otherwise: Error): Promise<Action> {
  const writes = ['deploy', 'rebuild', 'retry'].includes(request.verb);
  const plan = await client.actions.plan({ ...request, checks: writes });
  const destructive = plan.nodes.filter(({ destroys_tenant_data }) => destroys_tenant_data);
  if (destructive.length === 0) throw otherwise;
  if (destructive.every(({ checks }) => checks.some(({ ok }) => !ok))) {
    note(planLines(destructive, process.stderr).join('\n'));
    throw refused('A check has failed, so nothing was changed.');
  }
  await confirm(question(request.verb, destructive));
  const uuids = destructive.flatMap(({ node_uuid }) => node_uuid ?? []);
  return client.actions.start({ ...request, confirm: uuids, shown: fingerprintsOf(plan) });
}

/** The service knows which nodes have a tenant, and refuses until each of them is confirmed. */
async function start(client: Client, request: ActionRequest): Promise<Action> {
  try {
    if (request.verb !== 'retry') return await client.actions.start(request);
    // The command line doesn't say what a retry will repeat, so print its plan.
    const plan = await client.actions.plan({ ...request, checks: false });
    const action = await client.actions.start({ ...request, shown: fingerprintsOf(plan) });
    const changing = plan.nodes.filter(({ outcome }) => outcome === 'change');
    if (changing.length > 0) note(planLines(changing, process.stderr).join('\n'));
    return action;
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 409 || request.confirm) throw error;
    return startAsking(client, request, error);
  }
}

async function showChangedPlans(client: Client, request: ActionRequest, { results }: Action): Promise<void> {
  const nodes = results.flatMap(({ plan_changed, node_uuid }) => (plan_changed && node_uuid ? node_uuid : []));
  if (nodes.length === 0) return;
  const plan = await client.actions.plan({
    ...request,
    nodes,
    selector: undefined,
    allocate: undefined,
    checks: false,
  });
  const advice = 'Nothing more was done to these. To go ahead with this plan, run the command again.';
  note(['', 'This is the plan now:', ...planLines(plan.nodes, process.stderr), advice].join('\n'));
}

export async function runAction(verb: ActionVerb, names: string[], flags: ActionFlags): Promise<void> {
  const options = await optionsFromFlags(flags);
  const request: ActionRequest = {
    verb,
    ...(options.allocate ? selectionOf : requiredSelection)(names, flags),
    ...options,
    concurrency: flags.concurrency,
    max_failures: flags.maxFailures,
    confirm: flags.yes,
  };
  const client = await connect(flags);
  if (flags.dryRun) {
    const plan = await client.actions.plan(request);
    if (!plan.ok) process.exitCode = exitCodes.failed;
    return flags.json ? printJson(plan) : printPlan(plan);
  }
  const cursor = flags.wait ? await currentCursor(client) : undefined;
  const action = await start(client, request);
  if (cursor !== undefined) return showChangedPlans(client, request, await followAction(client, action, cursor, flags));
  if (flags.json) return printJson(action);
  print(action.uuid);
  note(howToFollow(action.uuid));
}
