import type { Command } from 'commander';
import { messageOf } from '../base/text.ts';
import { repeated } from './kit/flags.ts';
import { counted, isTerminal, note, print, printable, printTable } from './kit/output.ts';
import { type ServiceFlags, withServiceFlags } from './service-flags.ts';

type ImportFlags = ServiceFlags & { dryRun?: true; passwords?: string[]; dropRamdisks?: true };

const barWidth = 30;
const fewestForLog = 100;

/** On a terminal, one line that is redrawn. In a log, a line for each tenth of a large fleet. */
function progressBar(): { show: (done: number, total: number) => void; clear: () => void } {
  const redraws = isTerminal(process.stderr);
  let tenths = 0;
  return {
    show(done, total) {
      const share = total === 0 ? 1 : done / total;
      const bar = `[${'#'.repeat(Math.floor(share * barWidth)).padEnd(barWidth, '.')}] ${done} of ${counted(total, 'node')}`;
      if (redraws) process.stderr.write(`\r${bar}\x1b[K`);
      else if (total >= fewestForLog && Math.floor(share * 10) > tenths) note(bar);
      tenths = Math.floor(share * 10);
    },
    clear() {
      if (redraws) process.stderr.write('\r\x1b[K');
    },
  };
}

async function importIronic(address: string, flags: ImportFlags): Promise<void> {
  const { dryRun = false, dropRamdisks = false } = flags;
  const { settings, storeOptions } = (await import('../server/open.ts')).locate(flags);
  const { driversFor, withAnyStore, withStoreOrScratch } = await import('../data-migrations/index.ts');
  const { importFleet } = await import('../import-ironic/import.ts');
  const drivers = driversFor(settings);
  const hasGlance = (await import('../model/settings/openstack.ts')).isLinked(settings, 'glance');
  const passwords = await (await import('../import-ironic/passwords.ts')).readPasswords(flags.passwords ?? []);
  const { WROUGHT_SOURCE_PASSWORD: password, WROUGHT_SOURCE_TOKEN: token } = process.env;
  const source = await (await import('../import-ironic/sources/index.ts')).openSource(address, { password, token });
  const bar = progressBar();
  const report = (await import('../import-ironic/report.ts')).createReport((line) => {
    bar.clear();
    print(printable(line));
  });
  try {
    if (flags.passwords && !source.masks)
      throw new Error("Ironic's database has the passwords. Leave out --passwords.");
    await (dryRun ? withStoreOrScratch : withAnyStore)(storeOptions, (store) =>
      importFleet({
        source,
        store,
        drivers,
        passwords,
        dryRun,
        dropRamdisks,
        hasGlance,
        report,
        progress: bar.show,
      }).catch((error: unknown) => {
        const state = dryRun
          ? 'Nothing was changed.'
          : 'The nodes imported so far are complete. Run this again for the rest.';
        throw new Error(`${printable(messageOf(error))} The import stopped there. ${state}`);
      }),
    );
  } finally {
    bar.clear();
    await source.close();
  }

  for (const line of report.notes()) print(printable(line));
  const counts = report.counts();
  const columns = ['new', 'updated', 'unchanged', 'skipped', 'failed'] as const;
  printTable(
    ['RECORDS', ...columns.map((column) => column.toUpperCase())],
    counts.map(([table, row]) => [table, ...columns.map((column) => row[column])]),
  );
  if (report.held() > 0)
    print(`${counted(report.held(), 'node')} in maintenance: baremetal node list --fault 'held after import'`);
  const failed = counts.reduce((sum, [, row]) => sum + row.failed, 0);
  if (dryRun) print('This was a dry run: nothing was changed.');
  if (failed > 0)
    throw new Error(`${counted(failed, 'record')} can't be imported. Mend what is named above, and run this again.`);
}

export function addImportIronicCommand(program: Command): void {
  withServiceFlags(program.command('import-ironic'))
    .description('copy a fleet from Ironic, which is only read; no BMC is touched')
    .argument('<SOURCE>', "Ironic's URL, its SQLite file, or a mysql:// or postgres:// address")
    .option('--dry-run', 'report what would happen, and change nothing')
    .option(
      '--passwords <SHEET>',
      'CSV or XLSX with name or uuid, and password, for what the API masks; can be repeated',
      repeated,
    )
    .option('--drop-ramdisks', "leave out deploy_kernel and the like, so that nodes boot Wrought's ramdisk")
    .addHelpText(
      'after',
      '\nWROUGHT_SOURCE_PASSWORD holds the password of the URL, and WROUGHT_SOURCE_TOKEN a Keystone token.',
    )
    .action(importIronic);
}
