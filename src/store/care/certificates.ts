// A restore takes records back in time, but keeps the certificates of erases that happened since the backup.
import type { Session, WriteSession } from '../sql/database.ts';
import { sql } from '../sql/statement.ts';
import { tables } from '../tables.ts';
import { batchesOf, insertion } from './rows.ts';

async function copyMissing(source: Session, target: WriteSession, table: string, change = {}): Promise<number> {
  let copied = 0;
  for await (const rows of batchesOf(source, table)) {
    for (const { id: _, ...row } of rows) {
      const insert = insertion(table, [{ ...row, ...change }]);
      copied += (await target.rows(sql`${insert} on conflict (uuid) do nothing returning id`)).length;
    }
  }
  return copied;
}

/**
 * Adds the certificates that only `source` has, and the public keys that verify them. The private keys are not copied:
 * they may be encrypted with a different key than the target's secrets.
 */
export async function keepCertificates(source: Session, target: WriteSession): Promise<void> {
  if ((await copyMissing(source, target, tables.certificates.name)) > 0)
    await copyMissing(source, target, tables.signingKeys.name, { private_key: null });
}
