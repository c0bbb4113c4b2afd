import { type Action, type ActionRequest, type ActionVerb, ApiError, type Client } from '../../client/index.ts';
import { confirm } from '../kit/confirm.ts';
import { connect } from '../kit/connect.ts';
import { exitCodes } from '../kit/exit.ts';
import { requiredSelection, type SelectionFlags, selectionOf } from '../kit/flags.ts';
import { counted, note, print, printJson, table } from '../kit/output.ts';
import { printPlan } from '../views/action.ts';
import { type FollowFlags, followAction, howToFollow, presentCursor } from './follow.ts';
import { type OptionFlags, optionsOf } from './options.ts';

export interface ActionFlags extends SelectionFlags, FollowFlags, OptionFlags {
  dryRun?: boolean;
  yes?: boolean;
  wait: boolean;
  concurrency?: number;
  maxFailures?: number;
}

/** The service knows which nodes have a tenant, and refuses until each of them is confirmed. */
async function startConfirmed(client: Client, request: ActionRequest): Promise<Action> {
  try {
    return await client.actions.start(request);
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 409 || request.confirm) throw error;
    const { nodes } = await client.actions.plan({ ...request, checks: false });
    const doomed = nodes.filter((plan) => plan.destroys_tenant_data);
    if (doomed.length === 0) throw error;
    const rows = doomed.map((plan) => [plan.name ?? plan.node_uuid, plan.provision_state, plan.tenant]);
    const harm =
      request.verb === 'delete' ? 'forgets the tenant, and leaves its data unguarded,' : "destroys the tenant's data";
    await confirm([
      `${request.verb} ${harm} on ${counted(doomed.length, 'node')}:`,
      ...table(['NODE', 'STATE', 'INSTANCE'], rows, process.stderr).map((line) => `  ${line}`),
    ]);
    return client.actions.start({ ...request, confirm: doomed.flatMap((plan) => plan.node_uuid ?? []) });
  }
}

export async function runAction(verb: ActionVerb, names: string[], flags: ActionFlags): Promise<void> {
  const options = await optionsOf(flags);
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
  const cursor = flags.wait ? await presentCursor(client) : undefined;
  const action = await startConfirmed(client, request);
  if (cursor !== undefined) return followAction(client, action, cursor, flags);
  if (flags.json) return printJson(action);
  print(action.uuid);
  note(howToFollow(action.uuid));
}
