/**
 * Reads a list in batches, for lists whose size the caller doesn't know.
 *
 * Guarantees:
 * - A batch is at most 1,000 small records, or a few large ones with the small ones between them.
 * - Other work gets a turn between batches.
 * - It ends short of its limit only when no more records match, even if some are deleted meanwhile.
 */
import { breathe } from '../base/background.ts';
import { condition, following, ordering, type Query } from './filter.ts';
import type { ColumnSelection, Skimmed } from './selection.ts';
import type { Row, Session } from './sql/database.ts';
import { limitTo, named, type Statement, sql } from './sql/statement.ts';

const pageSize = 1000;
const largePerBatch = 4;

export async function* scan(
  session: Session,
  table: Statement,
  selection: ColumnSelection,
  { where = {}, sort = { key: 'id', direction: 'asc' }, after, limit = Number.POSITIVE_INFINITY }: Query<Row>,
): AsyncGenerator<Row[]> {
  const keys = sort.key === 'id' ? sql`id` : sql`id, ${named(sort.key)} as sort_value`;

  async function whole(batch: Skimmed[]): Promise<Row[]> {
    const rows: Row[] = [];
    for (const { row, keys: stored } of batch) {
      const one = (selected: Statement): Statement =>
        sql`select ${selected} from ${table} where ${condition({ all: [where, { id: stored[0] }] })}`;
      rows.push(...(row ? [row] : await selection.read(session, one)));
    }
    return rows;
  }

  for (let [left, marker] = [limit, after as Row | undefined]; left > 0; await breathe()) {
    const wanted = Math.min(left, pageSize);
    const matching = condition(marker ? { all: [where, following(marker, sort)] } : where);
    const page = await selection.skim(
      session,
      keys,
      (selected) =>
        sql`select ${selected} from ${table} where ${matching} order by ${ordering(sort)} ${limitTo(wanted)}`,
    );
    for (let [start, end, large] = [0, 1, 0]; end <= page.length; end++) {
      if (!page[end - 1]?.row) large++;
      if (end < page.length && large < largePerBatch) continue;
      if (start > 0) await breathe();
      const rows = await whole(page.slice(start, end));
      [start, large, left] = [end, 0, left - rows.length];
      if (rows.length > 0) yield rows;
    }
    if (page.length < wanted || left === 0) return;
    const [id, value] = page.at(-1)?.keys ?? [];
    marker = { [sort.key]: value, id };
  }
}
