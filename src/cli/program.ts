import { Command } from 'commander';
import { setClock } from '../base/clock.ts';
import { packageVersion } from '../base/package.ts';
import { addApplyCommand } from './apply.ts';
import { addCertificatesCommand } from './certificates.ts';
import { addCompletionCommand } from './completion.ts';
import { addConfigCommand } from './config.ts';
import { addConsoleCommand } from './console.ts';
import { addDbCommand } from './db.ts';
import { addDemoCommand } from './demo.ts';
import { addDhcpOptionsCommand } from './dhcp-options.ts';
import { addDisksCommand } from './disks.ts';
import { addDoctorCommand } from './doctor.ts';
import { addEnrollCommand } from './enroll.ts';
import { everydayCommands } from './everyday.ts';
import { addExportCommand } from './export.ts';
import { addImportIronicCommand } from './import-ironic.ts';
import { refused, runProgram } from './kit/exit.ts';
import { addLabCommand } from './lab.ts';
import { addLockCommand } from './lock.ts';
import { addProbeCommand } from './probe.ts';
import { addRamdiskCommand } from './ramdisk.ts';
import { addReconcileCommand } from './reconcile.ts';
import { addRunbookCommand } from './runbook.ts';
import { addServeCommand } from './serve.ts';
import { addTokenCommand } from './token.ts';
import { addTryRulesCommand } from './try-rules.ts';
import { addWebhookCommand } from './webhook.ts';

const commands = [
  addServeCommand,
  addLabCommand,
  addDemoCommand,
  addRamdiskCommand,
  addDhcpOptionsCommand,
  addTokenCommand,
  addDbCommand,
  addReconcileCommand,
  addImportIronicCommand,
  addConfigCommand,
  addDoctorCommand,
  addApplyCommand,
  addEnrollCommand,
  addExportCommand,
  addProbeCommand,
  ...everydayCommands,
  addDisksCommand,
  addCertificatesCommand,
  addLockCommand,
  addConsoleCommand,
  addRunbookCommand,
  addTryRulesCommand,
  addWebhookCommand,
  addCompletionCommand,
];

export function wholeProgram(): Command {
  const program = new Command('wrought')
    .description("Bare-metal provisioning that speaks OpenStack Ironic's API")
    .version(packageVersion());
  for (const add of commands) add(program);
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
