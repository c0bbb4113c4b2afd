// Migrations of stored records that run while the service does. Each batch is a transaction, and the remaining work is
// read from the records themselves, so a run can stop anywhere and start again.
import { messageOf } from '../base/text.ts';
import { invalid } from '../model/errors.ts';
import { didYouMean } from '../model/nearest.ts';
import type { Settings } from '../model/settings/index.ts';
import type { Setting } from '../model/settings/kinds.ts';
import type { Store } from '../store/store.ts';

export interface MigrationContext {
  store: Store;
  settings: Settings;
  options: Readonly<Record<string, unknown>>;
  warn(message: string): void;
}

export interface DataMigration {
  name: string;
  options: Readonly<Record<string, Setting<unknown>>>;
  /** `total` includes what will be skipped. `batch` migrates at most `limit` records, and returns 0 when none is left. */
  begin(context: MigrationContext): Promise<{ total: number; batch(limit: number): Promise<number> }>;
}

export type MigrationOptions = ReadonlyMap<string, Record<string, unknown>>;

const batchSize = 200;

/** Reads `MIGRATION.KEY=VALUE`, and fills in the defaults. */
export function parseOptions(migrations: readonly DataMigration[], given: readonly string[]): MigrationOptions {
  const defaults = ({ options }: DataMigration): Record<string, unknown> =>
    Object.fromEntries(Object.entries(options).map(([key, option]) => [key, option.default]));
  const parsed = new Map(migrations.map((migration) => [migration.name, defaults(migration)]));
  for (const text of given) {
    const [, name, key = '', value] = /^([^.=]+)\.([^=]+)=(.*)$/s.exec(text) ?? [];
    if (!name) throw invalid(`--option takes MIGRATION.KEY=VALUE, and not "${text}".`);
    const migration = migrations.find((each) => each.name === name);
    const names = [...parsed.keys()];
    if (!migration)
      throw invalid(`There is no migration ${name}. There is: ${names.join(', ')}.${didYouMean(name, names)}`);
    const option = Object.hasOwn(migration.options, key) ? migration.options[key] : undefined;
    if (!option) throw invalid(`${name} has no option ${key}. It has: ${Object.keys(migration.options).join(', ')}.`);
    try {
      parsed.set(name, { ...parsed.get(name), [key]: option.parse(value) });
    } catch (error) {
      throw invalid(`The option ${name}.${key} ${messageOf(error)}.`);
    }
  }
  return parsed;
}

export interface MigrationRun extends Omit<MigrationContext, 'options'> {
  options: MigrationOptions;
  /** The most records to migrate, over all migrations. */
  maxCount: number;
  report(name: string, migrated: number, total: number): void;
}

/** False when it stopped at `maxCount`, so that more may be left. */
export async function runDataMigrations(migrations: readonly DataMigration[], run: MigrationRun): Promise<boolean> {
  let left = run.maxCount;
  for (const migration of migrations) {
    const work = await migration.begin({ ...run, options: run.options.get(migration.name) ?? {} });
    let migrated = 0;
    for (let count = 1; count > 0 && left > 0; left -= count) {
      count = await work.batch(Math.min(batchSize, left));
      migrated += count;
    }
    run.report(migration.name, migrated, work.total);
    if (left === 0) return false;
  }
  return true;
}
