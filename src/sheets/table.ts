// Finds the table in a grid of cells.
//
// Guarantee: no message quotes a cell, since in a shifted row any cell may be a password.
import { enrollmentLimits } from '../model/enrollment.ts';
import { keyOf, meaningOf } from './columns.ts';
import { emptySheet, remark, type Sheet, textBudget, tooManyNodes, unreadable } from './sheet.ts';

export type Grid = readonly (readonly string[])[];

export const rowsSearched = 50;

const holdsAddress = (cell: string): boolean => /:\/\/|(\d{1,3}\.){3}\d|([\da-f]{2}[:-]){5}/i.test(cell.slice(0, 300));
const identifies = /^(name|uuid|bmc|address|mac|driver|driver_info\.\w+_address)$/;

function scoreOf(cells: readonly string[]): number {
  if (cells.some(holdsAddress)) return 0;
  const fields = new Set(cells.slice(0, 2 * enrollmentLimits.columns).flatMap((cell) => meaningOf(cell)?.field ?? []));
  return [...fields].some((field) => identifies.test(field)) ? fields.size : 0;
}

/** The first of the rows that name the most fields. Its score is 0 if there is none. */
export function findHeader(grid: Grid): { index: number; score: number } {
  const scores = grid.slice(0, rowsSearched).map(scoreOf);
  const score = Math.max(0, ...scores);
  return { index: scores.indexOf(score), score };
}

export function columnLetters(index: number): string {
  return (index >= 26 ? columnLetters(Math.floor(index / 26) - 1) : '') + String.fromCharCode(65 + (index % 26));
}

/** Whether a row holds no node: it is empty, a separator line, a comment, a total, or a repeated header. */
function isFillerRow(cells: readonly string[], headers: readonly string[], nameAt: number): boolean {
  const filled = cells.map((cell) => cell.trim()).filter(Boolean);
  const [first = ''] = filled;
  if (filled.every((cell) => /^[-=:+]{2,}$/.test(cell))) return true;
  if (/^#(?![A-Z/0]+[!?]?$)/.test(first) && (filled.length === 1 || cells[nameAt]?.trim() === first)) return true;
  const isFigure = (cell: string): boolean => /^[\d.,\s]+$/.test(cell) && !holdsAddress(cell);
  if (/^(grand |sub)?totals?:?$/i.test(first) && filled.slice(1).every(isFigure)) return true;
  return headers.every((header, index) => keyOf(header) === keyOf(cells[index] ?? ''));
}

export function sheetOfGrid(grid: Grid): Sheet {
  // The cells of a workbook can share one long text.
  const budget = textBudget();
  for (const cells of grid) for (const cell of cells) budget.spend(cell.length);
  const { index, score } = findHeader(grid);
  if (score === 0) {
    return unreadable(
      `None of the first ${rowsSearched} rows is a header. Add a row such as "name,bmc,username,password,mac" above ` +
        'the nodes, with commas, semicolons or tabs between the columns.',
    );
  }
  const titles = (grid[index] ?? []).map((cell) => cell.trim().replace(/\s+/g, ' '));
  const headers = titles.slice(0, titles.findLastIndex(Boolean) + 1);
  if (headers.length > enrollmentLimits.columns)
    return unreadable(`It has more than ${enrollmentLimits.columns} columns. Remove some.`, index + 1);
  const nameAt = headers.findIndex((header) => meaningOf(header)?.field === 'name');
  const sheet = { ...emptySheet('row'), headerRow: index + 1 };
  for (const [at, cells] of grid.entries()) {
    const row = at + 1;
    if (at < index && cells.filter(Boolean).length > 2 && cells.some(holdsAddress))
      sheet.mistakes.push(remark(row, `This looks like a node, but the header is in row ${index + 1}. Move it below.`));
    if (at <= index || isFillerRow(cells, headers, nameAt)) continue;
    if (sheet.entries.length + sheet.mistakes.length >= enrollmentLimits.rows) throw tooManyNodes();
    const stray = cells.findIndex((cell, column) => cell.trim() !== '' && !headers[column]);
    if (stray === -1) sheet.entries.push({ row, headers, values: cells.slice(0, headers.length) });
    else {
      const message =
        `Column ${columnLetters(stray)} has a value, but no header. Give it one, or, if a value of this row ` +
        'holds the separator, put that value in double quotes.';
      sheet.mistakes.push(remark(row, message));
    }
  }
  return sheet;
}
