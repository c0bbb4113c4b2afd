#!/usr/bin/env node
import { Command } from 'commander';
import { packageVersion } from '../base/package.ts';
import { messageOf } from '../base/text.ts';
import * as serialConsole from './console.ts';
import * as db from './db.ts';
import * as demo from './demo.ts';
import * as dhcpOptions from './dhcp-options.ts';
import { exitCodeOf } from './kit/exit.ts';
import * as lab from './lab.ts';
import * as ramdisk from './ramdisk.ts';
import * as serve from './serve.ts';
import * as token from './token.ts';

const program = new Command('wrought')
  .description("Bare-metal provisioning that speaks OpenStack Ironic's API")
  .version(packageVersion());
for (const command of [serve, lab, demo, ramdisk, dhcpOptions, token, db, serialConsole]) command.register(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`wrought: ${messageOf(error)}`);
  process.exit(exitCodeOf(error));
}
