import type { DataMigration } from './data-migrations.ts';
import { toHardwareTypes } from './hardware-types.ts';

export { withAnyStore } from '../store/open.ts';
export { parseOptions, runDataMigrations } from './data-migrations.ts';
export { switchDriver } from './switch-driver.ts';
export { driversFor, withCurrentStore, withStoreOrScratch } from './target.ts';

/** In the order in which they run. */
export const dataMigrations: readonly DataMigration[] = [toHardwareTypes];
