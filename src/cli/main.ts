#!/usr/bin/env node
import { Command } from 'commander';
import { packageVersion } from '../base/package.ts';
import { messageOf } from '../base/text.ts';
import * as completion from './completion.ts';
import * as serialConsole from './console.ts';
import * as db from './db.ts';
import * as demo from './demo.ts';
import * as describe from './describe.ts';
import * as dhcpOptions from './dhcp-options.ts';
import * as get from './get.ts';
import { exitCodeOf } from './kit/exit.ts';
import * as lab from './lab.ts';
import * as logs from './logs.ts';
import * as ramdisk from './ramdisk.ts';
import * as runbook from './runbook.ts';
import * as serve from './serve.ts';
import * as token from './token.ts';
import * as verbs from './verbs.ts';
import * as watch from './watch.ts';

const program = new Command('wrought')
  .description("Bare-metal provisioning that speaks OpenStack Ironic's API")
  .version(packageVersion());
for (const command of [serve, lab, demo, ramdisk, dhcpOptions, token, db, serialConsole]) command.register(program);
for (const command of [get, describe, watch, logs, verbs, runbook, completion]) command.register(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`wrought: ${messageOf(error).replace(/[^\P{Cc}\n\t]/gu, '?')}`);
  process.exit(exitCodeOf(error));
}
