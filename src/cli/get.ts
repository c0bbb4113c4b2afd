import type { Command } from 'commander';
import { namesHosts, showHosts } from './hosts.ts';
import { connect } from './kit/connect.ts';
import { refused } from './kit/exit.ts';
import { repeated, withSelector } from './kit/flags.ts';
import { note, print, printJson, printTable } from './kit/output.ts';
import { printAction } from './views/action.ts';
import { type ListFlags, listers } from './views/lists.ts';

export const kinds: readonly string[] = [...Object.keys(listers), 'hosts'];

async function get(given: string, names: string[], flags: ListFlags): Promise<void> {
  if (namesHosts(given)) return showHosts(names, flags);
  const word = given.toLowerCase().replaceAll('_', '-');
  const kind = kinds.find((each) => each === word || each === `${word}s`);
  if (!kind) throw refused(`There is no kind "${given}". Give one of: ${kinds.join(', ')}.`);
  const client = await connect(flags);
  if (kind === 'actions' && names.length > 0) {
    const actions = await Promise.all(names.map((uuid) => client.actions.get(uuid)));
    return flags.json ? printJson(actions) : actions.forEach(printAction);
  }
  const listing = await listers[kind as keyof typeof listers](client, names, flags);
  if (flags.json) printJson(listing.records);
  else if (listing.records.length === 0)
    note(`There are no ${names.length > 0 || flags.selector ? 'such ' : ''}${kind}.`);
  else if (flags.quiet) print(listing.names.join('\n'));
  else printTable(listing.head, listing.rows);
}

export function addGetCommand(program: Command): void {
  withSelector(program.command('get').description('list nodes, or records of another kind'))
    .argument('<KIND>', kinds.join(', '))
    .argument('[NAME...]', 'names, UUIDs or patterns; for steps, operations, ports and volumes, those of nodes')
    .option('--wide', 'more columns')
    .option('-L, --labels <KEYS>', "columns for these keys of the nodes' extra, such as rack,unit", repeated)
    .option('-q, --quiet', 'only the names')
    .action(get);
}
