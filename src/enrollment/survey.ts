// A first pass over a sheet's values, which decides what an ambiguous header or number means.
import { breathe } from '../base/background.ts';
import { meaningOf } from '../sheets/columns.ts';
import { type Look, lookOf } from '../sheets/looks.ts';
import type { SheetEntry } from '../sheets/sheet.ts';
import { plain } from './cells.ts';
import { countFields, markShownBy, type ThousandsMark } from './numbers.ts';

export interface Survey {
  /** What the values under each header look like. */
  looks: ReadonlyMap<string, ReadonlySet<Look>>;
  thousands: ThousandsMark;
}

export async function surveyOf(entries: readonly SheetEntry[]): Promise<Survey> {
  const looks = new Map<string, Set<Look>>();
  const counts = new Map<string, string>();
  const marks = new Set<ThousandsMark>();
  for (const { headers, aliases, values } of entries) {
    for (const [index, header] of headers.entries()) {
      if (!looks.has(header)) {
        looks.set(header, new Set());
        const field = meaningOf(aliases?.[index] ?? header)?.field ?? '';
        if (countFields.test(field)) counts.set(header, field);
      }
      const [value, field] = [values[index], counts.get(header)];
      const look = lookOf(value);
      if (look) looks.get(header)?.add(look);
      if (field && typeof value === 'string') marks.add(markShownBy(field, plain(value)));
    }
    await breathe();
  }
  marks.delete(undefined);
  return { looks, thousands: marks.size === 1 ? [...marks][0] : undefined };
}
