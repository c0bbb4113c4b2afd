import type { Command } from 'commander';
import { formatBytes } from '../base/text.ts';
import type { DisksView } from '../client/index.ts';
import { type ClientFlags, connect, withClientFlags } from './kit/connect.ts';
import { repeated } from './kit/flags.ts';
import { print, printable, printJson, printTable } from './kit/output.ts';

const contents = { erased: 'nothing, erased', used: "a tenant's data", unknown: 'unknown' } as const;

function show({ name, uuid, state, erase_due, machine_doubt, disks }: DisksView): void {
  const label = name ?? uuid;
  print(`The disks of ${label} are ${state}.`);
  if (erase_due) print(`The next deploy erases them first, because ${printable(erase_due)}.`);
  if (machine_doubt) print(`${printable(machine_doubt)} If the node is right as it is, run: wrought vouch ${label}`);
  if (disks.length === 0) return print('No disk is on record. An inspection or an erase lists them.');
  printTable(
    ['DISK', 'SIZE', 'SERIAL', 'MODEL', 'HOLDS', 'NOTE'],
    disks.map((disk) => [
      disk.name,
      formatBytes(disk.size),
      disk.serial ?? disk.wwn,
      disk.model,
      contents[disk.content],
      [disk.root && 'root disk', !disk.seen && 'not seen by the ramdisk', disk.spared].filter(Boolean).join('; '),
    ]),
  );
}

async function disks(node: string, flags: ClientFlags & { forget?: string[] }): Promise<void> {
  const client = await connect(flags);
  for (const disk of flags.forget ?? []) await client.disks.forget(node, disk);
  (flags.json ? printJson : show)(await client.disks.get(node));
}

async function vouch(node: string, flags: ClientFlags): Promise<void> {
  const client = await connect(flags);
  const { machine_doubt: question } = await client.disks.get(node);
  const view = await client.disks.vouch(node);
  const label = view.name ?? view.uuid;
  if (flags.json) printJson(view);
  else
    print(
      question ? `${label} may be erased now. The question was: ${printable(question)}` : `${label} was not in doubt.`,
    );
}

export function addDisksCommand(program: Command): void {
  withClientFlags(program.command('disks').argument('<NODE>', 'a name or UUID'))
    .description("show what is known of each of a node's disks")
    .option('--forget <DISK>', 'the serial, WWN or name of a disk that was taken out; can be repeated', repeated)
    .action(disks);
  withClientFlags(program.command('vouch').argument('<NODE>', 'a name or UUID'))
    .description('say that a node in doubt means the right machine, so that it may be erased')
    .action(vouch);
}
