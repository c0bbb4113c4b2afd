import type { Command } from 'commander';
import { wholeProgram } from '../../src/cli/program.ts';

/** Every command with its whole name, such as `wrought db backup`. */
export function allCommands(command = wholeProgram(), name = 'wrought'): { name: string; command: Command }[] {
  return [{ name, command }, ...command.commands.flatMap((each) => allCommands(each, `${name} ${each.name()}`))];
}
