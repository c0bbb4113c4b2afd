import { join, resolve } from 'node:path';
import { resolveDataDir } from '../base/data-dir.ts';
import { silentLogger } from '../base/log.ts';
import type { Settings } from '../model/settings/index.ts';
import { type OpenStore, type StoreOptions, withAnyStore } from '../store/open.ts';
import { loadSettings } from './settings.ts';

/** The flags that `serve` shares with the commands that maintain its data. */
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
    dataDir,
    // A command must tell its user about a quarantine too. `serve` replaces this with its own log.
    log: { ...silentLogger, warn: (_fields: object, message: string) => console.error(message) },
    poolSize: settings['database.max_pool_size'],
  };
  return { dataDir, settings, storeOptions };
}

/** Runs `work` on a service's data. That service may be running. */
export const withStore = <T>(flags: DataFlags, work: (store: OpenStore) => Promise<T>): Promise<T> =>
  withAnyStore(locate(flags).storeOptions, work);
