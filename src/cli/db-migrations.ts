// The `db` commands that move imported nodes from old drivers to current ones.
import type { Command } from 'commander';
import type { JsonObject } from '../base/json.ts';
import { messageOf } from '../base/text.ts';
import { nodeLabel } from '../model/node.ts';
import { refused } from './kit/exit.ts';
import { repeated } from './kit/flags.ts';
import { counted, note, print, printable } from './kit/output.ts';
import { type ServiceFlags, withServiceFlags } from './service-flags.ts';

/** The exit codes of `ironic-dbsync`. There 1 means "run again", so a failure is 2. */
const migrationExit = { complete: 0, runAgain: 1, failed: 2, badArgument: 127 };

async function load(flags: ServiceFlags) {
  const { settings, storeOptions } = (await import('../server/open.ts')).locate(flags);
  return { settings, storeOptions, ...(await import('../data-migrations/index.ts')) };
}

async function migrateData(flags: ServiceFlags & { maxCount?: string; option?: string[] }): Promise<void> {
  let status = migrationExit.badArgument;
  try {
    if (flags.maxCount !== undefined && !/^0*[1-9]\d{0,14}$/.test(flags.maxCount))
      throw new Error('--max-count must be a whole number of 1 or more.');
    const { settings, storeOptions, dataMigrations, parseOptions, runDataMigrations, withCurrentStore } =
      await load(flags);
    const options = parseOptions(dataMigrations, flags.option ?? []);
    status = migrationExit.failed;
    let skipped = 0;
    const complete = await withCurrentStore(storeOptions, (store) =>
      runDataMigrations(dataMigrations, {
        store,
        settings,
        options,
        maxCount: Number(flags.maxCount ?? Infinity),
        warn: (message) => note(`Warning: ${message}`),
        report(name, migrated, total) {
          skipped += Math.max(0, total - migrated);
          print(`${name}: migrated ${migrated} of ${counted(total, 'record')}.`);
        },
      }),
    );
    if (!complete) print('Stopped at --max-count, and more may be left. Run this again.');
    else
      print(skipped > 0 ? `Done, but for ${counted(skipped, 'skipped record')}.` : 'The data migrations are complete.');
    status = complete ? migrationExit.complete : migrationExit.runAgain;
  } catch (error) {
    note(`wrought: ${messageOf(error)}`);
  }
  process.exitCode = status;
}

async function check(flags: ServiceFlags): Promise<void> {
  const { storeOptions, withCurrentStore } = await load(flags);
  const { classicDriversInUse } = await import('../services/classic-nodes.ts');
  await withCurrentStore(storeOptions, async (store) => {
    const inUse = await classicDriversInUse(store);
    for (const { driver, advice } of inUse) {
      print(advice);
      for (const node of await store.nodes.list({ where: { driver }, columns: ['uuid', 'name'] }))
        print(printable(`  ${node.uuid}${node.name === null ? '' : ` ${nodeLabel(node)}`}`));
    }
    if (inUse.length > 0) process.exitCode = 1;
    else print('The database is up to date, and no node has a classic driver.');
  });
}

function driverInfoOf(pairs: readonly string[]): JsonObject {
  const entries = pairs.map((pair) => {
    const [, key, value] = /^(\w+)=(.*)$/s.exec(pair) ?? [];
    if (!key) throw refused('--driver-info takes KEY=VALUE, such as redfish_verify_ca=false.');
    return [key, value] as const;
  });
  return Object.fromEntries(entries);
}

type SwitchFlags = ServiceFlags & { from: string; to?: string; node?: string[]; driverInfo?: string[]; dryRun?: true };

async function switchNodes(flags: SwitchFlags): Promise<void> {
  const { from, to, node: nodes, dryRun = false } = flags;
  const request = { from, to, nodes, dryRun, driverInfo: driverInfoOf(flags.driverInfo ?? []) };
  const { settings, storeOptions, withCurrentStore, driversFor, switchDriver } = await load(flags);
  const verb = dryRun ? 'Would switch' : 'Switched';
  let count = 0;
  await withCurrentStore(storeOptions, async (store) => {
    for await (const outcome of switchDriver(store, driversFor(settings), request)) {
      if ('refused' in outcome) {
        print(printable(`Skipped node ${outcome.node}: ${outcome.refused}`));
        process.exitCode = 1;
      } else {
        print(printable([`${verb} node ${outcome.node} to ${outcome.to}.`, ...outcome.remaining].join(' ')));
        count++;
      }
    }
  });
  print(`${verb} ${counted(count, 'node')}.`);
  if (count > 0 && !dryRun)
    print('They are in maintenance. Check that their BMCs answer, then: baremetal node maintenance unset NODE');
}

export function addDbMigrations(db: Command): void {
  withServiceFlags(db.command('online-data-migrations').alias('online_data_migrations'))
    .description('migrate stored records in batches; the service may be running')
    .option('--max-count <N>', 'migrate at most N records, and exit with 1 if more may be left')
    .option('--option <MIGRATION.KEY=VALUE>', 'an option of one migration; can be repeated', repeated)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : migrationExit.badArgument))
    .action(migrateData);
  withServiceFlags(db.command('check')).description('fail while any node has a classic driver').action(check);
  withServiceFlags(db.command('switch-driver'))
    .description("move nodes from a vendor's driver to Redfish or IPMI, and rename their driver_info keys")
    .requiredOption('--from <DRIVER>', 'such as ilo, pxe_irmc, or idrac for its WS-Man interfaces')
    .option('--to <TYPE>', 'redfish, ipmi or idrac (default: the recommended one)')
    .option('--node <NODE>', 'only this node; can be repeated', repeated)
    .option('--driver-info <KEY=VALUE>', 'set this key too; can be repeated', repeated)
    .option('--dry-run', 'say what would happen')
    .action(switchNodes);
}
