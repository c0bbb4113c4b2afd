// Replaces the key that encrypts secrets.
//
// Guarantee: a crash at any point leaves every secret readable, since the key file holds both keys meanwhile.
import { decoderOf, encode } from '../codec.ts';
import { keysFor, newKey, readKeys, writeKeys } from '../key-file.ts';
import { writeMeta } from '../meta.ts';
import { migrate } from '../migrate.ts';
import type { StoreOptions } from '../open.ts';
import { failUnfinished } from '../quarantine.ts';
import type { WriteSession } from '../sql/database.ts';
import { assignments, named, sql } from '../sql/statement.ts';
import { type ColumnDefinition, tables } from '../tables.ts';
import { createVault, keyId, type Vault } from '../vault.ts';
import { requireStopped, withExisting } from './access.ts';
import { batchesOf } from './rows.ts';

export interface Rotated {
  keyId: string;
  records: number;
  discarded: number;
  /** Where the old key is kept, for the backups that need it. */
  oldKeyFile: string | undefined;
}

async function resealTable(
  session: WriteSession,
  table: { name: string; columns: Record<string, ColumnDefinition> },
  vault: Vault,
): Promise<number> {
  const sealable = Object.entries(table.columns).filter(
    ([, { encoding }]) => encoding === 'json' || encoding === 'secret',
  );
  let count = 0;
  for await (const rows of sealable.length > 0 ? batchesOf(session, table.name) : []) {
    for (const row of rows) {
      const changed = sealable
        .filter(([name]) => row[name] !== null)
        .map(([name, column]) => [name, encode(column, decoderOf(column, vault)(row[name]), vault)] as const)
        .filter(([name, value]) => value !== row[name]);
      if (changed.length === 0) continue;
      await session.rows(
        sql`update ${named(table.name)} set ${assignments(Object.fromEntries(changed))} where id = ${row.id}`,
      );
      count++;
    }
  }
  return count;
}

/**
 * Lost secrets become empty. An empty secret must never give access to an operation's files, and an empty config drive
 * or log is useless, so those records are deleted.
 */
async function dropWhatNeededSecrets(session: WriteSession): Promise<void> {
  await failUnfinished(session, 'The key that encrypts secrets was lost during this operation, so it was not resumed.');
  for (const { name } of [tables.configDrives, tables.agentLogs, tables.operations])
    await session.rows(sql`delete from ${named(name)}`);
}

/** With `discardUnreadable`, a secret whose key is lost becomes empty; without it, such a database is refused. */
export function rotateKey(
  options: StoreOptions,
  how: { discardUnreadable: boolean; silentMs: number },
): Promise<Rotated> {
  const { keyFile } = options;
  return withExisting({ ...options, alone: true }, async (database) => {
    await requireStopped(database, how.silentMs);
    await migrate(database);
    const old = how.discardUnreadable ? await readKeys(keyFile) : await keysFor(database, keyFile);
    const oldKeyFile = old && `${keyFile}.${keyId(old[0])}`;
    if (old && oldKeyFile) await writeKeys(oldKeyFile, old, true);
    const key = newKey();
    await writeKeys(keyFile, [key, ...(old ?? [])], true);
    let discarded = 0;
    const vault = createVault([key, ...(old ?? [])], how.discardUnreadable ? () => discarded++ : undefined);
    const records = await database.transaction(async (session) => {
      let count = 0;
      for (const table of Object.values(tables)) count += await resealTable(session, table, vault);
      if (discarded > 0) await dropWhatNeededSecrets(session);
      await writeMeta(session, 'key', keyId(key));
      return count;
    });
    await writeKeys(keyFile, [key], true);
    return { keyId: keyId(key), records, discarded, oldKeyFile };
  });
}
