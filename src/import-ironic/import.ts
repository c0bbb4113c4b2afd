// One run of the import: a page of the source at a time, so memory doesn't grow with the fleet.
import type { Drivers } from '../interfaces/drivers.ts';
import { classicDrivers } from '../model/classic-drivers.ts';
import { Refusal } from '../model/errors.ts';
import { nodeLabel } from '../model/node.ts';
import type { StepRequest } from '../model/resources.ts';
import { commandFor, lacksCounterpart } from '../model/vendor-drivers.ts';
import { checkForAnyNode } from '../steps/requested-steps.ts';
import { Duplicate } from '../store/sql/errors.ts';
import type { Store } from '../store/store.ts';
import { tables } from '../store/tables.ts';
import { type ImportOutcome, keep, type Unit } from './keep.ts';
import { prepareNode } from './node.ts';
import type { Passwords } from './passwords.ts';
import { type ImportedFields, type RecordKind, readRecord } from './records.ts';
import type { ImportReport } from './report.ts';
import {
  type Found,
  type FoundNode,
  type ImportSource,
  partKinds,
  type SharedKind,
  sharedKinds,
} from './sources/source.ts';

export interface ImportRun {
  source: ImportSource;
  store: Store;
  drivers: Drivers;
  passwords: Passwords;
  dryRun: boolean;
  dropRamdisks: boolean;
  hasGlance: boolean;
  report: ImportReport;
  progress(nodesDone: number, ofNodes: number): void;
}

interface Item {
  unit: Unit;
  label: string;
  holds: string[];
  notes: string[];
}

/** On SQLite a running service waits for each of our transactions. */
const rowsPerTransaction = 500;

const labelOf = (kind: RecordKind, { place, fields: { name, uuid } }: Found): string =>
  `${tables[kind].noun} ${[name, uuid].find((each) => typeof each === 'string') ?? `in ${place}`}`;

/** An error that fails only one record; any other ends the run. */
const isRecordError = (error: unknown): error is Refusal =>
  error instanceof Duplicate || (error instanceof Refusal && error.kind === 'invalid');

function stepNotes(kind: SharedKind, steps: unknown): string[] {
  const phases = kind === 'runbooks' ? (['clean', 'service'] as const) : (['deploy'] as const);
  return ((steps ?? []) as StepRequest[]).flatMap((step) => {
    try {
      checkForAnyNode(step, phases);
      return [];
    } catch (error) {
      if (!isRecordError(error)) throw error;
      return [`${error.message} Only a node's own ramdisk can offer it.`];
    }
  });
}

function sharedItem({ source }: ImportRun, kind: SharedKind, found: Found): Item {
  const record = readRecord(kind, found, source.masks) as Unit['record'];
  return { unit: { kind, record }, label: labelOf(kind, found), holds: [], notes: stepNotes(kind, record.steps) };
}

async function nodeItem(run: ImportRun, found: FoundNode): Promise<Item> {
  const { source, store, drivers, dropRamdisks } = run;
  const { masks } = source;
  const fields = readRecord('nodes', found, masks);
  const uuid = fields.uuid as string;
  const fromSheet = run.passwords.of({ uuid, name: fields.name });
  // Keep secrets that an earlier run imported, if this source shows only asterisks.
  const earlier = masks ? await store.nodes.get(uuid) : undefined;
  const sameTenant = earlier !== undefined && earlier.provision_updated_at === fields.provision_updated_at;
  const drive = sameTenant ? await store.configDrives.find({ node_uuid: uuid }) : undefined;
  const { node, configDrive, holds, notes } = prepareNode(fields, found.fields.provision_state, {
    drivers,
    masks,
    dropRamdisks,
    hasGlance: run.hasGlance,
    secretFor: (key, masked) => fromSheet(key, masked) ?? earlier?.driver_info[key],
    knownInstance: sameTenant ? { ...earlier.instance_info, configdrive: drive?.content } : {},
  });
  if (classicDrivers.has(node.driver) && !lacksCounterpart(node.driver))
    notes.push(`${node.driver} is a classic driver, and can't be driven yet. Run: ${commandFor(node.driver)}`);
  const parts = Object.fromEntries(
    partKinds.map((kind) => [kind, found.parts[kind].map((each) => readRecord(kind, each, masks))]),
  ) as Unit['parts'];
  // History is listed, and pruned, in the order in which it was stored.
  const timeOf = ({ created_at }: ImportedFields): string => (typeof created_at === 'string' ? created_at : '');
  parts?.history.sort((a, b) => Number(timeOf(a) > timeOf(b)) - Number(timeOf(a) < timeOf(b)));
  const record = node as unknown as Unit['record'];
  return { unit: { kind: 'nodes', record, parts, configDrive }, label: labelOf('nodes', found), holds, notes };
}

