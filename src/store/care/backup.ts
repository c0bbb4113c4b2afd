// A backup is one SQLite file, whichever database it came from. It is marked, so it is never taken for the live one.
import { existsSync } from 'node:fs';
import { link, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { flushToDisk, withTemporaryFolder } from '../../base/files.ts';
import { readMeta } from '../meta.ts';
import { migrate } from '../migrate.ts';
import { migrations } from '../migrations/list.ts';
import type { DatabaseOptions } from '../open.ts';
import type { Database } from '../sql/database.ts';
import { sql } from '../sql/statement.ts';
import { markAsBackup } from '../sqlite/backup-file.ts';
import { withDatabase, withExisting } from './access.ts';
import { countRows, replaceRows, tableNames, withSnapshot } from './rows.ts';

/** Runs `work` with the path of a scratch file on the same file system as `path`. */
export function withDraftBeside<T>(path: string, work: (draft: string) => Promise<T>): Promise<T> {
  return withTemporaryFolder(join(dirname(path), '.wrought-'), (folder) => work(join(folder, 'draft.db')));
}

/** Writes a consistent snapshot of the database, in its current format. */
async function snapshotTo(source: Database, format: number, path: string): Promise<void> {
  await writeFile(path, '', { mode: 0o600 });
  if (source.reader.kind === 'sqlite') {
    await source.reader.rows(sql`vacuum into ${path}`);
    return;
  }
  await withDatabase({ url: `sqlite:${path}` }, async (target) => {
    await migrate(target, migrations.slice(0, format));
    const names: string[] = [];
    for (const name of tableNames) if (await target.hasTable(name)) names.push(name);
    await withSnapshot(source, (snapshot) => target.transaction((session) => replaceRows(snapshot, session, names)));
  });
}

/** Works beside a running service. The file appears whole or not at all, and never replaces another. */
export async function backUp(
  options: DatabaseOptions,
  file: string,
): Promise<{ nodes: number; keyId: string | undefined }> {
  if (existsSync(file)) throw new Error(`${file} exists already. Choose another name, or remove it first.`);
  if (!existsSync(dirname(file))) throw new Error(`The folder ${dirname(file)} does not exist. Make it first.`);
  return withExisting(options, (source, format) =>
    withDraftBeside(file, async (draft) => {
      await snapshotTo(source, format, draft);
      markAsBackup(draft);
      await flushToDisk(draft);
      // link() never replaces a file, but many USB sticks and network shares don't support it.
      await link(draft, file).catch((error: unknown) =>
        existsSync(file) ? Promise.reject(error) : rename(draft, file),
      );
      await flushToDisk(dirname(file));
      return { nodes: await countRows(source.reader, 'nodes'), keyId: await readMeta(source.reader, 'key') };
    }),
  );
}
