import type { Command } from 'commander';
import { repeated } from './kit/flags.ts';

export interface ServiceFlags {
  dataDir?: string;
  config?: string;
  database?: string;
  set?: string[];
}

export const dataDirHelp = 'folder for the database, key, ramdisk and images (default: ~/.local/share/wrought)';

/** The flags that say where a service keeps its data, and with which settings. */
export function withServiceFlags(command: Command): Command {
  return command
    .option('--data-dir <DIR>', dataDirHelp)
    .option('--config <FILE>', 'settings, in TOML')
    .option('--database <URL>', 'postgres://... or sqlite:PATH (default: SQLite in the data folder)')
    .option('--set <section.key=value>', 'one setting; can be repeated', repeated);
}
