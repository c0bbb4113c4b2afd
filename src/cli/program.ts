import { Command } from 'commander';
import { setClock } from '../base/clock.ts';
import { packageVersion } from '../base/package.ts';
import * as apply from './apply.ts';
import * as certificates from './certificates.ts';
import * as completion from './completion.ts';
import * as config from './config.ts';
import * as serialConsole from './console.ts';
import * as db from './db.ts';
import * as demo from './demo.ts';
import * as dhcpOptions from './dhcp-options.ts';
import * as disks from './disks.ts';
import * as doctor from './doctor.ts';
import * as enroll from './enroll.ts';
import { everydayCommands } from './everyday.ts';
import * as exportNodes from './export.ts';
import * as importIronic from './import-ironic.ts';
import { refused, runProgram } from './kit/exit.ts';
import * as lab from './lab.ts';
import * as lock from './lock.ts';
import * as probe from './probe.ts';
import * as ramdisk from './ramdisk.ts';
import * as reconcile from './reconcile.ts';
import * as runbook from './runbook.ts';
import * as serve from './serve.ts';
import * as token from './token.ts';
import * as tryRules from './try-rules.ts';
import * as webhook from './webhook.ts';

const commands = [
  serve,
  lab,
  demo,
  ramdisk,
  dhcpOptions,
  token,
  db,
  reconcile,
  importIronic,
  config,
  doctor,
  apply,
  enroll,
  exportNodes,
  probe,
  ...everydayCommands,
  disks,
  certificates,
  lock,
  serialConsole,
  runbook,
  tryRules,
  webhook,
  completion,
];

export function wholeProgram(): Command {
  const program = new Command('wrought')
    .description("Bare-metal provisioning that speaks OpenStack Ironic's API")
    .version(packageVersion());
  for (const command of commands) command.register(program);
  return program;
}

/** For tests and the lab; see docs/testing.md. */
function takeClock(): void {
  const given = process.env.WROUGHT_TEST_CLOCK;
  if (!given) return;
  const [, speed, since] = /^([1-9]\d{0,4})(?:@(\d{13}))?$/.exec(given) ?? [];
  if (!speed) throw refused('WROUGHT_TEST_CLOCK must be a speed such as 60, or SPEED@MILLISECONDS since 1970.');
  console.error(`wrought: WROUGHT_TEST_CLOCK makes time pass ${speed} times as fast. Never use it with real machines.`);
  setClock({ speed: Number(speed), since: since ? Number(since) : undefined });
}

export const runWholeProgram = (): Promise<void> => runProgram(wholeProgram().hook('preAction', takeClock));
