// An import's report. Lines about one record are printed at once; counts and shared notes come at the end.
import { tables } from '../store/tables.ts';
import type { ImportOutcome, Unit } from './keep.ts';
import type { RecordKind } from './records.ts';
import { partKinds, sharedKinds } from './sources/source.ts';

export type ImportCounts = Record<'new' | 'updated' | 'unchanged' | 'skipped' | 'failed', number>;

export interface ImportReport {
  add(
    item: { unit: Unit; label: string; holds: readonly string[]; notes: readonly string[] },
    outcome: ImportOutcome,
  ): void;
  refuse(kind: RecordKind, label: string, reason: string): void;
  remark(heading: string, text: string): void;
  /** By table. A node's records count as their node does. */
  counts(): [table: string, counts: ImportCounts][];
  notes(): string[];
  held(): number;
}

const whySkipped = {
  'changed here': 'it has changed here since it was imported.',
  'taken there':
    'it has changed here, and Ironic has since put a tenant on it. It is held in maintenance, so that nothing erases it.',
  'deleted here': 'it was deleted here after it was imported.',
  'made here': 'a record with its UUID is here, and no import made it.',
};
const namesInNote = 3;

export function createReport(line: (text: string) => void): ImportReport {
  const kinds = new Set<RecordKind>(['nodes', ...partKinds, ...sharedKinds]);
  const counts = new Map([...kinds].map((kind) => [kind, { new: 0, updated: 0, unchanged: 0, skipped: 0, failed: 0 }]));
  const notes = new Map<string, { count: number; labels: string[] }>();
  let held = 0;

  function count(kind: RecordKind, column: keyof ImportCounts, amount: number): void {
    const row = counts.get(kind);
    if (row) row[column] += amount;
  }

  return {
    add({ unit, label, holds, notes: own }, outcome) {
      const isKept = outcome === 'new' || outcome === 'updated' || outcome === 'unchanged';
      const column = isKept ? outcome : 'skipped';
      count(unit.kind, column, 1);
      for (const kind of partKinds) count(kind, column, unit.parts?.[kind].length ?? 0);
      if (outcome === 'taken there') held++;
      if (!isKept) return line(`Skipped ${label}: ${whySkipped[outcome]}`);
      if (holds.length > 0) {
        held++;
        line(`In maintenance ${label}: ${holds.join(' ')}`);
      }
      for (const text of own) {
        const { count: before, labels } = notes.get(text) ?? { count: 0, labels: [] };
        notes.set(text, { count: before + 1, labels: [...labels, label].slice(0, namesInNote) });
      }
    },
    refuse(kind, label, reason) {
      count(kind, 'failed', 1);
      line(`Failed ${label}: ${reason}`);
    },
    remark: (heading, text) => line(`${heading} ${text}`),
    counts: () => [...counts].map(([kind, row]) => [tables[kind].name.replace('_', ' '), row]),
    notes: () =>
      [...notes].map(([text, { count: all, labels }]) => {
        const more = all > labels.length ? ` and ${all - labels.length} more` : '';
        return `Note on ${labels.join(', ')}${more}: ${text}`;
      }),
    held: () => held,
  };
}
