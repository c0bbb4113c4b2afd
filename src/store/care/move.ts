import { formatVersion, migrate } from '../migrate.ts';
import { migrations } from '../migrations/index.ts';
import type { DatabaseOptions } from '../open.ts';
import { requireStopped, withDatabase, withExisting } from './access.ts';
import { countRows, holdsRecords, replaceRows, withSnapshot } from './rows.ts';

/** Copies a stopped service's records, unfinished work included, into an empty database. All or nothing. */
export function copyDatabase(
  from: DatabaseOptions,
  toUrl: string,
  silentMs: number,
): Promise<{ nodes: number; label: string }> {
  return withExisting({ ...from, alone: true }, async (source, format) => {
    if (format < migrations.length)
      throw new Error('The database has an older format. Run `wrought db upgrade` first.');
    await requireStopped(source, silentMs);
    return withDatabase({ url: toUrl, alone: true }, async (target) => {
      await migrate(target);
      if (await holdsRecords(target.reader))
        throw new Error(`${target.label} holds records already. Copy into an empty database.`);
      await requireStopped(target, silentMs);
      await withSnapshot(source, (snapshot) => target.transaction((session) => replaceRows(snapshot, session)));
      return { nodes: await countRows(target.reader, 'nodes'), label: target.label };
    });
  });
}

export function upgradeDatabase(options: DatabaseOptions): Promise<{ from: number; to: number }> {
  return withDatabase(options, async (database) => {
    const format = await formatVersion(database);
    if (format === migrations.length) return { from: format, to: format };
    return withDatabase({ ...options, alone: true }, migrate);
  });
}
