import { markIfCopied } from './lineage.ts';
import { readMeta, writeMeta } from './meta.ts';
import type { Migration } from './migrations/index.ts';
import { migrations } from './migrations/list.ts';
import type { Database } from './sql/database.ts';
import { DatabaseRetired } from './sql/errors.ts';

/** 0 for an empty database. Refuses, without writing, one that is retired or that this release can't understand. */
export async function formatVersion(database: Database, known: readonly Migration[] = migrations): Promise<number> {
  // Check in this order: if another process creates both tables in between, they don't look like another program's.
  const hasNodes = await database.hasTable('nodes');
  if (!(await database.hasTable('wrought_meta'))) {
    if (hasNodes) throw new Error(`${database.label} belongs to another program. Give Wrought a database of its own.`);
    return 0;
  }
  const movedTo = await readMeta(database.reader, 'moved to');
  if (movedTo) throw new DatabaseRetired(database.label, movedTo);
  const version = Number(await readMeta(database.reader, 'format'));
  if (version <= known.length) return version;
  throw new Error(
    `${database.label} has format ${version}, from a newer release; this one reads up to ${known.length}. ` +
      'Nothing was changed. Run the newer release, or restore the backup from before the upgrade.',
  );
}

/** Atomic, and runs only once even if several processes start together. */
export async function migrate(
  database: Database,
  known: readonly Migration[] = migrations,
): Promise<{ from: number; to: number }> {
  const from = await formatVersion(database, known);
  if (from > 0) await markIfCopied(database.reader);
  if (from < known.length) {
    if (from > 0) await database.beforeUpgrade(from);
    await database.transaction(async (session) => {
      await session.exclusive('migrate');
      for (const migration of known.slice(await formatVersion(database, known)))
        await session.script(migration(session.kind));
      await writeMeta(session, 'format', String(known.length));
    });
  }
  return { from, to: known.length };
}
