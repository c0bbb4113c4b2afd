import type { Command } from 'commander';
import type { Client } from '../client/index.ts';
import { type EnrolledRow, type Enrollment, enrollmentLimits, type Remark } from '../model/enrollment.ts';
import { type ClientFlags, connect, withClientFlags } from './kit/connect.ts';
import { exitCodes, refused } from './kit/exit.ts';
import { readBytes } from './kit/files.ts';
import { type Cell, counted, note, paint, print, printable, printJson, printTable } from './kit/output.ts';

interface Flags extends ClientFlags {
  sheet?: string;
  dryRun?: boolean;
  manage?: boolean;
  pinCertificates?: boolean;
}

/** Waits for verification, and records each row's result. The service carries on if this command is stopped. */
async function awaitVerifying(client: Client, rows: readonly EnrolledRow[]): Promise<void> {
  const waiting = new Map(rows.filter((row) => row.provision_state === 'verifying').map((row) => [row.uuid, row]));
  if (waiting.size === 0) return;
  note(`Verifying ${counted(waiting.size, 'node')}...`);
  const settle = (uuid: string | null, provision_state: EnrolledRow['provision_state'], error: string | null): void => {
    const row = waiting.get(uuid);
    if (!row || provision_state === 'verifying') return;
    Object.assign(row, { provision_state, error: provision_state === 'enroll' ? (error ?? 'It was aborted.') : null });
    waiting.delete(uuid);
  };
  for await (const event of client.events.follow({ kinds: ['node', 'node-deleted'] })) {
    if (event.kind === 'ready' || event.kind === 'reset') {
      const nodes = new Map((await client.nodes.list()).nodes.map((node) => [node.uuid, node]));
      for (const uuid of waiting.keys()) {
        const node = nodes.get(uuid ?? '');
        settle(uuid, node?.provision_state ?? 'enroll', node ? node.last_error : 'It was deleted.');
      }
    } else if (event.kind === 'node') settle(event.data.uuid, event.data.provision_state, event.data.last_error);
    else if (event.kind === 'node-deleted') settle(event.data.uuid, 'enroll', 'It was deleted.');
    else if (event.kind === 'offline') note(`${event.message} Trying again.`);
    if (waiting.size === 0) return;
  }
}

function printRemarks(file: string, { unit, mistakes, warnings }: Enrollment): void {
  const line = ({ row, column, message }: Remark, kind: string): string => {
    const place = [file, row && `${unit} ${row}`, column && `${unit === 'row' ? 'column' : 'key'} "${column}"`];
    return `${printable(place.filter(Boolean).join(', '))}: ${kind}${printable(message)}`;
  };
  for (const warning of warnings) note(line(warning, `${paint('yellow', 'warning', process.stderr)}: `));
  for (const mistake of mistakes) note(line(mistake, ''));
}

function printRows({ rows, columns, unit, applied, tool }: Enrollment, managing: boolean): void {
  if (tool) print(`Read as a file from ${tool}.`);
  const notes = columns.filter(({ header, field }) => field?.startsWith('extra.') && !/^extra[./]/i.test(header));
  if (notes.length > 0) print(printable(`Kept in extra: ${notes.map(({ field }) => field?.slice(6)).join(', ')}.`));
  const shown = rows.filter(({ action, error }) => action !== 'unchanged' || error || managing);
  const cells = ({ row, name, uuid, action, changes, new_macs, provision_state, error }: EnrolledRow): Cell[] => [
    row,
    name ?? uuid,
    applied && action !== 'unchanged' ? `${action}d` : action,
    ...(managing ? [{ text: provision_state, style: error ? 'red' : undefined } as const] : []),
    error ?? [...changes.filter((change) => change !== 'mac'), ...new_macs.map((mac) => `+${mac}`)].join(' '),
  ];
  if (shown.length > 0)
    printTable([unit.toUpperCase(), 'NODE', 'RESULT', ...(managing ? ['STATE'] : []), 'DETAILS'], shown.map(cells));
  const count = (action: EnrolledRow['action']): number => rows.filter((row) => row.action === action).length;
  const [created, updated, unchanged] = [count('create'), count('update'), count('unchanged')];
  print(
    applied
      ? `${created} created, ${updated} updated, ${unchanged} unchanged.`
      : `Dry run: ${created} to create, ${updated} to update, ${unchanged} unchanged.`,
  );
}

async function enroll(file: string, flags: Flags): Promise<void> {
  const { sheet, dryRun: dry_run, manage, pinCertificates: pin_certificates } = flags;
  if (pin_certificates && !manage) throw refused('--pin-certificates needs --manage, which contacts the BMCs.');
  const bytes = readBytes(file, enrollmentLimits.fileBytes);
  const client = await connect(flags);
  const result = await client.enroll({ file: bytes, sheet, dry_run, manage, pin_certificates });
  printRemarks(file === '-' ? 'input' : file, result);
  if (manage && result.applied) await awaitVerifying(client, result.rows);
  if (flags.json) printJson(result);
  if (result.mistakes.length > 0)
    throw refused(`${counted(result.mistakes.length, 'mistake')}, so nothing was changed.`);
  if (!flags.json) printRows(result, Boolean(manage) && result.applied);
  const failures = result.rows.flatMap(({ error }) => error ?? []);
  if (failures.length === 0) return;
  const untrusted = !pin_certificates && failures.some((error) => error.includes('is not trusted'));
  const hint = untrusted ? ' To trust the certificates that the BMCs show now, add --pin-certificates.' : '';
  note(`${counted(failures.length, 'node')} could not be verified. Mend the file, and run this again.${hint}`);
  process.exitCode = exitCodes.failed;
}

export function addEnrollCommand(program: Command): void {
  withClientFlags(program.command('enroll'))
    .description('create and update nodes from a CSV, TSV, XLSX, JSON or YAML file, all or nothing')
    .argument(
      '<FILE>',
      'with the columns name, bmc, username, password, mac and more, or from NetBox, TripleO, Bifrost, EKS Anywhere, MAAS, OpenShift or Warewulf; - is standard input',
    )
    .option('--dry-run', 'check the file and show what would change')
    .option('--manage', 'go on to verify; a Redfish BMC is asked for its system and MACs')
    .option('--pin-certificates', 'with --manage: trust the certificate that each new BMC shows now, and no other')
    .option('--sheet <NAME>', 'the sheet of a workbook, where several list nodes')
    .action(enroll);
}
