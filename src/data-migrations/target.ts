// Opens the service's data for the commands of this folder. That service may be running.

import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { withTemporaryFolder } from '../base/files.ts';
import { silentLogger } from '../base/log.ts';
import { createDrivers } from '../drivers/index.ts';
import type { Drivers } from '../interfaces/drivers.ts';
import type { Settings } from '../model/settings/index.ts';
import { withDatabase, withExisting } from '../store/care/access.ts';
import { formatVersion } from '../store/migrate.ts';
import { migrations } from '../store/migrations/list.ts';
import { type StoreOptions, sqlitePath, withAnyStore } from '../store/open.ts';
import type { Store } from '../store/store.ts';

type Work<T> = (store: Store) => Promise<T>;

/** Neither makes a database nor changes its format. */
export async function withCurrentStore<T>(options: StoreOptions, work: Work<T>): Promise<T> {
  const format = await withExisting(options, async (_database, found) => found);
  if (format < migrations.length) throw new Error('The database has an older format. Run `wrought db upgrade` first.');
  return withAnyStore(options, work);
}

/** For a dry run: uses a temporary database if none exists yet. */
export async function withStoreOrScratch<T>(options: StoreOptions, work: Work<T>): Promise<T> {
  const path = sqlitePath(options.url);
  if ((path === null || existsSync(path)) && (await withDatabase(options, formatVersion)) > 0)
    return withCurrentStore(options, work);
  return withTemporaryFolder(join(tmpdir(), 'wrought-dry-run-'), (folder) =>
    withAnyStore({ url: `sqlite:${join(folder, 'db')}`, keyFile: join(folder, 'key') }, work),
  );
}

/** Only for their tables and checks: nothing in this folder binds a node, so no BMC is contacted. */
export const driversFor = (settings: Settings): Drivers => createDrivers({ settings, log: silentLogger });
