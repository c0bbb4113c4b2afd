import { writeFileSync } from 'node:fs';
import { extname } from 'node:path';
import type { Command } from 'commander';
import { messageOf } from '../base/text.ts';
import { exportFormats } from '../model/enrollment.ts';
import { connect } from './kit/connect.ts';
import { refused } from './kit/exit.ts';
import { type SelectionFlags, selectionOf, withSelector } from './kit/flags.ts';
import { note } from './kit/output.ts';

interface Flags extends SelectionFlags {
  format?: string;
  output?: string;
  force?: boolean;
}

async function exportNodes(nodes: string[], flags: Flags): Promise<void> {
  const { output, force } = flags;
  const asked = (flags.format ?? (flags.json ? 'json' : extname(output ?? '').slice(1) || 'csv')).toLowerCase();
  const format = exportFormats.find((each) => each === asked.replace('yml', 'yaml'));
  if (!format) throw refused(`Set --format to one of: ${exportFormats.join(', ')}.`);
  if (format === 'xlsx' && !output && process.stdout.isTTY)
    throw refused('A workbook needs a file: add -o nodes.xlsx.');
  const bytes = await (await connect(flags)).exportNodes(format, selectionOf(nodes, flags));
  if (!output || output === '-') return void process.stdout.write(bytes);
  try {
    // The file that is there may be the one sheet with the passwords.
    writeFileSync(output, bytes, { flag: force ? 'w' : 'wx' });
  } catch (error) {
    const exists = messageOf(error).startsWith('EEXIST');
    throw refused(
      exists ? `${output} exists. Choose another name, or add --force.` : `Could not write it: ${messageOf(error)}`,
    );
  }
  note(`Wrote ${output}, without passwords.`);
}

export function register(program: Command): void {
  withSelector(program.command('export'))
    .description('write nodes as a file that enroll reads, without passwords')
    .argument('[NODE...]', 'names or patterns (default: all)')
    .option('-o, --output <FILE>', 'where to write it (default: standard output)')
    .option('--format <FORMAT>', `${exportFormats.join(', ')} (default: as the file's name ends, or csv)`)
    .option('--force', 'replace the file if it exists')
    .action(exportNodes);
}
