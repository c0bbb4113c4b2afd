import { type Command, Option } from 'commander';
import { sleep } from '../base/clock.ts';
import { mapAtMost } from '../base/limiter.ts';
import { ApiError, type Client } from '../client/index.ts';
import type { FleetNode } from '../model/fleet.ts';
import { isRestored, type ReconcileRequest, type Reconciliation } from '../model/restore.ts';
import { confirm } from './kit/confirm.ts';
import { connect } from './kit/connect.ts';
import { exitCodes, refused } from './kit/exit.ts';
import { type SelectionFlags, selectedNodes, withSelector } from './kit/flags.ts';
import { counted, note, printable, printJson, printTable } from './kit/output.ts';

interface Flags extends SelectionFlags {
  adopt?: boolean;
  release?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

type Result = Omit<Reconciliation, 'outcome'> & { outcome: Reconciliation['outcome'] | 'failed' };

async function reconcileOne(client: Client, { uuid, name }: FleetNode, request: ReconcileRequest): Promise<Result> {
  try {
    const result = await client.nodes.reconcile(uuid, request);
    if (result.outcome !== 'adopted' || request.dry_run) return result;
    let node = await client.nodes.get(uuid);
    while (node.provision_state === 'adopting') node = await sleep(200).then(() => client.nodes.get(uuid));
    if (node.provision_state !== 'adopt failed') return result;
    return { uuid, name, outcome: 'failed', reason: `It could not be adopted. ${node.last_error ?? ''}` };
  } catch (error) {
    if (!(error instanceof ApiError) || [0, 401, 403].includes(error.status)) throw error;
    return { uuid, name, outcome: 'held', reason: error.message };
  }
}

function report(results: readonly Result[], { dryRun }: Flags): void {
  if (results.length === 0) return note('No node is held after a restore.');
  printTable(
    ['NODE', 'RESULT', 'WHY'],
    results.map(({ uuid, name, outcome, reason }) => [name ?? uuid, outcome, reason]),
  );
  const held = results.filter(({ outcome }) => outcome === 'held').length;
  if (held > 0) {
    note(`Still held: ${counted(held, 'node')}. Mend the cause and run this again, or look at the machine and decide:`);
    note('  wrought reconcile NODE --adopt     # it has a tenant');
    note('  wrought reconcile NODE --release   # its record is right');
  }
  if (dryRun) note('This was a dry run: nothing was changed.');
}

async function run(names: string[], flags: Flags): Promise<void> {
  const decision = flags.adopt ? 'adopt' : flags.release ? 'release' : undefined;
  const isNamed = names.length > 0 || flags.selector !== undefined;
  if (decision && !isNamed) throw refused(`Name the nodes that you have looked at, to ${decision} them.`);
  const client = await connect(flags);
  const nodes = isNamed
    ? (await selectedNodes(client, names, flags)).nodes
    : (await client.nodes.list()).nodes.filter(isRestored);
  const held = nodes.filter(isRestored);
  if (decision === 'release' && held.length > 0 && !flags.yes && !flags.dryRun) {
    await confirm([
      'These nodes are released as recorded, whatever their machines show. One that counts as free can be deployed over:',
      ...held.map(({ uuid, name, provision_state }) => `  ${printable(name ?? uuid)} (${provision_state})`),
    ]);
  }
  const request = { decision, dry_run: flags.dryRun } as const;
  const results = await mapAtMost(16, nodes, (node) => reconcileOne(client, node, request));
  if (flags.json) printJson(results);
  else report(results, flags);
  if (results.some(({ outcome }) => outcome === 'held' || outcome === 'failed')) process.exitCode = exitCodes.failed;
}

export function addReconcileCommand(program: Command): void {
  withSelector(program.command('reconcile'))
    .description('after a restore: compare nodes with their machines, adopt what is running and release what agrees')
    .argument('[NODE...]', 'names or patterns (default: every node that is held)')
    .addOption(new Option('--adopt', 'these machines have a tenant').conflicts('release'))
    .option('--release', 'these records are right, whatever the machines show')
    .option('--dry-run', 'only compare')
    .option('-y, --yes', "don't ask before --release")
    .action(run);
}
