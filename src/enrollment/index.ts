// Enrolls a file of nodes.
//
// Guarantee: every row is checked, and then one transaction stores all of them or none.
import { breathe, mapInTurns } from '../base/background.ts';
import { groupBy } from '../base/group-by.ts';
import type { Json } from '../base/json.ts';
import { mapAtMost } from '../base/limiter.ts';
import { isSecretKey, mask, maskSecrets, redactText } from '../base/redact.ts';
import { clip } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import { type Enrollment, type EnrollmentRequest, enrollmentLimits, type Remark } from '../model/enrollment.ts';
import { Refusal } from '../model/errors.ts';
import { authorize } from '../model/policy.ts';
import type { App } from '../services/app.ts';
import { requestTransition } from '../services/provision.ts';
import type { Work } from '../services/records.ts';
import type { SheetColumn } from '../sheets/columns.ts';
import { remark, type Sheet } from '../sheets/sheet.ts';
import { Duplicate } from '../store/sql/errors.ts';
import { structureOf } from './cells.ts';
import { completeFromBmcs } from './discover.ts';
import { type CellPosition, type Drafts, draftsOf, type FieldRules, type SheetRemarks } from './draft.ts';
import { matchDrafts, type RowMatch } from './match.ts';
import { Misplaced, placeOfRefusal, type Writing, type Written, writeChassis, writeRow } from './write.ts';

interface Outcome extends SheetRemarks {
  rows: Written[];
}

/** Thrown to roll back a trial run, or a run that found a mistake. */
class Undone extends Error {}

/** A node's parent must be stored before it. */
function parentsFirst(matches: readonly RowMatch[]): RowMatch[] {
  const byIdentity = new Map(matches.flatMap((each) => [each.wanted.name, each.wanted.uuid].map((key) => [key, each])));
  const ordered = new Set<RowMatch>();
  for (const match of matches) {
    const line = new Set<RowMatch>();
    for (let each: RowMatch | undefined = match; each && !line.has(each) && !ordered.has(each); ) {
      line.add(each);
      each = each.wanted.parent_node ? byIdentity.get(each.wanted.parent_node) : undefined;
    }
    for (const each of [...line].reverse()) ordered.add(each);
  }
  return [...ordered];
}

async function writeAll(writing: Writing & Outcome, sheet: Sheet, { drafts }: Drafts): Promise<void> {
  const { tx, rules, mistakes } = writing;
  await tx.exclusive('enrollment');
  const matches = await matchDrafts(writing, drafts, sheet.unit, writing);
  const clashing = new Set(mistakes.map(({ row }) => row));

  async function attempt(placeOf: (error: Error) => CellPosition, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      const cause = error instanceof Misplaced ? error.cause : error;
      if (!(cause instanceof Refusal) || cause.kind === 'unavailable') throw cause;
      mistakes.push({ ...(error instanceof Misplaced ? error.place : placeOf(cause)), message: cause.message });
      // After a failed statement, PostgreSQL accepts no more in this transaction.
      if (cause instanceof Duplicate) throw new Undone();
    }
  }

  const byChassis = groupBy(matches, ({ draft }) => draft.chassis);
  for (const [index, { row, fields }] of sheet.chassis.entries()) {
    await breathe();
    const members = byChassis.get(index) ?? [];
    await attempt(
      () => ({ row, column: null }),
      async () => {
        const uuid = await writeChassis(writing, rules.read('chassis', fields), members);
        for (const { wanted } of members) wanted.chassis_uuid = uuid;
      },
    );
  }
  for (const match of parentsFirst(matches)) {
    const { draft } = match;
    const lines = [draft.row, ...[...draft.places.values()].map(({ row }) => row)];
    // A row with a bad cell is still tried, for its other mistakes, unless those would only follow from that cell.
    const isFutile = ['bmc', 'driver', 'driver_info', 'uuid'].some((field) => draft.faulty.has(field));
    if (isFutile || lines.some((row) => clashing.has(row))) continue;
    await attempt(
      (error) => placeOfRefusal(draft, error),
      async () => {
        const written = await writeRow(writing, match);
        if (draft.faulty.size === 0) writing.rows.push(written);
      },
    );
    // SQLite calls never yield to the event loop, so let other work run.
    await breathe();
  }
}

