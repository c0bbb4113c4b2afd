#!/usr/bin/env node
import { Command } from 'commander';
import { packageVersion } from '../base/package.ts';
import { messageOf } from '../base/text.ts';

const program = new Command('wrought')
  .description("Bare-metal provisioning that speaks OpenStack Ironic's API")
  .version(packageVersion());

try {
  await program.parseAsync();
} catch (error) {
  console.error(`wrought: ${messageOf(error)}`);
  process.exit(1);
}
