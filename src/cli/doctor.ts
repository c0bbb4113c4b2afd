import type { Command } from 'commander';
import { exitCodes } from './kit/exit.ts';
import { counted, print, printJson } from './kit/output.ts';
import { printChecks } from './probe.ts';
import { type ServiceFlags, withServiceFlags } from './service-flags.ts';

async function doctor({ json, ...flags }: ServiceFlags & { listen?: string; json?: boolean }): Promise<void> {
  const checks = await (await import('../server/doctor/index.ts')).checkInstallation(flags);
  const count = (wanted: string): number => checks.filter(({ result }) => result === wanted).length;
  if (json) printJson({ ok: count('failed') === 0, checks });
  else {
    printChecks(checks);
    print(`${counted(count('failed'), 'failure')}, ${counted(count('warning'), 'warning')}.`);
  }
  if (count('failed') > 0) process.exitCode = exitCodes.failed;
}

export function addDoctorCommand(program: Command): void {
  withServiceFlags(program.command('doctor'))
    .description("check the installation, and change nothing; give it serve's flags")
    .option('--listen <HOST:PORT>', "the API's address, as serve has it (default: 127.0.0.1:6385)")
    .option('--json', 'print JSON')
    .action(doctor);
}