/** Thrown to roll back a dry run's transaction. */
class DryRunRollback extends Error {
  readonly outcomes: ImportOutcome[];
  constructor(outcomes: ImportOutcome[]) {
    super('A dry run stores nothing.');
    this.outcomes = outcomes;
  }
}

async function keepAll({ store, source, dryRun }: ImportRun, items: readonly Item[]): Promise<ImportOutcome[]> {
  try {
    return await store.transaction(async (tx) => {
      await tx.exclusive('import');
      const outcomes: ImportOutcome[] = [];
      for (const { unit } of items) {
        // A dry run has not stored the chassis.
        const uuid = unit.record.chassis_uuid;
        if (dryRun && typeof uuid === 'string' && !(await tx.chassis.get(uuid))) await tx.chassis.insert({ uuid });
        outcomes.push(await keep(tx, unit, source.label));
      }
      if (dryRun) throw new DryRunRollback(outcomes);
      return outcomes;
    });
  } catch (error) {
    if (error instanceof DryRunRollback) return error.outcomes;
    throw error;
  }
}

async function store(run: ImportRun, items: readonly Item[]): Promise<void> {
  try {
    const outcomes = await keepAll(run, items);
    outcomes.forEach((outcome, index) => items[index] && run.report.add(items[index], outcome));
  } catch (error) {
    if (!isRecordError(error)) throw error;
    const [only] = items;
    if (only && items.length === 1) run.report.refuse(only.unit.kind, only.label, error.message);
    else for (const item of items) await store(run, [item]);
  }
}

async function importPage<F extends Found>(
  run: ImportRun,
  kind: RecordKind,
  page: readonly F[],
  itemOf: (found: F) => Item | Promise<Item>,
): Promise<void> {
  let [batch, rows]: [Item[], number] = [[], 0];
  for (const found of page) {
    try {
      const item = await itemOf(found);
      batch.push(item);
      rows += Object.values(item.unit.parts ?? {}).reduce((sum, parts) => sum + parts.length, 1);
    } catch (error) {
      if (!isRecordError(error)) throw error;
      run.report.refuse(kind, labelOf(kind, found), error.message);
    }
    if (rows < rowsPerTransaction) continue;
    await store(run, batch);
    [batch, rows] = [[], 0];
  }
  if (batch.length > 0) await store(run, batch);
}

/**
 * Reports nodes that Ironic no longer has. Their machines may be in use elsewhere, but only a person deletes a node.
 */
async function reportGone(
  { store: { importReceipts, nodes }, source, report }: ImportRun,
  seen: Set<unknown>,
): Promise<void> {
  const query = {
    where: { kind: 'nodes', source: source.label },
    limit: 1000,
    columns: ['id', 'record_uuid'],
  } as const;
  for (let page = await importReceipts.list(query); page.length > 0; ) {
    for (const { record_uuid } of page.filter((receipt) => !seen.has(receipt.record_uuid))) {
      const node = await nodes.get(record_uuid);
      if (node) report.remark('Gone', `node ${nodeLabel(node)}: Ironic no longer has it. Delete it here too.`);
    }
    page = await importReceipts.list({ ...query, after: page.at(-1) });
  }
}

export async function importFleet(run: ImportRun): Promise<void> {
  const { source, report } = run;
  const total = await source.countNodes();
  for (const kind of sharedKinds) {
    for await (const page of source.shared(kind))
      await importPage(run, kind, page, (found) => sharedItem(run, kind, found));
  }
  const seen = new Set<unknown>();
  run.progress(0, total);
  for await (const page of source.nodes()) {
    await importPage(run, 'nodes', page, (found) => nodeItem(run, found));
    for (const { fields } of page) seen.add(String(fields.uuid).toLowerCase());
    run.progress(seen.size, Math.max(total, seen.size));
  }
  await reportGone(run, seen);
  for (const line of await source.leftBehind()) report.remark('Left out', line);
  for (const place of run.passwords.unused())
    report.remark('Unused', `${place}: no node that was read has this name or UUID.`);
}
