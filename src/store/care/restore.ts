import { existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, rename } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { flushToDisk } from '../../base/flush.ts';
import { messageOf } from '../../base/text.ts';
import type { Database } from '../database.ts';
import { StoreUnavailable } from '../errors.ts';
import { readMeta } from '../meta.ts';
import { formatVersion, migrate } from '../migrate.ts';
import { type DatabaseOptions, sqlitePath } from '../open.ts';
import { lockForService } from '../sqlite/service-lock.ts';
import { sql } from '../statement.ts';
import { requireStopped, withDatabase } from './access.ts';
import { withDraftBeside } from './backup.ts';
import { quarantine } from './quarantine.ts';
import { countRows, holdsRecords, replaceRows } from './rows.ts';

export interface Restored {
  nodes: number;
  failedOperations: number;
  keyId: string | undefined;
  /** Where the SQLite file that was there before is now. */
  previous?: string;
}

/** Makes a checked, upgraded and quarantined copy of the backup at `draft`. */
async function prepare(file: string, draft: string): Promise<Restored> {
  await copyFile(file, draft);
  await chmod(draft, 0o600);
  // A database file that was copied by hand keeps its last changes in a second file.
  if (existsSync(`${file}-wal`)) await copyFile(`${file}-wal`, `${draft}-wal`);
  const check = async (database: Database): Promise<Restored> => {
    const { reader } = database;
    const [verdict] = await reader.rows<{ quick_check: string }>(sql`pragma quick_check(1)`);
    if (verdict?.quick_check !== 'ok') throw new Error('it is damaged');
    if ((await formatVersion({ ...database, label: 'it' })) === 0) throw new Error('it holds no Wrought database');
    await migrate(database);
    const failedOperations = await database.transaction(quarantine);
    return { failedOperations, nodes: await countRows(reader, 'nodes'), keyId: await readMeta(reader, 'key') };
  };
  return withDatabase({ url: `sqlite:${draft}` }, check).catch((error: unknown) => {
    const damaged = error instanceof StoreUnavailable && error.retryAfterSeconds === undefined;
    throw new Error(
      `${file} can't be restored, and nothing was changed: ${damaged ? 'it is damaged, or is not a backup' : messageOf(error)}`,
    );
  });
}

/** The old file is moved aside, never deleted; it need not be readable. */
async function restoreFile(file: string, path: string): Promise<Restored> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const unlock = lockForService(path);
  try {
    return await withDraftBeside(path, async (draft) => {
      const restored = await prepare(file, draft);
      const previous = `${path}.before-restore-${new Date().toISOString().replace(/\D/g, '')}`;
      const hadOne = existsSync(path);
      for (const suffix of ['', '-wal', '-shm'])
        if (existsSync(path + suffix)) await rename(path + suffix, previous + suffix);
      await rename(draft, path);
      await flushToDisk(dirname(path));
      return hadOne ? { ...restored, previous } : restored;
    });
  } finally {
    unlock();
  }
}

export async function restore(
  options: DatabaseOptions,
  file: string,
  how: { replace: boolean; silentMs: number },
): Promise<Restored> {
  if (!existsSync(file)) throw new Error(`There is no file ${file}.`);
  const path = sqlitePath(options.url);
  if (path !== null) return restoreFile(file, path);
  return withDraftBeside(join(tmpdir(), 'backup'), async (draft) => {
    const restored = await prepare(file, draft);
    await withDatabase(options, async (target) => {
      if ((await formatVersion(target)) > 0) await requireStopped(target, how.silentMs);
      await migrate(target);
      if (!how.replace && (await holdsRecords(target.reader))) {
        throw new Error(
          `${target.label} holds records. Restore into an empty database, or back this one up and add --replace.`,
        );
      }
      await withDatabase({ url: `sqlite:${draft}` }, ({ reader }) =>
        target.transaction((session) => replaceRows(reader, session)),
      );
    });
    return restored;
  });
}
