import { type Command, InvalidArgumentError, Option } from 'commander';

import { ApiError, type Client, type Selection } from '../client/index.ts';
import type { NodeSummary } from '../model/event.ts';
import { hasFailed } from '../model/fleet.ts';
import { nodeLabel } from '../model/node.ts';
import { type ProvisionState, provisionStates } from '../model/states.ts';
import { currentCursor, type FollowFlags, followAction } from './actions/follow.ts';
import { createBoard } from './kit/board.ts';
import { connect } from './kit/connect.ts';
import { CommandError, refused } from './kit/exit.ts';
import { parseCount, type SelectionFlags, selectedNodes, selectionOf, withSelector } from './kit/flags.ts';
import { counted, note, print, printable, table } from './kit/output.ts';
import { createTimeline, isBusy, progressRow, timeOfDay } from './views/words.ts';

interface WatchFlags extends SelectionFlags, FollowFlags {
  action?: string;
  until?: ProvisionState;
}

const relistMs = 1000;

function state(text: string): ProvisionState {
  const loose = (each: string): string => each.toLowerCase().replace(/[-_]/g, ' ');
  const found = provisionStates.find((each) => loose(each) === loose(text));
  if (!found) throw new InvalidArgumentError('Give a provision state, such as manageable, available or active.');
  return found;
}

function tally(nodes: readonly NodeSummary[]): string {
  const counts = new Map<string, number>();
  for (const { provision_state } of nodes) counts.set(provision_state, (counts.get(provision_state) ?? 0) + 1);
  return [counted(nodes.length, 'node'), ...[...counts].map(([each, count]) => `${count} ${each}`)].join(', ');
}

/** True once every node is in the state `until`. Throws if all the others have failed. */
function hasSettled(nodes: readonly NodeSummary[], until: ProvisionState): boolean {
  const missing = nodes.filter(({ provision_state }) => provision_state !== until);
  const stuck = (node: NodeSummary): boolean =>
    hasFailed(node) || (node.provision_state === 'enroll' && node.last_error !== null);
  if (missing.length === 0 || !missing.every(stuck)) return missing.length === 0;
  throw new CommandError('failed', `These have failed: ${missing.map(nodeLabel).join(', ')}. See: wrought explain`);
}

async function watchNodes(client: Client, names: string[], flags: WatchFlags, signal: AbortSignal): Promise<boolean> {
  const { until, json } = flags;
  const selection: Selection = selectionOf(names, flags);
  const everything = !selection.nodes && !selection.selector;
  const fleet = await (until ? selectedNodes(client, names, flags) : client.nodes.list(selection));
  // A node stays once it has matched, so that `-l state=deploying` also shows how each deploy ends.
  const nodes = new Map<string | null, NodeSummary>();
  const board = createBoard(process.stdout);
  const timeline = createTimeline({ percents: !board.live });
  let relisting: NodeJS.Timeout | undefined;

  function hear(node: NodeSummary, time = new Date().toISOString(), tell = true): void {
    nodes.set(node.uuid, node);
    const line = timeline(node, time);
    if (json) print(JSON.stringify({ kind: 'node', created_at: time, node_uuid: node.uuid, data: node }));
    else if (line && tell) board.log(line);
    if (!json)
      board.show(() => [tally([...nodes.values()]), ...table([], [...nodes.values()].filter(isBusy).map(progressRow))]);
  }

  async function relist(all: boolean): Promise<void> {
    // Ignore API errors: a node may have been deleted, and the event stream reports a lost connection.
    const found = await client.nodes.list(all ? {} : selection, { signal }).catch((error: unknown) => {
      if (!(error instanceof ApiError) && !signal.aborted) throw error;
    });
    for (const node of found?.nodes ?? []) if (nodes.has(node.uuid) === all || everything) hear(node);
    if (!all) relisting = undefined;
  }

  try {
    for (const node of fleet.nodes) hear(node, new Date().toISOString(), fleet.nodes.length <= 50 || isBusy(node));
    if (until && hasSettled([...nodes.values()], until)) return true;
    for await (const event of client.events.follow({ after: fleet.cursor, kinds: ['node', 'node-deleted'], signal })) {
      if (event.kind === 'offline') (board.live ? board.log : note)(`${event.message} Waiting for it.`);
      if (event.kind === 'reset') await relist(true);
      if (event.kind === 'node' && (everything || nodes.has(event.node_uuid))) hear(event.data, event.created_at);
      else if (event.kind === 'node' && !until) relisting ??= setTimeout(() => void relist(false), relistMs).unref();
      if (event.kind === 'node-deleted' && nodes.delete(event.node_uuid)) {
        if (json) print(JSON.stringify(event));
        else board.log(`${timeOfDay(event.created_at)}  ${printable(nodeLabel(event.data))}  deleted`);
        if (until) throw new CommandError('failed', `Node ${nodeLabel(event.data)} was deleted.`);
      }
      if (until && hasSettled([...nodes.values()], until)) return true;
    }
    return false;
  } finally {
    board.close();
  }
}

async function watch(names: string[], flags: WatchFlags): Promise<void> {
  const client = await connect(flags);
  if (flags.action !== undefined) {
    if (names.length > 0) throw refused('--action has its own nodes. Name no others.');
    const cursor = await currentCursor(client);
    await followAction(client, await client.actions.get(flags.action), cursor, flags);
    return;
  }
  const stop = new AbortController();
  if (flags.timeout) setTimeout(() => stop.abort(), Math.min(flags.timeout * 1000, 2 ** 31 - 1)).unref();
  if (!(await watchNodes(client, names, flags, stop.signal)) && flags.until)
    throw new CommandError('timeout', `Not every node was ${flags.until} within ${flags.timeout} s.`);
}

export function addWatchCommand(program: Command): void {
  withSelector(program.command('watch [NODE...]').description("follow nodes' states and steps as they change"))
    .addOption(new Option('--action <UUID>', 'follow a bulk action to its end').conflicts(['selector', 'until']))
    .option('--until <STATE>', 'end when every node is in this state, or has failed', state)
    .option('--timeout <SECONDS>', 'end after so long', parseCount)
    .action(watch);
}
