// The key file has one key per line, in base64. The first encrypts; there are more only during a rotation.
import { randomBytes } from 'node:crypto';
import { link, mkdir, open, readFile, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { flushToDisk } from '../base/files.ts';
import { codeOf } from '../base/text.ts';
import { readMeta, writeMeta } from './meta.ts';
import type { Database } from './sql/database.ts';
import { keyId } from './vault.ts';

export type Keys = readonly [Buffer, ...Buffer[]];

export const newKey = (): Buffer => randomBytes(32);

export async function readKeys(path: string): Promise<Keys | undefined> {
  let text: string;
  try {
    text = await readFile(path, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
  const [first, ...others] = text
    .trim()
    .split(/\s+/)
    .map((line) => Buffer.from(line, 'base64'));
  if (first && [first, ...others].every((key) => key.length === 32)) return [first, ...others];
  throw new Error(`${path} is not a key file: each line must be 32 bytes in base64. Restore it from its backup.`);
}

/** The file appears whole or not at all. Without `replace`, one that is there already stays. */
export async function writeKeys(path: string, keys: Keys, replace: boolean): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${randomBytes(6).toString('hex')}`;
  const file = await open(draft, 'wx', 0o600);
  try {
    await file.writeFile(keys.map((key) => `${key.toString('base64')}\n`).join(''));
    await file.sync();
    await (replace ? rename : link)(draft, path);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
  await flushToDisk(dirname(path));
}

/** The keys that fit the database. Only a database that never had a key gets a new one. */
export async function keysFor(database: Database, path: string): Promise<Keys> {
  const expected =
    (await readMeta(database.reader, 'key')) ??
    (await database.transaction(async (session) => {
      await session.exclusive('key');
      const known = await readMeta(session, 'key');
      if (known) return known;
      if (!(await readKeys(path))) await writeKeys(path, [newKey()], false);
      const id = keyId((await readKeys(path))?.[0] ?? Buffer.alloc(0));
      await writeMeta(session, 'key', id);
      return id;
    }));
  const keys = await readKeys(path);
  if (keys?.some((key) => keyId(key) === expected)) return keys;
  throw new Error(
    `The secrets in ${database.label} are encrypted with key ${expected}, but ${path} ${keys ? 'holds another key' : 'is missing'}. ` +
      'Nothing was changed. Restore that file, or set secrets.key_file to the one that the other conductors use. ' +
      'If the key is gone for good, `wrought db rotate-key --discard-unreadable` keeps everything but the secrets.',
  );
}