async function startVerifying(app: App, caller: Caller, rows: readonly Written[]): Promise<void> {
  async function start({ node, report }: Written): Promise<void> {
    try {
      authorize(caller, 'baremetal:node:set_provision_state', node);
      await requestTransition(app, caller, node.uuid, { verb: 'manage' });
      report.provision_state = 'verifying';
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      report.error = error.message;
    }
  }
  const due = rows.filter(({ node }) => node.provision_state === 'enroll');
  await mapAtMost(8, due, (row) => start(row));
}

function shown({ field, header }: SheetColumn, value: Json | undefined): string {
  if (value === undefined || value === null || value === '') return '';
  if (field === null || isSecretKey(field) || isSecretKey(header)) return mask;
  // JSON with so many brackets may be nested too deeply to search for secrets.
  if (typeof value === 'string' && value.split(/[[{]/, 1001).length > 1000) return mask;
  const structure = typeof value === 'string' ? structureOf(value) : value;
  if (typeof structure === 'object') return clip(redactText(JSON.stringify(maskSecrets(structure))), 200);
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return clip(redactText(field === 'bmc' ? text.replace(/^([\w+-]+:\/\/)?.*@/s, `$1${mask}@`) : text), 200);
}

async function viewOf(
  { entries }: Sheet,
  { columns }: Drafts,
  withCells = false,
): Promise<Pick<Enrollment, 'columns' | 'cells'>> {
  const all = new Map([...new Set(columns)].flat().map((column) => [column.header, column]));
  const used = [...all.values()].filter(({ header }) => header !== '');
  const first = used.slice(0, enrollmentLimits.columns);
  function cellsOf({ row, headers, values }: Sheet['entries'][number]): { row: number; values: string[] } {
    const byHeader = new Map(headers.map((header, index) => [header, values[index]] as const).reverse());
    return { row, values: first.map((column) => shown(column, byHeader.get(column.header))) };
  }
  return {
    columns: used.map(({ header, field }) => ({ header, field })),
    ...(withCells && { cells: await mapInTurns(entries, cellsOf) }),
  };
}

const inOrder = <T extends Pick<Remark, 'row'>>(items: readonly T[]): T[] =>
  items.toSorted((one, other) => (one.row ?? 0) - (other.row ?? 0));

export async function enroll(
  app: App,
  caller: Caller,
  rules: FieldRules,
  sheet: Sheet,
  request: EnrollmentRequest,
): Promise<Enrollment> {
  const read = await draftsOf(sheet, rules);
  if (read.drafts.length + sheet.chassis.length + read.mistakes.length === 0)
    read.mistakes.push(remark(null, 'It lists no node.'));

  const versions = request.shown && new Map(request.shown.map(({ row, version }) => [row, version]));

  async function run(keep: boolean): Promise<Outcome> {
    let outcome: Outcome = { rows: [], mistakes: [], warnings: [] };
    await app.store
      .transaction(async (tx) => {
        outcome = { rows: [], mistakes: [], warnings: [] };
        const work: Work = { app, caller, tx };
        await writeAll({ ...work, ...outcome, rules, strict: sheet.unit === 'row', shown: versions }, sheet, read);
        if (!keep || outcome.mistakes.length + read.mistakes.length > 0) throw new Undone();
      })
      .catch((error: unknown) => (error instanceof Undone ? undefined : Promise.reject(error)));
    return { ...outcome, mistakes: [...read.mistakes, ...outcome.mistakes] };
  }

  // BMCs are contacted only after a trial run shows that the rows are valid, and that the caller may change them.
  let outcome = await run(!request.dry_run && !request.manage);
  if (request.manage && outcome.mistakes.length === 0) {
    read.warnings.push(...(await completeFromBmcs(app, outcome.rows, request)));
    outcome = await run(!request.dry_run);
  }
  const applied = !request.dry_run && outcome.mistakes.length === 0;
  if (applied && request.manage) await startVerifying(app, caller, outcome.rows);
  const cleaned = (remarks: Remark[]): Promise<Remark[]> =>
    mapInTurns(inOrder(remarks).slice(0, 2 * enrollmentLimits.rows), (each) => ({
      ...each,
      message: redactText(clip(each.message, 1000)),
    }));
  const rows = outcome.rows.map(({ report }) =>
    applied || report.action !== 'create' ? report : { ...report, uuid: null },
  );
  return {
    applied,
    unit: sheet.unit,
    tool: sheet.entries.find(({ tool }) => tool)?.tool,
    ...(await viewOf(sheet, read, request.cells)),
    mistakes: await cleaned(outcome.mistakes),
    warnings: await cleaned([...read.warnings, ...outcome.warnings]),
    rows: inOrder(rows),
  };
}
