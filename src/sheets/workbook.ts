// XLSX workbooks.
import { strFromU8, strToU8, type Unzipped, unzipSync, zipSync } from 'fflate';
import readXlsxFile from 'read-excel-file/universal';
import { breathe } from '../base/background.ts';
import { type Budget, createBudget } from '../base/budget.ts';
import { clip, formatBytes } from '../base/text.ts';
import { type Sheet, Unreadable, unreadable } from './sheet.ts';
import { findHeader, type Grid, sheetOfGrid } from './table.ts';

const largestUnpacked = 64 * 1024 * 1024;

/** Undefined if the parts are larger than the limit. */
function unpack(bytes: Uint8Array): Unzipped | undefined {
  let total = 0;
  const parts = unzipSync(bytes, {
    filter: ({ name, originalSize }) => /\.(xml|rels)$/.test(name) && (total += originalSize) <= largestUnpacked,
  });
  return total > largestUnpacked ? undefined : parts;
}

const largestArea = 10_000_000;

/** The reader fills in every empty cell above and to the left of the last ones with a value. */
function spendOnArea(xml: string, area: Budget): void {
  let [lastRow, rows, columns] = [0, 0, 0];
  for (const [, row] of xml.matchAll(/<(?:\w+:)?row [^<>]*?\br="(\d+)"/g)) lastRow = Math.max(lastRow, Number(row));
  for (const [, letters = '', row] of xml.matchAll(/<(?:\w+:)?c (?=[^<>]*[^/<>]>)[^<>]*?\br="([A-Z]+)(\d+)"/g)) {
    rows = Math.max(rows, Number(row));
    columns = Math.max(
      columns,
      letters.split('').reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0),
    );
  }
  area.spend(Math.max(lastRow, rows * columns));
}

/**
 * The library reads an error cell or an uncalculated formula as empty. Turn them into text, so that they are reported.
 */
function showingErrors(xml: string): string {
  return xml
    .replace(/(<(?:\w+:)?c [^<>]*\bt=)"e"/g, '$1"str"')
    .replace(
      /<c (?![^<>]*t="str")[^<>]*?\b(r="\w+")[^<>]*><f[^<>]*>[^<]*<\/f>(?:<v ?\/>|<v><\/v>)?<\/c>/g,
      '<c $1 t="str"><v>#CALC!</v></c>',
    );
}

function textOf(cell: unknown): string {
  if (cell instanceof Date)
    return Number.isNaN(cell.getTime()) ? '#NUM!' : cell.toISOString().replace(/(T00:00:00)?\.\d+Z$/, '');
  return typeof cell === 'string' || typeof cell === 'number' || typeof cell === 'boolean' ? String(cell) : '';
}

async function gridsOf(parts: Unzipped): Promise<{ name: string; grid: Grid }[]> {
  const area = createBudget(
    largestArea,
    () =>
      new Unreadable(
        `Its sheets span more than ${largestArea} cells. Delete the cells far from the table, or save it as CSV.`,
      ),
  );
  const cleanedUp = Object.entries(parts).map(([name, part]) => {
    if (!name.includes('worksheets/')) return [name, part];
    const xml = strFromU8(part);
    spendOnArea(xml, area);
    return [name, strToU8(showingErrors(xml))];
  });
  const packed = zipSync(Object.fromEntries(cleanedUp) as Unzipped, { level: 0 });
  const sheets = await readXlsxFile(new Blob([packed as Uint8Array<ArrayBuffer>]), { trim: false });
  return sheets.map(({ sheet, data }) => ({ name: sheet, grid: data.map((cells) => cells.map(textOf)) }));
}

export async function readWorkbook(bytes: Uint8Array, wanted: string | undefined): Promise<Sheet> {
  let all: Awaited<ReturnType<typeof gridsOf>>;
  try {
    const parts = unpack(bytes);
    if (!parts)
      return unreadable(`Unpacked, it is larger than ${formatBytes(largestUnpacked)}. Save the sheet as CSV.`);
    if (!parts['xl/workbook.xml']) return unreadable('This archive is no XLSX workbook. Save it as XLSX or CSV.');
    all = await gridsOf(parts);
  } catch (error) {
    if (error instanceof Unreadable) throw error;
    return unreadable('This workbook is damaged, or was cut short. Save it again, as XLSX or CSV.');
  }
  const names = (sheets: typeof all): string => clip(sheets.map(({ name }) => `"${name}"`).join(', '), 500);
  if (wanted !== undefined) {
    const named = all.find(({ name }) => name.trim().toLowerCase() === wanted.trim().toLowerCase());
    return named ? sheetOfGrid(named.grid) : unreadable(`It has no sheet "${wanted}". Its sheets: ${names(all)}.`);
  }
  const scores = all.map(({ grid }) => findHeader(grid).score);
  // One matching header can be chance, as in a sheet of notes.
  const tables = all.filter((_, index) => (scores[index] ?? 0) >= Math.min(2, Math.max(1, ...scores)));
  if (tables.length > 1) return unreadable(`Several sheets list nodes: ${names(tables)}. Choose one with --sheet.`);
  return sheetOfGrid(tables[0]?.grid ?? []);
}

/** XLSX writes a character that XML lacks as _xHHHH_. The library leaves these two cases to us. */
const escaped = (text: string): string =>
  text.replace(
    /_(?=x[\da-f]{4}_)|[\ufffe\uffff]/gi,
    (sign) => `_x${sign.charCodeAt(0).toString(16).padStart(4, '0')}_`,
  );

/**
 * Yields the file's bytes as its rows are packed, and lets other work run between rows. Every cell is text, and is
 * formatted so even when empty: a spreadsheet neither runs it nor turns it into a number.
 */
export async function* writeWorkbook(grid: Grid): AsyncGenerator<Uint8Array> {
  const { writeXlsxStream } = await import('hucre/xlsx');
  async function* rows(): AsyncGenerator<(string | null)[]> {
    for (const cells of grid) {
      await breathe();
      yield cells.map((cell) => escaped(cell) || null);
    }
  }
  yield* writeXlsxStream(rows(), { name: 'Nodes', columns: grid[0]?.map(() => ({ width: 24, numFmt: '@' })) });
}
