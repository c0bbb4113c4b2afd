import type { Session } from './sql/database.ts';
import { sql } from './sql/statement.ts';

/** `moved to` is where `db copy` took the data. lineage.ts explains the last four. */
type MetaName = 'format' | 'key' | 'moved to' | 'identity' | 'era' | 'backup' | 'origin';

export async function readMeta(session: Session, name: MetaName): Promise<string | undefined> {
  const [row] = await session.rows<{ value: string }>(sql`select value from wrought_meta where name = ${name}`);
  return row?.value;
}

export async function writeMeta(session: Session, name: MetaName, value: string): Promise<void> {
  await session.rows(
    sql`insert into wrought_meta (name, value) values (${name}, ${value}) on conflict (name) do update set value = ${value}`,
  );
}
