#!/usr/bin/env node
// The everyday commands are built into this one file, as each further file costs a few milliseconds to load.
import { Command } from 'commander';
import { everydayCommands } from './everyday.ts';
import { runProgram } from './kit/exit.ts';

const program = new Command('wrought');
for (const add of everydayCommands) add(program);

if (program.commands.some((command) => command.name() === process.argv[2])) await runProgram(program);
else await (await import('./program.ts')).runWholeProgram();
