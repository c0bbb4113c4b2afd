import { resolve } from 'node:path';
import { type Logger, silentLogger } from '../base/log.ts';
import { admitDatabase } from './admit.ts';
import { resumeClock } from './clock.ts';
import { keysFor } from './key-file.ts';
import { indexPending } from './labels.ts';
import { migrate } from './migrate.ts';
import type { Database } from './sql/database.ts';
import { createStore, type Store } from './store.ts';
import { createVault } from './vault.ts';

export interface DatabaseOptions {
  /** `postgres://...` or `sqlite:PATH`. */
  url: string;
  /** On SQLite, refuses to share the file with a service. */
  alone?: boolean;
  poolSize?: number;
  /** How long to wait for an answer from PostgreSQL; by default for ever. */
  queryTimeoutMs?: number;
  log?: Logger;
}

export interface StoreOptions extends DatabaseOptions {
  keyFile: string;
  /** The folder in which the database's position is noted; see lineage.ts. */
  dataDir?: string;
  /** Stored with each line of history. */
  conductorName?: string;
}

/** The file of a `sqlite:` address; null for PostgreSQL. */
export function sqlitePath(url: string): string | null {
  if (/^postgres(ql)?:\/\//i.test(url)) return null;
  const path = /^sqlite:(?:\/\/)?(.+)$/is.exec(url)?.[1];
  if (path) return resolve(path);
  throw new Error('The database must be postgres://USER:PASSWORD@HOST:PORT/NAME or sqlite:PATH.');
}

export async function openDatabase({
  url,
  alone = false,
  poolSize = 10,
  queryTimeoutMs = 0,
  log = silentLogger,
}: DatabaseOptions): Promise<Database> {
  const path = sqlitePath(url);
  if (path === null) return (await import('./postgres/database.ts')).openPostgres(url, poolSize, queryTimeoutMs, log);
  return (await import('./sqlite/database.ts')).openSqlite(path, alone);
}

export interface OpenStore extends Store {
  /**
   * Notes the database's position, so that an older copy is recognised. Quarantines the database if it has gone back.
   */
  keepPosition: () => Promise<void>;
}

/** Brings the database to today's format, checks that the key fits it, and quarantines it if it is an old copy. */
export async function openStore(options: StoreOptions): Promise<OpenStore> {
  const database = await openDatabase(options);
  try {
    await migrate(database);
    const vault = createVault(await keysFor(database, options.keyFile));
    await indexPending(database, vault);
    await resumeClock(database.reader);
    const keepPosition = await admitDatabase(database, options.dataDir, options.log ?? silentLogger);
    return Object.assign(createStore(database, vault, options.conductorName ?? null), { keepPosition });
  } catch (error) {
    await database.close();
    throw error;
  }
}

export async function withAnyStore<T>(options: StoreOptions, work: (store: OpenStore) => Promise<T>): Promise<T> {
  const store = await openStore(options);
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}
