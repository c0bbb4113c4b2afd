import { type Budget, createBudget } from '../base/budget.ts';
import type { Json, JsonObject } from '../base/json.ts';
import { formatBytes } from '../base/text.ts';
import { type Enrollment, enrollmentLimits, type Remark } from '../model/enrollment.ts';

/** One node as the file has it. */
export interface SheetEntry {
  row: number;
  /** The header of each value. A table's entries share one list. */
  headers: readonly string[];
  /** For another tool's node: the header that each value has in our own sheets. */
  aliases?: readonly string[];
  /** The name of that tool, and what to do there about a node without a BMC. */
  tool?: string;
  bmcAdvice?: string;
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
  entries: SheetEntry[];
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

export const largestSheet = 32 * 2 ** 20;
/** Limits on a file's size once its aliases and shared strings are expanded. docs/api.md states these. */
const expanded = { bytes: largestSheet, rowBytes: 4 * 2 ** 20, cells: 1_000_000 };

/** Ends the reading of a file, as when it is past a limit. */
export class Unreadable extends Error {
  readonly sheet: Sheet;
  constructor(...mistake: Parameters<typeof unreadable>) {
    super(mistake[0]);
    this.sheet = unreadable(...mistake);
  }
}

export const tooManyNodes = (): Unreadable =>
  new Unreadable(`It lists more than ${enrollmentLimits.rows} nodes. Split it.`);

export const textBudget = (): Budget =>
  createBudget(
    expanded.bytes,
    () =>
      new Unreadable(
        `With its aliases and repeated texts written out, it is larger than ${formatBytes(expanded.bytes)}. Split it, or shorten its values.`,
      ),
  );

/** A header counts again in each row that has a value under it, since each node stores it as a key. */
function checkSize({ entries, chassis, unit }: Sheet): void {
  const bytes = textBudget();
  const cells = createBudget(
    expanded.cells,
    () => new Unreadable(`It has more than ${expanded.cells} filled cells. Split it.`),
  );
  bytes.spendOn(chassis);
  for (const { row, headers, values } of entries) {
    if (headers.length > enrollmentLimits.columns)
      throw new Unreadable(`This node has more than ${enrollmentLimits.columns} keys. Remove some.`, row, unit);
    const tooLarge = (): Error =>
      new Unreadable(`This node is larger than ${formatBytes(expanded.rowBytes)}. Shorten its values.`, row, unit);
    const ofRow = createBudget(expanded.rowBytes, tooLarge, bytes);
    for (const [index, value] of values.entries()) {
      if (value === '') continue;
      cells.spend(1);
      ofRow.spend(headers[index]?.length ?? 0);
      ofRow.spendOn(value);
    }
  }
}

/** Returns what `read` finds. If that exceeds a limit, returns a sheet whose only mistake names the limit. */
export async function withinLimits(read: () => Sheet | Promise<Sheet>): Promise<Sheet> {
  try {
    const sheet = await read();
    if (sheet.entries.length + sheet.chassis.length + sheet.mistakes.length > enrollmentLimits.rows)
      throw tooManyNodes();
    checkSize(sheet);
    return sheet;
  } catch (error) {
    if (error instanceof Unreadable) return error.sheet;
    throw error;
  }
}
