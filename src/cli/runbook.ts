import type { Command } from 'commander';
import { path } from '../client/connection.ts';
import type { StepFlags } from './actions/steps.ts';
import { type ClientFlags, connect, withClientFlags } from './kit/connect.ts';
import { refused } from './kit/exit.ts';
import { repeated, withSteps } from './kit/flags.ts';
import { counted, print, printJson } from './kit/output.ts';

interface SaveFlags extends ClientFlags, StepFlags {
  trait?: string[];
  description?: string;
  disableRamdisk?: boolean;
}

async function save(name: string, flags: SaveFlags): Promise<void> {
  const given = await (await import('./actions/steps.ts')).stepsFromFlags(flags);
  if (!given?.length) throw refused('Give the steps, with --step or --steps. See: wrought get steps');
  const odd = flags.trait?.find((trait) => !/^[A-Z\d_]{1,255}$/.test(trait));
  if (odd !== undefined) throw refused(`--trait ${odd} must look like CUSTOM_GPU.`);
  const steps = given.map((step, index) => ({ ...step, order: index + 1 }));
  const { request } = await connect(flags);
  const { uuid } = await request<{ uuid?: string }>('GET', path`/v1/runbooks/${name}`, { accept: [404] });
  const { description, trait: traits, disableRamdisk: disable_ramdisk = false } = flags;
  const fields = { steps, disable_ramdisk, description, traits };
  const patch = Object.entries(fields).flatMap(([key, value]) =>
    value === undefined ? [] : { op: 'add', path: `/${key}`, value },
  );
  const saved = await (uuid
    ? request('PATCH', path`/wrought/v1/runbooks/${uuid}`, { body: patch })
    : request('POST', '/wrought/v1/runbooks', { body: { name, ...fields } }));
  if (flags.json) printJson(saved);
  else print(`Runbook ${name} is saved, with ${counted(steps.length, 'step')}.`);
}

async function remove(name: string, flags: ClientFlags): Promise<void> {
  const { status } = await (await connect(flags)).send('DELETE', path`/v1/runbooks/${name}`, { accept: [404] });
  if (flags.json) printJson({ name, deleted: status !== 404 });
  else print(status === 404 ? `There is no runbook ${name}.` : `Runbook ${name} is deleted.`);
}

export function addRunbookCommand(program: Command): void {
  const runbook = program.command('runbook').description('save steps under a name, for clean and service');
  withClientFlags(
    withSteps(runbook.command('save <NAME>').description('check the steps, then make or replace the runbook')),
  )
    .option('--trait <TRAIT>', 'only nodes with one of these may run it; can be repeated', repeated)
    .option('--description <TEXT>', 'what it is for')
    .option('--disable-ramdisk', 'never boot the agent')
    .action(save);
  withClientFlags(runbook.command('delete <NAME>').description('delete a runbook')).action(remove);
}
