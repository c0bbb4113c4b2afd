// CSV, TSV and their relatives.
import { CsvError, parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { createBudget } from '../base/budget.ts';
import { hasControls, safeJson } from '../base/controls.ts';
import { isSecretKey } from '../base/redact.ts';
import { enrollmentLimits } from '../model/enrollment.ts';
import { type Sheet, Unreadable, unreadable } from './sheet.ts';
import { findHeader, type Grid, rowsSearched, sheetOfGrid } from './table.ts';

const separators = [',', ';', '\t', '|'];

/** What a spreadsheet would run as a formula, also behind the apostrophes that keep it from doing so. */
const formula = /^'*\s*[=+\-@＝＋－＠]/;

/** Empty rows count, since each costs about as much to read as a full one. */
const mostRows = 200_000;

function split(text: string, delimiter: string): string[][] {
  const rows = createBudget(
    mostRows,
    () => new Unreadable(`It has more than ${mostRows} rows, with the empty ones. Remove those, or split it.`),
  );
  // Spreadsheets often write empty rows down to their last one.
  let end = text.length;
  while (end > 0 && `\n${delimiter}`.includes(text.charAt(end - 1))) end--;
  end = text.indexOf('\n', end);
  return parse(end === -1 ? text : text.slice(0, end), {
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: true,
    trim: true,
    on_record(cells: string[]) {
      rows.spend(1);
      return cells;
    },
  });
}

/** Line by line, so that a stray quote further down can't hide the header. */
function scoreWith(lines: readonly string[], separator: string): number {
  return findHeader(
    lines.map((line) =>
      line.split(separator, 2 * enrollmentLimits.columns).map((cell) => cell.replaceAll('"', '').trim()),
    ),
  ).score;
}

/** The separator under which the header names the most fields. */
export function bestSeparator(text: string): { separator: string; score: number } {
  const lines = text.split('\n', rowsSearched);
  const stated = /^"?sep=(.)"?\s*$/i.exec(lines[0] ?? '')?.[1];
  return (stated ? [stated] : separators)
    .map((separator) => ({ separator, score: scoreWith(lines, separator) }))
    .reduce((best, each) => (each.score > best.score ? each : best));
}

// CSV has no escapes, so a cell with a control character is written as a JSON string, quotes included. So is a cell
// that already looks like one of those, which keeps the two apart.
const escapedCell = /^"(?=.*\\[ubfr])(?:[^"\\\p{Cc}]|\\["\\bfnrt]|\\u[\da-f]{4})*"$/u;
const escaped = (cell: string): string => (hasControls(cell) || escapedCell.test(cell) ? safeJson(cell) : cell);

function unescaped(cell: string): string {
  const text = escapedCell.test(cell) ? (JSON.parse(cell) as string) : cell;
  return escaped(text) === cell ? text : cell;
}

/** Removes the escapes that keep a cell from running as a formula. Passwords are left alone: exports never hold one. */
function unguarded(cell: string, header: string): string {
  const inner = /^="([^"]*)"$/.exec(cell)?.[1];
  if (inner !== undefined) return inner;
  if (isSecretKey(header)) return cell;
  return cell.startsWith("'") && formula.test(cell) ? cell.slice(1) : unescaped(cell);
}

export function readDelimited(text: string): Sheet {
  let grid: Grid;
  try {
    grid = split(text, bestSeparator(text).separator);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const fix = 'Put the whole value in double quotes, and write each quote inside it twice.';
    return unreadable(`A double quote is not closed, or text follows it. ${fix}`, Number(error.records) + 1);
  }
  const sheet = sheetOfGrid(grid);
  for (const entry of sheet.entries)
    entry.values = entry.values.map((cell, index) => unguarded(cell as string, entry.headers[index] ?? ''));
  return sheet;
}

/** csv-stringify's own `escape_formulas` misses a formula after spaces, and can't be undone when the file is read. */
function guarded(raw: string): string {
  const cell = escaped(raw);
  return formula.test(cell) ? `'${cell}` : cell;
}

/** Yields the file a row at a time. It has a byte order mark, without which Excel takes UTF-8 for its own code page. */
export function* writeDelimited(grid: Grid, delimiter: string): Generator<Buffer> {
  // Every separator is quoted: a spreadsheet may split by another than ours, and find a formula after it.
  const format = { delimiter, record_delimiter: '\r\n', quoted_match: /[,;|\t\r\n]|^\s|\s$/ };
  for (const [at, cells] of grid.entries())
    yield Buffer.from(stringify([cells.map(guarded)], { ...format, bom: at === 0 }));
}
