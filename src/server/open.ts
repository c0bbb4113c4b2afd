import { join, resolve } from 'node:path';
import { resolveDataDir } from '../base/data-dir.ts';
import type { Settings } from '../model/settings/index.ts';
import { openStore, type StoreOptions } from '../store/open.ts';
import type { Store } from '../store/store.ts';
import { loadSettings } from './settings.ts';

/** The flags that `serve` shares with the commands that care for its data. */
export interface DataFlags {
  dataDir?: string;
  config?: string;
  database?: string;
  set?: readonly string[];
}

export interface Installation {
  dataDir: string;
  settings: Settings;
  storeOptions: StoreOptions;
}

export function locate(flags: DataFlags): Installation {
  const dataDir = resolveDataDir(flags.dataDir);
  const settings = loadSettings(flags);
  const storeOptions = {
    url: flags.database ?? settings['database.connection'] ?? `sqlite:${join(dataDir, 'wrought.db')}`,
    keyFile: resolve(settings['secrets.key_file'] ?? join(dataDir, 'secret.key')),
    poolSize: settings['database.max_pool_size'],
  };
  return { dataDir, settings, storeOptions };
}

/** Runs `work` on a service's data. That service may be running. */
export async function withStore<T>(
  flags: DataFlags,
  work: (store: Store, settings: Settings) => Promise<T>,
): Promise<T> {
  const { settings, storeOptions } = locate(flags);
  const store = await openStore(storeOptions);
  try {
    return await work(store, settings);
  } finally {
    await store.close();
  }
}
