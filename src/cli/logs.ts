import { type Command, Option } from 'commander';
import { mapAtMost } from '../base/limiter.ts';
import type { Client, Fleet, FleetNode, HistoryEntry } from '../client/index.ts';
import { nodeLabel } from '../model/node.ts';
import { connect } from './kit/connect.ts';
import { refused } from './kit/exit.ts';
import { parseCount, type SelectionFlags, selectedNodes, withSelector } from './kit/flags.ts';
import { note, paint, print, printable, printJson } from './kit/output.ts';
import { dateAndTime } from './views/words.ts';

interface LogFlags extends SelectionFlags {
  follow?: boolean;
  limit: number;
  agent?: boolean;
}

type Line = Pick<HistoryEntry, 'uuid' | 'created_at' | 'severity' | 'event_type' | 'event' | 'user'> & { node: string };

const largestArchive = 256 * 2 ** 20;

function lineOf({ uuid, created_at, severity, event_type, event, user }: Omit<Line, 'node'>, node: string): Line {
  return { uuid, created_at, node, severity, event_type, event, user };
}

function printLine({ created_at, node, severity, event, user }: Line): void {
  const level = paint(({ ERROR: 'red', WARNING: 'yellow', INFO: undefined } as const)[severity], severity.padEnd(7));
  print(`${dateAndTime(created_at)}  ${level}  ${printable(`${node}  ${event}${user ? ` (${user})` : ''}`)}`);
}

async function showHistory(client: Client, { nodes, cursor }: Fleet, { follow, limit, json }: LogFlags): Promise<void> {
  const ofNode = async (node: FleetNode): Promise<Line[]> =>
    (await client.nodes.history(node.uuid, { limit })).map((entry) => lineOf(entry, nodeLabel(node)));
  const past = (await mapAtMost(8, nodes, ofNode)).flat().reverse();
  // Sort only across nodes. One node's lines are already in order, even if the clock has jumped.
  if (nodes.length > 1) past.sort((a, b) => (a.created_at < b.created_at ? -1 : 1));
  if (json && !follow) return printJson(past);
  const show = json ? (line: Line) => print(JSON.stringify(line)) : printLine;
  for (const line of past) show(line);
  if (!follow) return;
  const shown = new Set(past.map(({ uuid }) => uuid));
  const labels = new Map<string | null, string>(nodes.map((node) => [node.uuid, nodeLabel(node)]));
  for await (const event of client.events.follow({ after: cursor, kinds: ['history'] })) {
    if (event.kind === 'offline') note(`${event.message} Waiting for it.`);
    if (event.kind === 'reset') note('Some lines were missed while the service was out of reach.');
    if (event.kind !== 'history' || shown.has(event.data.uuid)) continue;
    const node = labels.get(event.node_uuid);
    if (node) show(lineOf({ ...event.data, created_at: event.created_at }, node));
  }
}

/** The plain files of a tar archive. */
function* filesIn(tar: Buffer): Generator<{ file: string; text: string }> {
  const field = (from: number, length: number): string =>
    tar.toString('utf8', from, from + length).split('\0')[0] ?? '';
  for (let at = 0; at + 512 <= tar.length && tar[at] !== 0; ) {
    const size = Math.max(0, Number.parseInt(field(at + 124, 12), 8) || 0);
    if (['', '0'].includes(field(at + 156, 1)))
      yield { file: field(at, 100), text: tar.toString('utf8', at + 512, at + 512 + size) };
    at += 512 + Math.ceil(size / 512) * 512;
  }
}

async function showAgentLogs(client: Client, { nodes }: Fleet, { json }: LogFlags): Promise<void> {
  const { gunzipSync } = await import('node:zlib');
  const files = [];
  for (const node of nodes) {
    const operation = (await client.nodes.operations(node.uuid, { limit: 200 })).find((each) => each.has_agent_logs);
    if (!operation) continue;
    const tar = gunzipSync(await client.nodes.agentLogs(node.uuid, operation.uuid), {
      maxOutputLength: largestArchive,
    });
    const { verb, created_at } = operation;
    for (const file of filesIn(tar)) files.push({ node: nodeLabel(node), verb, created_at, ...file });
  }
  if (files.length === 0)
    throw refused('The agent has left no logs. They are kept after a failure, or as agent.deploy_logs_collect says.');
  if (json) return printJson(files);
  for (const { node, verb, created_at, file, text } of files) {
    print(paint('bold', printable(`==> ${node}, ${verb} of ${dateAndTime(created_at)}: ${file} <==`)));
    print(text.trimEnd().split('\n').map(printable).join('\n'));
  }
}

export function addLogsCommand(program: Command): void {
  withSelector(program.command('logs [NODE...]').description("print nodes' history, oldest first"))
    .option('-f, --follow', 'go on as more happens')
    .option('-n, --limit <N>', 'how many lines of each node', parseCount, 100)
    .addOption(new Option('--agent', 'the logs that the agent left last, instead').conflicts('follow'))
    .action(async (names: string[], flags: LogFlags) => {
      const client = await connect(flags);
      await (flags.agent ? showAgentLogs : showHistory)(client, await selectedNodes(client, names, flags), flags);
    });
}
