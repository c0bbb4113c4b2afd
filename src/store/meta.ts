import type { Session } from './database.ts';

type MetaName = 'format' | 'key';

export async function readMeta(session: Session, name: MetaName): Promise<string | undefined> {
  const [row] = await session.rows<{ value: string }>(
    session.db.selectFrom('wrought_meta').select('value').where('name', '=', name),
  );
  return row?.value;
}

export async function writeMeta(session: Session, name: MetaName, value: string): Promise<void> {
  await session.rows(
    session.db
      .insertInto('wrought_meta')
      .values({ name, value })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ value })),
  );
}
