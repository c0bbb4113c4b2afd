import type { Json, JsonObject } from '../base/json.ts';
import { type Enrollment, enrollmentLimits, type Remark } from '../model/enrollment.ts';

/** One node as the file has it. */
export interface Entry {
  row: number;
  /** The header of each value. A table's entries share one list. */
  headers: readonly string[];
  /** In a table, all are text. */
  values: readonly Json[];
  /** In JSON and YAML, the line of each value. */
  lines?: readonly number[];
  /** Its place in the sheet's list of chassis. */
  chassis?: number;
}

/** A file of nodes in any format, before its columns have a meaning. */
export interface Sheet {
  unit: Enrollment['unit'];
  /** Null where each entry has its own keys. */
  headerRow: number | null;
  entries: Entry[];
  chassis: { row: number; fields: JsonObject }[];
  mistakes: Remark[];
  warnings: Remark[];
}

export const emptySheet = (unit: Sheet['unit']): Sheet => ({
  unit,
  headerRow: null,
  entries: [],
  chassis: [],
  mistakes: [],
  warnings: [],
});

export const remark = (row: number | null, message: string, column: string | null = null): Remark => ({
  row,
  column,
  message,
});

/** A mistake after which nothing more of the file can be read. */
export const unreadable = (message: string, row: number | null = null, unit: Sheet['unit'] = 'row'): Sheet => ({
  ...emptySheet(unit),
  mistakes: [remark(row, message)],
});

/** Rows that come from a form, and not from a file. */
export function sheetOfObjects(rows: readonly JsonObject[]): Sheet {
  const entries = rows.map((fields, index) => ({
    row: index + 1,
    headers: Object.keys(fields),
    values: Object.values(fields).map((value) => value ?? null),
  }));
  return withinLimits({ ...emptySheet('row'), entries });
}

export function withinLimits(sheet: Sheet): Sheet {
  const { rows, columns } = enrollmentLimits;
  if (sheet.entries.length + sheet.chassis.length + sheet.mistakes.length > rows)
    return unreadable(`It lists more than ${rows} nodes. Split it.`);
  const wide = sheet.entries.find(({ headers }) => headers.length > columns);
  return wide ? unreadable(`This node has more than ${columns} keys. Remove some.`, wide.row, sheet.unit) : sheet;
}
