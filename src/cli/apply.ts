import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { formatBytes } from '../base/text.ts';
import { type ApplyRequest, type ApplyResult, largestApply, type ManifestRemark } from '../model/host.ts';
import { awaitHosts, type HostFlags, lossLines, workLines } from './hosts.ts';
import { confirm } from './kit/confirm.ts';
import { connect, withClientFlags } from './kit/connect.ts';
import { CommandError, refused } from './kit/exit.ts';
import { readText } from './kit/files.ts';
import { parseCount } from './kit/flags.ts';
import { counted, note, paint, print, printable, printJson } from './kit/output.ts';

interface ApplyFlags extends HostFlags {
  file: string[];
  recursive?: boolean;
  namespace?: string;
  checks: boolean;
}

function pathsIn(path: string, recursive: boolean): string[] {
  if (path === '-' || !existsSync(path) || !statSync(path).isDirectory()) return [path];
  const all = readdirSync(path, { recursive, encoding: 'utf8' });
  const names = all.filter((name) => /\.(ya?ml|json)$/i.test(name) && !/(^|\/)\./.test(name));
  if (names.length === 0)
    throw refused(`${path} holds no .yaml, .yml or .json file. For its subfolders, add --recursive.`);
  return names.sort().map((name) => join(path, name));
}

function readFiles({ file: given, recursive = false }: ApplyFlags): ApplyRequest['files'] {
  let total = 0;
  return [...new Set(given.flatMap((path) => pathsIn(path, recursive)))].map((path) => {
    const text = readText(path, largestApply);
    if (text.includes('\0')) throw refused(`Could not read ${path}: it is not UTF-8 text. Save it as UTF-8.`);
    total += Buffer.byteLength(text);
    if (total > largestApply) throw refused(`The files have over ${formatBytes(largestApply)}. Apply them in parts.`);
    return { name: path === '-' ? 'stdin' : path, text };
  });
}

function showRemarks(word: 'error' | 'note', remarks: readonly ManifestRemark[]): void {
  const label = paint(word === 'error' ? 'red' : 'yellow', word, process.stderr);
  for (const { file, line, message } of remarks) note(`${printable(file)}:${line}: ${label}: ${printable(message)}`);
}

function showResult({ documents, unconfirmed, applied }: ApplyResult): void {
  for (const { kind, namespace, name, change, plan = [], work } of documents) {
    print(
      `${kind} ${namespace}/${name} ${paint(change === 'unchanged' ? 'dim' : 'green', change)}${applied ? '' : ' (dry run)'}`,
    );
    if (plan.length > 0) print(`  next: ${printable(plan.join(', '))}`);
    const asked = unconfirmed.some(({ host }) => host === `${namespace}/${name}`);
    if (!applied && !asked) for (const line of workLines(work, '  ')) print(line);
  }
  if (unconfirmed.length > 0) print(lossLines(unconfirmed).join('\n'));
}

async function apply(flags: ApplyFlags): Promise<void> {
  const request = { files: readFiles(flags), namespace: flags.namespace, dry_run: flags.dryRun, checks: flags.checks };
  const client = await connect(flags);
  let result = await client.hosts.apply(request);
  showRemarks('note', result.notes);
  if (!result.applied && !flags.dryRun && result.mistakes.length === 0) {
    const { unconfirmed } = result;
    if (flags.yes) note(lossLines(unconfirmed).join('\n'));
    else {
      await confirm(lossLines(unconfirmed)).catch((error: unknown) => {
        if (flags.json) printJson(result);
        throw error;
      });
    }
    const confirmations = unconfirmed.map(({ confirmation }) => confirmation);
    // Skip the checks: they have just passed, and each host repeats them before it destroys anything.
    result = await client.hosts.apply({ ...request, checks: false, confirm: confirmations });
  }
  if (flags.json) printJson(result);
  showRemarks('error', result.mistakes);
  if (result.mistakes.length > 0) throw refused(`${counted(result.mistakes.length, 'mistake')}. Nothing was changed.`);
  if (!result.applied && !flags.dryRun) {
    note(lossLines(result.unconfirmed).join('\n'));
    throw new CommandError(
      'unconfirmed',
      'A tenant or a plan has changed since it was shown. Nothing was changed: read the new plan, and apply again.',
    );
  }
  if (!flags.json) showResult(result);
  const failing = result.documents.filter(({ work }) => work?.checks.some(({ ok }) => !ok));
  if (flags.dryRun && failing.length > 0)
    throw new CommandError('failed', `${counted(failing.length, 'host')} failed a check.`);
  if (flags.wait && result.applied)
    await awaitHosts(
      client,
      result.documents.filter(({ kind }) => kind === 'BareMetalHost'),
      flags.timeout,
    );
}

export function addApplyCommand(program: Command): void {
  withClientFlags(program.command('apply'))
    .description("Declare hosts, in Metal³'s BareMetalHost, Secret and HostFirmwareSettings documents")
    .requiredOption('-f, --file <PATH...>', 'YAML or JSON files, folders of them, or - for standard input')
    .option('-R, --recursive', 'also read the subfolders of a folder')
    .option('-n, --namespace <NAME>', 'for documents that name none (default: default)')
    .option('--dry-run', 'check everything and show what would happen, but change nothing')
    .option('--no-checks', 'ask no BMC and fetch no image now; each host still does before it destroys anything')
    .option('-y, --yes', "do not ask before destroying a tenant's data")
    .option('--wait', 'show progress until every host is as declared, or has an error')
    .option('--timeout <SECONDS>', 'with --wait, stop waiting after so long', parseCount)
    .action(apply);
}
