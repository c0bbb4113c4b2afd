// Examines a database without changing it: no migration runs, and no key is created.

import { existsSync } from 'node:fs';
import { realNow } from '../../base/clock.ts';
import { fullness } from '../../base/disk-space.ts';
import { keysFor } from '../key-file.ts';
import { isOldCopy, notedPosition } from '../lineage.ts';
import { readMeta } from '../meta.ts';
import { formatVersion } from '../migrate.ts';
import { migrations } from '../migrations/list.ts';
import { type StoreOptions, sqlitePath } from '../open.ts';
import type { Database } from '../sql/database.ts';
import { sql } from '../sql/statement.ts';
import { createStore, type Readers } from '../store.ts';
import { createVault } from '../vault.ts';
import { runningConductors, withDatabase } from './access.ts';

export interface Examination {
  label: string;
  /** What SQLite's integrity check found; null if it found nothing, and on PostgreSQL. */
  damage: string | null;
  /** Why it can't be written; null if no reason is known. */
  unwritable: string | null;
  /** It is a backup or an old copy, and has not been used since. */
  isOld: boolean;
  /** How far this host's clock is ahead of the database's. */
  skewMs: number;
  /** Names of the conductors with a recent heartbeat. */
  running: string[];
  /** Throws if the key doesn't fit. */
  open(): Promise<Readers>;
}

export type Condition = { kind: 'absent' | 'outdated'; label: string } | ({ kind: 'current' } & Examination);

async function whyUnwritable({ reader, label }: Database): Promise<string | null> {
  if (reader.kind === 'sqlite') {
    const full = fullness(label);
    return full && `its disk ${full}. Free some space`;
  }
  const [[readOnly] = []] = await reader.tuples(sql`show transaction_read_only`);
  return readOnly === 'on' ? 'it is read-only, like a standby. Name the primary in --database' : null;
}

export function examine(
  options: StoreOptions,
  silentMs: number,
  look: (found: Condition) => Promise<void>,
): Promise<void> {
  const path = sqlitePath(options.url);
  if (path !== null && !existsSync(path)) return look({ kind: 'absent', label: path });
  return withDatabase({ ...options, queryTimeoutMs: 10_000 }, async (database) => {
    const { label, reader } = database;
    const format = await formatVersion(database);
    if (format > 0 && format < migrations.length) return look({ kind: 'outdated', label });
    if (format === 0 || !(await readMeta(reader, 'key'))) return look({ kind: 'absent', label });
    const [verdict] = path === null ? [] : await reader.rows<{ quick_check: string }>(sql`pragma quick_check(1)`);
    const [clock] = await reader.rows<{ now: number }>(sql`select ${reader.now()} as now`);
    const skewMs = realNow() - Number(clock?.now);
    return look({
      kind: 'current',
      label,
      damage: verdict && verdict.quick_check !== 'ok' ? verdict.quick_check : null,
      unwritable: await whyUnwritable(database),
      isOld: await isOldCopy(reader, await notedPosition(reader, options.dataDir)),
      skewMs,
      running: await runningConductors(reader, silentMs),
      open: async () => createStore(database, createVault(await keysFor(database, options.keyFile)), null),
    });
  });
}
