import type { Command } from 'commander';
import { exportFormats } from '../model/enrollment.ts';
import { connect } from './kit/connect.ts';
import { refused } from './kit/exit.ts';
import { type SelectionFlags, selectionOf, withSelector } from './kit/flags.ts';
import { note } from './kit/output.ts';
import { fileOf, formatOf, type SaveFlags, save, withSaveFlags } from './kit/save.ts';

async function exportNodes(nodes: string[], flags: SelectionFlags & SaveFlags): Promise<void> {
  const [format, file] = [formatOf(flags, exportFormats), fileOf(flags)];
  if (format === 'xlsx' && !file && process.stdout.isTTY) throw refused('A workbook needs a file: add -o nodes.xlsx.');
  save(await (await connect(flags)).exportNodes(format, selectionOf(nodes, flags)), flags);
  if (file) note(`Wrote ${file}, without passwords.`);
}

export function addExportCommand(program: Command): void {
  withSaveFlags(withSelector(program.command('export')), exportFormats)
    .description('write nodes as a file that enroll reads, without passwords')
    .argument('[NODE...]', 'names or patterns (default: all)')
    .action(exportNodes);
}
