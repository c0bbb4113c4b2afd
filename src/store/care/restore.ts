import { existsSync, realpathSync } from 'node:fs';
import { chmod, copyFile, mkdir, rename } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { realNow } from '../../base/clock.ts';
import { flushToDisk } from '../../base/files.ts';
import { messageOf } from '../../base/text.ts';
import { isBehind, isOldCopy, markLive, notedPosition, type Position, positionOf } from '../lineage.ts';
import { readMeta } from '../meta.ts';
import { formatVersion, migrate } from '../migrate.ts';
import { type StoreOptions, sqlitePath } from '../open.ts';
import { grantsIn, type Quarantined, quarantine } from '../quarantine.ts';
import type { Database } from '../sql/database.ts';
import { DatabaseRetired, StoreUnavailable } from '../sql/errors.ts';
import { sql } from '../sql/statement.ts';
import { lockForService } from '../sqlite/service-lock.ts';
import { requireStopped, withDatabase, withExisting } from './access.ts';
import { withDraftBeside } from './backup.ts';
import { keepCertificates } from './certificates.ts';
import { holdsRecords, replaceRows } from './rows.ts';

export interface Restored extends Quarantined {
  keyId: string | undefined;
  /** Where the replaced SQLite file was moved to. */
  previous?: string;
}

type Replaced = { position: Position; grants: Set<string> };

/** Reads the database that will be replaced; undefined if it is missing, damaged or itself an old copy. */
function readReplaced(options: StoreOptions): Promise<Replaced | undefined> {
  return withExisting(options, async ({ reader }) =>
    (await isOldCopy(reader, await notedPosition(reader, options.dataDir)))
      ? undefined
      : { position: await positionOf(reader), grants: await grantsIn(reader) },
  ).catch((error: unknown) => (error instanceof DatabaseRetired ? Promise.reject(error) : undefined));
}

type Prepare = (draft: string) => Promise<Restored>;

/** Makes a checked, upgraded and quarantined copy of the backup at `draft`. */
async function prepareCopy(file: string, draft: string, options: StoreOptions, current?: Replaced): Promise<Restored> {
  await copyFile(file, draft);
  await chmod(draft, 0o600);
  // A database file that was copied by hand keeps its last changes in a second file.
  if (existsSync(`${file}-wal`)) await copyFile(`${file}-wal`, `${draft}-wal`);
  const check = async (database: Database): Promise<Restored> => {
    const { reader } = database;
    const [verdict] = await reader.rows<{ quick_check: string }>(sql`pragma quick_check(1)`);
    if (verdict?.quick_check !== 'ok') throw new Error('it is damaged');
    // A retired database can be restored like any backup.
    if (await database.hasTable('wrought_meta'))
      await database.transaction((session) => session.rows(sql`delete from wrought_meta where name = 'moved to'`));
    if ((await formatVersion({ ...database, label: 'it' })) === 0) throw new Error('it holds no Wrought database');
    await migrate(database);
    // The database that is replaced may be gone or damaged, which must not stop the restore.
    await withExisting(options, (replaced) =>
      database.transaction((session) => keepCertificates(replaced.reader, session)),
    ).catch(() => {});
    const noted = await notedPosition(reader, options.dataDir);
    const grants = current && !isBehind(current.position, await positionOf(reader)) ? current.grants : undefined;
    const quarantined = await database.transaction((session) => quarantine(session, noted, grants));
    return { ...quarantined, keyId: await readMeta(reader, 'key') };
  };
  return withDatabase({ url: `sqlite:${draft}` }, check).catch((error: unknown) => {
    const damaged = error instanceof StoreUnavailable && error.retryAfterSeconds === undefined;
    throw new Error(
      `${file} can't be restored, and nothing was changed: ${damaged ? 'it is damaged, or is not a backup' : messageOf(error)}`,
    );
  });
}

/** The old file is moved aside, never deleted; it need not be readable. */
async function restoreFile(prepare: Prepare, path: string): Promise<Restored> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const unlock = lockForService(path);
  try {
    return await withDraftBeside(path, async (draft) => {
      const restored = await prepare(draft);
      const previous = `${path}.before-restore-${new Date(realNow()).toISOString().replace(/\D/g, '')}`;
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
  options: StoreOptions,
  file: string,
  how: { replace: boolean; silentMs: number },
): Promise<Restored> {
  if (!existsSync(file)) throw new Error(`There is no file ${file}.`);
  const path = sqlitePath(options.url);
  const replaced = await readReplaced(options);
  // A file that is restored onto itself is the old copy, so it says nothing about the present.
  const current = path !== null && replaced && realpathSync(path) === realpathSync(file) ? undefined : replaced;
  const prepare: Prepare = (draft) => prepareCopy(file, draft, options, current);
  if (path !== null) return restoreFile(prepare, path);
  return withDraftBeside(join(tmpdir(), 'backup'), async (draft) => {
    const restored = await prepare(draft);
    await withDatabase(options, async (target) => {
      if ((await formatVersion(target)) > 0) await requireStopped(target, how.silentMs);
      await migrate(target);
      if (!how.replace && (await holdsRecords(target.reader))) {
        throw new Error(
          `${target.label} holds records. Restore into an empty database, or back this one up and add --replace.`,
        );
      }
      await withDatabase({ url: `sqlite:${draft}` }, ({ reader }) =>
        target.transaction((session) => replaceRows(reader, session).then(() => markLive(session))),
      );
    });
    return restored;
  });
}
