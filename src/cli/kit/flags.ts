// Flags that several commands have, and the readers of their values.
import { type Command, InvalidArgumentError } from 'commander';
import type { Client, Fleet, Selection } from '../../client/index.ts';
import { type ClientFlags, withClientFlags } from './connect.ts';
import { refused } from './exit.ts';

export interface SelectionFlags extends ClientFlags {
  selector?: string;
}

export const repeated = (each: string, all: string[] = []): string[] => [...all, each];

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, 1 or more.');
}

export function withSelector(command: Command): Command {
  // A second -l narrows the first. Replacing it would silently widen the selection.
  const joined = (each: string, all?: string): string => (all === undefined ? each : `${all},${each}`);
  return withClientFlags(command.option('-l, --selector <TERMS>', 'such as rack=r12,state=available', joined));
}

export function selectionOf(names: readonly string[], { selector }: SelectionFlags): Selection {
  const nodes = names.flatMap((name) => name.split(',')).map((name) => name.trim());
  // An unset variable in a script must not select every node.
  if (nodes.includes('') || selector?.trim() === '') throw refused('A name or the selector is empty.');
  return { nodes: nodes.length > 0 ? nodes : undefined, selector };
}

export function requiredSelection(names: readonly string[], flags: SelectionFlags): Selection {
  if (names.length > 0 || flags.selector !== undefined) return selectionOf(names, flags);
  throw refused("Name the nodes, or select them with -l. The pattern '*' means every node.");
}

/** Drops the word "node" from `describe node NAME`. On its own, it is taken as a node's name. */
export function withoutKind(names: readonly string[], { selector }: SelectionFlags): string[] {
  return names.slice(/^nodes?$/.test(names[0] ?? '') && (names.length > 1 || selector !== undefined) ? 1 : 0);
}

/** The selected nodes. Throws if there are none. */
export async function selectedNodes(client: Client, names: readonly string[], flags: SelectionFlags): Promise<Fleet> {
  const fleet = await client.nodes.list(requiredSelection(withoutKind(names, flags), flags));
  if (fleet.nodes.length === 0) throw refused(`No node matches ${[...names, flags.selector ?? []].flat().join(' ')}.`);
  return fleet;
}

export function withSteps(command: Command): Command {
  return command
    .option('--step <STEP[:ARG=VALUE,...]>', 'such as deploy.wait:seconds=5; can be repeated', repeated)
    .option('--steps <FILE>', 'a list of steps, in YAML or JSON');
}
