import type { Command } from 'commander';
import { mapAtMost } from '../base/limiter.ts';
import { maskUrlsIn } from '../base/masking.ts';
import { ApiError, type Client } from '../client/index.ts';
import { connect } from './kit/connect.ts';
import { type SelectionFlags, selectedNodes, withSelector } from './kit/flags.ts';
import { print, printJson } from './kit/output.ts';
import { type Description, descriptionLines, explanationLines } from './views/node.ts';

async function describe(client: Client, uuid: string): Promise<Description> {
  const unlessDenied = (error: unknown): [] => {
    if (error instanceof ApiError && error.status === 403) return [];
    throw error;
  };
  const [node, explanation, ports, operations] = await Promise.all([
    client.nodes.get(uuid),
    client.nodes.explain(uuid),
    client.records.list('ports', { query: { node_uuid: uuid, detail: true } }),
    client.nodes.operations(uuid, { limit: 5 }).catch(unlessDenied),
  ]);
  // Mask URLs here: /v1 returns them as they were written, for clients that compare them.
  return { node: maskUrlsIn(node), explanation, ports: maskUrlsIn(ports), operations };
}

function forEachNode<T>(fetch: (client: Client, uuid: string) => Promise<T>, lines: (found: T) => string[]) {
  return async (names: string[], flags: SelectionFlags): Promise<void> => {
    const client = await connect(flags);
    const { nodes } = await selectedNodes(client, names, flags);
    const all = await mapAtMost(8, nodes, ({ uuid }) => fetch(client, uuid));
    if (flags.json) printJson(all);
    else print(all.map((each) => lines(each).join('\n')).join('\n\n'));
  };
}

export function addDescribeCommand(program: Command): void {
  withSelector(program.command('describe [NODE...]').description('show all about nodes')).action(
    forEachNode(describe, descriptionLines),
  );
  withSelector(program.command('explain [NODE...]'))
    .description('say what nodes are doing or why they failed, and what to do next')
    .action(forEachNode((client, uuid) => client.nodes.explain(uuid), explanationLines));
}
