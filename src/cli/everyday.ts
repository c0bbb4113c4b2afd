import { addDescribeCommand } from './describe.ts';
import { addGetCommand } from './get.ts';
import { addLogsCommand } from './logs.ts';
import { addVerbs } from './verbs.ts';
import { addWatchCommand } from './watch.ts';

/** The commands that must start fast. They may load an npm package only by `await import()`. */
export const everydayCommands = [addGetCommand, addDescribeCommand, addWatchCommand, addLogsCommand, addVerbs];
