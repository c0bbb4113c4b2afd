import { dirname } from 'node:path';
import type { Command } from 'commander';
import { refused } from './kit/exit.ts';
import { counted, note, print, printable } from './kit/output.ts';

async function fromIronic(files: string[]): Promise<void> {
  const { stringify } = await import('smol-toml');
  const conf = (await import('../import-ironic/ini.ts')).readIni(files);
  const { settings, notes, leftOut, mistakes } = (
    await import('../import-ironic/ironic-settings.ts')
  ).translateSettings(conf, dirname(files[0] ?? '.'));
  if (mistakes.length > 0) throw refused(`${mistakes.join(' ')} Correct the file, and run this again.`);
  const document: Record<string, unknown> = {};
  for (const [name, value] of settings) {
    const [first = '', key] = name.split('.');
    document[first] = key === undefined ? value : { ...(document[first] as object | undefined), [key]: value };
  }
  const comments = (title: string, lines: string[]): string[] =>
    lines.length === 0 ? [] : ['', `# ${title}`, ...lines.map((line) => `#   ${printable(line)}`)];
  const remarks = [...comments('Changed on the way:', notes), ...comments('Not carried over:', leftOut)];
  print([stringify(document).trim(), ...remarks].join('\n'));
  note(
    `Carried over ${counted(settings.size, 'setting')}. The comments at the end list ${leftOut.length} that were not.`,
  );
  if ([...settings.keys()].some((name) => /\.(password|\w+_(secret|url_key))$/.test(name)))
    note("They include passwords, so let only the service's user read the file.");
}

export function addConfigCommand(program: Command): void {
  program
    .command('config')
    .description('work with settings files')
    .command('from-ironic')
    .description('print the settings of ironic.conf as TOML for --config, and list those without a counterpart')
    .argument('<FILE...>', 'ironic.conf; a later file wins')
    .action(fromIronic);
}
