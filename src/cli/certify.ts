// `wrought probe --certify`.
import { accessSync, constants, existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { pause } from '../base/clock.ts';
import { ApiError, type Client } from '../client/index.ts';
import type { Certification, CertificationCheck } from '../model/certification.ts';
import { confirm } from './kit/confirm.ts';
import { connect } from './kit/connect.ts';
import { exitCodes, refused } from './kit/exit.ts';
import { type SelectionFlags, selectedNodes } from './kit/flags.ts';
import { type Cell, note, print, printable, printJson, printTable, type Style } from './kit/output.ts';
import { save } from './kit/save.ts';
import { stopSignal } from './lab-flags.ts';

export interface CertifyFlags extends SelectionFlags {
  raid?: boolean;
  record?: string;
  yes?: boolean;
}

const styles: Record<CertificationCheck['result'], Style> = {
  works: 'green',
  accepted: 'yellow',
  failed: 'red',
  absent: 'dim',
  skipped: 'dim',
};

/** Refuses now what would otherwise fail after an hour. */
function requireNewFile(file: string): void {
  if (file === '' || file === '-') throw refused('--record needs the name of a file.');
  if (existsSync(file)) throw refused(`${file} exists. Choose another name.`);
  try {
    accessSync(`${dirname(file)}/`, constants.W_OK);
  } catch {
    throw refused(`The folder of ${file} is missing, or cannot be written.`);
  }
}

function rowOf({ name, result, seconds, way, message, failed_ways }: CertificationCheck): Cell[] {
  const wasTried = result !== 'absent' && result !== 'skipped';
  const tries = way && failed_ways.length > 0 ? ` (try ${failed_ways.length + 1})` : '';
  return [name, { text: result, style: styles[result] }, wasTried ? `${seconds} s` : null, way && way + tries, message];
}

/** A service that restarts goes on with the certification, so it is waited for. */
async function follow(client: Client, started: Certification, label: string, quiet: boolean): Promise<Certification> {
  const { node, uuid } = started;
  const stop = stopSignal();
  let [report, isStopping, isAway] = [started, false, false];
  while (report.status === 'running') {
    await pause(250);
    try {
      const told = report.checks.length;
      report = await client.certifications.get(node, uuid);
      isAway = false;
      if (!quiet) for (const { name, result } of report.checks.slice(told)) note(`${label}: ${name}: ${result}`);
      if (!stop.aborted || isStopping || report.status !== 'running') continue;
      note('Stopping: the check under way ends first, and every change is put back. That goes on if you leave.');
      await client.request('PUT', `/v1/nodes/${node}/states/provision`, { body: { target: 'abort' } });
      isStopping = true;
    } catch (error) {
      // It may have ended just before the abort.
      if (error instanceof ApiError && error.status === 400) continue;
      if (!(error instanceof ApiError && (error.status === 0 || error.status > 500)) || stop.aborted) throw error;
      if (!isAway) note('The service does not answer. The certification goes on when it is back.');
      isAway = true;
    }
  }
  return report;
}

export async function certify(names: string[], flags: CertifyFlags): Promise<void> {
  const { raid, record: file } = flags;
  if (file !== undefined) requireNewFile(file);
  const client = await connect(flags);
  const [node, ...more] = (await selectedNodes(client, names, flags)).nodes;
  if (!node || more.length > 0) throw refused(`--certify takes one spare node, and this selects ${more.length + 1}.`);
  const label = node.name ?? node.uuid;
  const { plan } = await client.certifications.plan(node.uuid, { raid });
  if (!flags.yes) await confirm(plan);
  else if (!flags.json) note(plan.join('\n'));
  const started = await client.certifications.start(node.uuid, { raid, record: file !== undefined });
  const report = await follow(client, started, label, flags.json === true);
  if (flags.json) printJson(report);
  else {
    printTable(['OPERATION', 'RESULT', 'TIME', 'WAY', 'DETAILS'], report.checks.map(rowOf));
    if (report.error) print(printable(report.error));
    for (const left of report.not_put_back) print(`Not put back, so ${label} is in maintenance: ${printable(left)}`);
  }
  if (!report.ok) process.exitCode = exitCodes.failed;
  if (file === undefined) return;
  const text = `${JSON.stringify(await client.certifications.recording(node.uuid, report.uuid), null, 1)}\n`;
  save(file.endsWith('.gz') ? gzipSync(text) : text, { output: file });
  note(`The recording is in ${file}. Read it before you pass it on.`);
}
